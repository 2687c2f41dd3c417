"""The density of a row in a period that was not fitted, with its path's steps integrated out.

Where the noise is small beside those steps, few simulated paths pass near the outcome, and their average is too low.
"""

from __future__ import annotations

import numpy as np

from bayeval.model.families import Family
from bayeval.model.families.contract import Auxiliary
from bayeval.support.arrays import Floats, log_mean_exp
from bayeval.support.importance import effective_count

_PAIRS = 16  # of importance samples for each draw
_FEWEST_EFFECTIVE_DRAWS = 30


def integrated_log_density(
    family: Family, y: Floats, trials: Floats, mean: Floats, sd: Floats, auxiliary: Auxiliary, rng: np.random.Generator
) -> float:
    """Of one row, given by draw the `mean` and `sd` of its normal linear predictor. NaN if a few draws carry it."""
    with np.errstate(all="ignore"):
        if family.has_normal_noise:
            by_draw = _normal_log_density(y, mean, np.hypot(sd, auxiliary[0]))
        else:
            by_draw = _by_importance(family, y, trials, mean, sd, auxiliary, rng)
        is_trusted = effective_count(by_draw) >= _FEWEST_EFFECTIVE_DRAWS
        return float(log_mean_exp(by_draw.reshape(1, -1))[0]) if is_trusted else np.nan


def _by_importance(
    family: Family, y: Floats, trials: Floats, mean: Floats, sd: Floats, auxiliary: Auxiliary, rng: np.random.Generator
) -> Floats:
    """Half of the samples follow the path, and half are Cauchy about the value that the outcome suggests."""
    centre, shape = family.rough_eta(y, trials), (_PAIRS, mean.size)
    scale = family.information(np.broadcast_to(centre, mean.shape), auxiliary, trials) ** -0.5
    eta = np.vstack([rng.normal(mean, sd, shape), centre + scale * rng.standard_cauchy(shape)])
    log_prior = _normal_log_density(eta, mean, sd)
    log_cauchy = -np.log(np.pi * scale) - np.log1p(((eta - centre) / scale) ** 2)
    log_proposal = np.logaddexp(log_prior, log_cauchy) - np.log(2)
    log_likelihood = np.vstack([family.log_density(y, sample[None], auxiliary, trials) for sample in eta])
    log_weights = log_likelihood + log_prior - log_proposal
    return log_mean_exp(np.where(np.isnan(log_weights), -np.inf, log_weights).T)  # NaN where a mean overflows


def _normal_log_density(values: Floats, mean: Floats, sd: Floats) -> Floats:
    return -0.5 * ((values - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))
