"""An analysis as text for a person, and as CSV with a line for every row."""

import csv
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from streamdet.analysis.analyze import Outcome
from streamdet.analysis.result import Analysis, ChoiceOfK, ColumnReading, Factor, Spectrum
from streamdet.cli.spreadsheet import spreadsheet_text
from streamdet.cli.terminal import printable

_METHODS = {"pca": "PCA", "kpca": "Kernel PCA", "kmeans": "k-means"}
_BARS = "▁▂▃▄▅▆▇█"
_PATTERN_WIDTH = 56
_NAMES_SHOWN, _FACTORS_SHOWN, _LOADINGS_SHOWN, _RANKS_SHOWN = 8, 5, 4, 10


def print_analysis(analysis: Analysis) -> None:
    trained = f", fitted on {analysis.training_rows:,} rows of {analysis.training_table}" * bool(
        analysis.training_table
    )
    sections = [
        [f"{_METHODS[analysis.method]} of {analysis.rows:,} rows of {analysis.table}{trained}", *analysis.notes],
        _columns(analysis.columns),
        _spectrum(analysis.spectrum) if analysis.spectrum else [],
        _factors(analysis.factors) if analysis.factors else [],
        _choice_of_k(analysis.choice_of_k) if analysis.choice_of_k else [],
        _top(analysis),
    ]
    width = max(80, shutil.get_terminal_size((120, 0)).columns)
    for index, (title, *lines) in enumerate(filter(None, sections)):
        print("\n" * bool(index) + printable(title))
        for line in lines:
            print(
                textwrap.fill(
                    printable(line), width, initial_indent="  ", subsequent_indent=" " * 6, break_on_hyphens=False
                )
            )


def _columns(columns: list[ColumnReading]) -> list[str]:
    alike: dict[str, list[str]] = {}
    for column in columns:
        alike.setdefault(f"{column.role} ({column.detail})" if column.detail else column.role, []).append(column.name)
    lines = ["Columns"]
    for reading, names in alike.items():
        more = f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
        lines.append(f"{reading}: {', '.join(names[:_NAMES_SHOWN])}{more}")
    return lines


def _spectrum(spectrum: Spectrum) -> list[str]:
    ranks = sorted({*range(1, min(len(spectrum.errors), _RANKS_SHOWN) + 1), spectrum.knee, spectrum.rank})
    rows = [
        (str(rank), f"{spectrum.singular_values[rank - 1]:.4f}", f"{spectrum.errors[rank - 1]:.1%}") for rank in ranks
    ]
    title = f"Spectrum: the knee is at {spectrum.knee}; rank {spectrum.rank} leaves an error of {spectrum.error:.1%}"
    return [title, *_aligned(("rank", "singular value / norm", "error"), rows)]


def _factors(factors: list[Factor]) -> list[str]:
    lines = ["Common patterns, from the first row to the last, and the columns behind them"]
    for number, factor in enumerate(factors[:_FACTORS_SHOWN], 1):
        lines.append(f"{number}  {factor.share:6.1%}  {_sparkline(factor.pattern)}")
        lines.append(
            " " * 11 + ", ".join(f"{weight:+.2f} {name}" for name, weight in factor.loadings[:_LOADINGS_SHOWN])
        )
    return lines


def _sparkline(values: list[float]) -> str:
    means = np.array([part.mean() for part in np.array_split(values, min(len(values), _PATTERN_WIDTH))])
    levels = (means - means.min()) / (np.ptp(means) or 1) * (len(_BARS) - 1)
    return "".join(_BARS[round(level)] for level in levels)


def _choice_of_k(choice: ChoiceOfK) -> list[str]:
    rows = [
        (
            str(trial.k),
            f"{trial.mean_distance:.4g}",
            "" if trial.label_entropy is None else f"{trial.label_entropy:.4f}",
        )
        for trial in choice.trials
    ]
    how = "as given" if choice.criterion == "given" else f"by {choice.criterion}"
    return [f"Choice of k: {choice.k}, {how}", *_aligned(("k", "mean distance", "label entropy"), rows)]


def _top(analysis: Analysis) -> list[str]:
    title = "Strangest rows, numbered from 0"
    if analysis.threshold is not None:
        title += f": {analysis.over_threshold:,} score above {analysis.threshold:.4g}"
    rows = [(str(one.row), f"{one.score:.4g}", one.id or "", one.label or "") for one in analysis.top]
    heading, *aligned = _aligned(("row", "score", "id", "label"), rows)
    lines = [title, heading] if rows else [title]
    for line, one in zip(aligned, analysis.top, strict=True):
        first, *others = one.reasons or [""]
        lines += [f"{line}  {first}", *(f"{' ' * len(line)}  {reason}" for reason in others)]
    return lines


def _aligned(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Columns that are empty in every row are left out."""
    columns = [[printable(cell) for cell in column] for column in zip(headings, *rows, strict=True) if any(column[1:])]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns or [[""]]]
    return ["  ".join(cells) for cells in zip(*padded, strict=True)]


def write_scores(outcome: Outcome, path: Path) -> None:
    columns = {"score": outcome.scores.tolist()}
    if outcome.analysis.threshold is not None:
        columns["over_threshold"] = (outcome.scores > outcome.analysis.threshold).astype(int).tolist()
    _write_rows(outcome, path, list(columns), zip(*columns.values(), strict=True))


def write_factors(outcome: Outcome, path: Path) -> None:
    spectrum, matrix = outcome.analysis.spectrum, outcome.matrix
    names = [f"factor_{number + 1}" for number in range(spectrum.rank)] if spectrum else ["cluster"]
    rows = (row for block in matrix.blocks() for row in outcome.fit.coordinates(matrix[block]).tolist())
    _write_rows(outcome, path, names, ([f"{value:.7g}" for value in row] for row in rows))


def _write_rows(outcome: Outcome, path: Path, names: list[str], rows: Iterator[Sequence[object]]) -> None:
    table = outcome.matrix.table
    texts = {name: cells for name, cells in (("id", table.ids), ("label", table.labels)) if cells is not None}
    safe = [map(spreadsheet_text, cells.tolist()) for cells in texts.values()]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["row", *names, *texts])
        writer.writerows((index, *row, *cells) for index, (row, *cells) in enumerate(zip(rows, *safe, strict=True)))
