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
    degrees: list[int]  # of freedom, which become their reciprocal
    sharing: list[tuple[Path, slice]]  # the terms whose steps share the spread with the noise
    noise_line: tuple[float, float] = (0.0, 1.0)  # its log sd, as an intercept and a slope on the first of `theta`

    @classmethod
    def of(cls, problem: Problem) -> Chart | None:
        terms = zip(problem.model.design.latent_terms, problem.units.hyperparameters, strict=True)
        paths = [(term, place) for term, place in terms if isinstance(term, Path)]
        if not paths:
            return None
        sds = [axis for term, place in paths for axis in range(place.start, place.start + term.n_sds)]
        correlations = [axis for term, place in paths for axis in range(place.start + term.n_sds, place.stop)]
        degrees = [1] if problem.family.has_heavy_tails else []
        n_effects = max(len(term.series.levels) * term.time.n_periods for term, _ in paths)
        if problem.family.discrete or len(problem.y) > _MOST_ROWS_PER_EFFECT * n_effects:
            return cls(sds, correlations, degrees, [])
        steps = [place.start for _, place in paths]
        return cls([axis for axis in sds if axis not in steps], correlations, degrees, paths, _noise_line(problem))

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
        points[self.degrees] = 1 / (1 + np.exp(theta[self.degrees]))
        log_jacobian += (theta[self.degrees] + 2 * np.log(points[self.degrees])).sum(axis=0)
        if self.sharing:
            intercept, slope = self.noise_line
            theta = np.vstack([intercept + slope * theta[0], theta[1:]])
            log_shares = theta[self._shared] - np.logaddexp.reduce(theta[self._shared], axis=0)
            points[self.shares], points[0] = np.exp(log_shares[1:]), self._log_error_sd(theta)
            log_jacobian += log_shares.sum(axis=0) + np.log(abs(slope))
        return points, log_jacobian

    def to_theta(self, points: Floats) -> Floats:
        """A point past an edge has a NaN."""
        theta = points.copy()
        with np.errstate(all="ignore"):
            angles = np.where(np.abs(points[self.correlations]) < np.pi / 2, points[self.correlations], np.nan)
            theta[self.sds], theta[self.correlations] = np.log(points[self.sds]), np.arcsinh(np.tan(angles))
            theta[self.degrees] = np.log(1 / points[self.degrees] - 1)
            if self.sharing:
                shares = points[self.shares]
                theta[self._shared] = np.log(np.vstack([1 - shares.sum(axis=0), shares]))
                theta[self._shared] += points[0] - self._log_error_sd(theta)
                theta[0] = (theta[0] - self.noise_line[0]) / self.noise_line[1]
        return theta

    def _log_error_sd(self, theta: Floats) -> Floats:
        """Kolmogorov's formula: half the mean of the log spectrum."""
        spectrum = np.exp(2 * theta[0])
        for term, place in self.sharing:
            persistence = term.dynamics(term.reported(theta[place]))[1]
            spectrum = spectrum + np.exp(2 * theta[place.start]) / (1 - 2 * persistence * _COSINES + persistence**2)
        return _WEIGHTS @ np.log(spectrum) / 2


def _noise_line(problem: Problem) -> tuple[float, float]:
    """From the information of a typical row, at two values of the family's first parameter."""
    family, trials = problem.family, np.ones((1, 1))
    if family.is_location_scale:
        return 0.0, 1.0
    y = np.median(problem.y[family.telling_rows(problem.y)]) * trials
    first, *others = family.parameters
    linked = first.link(np.array(first.typical)) + np.arange(2.0)
    auxiliary = [first.link.inverse(linked), *(np.full(2, other.typical) for other in others)]
    log_sds = -np.log(family.curvature(y, np.tile(family.rough_eta(y, trials), 2), auxiliary, trials)[0]) / 2
    slope = float(log_sds[1] - log_sds[0])
    return float(log_sds[0] - slope * linked[0]), slope
