"""From a table's columns to the matrix that the models see, and from that matrix back to words."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from streamdet.analysis.settings import Scale
from streamdet.analysis.table import Table
from streamdet.arrays import Floats, Ints
from streamdet.errors import UserError
from streamdet.models.completion import complete
from streamdet.models.encoding import OneHot, ZScores

MAX_CATEGORIES = 100
_BLOCK_CELLS = 2_000_000
_LARGEST_PLAIN_Z = 10.0  # beyond it a z-score grows as its logarithm, so that no single cell decides a fit
_REASONS = 3


class Features:
    """Learns from the training rows how to encode any rows: the numbers first, then one column per category."""

    def __init__(self, training: Table, scale: Scale) -> None:
        self.scale = scale
        self.training = training
        self.log_units = np.array([_log_unit(column) if scale == "auto" else 0.0 for column in training.numbers.T])
        self.never_negative = [not (column < 0).any() for column in training.numbers.T]
        self.category_counts = [Counter(column.tolist()) for column in training.categories.T]
        self.one_hot = OneHot(MAX_CATEGORIES)
        if training.category_names:
            self.one_hot.learn(training.categories)
        self.names = training.number_names + [
            f"{training.category_names[field]}={'(other)' if value is None else value}"
            for field, value in self.one_hot.columns
        ]
        self.mean, self.deviation = np.zeros(len(self.names)), np.ones(len(self.names))
        self.training_matrix = Matrix(self, training, self._numbers(training))
        if scale != "none":
            self._learn_scales()

    def matrix(self, table: Table) -> "Matrix":
        return self.training_matrix if table is self.training else Matrix(self, table, self._numbers(table))

    def logged(self, numbers: Floats) -> Floats:
        """`numbers` with the heavy-tailed columns on a scale that is linear near zero and logarithmic beyond."""
        heavy, logged = self.log_units > 0, numbers.copy()
        logged[:, heavy] = np.arcsinh(numbers[:, heavy] / self.log_units[heavy])
        return logged

    def scaled(self, rows: Floats) -> Floats:
        """Overwrites `rows`."""
        rows -= self.mean
        rows /= self.deviation
        if self.scale == "auto":
            far = np.abs(rows) > _LARGEST_PLAIN_Z
            rows[far] = np.sign(rows[far]) * _LARGEST_PLAIN_Z * (1 + np.log(np.abs(rows[far]) / _LARGEST_PLAIN_Z))
        return rows

    def number_at(self, column: int, scaled: float) -> float:
        """The value in the table's own unit that encodes as `scaled`."""
        if self.scale == "auto" and abs(scaled) > _LARGEST_PLAIN_Z:
            scaled = np.sign(scaled) * _LARGEST_PLAIN_Z * np.exp(min(abs(scaled) / _LARGEST_PLAIN_Z - 1, 100))
        value, unit = scaled * self.deviation[column] + self.mean[column], self.log_units[column]
        return float(np.sinh(np.clip(value, -400, 400)) * unit if unit else value)

    def _numbers(self, table: Table) -> Floats:
        """The table's numbers with no gaps. Those of a scored table are filled with the training rows' help."""
        if not np.isnan(table.numbers).any():
            return table.numbers
        if table is self.training:
            return complete(table.numbers).filled
        guide = self.training_matrix.numbers[:: max(1, self.training.rows // 5000)]
        return complete(np.vstack([guide, table.numbers])).filled[len(guide) :]

    def _learn_scales(self) -> None:
        scores = ZScores()
        for block in self.training_matrix.blocks():
            scores.learn(self.training_matrix.unscaled(block))
        # Any change in a constant column is as strange as a category that one training row had.
        once = np.where(scores.mean == 0, 1, np.abs(scores.mean)) / np.sqrt(self.training.rows)
        self.mean, self.deviation = scores.mean, np.where(scores.variance > 0, scores.scale, once)


class Matrix:
    """A table's rows in encoded form. They are made on demand, since one-hot columns multiply a table's size."""

    def __init__(self, features: Features, table: Table, numbers: Floats) -> None:
        if not features.names:
            raise UserError(f"{table.name} has no column of numbers or categories to analyze")
        self.features, self.table, self.numbers = features, table, numbers
        self.shape = (table.rows, len(features.names))
        self._ones = np.empty((table.rows, 0), np.int64)
        if table.category_names:
            self._ones = numbers.shape[1] + features.one_hot.positions(table.categories)

    def __getitem__(self, rows: Ints) -> Floats:
        return self.features.scaled(self.unscaled(rows))

    def unscaled(self, rows: Ints) -> Floats:
        encoded = np.zeros((len(rows), self.shape[1]))
        encoded[:, : self.numbers.shape[1]] = self.features.logged(self.numbers[rows])
        np.put_along_axis(encoded, self._ones[rows], 1.0, axis=1)
        return encoded

    def blocks(self, random: np.random.Generator | None = None) -> Iterator[Ints]:
        """All row numbers, some at a time; shuffled if `random` is given."""
        order = np.arange(self.shape[0]) if random is None else random.permutation(self.shape[0])
        size = max(1024, _BLOCK_CELLS // max(self.shape[1], 100))
        return (order[start : start + size] for start in range(0, len(order), size))

    def reasons(self, row: int, encoded: Floats, expected: Floats) -> list[str]:
        """The columns in which a row is farthest from what the model `expected`, in the table's own terms."""
        table, count = self.table, self.numbers.shape[1]
        gaps = (encoded - expected) ** 2
        fields = np.array([field for field, _ in self.features.one_hot.columns], np.int64)
        shares = np.concatenate(
            [np.where(np.isnan(table.numbers[row]), 0, gaps[:count]), np.bincount(fields, gaps[count:])]
        )
        return [
            self._number_reason(row, column, expected[column])
            if column < count
            else self._category_reason(row, column - count)
            for column in np.argsort(-shares, kind="stable")[:_REASONS]
            if shares[column] > 0.1 * shares.max()
        ]

    def _number_reason(self, row: int, column: int, expected: float) -> str:
        value = self.features.number_at(column, expected)
        if self.features.never_negative[column]:
            value = max(value, 0.0)
        return f"{self.table.number_names[column]} is {_short(self.numbers[row, column])}; {_short(value)} expected"

    def _category_reason(self, row: int, field: int) -> str:
        training, value = self.features.training, self.table.categories[row, field]
        seen = self.features.category_counts[field].get(value, 0)
        return (
            f"{training.category_names[field]} is {value or 'empty'}, as in {seen:,} of {training.rows:,} training rows"
        )


def _log_unit(column: Floats) -> float:
    """A small positive value of the column if it is never negative and has a heavy tail; otherwise zero."""
    positive = column[column > 0]
    if not len(positive) or (column < 0).any():
        return 0.0
    small, middle, large = np.quantile(positive, [0.05, 0.5, 0.99], method="lower")
    return float(small) if large > 10 * middle else 0.0


def _short(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
