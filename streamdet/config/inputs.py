from ipaddress import ip_address
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta, field, structs

from streamdet.config.section import Section

MAX_SAMPLING_RATE = 1 << 24

Rate = Annotated[int, Meta(ge=1, le=MAX_SAMPLING_RATE)]
Names = str | tuple[str, ...]  # of several, the first that a record has counts
Unit = Literal["s", "ms", "us", "ns"]


class ExporterConfig(Section):
    """Corrections for one router or probe."""

    sampling_rate: Rate | None = None  # replaces whatever its records state
    ignore: bool = False
    interfaces: tuple[int, ...] = ()  # keep only traffic that entered by these


class FieldMapping(Section):
    """Where a JSON or CSV format of your own keeps each field. A dot reaches into a JSON object."""

    src_addr: Names
    dst_addr: Names
    time: Names = ()  # the end of the flow
    start: Names = ()
    duration: Names = ()
    proto: Names = ()
    src_port: Names = ()
    dst_port: Names = ()
    tcp_flags: Names = ()
    packets: Names = ()
    bytes: Names = ()
    flows: Names = ()
    reply_packets: Names = ()
    reply_bytes: Names = ()
    reply_flags: Names = ()
    sampling_rate: Names = ()
    exporter: Names = ()
    interface: Names = ()
    stream: Names = ()
    time_unit: Unit | None = None  # of numeric times; by default told from their size
    duration_unit: Unit = "s"

    def __post_init__(self) -> None:
        if not {"src_addr", "dst_addr"} <= self.names().keys() or not (self.time or self.start):
            raise ValueError("a mapping needs `src_addr`, `dst_addr`, and `time` or `start`")
        for names in self.names().values():
            for name in names:
                _check_field_name(name)

    def names(self) -> dict[str, tuple[str, ...]]:
        given = {key: value for key, value in structs.asdict(self).items() if value and not key.endswith("_unit")}
        return {key: (value,) if isinstance(value, str) else value for key, value in given.items()}


class InputConfig(Section):
    """How records are read."""

    format: str | None = None
    columns: tuple[str, ...] = ()  # of a table that has no header
    timezone: str = "UTC"  # of times written without an offset
    date_order: Literal["day-first", "month-first"] | None = None  # of dates such as 01/02/2024
    decimal_mark: Literal[".", ","] | None = None
    sampling_rate: Rate = 1  # for flow exports that state none
    stream_by: Literal["field", "topic", "exporter"] = "field"
    stream_field: str = "stream"
    exporters: dict[str, ExporterConfig] = field(default_factory=dict)
    other_exporters: Literal["keep", "ignore"] = "keep"
    mapping: FieldMapping | None = None

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"`timezone`: {self.timezone!r} is not a zone name such as Europe/Prague") from None
        _check_field_name(self.stream_field)
        self.exporters = {exporter_name(name): exporter for name, exporter in self.exporters.items()}


def exporter_name(text: str) -> str:
    """One spelling for each address; a host name stays as it is."""
    try:
        address = ip_address(text)
    except ValueError:
        return text
    return str(getattr(address, "ipv4_mapped", None) or address)


def _check_field_name(name: str) -> None:
    if not name or not name.isprintable() or name.count(".") > 7 or set(name) & set('"\\'):
        raise ValueError(f"{name!r} is not a field name such as source.ip")
