from typing import Literal
from urllib.parse import urlsplit

from msgspec import field

from streamdet.config.section import Secret, Section
from streamdet.times import DAY, HOUR, MINUTE, SECOND, Duration


class EndpointConfig(Section):
    """What every sink has."""

    min_severity: Literal["info", "warning", "critical"] = "warning"
    timeout: Duration = Duration(10 * SECOND)
    authorization: Secret | None = None  # the whole header value, such as `Bearer abc`
    authorization_file: str | None = None
    ca_file: str | None = None

    def __post_init__(self) -> None:
        if not SECOND // 10 <= self.timeout <= MINUTE:
            raise ValueError("`timeout` must be between 100ms and 1m")
        if self.authorization and self.authorization_file:
            raise ValueError("give `authorization` or `authorization_file`, not both")


class AlertmanagerConfig(EndpointConfig):
    urls: tuple[str, ...] = ()  # every replica
    resend: Duration = Duration(MINUTE)
    min_firing: Duration = Duration(5 * MINUTE)  # Alertmanager's default `group_interval`

    def __post_init__(self) -> None:
        super().__post_init__()
        if not SECOND <= self.resend <= HOUR:
            raise ValueError("`resend` must be between 1s and 1h")
        if self.min_firing > HOUR:
            raise ValueError("`min_firing` must be at most 1h")
        if any("@" in url for url in self.urls):
            raise ValueError("`urls` must hold no password; use `authorization`")
        if not all(map(is_http_url, self.urls)):
            raise ValueError("`urls` must be addresses such as http://alertmanager:9093")


class WebhookConfig(EndpointConfig):
    url: Secret | None = None  # often holds a token
    url_file: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.url and self.url_file:
            raise ValueError("give `url` or `url_file`, not both")


class SinksConfig(Section):
    """Where alerts go beside the alerts topic."""

    max_age: Duration = Duration(HOUR)  # an alert published longer than this after its slice is backlog
    alertmanager: AlertmanagerConfig = field(default_factory=AlertmanagerConfig)
    webhook: WebhookConfig = field(default_factory=WebhookConfig)

    def __post_init__(self) -> None:
        if not SECOND <= self.max_age <= 36_500 * DAY:
            raise ValueError("`max_age` must be between 1s and 36500d")


def is_http_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and " " not in text
    except ValueError:
        return False
