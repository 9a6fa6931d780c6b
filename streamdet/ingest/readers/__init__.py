"""One reader for each way of encoding records."""

from typing import Protocol

from streamdet.config.inputs import InputConfig
from streamdet.ingest.meaning import Interpreter
from streamdet.ingest.outcome import Outcome
from streamdet.ingest.recognise import Recogniser
from streamdet.ingest.scan.buffer import Buffer
from streamdet.ingest.streams import Streams


class Context:
    """What the readers of one topic, or of one set of files, share."""

    def __init__(self, config: InputConfig, topic: str | None = None) -> None:
        self.config = config
        self.recogniser = Recogniser(config)
        self.streams = Streams(config, topic)
        self.interpreter = Interpreter(config, self.streams)


class Reader(Protocol):
    def feed(self, buffer: Buffer, final: bool, outcome: Outcome) -> int:
        """Reads the next part of a file and returns how many bytes it used. The rest comes again, with more."""
