"""What a user may choose about an analysis."""

from dataclasses import dataclass
from typing import Literal

from streamdet.analysis.result import Method

Scale = Literal["auto", "z", "none"]


@dataclass(frozen=True)
class Threshold:
    value: float
    is_percentile: bool = False  # of the training rows' scores


@dataclass(frozen=True)
class Settings:
    method: Method = "pca"
    scale: Scale = "auto"
    rank: int | None = None  # None takes the knee
    kernel: Literal["rbf", "poly"] = "rbf"
    ks: tuple[int, ...] = ()  # to try; none tries a range that suits the table
    choose_by_entropy: bool = False
    top: int = 15
    threshold: Threshold | None = None
    seed: int = 0
