"""A model's rows and priors in standard units, which is what the engines sample."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeval.engines.anchoring import units_of
from bayeval.engines.merging import can_merge, merged, without_repeats
from bayeval.engines.units import Units
from bayeval.model.design import Rows
from bayeval.model.families import Family
from bayeval.model.latent import TermRows
from bayeval.model.prior_table import PriorTable
from bayeval.model.priors import Prior
from bayeval.model.specification import Model
from bayeval.support.arrays import Floats, triangular_factor
from bayeval.support.caching import cached


@dataclass(frozen=True)
class Problem:
    model: Model
    units: Units
    priors: PriorTable  # of the fixed part of `latent`
    auxiliary_priors: list[Prior]
    columns: Floats  # x, then y: one array, so that least squares needs no copy
    trials: Floats
    offset: Floats
    term_rows: tuple[TermRows, ...]
    submodel_x: dict[str, Floats]  # without their intercepts, which are in `theta`
    unmerged: Rows | None  # where rows with the same predictors are merged, and `y` and `trials` are their sums
    log_jacobian: float  # of rescaling the outcome

    @classmethod
    def of(cls, model: Model, rows: Rows | None = None) -> Problem:
        """For the model's own rows, of which `prior_PD` leaves none, or for other `rows` under the same priors."""
        if rows is None:
            rows = model.rows.take(np.arange(0)) if model.prior_only else model.rows
        units, unmerged, log_jacobian = units_of(model), None, 0.0
        model, rescaling = units.model, model.family.rescaling
        if can_merge(model.family, rows):
            unmerged, rows = rows, merged(rows)
        elif model.family.counts_repeats and not rows.submodel_x:
            rows = without_repeats(rows)
        columns = np.empty((len(rows), len(model.design.names) + 1), order="F")
        model.scaling.standardise(rows.x, out=columns[:, :-1])
        columns[:, -1], offset = rows.y, rows.offset
        if rescaling is not None:
            columns[:, -1], log_jacobian = rescaling.apply(rows.y, offset, units.outcome_centre, model.outcome_sd)
            offset = np.zeros(len(rows))
        submodel_x = {name: model.scaling.submodels[name].standardise(x)[:, 1:] for name, x in rows.submodel_x.items()}
        priors = units.fixed_priors(), units.auxiliary_priors()
        return cls(
            model, units, *priors, columns, rows.trials, offset, rows.term_rows, submodel_x, unmerged, log_jacobian
        )

    @property
    def family(self) -> Family:
        """That of the rescaled outcome."""
        return self.model.family.rescaled

    @property
    def x(self) -> Floats:
        return self.columns[:, :-1]

    @property
    def y(self) -> Floats:
        return self.columns[:, -1]

    @property
    def is_quadratic(self) -> bool:
        """Whether the log-likelihood is exactly a quadratic in `latent`, over sigma squared."""
        return self.family.has_normal_noise and not self.submodel_x

    @property
    def has_other_noise_in_time(self) -> bool:
        """Whether time terms sit beside noise that is added to them, but is not normal with one sigma."""
        return self.model.design.has_time_terms and self.family.is_location_scale and not self.is_quadratic

    @cached
    def factor(self) -> Floats:
        """The triangular factor of `columns`: all that a quadratic likelihood needs of the rows."""
        return triangular_factor(self.columns)

    @cached
    def outcome_counts(self) -> tuple[Floats, Floats]:
        """The distinct outcomes before merging and how often each occurs, where the normaliser needs them."""
        y = self.unmerged.y if self.unmerged is not None and self.family.parameters else np.empty(0)
        values, counts = np.unique(y, return_counts=True)
        return values, counts.astype(float)
