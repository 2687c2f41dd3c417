"""y ~ normal(eta, sigma)."""

import numpy as np

from bayeval.model.families.contract import REALS, SIGMA, Auxiliary, Family
from bayeval.model.links import IDENTITY
from bayeval.support.arrays import Floats


class Gaussian(Family):
    name, support, link = "gaussian", REALS, IDENTITY
    parameters = (SIGMA,)
    has_normal_noise = True

    def log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        (sigma,) = auxiliary
        density = y - eta
        density *= density
        density *= -0.5 / sigma**2
        density -= np.log(sigma * np.sqrt(2 * np.pi))
        return density

    def gradient(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        errors = y - eta
        errors *= auxiliary[0] ** -2
        return errors

    def parameter_gradient(self, name: str, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return ((y - eta) / auxiliary[0]) ** 2 - 1

    def information(self, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return np.broadcast_to(auxiliary[0] ** -2, eta.shape)

    def simulate(self, rng: np.random.Generator, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        outcomes = rng.standard_normal(eta.shape)
        outcomes *= auxiliary[0]
        outcomes += eta
        return outcomes

    def variance(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        return np.broadcast_to(auxiliary[0] ** 2, eta.shape)
