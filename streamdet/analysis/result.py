"""What an analysis found. Every part is of bounded size and plain values, ready for JSON, a terminal or a page.

All names, ids, labels and reasons come from the data.
"""

from dataclasses import dataclass
from typing import Literal

Method = Literal["pca", "kpca", "kmeans"]
Role = Literal["number", "category", "id", "label", "ignored"]


@dataclass(frozen=True)
class ColumnReading:
    name: str
    role: Role
    detail: str  # such as "log, z-score" or "3 values"; may be empty


@dataclass(frozen=True)
class Spectrum:
    """Entry i of each list belongs to rank i + 1."""

    singular_values: list[float]  # over the Frobenius norm of the fitted matrix
    errors: list[float]  # the true relative error of the approximation: the root of the discarded squares
    knee: int
    rank: int  # the one used: the knee, unless the user chose

    @property
    def error(self) -> float:
        return self.errors[self.rank - 1]


@dataclass(frozen=True)
class Factor:
    """One component, read both ways."""

    share: float  # of the fitted matrix's sum of squares
    loadings: list[tuple[str, float]]  # the latent factor: its heaviest columns, signed, heaviest first
    pattern: list[float]  # the common pattern: its strength at each row of `Analysis.sample`


@dataclass(frozen=True)
class Trial:
    k: int
    mean_distance: float
    label_entropy: float | None  # in nats; None without labels


@dataclass(frozen=True)
class ChoiceOfK:
    trials: list[Trial]
    k: int
    criterion: Literal["mean distance", "label entropy", "given"]


@dataclass(frozen=True)
class TopRow:
    row: int  # from 0, not counting a header
    id: str | None
    score: float
    label: str | None
    reasons: list[str]  # such as "ATLA-CHIN is 9.1e+07; 2.9e+07 expected", strongest first


@dataclass(frozen=True)
class Sample:
    """The rows to draw, in table order: all of a small table; of a large one, evenly spaced ones and the top rows."""

    rows: list[int]
    ids: list[str] | None
    scores: list[float]
    projection: list[tuple[float, float, float]]  # onto three random orthogonal directions
    groups: list[str] | None  # to colour by: the label, or else the k-means cluster


@dataclass(frozen=True)
class Analysis:
    table: str
    rows: int
    training_table: str | None
    training_rows: int
    method: Method
    columns: list[ColumnReading]
    notes: list[str]  # sentences on how the table was read and prepared
    spectrum: Spectrum | None  # PCA and kernel PCA
    factors: list[Factor]  # PCA and kernel PCA
    choice_of_k: ChoiceOfK | None  # k-means
    threshold: float | None  # if one was asked for
    over_threshold: int | None  # how many rows score above it
    top: list[TopRow]  # strangest first
    sample: Sample
