from streamdet.config.section import Section


class HttpConfig(Section):
    """The page, metrics and health checks."""

    listen: str = "127.0.0.1:9464"
