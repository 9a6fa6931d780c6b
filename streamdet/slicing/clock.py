"""How far one stream has come on one partition, proof against wrong timestamps.

A small step ahead moves the watermark at once. A jump moves it only when the stream carries on from there and no
record arrives at the old time, and then only to the earliest of the times in use. So neither one wrong record nor one
exporter with a wrong clock closes slices.
"""

from dataclasses import astuple, dataclass

import numpy as np

from streamdet.arrays import Ints, Mask
from streamdet.jit import jit
from streamdet.times import DAY, HOUR, MINUTE, SECOND

NEVER = -(1 << 62)
FAR = HOUR  # a record this far beyond all its neighbours is wrong

_SMALLEST_JUMP = 5 * SECOND
_RECORDS_TO_CONFIRM = 3
# A watermark that leaves nearly all records late for this long has followed the wrong clock.
_POLL, _FEWEST_VOTES, _OUTVOTED = 10 * MINUTE, 100, 0.8


@dataclass
class Clock:
    watermark: int = NEVER
    hold: int = 0  # slices stay open this long behind the watermark
    step: int = 0  # the watermark's last move
    run: int = 0  # records in a row that were a jump ahead (positive) or far behind (negative)
    run_earliest: int = 0
    run_reach: int = 0  # as far as small steps lead from there
    run_latest: int = 0  # the time of the run's last record
    fell_back: int = 0  # how often the whole stream went back in time
    poll_began: int = NEVER  # a watermark, and the records since
    poll_records: int = 0
    poll_late: int = 0

    @property
    def closable(self) -> int:
        """No record that is on time adds to a slice before this."""
        return self.watermark - self.hold

    @property
    def latest(self) -> int:
        return max(self.watermark, self.run_latest if self.run > 0 else NEVER)

    @property
    def credible(self) -> int:
        """The latest time, unless that is a long jump by a record or two."""
        doubtful = self.run < _RECORDS_TO_CONFIRM and self.latest > self.watermark + self._leeway
        return self.watermark if doubtful and self.watermark != NEVER else self.latest

    @property
    def _leeway(self) -> int:
        return max(FAR, 4 * self.step)

    def horizon(self, stopped: bool = False) -> int:
        """The latest plausible time. Once the input has `stopped`, a lone jump has nothing left to confirm it."""
        if self.watermark == NEVER:
            return -NEVER
        if stopped and self.run == 1:
            return self.watermark + max(DAY, 4 * self.step)
        return self.latest + self._leeway

    def read(self, times: Ints, lateness: Ints, regular: bool) -> Mask:
        """Move on by these records, and say which are on time. `regular` ones, count windows, set their own pace."""
        state = np.array(astuple(self))
        on_time = (_advance if regular else _advance_compiled)(state, times, lateness, regular)
        vars(self).update(zip(vars(self), state.tolist(), strict=True))
        return on_time


def _advance(state: Ints, times: Ints, lateness: Ints, regular: bool) -> Mask:
    """`state` holds the fields of a Clock."""
    watermark, hold, step, run, earliest, reach, latest, fell_back, began, records, late = state
    on_time = np.empty(len(times), np.bool_)
    for i, time in enumerate(times):
        on_time[i] = time >= watermark - lateness[i]
        jump = max(lateness[i], _SMALLEST_JUMP)
        records, late = records + 1, late + (not on_time[i])
        outvoted = records >= _FEWEST_VOTES and late > _OUTVOTED * records
        if watermark - began >= max(_POLL, 2 * jump) and not (outvoted and on_time[i]):
            if outvoted:
                watermark, run, fell_back = time, 0, fell_back + 1
            began, records, late = watermark, 0, 0

        if time > watermark + max(jump, 3 * step):
            direction = 1
        elif time < watermark - max(FAR, 2 * lateness[i]):
            direction = -1
        else:
            if regular and time > watermark:
                step = time - watermark
            watermark, run = max(watermark, time), 0
            continue
        if run * direction <= 0 or time < reach - jump:
            run, earliest, reach, latest = 0, time, time, time
        agreed = min(time, latest)  # by two records
        run, earliest = run + direction, min(earliest, time)
        reach = max(reach, time) if time <= reach + jump else reach
        if abs(run) >= _RECORDS_TO_CONFIRM and agreed - earliest >= 2 * jump:
            watermark, fell_back = reach, fell_back + (direction < 0)
            if regular and 0 < time - latest <= 2 * (agreed - earliest):
                watermark, step = time, time - latest
            began, records, late = watermark, 0, 0
            # On a sparse stream every record is a jump, so the last two begin the next run.
            run, earliest, reach = abs(run) if agreed > watermark + jump else 0, agreed, agreed
        latest = time
    state[:] = watermark, hold, step, run, earliest, reach, latest, fell_back, began, records, late
    return on_time


_advance_compiled = jit(_advance)
