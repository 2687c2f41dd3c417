"""Counts with mean exp(eta) and variance mean + mean^2 / phi. In merged rows, `trials` counts the rows."""

import numpy as np

from bayeval.model.families.contract import Auxiliary, FamilyParameter
from bayeval.model.families.counts import MergeableFamily, log_gamma
from bayeval.model.families.even_noise import EvenNoise
from bayeval.model.families.supports import COUNTS, MEAN_CAP
from bayeval.model.links import LOG, LOGIT, Log, softplus
from bayeval.model.priors import exponential
from bayeval.support.arrays import Floats

_FEWEST_DRAWS_TO_SHARE = 100


class NegativeBinomial(MergeableFamily):
    name, support, link = "neg_binomial_2", COUNTS, Log(cap=MEAN_CAP)
    parameters = (FamilyParameter("reciprocal_dispersion", exponential(1, autoscale=True), scales_group_terms=True),)

    def parts(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> tuple[Floats, Floats, Floats]:
        (phi,) = auxiliary
        log_odds = eta - np.log(phi)
        weight = y + trials * phi
        return log_odds, weight, softplus(log_odds, y.max(initial=0) + trials.max(initial=0) * phi.max(initial=0))

    def normaliser(self, y: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        (phi,) = auxiliary
        if phi.ndim > 1 or y.ndim != 2 or len(phi) < _FEWEST_DRAWS_TO_SHARE:
            return _log_coefficient(y, phi)
        counts, which = np.unique(y[:, 0], return_inverse=True)
        if not 0 < counts.max(initial=0) < 3 * len(counts):
            return _log_coefficient(counts[:, None], phi)[which]
        # Each count's coefficient follows from the one before by a log, which costs a quarter of a log-gamma.
        before, table = np.arange(counts[-1])[:, None], np.zeros((int(counts[-1]) + 1, len(phi)))
        for count, step in enumerate(np.log((phi + before) / (before + 1))):
            np.add(table[count], step, out=table[count + 1])
        return table[y[:, 0].astype(np.intp)]

    def log_density_of_vast(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        from scipy.special import betaln

        (phi,) = auxiliary
        log_odds = eta - np.log(phi)
        return -y * softplus(-log_odds) - phi * softplus(log_odds) - betaln(phi, y + 1) - np.log(y + phi)

    def gradient(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        (phi,) = auxiliary
        mean = LOG.inverse(eta)
        return (y - trials * mean) * phi / (mean + phi)

    def parameter_gradient(self, name: str, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        from scipy.special import digamma

        (phi,) = auxiliary
        in_eta = self.gradient(y, eta, auxiliary, np.ones(1))
        return phi * (digamma(y + phi) - digamma(phi) - softplus(eta - np.log(phi))) - in_eta

    def information(self, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        (phi,) = auxiliary
        return trials * phi * LOGIT.inverse(eta - np.log(phi))

    def simulate(self, rng: np.random.Generator, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        (phi,) = auxiliary
        rates = rng.standard_gamma(phi, size=eta.shape) / phi * self.mean(eta, auxiliary)
        return rng.poisson(np.minimum(rates, MEAN_CAP)).astype(float)

    def simulate_evenly(
        self, noise: EvenNoise, eta: Floats, mean: Floats, auxiliary: Auxiliary, trials: Floats
    ) -> Floats:
        rates = noise.gamma(auxiliary[0])
        rates *= mean
        return noise.poisson(np.minimum(rates, MEAN_CAP, out=rates))

    def moments(self, eta: Floats, auxiliary: Auxiliary) -> tuple[Floats, Floats]:
        mean = self.mean(eta, auxiliary)
        variance = mean / auxiliary[0]
        variance += 1
        variance *= mean
        return mean, variance


def _log_coefficient(y: Floats, phi: Floats) -> Floats:
    return log_gamma(y + phi) - log_gamma(phi) - log_gamma(y + 1)
