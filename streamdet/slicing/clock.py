"""How far one stream has come on one partition, proof against wrong timestamps.

A small step ahead moves the watermark at once. A jump moves it only when the stream carries on from there and no
record arrives at the old time, so neither one wrong record nor one exporter with a wrong clock closes slices.
"""

from dataclasses import dataclass

import numpy as np

from streamdet.arrays import Ints, Mask
from streamdet.jit import jit
from streamdet.times import DAY, HOUR, SECOND

NEVER = -(1 << 62)
FAR = HOUR  # a record this far beyond all its neighbours is wrong

_SMALLEST_JUMP = 5 * SECOND
_RECORDS_TO_CONFIRM = 3


@dataclass
class Clock:
    watermark: int = NEVER
    hold: int = 0  # slices stay open this long behind the watermark
    step: int = 0  # the watermark's last move
    run: int = 0  # records in a row that were a jump ahead (positive) or far behind (negative)
    run_earliest: int = 0
    run_latest: int = 0  # the time of the run's last record
    fell_back: int = 0  # how often the whole stream went back in time

    @property
    def closable(self) -> int:
        """No record that is on time adds to a slice before this."""
        return self.watermark - self.hold

    @property
    def latest(self) -> int:
        return max(self.watermark, self.run_latest if self.run > 0 else NEVER)

    def horizon(self, stopped: bool = False) -> int:
        """The latest plausible time. Once the input has `stopped`, a lone jump has nothing left to confirm it."""
        if self.watermark == NEVER:
            return -NEVER
        if stopped and self.run == 1:
            return self.watermark + max(DAY, 4 * self.step)
        return self.latest + max(FAR, 4 * self.step)

    def read(self, times: Ints, lateness: Ints, regular: bool) -> Mask:
        """Move on by these records, and say which are on time. `regular` ones, count windows, set their own pace."""
        state = np.array([self.watermark, self.step, self.run, self.run_earliest, self.run_latest, self.fell_back])
        on_time = (_advance if regular else _advance_compiled)(state, times, lateness, regular)
        self.watermark, self.step, self.run, self.run_earliest, self.run_latest, self.fell_back = state.tolist()
        return on_time


def _advance(state: Ints, times: Ints, lateness: Ints, regular: bool) -> Mask:
    watermark, step, run, earliest, latest, fell_back = state[0], state[1], state[2], state[3], state[4], state[5]
    on_time = np.empty(len(times), np.bool_)
    for i, time in enumerate(times):
        on_time[i] = time >= watermark - lateness[i]
        jump = max(lateness[i], _SMALLEST_JUMP)
        if time > watermark + max(jump, 3 * step):
            direction = 1
        elif time < watermark - max(FAR, 2 * lateness[i]):
            direction = -1
        else:
            if regular and time > watermark:
                step = time - watermark
            watermark, run = max(watermark, time), 0
            continue
        if run * direction <= 0:
            run, earliest, latest = 0, time, time
        reached = min(time, latest)  # two records must agree
        run, earliest = run + direction, min(earliest, time)
        if abs(run) >= _RECORDS_TO_CONFIRM and reached - earliest >= 2 * jump:
            watermark, run, fell_back = reached, 0, fell_back + (direction < 0)
            if regular and 0 < time - latest <= 2 * (reached - earliest):
                watermark, step = time, time - latest
        latest = time
    state[0], state[1], state[2], state[3], state[4], state[5] = watermark, step, run, earliest, latest, fell_back
    return on_time


_advance_compiled = jit(_advance)
