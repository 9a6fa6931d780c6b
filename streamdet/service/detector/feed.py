"""The health of the input, judged by the wall clock that ticks bring along the summaries topic."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

from streamdet.alerts.message import Alert, Subject
from streamdet.config.kafka import KafkaConfig
from streamdet.ingest.records import Tally
from streamdet.service.detector.feed_incidents import PROBLEMS, FeedIncidents, Problem
from streamdet.service.messages import Cut, Tick, topic_of
from streamdet.slicing.slicer import FAR_AHEAD, LATE
from streamdet.times import DAY, MINUTE, SECOND, Duration

_CHECKS_PER_TIMEOUT = 5
_MAX_SENDERS = 10_000
_FEW_RECORDS, _SMALL_SHARE = 10, 0.01  # losses below either are left to the metrics
_LARGE_SKEW = 10 * MINUTE


def tick_interval(config: KafkaConfig) -> int:
    return min(10 * SECOND, config.feed_timeout // _CHECKS_PER_TIMEOUT)


@dataclass
class Pulse:
    """Learns how long something usually pauses, so that an hourly feed is not silent after five minutes."""

    last: int
    longest_pause: int = 0

    def beat(self, now: int, timeout: int) -> None:
        pause, faded = now - self.last, int(self.longest_pause * 0.5 ** ((now - self.last) / DAY))
        self.last, self.longest_pause = now, max(faded, min(pause, self._limit(timeout)))

    def is_silent(self, now: int, timeout: int) -> bool:
        return now - self.last > self._limit(timeout)

    def _limit(self, timeout: int) -> int:
        return max(timeout, 3 * self.longest_pause)


@dataclass
class TopicHealth:
    pulse: Pulse
    messages: int = 0
    lag_since: int = 0
    lag_ends: dict[str, int] = field(default_factory=dict)  # the end offsets at that time
    lagging: bool = False
    tally: Tally = field(default_factory=Tally)  # since the last check
    lost_summaries: bool = False
    offset: int | None = None  # wall clock less event time, at the latest cut since the last check
    earlier_offset: int | None = None
    exporters: dict[str, Pulse] = field(default_factory=dict)
    streams: dict[str, Pulse] = field(default_factory=dict)
    streams_heard: list[str] = field(default_factory=list)  # since the last check
    last_records: int = 0


@dataclass
class Feed:
    time: int = 0  # of the last check
    uptime: int = 0  # the clock of every silence: it stands still while the service is down
    topics: dict[str, TopicHealth] = field(default_factory=dict)
    incidents: FeedIncidents = field(default_factory=FeedIncidents)
    worst_skew: int = 0
    only_for_shard: int | None = None  # one shard watches the whole feed, and the others only what they drop

    def count(self, cut: Cut, dropped: Tally) -> None:
        topic = self._topic(topic_of(cut.part.source))
        topic.tally.add(cut.part.tally if self.only_for_shard is None else Tally(cut.part.tally.accepted))
        topic.tally.add(dropped)
        topic.streams_heard = sorted({*topic.streams_heard, *cut.streams})
        if any(cut.part.tally.accepted.values()) and (reached := cut.part.position) is not None:
            topic.offset = cut.time - reached

    def note_loss(self, topic: str) -> None:
        self._topic(topic).lost_summaries = True

    def check(
        self, tick: Tick, applied: Mapping[str, int], config: KafkaConfig, silenced: Callable[[str, Subject], bool]
    ) -> list[Alert]:
        """`applied` says up to which offset each input partition has been counted."""
        period, timeout = config.feed_timeout // _CHECKS_PER_TIMEOUT, config.feed_timeout
        if abs(tick.time - self.time) < period:
            return []
        self.uptime += min(abs(tick.time - self.time), 2 * period)
        self.time, self.worst_skew = tick.time, 0
        self.topics = {name: topic for name, topic in self.topics.items() if name in config.topics}
        problems: list[Problem] = []
        for name in config.topics:
            topic, ends = self._topic(name), {key: end for key, end in tick.ends.items() if topic_of(key) == name}
            if self.only_for_shard is None:
                problems += self._check_silence(name, sum(ends.values()), timeout)
                problems += self._check_lag(name, ends, applied, timeout)
                problems += self._check_senders(topic, timeout)
                problems += self._check_offset(name, period)
            problems += _check_losses(name, topic)
            topic.tally, topic.lost_summaries, topic.streams_heard = Tally(), False, []
        unfed = self.only_for_shard is None and not any(topic.messages for topic in self.topics.values())
        if unfed and self.uptime > timeout:
            summary = f"No message has ever arrived on {', '.join(config.topics)}"
            problems.append(Problem("no_input", Subject("stream", "default"), summary))
        wanted = [problem for problem in problems if not silenced(problem.stream, problem.subject)]
        return self.incidents.update(wanted, tick.time, self.only_for_shard)

    def open_problems(self) -> dict[str, int]:
        return dict.fromkeys(PROBLEMS, 0) | Counter(alert.evidence["problem"] for alert in self.incidents.open.values())

    def exporter_counts(self) -> tuple[int, int]:
        """The active and the silent."""
        silent = self.open_problems()["silent_exporter"]
        return max(0, sum(len(topic.exporters) for topic in self.topics.values()) - silent), silent

    def _topic(self, name: str) -> TopicHealth:
        return self.topics.setdefault(name, TopicHealth(Pulse(self.uptime), lag_since=self.uptime))

    def _check_silence(self, name: str, messages: int, timeout: int) -> Iterator[Problem]:
        topic = self.topics[name]
        if messages and not topic.messages:
            topic.pulse = Pulse(self.uptime)
        elif messages and messages != topic.messages:
            topic.pulse.beat(self.uptime, timeout)
        topic.messages = messages or topic.messages
        if topic.messages and topic.pulse.is_silent(self.uptime, timeout):
            silence = _rounded(self.uptime - topic.pulse.last)
            yield Problem("silent_topic", Subject("stream", name), f"Topic {name} has had no message for {silence}")

    def _check_lag(
        self, name: str, ends: dict[str, int], applied: Mapping[str, int], timeout: int
    ) -> Iterator[Problem]:
        """Notes where the topic ends, and times how long it takes to get there."""
        topic = self.topics[name]
        waited = self.uptime - topic.lag_since
        if all(applied.get(source, 0) >= end for source, end in topic.lag_ends.items() if source in ends):
            topic.lag_since, topic.lag_ends = self.uptime, ends
            topic.lagging = topic.lagging and waited > timeout // 2
        else:
            topic.lagging = topic.lagging or waited > timeout
        if topic.lagging:
            waiting = sum(max(0, end - applied.get(source, 0)) for source, end in ends.items())
            summary = f"Detection is over {_rounded(timeout)} behind topic {name}; {waiting:,} messages wait"
            yield Problem("lag", Subject("stream", name), summary, {"messages": waiting})

    def _check_senders(self, topic: TopicHealth, timeout: int) -> Iterator[Problem]:
        if topic.tally.exporters or topic.streams_heard:
            topic.last_records = self.uptime
        for address, exporter in topic.tally.exporters.items():
            if exporter.skew is not None:
                yield from self._check_skew(Subject("host", address), f"exporter {address}", exporter.skew)
        for address, span in self._silent(topic.exporters, topic.tally.exporters, topic.last_records, timeout):
            summary = f"Exporter {address} has sent nothing for {span}"
            yield Problem("silent_exporter", Subject("host", address), summary)
        for name, span in self._silent(topic.streams, topic.streams_heard, topic.last_records, timeout):
            if name not in topic.exporters:
                summary = f"Stream {name} has had no record for {span}"
                yield Problem("silent_stream", Subject("stream", name), summary, stream=name)

    def _silent(
        self, pulses: dict[str, Pulse], heard: Collection[str], last_records: int, timeout: int
    ) -> Iterator[tuple[str, Duration]]:
        for name in heard:
            if name in pulses or len(pulses) < _MAX_SENDERS:
                pulses.setdefault(name, Pulse(self.uptime)).beat(self.uptime, timeout)
        for name, pulse in list(pulses.items()):
            if self.uptime - pulse.last >= DAY + timeout:  # it is taken to be retired
                del pulses[name]
            elif pulse.is_silent(last_records, timeout):  # while others are heard, or it is the topic's silence
                yield name, _rounded(self.uptime - pulse.last)

    def _check_offset(self, name: str, period: int) -> Iterator[Problem]:
        """A feed that keeps pace with the wall clock at a distance has a shifted clock; a replay does not keep pace."""
        topic = self.topics[name]
        offset, earlier = topic.offset, topic.earlier_offset
        topic.offset, topic.earlier_offset = None, offset
        keeps_up = topic.lag_since == self.uptime and not topic.lagging
        if offset is not None and earlier is not None and keeps_up and abs(offset - earlier) < max(period, 2 * SECOND):
            yield from self._check_skew(Subject("stream", name), f"topic {name}", offset)

    def _check_skew(self, subject: Subject, sender: str, skew: int) -> Iterator[Problem]:
        self.worst_skew = max(self.worst_skew, skew, key=abs)
        if abs(skew) > _LARGE_SKEW:
            summary = f"The times in {sender} are {_rounded(abs(skew))} {'behind' if skew > 0 else 'ahead'}"
            yield Problem("clock_skew", subject, summary, {"seconds": skew // SECOND})


def _check_losses(name: str, topic: TopicHealth) -> Iterator[Problem]:
    subject, skipped = Subject("stream", name), topic.tally.skipped
    untimely = {reason: count for reason, count in skipped.items() if reason in (LATE, FAR_AHEAD) and count}
    unreadable = {reason: count for reason, count in skipped.items() if reason not in (LATE, FAR_AHEAD)}
    total = sum(topic.tally.accepted.values()) + sum(unreadable.values())
    for kind, reasons, what in ("late", untimely, "out of time"), ("unreadable", unreadable, "unreadable"):
        lost = sum(reasons.values())
        if lost >= _FEW_RECORDS and lost > _SMALL_SHARE * total:
            summary = f"{lost:,} of {max(total, lost):,} recent records on topic {name} were {what} and are not scored"
            yield Problem(kind, subject, summary, {"reasons": reasons}, "critical" if 2 * lost > total else "warning")
    if topic.lost_summaries:
        yield Problem("lost_summaries", subject, f"Summaries of topic {name} expired before they were scored")


def _rounded(span: int) -> Duration:
    unit = MINUTE if span > 2 * MINUTE else SECOND
    return Duration(round(span / unit) * unit)
