"""Links: how a bounded quantity, such as a mean or a scale, is put on the whole real line."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayeval.support.arrays import LARGEST_WEIGHT_OF_A_ROUNDED_LOG, Floats, log1p_in_place, sum_of_logs

ROUNDED_CHANCE = 1e-6  # a smaller difference of two probabilities has lost too many digits


@dataclass(frozen=True)
class Link(ABC):
    name: ClassVar[str]
    stan_log_jacobian: ClassVar[str]  # like `stan_inverse`, a format for an expression in Stan

    @property
    @abstractmethod
    def stan_inverse(self) -> str: ...

    @abstractmethod
    def __call__(self, values: Floats) -> Floats: ...

    @abstractmethod
    def inverse(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def log_jacobian(self, eta: Floats) -> Floats:
        """The log of the inverse's slope."""


@dataclass(frozen=True)
class Identity(Link):
    name, stan_inverse, stan_log_jacobian = "identity", "{0}", "0"

    def __call__(self, values: Floats) -> Floats:
        return values

    def inverse(self, eta: Floats) -> Floats:
        return eta

    def log_jacobian(self, eta: Floats) -> Floats:
        return np.zeros_like(eta)


@dataclass(frozen=True)
class Log(Link):
    """For values above `floor`. The inverse stops at `cap`, which only keeps sums finite."""

    name, stan_log_jacobian = "log", "{0}"
    floor: float = 0.0
    cap: float = 1e130

    @property
    def stan_inverse(self) -> str:
        return f"{self.floor} + exp({{0}})" if self.floor else "exp({0})"

    def __call__(self, values: Floats) -> Floats:
        return np.log(values - self.floor)

    def inverse(self, eta: Floats) -> Floats:
        values = _capped_exp(eta, self.cap)
        return values + self.floor if self.floor else values

    def log_jacobian(self, eta: Floats) -> Floats:
        return eta


@dataclass(frozen=True)
class ProbabilityLink(Link):
    """Its inverse is the distribution function F of a noise. Arguments may be infinite, and both tails stay exact."""

    @abstractmethod
    def chances(self, eta: Floats) -> tuple[Floats, Floats]:
        """F and 1 - F."""

    @abstractmethod
    def log_inverse(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def log_complement(self, eta: Floats) -> Floats:
        """log(1 - F)."""

    @abstractmethod
    def noise(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats: ...

    def slope(self, eta: Floats) -> Floats:
        return np.exp(self.log_jacobian(eta))

    def log_inverse_slope(self, eta: Floats) -> Floats:
        return np.exp(self.log_jacobian(eta) - self.log_inverse(eta))

    def log_complement_slope(self, eta: Floats) -> Floats:
        return -np.exp(self.log_jacobian(eta) - self.log_complement(eta))

    def below_each(self, cuts: Floats, eta: Floats) -> Iterator[Floats]:
        """F(cut - eta) for each of the (cutpoints, draws) `cuts`, in a new array."""
        return (self.inverse(cut - eta) for cut in cuts)

    def between(self, lower: Floats, upper: Floats) -> Floats:
        """F(upper) - F(lower)."""
        chances = self.inverse(upper)
        chances -= self.inverse(lower)
        is_rounded = chances < ROUNDED_CHANCE
        chances[is_rounded] = np.exp(self._log_of_small_chance(lower[is_rounded], upper[is_rounded]))
        return chances

    def log_between(self, lower: Floats, upper: Floats) -> Floats:
        chances = self.inverse(upper)
        chances -= self.inverse(lower)
        if chances.min(initial=1) >= ROUNDED_CHANCE:
            return np.log(chances, out=chances)
        is_rounded = chances < ROUNDED_CHANCE
        logs = np.log(np.maximum(chances, ROUNDED_CHANCE))
        logs[is_rounded] = self._log_of_small_chance(lower[is_rounded], upper[is_rounded])
        return logs

    def _log_of_small_chance(self, lower: Floats, upper: Floats) -> Floats:
        """From the nearer tail."""
        with np.errstate(divide="ignore", invalid="ignore"):
            larger = np.where(lower > 0, self.log_complement(lower), self.log_inverse(upper))
            smaller = np.where(lower > 0, self.log_complement(upper), self.log_inverse(lower))
            return larger + np.log(-np.expm1(np.where(smaller == -np.inf, -np.inf, smaller - larger)))

    def mean_score(self, lower: Floats, upper: Floats) -> Floats:
        """The slope of `log_between` as both bounds fall together."""
        log_chances = self.log_between(lower, upper)
        return np.exp(self.log_jacobian(lower) - log_chances) - np.exp(self.log_jacobian(upper) - log_chances)


@dataclass(frozen=True)
class Logit(ProbabilityLink):
    name, stan_inverse, stan_log_jacobian = "logit", "inv_logit({0})", "{0} - 2 * log1p_exp({0})"

    def __call__(self, values: Floats) -> Floats:
        return np.log(values) - np.log1p(-values)

    def inverse(self, eta: Floats) -> Floats:
        odds_against = _capped_exp(-eta, 1e300)
        odds_against += 1
        return np.reciprocal(odds_against, out=odds_against)

    def chances(self, eta: Floats) -> tuple[Floats, Floats]:
        odds_against = _capped_exp(-eta, 1e300)
        chance = 1 / (1 + odds_against)
        return chance, np.multiply(odds_against, chance, out=odds_against)

    def below_each(self, cuts: Floats, eta: Floats) -> Iterator[Floats]:
        if not _is_moderate(cuts, eta):
            return super().below_each(cuts, eta)
        odds_against = np.exp(eta)
        return (odds / (odds + odds_against) for odds in np.exp(cuts))

    def log_inverse(self, eta: Floats) -> Floats:
        return -softplus(-eta)

    def log_complement(self, eta: Floats) -> Floats:
        return -softplus(eta)

    def log_jacobian(self, eta: Floats) -> Floats:
        nearer_tail = -np.abs(eta)
        return nearer_tail - 2 * softplus(nearer_tail)

    def slope(self, eta: Floats) -> Floats:
        return np.multiply(*self.chances(eta))

    def mean_score(self, lower: Floats, upper: Floats) -> Floats:
        scores = self.inverse(lower)
        scores += self.inverse(upper)
        scores -= 1
        return scores

    def noise(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return rng.logistic(size=shape)


@dataclass(frozen=True)
class Probit(ProbabilityLink):
    name, stan_inverse, stan_log_jacobian = "probit", "Phi({0})", "-square({0}) / 2"

    def __call__(self, values: Floats) -> Floats:
        from scipy.special import ndtri

        return ndtri(values)

    def inverse(self, eta: Floats) -> Floats:
        from scipy.special import ndtr

        return ndtr(eta)

    def chances(self, eta: Floats) -> tuple[Floats, Floats]:
        smaller = self.inverse(-np.abs(eta))
        return np.where(eta < 0, smaller, 1 - smaller), np.where(eta < 0, 1 - smaller, smaller)

    def log_inverse(self, eta: Floats) -> Floats:
        from scipy.special import log_ndtr

        return np.log(self.inverse(eta)) if eta.min(initial=0) > -35 else log_ndtr(eta)  # the first is quicker

    def log_complement(self, eta: Floats) -> Floats:
        return self.log_inverse(-eta)

    def log_jacobian(self, eta: Floats) -> Floats:
        return -(eta**2 + np.log(2 * np.pi)) / 2

    def noise(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return rng.standard_normal(shape)


@dataclass(frozen=True)
class Cloglog(ProbabilityLink):
    """F = 1 - exp(-exp(eta)): the chance of at least one event, when exp(eta) are expected."""

    name, stan_inverse, stan_log_jacobian = "cloglog", "inv_cloglog({0})", "{0} - exp({0})"

    def __call__(self, values: Floats) -> Floats:
        return np.log(-np.log1p(-values))

    def inverse(self, eta: Floats) -> Floats:
        return self.chances(eta)[0]

    def chances(self, eta: Floats) -> tuple[Floats, Floats]:
        return self._chances_given(self.log_complement(eta))

    def below_each(self, cuts: Floats, eta: Floats) -> Iterator[Floats]:
        if not _is_moderate(cuts, eta):
            return super().below_each(cuts, eta)
        rates = np.exp(-eta)
        return (self._chances_given(-exposure * rates)[0] for exposure in np.exp(cuts))

    def _chances_given(self, log_complement: Floats) -> tuple[Floats, Floats]:
        complement = np.exp(log_complement)
        chance = np.asarray(1 - complement)
        is_small = chance < 1e-3  # only these need expm1, which is slow
        if is_small.any():
            chance[is_small] = -np.expm1(log_complement[is_small])
        return chance, complement

    def log_inverse(self, eta: Floats) -> Floats:
        if eta.min(initial=0) > -40:
            return np.log(self.inverse(eta))
        return np.where(eta > -40, np.log(self.inverse(np.maximum(eta, -40))), eta)

    def log_complement(self, eta: Floats) -> Floats:
        return -_capped_exp(eta, 1e300)

    def log_complement_slope(self, eta: Floats) -> Floats:
        return self.log_complement(eta)

    def log_jacobian(self, eta: Floats) -> Floats:
        return np.minimum(eta, 700.0) + self.log_complement(eta)

    def noise(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return -rng.gumbel(size=shape)


IDENTITY, LOG = Identity(), Log()
PROBABILITY_LINKS = LOGIT, PROBIT, CLOGLOG = Logit(), Probit(), Cloglog()


def softplus(eta: Floats, weight: float = np.inf) -> Floats:
    """log(1 + exp(eta)), with `weight` as in `log1p_in_place`. It is several times as quick as `np.logaddexp`."""
    if not eta.max(initial=0) < 700:
        return np.logaddexp(0, eta)
    return log1p_in_place(np.exp(eta), weight)


def total_softplus(eta: Floats, weights: Floats) -> Floats:
    """`weights @ softplus(eta)`, where most of a logistic regression's time goes."""
    if not eta.max(initial=0) < 700 or weights.max(initial=0) > LARGEST_WEIGHT_OF_A_ROUNDED_LOG:
        return weights @ softplus(eta)
    totals = np.exp(eta)
    totals += 1
    return sum_of_logs(totals, weights)


def _is_moderate(*logs: Floats) -> bool:
    """Whether their exponentials can be taken apart and multiplied."""
    return all(values.min(initial=0) > -300 and values.max(initial=0) < 300 for values in logs)


def _capped_exp(eta: Floats, cap: float) -> Floats:
    return np.exp(eta if eta.max(initial=0) < np.log(cap) else np.minimum(eta, np.log(cap)))
