"""A model's predictions held against the outcome, row by row. Every summary is a reduction of this."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.row_values import UsedRows
from bayeval.evaluation.row_statistics import Columns, Intervals, row_statistics
from bayeval.model.design import Design
from bayeval.prediction.blocks import Observed
from bayeval.prediction.from_fit import FitPredictions
from bayeval.prediction.resolve import resolve
from bayeval.support.arrays import Bools, Floats, Ints
from bayeval.support.errors import BayevalError


@dataclass(frozen=True)
class ScoredRows:
    columns: Columns
    observed: Observed
    used: UsedRows
    intervals: Intervals
    clusters: Ints | None = None  # groups held out together, whose rows are not independent
    in_sample: FitPredictions | None = None  # set where a fit is scored on its own rows

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns, self.used.index, copy=True)

    def only(self, chosen: Bools) -> ScoredRows:
        columns = {name: column[chosen] for name, column in self.columns.items()}
        observed = replace(self.observed, y=columns["y"], original=None, log_jacobian=None)
        return ScoredRows(columns, observed, self.used.only(chosen), self.intervals)

    def split(self, by: Any) -> tuple[pd.Index, Iterator[tuple[Ints, Columns]]]:
        """The groups of `by`, and each one's row positions and columns. Without `by` there is one group."""
        codes, labels = self.used.groups(by, "by")
        return pd.RangeIndex(1) if by is None else labels, (
            (rows, {name: column[rows] for name, column in self.columns.items()}) for rows in group_positions(codes)
        )


def group_positions(codes: Ints) -> list[Ints]:
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


@dataclass(frozen=True, repr=False, eq=False)
class HeldOut:
    """The base of results that carry their own out-of-sample rows."""

    scored: ScoredRows
    design: Design | None
    scale: str
    cutoff: float
    stable: bool


def score_rows(
    model: object, data: Any, intervals: Intervals | None = None, *, scores: bool = False, **arguments: Any
) -> ScoredRows:
    """`arguments` are those of `resolve`. A cross-validation brings its rows already scored."""
    if isinstance(model, HeldOut):
        scored = model.scored
        changed = {name for name, value in arguments.items() if name != "scoring" and value is not None}
        changed -= {"scale"} if arguments.get("scale") == model.scale else set()
        if data is not None or changed or intervals not in (None, Intervals(), scored.intervals):
            raise BayevalError(
                "A cross-validation is summarised on the rows, scale and intervals that it was run with. "
                "Give other data, scale or probabilities to cv_kfold or cv_rolling."
            )
        return scored
    intervals = intervals or Intervals()
    resolved = resolve(model, data, **arguments)
    source = resolved.predictions
    own = source if resolved.in_sample and isinstance(source, FitPredictions) else None
    return ScoredRows(
        row_statistics(source, intervals, scores=scores), source.observed, resolved.used, intervals, in_sample=own
    )


def standard_error_of_sum(values: Floats, clusters: Ints | None = None) -> float:
    """Of the sum of independent rows, or of independent clusters' totals."""
    totals = values if clusters is None else np.bincount(np.unique(clusters, return_inverse=True)[1], values)
    if len(totals) < 2 or not np.isfinite(totals).all():
        return float("nan")
    return float(np.sqrt(len(totals) * totals.var(ddof=1)))
