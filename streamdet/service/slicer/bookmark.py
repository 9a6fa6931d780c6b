"""What a slicer commits beside an offset, so that any worker can carry on exactly where it stopped."""

import time

import msgspec
from aiokafka import AIOKafkaProducer

from streamdet import state
from streamdet.service.kafka.chunks import read_chunked, send_chunked
from streamdet.service.kafka.cluster import Cluster
from streamdet.service.messages import Envelope, SavedClocks
from streamdet.service.worker import Worker
from streamdet.slicing.clock import Clock

_INLINE_BYTES = 2400  # brokers allow 4,096 characters of metadata, and Base64 adds a third


class Bookmark(msgspec.Struct, omit_defaults=True):
    epoch: int
    sequence: int = 0  # of the cut that starts at the committed offset
    pending_end: int | None = None  # set while that cut may have been published: it must be rebuilt to end here
    clocks: bytes = b""  # at the committed offset
    clocks_at: int | None = None  # or where they are in the summaries topic
    behind_at: int | None = None  # the event time reached, while the partition has a backlog
    pace_from: tuple[int, int] | None = None  # see `Idleness`

    @classmethod
    def parse(cls, metadata: str | None) -> "Bookmark":
        """Anything else than a bookmark, as after a reset of the offsets, begins a new epoch."""
        try:
            return msgspec.json.decode(metadata or "", type=cls)
        except msgspec.DecodeError:
            return cls(epoch=time.time_ns())

    def text(self) -> str:
        return msgspec.json.encode(self).decode()

    async def save_clocks(self, clocks: dict[str, Clock], worker: Worker, producer: AIOKafkaProducer) -> None:
        packed = state.pack(Envelope(SavedClocks(clocks)))
        if len(packed) <= _INLINE_BYTES:
            self.clocks, self.clocks_at = packed, None
        else:
            self.clocks, self.clocks_at = b"", await send_chunked(producer, worker.topics.summaries_of(0), packed)

    async def load_clocks(self, worker: Worker, cluster: Cluster) -> dict[str, Clock]:
        """None are left after a pause longer than the summaries' retention, and by then none are needed."""
        packed, partition = self.clocks, worker.topics.summaries_of(0)
        if self.clocks_at is not None:
            start, end = (
                (await cluster.beginnings([partition]))[partition],
                (await cluster.ends([partition]))[partition],
            )
            if start <= self.clocks_at < end:
                # A thousand streams' clocks fit in one chunk.
                async for offset, data in read_chunked(
                    worker.connection, partition, self.clocks_at, self.clocks_at + 1
                ):
                    packed = data if offset == self.clocks_at else packed
        saved = state.unpack(packed, Envelope).content if packed else None
        return saved.clocks if isinstance(saved, SavedClocks) else {}
