from streamdet.config.section import Section


class HttpConfig(Section):
    """The page, metrics and health checks."""

    listen: str = "127.0.0.1:9464"

    def __post_init__(self) -> None:
        split_address(self.listen, "listen")

    @property
    def address(self) -> tuple[str, int]:
        return split_address(self.listen, "listen")


def split_address(text: str, key: str) -> tuple[str, int]:
    """`HOST:PORT`, with an IPv6 host in brackets."""
    host, _, port = text.strip().rpartition(":")
    if not host or any(c in host for c in "/@ ") or not port.isdecimal() or len(port) > 5 or int(port) > 65535:
        raise ValueError(f"`{key}` must be HOST:PORT, such as 127.0.0.1:9464 or kafka:9092, with no scheme or password")
    return host.strip("[]"), int(port)
