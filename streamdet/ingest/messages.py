"""The values of Kafka messages, in any mix of formats."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from streamdet.arrays import Ints, Mask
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

_BUFFER_BYTES = 4 << 20  # joined at a time, to stay in the processor's cache


class MessageDecoder:
    def __init__(self, config: InputConfig, topic: str) -> None:
        context = Context(config, topic)
        self._takes_protobuf = context.recogniser.allows(GOFLOW2_PROTOBUF)
        self._protobuf = ProtobufReader(context)
        self._json = JsonReader(context)
        self._table = FlowTableReader(context, in_file=False)

    def decode(self, values: Sequence[bytes | None]) -> Decoded:
        """The position of a reject is the index of its message; a message is rejected and counted at most once."""
        messages = [value or b"" for value in values]
        sizes = np.fromiter(map(len, messages), np.int64, len(messages))
        starts = np.concatenate(([0], np.cumsum(sizes + 1)))  # as if all were joined
        whole = Outcome(every_reject=True)
        whole.ignore(EMPTY, np.count_nonzero(sizes == 0))
        too_long = f"the message is longer than {MAX_MESSAGE_BYTES >> 20} MB"
        whole.skip_rows(SKIP_REASONS[TOO_LARGE], starts, np.flatnonzero(sizes > MAX_MESSAGE_BYTES), too_long)

        for first, last in _ranges(starts):
            begins = starts[first:last] - starts[first]
            lengths = np.where(sizes[first:last] > MAX_MESSAGE_BYTES, 0, sizes[first:last])
            whole.absorb(self._read(messages[first:last], begins, begins + lengths), int(starts[first]))
        batches = merge((piece.batch, piece.positions) for piece in whole.pieces)
        rejects = _by_message(whole.rejects, starts)
        whole.tally.skipped = dict(Counter(reject.reason for reject in rejects))
        return Decoded(batches, whole.tally, rejects)

    def _read(self, messages: list[bytes], begins: Ints, ends: Ints) -> Outcome:
        outcome = Outcome(every_reject=True)
        buffer = Buffer.of_messages(messages)
        protobuf, json = message_encodings(buffer.data, begins, ends)
        protobuf &= self._takes_protobuf
        if protobuf.any():
            self._protobuf.read(buffer, begins[protobuf], ends[protobuf], outcome)
        if json.any():
            self._json.read_messages(buffer, begins[json], ends[json], outcome)
        if (text := ~protobuf & ~json & (ends > begins)).any():
            self._table.feed(buffer if text.all() else _keep_only(messages, text), True, outcome)
        return outcome


def _ranges(starts: Ints) -> Iterator[tuple[int, int]]:
    first = 0
    while first < len(starts) - 1:
        last = max(int(np.searchsorted(starts, starts[first] + _BUFFER_BYTES, side="right")) - 1, first + 1)
        yield first, last
        first = last


def _keep_only(messages: list[bytes], wanted: Mask) -> Buffer:
    """The other messages are blanked, so that positions stay the same."""
    pairs = zip(messages, wanted.tolist(), strict=True)
    return Buffer.of_messages([message if keep else bytes(len(message)) for message, keep in pairs])


def _by_message(rejects: list[Reject], starts: Ints) -> list[Reject]:
    rejects = sorted(rejects, key=lambda reject: reject.position)
    indexes = np.searchsorted(starts, [reject.position for reject in rejects], side="right") - 1
    first: dict[int, Reject] = {}
    for index, reject in zip(indexes.tolist(), rejects, strict=True):
        first.setdefault(index, Reject(index, reject.reason, reject.detail))
    return list(first.values())
