"""y ~ binomial(trials, F(eta)), where F is the inverse link."""

from collections.abc import Callable

import numpy as np

from bayeval.model.families.contract import Auxiliary
from bayeval.model.families.counts import VAST_COUNT, MergeableFamily, log_gamma, poisson_log_mass
from bayeval.model.families.even_noise import EvenNoise
from bayeval.model.families.supports import SUCCESSES
from bayeval.model.links import LOGIT, ProbabilityLink, softplus, total_softplus
from bayeval.support.arrays import Floats

OfEta = Callable[[Floats], Floats]


class Binomial(MergeableFamily):
    name, support = "binomial", SUCCESSES
    link: ProbabilityLink = LOGIT

    def parts(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> tuple[Floats, Floats, Floats]:
        return eta, trials, softplus(eta, trials.max(initial=0))

    def total_kernel(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return y[:, 0] @ eta - total_softplus(eta, trials[:, 0])

    def normaliser(self, y: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return log_gamma(trials + 1) - log_gamma(y + 1) - log_gamma(trials - y + 1)

    def log_density_of_vast(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        """Successes and failures are two Poisson counts, given their total."""
        log_trials = np.log(np.maximum(trials, 1))
        successes = poisson_log_mass(y, log_trials + self.link.log_inverse(eta))
        failures = poisson_log_mass(trials - y, log_trials + self.link.log_complement(eta))
        return successes + failures - poisson_log_mass(trials, log_trials)

    def gradient(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        if trials.max(initial=0) > VAST_COUNT:
            return y * LOGIT.inverse(-eta) - (trials - y) * LOGIT.inverse(eta)
        expected = LOGIT.inverse(eta)
        expected *= trials
        return np.subtract(y, expected, out=expected)

    def information(self, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return trials * self.moments(eta, auxiliary)[1]

    def simulate(self, rng: np.random.Generator, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        if (trials == 1).all():
            return (rng.random(eta.shape) < self.link.inverse(eta)).astype(float)
        return rng.binomial(trials.astype(np.int64), self.link.inverse(eta)).astype(float)

    def simulate_evenly(
        self, noise: EvenNoise, eta: Floats, mean: Floats, auxiliary: Auxiliary, trials: Floats
    ) -> Floats:
        return noise.binomial(trials, mean)

    def moments(self, eta: Floats, auxiliary: Auxiliary) -> tuple[Floats, Floats]:
        success, failure = self.link.chances(eta)
        return success, success * failure


class LinkedBinomial(Binomial):
    """Under a link other than the logit, which alone makes `eta` the natural parameter."""

    def __init__(self, link: ProbabilityLink) -> None:
        self.link = link

    @property
    def stan_name(self) -> str:
        return "linked_binomial"

    def parts(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> tuple[Floats, Floats, Floats]:
        penalty = -self.link.log_complement(eta)
        return self.link.log_inverse(eta) + penalty, trials, penalty

    def log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        if trials.max(initial=0) > VAST_COUNT / 1000:
            return self.log_density_of_vast(y, eta, auxiliary, trials)
        density = _by_side(y, trials, eta, self.link.log_inverse, self.link.log_complement)
        density += self.normaliser(y, auxiliary, trials)
        return density

    def total_kernel(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        sides = (y[:, 0], self.link.log_inverse), ((trials - y)[:, 0], self.link.log_complement)
        return np.sum([count[count > 0] @ log_chance(eta[count > 0]) for count, log_chance in sides], axis=0)

    def gradient(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return _by_side(y, trials, eta, self.link.log_inverse_slope, self.link.log_complement_slope)

    def information(self, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return -trials * self.link.log_inverse_slope(eta) * self.link.log_complement_slope(eta)


def _by_side(y: Floats, trials: Floats, eta: Floats, of_success: OfEta, of_failure: OfEta) -> Floats:
    """Successes times one function plus failures times the other. A binary row needs only one of them."""
    total = np.zeros(eta.shape)
    for count, function in ((y, of_success), (trials - y, of_failure)):
        rows = count[:, 0] > 0
        total[rows] += count[rows] * function(eta[rows])
    return total
