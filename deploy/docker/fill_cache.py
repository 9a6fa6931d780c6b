"""Fills numba's cache for the image, by sending some of every kind of input through the whole pipeline."""

import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path

from aiokafka.record.default_records import DefaultRecordBatchBuilder

from streamdet import state
from streamdet.config import Config, SlicingConfig
from streamdet.ingest.files import read_in_order
from streamdet.ingest.messages import MessageDecoder
from streamdet.ingest.native import encode
from streamdet.ingest.records import Decoded
from streamdet.pipeline import Pipeline, PipelineState
from streamdet.service.kafka.batches import values_of
from streamdet.simulation.tour import Tour
from streamdet.slicing.slicer import Slicer

ECS = b'{"event": {"end": 1800000000}, "source": {"ip": ["::1"]}, "destination": {"ip": "::2"}, "network": {}}'
PROTOBUF = bytes.fromhex("18 0804 2880a4a7da06 3204c0000201 3a04c0000202 4828 5001")  # one flow, after its length
CSV = b"time,src_addr,dst_addr\n2027-01-15T08:00:00Z,192.0.2.1,192.0.2.2\n"
FRAME = bytes(12) + bytes.fromhex("0800 4500001c 00000000 40110000 c0000201 c0000202 00350035 00080000 0000")
PCAP = struct.pack("<IHH8xII4I", 0xA1B2C3D4, 2, 4, 65535, 1, 1_800_000_000, 0, len(FRAME), len(FRAME)) + FRAME
PCAPNG = (
    struct.pack("<3IHHqI", 0x0A0D0D0A, 28, 0x1A2B3C4D, 1, 0, -1, 28)
    + struct.pack("<2IHH2I", 1, 20, 1, 0, 65535, 20)
    + struct.pack("<7I44sI", 6, 76, 0, 419_095, 0, len(FRAME), len(FRAME), FRAME, 76)
)


def read_every_encoding(config: Config) -> None:
    MessageDecoder(config.input, "topic").decode([ECS, PROTOBUF, CSV])
    batch = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1000)
    batch.append(0, 0, None, ECS, [])
    list(values_of([memoryview(batch.build())], 0, 1))
    with tempfile.TemporaryDirectory() as folder:
        for number, content in enumerate((ECS, PROTOBUF, CSV, PCAP, PCAPNG)):
            path = Path(folder, str(number))
            path.write_bytes(content)
            list(read_in_order([str(path)], config.input, lambda step, share: None))


def as_from_kafka(config: Config) -> Iterator[Decoded]:
    decoder = MessageDecoder(config.input, "topic")
    for decoded in Tour(config, seed=1).opening():
        yield decoder.decode([message for batch in decoded.batches for message in encode(batch)])


def detect(config: Config) -> None:
    pipeline, slicer = Pipeline(config), Slicer(config.slicing, "topic/0")
    for decoded in as_from_kafka(config):
        slicer.add(decoded)
        list(pipeline.accept(slicer.cut()))
    list(Pipeline(config, state.unpack(state.pack(pipeline.state), PipelineState)).finish())


if __name__ == "__main__":
    read_every_encoding(Config())
    # Caps this low are overrun by the simulated attacks, which reaches the loops that only a flood needs.
    detect(Config(slicing=SlicingConfig(max_entities=4096, max_examples=4096)))
