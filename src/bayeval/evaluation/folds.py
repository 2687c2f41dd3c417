"""Splitting rows into folds. Folds are plain positions, and know nothing of models."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.dates import read_order
from bayeval.data.row_values import UsedRows
from bayeval.evaluation.dependence import Clustered, Dependence, Independent, Serial
from bayeval.support.arguments import whole_number
from bayeval.support.arrays import Ints
from bayeval.support.errors import BayevalError, counted, shown
from bayeval.support.randomness import random_stream


@dataclass(frozen=True)
class Plan:
    fold: Ints  # each row's, from 1; 0 for a row that is never tested
    question: str  # what the result answers
    clusters: Ints | None = None
    periods: Ints | None = None  # each row's place in time, where training looks only back
    order: pd.Series | None = None  # the values behind `periods`
    group: pd.Series | None = None  # `clusters`, with their name

    @property
    def count(self) -> int:
        return int(self.fold.max())

    @property
    def dependence(self) -> Dependence:
        """Of the tested rows."""
        tested = self.fold > 0
        if self.periods is not None:
            return Serial(self.periods[tested], self.fold[tested])
        return Independent() if self.clusters is None else Clustered(self.clusters[tested])

    @property
    def horizons(self) -> Ints | None:
        """Of the tested rows, where training looks only back."""
        if self.periods is None:
            return None
        folds, periods = self.fold[self.fold > 0], self.periods[self.fold > 0]
        return periods - pd.Series(periods).groupby(folds).transform("min").to_numpy() + 1

    def failure(self, number: int, error: Exception) -> BayevalError:
        """`error` again, naming the fold."""
        place = f"Cross-validation failed in fold {number} of {self.count}."
        if isinstance(error, BayevalError):
            return type(error)(f"{place} {error}")
        return BayevalError(f"{place} {type(error).__name__}: {error}")

    def split(self, number: int) -> tuple[Ints, Ints]:
        """The training and test positions of a fold."""
        test = self.fold == number
        train = ~test if self.periods is None else self.periods < self.periods[test].min()
        return np.flatnonzero(train), np.flatnonzero(test)


def kfold_plan(used: UsedRows, k: int, group: Any, strata: Any, folds: Any, seed: int | None) -> Plan:
    clusters, named, unit = None, None, "row"
    question = "how well does the model predict a new row like these?"
    if group is not None:
        clusters, labels = complete_groups(used, group, "group")
        name = ", ".join(map(str, labels.names))
        named = pd.Series(clusters, used.index, name=name)
        unit, question = "group", f"how well does the model predict a whole new {name}, with none of its rows seen?"
    units = np.arange(len(used)) if clusters is None else clusters
    if folds is not None:
        if strata is not None:
            raise BayevalError("folds= already says which fold each row is in. Leave strata= out.")
        fold = complete_groups(used, folds, "folds")[0]
        _by_unit(fold, units, "folds")
        if fold.max() == 0:
            raise BayevalError("folds= puts every row in one fold, leaving none to train on. Give two labels or more.")
        return Plan(fold + 1, f"{fold.max() + 1} folds as given: {question}", clusters, group=named)

    n_units, k = int(units.max()) + 1, whole_number("k", k, least=2)
    if k > n_units:
        raise BayevalError(f"k={k} is more than the {counted(n_units, unit)} to share out. Lower k.")
    rng = random_stream(0 if seed is None else seed)  # so that two models get the same folds by default
    order = rng.permutation(n_units)
    if strata is not None:
        stratum = _by_unit(complete_groups(used, strata, "strata")[0], units, "strata")
        order = order[np.argsort(stratum[order], kind="stable")]
    fold = np.empty(n_units, dtype=np.intp)
    fold[order] = np.arange(n_units) % k + 1
    return Plan(
        fold[units],
        f"{k} {'random' if strata is None else 'stratified'} folds of {unit}s: {question}",
        clusters,
        group=named,
    )


def complete_groups(used: UsedRows, given: Any, argument: str) -> tuple[Ints, pd.Index]:
    codes, labels = used.groups(given, argument)
    if labels.to_frame().isna().any(axis=None):
        raise BayevalError(f"{argument}={shown(labels.names[0])} has missing values. Fill them in or drop those rows.")
    return codes, labels


def _by_unit(codes: Ints, units: Ints, argument: str) -> Ints:
    by_unit = np.empty(units.max() + 1, dtype=np.intp)
    by_unit[units] = codes
    if (by_unit[units] != codes).any():
        raise BayevalError(
            f"{argument}= varies within a group, but group= holds whole groups out. Leave one of them out."
        )
    return by_unit


def periods_of(order: pd.Series) -> Ints:
    """Each row's rank among the distinct values of `order`."""
    return pd.factorize(read_order(order), sort=True)[0]


def rolling_plan(order: pd.Series, initial: int | None, horizon: int | None, step: int | None) -> Plan:
    periods = periods_of(order)
    total = int(periods.max()) + 1
    initial = max(total // 2, 1) if initial is None else whole_number("initial", initial)
    if initial >= total:
        raise BayevalError(
            f"initial={initial} leaves nothing to test: "
            f"{shown(order.name)} has {counted(total, 'distinct value')}. Lower it."
        )
    horizon = math.ceil((total - initial) / 10) if horizon is None else whole_number("horizon", horizon)
    step = horizon if step is None else whole_number("step", step)
    if step < horizon:
        raise BayevalError(f"step={step} is below horizon={horizon}, which would test some rows twice. Raise it.")
    window, place = np.divmod(periods - initial, step)
    fold = np.where((periods >= initial) & (place < horizon), window + 1, 0)
    question = f"how well does the model predict the next {counted(horizon, 'value')} of {order.name} from the past?"
    return Plan(fold, f"{counted(int(fold.max()), 'rolling fold')}: {question}", periods=periods, order=order)
