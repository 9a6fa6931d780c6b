"""Alerts on standard output: JSON lines when piped, a table on a terminal."""

import shutil
import sys
import textwrap

import msgspec

from streamdet.alerts.message import Alert
from streamdet.cli.terminal import printable

_COLOURS = {"info": "dim", "warning": "yellow", "critical": "bold red", "resolved": "green"}


class AlertPrinter:
    def __init__(self) -> None:
        self.incidents: dict[str, str] = {}  # id: severity
        self._table = sys.stdout.isatty()

    def print(self, alert: Alert) -> None:
        if not self._table:
            print(msgspec.json.encode(alert).decode(), flush=True)
        elif alert.severity != "info" or alert.status == "open":
            self._print_row(alert)
        self.incidents[alert.id] = alert.severity

    def closing_line(self) -> str:
        notes = sum(severity == "info" for severity in self.incidents.values())
        serious = len(self.incidents) - notes
        others = f", and {notes} for information only" if notes else ""
        return f"{serious or 'no'} incident{'s' * (serious != 1)}{others}"

    def _print_row(self, alert: Alert) -> None:
        from rich.console import Console
        from rich.text import Text

        lines = (
            []
            if self.incidents
            else [Text(f"{'TIME (UTC)':20} {'STATUS':9} {'SEVERITY':9} {'KIND':18} SUBJECT", "bold")]
        )
        colour = _COLOURS["resolved" if alert.status == "resolved" else alert.severity]
        subject = printable(alert.subject.value + ("" if alert.stream == "default" else f" in {alert.stream}"))
        time = alert.time[:19].replace("T", " ")
        lines.append(Text(f"{time:20} {alert.status:9} {alert.severity:9} {alert.kind:18} {subject}", colour))
        if alert.status != "resolved":
            wrapped = textwrap.fill(printable(alert.summary), max(40, shutil.get_terminal_size().columns - 5))
            lines.append(Text(textwrap.indent(wrapped, "    "), "dim" if alert.severity == "info" else ""))
        console = Console(soft_wrap=True)
        with console.capture() as captured:
            console.print(*lines, sep="\n")
        print(captured.get(), end="")  # through `print`, which a progress bar makes room for
