"""The first proposal for `theta`, from the modes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeval.engines.laplace.chart import Chart
from bayeval.engines.laplace.regions import Regions
from bayeval.engines.mcmc.mixture import Component, Coordinates, Mixture
from bayeval.engines.units import Units
from bayeval.support.arrays import Floats

_SHIFT_TOGETHER, _SHIFT_ALONE = 0.5, 0.7  # in units of the sds at the mode
_CORRELATION_MARGIN = 0.3  # as a share of the mode's distance from 1


def theta_proposal(regions: Regions) -> Mixture:
    problem = regions.approximations[0].expansion.target.problem
    parts = zip(regions.shares, regions.centres, regions.spreads, strict=True)
    chart: Coordinates | None = Chart.of(problem)
    if chart is None and (problem.term_rows or _vanishing(problem.units)):
        chart = _WithEdges.around(problem.units, np.hstack(regions.centres))
    return Mixture.at([Component(*part) for part in parts], 8.0, chart)


def _vanishing(units: Units) -> list[slice]:
    """The family's parameters that, like an sd, have no say once they are near 0."""
    return [
        slice(axis, axis + 1)
        for axis, parameter in enumerate(units.model.family.parameters)
        if parameter.vanishes_at is not None and parameter.vanishes_at < parameter.typical
    ]


@dataclass(frozen=True)
class _WithEdges:
    """Where sds may be near 0 or a correlation near 1, `theta` has a long tail, which a proposal would seldom reach and
    a chain seldom leave. In these coordinates it has an edge instead.

    A term's sds are moved away from 0, first together and then each alone. A correlation is shrunk a little.
    """

    sds: list[slice]  # by term, and likewise each parameter of the family that may vanish
    mode: Floats  # a column, with the smallest of each where there are several
    correlations: list[int]
    shrinkages: Floats

    @classmethod
    def around(cls, units: Units, modes: Floats) -> _WithEdges:
        correlations = [axis for axis in range(units.n_auxiliary, units.n_theta) if axis not in units.sd_axes]
        strongest = np.tanh(np.abs(modes[correlations]).max(axis=1, keepdims=True))
        shrinkages = 1 - _CORRELATION_MARGIN * np.maximum(1 - strongest, 1e-12)
        return cls(_vanishing(units) + units.sds, modes.min(axis=1, keepdims=True), correlations, shrinkages)

    def from_theta(self, theta: Floats) -> tuple[Floats, Floats]:
        points, log_jacobian = theta.copy(), np.zeros(theta.shape[1])
        for place in self.sds:
            together = np.log(1 + _SHIFT_TOGETHER / self._size(theta, place))
            alone = np.log(1 + _SHIFT_ALONE * np.exp(self.mode[place] - theta[place] - together))
            points[place] += together + alone
            log_jacobian -= together + alone.sum(axis=0)
        if self.correlations:
            points[self.correlations] = np.arctanh(self.shrinkages * np.tanh(theta[self.correlations]))
            slopes = self.shrinkages * (np.cosh(points[self.correlations]) / np.cosh(theta[self.correlations])) ** 2
            log_jacobian += np.log(slopes).sum(axis=0)
        return points, log_jacobian

    def to_theta(self, points: Floats) -> Floats:
        theta = points.copy()
        with np.errstate(all="ignore"):
            for place in self.sds:
                theta[place] += np.log(1 - _SHIFT_ALONE * np.exp(self.mode[place] - points[place]))
                theta[place] += np.log(1 - _SHIFT_TOGETHER / self._size(theta, place))
            theta[self.correlations] = np.arctanh(np.tanh(points[self.correlations]) / self.shrinkages)
        return theta

    def _size(self, log_sds: Floats, place: slice) -> Floats:
        """The root mean square of a term's sds, in units of the mode's."""
        squares = np.exp(2 * (log_sds[place] - self.mode[place]))
        return np.sqrt(squares.sum(axis=0) / len(squares))
