"""The conditional of a model whose inner block is too large to factor at every `theta`.

It is factored once, and rescaled by its diagonal. That suits large terms, whose sds are well known. Small terms, whose
sds are not, form a head with the coefficients, which is still factored afresh.
"""

from __future__ import annotations

import numpy as np

from bayeval.engines.laplace.conditional import Conditional
from bayeval.engines.laplace.priors import LatentPrecision
from bayeval.engines.laplace.roots import (
    DenseRoot,
    JoinedRoot,
    RescaledRoot,
    Root,
    SparseRoot,
    StackedRoot,
    shared_root,
)
from bayeval.support.arrays import Floats


class Frozen:
    def __init__(self, reference: Conditional, n_inner_terms: int, largest_head: int) -> None:
        """`reference` is exact, at its expansion's own `theta`."""
        self.reference, self.expansion, self.n_inner_terms = reference, reference.expansion, n_inner_terms
        priors = self.expansion.target.priors
        precision = priors.precision(self.expansion.theta)[0].first(n_inner_terms)
        self._offset = (self.expansion.origin - priors.location)[: self.expansion.n_inner]
        self._information = self.expansion.inner.diagonal()[:, None]
        self._prior_diagonal = self._diagonal_of(precision)
        self._diagonal = self._data_diagonal(reference.weight, reference.outer) + self._prior_diagonal

        self._shared = reference.inner
        self._head_terms = sum(place.stop <= largest_head for place in precision.places[:-1])
        if self._head_terms:
            assert isinstance(reference.inner, DenseRoot | SparseRoot)
            matrix, size = reference.inner.precision, precision.places[self._head_terms - 1].stop
            columns = matrix[:, :size] @ np.eye(size)
            self._shared = shared_root(matrix[size:, size:])
            self._drift = self._shared.solve(columns[size:])
            self._head_information = columns[:size] - columns[size:].T @ self._drift
            rows, places, values = precision.first(self._head_terms).entries()
            self._head_information[rows, places] -= values[:, 0]

    def given(self, theta: Floats, precision: LatentPrecision) -> Conditional:
        expansion, block = self.expansion, self.expansion.outer
        weight = expansion.weight(theta)
        if not len(theta):
            return Conditional(expansion, weight, self.reference.inner_mean * weight, self.reference.inner, None)
        outer = None if block is None else block.root(weight, precision.terms[self.n_inner_terms :])
        precision = precision.first(self.n_inner_terms)
        from_data = self._data_diagonal(weight, outer)
        diagonal = from_data + self._diagonal_of(precision)
        inner = self._root(weight, precision, np.sqrt(self._diagonal / diagonal))

        # One Newton step from the reference's mean, shrunk first as a tighter prior would shrink it.
        shrinkage = np.minimum((from_data + self._prior_diagonal) / diagonal, 1.0)
        deviations = (self.reference.inner_mean + self._offset) * shrinkage
        guess = deviations - self._offset
        score = weight * (expansion.score[: expansion.n_inner] - expansion.inner @ guess) - precision.times(deviations)
        if block is not None and outer is not None:
            score -= weight**2 * (block.coupling_transposed @ outer.solve(block.score - block.coupling @ guess))
        return Conditional(expansion, weight, guess + inner.solve(score), inner, outer)

    def _root(self, weight: Floats, precision: LatentPrecision, factors: Floats) -> Root:
        if not self._head_terms:
            return RescaledRoot(self._shared, factors)
        head = self._head_information[:, :, None] * weight
        rows, columns, values = precision.first(self._head_terms).entries()
        head[rows, columns] += values
        return JoinedRoot(StackedRoot(head), RescaledRoot(self._shared, factors[len(head) :]), self._drift)

    def _diagonal_of(self, precision: LatentPrecision) -> Floats:
        rows, columns, values = precision.entries()
        diagonal = np.zeros((self.expansion.n_inner, values.shape[1]))
        diagonal[rows[rows == columns]] = values[rows == columns]
        return diagonal

    def _data_diagonal(self, weight: Floats, outer: Root | None) -> Floats:
        diagonal, block = self._information * weight, self.expansion.outer
        if block is None:
            return diagonal
        return np.maximum(diagonal - weight**2 * block.diagonal_reductions(outer), 1e-14 * diagonal)
