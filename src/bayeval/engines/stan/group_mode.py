"""A rough fit of a model with group terms, by penalised Newton steps and EM. It only sets Stan's coordinates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from bayeval.engines.mode import climb, newton_step
from bayeval.engines.problem import Problem
from bayeval.support.arrays import Floats

Sparse = Any


@dataclass(frozen=True)
class Term:
    """A group term's place in the vector of all coefficients, where it runs effect by effect."""

    number: int  # in the formula
    n_effects: int
    n_levels: int
    place: slice

    def blocks(self, matrix: Sparse) -> Floats:
        """Each level's own (effects, effects) block of a square matrix over all coefficients."""
        own, levels = matrix[self.place, self.place], self.n_levels
        blocks = np.empty((levels, self.n_effects, self.n_effects))
        for first in range(self.n_effects):
            for second in range(first + 1):
                diagonal = own.diagonal((first - second) * levels)[second * levels : (second + 1) * levels]
                blocks[:, first, second] = blocks[:, second, first] = diagonal
        return blocks

    def from_blocks(self, blocks: Floats) -> Sparse:
        """The inverse of `blocks`, over this term's coefficients alone."""
        size = self.n_effects * self.n_levels
        positions = np.arange(size).reshape(self.n_effects, self.n_levels).T
        values, rows, columns = np.broadcast_arrays(blocks, positions[:, :, None], positions[:, None, :])
        return sparse.csr_array((values.ravel(), (rows.ravel(), columns.ravel())), shape=(size, size))


class GroupMode:
    """Holds the coefficients and group effects, the covariances and the auxiliary parameter while they settle."""

    def __init__(self, problem: Problem, *, from_prior: bool = False) -> None:
        self.problem = problem
        self.terms, self.matrix = _stack_columns(problem)
        self.point = np.zeros(self.matrix.shape[1])
        self.log_auxiliary, self.log_auxiliary_sd = 0.0, 1.0
        self.covariances = [np.diag(1 / np.maximum(self._mean_squares(term), 1e-12)) for term in self.terms]
        self.informed_levels = [np.ones(term.n_effects) for term in self.terms]
        size, priors = problem.n_coefficients, problem.priors
        self.point[:size] = priors.location
        if from_prior:
            self._newton()
        else:
            eta = problem.family.rough_link(problem.y, problem.trials)
            self._newton(eta, np.minimum(priors.scale**-2, 1e-3))
        for _ in range(30):
            before = self._log_spreads()
            self._update_covariances()
            if problem.family.auxiliary:
                self._update_auxiliary()
            moved = self._newton()
            if moved < 1 and np.abs(self._log_spreads() - before).max() < 0.01:
                break

    @property
    def noise_variance(self) -> float:
        """What divides `information`: sigma squared for a Gaussian, else 1."""
        return 1.0 if self.problem.family.discrete else float(np.exp(2 * self.log_auxiliary))

    def _mean_squares(self, term: Term) -> Floats:
        return np.mean(self.problem.model.rows.groups[term.number].z ** 2, axis=0)

    def _log_spreads(self) -> Floats:
        return np.r_[self.log_auxiliary, *(0.5 * np.log(np.diag(covariance)) for covariance in self.covariances)]

    def _eta(self, point: Floats) -> Floats:
        return self.matrix @ point + self.problem.offset

    def _kernel(self, eta: Floats, log_auxiliary: float) -> float:
        problem = self.problem
        return float(problem.family.total_kernel(problem.y, eta, np.exp([log_auxiliary]), problem.trials))

    def _newton(self, eta: Floats | None = None, precision: Floats | None = None) -> float:
        """One step, with the likelihood expanded about `eta`. Returns the gain in log density."""
        problem, size, is_start = self.problem, self.problem.n_coefficients, eta is not None
        eta = self._eta(self.point) if eta is None else eta
        precision = problem.priors.precision(self.point[:size]) if precision is None else precision
        slope, curvature = problem.family.slope_and_curvature(
            problem.y, eta, np.exp([self.log_auxiliary]), problem.trials
        )
        self.information = (self.matrix.T @ sparse.diags_array(curvature) @ self.matrix).tocsr()
        self.pull = self.matrix.T @ (slope + curvature * (eta - problem.offset))
        inverses = [
            term.from_blocks(np.linalg.inv(cov)) for term, cov in zip(self.terms, self.covariances, strict=True)
        ]
        self.penalty = sparse.block_diag([sparse.diags_array(precision), *inverses] if size else inverses, format="csr")
        location = np.r_[problem.priors.location, np.zeros(len(self.point) - size)]
        step = solve(self.information + self.penalty, self.pull + self.penalty @ location) - self.point
        if is_start:
            self.point += step
            return np.inf

        def density(point: Floats) -> float:
            return self._kernel(self._eta(point), self.log_auxiliary) - 0.5 * (point - location) @ (
                self.penalty @ (point - location)
            )

        before = density(self.point)
        self.point, after = climb(density, self.point, before, step)
        return after - before

    def _update_covariances(self) -> None:
        """EM, ignoring how the terms overlap, with one imaginary group that keeps a variance from collapsing."""
        self.fitted_effects = 0.0
        for position, term in enumerate(self.terms):
            blocks, covariance = term.blocks(self.information), self.covariances[position]
            uncertainty = np.linalg.inv(blocks + np.linalg.inv(covariance))
            effects = self.point[term.place].reshape(term.n_effects, -1)
            imaginary = np.diag(0.25 * self.noise_variance / np.maximum(self._mean_squares(term), 1e-12))
            total = effects @ effects.T + uncertainty.sum(axis=0) + imaginary
            self.covariances[position] = total / (term.n_levels + 1)
            reliability = np.clip(1 - np.einsum("jaa->ja", uncertainty) / np.diag(covariance), 0, 1)
            self.informed_levels[position] = (reliability**2).sum(axis=0)
            self.fitted_effects += float(np.einsum("jab,jba->", uncertainty, blocks))

    def _update_auxiliary(self) -> None:
        problem, eta = self.problem, self._eta(self.point)
        # Fitted effects use up a Gaussian's degrees of freedom.
        used = 0.0 if problem.family.discrete else min(self.fitted_effects + problem.n_coefficients, 0.9 * len(eta))

        def density(values: Floats) -> Floats:
            return (
                np.array([self._kernel(eta, value) for value in values])
                + problem.auxiliary_terms(values)
                + used * values
            )

        step, self.log_auxiliary_sd = newton_step(density, self.log_auxiliary)
        here = np.array([self.log_auxiliary])
        self.log_auxiliary = float(
            climb(lambda value: density(value)[0], here, density(here)[0], np.array([step]))[0][0]
        )


def solve(matrix: Sparse, right: Floats) -> Floats:
    """For a positive definite matrix whose last block is nearly diagonal: eliminating from the end keeps it sparse."""
    backwards = np.arange(matrix.shape[0])[::-1]
    steadied = (matrix + sparse.diags_array(1e-12 * matrix.diagonal())).tocsr()[backwards][:, backwards]
    return splu(steadied.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0.0).solve(right[::-1])[::-1]


def _stack_columns(problem: Problem) -> tuple[list[Term], Sparse]:
    """x and then the group columns as one sparse matrix, with the terms in order of size."""
    groupings, n_rows = problem.model.design.groupings, len(problem.y)
    terms, parts, start = [], [sparse.csr_array(problem.x)], problem.n_coefficients
    for number in sorted(range(len(groupings)), key=lambda number: len(groupings[number].levels)):
        rows, n_levels = problem.groups[number], len(groupings[number].levels)
        terms.append(Term(number, rows.z.shape[1], n_levels, slice(start, start := start + rows.z.shape[1] * n_levels)))
        parts += [sparse.csr_array((z, (np.arange(n_rows), rows.codes)), shape=(n_rows, n_levels)) for z in rows.z.T]
    return terms, sparse.hstack(parts, format="csr")
