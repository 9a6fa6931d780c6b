"""How fast each format is decoded from messages: `python -m benchmarks.formats FILE...`.

Each line of a file is one message, sent again and again. The first file is the yardstick.
"""

import sys
import time
from itertools import cycle, islice
from pathlib import Path

from streamdet.cli.memory import tune_memory
from streamdet.config import Config
from streamdet.ingest.messages import MessageDecoder

_FETCH_BYTES, _FETCHES = 4 << 20, 10


def rate(path):
    lines, decoder = Path(path).read_bytes().splitlines(), MessageDecoder(Config().input, "topic")
    lines = [line for line in lines if decoder.decode([line]).batches]  # which also shows it any header
    messages = list(islice(cycle(lines), _FETCH_BYTES * len(lines) // sum(map(len, lines))))
    ((name, records),) = decoder.decode(messages).tally.accepted.items()
    seconds = []
    for _ in range(_FETCHES):
        began = time.process_time()
        decoder.decode(messages)
        seconds.append(time.process_time() - began)
    return name, _FETCH_BYTES // records, records / min(seconds)


if __name__ == "__main__":
    tune_memory()
    rows = [(Path(path).name, *rate(path)) for path in sys.argv[1:]]
    print("| File | Format | Bytes a record | Records per CPU-second | Over the first |\n|---|---|--:|--:|--:|")
    for file, name, size, speed in rows:
        print(f"| {file} | {name} | {size} | {speed:,.0f} | {speed / rows[0][-1]:.2f} |")
