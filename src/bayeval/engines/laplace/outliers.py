"""The modes of a heavy-tailed likelihood, which disagree about which rows are the outliers."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bayeval.engines.laplace.climb import Mode
from bayeval.engines.laplace.target import Target
from bayeval.support.arrays import Floats

RIVAL_OUTLIERS = "the posterior has separate modes, which take different rows for the outliers, and chains cannot cross"
RIVAL_OUTLIERS_REMEDY = (
    "Look for clusters of outliers, and for factor levels whose few rows disagree. Add the predictor that parts them, "
    "or use family='gaussian'. The NumPy engine weighs such modes in a model of up to 40 parameters."
)

_MOST_CLIMBS = 6
_HOPELESS = 20.0  # so far below the mode in log density, and a little more for each row, a start is not climbed from
_DEEP_VALLEY = 3.0
_NORMAL_QUARTILE = 0.6745


def past_other_outliers(target: Target, mode: Mode) -> Iterator[tuple[Floats, Floats]]:
    """The family's further starts: the best of each set that fits the rows alike."""
    likelihood, units, x = target.likelihood, target.units, target.problem.x
    at = likelihood.predictors(mode.latent, mode.theta)
    starts = likelihood.family.further_starts(x, likelihood.y - at.eta, likelihood.auxiliary(at))
    if starts is None:
        return
    shifts, log_scales, others = starts
    latent, theta = (np.repeat(point, len(log_scales), axis=1) for point in (mode.latent, mode.theta))
    latent[units.coefficients] += shifts
    theta[0] += log_scales
    theta[1 : units.n_auxiliary] = others
    heights = target.log_density(latent, theta) - target.log_density(mode.latent, mode.theta)
    tried = [(np.zeros(len(x)), 0.0)]
    for number in np.argsort(-heights):
        if len(tried) > _MOST_CLIMBS or not heights[number] > -_HOPELESS - 0.1 * len(x):
            return
        moves, log_scale = x @ shifts[:, number] / np.exp(theta[0, number]), log_scales[number]
        if all(np.abs(moves - old).max() > 2 or abs(log_scale - old_scale) > 0.7 for old, old_scale in tried):
            tried.append((moves, log_scale))
            yield latent[:, [number]], theta[:, [number]]


def past_far_predictors(target: Target, mode: Mode) -> Iterator[tuple[Floats, Floats]]:
    """Rows with extreme predictors draw the line to themselves, and so never look like outliers. Fit the others."""
    likelihood, x = target.likelihood, target.problem.x
    if not likelihood.family.has_heavy_tails or not x.size:
        return
    distances = np.abs(x - np.median(x, axis=0)).max(axis=1)
    central = distances <= np.quantile(distances, 0.75)
    errors = (likelihood.y - likelihood.predictors(mode.latent, mode.theta).eta)[central]
    shift = np.linalg.lstsq(x[central], errors, rcond=1e-8)[0]
    scale = np.median(np.abs(errors - x[central] @ shift)) / _NORMAL_QUARTILE
    if scale > 0 and np.abs(x @ shift).max() > 3 * scale:
        latent, theta = mode.latent.copy(), mode.theta.copy()
        latent[target.units.coefficients] += shift
        theta[0], theta[1 : target.units.n_auxiliary] = np.log(scale), 0.0
        yield latent, theta


def have_valley_between(first: Mode, second: Mode) -> bool:
    target = first.approximation.expansion.target
    if not target.problem.family.has_heavy_tails:
        return False
    shares = np.linspace(0, 1, 17)
    heights = target.log_density(
        first.latent + shares * (second.latent - first.latent), first.theta + shares * (second.theta - first.theta)
    )
    return bool(heights.min() < min(heights[0], heights[-1]) - _DEEP_VALLEY)
