"""Fits a method to the training rows, scores a table, and gathers what there is to say."""

from dataclasses import dataclass

import numpy as np

from streamdet.analysis.cells import Texts
from streamdet.analysis.clusters import KMeansFit
from streamdet.analysis.components import KernelPcaFit, PcaFit
from streamdet.analysis.features import MAX_CATEGORIES, Features, Matrix
from streamdet.analysis.fit import Fit
from streamdet.analysis.result import Analysis, ColumnReading, Sample, TopRow
from streamdet.analysis.roles import Column
from streamdet.analysis.settings import Settings
from streamdet.analysis.table import Table
from streamdet.arrays import Floats, Ints
from streamdet.errors import UserError

_SAMPLE_ROWS = 2000
_SAMPLE_CELLS = 10_000_000
_SCALE_NOTES = {
    "auto": "Columns were z-scored, heavy-tailed ones after a logarithm; --scale none takes them as they stand.",
    "z": "Columns were z-scored.",
    "none": "Columns were taken as they stand, neither centred nor scaled.",
}


@dataclass(frozen=True, eq=False)
class Outcome:
    """The analysis, and what it takes to say more about every row."""

    analysis: Analysis
    scores: Floats
    fit: Fit
    matrix: Matrix


def analyze(table: Table, training: Table | None, columns: list[Column], settings: Settings) -> Outcome:
    """Without a `training` table, the rows are judged against each other."""
    used = (training or table).columns_with_values
    table, training = table.with_numbers(used), training.with_numbers(used) if training else None
    if (training or table).rows < 2:
        raise UserError(f"{(training or table).name} has one row; learning what is ordinary takes more")
    features = Features(training or table, settings.scale)
    fit = _fit(features.training_matrix, settings, scores_own_rows=training is None)
    matrix = features.matrix(table)
    scores = fit.score_all(matrix)

    threshold = settings.threshold.value if settings.threshold else None
    if settings.threshold and settings.threshold.is_percentile:
        usual = fit.score_all(features.training_matrix) if training else scores
        threshold = float(np.percentile(usual, settings.threshold.value))
    over = None if threshold is None else int((scores > threshold).sum())
    top = np.argsort(-scores, kind="stable")[: settings.top if over is None else min(settings.top, over)]
    shown = _rows_to_draw(matrix, top)
    analysis = Analysis(
        table=table.name,
        rows=table.rows,
        training_table=training.name if training else None,
        training_rows=features.training.rows,
        method=settings.method,
        columns=_readings(columns, features, used.tolist()),
        notes=[
            *_table_notes(table),
            *(_table_notes(training) if training else []),
            _SCALE_NOTES[settings.scale],
            *fit.notes,
        ],
        spectrum=fit.spectrum,
        factors=fit.factors(matrix[shown], features.names),
        choice_of_k=fit.choice_of_k,
        threshold=threshold,
        over_threshold=over,
        top=_top_rows(top, matrix, fit, scores),
        sample=_sample(shown, matrix, fit, scores, settings.seed),
    )
    return Outcome(analysis, scores, fit, matrix)


def _fit(training: Matrix, settings: Settings, scores_own_rows: bool) -> Fit:
    if settings.method == "kmeans":
        return KMeansFit(training, settings, scores_own_rows)
    return (PcaFit if settings.method == "pca" else KernelPcaFit)(training, settings)


def _table_notes(table: Table) -> list[str]:
    notes = list(table.notes)
    if gaps := int(np.isnan(table.numbers).sum()):
        notes.append(f"Empty or infinite cells of {table.name} were filled from a low-rank fit: {gaps:,}.")
    return notes


def _readings(columns: list[Column], features: Features, used: list[bool]) -> list[ColumnReading]:
    has_values, units, counts = iter(used), iter(features.log_units), iter(features.category_counts)
    readings = []
    for column in columns:
        role, detail = column.role, column.why
        if role == "number" and not next(has_values):
            role, detail = "ignored", "empty"
        elif role == "number":
            detail = "log, z-score" if next(units) else "as it stands" if features.scale == "none" else "z-score"
        elif role == "category":
            count = len(next(counts))
            detail = f"{count:,} value{'s' * (count > 1)}"
            detail += f"; all but {MAX_CATEGORIES} count as one" if count > MAX_CATEGORIES else ""
        readings.append(ColumnReading(column.name, role, detail))
    return readings


def _top_rows(top: Ints, matrix: Matrix, fit: Fit, scores: Floats) -> list[TopRow]:
    ids, labels, encoded = matrix.table.ids, matrix.table.labels, matrix[top]
    return [
        TopRow(
            row,
            None if ids is None else ids[row],
            float(scores[row]),
            None if labels is None else labels[row],
            matrix.reasons(row, values, expected),
        )
        for row, values, expected in zip(top.tolist(), encoded, fit.expected(encoded), strict=True)
    ]


def _rows_to_draw(matrix: Matrix, top: Ints) -> Ints:
    rows, columns = matrix.shape
    count = min(rows, _SAMPLE_ROWS, max(100, _SAMPLE_CELLS // columns))
    return np.union1d(np.linspace(0, rows - 1, count).round().astype(np.int64), top[:100])


def _sample(rows: Ints, matrix: Matrix, fit: Fit, scores: Floats, seed: int) -> Sample:
    encoded = matrix[rows]
    directions = np.linalg.qr(np.random.default_rng(seed).normal(size=(max(3, encoded.shape[1]), 3)))[0]
    projection = [(x, y, z) for x, y, z in (encoded @ directions[: encoded.shape[1]]).tolist()]
    groups = _at(matrix.table.labels, rows)
    if groups is None and fit.choice_of_k:
        groups = [f"cluster {number:.0f}" for number in fit.coordinates(encoded)[:, 0]]
    return Sample(rows.tolist(), _at(matrix.table.ids, rows), scores[rows].tolist(), projection, groups)


def _at(texts: Texts | None, rows: Ints) -> list[str] | None:
    return None if texts is None else list(texts[rows])
