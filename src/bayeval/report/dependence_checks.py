"""Whether the errors of rows that are close in time, or in one group, are alike."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from bayeval.report import thresholds
from bayeval.report.evidence import Evidence
from bayeval.report.findings import WRONG, Check, Fault, Test
from bayeval.report.significance import Partition, Reference, can_compare, f_score
from bayeval.report.structure import Clusters, Ordering, Series
from bayeval.support.arrays import Floats

_MOST_SLOPES = 5
_FEWEST_GROUPS_WITH_SLOPES = 5


def dependence_checks(evidence: Evidence) -> Iterator[Check]:
    structure = evidence.structure
    if structure.ordering and (structure.common or structure.by_group):
        yield _autocorrelation(evidence, structure.ordering)
    if structure.clusters and can_compare(structure.clusters.groups):
        yield _clustering(evidence, structure.clusters)


def _autocorrelation(evidence: Evidence, ordering: Ordering) -> Check:
    structure, residuals = evidence.structure, evidence.residuals
    z, alone = residuals.values, Reference(residuals)
    paths = [(structure.common, "")] if structure.common else []
    if structure.by_group and structure.clusters:
        paths.append((structure.by_group, f" within {structure.clusters.name}"))
    cycle = ordering.cycle
    count = len(paths) + (cycle is not None)
    tests = []
    for series, within in paths:
        correlation = series.correlation(z)
        p_value = alone.p_value(series.score, two_sided=not within and series.apart_from is None)
        statement = (
            f"The errors are autocorrelated{within}: each has a correlation of {correlation:.2f} "
            f"with the one before it in {ordering.name}."
        )
        kind = "alternation" if correlation < 0 else "streaks in groups" if within else "streaks"
        tests.append(Test(p_value * count, _streak_size(series, z), statement, Fault(kind)))
    if cycle:
        share = cycle.places.share(z)
        p_value = structure.reference(residuals).p_value(cycle.places.score)
        statement = f"The errors repeat by {cycle.name}, which explains {share:.0%} of their variation."
        tests.append(Test(p_value * count, np.sqrt(share) / thresholds.CURVE, statement, Fault("cycle")))
    correlation = paths[0][0].correlation(z)
    all_clear = f"The errors show no clear streaks over {ordering.name} (lag-1 correlation {correlation:z.2f})."
    return Check(WRONG, "autocorrelation", tests, all_clear)


def _streak_size(series: Series, z: Floats) -> float:
    """With many rows to a period, the periods' means can be correlated and yet be a tiny part of a row's error."""
    return min(abs(series.correlation(z)) / thresholds.LAG_ONE, abs(series.covariance(z)) / thresholds.LAG_ONE_OF_ROWS)


def _clustering(evidence: Evidence, clusters: Clusters) -> Check:
    z, groups = evidence.residuals.values, clusters.groups
    reference = evidence.structure.reference(evidence.residuals, alike=())
    share = groups.share(z)
    statement = (
        f"The errors are clustered: those of rows with the same {clusters.name} have a correlation of {share:.2f}, "
        f"over {len(groups):,} groups."
    )
    slopes = list(islice(_slopes(evidence, reference, clusters), _MOST_SLOPES))
    level = Test(
        reference.p_value(groups.score) * (1 + bool(slopes)),
        share / thresholds.INTRACLASS,
        statement,
        Fault("clustering"),
    )
    tests = [level, *(Test(test.p_value * 2 * len(slopes), test.size, test.statement, test.fault) for test in slopes)]
    all_clear = f"Rows with the same {clusters.name} do not clearly err alike (their correlation is {share:.2f})."
    return Check(WRONG, "clustering", tests, all_clear)


def _slopes(evidence: Evidence, reference: Reference, clusters: Clusters) -> Iterator[Test]:
    """For each number that varies within groups: whether its slope differs between them."""
    z, groups = evidence.residuals.values, clusters.groups
    for name, x in evidence.numbers.items():
        slopes = _GroupSlopes(groups, x)
        if slopes.count >= _FEWEST_GROUPS_WITH_SLOPES and slopes.spare >= slopes.count:
            share = max(float(slopes.ratio(z)) - 1, 0) * slopes.count * slopes.noise(z) / (len(z) * z.var())
            statement = (
                f"The slope of {name} differs from one {clusters.name} to another, "
                f"which explains {share:.0%} of the variation in the errors."
            )
            fault = Fault("group slopes", (name,))
            yield Test(reference.p_value(slopes.score), float(share) / thresholds.INTRACLASS, statement, fault)


class _GroupSlopes:
    def __init__(self, groups: Partition, x: Floats) -> None:
        x = groups.within(x / (x.std() or 1.0))
        lengths = np.sqrt(groups.sums(x**2))
        varies = lengths > 1e-6
        self.groups, self.unit = groups, x / np.where(varies, lengths, np.inf)[groups.codes]
        self.count = int(varies.sum())
        self.spare = len(x) - len(groups) - self.count

    def _explained(self, z: Floats) -> Floats:
        return (self.groups.sums(z * self.unit) ** 2).sum(axis=-1)

    def noise(self, z: Floats) -> Floats:
        return np.maximum((self.groups.within(z) ** 2).sum(axis=-1) - self._explained(z), 1e-12) / self.spare

    def ratio(self, z: Floats) -> Floats:
        return self._explained(z) / self.count / self.noise(z)

    def score(self, z: Floats) -> Floats:
        return f_score(self.ratio(z), self.count, self.spare)
