"""Tells the operator what was skipped."""

from streamdet.ingest.records import Decoded, Reject, Tally


class SkipLog:
    """Adds up the tallies of a run, and keeps the first reject for each reason."""

    def __init__(self) -> None:
        self.tally = Tally()
        self.first: dict[str, Reject] = {}

    def add(self, decoded: Decoded) -> None:
        self.tally.add(decoded.tally)
        for reject in decoded.rejects:
            self.first.setdefault(reject.reason, reject)

    def lines(self) -> list[str]:
        """One line for each reason, the commonest first."""
        lines = []
        for reason, count in sorted(self.tally.skipped.items(), key=lambda item: -item[1]):
            example = f"; first: {self.first[reason].detail}" if reason in self.first else ""
            lines.append(f"skipped {count:,} as {reason}{example}")
        return lines
