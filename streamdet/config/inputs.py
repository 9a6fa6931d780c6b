from streamdet.config.section import Section


class InputConfig(Section):
    """How records are read."""

    format: str | None = None
