"""log(y) ~ normal(eta, sigma), so that exp(eta) is the median."""

import numpy as np

from bayeval.model.families.contract import SIGMA, TINY, Auxiliary, Family
from bayeval.model.families.even_noise import EvenNoise
from bayeval.model.families.gaussian import Gaussian
from bayeval.model.families.rescalings import LogShift
from bayeval.model.families.supports import POSITIVES
from bayeval.model.links import LOG
from bayeval.support.arrays import Floats

_OF_LOGS = Gaussian()


class Lognormal(Family):
    name, support, link, rescaling = "lognormal", POSITIVES, LOG, LogShift()
    parameters = (SIGMA,)

    @property
    def rescaled(self) -> Family:
        return _OF_LOGS

    def log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        density = _OF_LOGS.log_density(np.log(y), eta, auxiliary, trials)
        density -= np.log(y)
        return density

    def total_log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return _OF_LOGS.total_log_density(np.log(y), eta, auxiliary, trials) - np.log(y).sum()

    def gradient(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return _OF_LOGS.gradient(np.log(y), eta, auxiliary, trials)

    def parameter_gradient(self, name: str, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return _OF_LOGS.parameter_gradient(name, np.log(y), eta, auxiliary, trials)

    def information(self, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return _OF_LOGS.information(eta, auxiliary, trials)

    def simulate(self, rng: np.random.Generator, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return np.maximum(LOG.inverse(_OF_LOGS.simulate(rng, eta, auxiliary, trials)), TINY)

    def mean(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        return LOG.inverse(eta + auxiliary[0] ** 2 / 2)

    def simulate_evenly(
        self, noise: EvenNoise, eta: Floats, mean: Floats, auxiliary: Auxiliary, trials: Floats
    ) -> Floats:
        logs = _OF_LOGS.simulate_evenly(noise, eta, eta, auxiliary, trials)
        return np.maximum(LOG.inverse(logs), TINY)

    def moments(self, eta: Floats, auxiliary: Auxiliary) -> tuple[Floats, Floats]:
        mean = self.mean(eta, auxiliary)
        with np.errstate(over="ignore"):
            return mean, mean**2 * np.expm1(auxiliary[0] ** 2)
