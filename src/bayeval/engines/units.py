"""Standard units, in which the engines sample. They keep an outcome near 1e9 or 1e-9 exact.

Predictors are centred and scaled, and so is the outcome, where its family has a `rescaling`. An engine has two
arrays, each with draws last:

- `latent`: the coefficients, the slopes of any submodels, then the latent terms' effects, in `term_order`;
- `theta`: the family's parameters on their link scales, then each latent term's hyperparameters.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from bayeval.model.families.contract import FamilyParameter
from bayeval.model.latent import LatentTerm
from bayeval.model.prior_table import PriorTable, StatedPriors
from bayeval.model.priors import Prior
from bayeval.model.scalar_priors import in_units_of
from bayeval.model.specification import Model
from bayeval.support.arrays import Floats


def consecutive(start: int, sizes: Iterable[int]) -> list[slice]:
    return [slice(first, last) for first, last in pairwise(accumulate(sizes, initial=start))]


def _outer_terms(terms: Sequence[LatentTerm], by_size: list[int]) -> list[int]:
    """Those that an engine eliminates first: the time terms together, unless another term alone is larger."""
    in_time = [number for number in by_size if terms[number].timeline is not None]
    if in_time and sum(terms[number].size for number in in_time) >= terms[by_size[-1]].size:
        return in_time
    return by_size[-1:]


class Units:
    def __init__(self, model: Model) -> None:
        self.model, self.places, design = model, model.parameters, model.design
        self.outcome_centre = model.outcome_centre if design.has_intercept else 0.0

        self.coefficients = slice(0, len(design.names))
        widths = [len(submodel.names) - 1 for submodel in design.submodels.values()]
        self.slopes = dict(zip(design.submodels, consecutive(self.coefficients.stop, widths), strict=True))
        self.n_fixed = self.coefficients.stop + sum(widths)

        terms = design.latent_terms
        by_size = sorted(range(len(terms)), key=lambda number: terms[number].size)
        self.outer_terms = _outer_terms(terms, by_size)
        self.term_order = [number for number in by_size if number not in self.outer_terms] + self.outer_terms
        places = consecutive(self.n_fixed, (terms[number].size for number in self.term_order))
        self.effects = [places[self.term_order.index(number)] for number in range(len(terms))]
        self.n_latent = self.n_fixed + sum(term.size for term in terms)

        self.n_auxiliary = len(model.family.parameters)
        counts = [len(term.hyperparameter_names) for term in terms]
        self.hyperparameters = consecutive(self.n_auxiliary, counts)
        self.n_theta = self.n_auxiliary + sum(counts)
        own = zip(self.hyperparameters, terms, strict=True)
        self.sds = [slice(place.start, place.start + term.n_sds) for place, term in own]
        self.sd_axes = [axis for place in self.sds for axis in range(place.start, place.stop)]

    def fixed_priors(self) -> PriorTable:
        """Of the coefficients, then of the submodels' slopes, which are standard normal."""
        table, unit = self.model.coefficient_priors, self.model.outcome_sd / self.model.scaling.sds
        location = table.location.copy()
        location[:1] -= self.outcome_centre
        n_slopes = self.n_fixed - len(location)
        return PriorTable(
            np.r_[location / unit, np.zeros(n_slopes)],
            np.r_[table.scale / unit, np.ones(n_slopes)],
            np.r_[table.df, np.full(n_slopes, np.inf)],
        )

    def auxiliary_priors(self) -> list[Prior]:
        return list(map(in_units_of, self.model.auxiliary_priors, self.model.auxiliary_units))

    def term_priors(self) -> StatedPriors:
        model = self.model
        own = {
            name: in_units_of(model.hyperparameter_priors[name], unit)
            for name, unit in model.hyperparameter_units.items()
        }
        return replace(model.stated_priors, hyperparameters=own)

    def coefficients_in_data_units(self, standard: Floats, *, is_difference: bool = False) -> Floats:
        scaling = self.model.scaling
        values = standard * (self.model.outcome_sd / scaling.sds)[:, None]
        if self.model.design.has_intercept:
            values[0] += (0.0 if is_difference else self.outcome_centre) - scaling.centres @ values
        return values

    def standard_coefficients(self, values: Floats) -> Floats:
        """From the (parameters, draws) matrix of a fit."""
        return self._standardised(values[self.places.coefficients])

    def _standardised(self, values: Floats) -> Floats:
        scaling, centred = self.model.scaling, values.copy()
        if self.model.design.has_intercept:
            centred[0] += scaling.centres @ values - self.outcome_centre
        return centred * (scaling.sds / self.model.outcome_sd)[:, None]

    def in_data_units(self, latent: Floats, theta: Floats, out: Floats | None = None) -> Floats:
        """The (parameters, draws) matrix of a fit."""
        model, places, unit = self.model, self.places, self.model.outcome_sd
        values = np.empty((len(places.names), latent.shape[1])) if out is None else out
        values[places.coefficients] = self.coefficients_in_data_units(latent[self.coefficients])
        for number, (parameter, place, own_unit) in enumerate(self._family_places()):
            if parameter.name in self.slopes:
                scaling = model.scaling.submodels[parameter.name]
                slopes = latent[self.slopes[parameter.name]] / scaling.sds[1:, None]
                values[place] = np.vstack([theta[number] + np.log(own_unit) - scaling.centres[1:] @ slopes, slopes])
            else:
                values[place] = parameter.link.inverse(theta[number]) * own_unit
        for number, (term, own) in enumerate(zip(model.design.latent_terms, places.terms, strict=True)):
            values[own.hyperparameters] = term.reported(theta[self.hyperparameters[number]])
            values[own.hyperparameters][: term.n_sds] *= unit
            n_levels, width = term.shape
            for effect, effects in enumerate(latent[self.effects[number]].reshape(width, n_levels, -1)):
                np.multiply(effects, unit, out=values[own.effects][effect::width])
        return values

    def in_standard_units(self, values: Floats) -> tuple[Floats, Floats]:
        """The inverse of `in_data_units`."""
        model, places, unit = self.model, self.places, self.model.outcome_sd
        latent, theta = np.empty((self.n_latent, values.shape[1])), np.empty((self.n_theta, values.shape[1]))
        latent[self.coefficients] = self._standardised(values[places.coefficients])
        for number, (parameter, place, own_unit) in enumerate(self._family_places()):
            if parameter.name in self.slopes:
                scaling, slopes = model.scaling.submodels[parameter.name], values[place][1:]
                latent[self.slopes[parameter.name]] = slopes * scaling.sds[1:, None]
                theta[number] = values[place][0] - np.log(own_unit) + scaling.centres[1:] @ slopes
            else:
                theta[number] = parameter.link(values[place][0] / own_unit)
        for number, (term, own) in enumerate(zip(model.design.latent_terms, places.terms, strict=True)):
            reported = values[own.hyperparameters].copy()
            reported[: term.n_sds] /= unit
            theta[self.hyperparameters[number]] = term.unconstrained(reported)
            by_effect = values[own.effects].reshape(*term.shape, -1).transpose(1, 0, 2)
            latent[self.effects[number]] = by_effect.reshape(term.size, -1) / unit
        return latent, theta

    def _family_places(self) -> Iterator[tuple[FamilyParameter, slice, float]]:
        model = self.model
        return zip(model.family.parameters, self.places.family, model.auxiliary_units, strict=True)
