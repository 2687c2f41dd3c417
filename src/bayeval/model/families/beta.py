"""Shares between 0 and 1: beta(mean phi, (1 - mean) phi)."""

import numpy as np

from bayeval.model.families.contract import TINY, Auxiliary, Family, FamilyParameter
from bayeval.model.families.counts import log_gamma
from bayeval.model.families.even_noise import EvenNoise, quick_exp
from bayeval.model.families.supports import SHARES
from bayeval.model.links import ProbabilityLink
from bayeval.model.priors import lognormal
from bayeval.support.arrays import Floats


class Beta(Family):
    name, support = "beta", SHARES
    parameters = (FamilyParameter("phi", lognormal(2, 3), typical=10.0),)
    has_ridges = True
    link: ProbabilityLink

    def __init__(self, link: ProbabilityLink) -> None:
        self.link = link

    def _shapes(self, eta: Floats, phi: Floats) -> tuple[Floats, Floats]:
        mean, rest = self.link.chances(eta)
        return np.maximum(mean * phi, 1e-150), np.maximum(rest * phi, 1e-150)

    def log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        (phi,) = auxiliary
        a, b = self._shapes(eta, phi)
        return (a - 1) * np.log(y) + (b - 1) * np.log1p(-y) - log_gamma(a) - log_gamma(b) + log_gamma(phi)

    def gradient(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        from scipy.special import digamma

        (phi,) = auxiliary
        a, b = self._shapes(eta, phi)
        return (np.log(y) - np.log1p(-y) - digamma(a) + digamma(b)) * phi * self.link.slope(eta)

    def parameter_gradient(self, name: str, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        from scipy.special import digamma

        (phi,) = auxiliary
        a, b = self._shapes(eta, phi)
        return a * (np.log(y) - digamma(a)) + b * (np.log1p(-y) - digamma(b)) + phi * digamma(phi)

    def information(self, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        (phi,) = auxiliary
        a, b = self._shapes(eta, phi)
        return (_trigamma(a) + _trigamma(b)) * (phi * self.link.slope(eta)) ** 2

    def simulate(self, rng: np.random.Generator, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return rng.beta(*self._shapes(eta, auxiliary[0])).clip(TINY, np.nextafter(1.0, 0.0))

    def simulate_evenly(
        self, noise: EvenNoise, eta: Floats, mean: Floats, auxiliary: Auxiliary, trials: Floats
    ) -> Floats:
        """The first of two gammas, over their sum."""
        (phi,) = auxiliary
        first, rest = mean * phi, (1 - mean) * phi
        log_odds = noise.log_gamma(rest)
        log_odds -= noise.log_gamma(first)
        rest *= np.minimum(quick_exp(log_odds), 1e150)
        rest += np.maximum(first, TINY, out=first)
        return np.divide(first, rest, out=rest).clip(TINY, np.nextafter(1.0, 0.0), out=rest)

    def moments(self, eta: Floats, auxiliary: Auxiliary) -> tuple[Floats, Floats]:
        mean, rest = self.link.chances(eta)
        return mean, mean * rest / (1 + auxiliary[0])


def _trigamma(values: Floats) -> Floats:
    """To three digits, which is all that a curvature needs, in a tenth of SciPy's time."""
    inverse = 1 / (values + 2)
    return values**-2 + (values + 1) ** -2 + inverse * (1 + inverse * (1 / 2 + inverse / 6))
