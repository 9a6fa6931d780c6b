from typing import Annotated

from msgspec import Meta

from streamdet.config.model import ModelConfig
from streamdet.times import DAY, HOUR, MINUTE, Duration


class RecordsViewConfig(ModelConfig):
    """The tests on single packets and flows."""

    half_life: Duration = Duration(HOUR)  # of the reference fit; never under 30 slices
    min_records: Annotated[int, Meta(ge=20)] = 100  # a slice with fewer has no structure to fit

    def __post_init__(self) -> None:
        if not MINUTE <= self.half_life <= 30 * DAY:
            raise ValueError("`half_life` must be between 1m and 30d")
