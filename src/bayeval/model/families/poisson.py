"""y ~ Poisson(exp(eta)). In merged rows, `trials` counts the rows."""

import numpy as np

from bayeval.model.families.contract import Auxiliary
from bayeval.model.families.counts import MergeableFamily, log_gamma, poisson_log_mass
from bayeval.model.families.even_noise import EvenNoise
from bayeval.model.families.supports import COUNTS, MEAN_CAP
from bayeval.model.links import LOG, Log
from bayeval.support.arrays import Floats


class Poisson(MergeableFamily):
    name, support, link = "poisson", COUNTS, Log(cap=MEAN_CAP)

    def parts(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> tuple[Floats, Floats, Floats]:
        return eta, trials, LOG.inverse(eta)

    def normaliser(self, y: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return -log_gamma(y + 1)

    def log_density_of_vast(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return poisson_log_mass(y, eta)

    def gradient(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        expected = self.information(eta, auxiliary, trials)
        return np.subtract(y, expected, out=expected)

    def information(self, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        expected = LOG.inverse(eta)
        expected *= trials
        return expected

    def simulate(self, rng: np.random.Generator, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return rng.poisson(self.mean(eta, auxiliary)).astype(float)

    def simulate_evenly(
        self, noise: EvenNoise, eta: Floats, mean: Floats, auxiliary: Auxiliary, trials: Floats
    ) -> Floats:
        return noise.poisson(mean)

    def moments(self, eta: Floats, auxiliary: Auxiliary) -> tuple[Floats, Floats]:
        mean = self.mean(eta, auxiliary)
        return mean, mean
