"""Keeps text from the data from acting as a formula when a CSV file is opened in a spreadsheet."""

import re

_FORMULA = re.compile(r"\s*[=+\-@]\s*\S|[\t\r]")
_SIGNED_NUMBER = re.compile(r"\s*[+-]([\d.,' ]+([eE][+-]?\d+)?%?|inf|infinity|nan)\s*", re.IGNORECASE)


def spreadsheet_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell
