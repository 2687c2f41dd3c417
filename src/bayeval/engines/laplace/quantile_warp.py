"""A warp for the few coefficients that are farthest from normal.

A level with no successes has a steep wall on one side and only its wide prior on the other. No step suits both, so such
a variable goes through the quantile function of its density along its own axis. The function is piecewise linear, and
its Jacobian is exact whether or not the table is.
"""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from bayeval.engines.laplace.approximation import Approximation
from bayeval.support.arrays import Floats, Ints
from bayeval.support.quadrature import quantiles_of_density

_KNOTS, _KNOT_GAP = np.linspace(-4.5, 4.5, 181, retstep=True)
_SHARES = np.array([NormalDist().cdf(knot) for knot in _KNOTS])
_FIRST_GRID = np.sinh(np.linspace(-5.5, 5.5, 23))
_PROBE, _SKEWED = 2.0, 6.0  # how far out each side is tried, and the gap in log density that counts
_MOST_AXES = 100
_BLOCK_CELLS = 2**19


@dataclass(frozen=True)
class _Pieces:
    axes: Ints
    values: Floats
    slopes: Floats
    bends: Floats  # the slopes of the log slopes

    @property
    def log_jacobian(self) -> Floats:
        return np.log(self.slopes).sum(axis=0)

    def carry_back(self, gradient: Floats) -> None:
        gradient[self.axes] = gradient[self.axes] * self.slopes + self.bends


class QuantileWarp:
    BY_CHAIN: ClassVar = ()

    def __init__(self, axes: Ints, quantiles: Floats) -> None:
        self.axes = axes
        self.slopes = np.maximum(np.diff(quantiles, axis=1) / _KNOT_GAP, 1e-6)
        self.starts = quantiles[:, :1] + _KNOT_GAP * (np.cumsum(self.slopes, axis=1) - self.slopes)
        self.bends = np.gradient(np.log(self.slopes), _KNOT_GAP, axis=1)
        self.bends[:, [0, -1]] = 0.0  # the end pieces go on straight

    @classmethod
    def where_skewed(cls, approximation: Approximation) -> QuantileWarp | None:
        axes = np.arange(approximation.priors.units.n_fixed)
        if not len(axes):
            return None
        above, below = (_along(approximation, axes, np.full(len(axes), side)) for side in (_PROBE, -_PROBE))
        gaps = np.abs(above - below)
        skewed = np.argsort(-gaps)[: min(np.count_nonzero(gaps > _SKEWED), _MOST_AXES)]
        return cls.along(approximation, skewed) if len(skewed) else None

    @classmethod
    def along(cls, approximation: Approximation, axes: Ints) -> QuantileWarp:
        def quantiles(axis: int) -> Floats:
            return quantiles_of_density(
                lambda steps: _along(approximation, np.full(len(steps), axis), steps), _FIRST_GRID, _SHARES, 0.02
            )

        return cls(axes, np.array([quantiles(axis) for axis in axes]))

    def apply(self, z: Floats) -> _Pieces:
        along, rows = z[self.axes], np.arange(len(self.axes))[:, None]
        pieces = np.searchsorted(_KNOTS[1:-1], along)
        values, slopes = z.copy(), self.slopes[rows, pieces]
        values[self.axes] = self.starts[rows, pieces] + slopes * (along - _KNOTS[pieces])
        return _Pieces(self.axes, values, slopes, self.bends[rows, pieces])

    def invert(self, values: Floats) -> Floats:
        z = values.copy()
        for axis, starts, slopes in zip(self.axes, self.starts, self.slopes, strict=True):
            pieces = np.searchsorted(starts[1:], values[axis])
            z[axis] = _KNOTS[pieces] + (values[axis] - starts[pieces]) / slopes[pieces]
        return z


def _along(approximation: Approximation, axes: Ints, steps: Floats) -> Floats:
    """The log density at the expansion's `theta`, each of `steps` away from the mean along its own of the `axes`."""
    target, densities = approximation.expansion.target, []
    at_once = max(_BLOCK_CELLS // max(len(target.problem.y), target.units.n_latent), 8)
    for start in range(0, len(axes), at_once):
        own = slice(start, start + at_once)
        z = np.zeros((target.units.n_latent, len(steps[own])))
        z[axes[own], np.arange(z.shape[1])] = steps[own]
        theta = np.repeat(approximation.expansion.theta, z.shape[1], axis=1)
        with np.errstate(all="ignore"):
            latent = approximation.given(theta, target.priors.precision(theta)[0]).place(z)
            densities.append(target.log_density(latent, theta))
    return np.maximum(np.concatenate(densities), -1e100)
