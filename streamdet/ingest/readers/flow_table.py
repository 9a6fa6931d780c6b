"""Flows or packets as delimited text. A header may come again, with other columns, wherever logs were joined."""

import re

import numpy as np

from streamdet.arrays import Ints
from streamdet.ingest import tables
from streamdet.ingest.codes import MALFORMED, NOT_A_FLOW
from streamdet.ingest.fields.columns import CellReader
from streamdet.ingest.fields.formats import Format
from streamdet.ingest.outcome import IGNORE_REASONS, UNRECOGNISED, Outcome
from streamdet.ingest.readers.context import Context
from streamdet.ingest.readers.recognise import Header
from streamdet.ingest.scan.buffer import Buffer, Cells
from streamdet.ingest.scan.delimited import WORDS, scan_rows

_LINE = re.compile(rb"[^\r\n\0]+")
_ZEEK_HEADER = re.compile(rb"#fields\t")
_TOTALS_HEADER = re.compile(r"flows\Wbytes\Wpackets\W")  # of nfdump's summary
_REMARK = re.compile(rf"\s*#|No matching flows|Summary\W*$|{_TOTALS_HEADER.pattern}")


class FlowTableReader:
    def __init__(self, context: Context, in_file: bool = True) -> None:
        self._context = context
        self._in_file = in_file
        self._header: Header | None = None
        self._cells: CellReader | None = None
        self._bare = False  # the layout was told from a row, since no header has come
        self._totals_next = False

    def feed(self, buffer: Buffer, final: bool, outcome: Outcome) -> int:
        end = buffer.size if final else tables.whole_lines_end(buffer.raw, buffer.size)
        at = 0
        while at < end:
            header = self._header
            if header is None:
                at = self._find_header(buffer, at, end, outcome)
            elif header.format is None:
                at = self._pass_other_log(buffer, at, end, outcome)
            else:
                before, at = at, self._read_rows(header, header.format, buffer, at, end, final, outcome)
                if at == before and header is self._header:
                    break  # inside a quoted cell
        return at

    def _find_header(self, buffer: Buffer, at: int, end: int, outcome: Outcome) -> int:
        recogniser = self._context.recogniser
        for line in _LINE.finditer(buffer.raw, at, end):
            text = line[0].decode("utf-8", "replace")
            if header := self._read_header(text):
                self._header, self._bare = header, False
                return line.end()
            if header := recogniser.bare_row(text):
                self._header, self._bare = header, True
                return line.start()
            if not self._in_file and not _REMARK.match(text):  # in a file, it is a title
                outcome.skip(UNRECOGNISED, line.start(), "neither JSON, goflow2 protobuf nor a known row of text")
        return end

    def _read_header(self, line: str) -> Header | None:
        """On a topic, the header of some other Zeek log must not shut out the rows that follow."""
        header = self._context.recogniser.header(line)
        return header if header and (header.format or self._in_file) else None

    def _pass_other_log(self, buffer: Buffer, at: int, end: int, outcome: Outcome) -> int:
        if header := _ZEEK_HEADER.search(buffer.raw, at, end):
            self._header, end = None, header.start()
        rows = sum(not line.startswith(b"#") for line in _LINE.findall(buffer.raw, at, end))
        outcome.ignore(IGNORE_REASONS[NOT_A_FLOW], rows)
        return end

    def _read_rows(
        self, header: Header, form: Format, buffer: Buffer, at: int, end: int, final: bool, outcome: Outcome
    ) -> int:
        keys = {name: tables.column_key(name) for names in form.fields.values() for name in names}
        wanted = {name: header.names.index(key) for name, key in keys.items() if key in header.names}
        cells, status, reached = scan_rows(buffer, at, end, final, header.delimiter, len(header.names), wanted)
        if (change := self._sort_out_words(cells, status)) is not None:
            status, reached = status[:change], int(cells.positions[change])
        outcome.skip_unscanned(status, cells.positions, f"row of {len(header.names)} cells")
        if len(rows := np.flatnonzero(status == 0)):
            cells = cells.take(rows)
            self._context.interpreter.add(form, self._cell_reader(header, form, cells).read(form, cells), outcome)
        return reached

    def _sort_out_words(self, cells: Cells, status: Ints) -> int | None:
        """Looks at the lines that are no plain rows. Returns the row at which another layout takes over, if any."""
        recogniser = self._context.recogniser
        for row in np.flatnonzero(status).tolist():
            text = _line_at(cells, row)
            header = self._read_header(text) if status[row] == WORDS else None
            layout = header or (recogniser.bare_row(text) if self._bare else None)
            if layout and layout != self._header:
                self._header, self._bare = layout, header is None
                return int(row)
            totals, self._totals_next = self._totals_next, bool(_TOTALS_HEADER.match(text))
            if header or totals or _REMARK.match(text):
                status[row] = WORDS
            elif status[row] == WORDS:
                status[row] = MALFORMED
        return None

    def _cell_reader(self, header: Header, form: Format, cells: Cells) -> CellReader:
        if self._cells is None:
            mark: str | None = self._context.config.decimal_mark
            if mark is None and self._in_file and "bytes" not in form.lists:  # where `56,52` is two numbers
                sample = [[cells.buffer.text_at(span) for span in each[:200].tolist()] for each in cells.spans.values()]
                mark = tables.find_decimal_mark(sample, header.delimiter)
            else:
                mark = mark or "."
            self._cells = CellReader(self._context.config, mark, lenient=self._in_file)
        return self._cells


def _line_at(cells: Cells, row: int) -> str:
    line = _LINE.match(cells.buffer.raw, cells.positions[row])
    return line[0].decode("utf-8", "replace") if line else ""
