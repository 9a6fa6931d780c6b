"""Decides when a silent partition, or one stream on it, should stop holding slices open.

A live feed may be sparse or come in bursts, so it gets a long wait. Old records that came much faster than real time
are a replay. That gets the same wait in event time, which at its pace is a few seconds.
"""

from collections.abc import Mapping

from streamdet.config import Config
from streamdet.ingest.records import Batch, Records
from streamdet.slicing.clock import NEVER, Clock
from streamdet.times import SECOND

SHORTEST_WAIT = 5 * SECOND
_ONE_FETCH = SECOND // 10  # the time in which the first records came


class Idleness:
    """All times are of the wall clock unless named otherwise."""

    def __init__(self, config: Config, now: int, pace_from: tuple[int, int] | None = None) -> None:
        self.pace_from = pace_from  # the wall time and event time since which the pace is measured
        self.heard = now  # when records last came
        self.read_through = 0  # every message that was in the partition at this time has been read
        self._config = config
        self._started = now
        self._streams_heard: dict[str, int] = {}
        self._idle_streams: set[str] = set()
        self._target: tuple[int, int] | None = None  # a time, and the end offset then

    def hear(self, batch: Batch, now: int) -> None:
        if self.pace_from is None:
            times = batch.rows.end if isinstance(batch.rows, Records) else batch.rows.time
            self.pace_from = (now, int(times[0]))
        self.heard = self._streams_heard[batch.stream] = now
        self._idle_streams.discard(batch.stream)

    def compare(self, position: int, end: int, now: int) -> None:
        """Only a fresh look at the end offset proves silence: a dead broker or a backlog does not."""
        if position >= end:
            self.read_through, self._target = now, None
        elif self._target is None:
            self._target = (now, end)
        elif position >= self._target[1]:
            self.read_through, self._target = self._target[0], (now, end)

    def is_idle(self, clocks: Mapping[str, Clock]) -> bool:
        silence = self.read_through - self.heard
        return silence >= min(SHORTEST_WAIT, self._config.kafka.idle_after) and silence >= self._wait(clocks)

    def restart_pace(self, clocks: Mapping[str, Clock]) -> None:
        """If this was a live feed with a shifted clock, its next burst shows that."""
        if clocks:
            self.pace_from = (self.heard, _event_time(clocks))

    def newly_idle_streams(self, clocks: Mapping[str, Clock], streams: set[str]) -> list[str]:
        """Each is returned once per silence."""
        before = self.read_through - self._live_wait(clocks)
        idle = [name for name in streams - self._idle_streams if self._streams_heard.get(name, self._started) < before]
        self._idle_streams.update(idle)
        return sorted(idle)

    def _wait(self, clocks: Mapping[str, Clock]) -> int:
        if not clocks or self.pace_from is None:
            return 0
        live, reached = self._live_wait(clocks), _event_time(clocks)
        if any(
            abs(self.heard - time) < 2 * live for clock in clocks.values() for time in (clock.latest, clock.watermark)
        ):
            return live
        wall_span, event_span = self.heard - self.pace_from[0], abs(reached - self.pace_from[1])
        return min(live, live * (wall_span + _ONE_FETCH) // max(event_span, 1))

    def _live_wait(self, clocks: Mapping[str, Clock]) -> int:
        """At least until the last slice would have closed had the feed gone on."""
        hold = max((clock.hold for clock in clocks.values()), default=0)
        return max(self._config.kafka.idle_after, self._config.slicing.traffic_slice + hold)


def _event_time(clocks: Mapping[str, Clock]) -> int:
    return max(clock.latest if clock.watermark == NEVER else clock.watermark for clock in clocks.values())
