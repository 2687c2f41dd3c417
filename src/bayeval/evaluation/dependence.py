"""How scored rows depend on each other, which settles every standard error."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bayeval.support.arrays import Floats, Ints

Estimate = tuple[float, float]  # a value and its standard error

_FEWEST_FOLDS = 4  # fewer totals than this say too little about their own spread


class Dependence(ABC):
    @abstractmethod
    def variance_of_sum(self, values: Floats) -> float:
        """Of finite `values`, one a row; NaN where there are too few to tell."""

    @abstractmethod
    def take(self, positions: Ints) -> Dependence: ...

    @abstractmethod
    def is_same(self, other: Dependence) -> bool: ...

    def total(self, values: Floats) -> Estimate:
        total = float(values.sum())
        return total, float(np.sqrt(self.variance_of_sum(values))) if np.isfinite(total) else np.nan

    def average(self, values: Floats) -> Estimate:
        mean = float(values.mean())
        return mean, float(np.sqrt(self.variance_of_sum(values - mean))) / len(values) if np.isfinite(mean) else np.nan


@dataclass(frozen=True)
class Independent(Dependence):
    def variance_of_sum(self, values: Floats) -> float:
        return _variance_of_independent_sum(values)

    def take(self, positions: Ints) -> Independent:
        return self

    def is_same(self, other: Dependence) -> bool:
        return self == other


@dataclass(frozen=True, eq=False)
class Clustered(Dependence):
    """Groups that were held out whole. Their totals are independent, and their rows are not."""

    clusters: Ints

    def variance_of_sum(self, values: Floats) -> float:
        return _variance_of_independent_sum(_totals(values, self.clusters))

    def take(self, positions: Ints) -> Clustered:
        return Clustered(self.clusters[positions])

    def is_same(self, other: Dependence) -> bool:
        return isinstance(other, Clustered) and is_same_partition(self.clusters, other.clusters)


@dataclass(frozen=True, eq=False)
class Serial(Dependence):
    """The rows of a backtest. Errors run in streaks over periods, and the rows of a fold share one fit."""

    periods: Ints
    folds: Ints

    def variance_of_sum(self, values: Floats) -> float:
        """The larger of two estimates: short folds cut streaks apart, and a weekly cycle hides them from the lags."""
        centred = values - values.mean()
        over_time = _variance_of_serial_sum(_totals(centred, self.periods))
        by_fold = _totals(centred, self.folds)
        if len(by_fold) < _FEWEST_FOLDS:
            return over_time
        return max(over_time, _variance_of_independent_sum(by_fold))

    def take(self, positions: Ints) -> Serial:
        return Serial(self.periods[positions], self.folds[positions])

    def is_same(self, other: Dependence) -> bool:
        return isinstance(other, Serial) and np.array_equal(_ranks(self.periods), _ranks(other.periods))


def is_same_partition(first: Ints, second: Ints) -> bool:
    """Whether two sets of labels put the same rows together."""
    pairs = np.unique(_ranks(first) * len(first) + _ranks(second))
    return len(pairs) == len(np.unique(first)) == len(np.unique(second))


def _ranks(codes: Ints) -> Ints:
    return np.unique(codes, return_inverse=True)[1]


def _totals(values: Floats, codes: Ints) -> Floats:
    return np.bincount(_ranks(codes), values).astype(float)


def _variance_of_independent_sum(values: Floats) -> float:
    return float(len(values) * values.var(ddof=1)) if len(values) > 1 else np.nan


def _variance_of_serial_sum(centred: Floats) -> float:
    """Adds up autocovariances while pairs of them stay positive (Geyer, 1992). It never goes below independence."""
    size = len(centred)
    products = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * size)) ** 2)  # the sum of products at each lag
    pairs = products[: size // 6 * 2].reshape(-1, 2).sum(axis=1)
    n_pairs = int(np.argmax(np.append(pairs, 0.0) <= 0))
    independent = _variance_of_independent_sum(centred)
    if n_pairs == 0:
        return independent
    lags = 2 * n_pairs - 1
    left_by_centring = (1 - lags / size) * (1 - (lags + 1) / size)
    return max(independent, float(2 * pairs[:n_pairs].sum() - products[0]) / left_by_centring)
