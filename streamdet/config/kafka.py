import re
from typing import Annotated, Literal

from msgspec import Meta

from streamdet.config.http import split_address
from streamdet.config.section import Secret, Section
from streamdet.times import DAY, HOUR, MINUTE, SECOND, Duration

FLOWS_TOPIC, PACKETS_TOPIC, COUNTS_TOPIC = "flow-messages", "packet-headers", "flow-counts"


class KafkaConfig(Section):
    """The brokers, the topics, and how to log in."""

    brokers: str | tuple[str, ...] = "localhost:9092"  # a list, or separated by commas
    name: str = "streamdet"  # of this deployment's consumer groups and own topics
    topics: tuple[str, ...] = (FLOWS_TOPIC, PACKETS_TOPIC, COUNTS_TOPIC)
    detector_partitions: Annotated[int, Meta(ge=1, le=256)] = 4  # read only when the own topics are created
    checkpoint_interval: Duration = Duration(MINUTE)
    session_timeout: Duration = Duration(20 * SECOND)  # until a dead worker's share is handed on
    idle_after: Duration = Duration(150 * SECOND)  # until a silent partition of a live feed stops holding slices open
    feed_timeout: Duration = Duration(5 * MINUTE)  # until silence or lag is an incident

    tls: bool = False  # implied by `ca_file` and `cert_file`
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    key_password: Secret | None = None
    key_password_file: str | None = None

    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    username: str | None = None
    password: Secret | None = None
    password_file: str | None = None

    def __post_init__(self) -> None:
        for server in self.servers or [""]:
            split_address(server, "brokers")
        if not self.topics:
            raise ValueError("`topics` must name at least one input topic")
        for key, text in [("name", self.name), *(("topics", topic) for topic in self.topics)]:
            if not re.fullmatch(r"[A-Za-z0-9._-]{1,230}", text):
                raise ValueError(f"`{key}`: {text!r} must consist of letters, digits, `.`, `_` and `-`")
        for key, longest in ("checkpoint_interval", HOUR), ("idle_after", DAY), ("feed_timeout", DAY):
            if not SECOND <= getattr(self, key) <= longest:
                raise ValueError(f"`{key}` must be between 1s and {Duration(longest)}")
        if not 2 * SECOND <= self.session_timeout <= 5 * MINUTE:
            raise ValueError("`session_timeout` must be between 2s and 5m")
        self._check_credentials()

    def _check_credentials(self) -> None:
        for key in "password", "key_password":
            if getattr(self, key) and getattr(self, f"{key}_file"):
                raise ValueError(f"give `{key}` or `{key}_file`, not both")
        if len({bool(self.sasl_mechanism), bool(self.username), bool(self.password or self.password_file)}) > 1:
            raise ValueError("SASL needs `sasl_mechanism`, `username`, and `password` or `password_file`")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs `cert_file`")

    @property
    def servers(self) -> list[str]:
        listed = self.brokers if isinstance(self.brokers, str) else ",".join(self.brokers)
        return [server.strip() for server in listed.split(",") if server.strip()]

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.ca_file or self.cert_file)
