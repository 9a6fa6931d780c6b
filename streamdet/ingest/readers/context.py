"""What all readers have in common."""

from typing import Protocol

from streamdet.config.inputs import InputConfig
from streamdet.ingest.fields.interpreter import Interpreter
from streamdet.ingest.fields.streams import Streams
from streamdet.ingest.outcome import Outcome
from streamdet.ingest.readers.recognise import Recogniser
from streamdet.ingest.scan.buffer import Buffer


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
