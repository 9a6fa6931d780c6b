"""The page as one file that needs no server and no network."""

from pathlib import Path

from streamdet.analysis.result import Analysis
from streamdet.page.document import render
from streamdet.page.history import History


def write_detection_report(history: History, path: str | Path) -> None:
    overview = history.overview()
    data = {
        "overview": overview,
        "streams": [history.stream(stream["key"]) for stream in overview["streams"]],
        "incidents": [history.incident(incident["id"]) for incident in overview["incidents"]],
    }
    Path(path).write_bytes(render("detection", data).html.encode())


def write_analysis_report(analysis: Analysis, path: str | Path) -> None:
    Path(path).write_bytes(render("analysis", analysis).html.encode())
