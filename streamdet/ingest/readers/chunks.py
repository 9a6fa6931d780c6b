"""Reads one file, or standard input, a chunk at a time and in its own order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamdet.arrays import Ints
from streamdet.errors import UserError
from streamdet.ingest.codes import TOO_LARGE, TRUNCATED
from streamdet.ingest.limits import MAX_MESSAGE_BYTES
from streamdet.ingest.outcome import SKIP_REASONS, Outcome
from streamdet.ingest.readers.capture import PcapngReader, PcapReader
from streamdet.ingest.readers.context import Context, Reader
from streamdet.ingest.readers.counts import CountTableReader
from streamdet.ingest.readers.flow_table import FlowTableReader
from streamdet.ingest.readers.json import JsonReader
from streamdet.ingest.readers.protobuf import ProtobufReader
from streamdet.ingest.readers.recognise import Encoding, head_lines
from streamdet.ingest.records import Decoded, Reject
from streamdet.ingest.scan.buffer import Buffer
from streamdet.ingest.skips import SkipLog
from streamdet.ingest.sources import Source
from streamdet.ingest.tables import refuse_other_than_text, whole_lines_end

_BINARY: tuple[Encoding, ...] = ("pcap", "pcapng", "protobuf")
_READERS: dict[Encoding, Callable[[Context], Reader]] = {
    "pcap": PcapReader,
    "pcapng": PcapngReader,
    "protobuf": ProtobufReader,
    "json": JsonReader,
    "flow table": FlowTableReader,
}
_ENOUGH_TO_JUDGE = 50_000  # records, after which a mostly unreadable input is refused without reading on


class UnreadableFileError(UserError):
    """A file of no known format."""


class EmptyFileError(UnreadableFileError):
    pass


@dataclass
class Chunk:
    outcome: Outcome
    name: str
    buffer: Buffer
    offset: int  # of the buffer in the file
    line: int | None  # on which the buffer starts; None in a binary file

    @cached_property
    def _newlines(self) -> Ints:
        return np.flatnonzero(self.buffer.data == ord("\n"))

    def reject(self, position: int, reason: str, detail: str) -> Reject:
        """With the file's line or offset for a position in the buffer."""
        unit, place = "byte", self.offset + position
        if self.line is not None:
            unit, place = "line", self.line + int(np.searchsorted(self._newlines, position))
        return Reject(place, reason, f"{self.name}, {unit} {place}: {detail}")

    def report(self) -> Decoded:
        """The tally, and the first reject for each reason."""
        backwards = sorted(self.outcome.rejects, key=lambda reject: -reject.position)
        first = {reject.reason: reject for reject in backwards}.values()
        return Decoded([], self.outcome.tally, [self.reject(each.position, each.reason, each.detail) for each in first])


def read_chunks(source: Source, context: Context) -> Iterator[Chunk]:
    log = SkipLog()
    for chunk in _read(source, context):
        log.add(chunk.report())
        _refuse_if_mostly_unreadable(log, _ENOUGH_TO_JUDGE)
        yield chunk
    _refuse_if_mostly_unreadable(log, 0)


def _read(source: Source, context: Context) -> Iterator[Chunk]:
    data, encoding, reader = _choose_reader(source, context)
    rest, offset, line = b"", 0, None if encoding in _BINARY else 1
    while True:
        chunk = Chunk(Outcome(), source.name, Buffer(rest, data), offset, line)
        buffer = chunk.buffer
        try:
            used = reader.feed(buffer, not data and not source.cut_off, chunk.outcome)
        except UserError as error:
            raise UserError(f"{source.name}: {error}") from None
        if not data and source.cut_off:
            chunk.outcome.skip(SKIP_REASONS[TRUNCATED], used, "the compressed data is cut off")
        rest = buffer.raw[used : buffer.size]
        offset += used
        if line is not None:
            line += int(np.count_nonzero(buffer.data[:used] == ord("\n")))
            if len(rest) > MAX_MESSAGE_BYTES:
                chunk.outcome.skip(SKIP_REASONS[TOO_LARGE], used, f"longer than {MAX_MESSAGE_BYTES >> 20} MB")
                rest = _from_next_line(rest, source)
        yield chunk
        if not data:
            return
        data = source.read()


def _from_next_line(data: bytes, source: Source) -> bytes:
    while data and b"\n" not in data:
        data = source.read()
    return data[data.find(b"\n") :]


def _choose_reader(source: Source, context: Context) -> tuple[bytes, Encoding, Reader]:
    head = b""
    try:
        while True:
            more = source.read()
            head += more
            refuse_other_than_text(head, source.name)
            encoding = context.recogniser.encoding(head, complete=not more)
            if encoding or not more or len(head) > MAX_MESSAGE_BYTES or head.count(b"\n") > 1000:
                break
        if encoding:
            return head, encoding, _reader(encoding, head, context)
    except UserError as error:
        raise UnreadableFileError(f"{source.name}: {str(error).removeprefix(f'{source.name}: ')}") from None
    raise _unreadable(source.name, head, context.config.format)


def _reader(encoding: Encoding, head: bytes, context: Context) -> Reader:
    if encoding == "count table":
        layout = context.recogniser.count_layout(head_lines(head[: whole_lines_end(head, len(head))]))
        layout = layout or context.recogniser.count_layout(head_lines(head))
        assert layout, "it was recognised by this layout"
        return CountTableReader(context, layout)
    return _READERS[encoding](context)


def _unreadable(name: str, head: bytes, format_name: str | None) -> UnreadableFileError:
    if not head.replace(b"No matching flows", b"").strip(b"\xef\xbb\xbf[] \t\r\n"):
        return EmptyFileError(f"{name}: is empty")
    if format_name:
        return UnreadableFileError(f"{name}: is not in the format {format_name}")
    return UnreadableFileError(
        f"{name}: no known format (see docs/inputs.md); a table needs a `time` column and at least one row"
    )


def _refuse_if_mostly_unreadable(log: SkipLog, at_least: int) -> None:
    skipped = sum(log.tally.skipped.values())
    read = sum(log.tally.accepted.values()) + sum(log.tally.ignored.values())
    if skipped > max(read, at_least):
        reason = max(log.tally.skipped, key=log.tally.skipped.__getitem__)
        error = UserError if read else UnreadableFileError
        raise error(
            f"mostly unreadable ({skipped:,} of {skipped + read:,} records skipped): {log.first[reason].detail}"
        )
