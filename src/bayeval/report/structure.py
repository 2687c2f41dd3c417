"""How rows hang together: the order and groups that are known, and the dependence that the residuals show."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.data.dates import read_order
from bayeval.data.row_values import UsedRows
from bayeval.evaluation.cross_validation import time_order
from bayeval.evaluation.folds import complete_groups, periods_of
from bayeval.model.design import Design
from bayeval.report.residuals import Residuals, replicate_count
from bayeval.report.significance import Partition, Reference, can_compare, centred
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError, shown
from bayeval.support.randomness import REPORT, random_stream

FEWEST_PERIODS = 11
_FEWEST_PAIRS = 20
_FOUND = 0.02  # the p-value from which other tests allow for a dependence, whether or not it raises an alarm
_REPLICATES = 3  # a stream apart from those of the residuals

# By the usual step between dates, in days: the cycle's name, each date's place in it, and the term that models it.
_CALENDAR = (
    (1 / 24, 1 / 24, "hour", "hour", None),
    (1, 1, "weekday", "day_of_week", "weekday"),
    (28, 31, "month", "month", "month"),
    (89, 92, "quarter", "quarter", "month"),
)


@dataclass(frozen=True)
class Cycle:
    name: str
    places: Partition
    function: str | None = None  # of the formula language


@dataclass(frozen=True)
class Ordering:
    order: pd.Series  # as given
    times: pd.Series  # in a form that sorts
    periods: Partition
    column: str | None  # where a formula can name it

    @property
    def name(self) -> str:
        return str(self.order.name)

    @property
    def dates(self) -> pd.DatetimeIndex | None:
        if isinstance(self.times.dtype, pd.PeriodDtype):
            return pd.PeriodIndex(self.times).to_timestamp()
        return pd.DatetimeIndex(self.times) if pd.api.types.is_datetime64_any_dtype(self.times.dtype) else None

    @property
    def cycle(self) -> Cycle | None:
        """The shortest that the calendar has for such dates, if they go round it at least twice."""
        dates = self.dates
        if dates is None or len(self.periods) < FEWEST_PERIODS:
            return None
        step = pd.Series(dates.unique().sort_values()).diff().median() / pd.Timedelta(days=1)
        for shortest, longest, name, attribute, function in _CALENDAR:
            if 0.99 * shortest <= step <= 1.01 * longest:
                places = Partition(np.asarray(getattr(dates, attribute)))
                return Cycle(name, places, function) if 2 <= len(places) <= len(self.periods) / 2 else None
        return None


@dataclass(frozen=True)
class Clusters:
    name: str
    groups: Partition
    columns: tuple[str, ...]  # where a formula can name them
    are_stated: bool  # by the user, and not only by a term of the model


def read_ordering(used: UsedRows, design: Design | None, order: Any) -> Ordering | None:
    values = time_order(used, design, order)
    if values is None:
        return None
    column = next(iter(columns_named(used, values if order is None else order)), None)
    return Ordering(values, read_order(values), Partition(periods_of(values)), column)


def read_clusters(used: UsedRows, design: Design | None, group: Any) -> Clusters | None:
    """Those of `group`, or else of the model's first group term."""
    given = group
    if group is None and design is not None and design.groupings:
        given = list(design.groupings[0].columns)
    if given is None:
        return None
    codes, labels = complete_groups(used, given, "group")
    name = ", ".join(map(str, labels.names))
    if len(labels) < 2 and group is not None:
        raise BayevalError(
            f"group={shown(name)} puts every row in one group. Give two groups or more, or leave it out."
        )
    return Clusters(name, Partition(codes), columns_named(used, given), group is not None)


def columns_named(used: UsedRows, given: Any) -> tuple[str, ...]:
    """The columns that an argument such as `group=` stands for; none if it brings values of its own."""
    frame = used.frame
    if isinstance(given, pd.Series):
        if not (isinstance(given.name, str) and given.name in frame.columns):
            return ()
        values = used.values(given, "values", complete=False)
        return (given.name,) if np.array_equal(_codes(values), _codes(used.selected[given.name])) else ()
    names = given if isinstance(given, list | tuple) and len(given) < len(used) else [given]
    return tuple(names) if all(isinstance(name, str) and name in frame.columns for name in names) else ()


def _codes(values: pd.Series) -> Ints:
    return pd.factorize(values.where(~columns.is_missing(values)))[0]


class Series:
    """Rows as steps along one path in time, or along a path for each group. The rows of a step are averaged."""

    def __init__(self, periods: Partition, paths: Partition | None = None, apart_from: Partition | None = None) -> None:
        """The means of the groups in `apart_from` are taken out first, so that they are not mistaken for streaks."""
        self.paths = paths or Partition(np.zeros(len(periods.codes), dtype=np.intp))
        self.steps = Partition(self.paths.codes * len(periods) + periods.codes)
        self.apart_from = apart_from
        self._path_of_step = self.steps.labels // len(periods)
        self.n_pairs = len(self.steps) - len(self.paths)

    def _products(self, series: Floats, lag: int) -> Floats:
        return (series[..., lag:] * series[..., :-lag])[..., self._path_of_step[lag:] == self._path_of_step[:-lag]]

    def _means(self, values: Floats) -> Floats:
        return self.steps.means(self.paths.within(self.apart_from.within(values) if self.apart_from else values))

    def _lag_one(self, values: Floats) -> tuple[Floats, Floats]:
        """The correlation between neighbouring steps, and its standard error if there is none."""
        series = self._means(values) * np.sqrt(self.steps.sizes)
        products, squares = self._products(series, 1), np.maximum(np.vecdot(series, series), 1e-12)
        from_centring = (1 - 1 / np.bincount(self._path_of_step)).sum() / self.n_pairs
        error = np.maximum(self.n_pairs**-0.5, np.sqrt(np.vecdot(products, products)) / squares)
        return products.sum(axis=-1) / squares + from_centring, error

    def correlation(self, values: Floats) -> float:
        return float(np.clip(self._lag_one(values)[0], -1, 1))

    def score(self, values: Floats) -> Floats:
        return np.divide(*self._lag_one(values))

    def covariance(self, values: Floats, lag: int = 1) -> float:
        """Between single rows that many steps apart, as a share of their variance."""
        products = self._products(self._means(values), lag)
        return float(products.mean() / max(values.var(), 1e-12)) if len(products) else 0.0

    def simulate(self, values: Floats, rng: np.random.Generator, count: int) -> tuple[float, Floats]:
        """The share of the variance that an AR(1) path explains, and standard normals that follow such a path."""
        first, second, third = (self.covariance(values, lag) for lag in (1, 2, 3))
        first = max(first, 1e-3)
        rho = max((second + third) / (first + max(second, 0.0)), first)
        rho = min(rho + (1 + 3 * rho) / (len(self.steps) / len(self.paths)), 0.995)  # centring hides some of it
        path = rng.standard_normal((len(self.steps), count))
        path[1:] *= np.sqrt(1 - rho**2)
        for step in range(1, len(path)):
            path[step] += rho * path[step - 1]
        return min(first / rho, 1.0), path[self.steps.codes].T


@dataclass(frozen=True)
class Structure:
    ordering: Ordering | None
    clusters: Clusters | None
    common: Series | None  # all rows on one path, where there are periods enough to test it
    by_group: Series | None  # a path for each cluster
    streaks: tuple[Series, ...]  # those of the two that run in streaks
    alike: tuple[Partition, ...]  # the groups whose rows err alike

    @classmethod
    def of(cls, residuals: Residuals, ordering: Ordering | None, clusters: Clusters | None) -> Structure:
        reference = Reference(residuals)
        groups = clusters.groups if clusters else None
        alike = [groups] if groups and errs_alike(reference, groups) else []
        if ordering is None:
            return cls(None, clusters, None, None, (), tuple(alike))
        periods, common, by_group, streaks = ordering.periods, None, None, []
        spans_periods = groups is not None and Series(periods, groups).n_pairs >= _FEWEST_PAIRS
        if len(periods) >= FEWEST_PERIODS:
            common = Series(periods, apart_from=groups if alike and spans_periods else None)
            if reference.p_value(common.score) < _FOUND:
                streaks.append(common)
        if spans_periods and len(periods) <= len(periods.codes) / 2:
            by_group = Series(periods, groups, apart_from=periods if streaks else None)
            if reference.p_value(by_group.score) < _FOUND:
                streaks.append(by_group)
        if common not in streaks and errs_alike(reference, periods):
            alike.append(periods)
        return cls(ordering, clusters, common, by_group, tuple(streaks), tuple(alike))

    def reference(
        self, residuals: Residuals, *, streaks: bool = True, alike: tuple[Partition, ...] | None = None
    ) -> Reference:
        """With the dependence that was found, or the part of it that is asked for."""
        z, rng, count = residuals.values, random_stream(0, REPORT, _REPLICATES), replicate_count(len(residuals))
        parts = [series.simulate(z, rng, count) for series in self.streaks if streaks]
        for groups in self.alike if alike is None else alike:
            parts.append((groups.share(z), rng.standard_normal((count, len(groups)))[:, groups.codes]))
        if not parts:
            return Reference(residuals)
        total = sum(share for share, _ in parts)
        replicates = np.sqrt(max(1 - total, 0.0)) * rng.standard_normal((count, len(z)))
        for share, normals in parts:
            replicates += np.sqrt(share / max(total, 1.0)) * normals
        return Reference(residuals, centred(replicates) if residuals.are_fitted else replicates)


def errs_alike(reference: Reference, groups: Partition) -> bool:
    return can_compare(groups) and reference.p_value(groups.score) < _FOUND
