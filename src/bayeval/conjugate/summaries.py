"""Tables of conjugate priors and posteriors."""

from typing import Any

import numpy as np
import pandas as pd

from bayeval.conjugate import pairs
from bayeval.evaluation.smoothing import density_curve
from bayeval.prediction.from_arrays import read_outcome
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError


def summarize_beta(alpha: float, beta: float) -> pd.DataFrame:
    """The `mean`, `mode`, `var` and `sd` of a Beta. The mode is NaN where it is flat or peaks at both ends."""
    return summarize_beta_binomial(alpha, beta)


def summarize_gamma(shape: float, rate: float) -> pd.DataFrame:
    """The `mean`, `mode`, `var` and `sd` of a Gamma. With a shape of 1 or less the mode is 0."""
    return summarize_gamma_poisson(shape, rate)


def summarize_beta_binomial(alpha: float, beta: float, y: int | None = None, n: int | None = None) -> pd.DataFrame:
    """A Beta `prior`, and the `posterior` after `y` successes in `n` trials."""
    return _table(pairs.beta_binomial(alpha, beta, y, n))


def summarize_gamma_poisson(shape: float, rate: float, sum_y: int | None = None, n: int | None = None) -> pd.DataFrame:
    """A Gamma `prior`, and the `posterior` after `n` counts that add up to `sum_y`."""
    return _table(pairs.gamma_poisson(shape, rate, sum_y, n))


def summarize_normal_normal(
    mean: float, sd: float, sigma: float | None = None, y_bar: float | None = None, n: int | None = None
) -> pd.DataFrame:
    """A normal `prior`, and the `posterior` after `n` values with mean `y_bar` and known sd `sigma`."""
    return _table(pairs.normal_normal(mean, sd, sigma, y_bar, n))


def _table(pair: pairs.Pair) -> pd.DataFrame:
    rows = {
        name: part.parameters
        | {"mean": part.scipy.mean(), "mode": part.mode, "var": part.scipy.var(), "sd": part.scipy.std()}
        for name, part in (("prior", pair.prior), ("posterior", pair.posterior))
        if part is not None
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def sample_mode(x: Any) -> float:
    """Where the kernel density of a sample, such as posterior draws, is highest."""
    values = read_sample(x, "x")
    grid, density = density_curve(values, margin=3)
    return float(grid[density.argmax()] if np.ptp(values) else values[0])


def read_sample(given: Any, argument: str) -> Floats:
    values = read_outcome(np.atleast_1d(given), argument, labels=False)[0].to_numpy()
    if np.isnan(values).any():
        raise BayevalError(f"{argument} has {np.isnan(values).sum()} missing values. Drop them first.")
    return values
