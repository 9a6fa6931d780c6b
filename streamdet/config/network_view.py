from pathlib import Path

from streamdet.config.model import ModelConfig


class NetworkViewConfig(ModelConfig):
    """The tests on whole slices."""

    routing_matrix: str | None = None  # a table with a row per link counter and a column per flow

    def __post_init__(self) -> None:
        if self.routing_matrix is not None and not Path(self.routing_matrix).is_file():
            raise ValueError(f"`routing_matrix`: there is no file {self.routing_matrix!r}")
