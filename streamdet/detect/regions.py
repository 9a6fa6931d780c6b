"""Regions of the fitted space that an operator has marked."""

from typing import Literal

import msgspec


class Region(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    verdict: Literal["bad", "good"]
    view: Literal["network", "records"]
    centre: dict[str, float]
    radius: float
    stream: str | None = None
    comment: str = ""
