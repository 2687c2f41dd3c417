"""The joint density of `latent` and `theta`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from bayeval.engines.laplace.layout import Layout
from bayeval.engines.laplace.likelihood import Likelihood
from bayeval.engines.laplace.priors import Priors
from bayeval.engines.problem import Problem
from bayeval.support.arrays import Floats, column_dots
from bayeval.support.caching import cached

if TYPE_CHECKING:
    from bayeval.engines.laplace.band import WeightedRows


class Target:
    def __init__(self, problem: Problem, dtype: DTypeLike = float) -> None:
        self.problem, self.units = problem, problem.units
        self.likelihood, self.priors = Likelihood(problem, dtype), Priors(problem)
        self.layout = Layout.of(problem)

    @cached
    def weighted_rows(self) -> WeightedRows | None:
        """Where the outer block is time terms, whose density given a precision for each row is normal."""
        terms = [self.priors.terms[number] for number in self.units.outer_terms]
        if not self.problem.has_other_noise_in_time or terms[0].timeline is None:
            return None
        from bayeval.engines.laplace.band import WeightedRows

        return WeightedRows(terms, self.likelihood.effects[:, -sum(term.size for term in terms) :])

    def log_density(self, latent: Floats, theta: Floats, *, normalised: bool = True) -> Floats:
        """Up to a constant, and minus infinity where it cannot be computed. `normalised` is as below."""
        precision, density = self.priors.precision(theta)
        deviations = latent - self.priors.location
        density += (
            self.log_likelihood(latent, theta, normalised=normalised)
            - column_dots(deviations, precision.times(deviations)) / 2
        )
        return finite_or_lowest(density)

    def log_likelihood(self, latent: Floats, theta: Floats, *, normalised: bool = True) -> Floats:
        """Unless `normalised`, the caller adds the normaliser, which is cheaper for many points together."""
        kernel = self.likelihood.kernel(self.likelihood.predictors(latent, theta))
        return kernel + self.likelihood.normaliser(theta) if normalised else kernel


def finite_or_lowest(log_densities: Floats) -> Floats:
    return np.where(np.isfinite(log_densities), log_densities, -np.inf)
