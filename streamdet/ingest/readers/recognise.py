"""Tells the format from the content: of a file, of a message, of a JSON record, of a header line."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from streamdet.arrays import U8, Ints, Mask
from streamdet.config.inputs import InputConfig
from streamdet.errors import UserError
from streamdet.ingest import tables
from streamdet.ingest.fields.formats import COUNTS, GOFLOW2_PROTOBUF, PCAP, TEXT_FORMATS, Format, mapped_format
from streamdet.ingest.scan.buffer import Cells

Encoding = Literal["pcap", "pcapng", "protobuf", "json", "flow table", "count table"]

PCAP_MAGICS = (b"\xa1\xb2\xc3\xd4", b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x4d\x3c\xb2\xa1")
PCAPNG_MAGIC = b"\x0a\x0d\x0d\x0a"

_HEAD_LINES = 200
_LONGEST_HEADER = 1 << 16  # of a flow table
_PROTOBUF = re.compile(rb"(?:[\x08-\x7f]|[\x80-\xff][\x01-\x7f])\x08[\x01-\x04]")
_JSON = re.compile(r'[\s\[]*\{\s*(?:"|$)')
_WORD = re.compile("[a-z0-9]+")
_STARTS_WITH_DIGIT = re.compile(r'[\s"]*\d')

# Rows that tell their own layout, since Kafka messages and some logs come without a header.
_ARGUS = "StartTime Dur Proto SrcAddr Sport Dir DstAddr Dport State sTos dTos TotPkts TotBytes SrcBytes"
_ZEEK = (
    "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes resp_bytes conn_state "
    "local_orig local_resp missed_bytes history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes"
)
_BARE_ROWS = {
    r"2 \w+ eni-\S+( +\S+){11}": "version account interface_id srcaddr dstaddr srcport dstport protocol packets "
    "bytes start end action log_status",
    r"\d+\.\d+\tC\w+(\t[^\t]+){13}\t[a-zA-Z^-]+(\t[\d-]+){4}(\t.*)?": _ZEEK,
    r"\d{4}/[^,]+(,[^,]*){4}, *[<?>who-]+(,[^,]*){5}(,\d+){4}(,.*)?": f"{_ARGUS} SrcPkts",
    r"\d{4}/[^,]+(,[^,]*){4}, *[<?>who-]+(,[^,]*){5}(,\d+){3}(,.*)?": _ARGUS,
    r"(\d{4}-[^,]+,){2}([^,]*,){45}\d{4}-[^,]+": "ts te td sa da sp dp pr flg fwd stos ipkt ibyt opkt obyt in",
}


@dataclass(frozen=True)
class Header:
    format: Format | None  # None for a Zeek log of something other than connections
    delimiter: str
    names: tuple[str, ...]


class Recogniser:
    def __init__(self, config: InputConfig) -> None:
        formats = [*([mapped_format(config.mapping)] if config.mapping else []), *TEXT_FORMATS, COUNTS]
        known = [form.name for form in (*formats, GOFLOW2_PROTOBUF, PCAP)]
        if config.format not in (None, *known):
            raise UserError(f"there is no format {config.format!r}; choose one of {', '.join(sorted(known))}")
        self._config = config
        self.formats = [_with_stream(form, config.stream_field) for form in formats if self.allows(form)]
        tabular = (form for form in self.formats if form.name != COUNTS.name)
        self._marks = [(set(map(tables.column_key, mark)), form) for form in tabular for mark in form.marks]
        self._mark_words = [set(_WORD.findall(" ".join(mark))) for mark, _ in self._marks]

    def allows(self, form: Format) -> bool:
        return self._config.format in (None, form.name)

    def encoding(self, head: bytes, complete: bool) -> Encoding | None:
        """Of a file that starts with `head`, or is `complete` with it; None if that does not tell."""
        if head.startswith((*PCAP_MAGICS, PCAPNG_MAGIC)) and self.allows(PCAP):
            return "pcapng" if head.startswith(PCAPNG_MAGIC) else "pcap"
        if self._config.format == GOFLOW2_PROTOBUF.name or (_PROTOBUF.match(head) and self.allows(GOFLOW2_PROTOBUF)):
            return "protobuf"
        if re.match(rb'[\s\[]*\{\s*"', head):
            return "json"
        lines = head_lines(head if complete else head[: tables.whole_lines_end(head, len(head))])
        for line in lines:
            if _JSON.match(line):
                return "json"
            if self.header(line) or self.bare_row(line):
                return "flow table"
        return "count table" if self.allows(COUNTS) and self.count_layout(lines) else None

    def count_layout(self, lines: Sequence[str]) -> tables.Layout | None:
        layout = tables.find_layout(lines, self._config.decimal_mark)
        if layout is None:
            return None
        layout = replace(layout, header=layout.header or self._config.columns)
        if not time_columns(layout.header or ()):
            return None
        cells = tables.split_line(lines[layout.lines_above], layout.delimiter)
        if self._config.format is None and sum(map(tables.is_address, cells)) >= 2:
            raise UserError("seems to hold flows, but under unknown column names; name them in [input.mapping]")
        return layout

    def header(self, line: str) -> Header | None:
        """The layout that this line announces, if it is the header of a flow table."""
        line = line.strip("\r\n\ufeff")
        if len(line) > _LONGEST_HEADER or _STARTS_WITH_DIGIT.match(line):
            return None
        zeek = line.lstrip().startswith("#fields")
        line = line.lstrip().removeprefix("#fields")[1:] if zeek else line
        for delimiter in tables.DELIMITERS if self._might_be_header(line) else ():
            if delimiter in line and (header := self._layout(delimiter, tables.split_line(line, delimiter))).format:
                return header
        return Header(None, "\t", ()) if zeek else None

    def _might_be_header(self, line: str) -> bool:
        """A quick test, so that a flood of other text costs little."""
        words = set(_WORD.findall(line.lower()))
        return any(needed <= words for needed in self._mark_words)

    def bare_row(self, line: str) -> Header | None:
        """The layout of a row of data that came without a header, if it is configured or a well-known one."""
        line = line.strip("\r\n\ufeff")
        columns = self._config.columns
        known = (names.split() for shape, names in _BARE_ROWS.items() if re.fullmatch(shape, line.strip()))
        for names in [list(columns)] if columns else known:
            for delimiter in tables.DELIMITERS:
                width = len(tables.split_line(line, delimiter))
                fits = width == len(names) if columns else width >= len(names)
                if fits and (header := self._layout(delimiter, names + [""] * (width - len(names)))).format:
                    return header
        return None

    def _layout(self, delimiter: str, cells: Sequence[str]) -> Header:
        names = tuple(map(tables.column_key, cells))
        present = set(names)
        fitting = (form for mark, form in self._marks if mark <= present and _has_columns(form, present))
        return Header(next(fitting, None), delimiter, names)

    def json_formats(self, cells: Cells, rows: Mask) -> Iterator[tuple[Format | None, Ints]]:
        """Shares out the given records, each by its own names. None gets those that nothing fits."""
        for form in self.formats:
            fitting = np.full(len(rows), self._config.format is not None)
            for names in form.marks:
                if all(name in cells.spans for name in names):
                    fitting |= np.logical_and.reduce([cells.spans[name] != 0 for name in names])
            if (fitting := fitting & rows).any():
                yield form, np.flatnonzero(fitting)
                rows = rows & ~fitting
                if not rows.any():
                    return
        yield None, np.flatnonzero(rows)


def message_encodings(data: U8, begins: Ints, ends: Ints) -> tuple[Mask, Mask]:
    """Which messages are protobuf and which JSON. A goflow2 message opens with byte 8, which no text holds."""
    first, second, third = data[begins], data[begins + 1], data[begins + 2]
    protobuf = ((first == 8) | (second == 8) | ((first >= 128) & (third == 8))) & (ends > begins + 1)
    json = ~protobuf & ((first == ord("{")) | (first == ord("["))) & (ends > begins)
    for row in np.flatnonzero(~protobuf & ((first <= ord(" ")) | (first == 0xEF)) & (ends > begins)).tolist():
        json[row] = data[begins[row] : ends[row]].tobytes().lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))
    return protobuf, json


def head_lines(head: bytes) -> list[str]:
    return tables.split_lines(b"".join(head.splitlines(keepends=True)[:_HEAD_LINES]))


def time_columns(header: Sequence[str]) -> list[int]:
    """Where a count table keeps its time: in one column, or as a date and a time of day."""
    keys = [tables.column_key(name).removesuffix("_utc") for name in header]
    if "date" in keys and "time" in keys:
        return [keys.index("date"), keys.index("time")]
    return [keys.index(name) for name in tables.TIME_NAMES if name in keys][:1]


def _has_columns(form: Format, names: Collection[str]) -> bool:
    def has(*fields: str) -> bool:
        return any(tables.column_key(name) in names for key in fields for name in form.fields.get(key, ()))

    return has("time", "start", "received") and (has("src_addr") or form.without_addresses == "allowed")


def _with_stream(form: Format, stream_field: str) -> Format:
    names = (stream_field.lower(), *form.fields.get("stream", ()))
    return replace(form, fields={**form.fields, "stream": tuple(dict.fromkeys(names))})
