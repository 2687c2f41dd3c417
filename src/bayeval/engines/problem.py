"""A model in standard units, which is what the engines sample. It keeps an outcome near 1e9 or 1e-9 exact."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeval.model.design import GroupRows
from bayeval.model.families import Family
from bayeval.model.prior_table import PriorTable, auxiliary_log_density
from bayeval.model.priors import Prior
from bayeval.model.specification import Model
from bayeval.support.arrays import Floats, triangular_factor
from bayeval.support.workers import map_in_threads

_BLOCK_CELLS = 2**15  # three arrays of this size fit a core's cache
_TASK_CELLS = 2**19


@dataclass(frozen=True)
class GroupDraws:
    """One group term's draws in standard units, each array with draws last."""

    sds: Floats
    correlations: Floats
    effects: Floats  # (levels, effects, draws)


@dataclass(frozen=True)
class Problem:
    """Predictors are centred and scaled. So is a Gaussian outcome, less its offset.

    In a discrete family, rows with the same predictors are merged: `y` and `trials` are their sums.
    With `prior_PD` there are no rows.
    """

    model: Model
    columns: Floats  # x, then y: one array, so that least squares needs no copy
    trials: Floats
    offset: Floats
    groups: tuple[GroupRows, ...]
    outcome_centre: float

    @classmethod
    def of(cls, model: Model) -> Problem:
        rows = model.rows.take(np.arange(0)) if model.prior_only else model.rows
        y, offset, trials, centre = rows.y, rows.offset, rows.trials, 0.0
        if not model.family.discrete:
            centre = float(np.mean(model.rows.y - model.rows.offset)) if model.design.has_intercept else 0.0
            y, offset = (y - offset - centre) / model.outcome_sd, np.zeros(len(rows))
        elif len(rows):
            keys = [offset, *rows.x.T, *(key for group in rows.groups for key in (group.codes, *group.z.T))]
            order = np.lexsort(keys)
            starts = np.flatnonzero(np.r_[True, np.any([np.diff(key[order]) != 0 for key in keys], axis=0)])
            y, trials = np.add.reduceat(y[order], starts), np.add.reduceat(trials[order], starts)
            rows = rows.take(order[starts[trials > 0]])
            y, trials, offset = y[trials > 0], trials[trials > 0], rows.offset
        columns = np.empty((len(rows), rows.x.shape[1] + 1), order="F")
        np.subtract(rows.x, model.scaling.centres, out=columns[:, :-1])
        columns[:, :-1] /= model.scaling.sds
        columns[:, list(model.scaling.constant)] = 0.0
        columns[:, -1] = y
        return cls(model, columns, trials, offset, rows.groups, centre)

    @property
    def family(self) -> Family:
        return self.model.family

    @property
    def x(self) -> Floats:
        return self.columns[:, :-1]

    @property
    def y(self) -> Floats:
        return self.columns[:, -1]

    @property
    def n_coefficients(self) -> int:
        return self.x.shape[1]

    @cached_property
    def factor(self) -> Floats:
        """The triangular factor of `columns`: all that a Gaussian likelihood needs of the rows."""
        return triangular_factor(self.columns)

    @cached_property
    def outcome_counts(self) -> tuple[Floats, Floats]:
        """The distinct outcomes before merging and how often each occurs, where the normaliser needs them."""
        if not self.family.discrete:
            return np.zeros(1), np.array([float(len(self.y))])
        needed = self.family.auxiliary and not self.model.prior_only
        values, counts = np.unique(self.model.rows.y if needed else np.empty(0), return_counts=True)
        return values, counts.astype(float)

    @cached_property
    def priors(self) -> PriorTable:
        table, unit = self.model.coefficient_priors, self.model.outcome_sd / self.model.scaling.sds
        location = table.location.copy()
        location[:1] -= self.outcome_centre
        return replace(table, location=location / unit, scale=table.scale / unit)

    @cached_property
    def auxiliary_prior(self) -> Prior | None:
        prior, unit = self.model.auxiliary_prior, self.model.outcome_sd
        if prior is None:
            return None
        return replace(
            prior, location=float(np.divide(prior.location, unit)), scale=float(np.divide(prior.scale, unit))
        )

    def log_density(self, points: Floats, cores: int | None = 1) -> Floats:
        """The log posterior without group terms at each row of `points`: coefficients, then log(auxiliary) if any."""
        step = max(_TASK_CELLS // max(len(self.y), 1), 32)
        tasks = [points[start : start + step] for start in range(0, len(points), step)]
        with np.errstate(all="ignore"):
            density = np.concatenate(list(map_in_threads(self._log_likelihood, tasks, cores)))
            density += self.priors.log_density(points[:, : self.n_coefficients]).sum(axis=1)
            if self.family.auxiliary:
                density += self.auxiliary_terms(points[:, -1])
        return np.where(np.isfinite(density), density, -np.inf)

    def auxiliary_terms(self, log_auxiliary: Floats) -> Floats:
        """What the log posterior of log(auxiliary) has besides the kernel: the prior and the normaliser."""
        assert self.auxiliary_prior is not None
        normaliser, direct = np.empty(len(log_auxiliary)), np.ones(len(log_auxiliary), dtype=bool)
        if len(log_auxiliary) * len(self.outcome_counts[0]) > 100_000:
            # It is so smooth that this interpolant is exact to rounding, and it saves most of the gamma functions.
            middle = np.median(log_auxiliary)
            direct = np.abs(log_auxiliary - middle) > 1
            interpolant = np.polynomial.Chebyshev.interpolate(self._normaliser, 24, [middle - 1, middle + 1])
            normaliser[~direct] = interpolant(log_auxiliary[~direct])
        normaliser[direct] = self._normaliser(log_auxiliary[direct])
        return log_auxiliary + auxiliary_log_density(self.auxiliary_prior, np.exp(log_auxiliary)) + normaliser

    def _normaliser(self, log_auxiliary: Floats) -> Floats:
        (values, counts), auxiliary = self.outcome_counts, np.exp(log_auxiliary)[:, None]
        step, total = max(_TASK_CELLS // max(len(auxiliary), 1), 1), np.zeros(len(auxiliary))
        for start in range(0, len(values), step):
            block = slice(start, start + step)
            total += self.family.normaliser(values[block], auxiliary, np.ones(1)) @ counts[block]
        return total

    def _log_likelihood(self, points: Floats) -> Floats:
        n_rows = len(self.y)
        row_step = min(max(n_rows, 1), max(2048, _BLOCK_CELLS // len(points)))
        point_step = max(_BLOCK_CELLS // row_step, 1)
        has_offset = self.offset.any()
        total = np.zeros(len(points))
        with np.errstate(all="ignore"):  # a far proposal may overflow, and is then rejected
            auxiliary = np.exp(points[:, -1:]) if self.family.auxiliary else np.ones((len(points), 1))
            for first_row in range(0, n_rows, row_step):
                rows = slice(first_row, first_row + row_step)
                x, y, trials = self.x[rows].T, self.y[rows], self.trials[rows]
                for first in range(0, len(points), point_step):
                    block = slice(first, first + point_step)
                    eta = points[block, : self.n_coefficients] @ x
                    if has_offset:
                        eta += self.offset[rows]
                    total[block] += self.family.total_kernel(y, eta, auxiliary[block], trials)
        return total

    def in_data_units(self, coefficients: Floats, auxiliary: Floats, groups: Sequence[GroupDraws] = ()) -> Floats:
        """The (parameters, draws) matrix, from (draws, coefficients) and the rest in standard units."""
        model, places = self.model, self.model.parameters
        unit = model.outcome_sd
        values = np.empty((len(places.names), len(coefficients)))
        values[places.coefficients] = coefficients.T * (unit / model.scaling.sds)[:, None]
        if model.design.has_intercept:
            values[0] += self.outcome_centre - model.scaling.centres @ values[places.coefficients]
        values[places.auxiliary] = auxiliary * unit
        for place, group in zip(places.groups, groups, strict=True):
            values[place.sds] = group.sds * unit
            values[place.correlations] = group.correlations
            values[place.effects] = group.effects.reshape(-1, len(coefficients)) * unit
        return values
