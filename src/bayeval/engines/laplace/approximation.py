"""The normal approximation of `latent` at any `theta`, and the marginal density of `theta` that it implies."""

from __future__ import annotations

import numpy as np

from bayeval.engines.laplace.columns import Matrix
from bayeval.engines.laplace.conditional import Conditional
from bayeval.engines.laplace.expansion import Expansion
from bayeval.engines.laplace.priors import LatentPrecision
from bayeval.engines.laplace.roots import DenseRoot, RescaledRoot, Root, SparseRoot, StackedRoot
from bayeval.engines.laplace.target import finite_or_lowest
from bayeval.support.arrays import Floats, Ints, column_dots
from bayeval.support.caching import cached

_LARGEST_STACKED = 160
_STACK_CELLS = 2**18
_RIDGE = 1e-14  # of the information, so that rounding cannot leave collinear columns without a root


class Approximation:
    """Makes the `Conditional` of one expansion at any `theta`.

    A small inner block is factored afresh for each. A large one is factored once, at the expansion's own `theta`, and
    rescaled by its diagonal.
    """

    def __init__(self, expansion: Expansion) -> None:
        self.expansion, self.priors = expansion, expansion.target.priors
        is_small = expansion.n_inner <= _LARGEST_STACKED
        self.is_stacked = is_small and (expansion.outer is None or expansion.outer.can_reduce_many)
        self._first_outer = len(self.priors.terms) - len(expansion.target.units.outer_terms)
        self._offset = (expansion.origin - self.priors.location)[: expansion.n_inner]
        self._diagonal: Matrix = expansion.inner.diagonal()[:, None]

    def given(self, theta: Floats, precision: LatentPrecision) -> Conditional:
        if self.is_stacked and len(theta):
            return self._stacked(theta, precision)[0]
        return self._rescaled(theta, precision)

    def exactly_given(self, theta: Floats, precision: LatentPrecision) -> tuple[Conditional, Floats]:
        """With what the quadratic and the prior gain from the origin to the mean. A large block takes one `theta`."""
        return self._stacked(theta, precision) if self.is_stacked else self._single(theta, precision)

    def log_marginal(self, theta: Floats) -> Floats:
        """The log density of `theta` with `latent` integrated out: exact for a Gaussian, and otherwise Laplace's."""
        step = self.points_at_once
        return np.concatenate([self._log_marginal(theta[:, at : at + step]) for at in range(0, theta.shape[1], step)])

    @property
    def points_at_once(self) -> int:
        expansion = self.expansion
        cells = expansion.n_inner**2 + (0 if expansion.outer is None else expansion.outer.cells)
        cells += 0 if expansion.target.problem.is_quadratic else len(expansion.target.problem.y)
        return max(_STACK_CELLS // cells, 8) if self.is_stacked else 1

    def _log_marginal(self, theta: Floats) -> Floats:
        precision, density = self.priors.precision(theta)
        conditional, gain = self.exactly_given(theta, precision)
        density += self._log_likelihood_at_centre(theta, conditional.weight) - conditional.weight * self.expansion.drop
        density -= self._offset[: len(precision.fixed), 0] ** 2 @ precision.fixed / 2
        return finite_or_lowest(density + gain + conditional.log_jacobian)

    def _log_likelihood_at_centre(self, theta: Floats, weight: Floats) -> Floats:
        target = self.expansion.target
        if target.problem.is_quadratic:
            return -len(target.problem.y) * theta[0] - weight * self._half_sum_of_squares
        if not target.units.n_auxiliary:
            return self._fixed_log_likelihood
        return target.log_likelihood(np.repeat(self.expansion.centre, theta.shape[1], axis=1), theta)

    @cached
    def _half_sum_of_squares(self) -> float:
        expansion, likelihood = self.expansion, self.expansion.target.likelihood
        errors = (likelihood.y - likelihood.predictors(expansion.centre, expansion.theta).eta)[:, 0]
        return float(errors @ errors / np.exp(2 * expansion.theta[0, 0]) / 2)

    @cached
    def _fixed_log_likelihood(self) -> Floats:
        return self.expansion.target.log_likelihood(self.expansion.centre, self.expansion.theta)

    def _stacked(self, theta: Floats, precision: LatentPrecision) -> tuple[Conditional, Floats]:
        expansion, size = self.expansion, self.expansion.n_inner
        weight = expansion.weight(theta)
        matrices = expansion.inner[:, :, None] * weight
        rows, columns, values = self._prior_entries(precision)
        matrices[rows, columns] += values
        np.einsum("aas->as", matrices)[:] += _RIDGE * weight * self._diagonal
        score, gain, outer = self._inner_score(weight, precision), np.zeros(len(weight)), None
        if expansion.outer is not None:
            outer = expansion.outer.root(weight, precision.terms[self._first_outer :])
            reductions = expansion.outer.reductions(outer)
            reductions *= weight**2
            matrices -= reductions[:size, :size]
            score -= reductions[:size, size]
            gain = reductions[size, size] / 2
        inner = StackedRoot(matrices)
        mean = inner.solve(score)
        return Conditional(expansion, weight, mean, inner, outer), gain + column_dots(score, mean) / 2

    def _single(self, theta: Floats, precision: LatentPrecision) -> tuple[Conditional, Floats]:
        expansion, block = self.expansion, self.expansion.outer
        weight = expansion.weight(theta)
        matrix = self._with_prior(weight[0], precision)
        score, gain, outer = self._inner_score(weight, precision), np.zeros(1), None
        if block is not None:
            outer = block.root(weight, precision.terms[self._first_outer :])
            matrix = matrix - weight[0] ** 2 * block.reduction(outer)
            outer_mean = outer.solve(weight * block.score)
            score -= weight * (block.coupling_transposed @ outer_mean)
            gain = weight * column_dots(block.score, outer_mean) / 2
        inner = DenseRoot(matrix) if isinstance(matrix, np.ndarray) else SparseRoot(matrix)
        mean = inner.solve(score)
        return Conditional(expansion, weight, mean, inner, outer), gain + column_dots(score, mean) / 2

    def _with_prior(self, weight: float, precision: LatentPrecision) -> Matrix:
        matrix = weight * self.expansion.inner
        rows, columns, values = self._prior_entries(precision)
        values = values[:, 0] + _RIDGE * weight * self._diagonal[rows, 0] * (rows == columns)
        if isinstance(matrix, np.ndarray):
            matrix[rows, columns] += values
            return matrix
        return matrix + type(matrix)((values, (rows, columns)), matrix.shape)

    @cached
    def _reference(self) -> tuple[Conditional, Floats, Floats]:
        """The conditional at the expansion's own `theta`, its diagonal, and the prior's part of that."""
        theta = self.expansion.theta
        precision = self.priors.precision(theta)[0]
        conditional = self._single(theta, precision)[0]
        prior = self._prior_diagonal(precision)
        return conditional, self._data_diagonal(conditional.weight, conditional.outer) + prior, prior

    def _rescaled(self, theta: Floats, precision: LatentPrecision) -> Conditional:
        expansion, block, size = self.expansion, self.expansion.outer, self.expansion.n_inner
        reference, reference_diagonal, reference_prior = self._reference
        weight = expansion.weight(theta)
        if not len(theta):
            return Conditional(expansion, weight, reference.inner_mean * weight, reference.inner, None)
        outer = None if block is None else block.root(weight, precision.terms[self._first_outer :])
        from_data, from_prior = self._data_diagonal(weight, outer), self._prior_diagonal(precision)
        inner = RescaledRoot(reference.inner, np.sqrt(reference_diagonal / (from_data + from_prior)))

        # One Newton step from the reference's mean, shrunk first as a tighter prior would shrink it.
        shrinkage = np.minimum((from_data + reference_prior) / (from_data + from_prior), 1.0)
        deviations = (reference.inner_mean + self._offset) * shrinkage
        guess = deviations - self._offset
        score = weight * (expansion.score[:size] - expansion.inner @ guess)
        score -= LatentPrecision(
            precision.fixed, precision.terms[: self._first_outer], precision.places[: self._first_outer]
        ).times(deviations)
        if block is not None and outer is not None:
            score -= weight**2 * (block.coupling_transposed @ outer.solve(block.score - block.coupling @ guess))
        return Conditional(expansion, weight, guess + inner.solve(score), inner, outer)

    def _inner_score(self, weight: Floats, precision: LatentPrecision) -> Floats:
        score, n_fixed = self.expansion.score[: self.expansion.n_inner] * weight, len(precision.fixed)
        score[:n_fixed] -= precision.fixed * self._offset[:n_fixed]
        return score

    def _prior_entries(self, precision: LatentPrecision) -> tuple[Ints, Ints, Floats]:
        positions = np.arange(len(precision.fixed))
        parts = [(positions, positions, precision.fixed)]
        for term, place in zip(precision.terms[: self._first_outer], precision.places, strict=False):
            rows, columns, values = term.entries()
            parts.append((rows + place.start, columns + place.start, values))
        return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))  # type: ignore[return-value]

    def _prior_diagonal(self, precision: LatentPrecision) -> Floats:
        rows, columns, values = self._prior_entries(precision)
        diagonal = np.zeros((self.expansion.n_inner, values.shape[1]))
        diagonal[rows[rows == columns]] = values[rows == columns]
        return diagonal

    def _data_diagonal(self, weight: Floats, outer: Root | None) -> Floats:
        diagonal, block = self._diagonal * weight, self.expansion.outer
        if block is None:
            return diagonal
        reduced = diagonal - weight**2 * block.diagonal_reductions(outer)  # type: ignore[arg-type, operator]
        return np.maximum(reduced, diagonal * _RIDGE)
