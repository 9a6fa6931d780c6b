from ipaddress import ip_network
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta

from streamdet.config.section import Section
from streamdet.times import DAY, HOUR, MINUTE, SECOND, Duration

Size = Annotated[float, Meta(ge=0)]


class SlicingConfig(Section):
    """How records are divided in time."""

    slice: Duration | None = None  # 60s for traffic; count windows keep their own spacing
    lateness: Duration | None = None  # by format
    spread: Duration | None = None  # how far back from its end a flow is spread: `lateness` if set, else 60s
    max_entities: Annotated[int, Meta(ge=256, le=4_000_000)] = 65_536
    max_examples: Annotated[int, Meta(ge=256, le=4_000_000)] = 32_768

    def __post_init__(self) -> None:
        if self.slice is not None and not SECOND // 10 <= self.slice <= DAY:
            raise ValueError("`slice` must be between 100ms and 1d")
        if max(self.lateness or 0, self.spread or 0) > DAY:
            raise ValueError("`lateness` and `spread` must be at most 1d")
        if self.flow_spread > 3600 * self.traffic_slice:
            raise ValueError("`spread` must be at most 3,600 slices")

    @property
    def traffic_slice(self) -> int:
        return int(self.slice or MINUTE)

    @property
    def flow_spread(self) -> int:
        return int(next(value for value in (self.spread, self.lateness, MINUTE) if value is not None))


class DetectionConfig(Section):
    """What is learned and what is worth an alert."""

    alert_budget: Annotated[float, Meta(gt=0, le=1000)] = 0.5  # false warnings a day, per stream
    timezone: str = "UTC"  # of the daily and weekly seasons
    own_networks: tuple[str, ...] = ()
    direction: Literal["both", "rise", "drop"] = "both"
    min_bits_per_second: Size = 0
    min_packets_per_second: Size = 0
    min_flows_per_second: Size = 0
    min_ratio: Annotated[float, Meta(ge=1)] = 1
    warm_up: Annotated[int, Meta(ge=10, le=100_000)] = 25  # slices
    accept_after: Duration = Duration(6 * HOUR)  # a change that lasts this long is the new normal
    rules_file: str | None = None  # silences and regions

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"`timezone`: {self.timezone!r} is not a zone name such as Europe/Prague") from None
        for network in self.own_networks:
            try:
                ip_network(network, strict=False)
            except ValueError:
                raise ValueError(f"`own_networks`: {network!r} is not a prefix such as 192.0.2.0/24") from None
