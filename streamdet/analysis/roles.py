"""Decides what each column is: a number, a category, the rows' id or their label."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from streamdet.analysis.result import Role
from streamdet.analysis.sheet import ID_NAMES, Sheet, filled, holds_numbers
from streamdet.errors import UserError
from streamdet.ingest.tables import column_key

_LABEL_NAMES = (
    *("label", "labels", "class", "target", "outlier", "anomaly", "is_anomaly"),
    *("attack", "is_attack", "attack_cat", "attack_type", "detailed_label"),
)
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}(?![.\d])|\d{1,2}:\d\d(:\d\d)?$")
_NONE = "none"


@dataclass(frozen=True)
class Choices:
    """Columns that the user named, each by its heading or by its number: from 1, or from -1 at the right."""

    id: str | None = None  # "none" stops the guess, here and for the label
    label: str | None = None
    categorical: Sequence[str] = ()
    ignore: Sequence[str] = ()


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    why: str
    place: int | None  # in the table
    training_place: int | None


def assign_roles(sheet: Sheet, training: Sheet | None, choices: Choices) -> list[Column]:
    """The columns of the table, then those that only the training table has."""
    other = training or sheet
    pairs = _pair_columns(sheet, training) if training else [(index, index) for index in range(sheet.width)]
    names, keys, samples = [], [], []
    for place, training_place in pairs:
        sides = [(side, at) for side, at in ((sheet, place), (other, training_place)) if at is not None]
        side, at = max(sides, key=lambda one: one[0].header is not None)
        names.append(side.names[at])
        keys.append(column_key(side.header[at]) if side.header else None)
        samples.append(max((side.sample[at] for side, at in reversed(sides)), key=len))

    guesses = [_guess(key, cells, index == 0) for index, (key, cells) in enumerate(zip(keys, samples, strict=True))]
    if keys[-1] is None and len(pairs) > 1 and guesses[-1][0] == "category":
        guesses[-1] = ("label", "the last column, and text")
    if None in pairs[-1] and not (sheet.header and other.header):
        guesses[-1] = ("label", "the last column, and in one table only")
    _apply_choices(guesses, names, samples, choices)
    columns = [Column(name, *guess, *pair) for name, guess, pair in zip(names, guesses, pairs, strict=True)]
    for column in columns:
        if column.role in ("number", "category") and None in (column.place, column.training_place):
            lacking = sheet if column.place is None else other
            raise UserError(
                f'{lacking.name} has no column "{column.name}"; add it, or name it with --ignore or --label'
            )
    return columns


def _pair_columns(sheet: Sheet, training: Sheet) -> list[tuple[int | None, int | None]]:
    if sheet.header and training.header and sheet.names != training.names:
        unpaired = dict(enumerate(name.casefold() for name in training.names))
        places: dict[str, list[int]] = {}
        for index, name in unpaired.items():
            places.setdefault(name, []).append(index)
        pairs: list[tuple[int | None, int | None]] = [
            (index, found.pop(0) if (found := places.get(name.casefold())) else None)
            for index, name in enumerate(sheet.names)
        ]
        return pairs + [(None, index) for left in places.values() for index in left]
    if abs(sheet.width - training.width) > 1:
        raise UserError(f"{sheet.name} has {sheet.width} columns, but {training.name} has {training.width}")
    return [
        (index if index < sheet.width else None, index if index < training.width else None)
        for index in range(max(sheet.width, training.width))
    ]


def _guess(key: str | None, sample: Sequence[str], is_first: bool) -> tuple[Role, str]:
    cells = filled(sample)
    if key in _LABEL_NAMES:
        return "label", "by its name"
    if not cells:
        return "number", ""
    distinct = len(set(cells))
    if holds_numbers(cells):
        named = key is not None and (key in ID_NAMES or key.endswith("_id")) and (is_first or key != "")
        if named and (is_first or 2 * distinct > len(cells)):
            return "id", "by its name"
        if key is None and is_first and len(cells) == len(sample) and _counts_up(cells):
            return "id", "it counts up"
        return "number", ""
    if all(map(_DATE.match, cells[:20])):
        return "id", "times"
    if distinct == len(cells) > 2 or distinct > max(20, len(cells) / 2):
        return "id", "text that seldom repeats"
    return ("id", "by its name") if is_first and key in ID_NAMES else ("category", "")


def _counts_up(cells: list[str]) -> bool:
    """As row numbers and epoch times do. A short run could be chance."""
    return len(cells) >= 20 and all(map(str.isdecimal, cells)) and all(int(a) < int(b) for a, b in pairwise(cells))


def _apply_choices(
    roles: list[tuple[Role, str]], names: list[str], samples: list[Sequence[str]], choices: Choices
) -> None:
    single: tuple[tuple[Role, str | None], ...] = (("id", choices.id), ("label", choices.label))
    for index, (guessed, _) in enumerate(roles):
        if (guessed, _NONE) in single or (guessed == "label" and choices.label and "last column" in roles[index][1]):
            roles[index] = ("number" if holds_numbers(filled(samples[index])) else "category", "")
    for name in choices.categorical:
        roles[_find(name, names)] = ("category", "")
    for name in choices.ignore:
        roles[_find(name, names)] = ("ignored", "as asked")
    chosen = {role: _find(name, names) for role, name in single if name not in (None, _NONE) and name}
    for role, index in chosen.items():
        roles[index] = (role, "as asked")
    for role, _ in single:
        holders = [index for index, (held, _) in enumerate(roles) if held == role]
        for index in holders:
            if index != chosen.get(role, holders[0]):
                roles[index] = ("ignored", f"a second {role}: {roles[index][1]}")


def _find(wanted: str, names: list[str]) -> int:
    folded = [name.casefold() for name in names]
    if wanted in names:
        return names.index(wanted)
    if wanted.casefold() in folded:
        return folded.index(wanted.casefold())
    number = -1 if wanted == "last" else int(wanted) if re.fullmatch(r"-?\d{1,9}", wanted) else 0
    if not 1 <= abs(number) <= len(names):
        raise UserError(f'there is no column "{wanted}"; give a heading, or a number from 1 to {len(names)}')
    return number - 1 if number > 0 else len(names) + number
