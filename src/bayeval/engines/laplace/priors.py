"""The priors of a latent Gaussian model: `theta` has its own, and given `theta`, `latent` is normal.

A Student-t prior is a normal one whose precision is multiplied by a gamma variable. The logs of those mixing
variables follow the rest of `theta`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayeval.engines.problem import Problem
from bayeval.model.latent import Precision
from bayeval.model.scalar_priors import scalar_log_density
from bayeval.model.specification import Model
from bayeval.support.arrays import Floats, Ints


@dataclass
class LatentPrecision:
    """The inverse of the prior covariance of `latent`, at each of several values of `theta`."""

    BY_CHAIN: ClassVar = ("fixed", "terms")
    fixed: Floats
    terms: list[Precision]  # in the order of `latent`
    places: list[slice]

    def first(self, n_terms: int) -> LatentPrecision:
        return LatentPrecision(self.fixed, self.terms[:n_terms], self.places[:n_terms])

    def entries(self) -> tuple[Ints, Ints, Floats]:
        """The rows, columns and values that are not 0."""
        positions = np.arange(len(self.fixed))
        rows, columns, values = [positions], [positions], [self.fixed]
        for term, place in zip(self.terms, self.places, strict=True):
            own_rows, own_columns, own_values = term.entries()
            rows.append(own_rows + place.start)
            columns.append(own_columns + place.start)
            values.append(own_values)
        return np.concatenate(rows), np.concatenate(columns), np.concatenate(values)

    def times(self, deviations: Floats) -> Floats:
        parts = [term.times(deviations[place]) for term, place in zip(self.terms, self.places, strict=True)]
        return np.concatenate([self.fixed * deviations[: len(self.fixed)], *parts])


class Priors:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.units, self.table = problem, problem.units, problem.priors
        self.terms = problem.model.design.latent_terms
        self.of_terms = self.units.term_priors()
        self.heavy = np.flatnonzero(np.isfinite(self.table.df))  # the coefficients that have a mixing variable
        self.df = self.table.df[self.heavy, None]
        self.mixing = slice(self.units.n_theta, self.units.n_theta + len(self.heavy))
        self.location = np.r_[self.table.location, np.zeros(self.units.n_latent - self.units.n_fixed)][:, None]
        self._base_precision = self.table.scale[:, None] ** -2

    def starting_theta(self) -> Floats:
        auxiliary = [parameter.link(np.array(parameter.typical)) for parameter in self.problem.family.parameters]
        terms = [
            term.starting_theta(rows) for term, rows in zip(self.terms, self.problem.model.rows.term_rows, strict=True)
        ]
        return np.concatenate([auxiliary, *terms, np.zeros(len(self.heavy))])

    def dispersion(self, theta: Floats) -> Floats:
        """The unit of the decov prior."""
        for parameter, linked in zip(self.problem.family.parameters, theta, strict=False):
            if parameter.scales_group_terms:
                return parameter.link.inverse(linked)
        return np.ones(theta.shape[1])

    def log_density(self, theta: Floats) -> Floats:
        """Of `theta` without its mixing variables, up to a constant."""
        problem, density = self.problem, np.zeros(theta.shape[1])
        for parameter, prior, linked in zip(problem.family.parameters, problem.auxiliary_priors, theta, strict=False):
            density += scalar_log_density(prior, parameter.link.inverse(linked)) + parameter.link.log_jacobian(linked)
        for term, place in zip(self.terms, self.units.hyperparameters, strict=True):
            density += term.log_prior(theta[place], self.of_terms, self.dispersion(theta))
        return density

    def precision(self, theta: Floats) -> tuple[LatentPrecision, Floats]:
        """With all of the log prior density of `theta` and `latent` that is free of `latent`."""
        units, density = self.units, self.log_density(theta)
        fixed = np.repeat(self._base_precision, theta.shape[1], axis=1)
        if len(self.heavy):
            multipliers = np.exp(theta[self.mixing])
            fixed[self.heavy] *= multipliers
            density += ((self.df + 1) * theta[self.mixing] - self.df * multipliers).sum(axis=0) / 2
        terms = [self.terms[number].precision(theta[units.hyperparameters[number]]) for number in units.term_order]
        for term in terms:
            density += term.log_determinant / 2
        return LatentPrecision(fixed, terms, [units.effects[number] for number in units.term_order]), density

    def likeliest_mixing(self, latent: Floats) -> Floats:
        return np.log((self.df + 1) / self._mixing_rates(latent))

    def draw_mixing(self, rng: np.random.Generator, latent: Floats) -> Floats:
        """From their distribution given the coefficients."""
        return np.log(rng.chisquare(self.df + 1, (len(self.heavy), latent.shape[1])) / self._mixing_rates(latent))

    def _mixing_rates(self, latent: Floats) -> Floats:
        heavy = self.heavy
        return self.df + (latent[heavy] - self.location[heavy]) ** 2 * self._base_precision[heavy]

    def penalties(self, latent: Floats) -> Floats:
        """How much lower each coefficient's log prior density is at one point than at its peak."""
        return -self.table.log_density(latent[: self.units.n_fixed, 0])


def log_prior_of_draws(model: Model, values: Floats) -> Floats:
    """Up to a constant, for a fit's (parameters, draws) `values`, without the latent effects' own normal density."""
    priors = Priors(Problem.of(model, model.rows.take(np.arange(0))))
    latent, theta = priors.units.in_standard_units(values)
    density = priors.log_density(theta) + priors.table.log_density(latent[: priors.units.n_fixed].T).sum(axis=1)
    family, auxiliary = priors.problem.family, []
    for parameter, linked in zip(family.parameters, theta, strict=False):
        density -= parameter.link.log_jacobian(linked)
        auxiliary.append(parameter.link.inverse(linked))
    if family.has_joint_prior:
        density += family.joint_log_prior(latent[0], auxiliary)
    for term, place in zip(priors.terms, priors.units.hyperparameters, strict=True):
        density -= term.log_jacobian(theta[place])
    return density
