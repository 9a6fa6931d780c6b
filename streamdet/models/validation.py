"""The checks that every model makes of its arguments. Each failure is a `ValueError` that names the cause."""

import numpy as np
from numpy.typing import ArrayLike

from streamdet.arrays import Floats


def as_rows(rows: ArrayLike, columns: int | None = None) -> Floats:
    """`rows` as a finite matrix of floats, `columns` wide if given. It may share memory with `rows`."""
    matrix = np.asarray(rows, dtype=np.float64)
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise ValueError(f"rows must be a 2-D array with at least one column; got shape {matrix.shape}")
    if columns is not None and matrix.shape[1] != columns:
        raise ValueError(f"the model has {columns} columns, but the rows have {matrix.shape[1]}")
    if not np.isfinite(matrix).all():
        raise ValueError("rows must be finite; they hold NaN or infinity")
    return matrix


def as_weights(weights: ArrayLike | None, count: int) -> Floats:
    """One finite, non-negative weight for each of `count` rows; all ones if there are none."""
    if weights is None:
        return np.ones(count)
    vector = np.asarray(weights, dtype=np.float64)
    if vector.shape != (count,):
        raise ValueError(f"weights must have shape ({count},), one for each row; got shape {vector.shape}")
    if not (np.isfinite(vector).all() and (vector >= 0).all()):
        raise ValueError("weights must be finite and not negative")
    return vector


def require_learned(learned: bool) -> None:
    if not learned:
        raise ValueError("the model has learned nothing yet; call learn(rows) first")
