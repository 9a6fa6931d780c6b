import msgspec


class Section(msgspec.Struct, forbid_unknown_fields=True):
    """A table of the configuration file. A `ValueError` from `__post_init__` is reported with the table's name."""


class Secret:
    """Text that is never printed."""

    def __init__(self, text: str) -> None:
        self._text = text

    def reveal(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return "<secret>"
