"""Regressions that each pass through a different part of the rows, and treat the rest as outliers."""

import numpy as np

from bayeval.support.arrays import Floats
from bayeval.support.randomness import random_stream

NU = 2.0

_MOST_ROWS, _MOST_STARTS, _MOST_WORK = 1000, 32, 5_000_000
_STEPS = 15


def resistant_fits(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """(columns, fits) coefficients and each fit's scale, by the EM algorithm for Student-t noise with `NU`."""
    rng = random_stream(0)
    if len(y) > _MOST_ROWS:
        chosen = rng.choice(len(y), _MOST_ROWS, replace=False)
        x, y = x[chosen], y[chosen]
    count = int(np.clip(_MOST_WORK // (x.size * x.shape[1]), 4, _MOST_STARTS))
    weights = rng.standard_exponential((count, len(y))) ** 8  # so uneven that a few rows decide
    farthest = np.argsort(-np.abs(y))[: count // 4]
    weights[: len(farthest)] = 1 / (NU + y**2)
    weights[np.arange(len(farthest)), farthest] = 1000.0 * len(y)
    scales = None
    for _ in range(_STEPS):
        weighted = x.T * weights[:, None]
        products = weighted @ x
        products += 1e-12 * products.max(axis=(1, 2), keepdims=True) * np.eye(x.shape[1])
        coefficients = np.linalg.solve(products, (weighted @ y)[..., None])[..., 0]
        squares = (y - coefficients @ x.T) ** 2
        variances = np.median(squares, axis=1) if scales is None else np.mean(weights * squares, axis=1)
        scales = np.sqrt(variances) + 1e-9
        weights = (NU + 1) / (NU + squares / scales[:, None] ** 2)
    assert scales is not None
    return coefficients.T, scales
