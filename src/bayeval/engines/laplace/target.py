"""The joint density of `latent` and `theta`."""

from __future__ import annotations

import numpy as np

from bayeval.engines.laplace.layout import Layout
from bayeval.engines.laplace.likelihood import Likelihood
from bayeval.engines.laplace.priors import Priors
from bayeval.engines.problem import Problem
from bayeval.support.arrays import Floats, column_dots


class Target:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.units = problem, problem.units
        self.likelihood, self.priors = Likelihood(problem), Priors(problem)
        self.layout = Layout.of(problem)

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
