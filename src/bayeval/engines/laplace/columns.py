"""The matrix that turns `latent` into the linear predictor, each part stored in the way that is quickest."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from bayeval.engines.problem import Problem
from bayeval.support.arrays import Floats

Matrix = Any  # an array or a SciPy sparse array

_FEWEST_COLUMNS_FOR_SPARSE = 40
_MOST_SPARSE_SHARE = 0.06


class FixedColumns:
    """The standardised predictors, as `values - shift`. Dummies are sparse only until they are centred."""

    def __init__(self, problem: Problem, dtype: DTypeLike = float) -> None:
        self.values: Matrix = problem.x
        self.shift: Floats | None = None
        if problem.x.shape[1] >= _FEWEST_COLUMNS_FOR_SPARSE:
            scaling = problem.model.scaling
            at_zero = -scaling.centres / scaling.sds
            is_zero = problem.x == at_zero
            if 1 - is_zero.mean() < _MOST_SPARSE_SHARE:
                from scipy import sparse

                shift = np.where(is_zero.mean(axis=0) > 0.5, -at_zero, 0.0)
                self.values, self.shift = sparse.csr_array(problem.x + shift), shift.astype(dtype)
        self.values = self.values.astype(dtype, copy=False)
        self._transposed = self.values.T

    def times(self, coefficients: Floats) -> Floats:
        eta = self.values @ coefficients
        if self.shift is not None:
            eta -= self.shift @ coefficients
        return eta

    def transposed_times(self, by_row: Floats) -> Floats:
        totals = self._transposed @ by_row
        if self.shift is not None:
            totals -= np.outer(self.shift, by_row.sum(axis=0))
        return totals

    def crossed_with(self, other: Matrix, weights: Floats) -> Floats:
        """`other.T @ diag(weights) @ x`."""
        products = other.T @ (self.values * weights[:, None])
        if self.shift is None:
            return products
        return products.toarray() - np.outer(other.T @ weights, self.shift)

    def information(self, weights: Floats) -> Floats:
        products = self.crossed_with(self.values, weights)
        if self.shift is None:
            return products
        return products - np.outer(self.shift, self.transposed_times(weights[:, None]))


def effect_columns(problem: Problem) -> Matrix:
    """All latent terms' columns as one sparse matrix, in the order of `latent`."""
    from scipy import sparse

    units, terms = problem.units, problem.model.design.latent_terms
    positions, values = [], []
    for number in units.term_order:
        rows, (n_levels, width) = problem.term_rows[number], terms[number].shape
        positions.append(
            units.effects[number].start - units.n_fixed + rows.codes[:, None] + n_levels * np.arange(width)
        )
        values.append(rows.z)
    by_row = np.hstack(values)
    starts = np.arange(len(by_row) + 1) * by_row.shape[1]
    shape = len(by_row), units.n_latent - units.n_fixed
    return sparse.csr_array((by_row.ravel(), np.hstack(positions).ravel(), starts), shape)
