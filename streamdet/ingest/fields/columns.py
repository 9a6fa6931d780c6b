"""The fields of some records as typed columns, still as the source stated them."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from streamdet.arrays import U64, Ints
from streamdet.config.inputs import InputConfig
from streamdet.ingest.codes import MALFORMED, MISSING, NEGATIVE, TOO_LARGE
from streamdet.ingest.fields import words
from streamdet.ingest.fields.dates import DateReader, local_to_utc
from streamdet.ingest.fields.formats import Format
from streamdet.ingest.limits import MAX_NAME_LENGTH
from streamdet.ingest.scan import values
from streamdet.ingest.scan.buffer import Buffer, Cells
from streamdet.ingest.tables import parse_number

_TIMES = ("time", "start", "received")
_ADDRESSES = ("src_addr", "dst_addr")
_LABELS = ("exporter", "stream")
_WORDS = {"proto": words.any_protocol, "tcp_flags": words.flags, "reply_flags": words.flags, "role": words.role}


@dataclass
class Labels:
    """A text for each row. The empty text stands for none."""

    codes: Ints
    names: list[str]


@dataclass
class Columns:
    positions: Ints
    numbers: dict[str, Ints] = field(default_factory=dict)  # an address has 0 or its code here
    addresses: dict[str, U64] = field(default_factory=dict)
    labels: dict[str, Labels] = field(default_factory=dict)
    texts: Callable[[str, int], str] | None = None  # a field of a row as it was written

    def __len__(self) -> int:
        return len(self.positions)

    def first_of(self, *keys: str, default: Ints | int = MISSING) -> Ints:
        """For each row, the first of these fields that it has."""
        result = None
        for column in (self.numbers[key] for key in keys if key in self.numbers):
            result = column if result is None else np.where(result == MISSING, column, result)
            if result.min(initial=0) >= 0:
                return result
        return np.full(len(self), default) if result is None else np.where(result == MISSING, default, result)


class CellReader:
    """Converts the cells that a scanner found, by a format's table."""

    def __init__(self, config: InputConfig, decimal_mark: str | None = ".", lenient: bool = False) -> None:
        """`lenient` also takes dates and numbers as spreadsheets write them."""
        self._zone = config.timezone
        self._mark = decimal_mark
        self._dates = DateReader(config) if lenient else None

    def read(self, form: Format, cells: Cells) -> Columns:
        found = {key: spans for key in form.fields if (spans := _first_present(form, key, cells)) is not None}
        buffer = cells.buffer
        columns = Columns(cells.positions, texts=lambda key, row: buffer.text_at(int(found[key][row])))
        for key, spans in found.items():
            buffer.warm(spans)
            if key in _TIMES:
                columns.numbers[key] = self._times(buffer, spans, form.time_unit)
            elif key in _ADDRESSES:
                columns.addresses[key], columns.numbers[key] = _addresses(buffer, spans)
            elif key in _LABELS:
                columns.labels[key] = read_labels(buffer, spans, _label)
            elif reader := form.words.get(key) or _WORDS.get(key):
                labels = read_labels(buffer, spans, _label)
                columns.numbers[key] = np.array([_word(reader, name) for name in labels.names], np.int64)[labels.codes]
            else:
                numbers = self._numbers(buffer, spans, form.duration_unit if key == "duration" else 1)
                columns.numbers[key] = _with_added(numbers, form, key, cells, spans)
        return columns

    def _times(self, buffer: Buffer, spans: Ints, unit: int) -> Ints:
        times, local = np.empty_like(spans), np.empty(len(spans), np.bool_)
        values.read_times(buffer.data, spans, unit, ord(self._mark or "."), times, local)
        if self._zone != "UTC":
            times[local] = local_to_utc(times[local], self._zone)
        if self._dates and not unit:
            odd = np.flatnonzero(times < MISSING)
            times[odd] = self._dates.read([buffer.text_at(span) for span in spans[odd].tolist()], len(spans))
        return times

    def _numbers(self, buffer: Buffer, spans: Ints, unit: int) -> Ints:
        numbers = np.empty_like(spans)
        values.read_numbers(buffer.data, spans, unit, ord(self._mark or "\0"), numbers)
        if self._dates and (odd := np.flatnonzero(numbers == MALFORMED)).size:
            labels = read_labels(buffer, spans[odd], _label)
            numbers[odd] = np.array([self._spelled_number(name, unit) for name in labels.names], np.int64)[labels.codes]
        return numbers

    def _spelled_number(self, text: str, unit: int) -> int:
        if unit == 1 and self._mark is None and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            text = text[:-4] + text[-3:]  # a count is whole, so these are thousands
        number = parse_number(text, self._mark)
        if number is None or math.isnan(number) or (unit == 1 and number % 1):
            return MALFORMED
        return NEGATIVE if number < 0 else TOO_LARGE if number * unit > 2**62 else round(number * unit)


def _addresses(buffer: Buffer, spans: Ints) -> tuple[U64, Ints]:
    addresses, status = np.empty((len(spans), 2), np.uint64), np.empty_like(spans)
    values.read_addresses(buffer.data, spans, addresses, status, np.empty(8, np.int64))
    return addresses, status


def read_labels(buffer: Buffer, spans: Ints, spell: Callable[[bytes], str]) -> Labels:
    codes, examples = np.empty_like(spans), np.empty_like(spans)
    count = values.number_labels(buffer.words, spans, codes, examples)
    return Labels(codes, [spell(buffer.bytes_at(span)) for span in examples[:count].tolist()])


def _label(raw: bytes) -> str:
    # Cut to a length that is still refused, so that the caches stay small.
    return raw[: 8 * MAX_NAME_LENGTH].decode("utf-8", "replace").strip()


@lru_cache(maxsize=4096)
def _word(reader: words.WordReader, text: str) -> int:
    return reader(text) if text else MISSING


def _first_present(form: Format, key: str, cells: Cells) -> Ints | None:
    spans = None
    for name in form.fields[key]:
        if (other := cells.spans.get(name)) is not None:
            spans = other if spans is None else np.where(spans == 0, other, spans)
    if spans is None or key not in form.lists:
        return spans
    items = np.empty_like(spans)
    values.first_items(cells.buffer.data, spans, items)
    return items


def _with_added(numbers: Ints, form: Format, key: str, cells: Cells, spans: Ints) -> Ints:
    for name in form.added.keys() & form.fields[key] & cells.spans.keys():
        begins, own = spans >> 32, cells.spans[name]
        numbers[(numbers >= 0) & (own >> 32 <= begins) & (begins < own & 0xFFFFFFFF)] += form.added[name]
    return numbers
