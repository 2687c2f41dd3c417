"""y ~ binomial(trials, logistic(eta))."""

import numpy as np

from bayeval.model.families.contract import SUCCESSES, Auxiliary
from bayeval.model.families.counts import VAST_COUNT, MergeableFamily, log_gamma, poisson_log_mass
from bayeval.model.links import LOGIT, softplus
from bayeval.support.arrays import Floats


class Binomial(MergeableFamily):
    name, support, link = "binomial", SUCCESSES, LOGIT

    def parts(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> tuple[Floats, Floats, Floats]:
        return eta, trials, softplus(eta)

    def normaliser(self, y: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return log_gamma(trials + 1) - log_gamma(y + 1) - log_gamma(trials - y + 1)

    def log_density_of_vast(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        """Successes and failures are two Poisson counts, given their total."""
        log_trials = np.log(np.maximum(trials, 1))
        successes = poisson_log_mass(y, log_trials - softplus(-eta))
        failures = poisson_log_mass(trials - y, log_trials - softplus(eta))
        return successes + failures - poisson_log_mass(trials, log_trials)

    def gradient(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        if trials.max(initial=0) > VAST_COUNT:
            return y * LOGIT.inverse(-eta) - (trials - y) * LOGIT.inverse(eta)
        expected = LOGIT.inverse(eta)
        expected *= trials
        return np.subtract(y, expected, out=expected)

    def information(self, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return trials * self.variance(eta, auxiliary)

    def simulate(self, rng: np.random.Generator, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        if (trials == 1).all():
            return (rng.random(eta.shape) < LOGIT.inverse(eta)).astype(float)
        return rng.binomial(trials.astype(np.int64), LOGIT.inverse(eta)).astype(float)

    def variance(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        smaller = LOGIT.inverse(-np.abs(eta))  # which keeps both tails exact
        return smaller * (1 - smaller)
