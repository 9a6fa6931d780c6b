"""Where `detect` and `demo` put what they find: standard output, `--scores` and `--report`."""

import argparse
import csv
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamdet.cli.alert_output import AlertPrinter
from streamdet.cli.spreadsheet import spreadsheet_text
from streamdet.times import rfc3339

if TYPE_CHECKING:
    from streamdet.detect.report import SliceReport
    from streamdet.page.history import History


def add_result_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scores", type=Path, metavar="F.csv", help="write each slice's score and threshold")
    parser.add_argument("--report", type=Path, metavar="F.html", help="write a page that opens offline")


class Results(ExitStack):
    """A context manager. Pass a `history` to have it filled even without `--report`."""

    def __init__(self, args: argparse.Namespace, history: "History | None" = None) -> None:
        super().__init__()
        self.printer = AlertPrinter()
        self.slices = self.scored = 0
        self._report, self._history = args.report, history
        self._scores: Any = None
        if args.report:
            from streamdet.page.history import History

            args.report.touch()  # fail now rather than after the work
            self._history = history or History(", ".join(Path(name).name for name in getattr(args, "files", [])))
        if args.scores:
            self._scores = csv.writer(self.enter_context(args.scores.open("w", newline="", encoding="utf-8")))
            self._scores.writerow(["time", "score", "threshold", "stream", "test", "flows", "packets", "bytes"])

    def add(self, reports: "Iterable[SliceReport]") -> None:
        for report in reports:
            self.slices, self.scored = self.slices + 1, self.scored + (report.score is not None)
            for alert in report.alerts:
                self.printer.print(alert)
            if self._scores:
                self._scores.writerow(_score_row(report))
            if self._history is not None:
                self._history.add(report)

    def write_report(self) -> None:
        if self._report and self._history is not None:
            from streamdet.page.report import write_detection_report

            write_detection_report(self._history, self._report)


def _score_row(report: "SliceReport") -> list[object]:
    margins = {f"{t.view}/{t.test}": t.score - t.threshold for t in report.tests if t.score is not None}
    test = max(margins, key=margins.__getitem__, default="missing" if report.missing else "")
    return [
        rfc3339(report.start),
        report.score,
        report.threshold,
        spreadsheet_text(report.stream),
        test,
        *report.totals,
    ]
