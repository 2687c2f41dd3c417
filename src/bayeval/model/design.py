"""The contract between a way of describing predictors (a formula, weekdays) and everything downstream."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.model.columns import Labels, is_missing
from bayeval.model.frames import describe_rows, require_columns
from bayeval.model.outcome import Outcome
from bayeval.support.arrays import Bools, Floats, Ints
from bayeval.support.errors import BayevalError, counted, listing, shown, warn


@dataclass(frozen=True)
class Grouping:
    """One group term: the `effects` that vary, with correlations, over the `levels` of some `columns`."""

    columns: tuple[str, ...]
    effects: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]

    @property
    def name(self) -> str:
        return ":".join(self.columns)


@dataclass(frozen=True)
class GroupRows:
    codes: Ints  # each row's level; codes past the known levels number the unseen groups
    z: Floats  # (rows, effects)


@dataclass(frozen=True)
class Rows:
    """Data as numbers. `y` is NaN where the outcome is not known."""

    index: pd.Index
    x: Floats
    offset: Floats
    y: Floats
    trials: Floats
    groups: tuple[GroupRows, ...] = ()
    factors: dict[str, Labels] = field(default_factory=dict)

    @classmethod
    def of_predictors(cls, index: pd.Index, x: Floats, **parts: Any) -> Rows:
        size = len(index)
        return cls(index, x, **{"offset": np.zeros(size), "y": np.full(size, np.nan), "trials": np.ones(size), **parts})

    def __len__(self) -> int:
        return len(self.y)

    def take(self, positions: Ints) -> Rows:
        return Rows(
            self.index[positions],
            self.x[positions],
            self.offset[positions],
            self.y[positions],
            self.trials[positions],
            tuple(GroupRows(group.codes[positions], group.z[positions]) for group in self.groups),
            {name: Labels(labels.codes[positions], labels.levels) for name, labels in self.factors.items()},
        )


@dataclass(frozen=True)
class Design(ABC):
    """Turns any frame into `Rows` the way that the fitted frame was turned."""

    outcome: Outcome
    names: tuple[str, ...]  # of the columns of x
    terms: tuple[str, ...]  # the term that each column came from
    groupings: tuple[Grouping, ...]

    @property
    def has_intercept(self) -> bool:
        return self.names[:1] == ("Intercept",)

    @property
    def reads_index(self) -> bool:
        return False

    @property
    def group_columns(self) -> list[str]:
        return list(dict.fromkeys(column for grouping in self.groupings for column in grouping.columns))

    @property
    def columns(self) -> list[str]:
        """Every column that the model reads."""
        return list(dict.fromkeys([*self.outcome.columns, *self.predictor_columns, *self.group_columns]))

    @property
    @abstractmethod
    def predictor_columns(self) -> list[str]: ...

    @abstractmethod
    def predictors(self, frame: pd.DataFrame, argument: str, *, known_groups: bool) -> Rows:
        """`Rows` without an outcome. With `known_groups` false, every group counts as unseen."""

    @abstractmethod
    def stored(self) -> dict[str, Any]:
        """What was learnt from the fitted frame, as JSON."""

    def time_order(self, frame: pd.DataFrame) -> pd.Series | None:
        """The rows' dates, where the model has any."""
        return None

    def encode(self, frame: pd.DataFrame, argument: str, *, outcome: bool, known_groups: bool = True) -> Rows:
        """All rows of `frame`. With `outcome`, `y` and `trials` are filled in for those that have one."""
        needed = [*self.predictor_columns, *(self.group_columns if known_groups else ())]
        needed += self.outcome.columns if outcome and self.outcome.is_paired else []  # they give the trials
        require_complete(frame, needed, argument)
        rows = self.predictors(frame, argument, known_groups=known_groups)
        present = set(self.outcome.columns) <= set(frame.columns)
        if not (outcome and present):
            return rows
        known = ~incomplete_rows(frame, self.outcome.columns, argument)
        y, trials = rows.y.copy(), rows.trials.copy()
        if known.any():
            y[known], trials[known] = self.outcome.read(frame if known.all() else frame[known], argument)
        return replace(rows, y=y, trials=trials)


def incomplete_rows(frame: pd.DataFrame, names: Sequence[str], argument: str = "data") -> Bools:
    require_columns(frame, names, argument)
    missing = np.zeros(len(frame), dtype=bool)
    for name in names:
        missing |= is_missing(frame[name])
    return missing


def require_complete(frame: pd.DataFrame, names: Sequence[str], argument: str) -> None:
    for name in names:
        missing = incomplete_rows(frame, [name], argument)
        if missing.any():
            raise BayevalError(
                f"Column {shown(name)} of {argument} is missing in {describe_rows(frame.index, missing)}. "
                "Fill those values in or drop the rows."
            )


def complete_rows(frame: pd.DataFrame, names: Sequence[str], *, dated: bool = False, action: str = "Dropped") -> Bools:
    """Which rows have all of `names`, and if `dated` a date in the index, with one warning that counts the others."""
    undated = frame.index.isna() if dated and isinstance(frame.index, pd.DatetimeIndex) else np.zeros(len(frame), bool)
    missing = incomplete_rows(frame, names) | undated
    if missing.any():
        culprits = listing(
            [*(name for name in names if is_missing(frame[name]).any()), *["the index"] * int(undated.any())]
        )
        if missing.all():
            raise BayevalError(
                f"No rows are left: each has a missing value in {culprits}. Fill in or leave out such columns."
            )
        warn(
            f"{action} {counted(int(missing.sum()), 'row')} of {len(frame):,} with missing values in {culprits} "
            f"({describe_rows(frame.index, missing)})."
        )
    return ~missing


def select_rows(frame: pd.DataFrame, kept: Bools) -> pd.DataFrame:
    return frame if kept.all() else frame[kept]
