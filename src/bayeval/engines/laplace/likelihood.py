"""The log-likelihood and its gradient, for many points at once. Arrays are (rows or parameters, points)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from bayeval.engines.laplace.columns import FixedColumns, Matrix, effect_columns
from bayeval.engines.problem import Problem
from bayeval.model.families.contract import Auxiliary
from bayeval.model.families.counts import MergeableFamily
from bayeval.support.arrays import Floats

_BLOCK_CELLS = 2**15  # three arrays of this size fit a core's cache
_ROWS_BLOCK_BYTES = 2**20  # smaller blocks would suit the cache, but their many calls keep other threads waiting
_FEWEST_CELLS_TO_INTERPOLATE = 100_000


@dataclass(frozen=True)
class Predictors:
    """The linear predictors of all rows, at each point."""

    eta: Floats
    theta: Floats
    submodels: dict[str, Floats]  # on their link scales
    intercept: Floats | None = None  # for a prior that it shares with the family's parameters


class Likelihood:
    def __init__(self, problem: Problem, dtype: DTypeLike = float) -> None:
        def column(values: Floats) -> Floats:
            return values.astype(dtype, copy=False)[:, None]

        self.problem, self.family, self.units, self.dtype = problem, problem.family, problem.units, dtype
        self.fixed = FixedColumns(problem, dtype)
        self.effects: Matrix = effect_columns(problem).astype(dtype, copy=False) if problem.term_rows else None
        self._effects_transposed = None if self.effects is None else self.effects.T
        self._submodel_x = {name: x.astype(dtype, copy=False) for name, x in problem.submodel_x.items()}
        self.y, self.trials = column(problem.y), column(problem.trials)
        self._offset = column(problem.offset) if problem.offset.any() else None

    def predictors(self, latent: Floats, theta: Floats) -> Predictors:
        units = self.units
        latent, theta = latent.astype(self.dtype, copy=False), theta.astype(self.dtype, copy=False)
        eta = self.fixed.times(latent[units.coefficients])
        if self.effects is not None:
            eta += self.effects @ latent[units.n_fixed :]
        if self._offset is not None:
            eta += self._offset
        submodels = {
            name: theta[self.family.parameter_names.index(name)] + x @ latent[units.slopes[name]]
            for name, x in self._submodel_x.items()
        }
        return Predictors(eta, theta, submodels, latent[0] if self.family.has_joint_prior else None)

    def auxiliary(self, at: Predictors, rows: slice = slice(None)) -> list[Floats]:
        return [
            parameter.link.inverse(at.submodels[parameter.name][rows] if parameter.name in at.submodels else linked)
            for parameter, linked in zip(self.family.parameters, at.theta, strict=False)
        ]

    def kernel(self, at: Predictors) -> Floats:
        """The log-likelihood, but for `normaliser`, and with any joint prior, which the gradient leaves out."""
        family, total = self.family, np.zeros(at.eta.shape[1])
        for _, arguments in self._blocks(at):
            if isinstance(family, MergeableFamily) and self.problem.unmerged is not None:
                total += family.total_kernel(*arguments)
            else:
                total += family.total_log_density(*arguments)
        if at.intercept is not None:
            total += family.joint_log_prior(at.intercept, self.auxiliary(at))
        return total

    def normaliser(self, theta: Floats) -> Floats:
        """What merged rows leave out of the kernel, as far as it depends on the family's parameters."""
        linked, n_values = theta[: self.units.n_auxiliary], len(self.problem.outcome_counts[0])
        if not n_values:
            return np.zeros(theta.shape[1])
        if len(linked) > 1 or n_values * linked.size < _FEWEST_CELLS_TO_INTERPOLATE:
            return self._normaliser(linked)
        # It is so smooth that this interpolant is exact to rounding, and it saves most of the gamma functions.
        middle = np.median(linked)
        interpolant = np.polynomial.Chebyshev.interpolate(
            lambda points: self._normaliser(points[None]), 24, [middle - 1, middle + 1]
        )
        is_far = np.abs(linked[0] - middle) > 1
        normaliser = interpolant(np.where(is_far, middle, linked[0]))
        normaliser[is_far] = self._normaliser(linked[:, is_far])
        return normaliser

    def constant(self) -> float:
        """What `kernel` and `normaliser` leave out."""
        family, rows = self.family, self.problem.unmerged
        if rows is None or family.parameters:
            return 0.0
        assert isinstance(family, MergeableFamily)
        return float(family.normaliser(rows.y, (), rows.trials).sum())

    def _normaliser(self, linked: Floats) -> Floats:
        assert isinstance(self.family, MergeableFamily)
        values, counts = self.problem.outcome_counts
        auxiliary = [parameter.link.inverse(row) for parameter, row in zip(self.family.parameters, linked, strict=True)]
        step, total = max(_BLOCK_CELLS // max(linked.shape[1], 1), 1), np.zeros(linked.shape[1])
        for start in range(0, len(values), step):
            block = slice(start, start + step)
            total += counts[block] @ self.family.normaliser(values[block, None], auxiliary, np.ones(1))
        return total

    def row_gradients(self, at: Predictors) -> tuple[Floats, dict[str, Floats]]:
        """In `eta`, and in each submodel's linear predictor."""
        in_eta, in_submodels = [], {name: np.empty_like(at.eta) for name in at.submodels}
        for rows, arguments in self._blocks(at):
            in_eta.append(self.family.gradient(*arguments))
            for name, gradient in in_submodels.items():
                gradient[rows] = self.family.parameter_gradient(name, *arguments)
        return in_eta[0] if len(in_eta) == 1 else np.vstack(in_eta), in_submodels

    def in_latent(self, in_eta: Floats, in_submodels: dict[str, Floats]) -> Floats:
        """The chain rule, from gradients by row."""
        parts = [self.fixed.transposed_times(in_eta)]
        parts += [x.T @ in_submodels[name] for name, x in self._submodel_x.items()]
        if self._effects_transposed is not None:
            parts.append(self._effects_transposed @ in_eta)
        return np.concatenate(parts)

    def gradient(self, at: Predictors) -> Floats:
        return self.in_latent(*self.row_gradients(at))

    def _blocks(self, at: Predictors) -> Iterator[tuple[slice, tuple[Floats, Floats, Auxiliary, Floats]]]:
        n_rows = len(at.eta)
        n_blocks = max(round(at.eta.nbytes / _ROWS_BLOCK_BYTES), 1)
        step = max(-(-n_rows // n_blocks), 1)
        for start in range(0, max(n_rows, 1), step):
            rows = slice(start, start + step)
            yield rows, (self.y[rows], at.eta[rows], self.auxiliary(at, rows), self.trials[rows])
