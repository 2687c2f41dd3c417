"""Array types, and the numerical routines that several layers share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

LARGEST_WEIGHT_OF_A_ROUNDED_LOG = 1e4  # log(1 + x) takes a third of the time of log1p(x), and is off by 1e-16

_QR_BLOCK_CELLS = 8192
_RUN_OF_FACTORS, _FEWEST_CELLS_TO_MULTIPLY = 16, 8192


def triangular_factor(matrix: Floats) -> Floats:
    """The square R of a QR decomposition: `|matrix @ b|` equals `|R @ b|` for every b.

    Unlike the cross-product matrix it keeps full precision for nearly collinear columns.
    """
    n_rows, n_columns = matrix.shape
    block = max(_QR_BLOCK_CELLS // max(n_columns, 1), 8 * n_columns)
    if n_rows > 4 * block:  # factor blocks that fit the cache, then the stack of their factors
        factors = [np.linalg.qr(matrix[start : start + block], mode="r") for start in range(0, n_rows, block)]
        return triangular_factor(np.vstack(factors))
    square = np.zeros((n_columns, n_columns))
    square[: min(n_rows, n_columns)] = np.linalg.qr(matrix, mode="r")
    return square


def aliased_columns(factor: Floats, tolerance: float = 1e-10) -> Bools:
    """Which columns are combinations of earlier ones, as R's `lm` picks them, given their `triangular_factor`."""
    aliased = np.abs(np.diag(factor)) <= tolerance * np.linalg.norm(factor, axis=0)
    if not aliased.any():  # after one that is, the diagonal no longer tells
        return aliased
    basis = np.zeros_like(factor)
    for position, column in enumerate(factor.T):
        rest = column
        for _ in range(2):  # the second pass removes what rounding left of the first
            rest = rest - basis @ (rest @ basis)
        length = np.linalg.norm(rest)
        aliased[position] = length <= tolerance * np.linalg.norm(column)
        if not aliased[position]:
            basis[:, position] = rest / length
    return aliased


def collinear_columns(factor: Floats) -> Bools:
    """The aliased columns, and the earlier ones that they are combinations of."""
    involved = aliased_columns(factor)
    if involved.any():
        weights = np.linalg.lstsq(factor[:, ~involved], factor[:, involved])[0]
        involved[~involved] = (np.abs(weights) > 1e-7).any(axis=1)
    return involved


def log_mean_exp(values: Floats) -> Floats:
    """`log(mean(exp(values)))` along the last axis; several times faster than SciPy's general `logsumexp`."""
    peak = values.max(axis=-1, keepdims=True)
    peak[~np.isfinite(peak)] = 0.0
    shifted = values - peak
    with np.errstate(divide="ignore"):
        return np.log(np.exp(shifted, out=shifted).mean(axis=-1)) + peak[..., 0]


def column_dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("is,is->s", first, second)


def log1p_in_place(values: Floats, weight: float) -> Floats:
    """For a result that is multiplied by at most `weight`, and then added to numbers of ordinary size."""
    if weight > LARGEST_WEIGHT_OF_A_ROUNDED_LOG:
        return np.log1p(values, out=values)
    values += 1
    return np.log(values, out=values)


def sum_of_logs(values: Floats, weights: Floats) -> Floats:
    """`weights @ log(values)`, for (rows, draws) values that are all near 1 or on one side of it.

    A log costs ten products, so where most weights are 1 the rows are multiplied in runs, unless that overflows.
    """
    in_runs, others = len(values) - len(values) % _RUN_OF_FACTORS, weights != 1
    if in_runs and values.size >= _FEWEST_CELLS_TO_MULTIPLY and np.count_nonzero(others) < len(values) / 2:
        with np.errstate(over="ignore", under="ignore"):
            products = values[:in_runs].reshape(_RUN_OF_FACTORS, -1, values.shape[1]).prod(axis=0)
        factors = np.concatenate([products, values[in_runs:]])
        if factors.min() > np.finfo(factors.dtype).tiny * 1e8 and factors.max() < np.inf:
            total = np.log(factors).sum(axis=0, dtype=float)
            return total + (weights[others] - 1) @ np.log(values[others]) if others.any() else total
    return weights @ np.log(values)
