"""What all sinks share: which messages deserve delivery, how far delivery has come, and when to try again.

A sink reads the alerts topic from its oldest message. Those below the committed offset were delivered before, and
only remind it which incidents are open. So the topic is all the state a sink needs.
"""

import time
from abc import ABC, abstractmethod
from collections import OrderedDict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

import msgspec

from streamdet.alerts.message import SEVERITIES, Alert
from streamdet.alerts.sinks.endpoint import Endpoint, Outcome
from streamdet.config.sinks import EndpointConfig
from streamdet.times import SECOND, from_datetime

MAX_WAITING = 1000
_MAX_REMEMBERED = 100_000  # incidents
_FIRST_PAUSE, _LONGEST_PAUSE = SECOND, 30 * SECOND


@dataclass
class Message:
    partition: int
    offset: int
    published: int
    value: bytes
    alert: Alert
    started: int


class Sink(ABC):
    """One task drives a sink: `assign`, then `offer`, `flush` and `positions` in a loop."""

    name: str

    def __init__(self, config: EndpointConfig, max_age: int) -> None:
        self.clock: Callable[[], int] = time.time_ns
        self.alert_outcomes = dict.fromkeys(("delivered", "rejected", "stale", "minor", "repeated", "unreadable"), 0)
        self.request_outcomes: dict[str, int] = dict.fromkeys(get_args(Outcome), 0)
        self._severities = SEVERITIES[SEVERITIES.index(config.min_severity) :]
        self._max_age = max_age
        self._pause = self._retry_at = 0
        self.assign({})

    def assign(self, committed: Mapping[int, int | None]) -> None:
        """Start afresh on these partitions, each with its committed offset, if it has one."""
        self._committed = dict(committed)
        self._assigned_at = self.clock()
        self._read: dict[int, int] = {}
        self._queue: deque[Message] = deque()
        self._sequences: OrderedDict[str, int] = OrderedDict()  # of the incidents admitted

    def offer(self, partition: int, offset: int, published: int, value: bytes | None) -> None:
        """Take a partition's next message; `published` is its Kafka timestamp, in nanoseconds."""
        self._read[partition] = offset + 1
        committed = self._committed[partition]
        # A sink that is new has no use for the past either.
        is_history = published < self._assigned_at - self._max_age if committed is None else offset < committed
        try:
            alert = msgspec.json.decode(value or b"", type=Alert)
            started, ended = (from_datetime(datetime.fromisoformat(text)) for text in (alert.started, alert.time))
        except (msgspec.DecodeError, ValueError, TypeError, RecursionError):
            self.alert_outcomes["unreadable"] += not is_history
            return
        if reason := self._reason_to_skip(alert, age=published - ended):
            self.alert_outcomes[reason] += not is_history
            return
        self._remember(alert)
        message = Message(partition, offset, published, value or b"", alert, started)
        self._track(message, is_history)
        if not is_history:
            self._queue.append(message)

    @property
    def waiting(self) -> int:
        return len(self._queue)

    @property
    def full(self) -> bool:
        """Offer no more until this turns false; the rest waits in the topic."""
        return self.waiting >= MAX_WAITING

    async def flush(self) -> None:
        """Send what is due, for about one time-out at most. After a failure, calls do nothing for a while."""
        if self.clock() >= self._retry_at:
            succeeded = await self._send()
            self._pause = 0 if succeeded else min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE)
            self._retry_at = self.clock() + self._pause

    def positions(self) -> dict[int, int]:
        """By partition, the offset that is safe to commit: every earlier message has been dealt with."""
        positions = self._read | {message.partition: message.offset for message in reversed(self._queue)}
        return {partition: max(offset, self._committed[partition] or 0) for partition, offset in positions.items()}

    def _reason_to_skip(self, alert: Alert, age: int) -> str | None:
        if alert.id in self._sequences:  # whoever heard of an incident hears the rest, however late or mild
            return "repeated" if alert.sequence <= self._sequences[alert.id] else None
        if alert.severity not in self._severities:
            return "minor"
        # The age at publication, not now: waiting for a dead receiver does not turn an alert into backlog.
        return "stale" if age > self._max_age else None

    def _remember(self, alert: Alert) -> None:
        self._sequences[alert.id] = alert.sequence
        self._sequences.move_to_end(alert.id)
        if len(self._sequences) > _MAX_REMEMBERED:
            self._sequences.popitem(last=False)

    async def _post(self, endpoint: Endpoint, body: bytes) -> Outcome:
        outcome = await endpoint.post(body)
        self.request_outcomes[outcome] += 1
        return outcome

    def _settle(self, message: Message, outcome: Outcome) -> None:
        # A reassignment during the request has emptied the queue; the message is then read again.
        if self._queue and self._queue[0] is message:
            self._queue.popleft()
            self.alert_outcomes["delivered" if outcome == "accepted" else "rejected"] += 1

    def _track(self, message: Message, is_history: bool) -> None:  # noqa: B027
        """Sees every admitted message, for a sink that keeps the state of incidents."""

    @abstractmethod
    async def _send(self) -> bool:
        """Send what is due and settle the queued messages that got through. False asks for a pause."""
