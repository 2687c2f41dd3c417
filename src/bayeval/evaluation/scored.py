"""The scored result: pointwise values with their rows, their scale and their dependence. Summaries reduce it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.row_values import UsedRows
from bayeval.evaluation.dependence import Dependence, Independent
from bayeval.evaluation.row_statistics import Columns, Intervals, row_statistics
from bayeval.evaluation.tail_densities import held_out_statistics
from bayeval.model.design import Design
from bayeval.prediction.blocks import Observed
from bayeval.prediction.from_fit import FitPredictions
from bayeval.prediction.resolve import Resolved, resolve
from bayeval.support.arrays import Bools, Floats, Ints
from bayeval.support.errors import BayevalError


@dataclass(frozen=True, eq=False)
class ScoredRows:
    columns: Columns
    observed: Observed  # the outcome on the scale of the columns, with its way back to the data's units
    used: UsedRows
    design: Design | None = None  # where the model is one of ours
    intervals: Intervals = field(default_factory=Intervals)
    dependence: Dependence = field(default_factory=Independent)
    folds: Ints | None = None  # where rows were held out in folds
    horizons: Ints | None = None  # in a backtest, how many periods ahead each row was, from 1
    unreliable: Bools | None = None  # the rows whose `elpd` cannot be trusted, where that was checked
    in_sample: FitPredictions | None = None  # set where a fit is scored on its own rows
    saw_own_effects: bool = False  # as in `Resolved`

    def __len__(self) -> int:
        return len(self.y)

    @property
    def y(self) -> Floats:
        return self.observed.y

    @property
    def label(self) -> str:
        return self.observed.label

    @property
    def mean(self) -> Floats:
        """Each row's predictive mean."""
        return self.columns["mean"]

    @property
    def is_transformed(self) -> bool:
        """Whether the model has a scale of its own, which need not be the scale of these columns."""
        return self.design is not None and self.design.outcome.transform is not None

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns, self.used.index, copy=True)

    def only(self, chosen: Bools) -> ScoredRows:
        return self._take(np.flatnonzero(chosen), self.used.only(chosen))

    def reordered(self, order: Ints) -> ScoredRows:
        if np.array_equal(order, np.arange(len(self))):
            return self
        return self._take(order, UsedRows.all_of(self.used.selected.iloc[order], is_partial=self.used.is_partial))

    def split(self, by: Any) -> tuple[pd.Index, Iterator[tuple[Ints, Columns]]]:
        """The groups of `by`, and each one's row positions and columns. Without `by` there is one group."""
        used = self.used
        if self.horizons is not None and "horizon" not in used.frame.columns:
            horizons = np.zeros(len(used.frame), dtype=np.intp)
            horizons[used.kept] = self.horizons
            used = replace(used, frame=used.frame.assign(horizon=horizons))
        codes, labels = used.groups(by, "by")
        groups = ((rows, self.columns_at(rows)) for rows in group_positions(codes))
        return pd.RangeIndex(1) if by is None else labels, groups

    def columns_at(self, positions: Ints) -> Columns:
        return {name: column[positions] for name, column in self.columns.items()}

    def _take(self, positions: Ints, used: UsedRows) -> ScoredRows:
        return replace(
            self,
            columns=self.columns_at(positions),
            observed=take_observed(self.observed, positions),
            used=used,
            dependence=self.dependence.take(positions),
            folds=None if self.folds is None else self.folds[positions],
            horizons=None if self.horizons is None else self.horizons[positions],
            unreliable=None if self.unreliable is None else self.unreliable[positions],
            in_sample=None if self.in_sample is None else self.in_sample.take(positions),
        )


def group_positions(codes: Ints) -> list[Ints]:
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def _by_row(observed: Observed) -> dict[str, Any]:
    return {name: value for name, value in vars(observed).items() if isinstance(value, np.ndarray)}


def take_observed(observed: Observed, positions: Ints) -> Observed:
    return replace(observed, **{name: values[positions] for name, values in _by_row(observed).items()})


def join_observed(parts: Sequence[Observed]) -> Observed:
    joined: dict[str, Any] = {name: np.concatenate([vars(part)[name] for part in parts]) for name in _by_row(parts[0])}
    discrete, binary = all(part.discrete for part in parts), all(part.binary for part in parts)
    return replace(parts[0], discrete=discrete, binary=binary, **joined)


@dataclass(frozen=True, repr=False, eq=False)
class ScoredResult:
    """The base of `loo` results and cross-validations. `name` stands for the model where the user gives none."""

    scored: ScoredRows
    name: str


@dataclass(frozen=True, repr=False, eq=False)
class HeldOut(ScoredResult):
    """A result with whole predictive distributions for its rows, and the settings that it was run with."""

    scale: str = "model"
    cutoff: float = 0.5
    stable: bool = True

    def rows_as_run(self, data: Any, intervals: Intervals | None, scale: str | None, others: list[Any]) -> ScoredRows:
        """The rows, unless an argument asks for what they cannot give."""
        rescaled = scale not in (None, self.scale) and (self.scored.is_transformed or scale != "original")
        stated = any(argument is not None for argument in (data, *others))
        if stated or rescaled or intervals not in (None, self.scored.intervals):
            raise BayevalError(
                "A cross-validation is summarised on the rows, scale and intervals that it was run with. "
                "Give other data, scale or probabilities to cv_kfold or cv_rolling."
            )
        return self.scored


def stated_intervals(model: object, inner: float | None, outer: float | None) -> Intervals:
    """What is left out is the default, or what a cross-validation was run with."""
    usual = model.scored.intervals if isinstance(model, HeldOut) else Intervals()
    return Intervals.checked(usual.inner if inner is None else inner, usual.outer if outer is None else outer)


def score_rows(
    model: object,
    data: Any,
    intervals: Intervals | None = None,
    *,
    scores: bool = False,
    scale: str | None = None,
    scoring: bool = True,
    allow_new_levels: bool = False,
    **arguments: Any,
) -> ScoredRows:
    """The arguments from `scale` on are those of `resolve`. A cross-validation brings its rows already scored."""
    if isinstance(model, HeldOut):
        return model.rows_as_run(data, intervals, scale, list(arguments.values()))
    resolved = resolve(
        model,
        data,
        scale=scale,
        scoring=scoring,
        allow_empty=not scoring,
        allow_new_levels=allow_new_levels,
        **arguments,
    )
    return score_resolved(resolved, intervals or Intervals(), scores=scores)


def score_resolved(resolved: Resolved, intervals: Intervals, *, scores: bool) -> ScoredRows:
    source, unreliable = resolved.predictions, None
    if scores and not resolved.in_sample:
        columns, unreliable = held_out_statistics(source, intervals)
    else:
        columns = row_statistics(source, intervals, scores=scores)
    own = source if scores and resolved.in_sample and isinstance(source, FitPredictions) else None
    return ScoredRows(
        columns,
        source.observed,
        resolved.used,
        resolved.design,
        intervals,
        unreliable=unreliable,
        in_sample=own,
        saw_own_effects=resolved.saw_own_effects,
    )
