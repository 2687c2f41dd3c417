"""The contract between a way of describing predictors (a formula, weekdays) and everything downstream."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.columns import Labels
from bayeval.data.missing import incomplete_rows, require_complete, select_rows
from bayeval.model.grouping import Grouping as Grouping
from bayeval.model.latent import LatentTerm
from bayeval.model.latent import TermRows as TermRows
from bayeval.model.outcome import Outcome
from bayeval.model.submodels import Submodel
from bayeval.model.timeline import Timeline
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import listing, shown, warn


@dataclass(frozen=True)
class Rows:
    """Data as numbers. `y` is NaN where the outcome is not known."""

    index: pd.Index
    x: Floats
    offset: Floats
    y: Floats
    trials: Floats
    term_rows: tuple[TermRows, ...] = ()
    factors: dict[str, Labels] = field(default_factory=dict)
    submodel_x: dict[str, Floats] = field(default_factory=dict)  # by family parameter

    @classmethod
    def of_predictors(cls, index: pd.Index, x: Floats, **parts: Any) -> Rows:
        size = len(index)
        return cls(index, x, **{"offset": np.zeros(size), "y": np.full(size, np.nan), "trials": np.ones(size), **parts})

    def __len__(self) -> int:
        return len(self.y)

    def joined(self, other: Rows) -> Rows:
        """For fitting, which needs no labels."""
        pairs = zip(self.term_rows, other.term_rows, strict=True)
        return Rows(
            pd.RangeIndex(len(self) + len(other)),
            np.vstack([self.x, other.x]),
            np.r_[self.offset, other.offset],
            np.r_[self.y, other.y],
            np.r_[self.trials, other.trials],
            tuple(TermRows(np.r_[own.codes, new.codes], np.vstack([own.z, new.z])) for own, new in pairs),
            submodel_x={name: np.vstack([x, other.submodel_x[name]]) for name, x in self.submodel_x.items()},
        )

    def take(self, positions: Ints) -> Rows:
        return Rows(
            self.index[positions],
            self.x[positions],
            self.offset[positions],
            self.y[positions],
            self.trials[positions],
            tuple(replace(group, codes=group.codes[positions], z=group.z[positions]) for group in self.term_rows),
            {name: Labels(labels.codes[positions], labels.levels) for name, labels in self.factors.items()},
            {name: x[positions] for name, x in self.submodel_x.items()},
        )


@dataclass(frozen=True)
class Design(ABC):
    """Turns any frame into `Rows` the way that the fitted frame was turned."""

    outcome: Outcome
    names: tuple[str, ...]  # of the columns of x
    terms: tuple[str, ...]  # the term that each column came from
    latent_terms: tuple[LatentTerm, ...]  # in the order of `Rows.term_rows`, with the group terms first
    submodels: dict[str, Submodel] = field(default_factory=dict, kw_only=True)  # by family parameter

    @property
    def groupings(self) -> tuple[Grouping, ...]:
        return tuple(term for term in self.latent_terms if isinstance(term, Grouping))

    @property
    def timeline(self) -> Timeline | None:
        """That of the time terms, if there are any: the finest, where they differ."""
        timelines = [term.timeline for term in self.latent_terms if term.timeline is not None]
        return max(timelines, key=lambda timeline: timeline.n_periods, default=None)

    @property
    def has_time_terms(self) -> bool:
        return self.timeline is not None

    @property
    def series_columns(self) -> list[str]:
        """Those that tell the series of time terms apart."""
        return list(dict.fromkeys(name for term in self.latent_terms if term.timeline for name in term.grouped_by))

    @property
    def has_intercept(self) -> bool:
        return self.names[:1] == ("Intercept",)

    @property
    def stan_program(self) -> str | None:
        """The Stan program that is written for this design, if the general ones are not to be used."""
        return None

    @property
    def impropriety(self) -> str | None:
        """Where a design has a redundant column on purpose, what that means for the user."""
        return None

    @property
    def seasons(self) -> list[dict[int, int]]:
        """For each that is a term by itself, its columns' positions and the number of each one's wave."""
        return []

    @property
    def baseline_names(self) -> dict[int, str]:
        """Effects that are 0 by definition and that tables list all the same, by their position there."""
        return {}

    @property
    def remark(self) -> str:
        """What the printout adds to the formula."""
        return ""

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

    def encode(
        self,
        frame: pd.DataFrame,
        argument: str,
        *,
        outcome: bool,
        trials: bool = False,
        known_groups: bool = True,
        allow_new_levels: bool = False,
    ) -> Rows:
        """All rows of `frame`. Unseen groups get one warning, unless they were asked for.

        With `outcome`, `trials` is filled in, and `y` for the rows that have one. With `trials`, only that is.
        """
        trials = (trials or outcome) and self.outcome.is_paired
        needed = [*self.predictor_columns, *(self.group_columns if known_groups else ())]
        require_complete(frame, [*needed, *(self.outcome.trial_columns if trials else ())], argument)
        rows = self.predictors(frame, argument, known_groups=known_groups)
        if trials:
            rows = replace(rows, trials=self.outcome.read_trials(frame, argument))
        if outcome and set(self.outcome.columns) <= set(frame.columns):
            rows = replace(rows, y=self._known_outcomes(frame, argument))
        if known_groups and not allow_new_levels:
            self.warn_of_unseen_groups(rows, argument)
        return rows

    def _known_outcomes(self, frame: pd.DataFrame, argument: str) -> Floats:
        known = ~incomplete_rows(frame, self.outcome.columns, argument)
        y = np.full(len(frame), np.nan)
        if known.any():
            y[known] = self.outcome.read(select_rows(frame, known), argument)[0]
        return y

    def warn_of_unseen_groups(self, rows: Rows, argument: str) -> None:
        unseen = {
            ":".join(term.grouped_by): listing(map(":".join, term_rows.unseen))
            for term, term_rows in zip(self.latent_terms, rows.term_rows, strict=True)
            if term_rows.unseen
        }
        if unseen:
            found = "; ".join(f"{labels} in {shown(name)}" for name, labels in unseen.items())
            warn(
                f"{argument} has groups that the fit has not seen: {found}. Each gets effects drawn from the spread "
                "between groups. Check their spelling, or pass allow_new_levels=True if they are new."
            )
