"""`Model`: everything an engine needs, frozen."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from bayeval.model.design import Design, Rows
from bayeval.model.families import Family
from bayeval.model.parameters import Parameters
from bayeval.model.prior_table import PriorTable, StatedPriors
from bayeval.model.priors import MAGNITUDE, Prior, normal
from bayeval.model.season_priors import wave_scales
from bayeval.support.arrays import Floats, Ints
from bayeval.support.caching import cached
from bayeval.support.errors import BayevalError, listing, shown

_LARGEST_OFFSET = 100.0
_SLOPE_PRIOR = normal(0, 1, autoscale=True)  # in a submodel


@dataclass(frozen=True)
class Scaling:
    """The centre and sd of each column, which give the priors their meaning. They are fixed once, from all rows."""

    centres: Floats
    sds: Floats
    constant: tuple[int, ...] = ()  # centred columns that are 0 but for rounding
    submodels: dict[str, Scaling] = field(default_factory=dict)

    @classmethod
    def of(cls, design: Design, rows: Rows) -> Scaling:
        submodels = {
            name: cls._of_columns(submodel.names, rows.submodel_x[name]) for name, submodel in design.submodels.items()
        }
        has_cutpoints = design.outcome.family.support.has_classes
        return replace(cls._of_columns(design.names, rows.x, has_cutpoints), submodels=submodels)

    @classmethod
    def _of_columns(cls, names: tuple[str, ...], x: Floats, has_cutpoints: bool = False) -> Scaling:
        has_intercept = names[:1] == ("Intercept",)
        centres, sds, constant = np.zeros(x.shape[1]), np.ones(x.shape[1]), []
        for position, column in enumerate(x.T):
            centres[position] = column.mean()
            if _varies(names[position], column):
                deviations = column - centres[position]
                sds[position] = np.sqrt(deviations @ deviations / (len(column) - 1))
            elif has_cutpoints or (position and has_intercept):
                constant.append(position)
        if not has_cutpoints:
            centres[: 1 if has_intercept else None] = 0.0  # without an intercept, centring would change the model
        return cls(centres, sds, tuple(constant))

    def standardise(self, x: Floats, out: Floats | None = None) -> Floats:
        standard = np.subtract(x, self.centres, out=out)
        standard /= self.sds
        standard[:, list(self.constant)] = 0.0
        return standard


def _varies(name: str, values: Floats) -> bool:
    """By more than rounding. Values that cannot be computed with are refused."""
    low, high = values.min(), values.max()
    size = max(-low, high)
    if not (size == 0 or 1 / MAGNITUDE < size < MAGNITUDE):
        raise BayevalError(
            f"{shown(name)} runs from {low:g} to {high:g}, too large or too small to compute with. Change its units."
        )
    return bool(high - low > 8 * np.finfo(float).eps * size)


def _autoscaled(prior: Prior, unit: float) -> Prior:
    return replace(prior, scale=float(np.multiply(prior.scale, unit)), autoscale=False) if prior.autoscale else prior


@dataclass(frozen=True)
class Model:
    design: Design
    rows: Rows
    scaling: Scaling
    stated_priors: StatedPriors
    prior_only: bool = False

    def __post_init__(self) -> None:
        y, label = self.rows.y, self.design.outcome.label
        if not self.family.is_location_scale and np.abs(self.rows.offset).max() > _LARGEST_OFFSET:
            raise BayevalError(
                f"The offset reaches {np.abs(self.rows.offset).max():g}, but it is added on the "
                f"{self.family.link.name} scale. For an exposure, write offset(log(exposure))."
            )
        if self.family.support.has_mass_at_zero and not (y.any() and _varies(label, y[y > 0])):
            raise BayevalError(
                f"The outcome {shown(label)} needs at least two different values above 0 in the rows used, or there "
                f"is no spread to model. For whether it is above 0, use I({label} > 0) with family='binomial'."
            )
        if not self.family.discrete and not _varies(label, y):
            raise BayevalError(
                f"The outcome {shown(label)} is constant: it is {y[0]:g} in all {len(y):,} rows used, so there is no "
                "spread to model. Check the column, or add rows."
            )

    @property
    def family(self) -> Family:
        return self.design.outcome.family

    @property
    def has_adjustable_scalars(self) -> bool:
        """Whether `prior_aux` applies to anything."""
        return bool(self.hyperparameter_units) or any(parameter.stands_alone for parameter in self.family.parameters)

    @cached
    def parameters(self) -> Parameters:
        return Parameters.of(self.design)

    @cached
    def outcome_sd(self) -> float:
        """The unit of the linear predictor, which autoscaling multiplies by."""
        return 1.0 if self.family.rescaling is None else self.family.rescaling.unit(self.rows.y)

    @cached
    def outcome_centre(self) -> float:
        """Where the outcome's units put the intercept."""
        return 0.0 if self.family.rescaling is None else self.family.rescaling.centre(self.rows.y, self.rows.offset)

    @cached
    def coefficient_priors(self) -> PriorTable:
        """After autoscaling, in the data's units. The intercept's applies with the predictors at their centres."""
        stated = self.stated_priors
        table = PriorTable.of(stated.coefficients)
        autoscaled = np.array([prior.autoscale for prior in stated.coefficients], dtype=bool)
        if stated.intercept_at_mean:
            table.location[0] = self.outcome_centre
        for numbers in stated.shrunk_waves:
            table.scale[list(numbers)] = self._wave_scales(numbers)
        return replace(table, scale=table.scale * np.where(autoscaled, self.outcome_sd / self.scaling.sds, 1.0))

    def _wave_scales(self, numbers: dict[int, int]) -> Floats:
        rows, columns, telling = self.rows, list(numbers), self.family.telling_rows(self.rows.y)
        eta = self.family.rough_eta(rows.y, rows.trials) - rows.offset
        covariances = (telling * (eta - eta[telling].mean()) @ rows.x)[columns] / telling.sum()
        sizes = np.abs(covariances) / (self.scaling.sds[columns] * self.outcome_sd)
        return wave_scales(np.array(list(numbers.values())), sizes)

    @cached
    def auxiliary_units(self) -> tuple[float, ...]:
        return tuple(self.outcome_sd if parameter.in_outcome_units else 1.0 for parameter in self.family.parameters)

    @cached
    def auxiliary_priors(self) -> tuple[Prior, ...]:
        """After autoscaling. Under a submodel they apply with its predictors at their centres."""
        return tuple(map(_autoscaled, self.stated_priors.auxiliary, self.auxiliary_units))

    @cached
    def hyperparameter_units(self) -> dict[str, float]:
        """Of those that have priors of their own."""
        sds = {name for term in self.design.latent_terms for name in term.hyperparameter_names[: term.n_sds]}
        return {name: self.outcome_sd if name in sds else 1.0 for name in self.stated_priors.hyperparameters}

    @cached
    def hyperparameter_priors(self) -> dict[str, Prior]:
        """After autoscaling."""
        stated = self.stated_priors.hyperparameters
        return {name: _autoscaled(stated[name], unit) for name, unit in self.hyperparameter_units.items()}

    def priors_by_name(self) -> dict[str, tuple[Prior, Prior]]:
        """Each one as stated, and after autoscaling. A parameter with a submodel is followed by its slopes."""
        stated, table = self.stated_priors, self.coefficient_priors
        priors = {}
        for position, (name, prior) in enumerate(zip(self.design.names, stated.coefficients, strict=True)):
            location, scale = float(table.location[position]), float(table.scale[position])
            priors[name] = prior, replace(prior, location=location, scale=scale, autoscale=False)
        for position, name in enumerate(self.family.parameter_names):
            priors[name] = stated.auxiliary[position], self.auxiliary_priors[position]
            if name in self.design.submodels:
                slopes = zip(self.design.submodels[name].names[1:], self.scaling.submodels[name].sds[1:], strict=True)
                priors |= {
                    f"{name}_{column}": (_SLOPE_PRIOR, _autoscaled(_SLOPE_PRIOR, 1 / sd)) for column, sd in slopes
                }
        for name, prior in stated.hyperparameters.items():
            priors[name] = prior, self.hyperparameter_priors[name]
        return priors

    def on_rows(self, positions: Ints) -> Model:
        """For a refit: the predictors keep their scaling, and whatever comes from the outcome is worked out anew."""
        return replace(self, rows=self.rows.take(positions))

    def require_distinct_names(self) -> None:
        repeated = [name for name, count in Counter(self.parameters.names).items() if count > 1]
        if repeated:
            raise BayevalError(f"{listing(repeated)} is the name of a parameter. Rename that column.")
