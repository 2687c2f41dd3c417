"""y ~ normal(eta, sigma)."""

import numpy as np

from bayeval.model.families.contract import SIGMA, Auxiliary, Family, weighted_total
from bayeval.model.families.even_noise import EvenNoise
from bayeval.model.families.rescalings import Shift
from bayeval.model.families.supports import REALS
from bayeval.model.links import IDENTITY
from bayeval.support.arrays import Floats


class Gaussian(Family):
    name, support, link, rescaling = "gaussian", REALS, IDENTITY, Shift()
    parameters = (SIGMA,)
    has_normal_noise = True

    def log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        (sigma,) = auxiliary
        density = y - eta
        density *= density
        density *= -0.5 / sigma**2
        density -= np.log(sigma * np.sqrt(2 * np.pi))
        return density

    def total_log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        (sigma,) = auxiliary
        errors = y - eta
        errors /= sigma
        log_sigmas = weighted_total(np.ones_like(y), np.log(sigma))
        return -np.einsum("rs,rs->s", errors, errors) / 2 - log_sigmas - len(y) * np.log(2 * np.pi) / 2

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

    def simulate_evenly(
        self, noise: EvenNoise, eta: Floats, mean: Floats, auxiliary: Auxiliary, trials: Floats
    ) -> Floats:
        outcomes = noise.normal() * auxiliary[0]
        outcomes += eta
        return outcomes

    def moments(self, eta: Floats, auxiliary: Auxiliary) -> tuple[Floats, Floats]:
        return eta, np.broadcast_to(auxiliary[0] ** 2, eta.shape)
