"""Test statistics of residuals, and their p-values where rows are not independent.

A score takes (data sets, rows) residuals, and is about standard normal if they are independent standard normals.
Where they are not, the same score of replicates says how it is distributed.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from bayeval.report.residuals import Residuals
from bayeval.support.arrays import Floats, Ints

Score = Callable[[Floats], Floats]  # to (data sets,) or (data sets, comparisons)

_FEWEST_SPARE_ROWS = 10
_WORTH_REPLICATING = 1.5  # a smaller score raises no alarm, so replicates need not confirm it


@dataclass(frozen=True)
class Reference:
    """The residuals, and what they would look like if the model had no fault but the dependence found so far."""

    residuals: Residuals
    dependent: Floats | None = None  # (replicates, rows) normals with that dependence

    def p_values(self, score: Score, *, two_sided: bool, always: bool = False) -> Floats:
        """`always` is for a score whose replicates may spread far less than a standard normal.

        Any other's are taken to spread at least as much: those of a small count spread less, and have a long tail.
        """
        observed = np.nan_to_num(np.atleast_1d(score(self.residuals.values[None])[0]))
        sides, joint = 1 + two_sided, self.residuals.replicates
        distance = np.abs(observed) if two_sided else observed
        if (joint is None and self.dependent is None) or (distance.max() < _WORTH_REPLICATING and not always):
            return sides * special.ndtr(-distance)
        centre, variance, beyond, count = 0.0, np.ones(len(observed)), np.zeros(len(observed)), np.inf
        for replicates in (joint, self.dependent):
            if replicates is None:
                continue
            scores = np.nan_to_num(score(replicates).reshape(len(replicates), -1))
            mean, spread = scores.mean(axis=0), scores.var(axis=0, ddof=1)
            variance = spread if replicates is joint else variance + np.maximum(spread - 1, 0)
            centre, count = centre + mean, min(count, len(scores))
            side = np.where(observed < mean, -1, 1) if two_sided else 1
            beyond = np.maximum(beyond, (side * scores >= side * observed).mean(axis=0))
        distance = (observed - centre) / np.sqrt(np.maximum(variance, 1e-12 if always else 1.0))
        tail = special.stdtr(count - 1, -(np.abs(distance) if two_sided else distance))
        return sides * np.maximum(tail, beyond)  # the replicates' own tail guards against a skewed score

    def p_value(self, score: Score, *, two_sided: bool = False) -> float:
        return float(self.p_values(score, two_sided=two_sided)[0])


def tail_chance(observed: float, simulated: Floats, least_sd: float) -> float:
    """Of a value so far above about-normal simulations: by their mean and sd, or their own tail if it is longer."""
    distance = (observed - simulated.mean()) / max(simulated.std(ddof=1), least_sd)
    return float(max(special.stdtr(len(simulated) - 1, -distance), np.mean(simulated >= observed)))


def f_score(ratio: Floats, above: float, below: float) -> Floats:
    """An F ratio with those degrees of freedom as a normal score (Paulson, 1942), which is finite in any tail."""
    root, first, second = np.cbrt(ratio), 2 / (9 * above), 2 / (9 * max(below, 1))
    return (root * (1 - second) - (1 - first)) / np.sqrt(first + second * root**2)


def count_score(counts: Floats, trials: Ints | int, chance: float) -> Floats:
    """A binomial count as a normal score: the signed root of its deviance, with half a count towards the mean."""
    expected = trials * chance
    counts = counts - np.clip(counts - expected, -0.5, 0.5)
    deviance = special.rel_entr(counts, expected) + special.rel_entr(trials - counts, trials - expected)
    return np.sign(counts - expected) * np.sqrt(2 * np.maximum(deviance, 0))


def centred(values: Floats) -> Floats:
    return values - values.mean(axis=-1, keepdims=True)


class Partition:
    """Rows in groups, none of them empty."""

    def __init__(self, labels: Ints) -> None:
        self.labels, self.codes, self.sizes = np.unique(labels, return_inverse=True, return_counts=True)
        n_rows = len(labels)
        self._members = sparse.csr_array((np.ones(n_rows), self.codes, np.arange(n_rows + 1)))

    @classmethod
    def by_quantile(cls, x: Floats, parts: int) -> Partition:
        """Ties stay together, and a column with few values gets a part for each."""
        edges = np.unique(x)
        if len(edges) > parts:
            edges = np.unique(np.quantile(x, np.arange(1, parts) / parts))
            edges = np.minimum(edges, x[x < x.max()].max())
        return cls(np.searchsorted(edges, x))

    def __len__(self) -> int:
        return len(self.sizes)

    def sums(self, values: Floats) -> Floats:
        return values @ self._members

    def means(self, values: Floats) -> Floats:
        return self.sums(values) / self.sizes

    def within(self, values: Floats) -> Floats:
        return values - self.means(values)[..., self.codes]

    def f_ratio(self, values: Floats) -> Floats:
        values = centred(values)
        between = (self.sums(values) ** 2 / self.sizes).sum(axis=-1)
        rest = np.maximum(np.vecdot(values, values) - between, 1e-12)
        return between / max(len(self) - 1, 1) / rest * (len(self.codes) - len(self))

    def score(self, values: Floats) -> Floats:
        """Of differences between the groups' means."""
        return f_score(self.f_ratio(values), max(len(self) - 1, 1), len(self.codes) - len(self))

    def share(self, values: Floats) -> float:
        """Of the variance that lies between groups, without what chance puts there: the intraclass correlation."""
        n_rows = len(self.codes)
        usual_size = (n_rows - self.sizes @ self.sizes / n_rows) / max(len(self) - 1, 1)
        excess = max(float(self.f_ratio(values)) - 1, 0.0)
        return excess / (excess + usual_size) if excess else 0.0


def can_compare(groups: Partition) -> bool:
    return 2 <= len(groups) <= len(groups.codes) - _FEWEST_SPARE_ROWS


class Pattern:
    """Columns that the residuals should have nothing in common with."""

    def __init__(self, columns: Floats) -> None:
        basis, lengths, _ = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
        self.basis = basis[:, lengths > 1e-8 * max(lengths[0], 1.0)]
        self.rank = max(self.basis.shape[1], 1)

    def score(self, values: Floats) -> Floats:
        """An F test that is not misled where the rows with the most leverage have the largest errors."""
        values = centred(values)
        along, spare = values @ self.basis, values.shape[-1] - self.rank - 1
        squares = (values - along @ self.basis.T) ** 2
        by_leverage = squares @ (self.basis**2).sum(axis=1) / self.rank
        noise = np.maximum(np.maximum(squares.sum(axis=-1) / spare, by_leverage), 1e-12)
        return f_score(np.vecdot(along, along) / self.rank / noise, self.rank, spare)

    def share(self, values: Floats) -> float:
        return float(((values @ self.basis) ** 2).sum() / max(len(values) * values.var(), 1e-12))
