"""What the detector knows of each input partition, and from that, how far a stream's slices can close."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from streamdet.slicing.clock import NEVER, Clock
from streamdet.slicing.slicer import lane


@dataclass
class Source:
    clocks: dict[str, Clock] = field(default_factory=dict)  # by lane
    idle: bool = False
    idle_lanes: list[str] = field(default_factory=list)
    keeps_time: bool | None = None  # whether it follows the wall clock, once that is known

    def awaited(self, name: str) -> bool:
        return not self.idle and name not in self.idle_lanes

    def closable(self, name: str) -> int:
        if name in self.clocks:
            return self.clocks[name].closable
        # It has not carried this stream yet; were it to, that would be about where its other streams are.
        return max((clock.closable for clock in self.clocks.values()), default=NEVER)


@dataclass
class Sources:
    by_name: dict[str, Source] = field(default_factory=dict)

    def expect(self, names: Iterable[str]) -> None:
        for name in names:
            self.by_name.setdefault(name, Source())

    def update(self, name: str, clocks: dict[str, Clock], delivered: Iterable[str]) -> None:
        source = self.by_name.setdefault(name, Source())
        active = {*delivered, *(key for key, clock in clocks.items() if clock != source.clocks.get(key))}
        source.idle = source.idle and not active
        source.idle_lanes = [key for key in source.idle_lanes if key not in active]
        source.clocks |= clocks

    def wake(self, name: str) -> None:
        self.by_name.setdefault(name, Source()).idle = False

    def judge_clock(self, name: str, keeps_time: bool) -> None:
        self.by_name.setdefault(name, Source()).keeps_time = keeps_time

    def mark_idle(self, name: str, stream: str | None) -> None:
        source = self.by_name.setdefault(name, Source())
        if stream is None:
            source.idle = True
        else:
            source.idle_lanes = sorted({*source.idle_lanes, lane(stream, counts=True), lane(stream, counts=False)})

    def closable(self, name: str) -> int:
        """The slowest partition decides. When all that carry the stream are idle, nothing is left to wait for."""
        times = [source.closable(name) for source in self._deciding(name) if source.awaited(name)]
        return max(NEVER, min(times, default=-NEVER))

    def horizon(self, name: str, stopped: bool) -> int:
        """Slices after this come from a wrong clock."""
        return max((clock.horizon(stopped) for clock in self._clocks(name)), default=-NEVER)

    def latest(self, name: str) -> int:
        return max((clock.latest for clock in self._clocks(name)), default=NEVER)

    def credible(self, name: str) -> int:
        """Later slices hold only records whose time nothing has confirmed."""
        return max((clock.credible + clock.hold for clock in self._clocks(name)), default=NEVER)

    def confirmed(self, name: str) -> int:
        return max((clock.watermark for clock in self._clocks(name)), default=NEVER)

    def settled(self, name: str) -> int:
        """Sorted input that follows adds nothing before this."""
        return min((clock.credible - clock.hold for clock in self._clocks(name)), default=NEVER)

    def fallen_back_to(self, name: str) -> int | None:
        """The time that the stream is at, if every partition that still carries it has gone back."""
        clocks = [s.clocks[name] for s in self._deciding(name) if s.awaited(name) and name in s.clocks]
        return max(clock.watermark for clock in clocks) if clocks and all(c.fell_back for c in clocks) else None

    def _clocks(self, name: str) -> list[Clock]:
        return [source.clocks[name] for source in self._deciding(name) if name in source.clocks]

    def _deciding(self, name: str) -> list[Source]:
        """Right and wrong clocks never wait for each other. A stream that has both follows the right ones."""
        kinds = {source.keeps_time for source in self.by_name.values() if name in source.clocks} - {None}
        ignored = [not any(kinds)] if kinds else []
        return [source for source in self.by_name.values() if source.keeps_time not in ignored]
