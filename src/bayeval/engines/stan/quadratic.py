"""The likelihood's expansion at a mode as whole sparse matrices, from which Stan's coordinates are worked out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayeval.engines.laplace.climb import Mode
from bayeval.engines.laplace.columns import Matrix
from bayeval.engines.laplace.roots import SparseRoot
from bayeval.engines.laplace.target import Target
from bayeval.engines.stan.program_data import padded
from bayeval.model.latent import RepeatedBlocks
from bayeval.support.arrays import Floats


@dataclass(frozen=True)
class Term:
    """A group term's place in `latent`, and the prior precision of one group's effects."""

    number: int  # in the formula
    n_levels: int
    n_effects: int
    place: slice
    precision: Floats

    @property
    def n_pairs(self) -> int:
        return self.n_effects * (self.n_effects - 1) // 2

    def blocks(self, matrix: Matrix) -> Floats:
        """Each level's own (effects, effects) block of a square matrix over `latent`."""
        own, levels = matrix[self.place, self.place], self.n_levels
        blocks = np.empty((levels, self.n_effects, self.n_effects))
        for first in range(self.n_effects):
            for second in range(first + 1):
                diagonal = own.diagonal((first - second) * levels)[second * levels : (second + 1) * levels]
                blocks[:, first, second] = blocks[:, second, first] = diagonal
        return blocks

    def from_blocks(self, blocks: Floats) -> Matrix:
        """The inverse of `blocks`, over this term's effects alone."""
        size = self.n_effects * self.n_levels
        positions = np.arange(size).reshape(self.n_effects, self.n_levels).T
        values, rows, columns = np.broadcast_arrays(blocks, positions[:, :, None], positions[:, None, :])
        return sparse.csr_array((values.ravel(), (rows.ravel(), columns.ravel())), shape=(size, size))


class Quadratic:
    def __init__(self, target: Target, mode: Mode) -> None:
        problem, likelihood, units = target.problem, target.likelihood, target.units
        prior = target.priors.precision(mode.theta)[0]
        self.n_fixed, self.terms = units.n_fixed, []  # but the time terms, by size
        for number, place, precision in zip(units.term_order, prior.places, prior.terms, strict=True):
            if isinstance(precision, RepeatedBlocks):
                self.terms.append(Term(number, *target.priors.terms[number].shape, place, precision.block[..., 0]))
        fixed = sparse.csr_array(padded(problem, problem.x, units.coefficients))
        self.columns = sparse.hstack([fixed, likelihood.effects], format="csr")

        at = likelihood.predictors(mode.latent, mode.theta)
        by_row = likelihood.family.curvature(likelihood.y, at.eta, likelihood.auxiliary(at), likelihood.trials)
        self.information = (self.columns.T @ (self.columns * by_row)).tocsr()
        self.score_at_zero = likelihood.gradient(at)[:, 0] + self.information @ mode.latent[:, 0]

        fixed_precision = np.diag(prior.fixed[:, 0])
        slopes = slice(units.coefficients.stop, units.n_fixed)
        fixed_precision[slopes, slopes] += sparse.csr_array(mode.approximation.expansion.inner[slopes, slopes])
        parts = [sparse.csr_array(fixed_precision)]
        for rows, columns, values in (precision.entries() for precision in prior.terms):
            parts.append(sparse.csr_array((values[:, 0], (rows, columns))))
        self.precision = (self.information + sparse.block_diag(parts)).tocsr()

    def drift_and_spread(self) -> tuple[Floats, Floats]:
        """How the effects' mode falls as each coefficient rises, and a root of the coefficients' covariance."""
        size = self.n_fixed
        coupling = self.information[size:, :size].toarray()
        drift = solve(self.precision[size:, size:], coupling) if size else coupling
        variances, axes = np.linalg.eigh(self.precision[:size, :size].toarray() - coupling.T @ drift)
        return drift, axes / np.sqrt(np.maximum(variances, 1e-14 * variances.max(initial=0)))


def solve(matrix: Matrix, right: Floats) -> Floats:
    return SparseRoot(matrix + sparse.diags_array(1e-12 * matrix.diagonal())).solve(right)
