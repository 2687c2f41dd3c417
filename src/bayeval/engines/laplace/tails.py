"""Starts for the other mode that a Student-t prior can make: the coefficient in the prior's core, or in its tail."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bayeval.engines.laplace.climb import WEAK_PRECISION, Mode, climb
from bayeval.engines.laplace.target import Target
from bayeval.support.arrays import Floats

_GRID = np.arange(-250, 3, 0.25)  # of the log of a mixing variable
_SHALLOW_VALLEY = 1.0  # which chains cross unaided
_WORTH_TRYING = 20.0  # how far below the present peak the estimate of another may be


def across_each_tail(target: Target, mode: Mode) -> Iterator[tuple[Floats, Floats]]:
    priors, variances = target.priors, mode.conditional.variances(target.priors.heavy)
    for number, position in enumerate(priors.heavy.tolist()):
        precision, score = without_own_prior(target, mode, position, variances[number])
        if not precision > 0:
            continue
        axis = priors.mixing.start + number
        total = 1 / precision + priors.table.scale[position] ** 2 * np.exp(-_GRID)
        base = (priors.df[number] * (_GRID - np.exp(_GRID)) - np.log(total)) / 2
        squares = (score / precision) ** 2 / total
        profiles = [base - df / 2 * np.log1p(squares / df) for df in _likelihood_dfs(target)]
        now = int(np.abs(_GRID - mode.theta[axis, 0]).argmin())
        peaks = [peak for heights in profiles for peak in _other_peaks(heights, now)]
        if peaks:
            theta = mode.theta.copy()
            theta[axis] = _GRID[peaks[0]]
            settled = climb(target, mode.latent, theta, held=axis, rounds=6)  # the noise must adapt first
            yield settled.latent, settled.theta


def _likelihood_dfs(target: Target) -> list[float]:
    """A coefficient's likelihood is normal, or a Student-t where the noise or an sd can grow to cover a misfit."""
    levels = [term.shape[0] for term in target.priors.terms]
    return [1e12, *([len(target.problem.model.rows) + 1] if target.units.n_auxiliary else []), *levels]


def _other_peaks(heights: Floats, now: int) -> Iterator[int]:
    for peak in (np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:])) + 1).tolist():
        valley = heights[min(peak, now) : max(peak, now) + 1].min()
        is_apart = min(heights[peak], heights[now]) - valley > _SHALLOW_VALLEY or heights[peak] > heights[now] + 5
        if is_apart and heights[peak] > heights[now] - _WORTH_TRYING:
            yield peak


def without_own_prior(target: Target, mode: Mode, position: int, variance: float) -> tuple[float, float]:
    """The precision that the rest of the model gives a coefficient, and its score at the prior's location."""
    precision = target.priors.precision(mode.theta)[0]
    own, mean = precision.fixed[position, 0], mode.latent[position, 0]
    if own * variance > 0.999:  # the subtraction below would leave only rounding
        precision.fixed[position] = own = WEAK_PRECISION
        conditional = mode.approximation.exactly_given(mode.theta, precision)[0]
        variance = float(conditional.variances(np.array([position]))[0])
        mean = conditional.place(np.zeros_like(mode.latent))[position, 0]
    return 1 / variance - own, (mean - target.priors.location[position, 0]) / variance
