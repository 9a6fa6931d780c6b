"""Slices wait here before they are learned, so that an anomaly that grows slowly is flagged before it is normal."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from streamdet.arrays import U64, Floats, Mask
from streamdet.detect.records.space import Census, look_up
from streamdet.times import DAY, MINUTE

_LONGEST_WAIT = 8  # slices
_LARGEST_LESSON = 20  # slices; a lesson costs the same whatever it holds
_MOST_HELD = 4096
_PAUSE, _PAUSE_SLICES = 15 * MINUTE, 3  # end a spell
_SPELLS_UNTIL_NORMAL = 3
_HOLD_LIFE = 8 * DAY  # since the shape was last seen, so that weekly jobs are recognised


@dataclass(eq=False)
class Waiting:
    shapes: Census
    wanted: bool = True


@dataclass
class Hold:
    """Keeps a flagged shape from being learned, until it is accepted."""

    since: int
    last: int
    spells: int = 1
    accepted: bool = False


@dataclass(eq=False)
class Backlog:
    waiting: list[Waiting] = field(default_factory=list)
    holds: dict[int, Hold] = field(default_factory=dict)  # by shape
    added: int = 0

    def recent_count(self, keys: U64) -> Floats:
        """Records of each shape in the last few slices."""
        total = np.zeros(len(keys))
        for each in self.waiting[-self._wait :] if self._wait else []:
            total += look_up(each.shapes.key, each.shapes.count, keys)
        return total

    def add(self, shapes: Census) -> None:
        self.waiting.append(Waiting(shapes))
        self.added += 1

    def discard(self) -> None:
        """Learn none of the slices that now wait."""
        for each in self.waiting:
            each.wanted = False

    def due(self) -> list[Census]:
        """Remove the slices that have waited long enough, and return what is to be learned of them."""
        if len(self.waiting) < self._wait + min(self.added // 4, _LARGEST_LESSON):
            return []
        ready = len(self.waiting) - self._wait
        lesson, self.waiting = self.waiting[:ready], self.waiting[ready:]
        return [each.shapes.take(~self.held(each.shapes.key)) for each in lesson if each.wanted]

    def flush(self) -> list[Census]:
        """Remove every slice, and return the last few whole, flagged or not."""
        lesson, self.waiting = self.waiting[-max(self._wait, 1) :], []
        return [each.shapes for each in lesson]

    def held(self, keys: U64) -> Mask:
        return self._among(keys, lambda hold: not hold.accepted)

    def accepted(self, keys: U64) -> Mask:
        return self._among(keys, lambda hold: hold.accepted)

    def recurring(self, keys: U64) -> Mask:
        return self._among(keys, lambda hold: hold.spells > 1)

    def hold(self, keys: U64, now: int) -> None:
        for key in keys[:_MOST_HELD].tolist():
            self.holds.setdefault(key, Hold(now, now))
        for key in list(self.holds)[:-_MOST_HELD]:
            del self.holds[key]

    def follow(self, present: U64, now: int, length: int, accept_after: int) -> None:
        """Accept the held shapes that have lasted, or that keep coming back."""
        self.holds = {key: hold for key, hold in self.holds.items() if abs(now - hold.last) <= _HOLD_LIFE}
        for key in present[self._among(present, lambda _: True)].tolist():
            hold = self.holds[key]
            if abs(now - hold.last) > max(_PAUSE, _PAUSE_SLICES * length):
                hold.since, hold.spells = now, hold.spells + 1
            hold.last = now
            hold.accepted |= now - hold.since >= accept_after or hold.spells >= _SPELLS_UNTIL_NORMAL

    def _among(self, keys: U64, wanted: Callable[[Hold], bool]) -> Mask:
        if not (chosen := [key for key, hold in self.holds.items() if wanted(hold)]):
            return np.zeros(len(keys), np.bool_)
        return look_up(np.sort(np.array(chosen, np.uint64)), np.ones(len(chosen)), keys) > 0

    @property
    def _wait(self) -> int:
        return min(self.added // 4, _LONGEST_WAIT)  # a young stream cannot spare the slices
