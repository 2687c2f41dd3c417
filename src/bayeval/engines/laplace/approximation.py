"""The normal approximation of `latent` at any `theta`, and the marginal density of `theta` that it implies."""

from __future__ import annotations

import math

import numpy as np

from bayeval.engines.laplace.columns import Matrix
from bayeval.engines.laplace.conditional import Conditional
from bayeval.engines.laplace.expansion import Expansion
from bayeval.engines.laplace.frozen import Frozen
from bayeval.engines.laplace.priors import LatentPrecision
from bayeval.engines.laplace.roots import Root, shared_root
from bayeval.engines.laplace.target import finite_or_lowest
from bayeval.support.arrays import Floats, column_dots
from bayeval.support.caching import cached

_LARGEST_STACKED = 160
_STACK_CELLS = 2**18
_RIDGE = 1e-14  # of the information, so that rounding cannot leave collinear columns without a root


class Approximation:
    """Makes the `Conditional` of one expansion at any `theta`.

    A small inner block is factored afresh for each. A large one is `Frozen`.
    """

    def __init__(self, expansion: Expansion) -> None:
        self.expansion, self.priors = expansion, expansion.target.priors
        self.layout = expansion.target.layout
        is_small = math.prod(self.layout.shape) <= _LARGEST_STACKED**2
        self.is_stacked = is_small and (expansion.outer is None or expansion.outer.can_reduce_many)
        self.first_outer = len(self.priors.terms) - len(expansion.target.units.outer_terms)
        self._offset = (expansion.origin - self.priors.location)[: expansion.n_inner]
        self._diagonal: Matrix = expansion.inner.diagonal()[:, None]

    def given(self, theta: Floats, precision: LatentPrecision) -> Conditional:
        if self.is_stacked and len(theta):
            return self._stacked(theta, precision)[0]
        return self._frozen.given(theta, precision)

    def inner_given(self, theta: Floats) -> tuple[Floats, Root]:
        """The mean and root of the inner block alone."""
        conditional = self.given(theta, self.priors.precision(theta)[0])
        return conditional.inner_mean, conditional.inner

    @cached
    def _frozen(self) -> Frozen:
        theta = self.expansion.theta
        return Frozen(self._single(theta, self.priors.precision(theta)[0])[0], self.first_outer, _LARGEST_STACKED)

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
        cells = math.prod(self.layout.shape) + (0 if expansion.outer is None else expansion.outer.cells)
        cells += 0 if expansion.target.problem.is_quadratic else len(expansion.target.problem.y)
        return max(_STACK_CELLS // cells, 8) if self.is_stacked else 1

    def _log_marginal(self, theta: Floats) -> Floats:
        precision, density = self.priors.precision(theta)
        conditional, gain = self.exactly_given(theta, precision)
        return self.with_likelihood(theta, precision, conditional.weight, density + gain + conditional.log_jacobian)

    def with_likelihood(self, theta: Floats, precision: LatentPrecision, weight: Floats, rest: Floats) -> Floats:
        """`rest` of the marginal density, with the likelihood and the prior at the origin."""
        density = self._log_likelihood_at_centre(theta, weight) - weight * self.expansion.drop
        density -= self._offset[: len(precision.fixed), 0] ** 2 @ precision.fixed / 2
        return finite_or_lowest(density + rest)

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
        expansion, layout, diagonal = self.expansion, self.layout, np.arange(self.expansion.n_inner)
        weight = expansion.weight(theta)
        matrices = layout.stored(expansion.inner)[:, :, None] * weight
        rows, columns, values = precision.first(self.first_outer).entries()
        matrices[rows, layout.positions(columns)] += values
        matrices[diagonal, layout.positions(diagonal)] += _RIDGE * weight * self._diagonal
        score, gain, outer = self.inner_score(weight, precision), np.zeros(len(weight)), None
        if expansion.outer is not None:
            outer = expansion.outer.root(weight, precision.terms[self.first_outer :])
            reductions = expansion.outer.reductions(outer)
            reductions *= weight**2
            matrices -= reductions[:-1, :-1]
            score -= reductions[:-1, -1]
            gain = reductions[-1, -1] / 2
        inner = layout.root(matrices)
        mean = inner.solve(score)
        return Conditional(expansion, weight, mean, inner, outer), gain + column_dots(score, mean) / 2

    def _single(self, theta: Floats, precision: LatentPrecision) -> tuple[Conditional, Floats]:
        expansion, block = self.expansion, self.expansion.outer
        weight = expansion.weight(theta)
        matrix = self._with_prior(weight[0], precision)
        score, gain, outer = self.inner_score(weight, precision), np.zeros(1), None
        if block is not None:
            outer = block.root(weight, precision.terms[self.first_outer :])
            matrix = matrix - weight[0] ** 2 * block.reduction(outer)
            outer_mean = outer.solve(weight * block.score)
            score -= weight * (block.coupling_transposed @ outer_mean)
            gain = weight * column_dots(block.score, outer_mean) / 2
        inner = shared_root(matrix)
        mean = inner.solve(score)
        return Conditional(expansion, weight, mean, inner, outer), gain + column_dots(score, mean) / 2

    def _with_prior(self, weight: float, precision: LatentPrecision) -> Matrix:
        matrix = weight * self.expansion.inner
        rows, columns, values = precision.first(self.first_outer).entries()
        values = values[:, 0] + _RIDGE * weight * self._diagonal[rows, 0] * (rows == columns)
        if isinstance(matrix, np.ndarray):
            matrix[rows, columns] += values
            return matrix
        return matrix + type(matrix)((values, (rows, columns)), matrix.shape)

    def inner_score(self, weight: Floats, precision: LatentPrecision) -> Floats:
        score, n_fixed = self.expansion.score[: self.expansion.n_inner] * weight, len(precision.fixed)
        score[:n_fixed] -= precision.fixed * self._offset[:n_fixed]
        return score
