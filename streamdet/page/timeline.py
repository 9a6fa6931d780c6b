"""What the page remembers of one stream."""

from collections import deque
from datetime import datetime
from typing import Any

import numpy as np

from streamdet.alerts.message import Alert
from streamdet.arrays import Floats
from streamdet.detect.findings import Fit
from streamdet.detect.report import SliceReport
from streamdet.page.series import Series, Span

MILLISECOND = 1_000_000

_RESOLUTION = 400
_COUNTER_RESOLUTION = 60  # a stream may have a hundred of them
_MAX_MEASURES = 128
_MAX_COMPONENTS = 8
_MAX_SPECTRUM = 40
_MAX_GAPS = 500
_CLOSE_UPS = 40  # the latest warnings keep every slice around their opening
_CLOSE_UP_SLICES = 15  # on either side


def key_of(report: SliceReport) -> str:
    """Traffic and count windows may share a stream's name, but not its charts."""
    return f"{'counts' if report.counts else 'traffic'}:{report.stream}"


class Timeline:
    def __init__(self, first: SliceReport) -> None:
        self.latest = first
        self._start = first.start
        self._slices = 0
        self._warm_from: float | None = None
        self._gaps: deque[Span] = deque(maxlen=_MAX_GAPS)
        self._close_ups: deque[Span] = deque(maxlen=_CLOSE_UPS)
        self._measures: dict[str, Series] = {}
        self._score = Series(_RESOLUTION, self._close_ups)
        self._tests: dict[tuple[str, str], Series] = {}
        self._fits: dict[str, Fit] = {}
        self._matching: dict[str, Series] = {}

    def add(self, report: SliceReport) -> None:
        if self._slices and report.start <= self.latest.start:
            self._go_back(report)
        self.latest = report
        self._slices += 1
        time, length = report.start / MILLISECOND, report.length / MILLISECOND
        if report.missing:
            start = self._gaps.pop()[0] if self._gaps and self._gaps[-1][1] > time - length / 2 else time
            self._gaps.append((start, time + length))
            return
        self._add_measures(time, report)
        self._add_scores(time, report)
        self._add_fits(time, report)

    def note(self, alert: Alert) -> None:
        """Keep every slice around the opening of a warning."""
        if alert.status == "open" and alert.severity != "info" and alert.stream == self.latest.stream:
            time = 1000 * datetime.fromisoformat(alert.started).timestamp()
            margin = _CLOSE_UP_SLICES * self.latest.length / MILLISECOND
            self._close_ups.append((time - margin, time + margin))

    def _go_back(self, report: SliceReport) -> None:
        """A restarted detector repeats the slices since its checkpoint, and a stream's clock may be set back."""
        time = report.start / MILLISECOND
        for series in self._score, *self._measures.values(), *self._tests.values(), *self._matching.values():
            series.drop_from(time)
        self._gaps = deque(((start, min(end, time)) for start, end in self._gaps if start < time), _MAX_GAPS)
        self._slices = max(0, self._slices - 1 - (self.latest.start - report.start) // report.length)
        self._start = min(self._start, report.start)
        if self._warm_from is not None and self._warm_from >= time:
            self._warm_from = None

    def _add_measures(self, time: float, report: SliceReport) -> None:
        for name, value in report.observed.items():
            if name not in self._measures:
                if len(self._measures) == _MAX_MEASURES:
                    continue
                counter = name.startswith("counter:")
                self._measures[name] = Series(_COUNTER_RESOLUTION) if counter else Series(_RESOLUTION, self._close_ups)
            self._measures[name].add(time, value, report.expected.get(name))

    def _add_scores(self, time: float, report: SliceReport) -> None:
        if report.score is not None:
            self._score.add(time, report.score, report.threshold)
            if self._warm_from is None:
                self._warm_from = time
        for test in report.tests:
            if test.score is not None:
                key = test.view, test.test
                if key not in self._tests:
                    self._tests[key] = Series(_RESOLUTION, self._close_ups)
                self._tests[key].add(time, test.score, test.threshold)

    def _add_fits(self, time: float, report: SliceReport) -> None:
        self._fits.update(report.fits)
        for view, fit in report.fits.items():
            if fit.drift:
                if view not in self._matching:
                    self._matching[view] = Series(_RESOLUTION // 4)
                note = fit.drift[:_MAX_COMPONENTS], fit.pairing[:_MAX_COMPONENTS], fit.labels[:_MAX_COMPONENTS]
                self._matching[view].add(time, max(note[0]), note=note)

    def overview(self) -> dict[str, Any]:
        latest = self.latest
        return {
            "key": key_of(latest),
            "name": latest.stream,
            "counts": latest.counts,
            "start": self._start / MILLISECOND,
            "end": (latest.start + latest.length) / MILLISECOND,
            "slice": latest.length / MILLISECOND,
            "slices": self._slices,
            "warmUp": latest.warm_up,
            "warmFrom": self._warm_from,
            "missing": latest.missing,
        }

    def charts(self) -> dict[str, Any]:
        return self.overview() | {
            "gaps": list(self._gaps),
            "measures": [{"name": name, **self._columns(series)} for name, series in self._measures.items()],
            "score": self._columns(self._score),
            "tests": [
                {"view": view, "test": test, **self._columns(series)} for (view, test), series in self._tests.items()
            ],
            "fits": [self._fit(view, fit) for view, fit in self._fits.items()],
        }

    def _fit(self, view: str, fit: Fit) -> dict[str, Any]:
        matching = self._matching.get(view, Series(1))
        return {
            "view": view,
            "spectrum": significant(np.array(fit.spectrum[:_MAX_SPECTRUM])),
            "rank": int(fit.rank),
            "labels": fit.labels[:_MAX_SPECTRUM],
            "matching": {
                "time": self._columns(matching)["time"],
                "drift": [[round(float(angle), 1) for angle in drift] for drift, _, _ in matching.notes],
                "pairing": [[int(index) for index in pairing] for _, pairing, _ in matching.notes],
                "labels": [labels for _, _, labels in matching.notes],
            },
        }

    def _columns(self, series: Series) -> dict[str, Any]:
        time, value, reference = series.table().T
        steps = np.diff(np.rint(time).astype(np.int64), prepend=0).tolist()  # far shorter to write than the times
        return {
            "time": steps,
            "value": significant(value),
            "reference": significant(reference),
            "thinned": series.thinned,
        }


def significant(values: Floats) -> list[float]:
    """Five digits are more than a chart shows, and take a third of the space."""
    return [float(f"{value:.5g}") for value in values.tolist()]
