"""Coordinates for `theta` in which the posterior of time terms is compact enough for a mixture to cover.

The noise, a random walk and an autoregression can each stand in for another. In log sds that makes long bent ridges,
one for each that may vanish. So sds are taken as they are, and correlations as angles, with an edge in place of a
tail. Where each row has an effect to itself, the sds become shares, and the one thing that is well known, the sd of the
error in predicting one period ahead, becomes a coordinate of its own.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeval.engines.problem import Problem
from bayeval.model.paths import Path
from bayeval.support.arrays import Floats

_NODES = (np.arange(32)[:, None] + 0.5) / 32
_COSINES, _WEIGHTS = np.cos(np.pi * _NODES**2), 2 * _NODES[:, 0] / len(_NODES)  # denser at low frequencies
_MOST_ROWS_PER_EFFECT = 1.05


@dataclass(frozen=True)
class Chart:
    sds: list[int]  # positions in `theta`
    correlations: list[int]
    sharing: list[
        tuple[Path, slice]
    ]  # the terms whose steps share the spread with the noise, which is first in `theta`

    @classmethod
    def of(cls, problem: Problem) -> Chart | None:
        terms = zip(problem.model.design.latent_terms, problem.units.hyperparameters, strict=True)
        paths = [(term, place) for term, place in terms if isinstance(term, Path)]
        if not paths:
            return None
        sds = [axis for term, place in paths for axis in range(place.start, place.start + term.n_sds)]
        correlations = [axis for term, place in paths for axis in range(place.start + term.n_sds, place.stop)]
        n_effects = max(len(term.series.levels) * term.time.n_periods for term, _ in paths)
        if not problem.family.is_location_scale or len(problem.y) > _MOST_ROWS_PER_EFFECT * n_effects:
            return cls(sds, correlations, [])
        steps = [place.start for _, place in paths]
        return cls([axis for axis in sds if axis not in steps], correlations, paths)

    @property
    def shares(self) -> list[int]:
        return [place.start for _, place in self.sharing]

    @property
    def _shared(self) -> list[int]:
        return [0, *self.shares]

    def from_theta(self, theta: Floats) -> tuple[Floats, Floats]:
        """With the log Jacobian."""
        points = theta.copy()
        points[self.sds] = np.exp(theta[self.sds])
        points[self.correlations] = np.arctan(np.sinh(theta[self.correlations]))
        log_jacobian = theta[self.sds].sum(axis=0) - np.log(np.cosh(theta[self.correlations])).sum(axis=0)
        if self.sharing:
            log_shares = theta[self._shared] - np.logaddexp.reduce(theta[self._shared], axis=0)
            points[self.shares], points[0] = np.exp(log_shares[1:]), self._log_error_sd(theta)
            log_jacobian += log_shares.sum(axis=0)
        return points, log_jacobian

    def to_theta(self, points: Floats) -> Floats:
        """A point past an edge has a NaN."""
        theta = points.copy()
        with np.errstate(all="ignore"):
            angles = np.where(np.abs(points[self.correlations]) < np.pi / 2, points[self.correlations], np.nan)
            theta[self.sds], theta[self.correlations] = np.log(points[self.sds]), np.arcsinh(np.tan(angles))
            if self.sharing:
                shares = points[self.shares]
                theta[self._shared] = np.log(np.vstack([1 - shares.sum(axis=0), shares]))
                theta[self._shared] += points[0] - self._log_error_sd(theta)
        return theta

    def _log_error_sd(self, theta: Floats) -> Floats:
        """Kolmogorov's formula: half the mean of the log spectrum."""
        spectrum = np.exp(2 * theta[0])
        for term, place in self.sharing:
            persistence = term.dynamics(term.reported(theta[place]))[1]
            spectrum = spectrum + np.exp(2 * theta[place.start]) / (1 - 2 * persistence * _COSINES + persistence**2)
        return _WEIGHTS @ np.log(spectrum) / 2
