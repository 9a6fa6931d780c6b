"""The values of Kafka messages, in any mix of formats."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from streamdet.arrays import Ints
from streamdet.config.inputs import InputConfig
from streamdet.ingest.codes import TOO_LARGE
from streamdet.ingest.fields.formats import GOFLOW2_PROTOBUF
from streamdet.ingest.limits import MAX_MESSAGE_BYTES
from streamdet.ingest.order.batches import merge
from streamdet.ingest.outcome import EMPTY, SKIP_REASONS, Outcome
from streamdet.ingest.readers.context import Context
from streamdet.ingest.readers.flow_table import FlowTableReader
from streamdet.ingest.readers.json import JsonReader
from streamdet.ingest.readers.protobuf import ProtobufReader
from streamdet.ingest.readers.recognise import message_encodings
from streamdet.ingest.records import Decoded, Reject
from streamdet.ingest.scan.buffer import Buffer


class MessageDecoder:
    def __init__(self, config: InputConfig, topic: str) -> None:
        context = Context(config, topic)
        self._takes_protobuf = context.recogniser.allows(GOFLOW2_PROTOBUF)
        self._protobuf = ProtobufReader(context)
        self._json = JsonReader(context)
        self._table = FlowTableReader(context, in_file=False)

    def decode(self, values: Sequence[bytes | None]) -> Decoded:
        messages = [value or b"" for value in values]
        sizes = np.fromiter(map(len, messages), np.int64, len(messages))
        ends = np.cumsum(sizes + 1) - 1
        return self.decode_spans(Buffer(b"\0".join(messages)), ends - sizes, ends)

    def decode_spans(self, buffer: Buffer, begins: Ints, ends: Ints) -> Decoded:
        """A zero byte must follow each message. The position of a reject is its message's index, at most once."""
        outcome, too_long = Outcome(every_reject=True), ends - begins > MAX_MESSAGE_BYTES
        outcome.ignore(EMPTY, np.count_nonzero(begins == ends))
        detail = f"the message is longer than {MAX_MESSAGE_BYTES >> 20} MB"
        outcome.skip_rows(SKIP_REASONS[TOO_LARGE], begins, np.flatnonzero(too_long), detail)
        self._read(buffer, begins, np.where(too_long, begins, ends), outcome)
        batches = merge((piece.batch, piece.positions) for piece in outcome.pieces)
        rejects = _by_message(outcome.rejects, begins)
        outcome.tally.skipped = dict(Counter(reject.reason for reject in rejects))
        return Decoded(batches, outcome.tally, rejects)

    def _read(self, buffer: Buffer, begins: Ints, ends: Ints, outcome: Outcome) -> None:
        protobuf, json = message_encodings(buffer.data, begins, ends)
        protobuf &= self._takes_protobuf
        if protobuf.any():
            self._protobuf.read(buffer, begins[protobuf], ends[protobuf], outcome)
        if json.any():
            self._json.read_messages(buffer, begins[json], ends[json], outcome)
        if (text := ~protobuf & ~json & (ends > begins)).any():
            self._table.feed(_keep_only(buffer, begins[text], ends[text]), True, outcome)


def _keep_only(buffer: Buffer, begins: Ints, ends: Ints) -> Buffer:
    """All else is blanked, so that positions stay the same."""
    lengths = np.diff(np.column_stack((begins, ends)).ravel(), prepend=0)
    kept = np.repeat(np.tile([False, True], len(begins)), lengths)
    return Buffer((buffer.data[: len(kept)] * kept).tobytes())


def _by_message(rejects: list[Reject], starts: Ints) -> list[Reject]:
    rejects = sorted(rejects, key=lambda reject: reject.position)
    indexes = np.searchsorted(starts, [reject.position for reject in rejects], side="right") - 1
    first: dict[int, Reject] = {}
    for index, reject in zip(indexes.tolist(), rejects, strict=True):
        first.setdefault(index, Reject(index, reject.reason, reject.detail))
    return list(first.values())
