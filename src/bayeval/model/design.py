"""The contract between a way of describing predictors (a formula, weekdays) and everything downstream."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.columns import Labels
from bayeval.data.missing import incomplete_rows, require_complete
from bayeval.model.outcome import Outcome
from bayeval.support.arrays import Floats, Ints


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
    def is_identified(self) -> bool:
        """False only where a design has a redundant column on purpose."""
        return True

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
