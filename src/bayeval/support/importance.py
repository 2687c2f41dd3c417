"""Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry, 2024) for many rows at once.

arviz-stats does this a row at a time, which takes ten times as long. The tests hold the two equal.
"""

import math

import numpy as np

from bayeval.support.arrays import Floats


def effective_count(log_weights: Floats) -> float:
    """Kish's: how many equal weights would be as precise. It is 0 if there is no weight at all."""
    with np.errstate(invalid="ignore"):
        weights = np.exp(log_weights - log_weights.max()).ravel()
    return float(np.nan_to_num(weights.sum() ** 2 / (weights @ weights)))


def smooth_weights(log_ratios: Floats) -> tuple[Floats, Floats]:
    """Unnormalised log weights for (rows, draws) `log_ratios`, and each row's Pareto k."""
    n_draws = log_ratios.shape[1]
    size = math.ceil(min(n_draws / 5, 3 * math.sqrt(n_draws)))
    with np.errstate(all="ignore"):  # rows with no tail to fit give NaN, and are settled at the end
        log_weights = log_ratios - log_ratios.max(axis=1, keepdims=True)
        log_weights[np.isposinf(log_ratios)] = 0.0
        top = np.argpartition(log_weights, -size - 1, axis=1)[:, -size - 1 :]
        top = np.take_along_axis(top, np.argsort(np.take_along_axis(log_weights, top, axis=1), axis=1), axis=1)
        largest = np.exp(np.take_along_axis(log_weights, top, axis=1))
        cutoff = largest[:, :1]
        k, scale = _fit_generalised_pareto(largest[:, 1:] - cutoff)
        quantiles = cutoff + scale * np.expm1(-k * np.log1p(-(np.arange(size) + 0.5) / size)) / k
        smoothed = np.minimum(np.log(quantiles), 0.0)
    fitted = np.isfinite(smoothed).all(axis=1) & np.isfinite(k[:, 0])
    log_weights[np.flatnonzero(fitted)[:, None], top[fitted, 1:]] = smoothed[fitted]
    # Ties leave no tail. The raw weights are then fine if many are near the largest, and useless if not.
    return log_weights, np.where(fitted, k[:, 0], np.where(largest.mean(axis=1) > 0.25, 0.0, np.inf))


def _fit_generalised_pareto(excesses: Floats) -> tuple[Floats, Floats]:
    """The shape and scale of each sorted row, as columns (Zhang and Stephens, 2009), with k shrunk towards 0.5."""
    size = excesses.shape[1]
    points = 30 + math.isqrt(size)
    quartile = excesses[:, [int(size / 4 + 0.5) - 1]]
    thetas = 1 / excesses[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-thetas[:, :, None] * excesses[:, None, :]).mean(axis=2)
    profile = size * (np.log(-thetas / shapes) - shapes - 1)
    weights = np.exp(profile - profile.max(axis=1, keepdims=True))
    theta = (weights * thetas).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    k = np.log1p(-theta * excesses).mean(axis=1, keepdims=True)
    return (size * k + 5) / (size + 10), -k / theta
