"""Each outcome distribution, described once. Fitting, prediction, scoring and plots all follow from these methods.

Arguments broadcast: callers pass `y` and `trials` as columns, `eta` as (rows, draws) and `aux` by draw.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from bayeval.support.arguments import one_of
from bayeval.support.arrays import Floats

MEAN_CAP = 1e15  # simulated counts stay exact as floats and far from overflowing as integers
_FINITE_CAP = 1e130  # no likelihood is left at such a mean; this only keeps sums finite


class Family(ABC):
    name: ClassVar[str]
    link: ClassVar[str]
    auxiliary: ClassVar[str | None] = None
    discrete: ClassVar[bool] = True
    has_trials: ClassVar[bool] = False

    @abstractmethod
    def inverse_link(self, eta: Floats) -> Floats:
        """The mean of one trial."""

    def rough_link(self, y: Floats, trials: Floats) -> Floats:
        """A finite `eta` close to what the outcome suggests, to start a search from."""
        return np.log((y + 0.5) / trials)

    @abstractmethod
    def variance(self, mean: Floats, aux: Floats) -> Floats:
        """The variance of one trial."""

    @abstractmethod
    def simulate(self, rng: np.random.Generator, eta: Floats, aux: Floats, trials: Floats) -> Floats: ...

    @abstractmethod
    def kernel(self, y: Floats, eta: Floats, aux: Floats, trials: Floats) -> Floats:
        """The part of the log density that depends on `eta`."""

    def total_kernel(self, y: Floats, eta: Floats, aux: Floats, trials: Floats) -> Floats:
        """The kernel summed over rows, which here are flat in `y` and `trials`, and last in `eta`."""
        return self.kernel(y, eta, aux, trials).sum(axis=-1)

    @abstractmethod
    def normaliser(self, y: Floats, aux: Floats, trials: Floats) -> Floats:
        """The rest of the log density."""

    @abstractmethod
    def slope_and_curvature(self, y: Floats, eta: Floats, aux: Floats, trials: Floats) -> tuple[Floats, Floats]:
        """The first derivative of the kernel in `eta`, and minus the second."""

    def log_density(self, y: Floats, eta: Floats, aux: Floats, trials: Floats) -> Floats:
        density = self.kernel(y, eta, aux, trials)
        density += self.normaliser(y, aux, trials)
        return density


class Gaussian(Family):
    name, link, auxiliary, discrete = "gaussian", "identity", "sigma", False

    def inverse_link(self, eta: Floats) -> Floats:
        return eta

    def rough_link(self, y: Floats, trials: Floats) -> Floats:
        return y

    def variance(self, mean: Floats, aux: Floats) -> Floats:
        return np.broadcast_to(aux**2, mean.shape)

    def simulate(self, rng: np.random.Generator, eta: Floats, aux: Floats, trials: Floats) -> Floats:
        outcomes = rng.standard_normal(eta.shape)
        outcomes *= aux
        outcomes += eta
        return outcomes

    def kernel(self, y: Floats, eta: Floats, aux: Floats, trials: Floats) -> Floats:
        squares = y - eta
        squares *= squares
        squares *= -0.5 / aux**2
        return squares

    def normaliser(self, y: Floats, aux: Floats, trials: Floats) -> Floats:
        return -np.log(aux * np.sqrt(2 * np.pi))

    def slope_and_curvature(self, y: Floats, eta: Floats, aux: Floats, trials: Floats) -> tuple[Floats, Floats]:
        return (y - eta) / aux**2, trials / aux**2


class DiscreteFamily(Family):
    """Its kernel is `y * natural - weight * penalty`, linear in `y` and `trials`, so like rows can be merged."""

    @abstractmethod
    def parts(self, y: Floats, eta: Floats, aux: Floats, trials: Floats) -> tuple[Floats, Floats, Floats]:
        """`natural`, `weight` and `penalty`."""

    def kernel(self, y: Floats, eta: Floats, aux: Floats, trials: Floats) -> Floats:
        natural, weight, penalty = self.parts(y, eta, aux, trials)
        return y * natural - weight * penalty

    def total_kernel(self, y: Floats, eta: Floats, aux: Floats, trials: Floats) -> Floats:
        natural, weight, penalty = self.parts(y, eta, aux, trials)
        return natural @ y - np.vecdot(penalty, weight)


class Binomial(DiscreteFamily):
    name, link, has_trials = "binomial", "logit", True

    def inverse_link(self, eta: Floats) -> Floats:
        return _logistic(eta)

    def rough_link(self, y: Floats, trials: Floats) -> Floats:
        return np.log((y + 0.5) / (trials - y + 0.5))

    def variance(self, mean: Floats, aux: Floats) -> Floats:
        return mean * (1 - mean)

    def simulate(self, rng: np.random.Generator, eta: Floats, aux: Floats, trials: Floats) -> Floats:
        if (trials == 1).all():
            return (rng.random(eta.shape) < _logistic(eta)).astype(float)
        return rng.binomial(trials.astype(np.int64), _logistic(eta)).astype(float)

    def parts(self, y: Floats, eta: Floats, aux: Floats, trials: Floats) -> tuple[Floats, Floats, Floats]:
        return eta, trials, _softplus(eta)

    def normaliser(self, y: Floats, aux: Floats, trials: Floats) -> Floats:
        return _log_gamma(trials + 1) - _log_gamma(y + 1) - _log_gamma(trials - y + 1)

    def slope_and_curvature(self, y: Floats, eta: Floats, aux: Floats, trials: Floats) -> tuple[Floats, Floats]:
        success, failure = _logistic(eta), _logistic(-eta)
        return y * failure - (trials - y) * success, trials * success * failure


class Poisson(DiscreteFamily):
    name, link = "poisson", "log"

    def inverse_link(self, eta: Floats) -> Floats:
        return _capped_exp(eta, MEAN_CAP)

    def variance(self, mean: Floats, aux: Floats) -> Floats:
        return mean

    def simulate(self, rng: np.random.Generator, eta: Floats, aux: Floats, trials: Floats) -> Floats:
        return rng.poisson(self.inverse_link(eta)).astype(float)

    def parts(self, y: Floats, eta: Floats, aux: Floats, trials: Floats) -> tuple[Floats, Floats, Floats]:
        return eta, trials, _capped_exp(eta, _FINITE_CAP)

    def normaliser(self, y: Floats, aux: Floats, trials: Floats) -> Floats:
        return -_log_gamma(y + 1)

    def slope_and_curvature(self, y: Floats, eta: Floats, aux: Floats, trials: Floats) -> tuple[Floats, Floats]:
        mean = trials * _capped_exp(eta, _FINITE_CAP)
        return y - mean, mean


class NegativeBinomial(DiscreteFamily):
    name, link, auxiliary = "neg_binomial_2", "log", "reciprocal_dispersion"

    def inverse_link(self, eta: Floats) -> Floats:
        return _capped_exp(eta, MEAN_CAP)

    def variance(self, mean: Floats, aux: Floats) -> Floats:
        return mean + mean**2 / aux

    def simulate(self, rng: np.random.Generator, eta: Floats, aux: Floats, trials: Floats) -> Floats:
        rates = rng.standard_gamma(aux, size=eta.shape) / aux * self.inverse_link(eta)
        return rng.poisson(np.minimum(rates, MEAN_CAP)).astype(float)

    def parts(self, y: Floats, eta: Floats, aux: Floats, trials: Floats) -> tuple[Floats, Floats, Floats]:
        log_odds = eta - np.log(aux)
        return log_odds, y + trials * aux, _softplus(log_odds)

    def normaliser(self, y: Floats, aux: Floats, trials: Floats) -> Floats:
        return _log_gamma(y + aux) - _log_gamma(aux) - _log_gamma(y + 1)

    def slope_and_curvature(self, y: Floats, eta: Floats, aux: Floats, trials: Floats) -> tuple[Floats, Floats]:
        return BINOMIAL.slope_and_curvature(y, eta - np.log(aux), aux, y + trials * aux)


def _log_gamma(values: Floats) -> Floats:
    from scipy.special import gammaln  # a Gaussian workflow needs no SciPy, which saves a tenth of its time

    return gammaln(values)


def _capped_exp(eta: Floats, cap: float) -> Floats:
    return np.exp(eta if eta.max(initial=0) < np.log(cap) else np.minimum(eta, np.log(cap)))


def _logistic(eta: Floats) -> Floats:
    odds_against = _capped_exp(-eta, 1e300)
    odds_against += 1
    return np.reciprocal(odds_against, out=odds_against)


def _softplus(eta: Floats) -> Floats:
    """log(1 + exp(eta)). Unless it would overflow, the plain form takes a tenth of the time of `np.logaddexp`."""
    if not eta.max(initial=0) < 700:
        return np.logaddexp(0, eta)
    odds = np.exp(eta)
    return np.log1p(odds, out=odds)


GAUSSIAN, BINOMIAL = Gaussian(), Binomial()
FAMILIES: dict[str, Family] = {family.name: family for family in (GAUSSIAN, BINOMIAL, Poisson(), NegativeBinomial())}


def family_named(name: object) -> Family:
    return FAMILIES[one_of("family", name, FAMILIES)]
