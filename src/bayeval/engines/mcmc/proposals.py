"""The first proposal for `theta`, from the modes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeval.engines.laplace.chart import Chart
from bayeval.engines.laplace.regions import Regions
from bayeval.engines.mcmc.mixture import Component, Coordinates, Mixture
from bayeval.support.arrays import Floats


def theta_proposal(regions: Regions) -> Mixture:
    units = regions.approximations[0].expansion.target.units
    parts = zip(regions.shares, regions.centres, regions.spreads, strict=True)
    chart: Coordinates | None = Chart.of(regions.approximations[0].expansion.target.problem)
    if chart is None and units.sds:
        chart = _ShiftedSds(units.sds, np.exp(np.min(regions.centres, axis=0)[units.sds]))
    return Mixture.at([Component(*part) for part in parts], 8.0, chart)


@dataclass(frozen=True)
class _ShiftedSds:
    """Coordinates with log(sd + shift) for each log sd.

    Where an sd may be near 0, its log has a long tail that a proposal would seldom reach, and a chain seldom leave.
    """

    axes: list[int]
    shifts: Floats  # a column

    def from_theta(self, theta: Floats) -> tuple[Floats, Floats]:
        points = theta.copy()
        points[self.axes] = np.log(np.exp(theta[self.axes]) + self.shifts)
        return points, (theta - points).sum(axis=0)

    def to_theta(self, points: Floats) -> Floats:
        theta = points.copy()
        with np.errstate(all="ignore"):
            theta[self.axes] = np.log(np.exp(points[self.axes]) - self.shifts)
        return theta
