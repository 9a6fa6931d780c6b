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
        else:
            self._print_row(alert)
        self.incidents[alert.id] = alert.severity

    def closing_line(self) -> str:
        notes = sum(severity == "info" for severity in self.incidents.values())
        serious = len(self.incidents) - notes
        return f"{serious or 'no'} incident{'s' * (serious != 1)}" + (f" and {notes} of severity info" if notes else "")

    def _print_row(self, alert: Alert) -> None:
        from rich.console import Console
        from rich.text import Text

        console = Console(soft_wrap=True, highlight=False)
        if not self.incidents:
            console.print(f"{'TIME (UTC)':20} {'STATUS':9} {'SEVERITY':9} {'KIND':18} SUBJECT", style="bold")
        colour = _COLOURS["resolved" if alert.status == "resolved" else alert.severity]
        subject = alert.subject.value + ("" if alert.stream == "default" else f" in {alert.stream}")
        time = alert.time[:19].replace("T", " ")
        console.print(
            Text(f"{time:20} {alert.status:9} {alert.severity:9} {alert.kind:18} {printable(subject)}", colour)
        )
        if alert.status != "resolved":
            width = max(40, shutil.get_terminal_size().columns - 1)
            lines = textwrap.fill(printable(alert.summary), width, initial_indent="    ", subsequent_indent="    ")
            console.print(Text(lines, "dim" if alert.severity == "info" else ""))
