"""Seeded damage to good inputs. Run as a program, it feeds such inputs to every parser."""

import random
import sys
from contextlib import suppress
from pathlib import Path

from streamdet.errors import UserError
from tests.support import inputs

_AWKWARD = [bytes([byte]) for byte in b'\0\n\r\t "\\,:.-+eE09{}[]#\x08\x80\xff']
_AWKWARD += [
    b"\\u12",
    b"1e999",
    b"9" * 30,
    b"[" * 50,
    b"\xff" * 12,
    b"::",
    b"NaN",
    b"\x81\x00",
    b"\x88\x47",
    b"\x88\x64",
]


def damaged(data, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        patch = rng.choice((rng.choice(_AWKWARD), rng.randbytes(rng.randint(0, 4))))
        data = data[:at] + patch + data[at + rng.choice((0, 1, len(patch), len(patch), 9, len(data))) :]
    return data


def good_files():
    flows = inputs.some_flows(6)
    tunnelled = inputs.ip_packet(flows[1], b"\x2c\x00" + bytes(6) + b"\x33" + bytes(7) + b"\x06\x01" + bytes(10), 0)
    frames = [*inputs.frames_of(flows), (inputs.T0 * 10**9, inputs.ethernet(tunnelled, b"\x81\x00\x00\x01"))]
    return [
        *(inputs.file_of(writer, flows) for writer in inputs.FILE_WRITERS),
        *(writer(frames, order=order) for writer in (inputs.pcap, inputs.pcapng) for order in "<>"),
        b'Report\ntime;stream;a;"b;c"\n13.03.2024 10:00;x;1,5;2\n13.03.2024 10:01;y;;1.234\n13.03.2024 10:02;x;3;4\n',
        b'[\n {\n "time": 0,\n "counts": {"a": 1, "b": null}\n },\n {"time": 60, "counts": {"a": 2}}\n]',
        b'{"timestamp":"1","layers":{"frame_time_epoch":["1710000000.5"],"ip_src":["10.0.0.1"],"ip_dst":["10.0.0.2"]}}',
    ]


def feed_all_parsers(folder, rounds):
    """Returns how many damaged inputs were read or refused in good order."""
    rng, fed = random.Random(1), 0
    for data in good_files():
        for _ in range(rounds):
            with suppress(UserError):
                inputs.read_bytes(folder, damaged(data, rng))
            fed += 1
    for writer in inputs.MESSAGE_WRITERS:
        for flow in inputs.some_flows(rounds):
            # The last message of a batch is the one whose overrun would leave the buffer.
            inputs.decode([writer(flow), *(damaged(writer(flow), rng) for _ in range(10))])
            fed += 10
    return fed


if __name__ == "__main__":
    print(feed_all_parsers(Path(sys.argv[1]), int(sys.argv[2])))
