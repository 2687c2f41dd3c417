"""Which group each row belongs to, in the fitted frame and in later ones."""

from __future__ import annotations

from collections import Counter

import numpy as np
import pandas as pd

from bayeval.data import columns, spelling
from bayeval.data.columns import Labels
from bayeval.data.matching import fitted_positions
from bayeval.data.missing import require_complete
from bayeval.model.design import Grouping
from bayeval.model.formula import GroupTerm
from bayeval.support.arrays import Ints
from bayeval.support.errors import BayevalError, shown

Levels = tuple[tuple[str, ...], ...]


def learn_groups(term: GroupTerm, frame: pd.DataFrame) -> tuple[Ints, Levels]:
    """Each row's code, and the combinations of the columns' levels that they stand for."""
    parts = [
        columns.as_labels(frame[name]) if name in term.declared else columns.as_checked_labels(frame[name])
        for name in term.columns
    ]
    return _combinations(parts)


def _combinations(parts: list[Labels]) -> tuple[Ints, Levels]:
    """Number the combinations of levels that occur."""
    codes = np.zeros(len(parts[0].codes), dtype=np.intp)
    for part in parts:
        _, first_rows, codes = np.unique(codes * len(part.levels) + part.codes, return_index=True, return_inverse=True)
    return codes, tuple(tuple(part.levels[part.codes[row]] for part in parts) for row in first_rows)


def check_groupings(groupings: list[Grouping]) -> None:
    for grouping in groupings:
        if len(grouping.levels) < 2:
            raise BayevalError(
                f"The group {shown(grouping.name)} has a single level. Remove its term from the formula."
            )
    counts = Counter((effect, grouping.name) for grouping in groupings for effect in grouping.effects)
    for (effect, name), count in counts.items():
        if count > 1:
            raise BayevalError(
                f"{shown(effect)} varies by {shown(name)} in {count} terms. Keep one; (x | g) already includes "
                "the intercept, and (0 + x | g) leaves it out."
            )


def match_groups(grouping: Grouping, frame: pd.DataFrame, argument: str, *, known_groups: bool) -> tuple[Ints, Levels]:
    """Each row's code, and the labels of the unseen groups. With `known_groups` false, all count as unseen."""
    n_known = len(grouping.levels)
    if not known_groups and not set(grouping.columns) <= set(frame.columns):
        return n_known + np.arange(len(frame)), ()  # without labels, each row is a group of its own
    require_complete(frame, grouping.columns, argument)
    parts = []
    for position, name in enumerate(grouping.columns):
        fitted = list(dict.fromkeys(level[position] for level in grouping.levels))
        parts.append(_respelt(frame[name], fitted))
        if known_groups:
            _refuse_slips(frame[name], parts[-1].levels, fitted)
    codes, levels = _combinations(parts)
    numbers = {level: code for code, level in enumerate(grouping.levels)} if known_groups else {}
    unseen = sorted({level for level in levels if level not in numbers})
    numbers |= {level: n_known + number for number, level in enumerate(unseen)}
    return np.array([numbers[level] for level in levels], dtype=np.intp)[codes], tuple(unseen)


def _respelt(column: pd.Series, fitted: list[str]) -> Labels:
    """The labels in their fitted spelling, and the others in one spelling for each value."""
    labels = columns.as_labels(column)
    as_they_are = columns.column_kind(column) == "category"
    levels = []
    for level, position in zip(labels.levels, fitted_positions(labels.levels, fitted, column.name), strict=True):
        if position >= 0:
            levels.append(fitted[position])
        else:
            levels.append(level if as_they_are else spelling.value_of(level))
    return Labels(labels.codes, tuple(levels))


def _refuse_slips(column: pd.Series, levels: tuple[str, ...], fitted: list[str]) -> None:
    """A slip of case, or 7 for "007", must not pass for an unseen group."""

    def loosely(level: str) -> str:
        return spelling.likeness(level).removesuffix(".0").lstrip("0")

    unseen = sorted(set(levels).difference(fitted))
    if not unseen or columns.column_kind(column) == "category":
        return
    alike = {loosely(level): level for level in fitted}
    slips = [level for level in unseen if loosely(level) in alike]
    if slips:
        raise BayevalError(
            f"Column {shown(column.name)} contains {shown(slips[0])}, which differs only in case, punctuation or zeros "
            f"from the fitted group {shown(alike[loosely(slips[0])])}. Respell it, "
            "or give the column a category dtype if it is new."
        )
