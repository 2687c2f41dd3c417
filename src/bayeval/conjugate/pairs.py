"""Each conjugate pair, described once as its prior, scaled likelihood and posterior."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeval.support.arguments import finite_number, positive_number, whole_number
from bayeval.support.errors import BayevalError


@dataclass(frozen=True)
class Distribution:
    symbol: str
    parameters: dict[str, float]  # those that a summary shows
    mode: float  # NaN where there is no single one
    scipy: Any


@dataclass(frozen=True)
class Pair:
    """Without data there is only the prior. Scaled to integrate to 1, a likelihood belongs to the prior's family."""

    prior: Distribution
    likelihood: Distribution | None = None
    posterior: Distribution | None = None


def beta_distribution(alpha: float, beta: float) -> Distribution:
    from scipy import stats

    alpha, beta = positive_number("alpha", alpha), positive_number("beta", beta)
    if min(alpha, beta) > 1:
        mode = (alpha - 1) / (alpha + beta - 2)
    elif max(alpha, beta) < 1 or alpha == beta:  # both ends, or flat
        mode = np.nan
    else:
        mode = float(alpha > beta)
    return Distribution("π", {"alpha": alpha, "beta": beta}, mode, stats.beta(alpha, beta))


def gamma_distribution(shape: float, rate: float) -> Distribution:
    from scipy import stats

    shape, rate = positive_number("shape", shape), positive_number("rate", rate)
    return Distribution(
        "λ", {"shape": shape, "rate": rate}, max(shape - 1, 0) / rate, stats.gamma(shape, scale=1 / rate)
    )


def normal_distribution(mean: float, sd: float) -> Distribution:
    from scipy import stats

    mean = finite_number("mean", mean)
    return Distribution("μ", {}, mean, stats.norm(mean, positive_number("sd", sd)))


def beta_binomial(alpha: float, beta: float, y: int | None, n: int | None) -> Pair:
    prior = beta_distribution(alpha, beta)
    if not _has_data(y=y, n=n):
        return Pair(prior)
    y, n = whole_number("y", y, least=0), whole_number("n", n, least=0)
    if y > n:
        raise BayevalError(f"y counts the successes in n trials, so y={y} cannot be above n={n}.")
    return Pair(prior, beta_distribution(y + 1, n - y + 1), beta_distribution(alpha + y, beta + n - y))


def gamma_poisson(shape: float, rate: float, sum_y: int | None, n: int | None) -> Pair:
    prior = gamma_distribution(shape, rate)
    if not _has_data(sum_y=sum_y, n=n):
        return Pair(prior)
    total, exposure = whole_number("sum_y", sum_y, least=0), positive_number("n", n)
    return Pair(prior, gamma_distribution(total + 1, exposure), gamma_distribution(shape + total, rate + exposure))


def normal_normal(mean: float, sd: float, sigma: float | None, y_bar: float | None, n: int | None) -> Pair:
    prior = normal_distribution(mean, sd)
    if y_bar is None and n is None:
        return Pair(prior)
    _has_data(sigma=sigma, y_bar=y_bar, n=n)
    y_bar, error = finite_number("y_bar", y_bar), positive_number("sigma", sigma) / np.sqrt(whole_number("n", n))
    weight = sd**2 / (sd**2 + error**2)
    posterior = normal_distribution(mean + weight * (y_bar - mean), error * np.sqrt(weight))
    return Pair(prior, normal_distribution(y_bar, error), posterior)


def _has_data(**data: float | None) -> bool:
    missing = [name for name, value in data.items() if value is None]
    if 0 < len(missing) < len(data):
        raise BayevalError(
            f"The data needs all of {', '.join(data)}, and {missing[0]} is missing. Give all, "
            "or none for the prior alone."
        )
    return not missing
