"""The priors of a family's parameters, which are positive.

A normal, Student-t or Cauchy prior is folded at zero, and every prior is cut to the parameter's range.
"""

from dataclasses import replace

import numpy as np

from bayeval.model.families.contract import FamilyParameter
from bayeval.model.prior_table import PriorTable
from bayeval.model.priors import DIRICHLET, Prior
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, shown

_MOST_REDRAWS = 1000


def scalar_log_density(prior: Prior, values: Floats) -> Floats:
    """Up to a constant."""
    if prior.distribution == "exponential":
        return -values / prior.scale
    if prior.distribution == "gamma":
        return np.subtract(prior.df, 1) * np.log(values) - values / prior.scale
    if prior.distribution == "lognormal":
        return -(((np.log(values) - prior.location) / prior.scale) ** 2) / 2 - np.log(values)
    if prior.distribution == "beta":
        from scipy.special import xlog1py, xlogy

        return xlogy(np.subtract(prior.df, 1), values) + xlog1py(np.subtract(prior.scale, 1), -values)
    if prior == DIRICHLET:  # the family has its density
        return np.zeros_like(values)
    table = PriorTable.of([prior])
    return np.logaddexp(table.log_density(values), table.log_density(-values))


def in_units_of(prior: Prior, unit: float) -> Prior:
    """The prior of the parameter divided by `unit`."""
    if prior.distribution == "lognormal":
        return replace(prior, location=float(np.subtract(prior.location, np.log(unit))))
    return replace(prior, location=float(np.divide(prior.location, unit)), scale=float(np.divide(prior.scale, unit)))


def draw_scalar(parameter: FamilyParameter, prior: Prior, rng: np.random.Generator, size: int) -> Floats:
    """On the parameter's link scale. The prior is cut to the values that the parameter can take."""
    linked, missing = np.empty(size), np.arange(size)
    for _ in range(_MOST_REDRAWS):
        with np.errstate(divide="ignore", invalid="ignore"):
            linked[missing] = parameter.link(draw_positive(prior, rng, len(missing)))
        missing = np.flatnonzero(np.isnan(linked))
        if not len(missing):
            return linked
    raise BayevalError(f"The prior {prior} is almost wholly outside the range of {shown(parameter.name)}. Widen it.")


def draw_positive(prior: Prior, rng: np.random.Generator, size: int) -> Floats:
    if prior.distribution in ("exponential", "gamma"):
        return rng.gamma(prior.df, prior.scale, size)
    if prior.distribution == "lognormal":
        return rng.lognormal(prior.location, prior.scale, size)
    if prior.distribution == "beta":
        return rng.beta(prior.df, prior.scale, size).clip(1e-300, np.nextafter(1.0, 0.0))
    return np.abs(PriorTable.of([prior]).draw(rng, size)[:, 0])
