"""Families that wrap another, and give an outcome of zero with the chance `zero` in its place."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bayeval.model.families.contract import TINY, Auxiliary, Family, FamilyParameter, on_rows, weighted_total
from bayeval.model.families.counts import MergeableFamily
from bayeval.model.families.even_noise import EvenNoise
from bayeval.model.families.rescalings import Rescaling
from bayeval.model.families.supports import AMOUNTS, COUNTS
from bayeval.model.links import LOGIT
from bayeval.model.priors import beta
from bayeval.support.arrays import Bools, Floats

ZERO = FamilyParameter("zero", beta(1, 1), LOGIT, typical=0.3)


class WithZeros(Family):
    """`zero` follows the base family's parameters."""

    def __init__(self, name: str, base: Family) -> None:
        self.name, self.base, self.link, self.parameters = name, base, base.link, (*base.parameters, ZERO)

    @property
    def can_simulate_evenly(self) -> bool:
        return self.base.can_simulate_evenly

    def telling_rows(self, y: Floats) -> Bools:
        return y > 0

    def simulate(self, rng: np.random.Generator, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        outcomes = self.base.simulate(rng, eta, auxiliary[:-1], trials)
        outcomes *= rng.random(eta.shape) >= auxiliary[-1]
        return outcomes

    def mean(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        return (1 - auxiliary[-1]) * self.base.mean(eta, auxiliary[:-1])

    def simulate_evenly(
        self, noise: EvenNoise, eta: Floats, mean: Floats, auxiliary: Auxiliary, trials: Floats
    ) -> Floats:
        *own, zero = auxiliary
        outcomes = self.base.simulate_evenly(noise, eta, mean / np.maximum(1 - zero, TINY), own, trials)
        outcomes *= noise.uniform() >= zero
        return outcomes

    def moments(self, eta: Floats, auxiliary: Auxiliary) -> tuple[Floats, Floats]:
        *own, zero = auxiliary
        mean, variance = self.base.moments(eta, own)
        return (1 - zero) * mean, (1 - zero) * (variance + zero * mean**2)

    def log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        is_zero, density = y[:, 0] == 0, np.empty(eta.shape)
        with np.errstate(divide="ignore"):
            density[is_zero] = np.log(self._chance_of_zero(*on_rows(is_zero, y, eta, auxiliary, trials)))
            y, eta, (*own, zero), trials = on_rows(~is_zero, y, eta, auxiliary, trials)
            density[~is_zero] = self.base.log_density(y, eta, own, trials) + np.log1p(-zero)
        return density

    def total_log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        is_zero = y[:, 0] == 0
        chances = self._chance_of_zero(*on_rows(is_zero, y, eta, auxiliary, trials))
        total = weighted_total(trials[is_zero], np.log(chances))
        y, eta, (*own, zero), trials = on_rows(~is_zero, y, eta, auxiliary, trials)
        return total + self._base_total(y, eta, own, trials) + weighted_total(trials, np.log1p(-zero))

    def _chance_of_zero(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return auxiliary[-1]

    def _base_total(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return self.base.total_log_density(y, eta, auxiliary, trials)


class Hurdle(WithZeros):
    """The base family is positive, so every zero is the hurdle's."""

    support = AMOUNTS

    def __init__(self, base: Family, rescaling: Rescaling) -> None:
        super().__init__(f"hurdle_{base.name}", base)
        self.rescaling = rescaling

    def gradient(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        positive, gradient = y[:, 0] > 0, np.zeros(eta.shape)
        gradient[positive] = self.base.gradient(*on_rows(positive, y, eta, auxiliary[:-1], trials))
        return gradient

    def parameter_gradient(self, name: str, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        *own, zero = auxiliary
        if name == ZERO.name:
            return np.broadcast_to((y == 0) - zero, eta.shape)
        return self.base.parameter_gradient(name, np.where(y > 0, y, 1.0), eta, own, trials) * (y > 0)

    def information(self, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return (1 - auxiliary[-1]) * self.base.information(eta, auxiliary[:-1], trials)

    def curvature(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return (y > 0) * self.base.information(eta, auxiliary[:-1], trials)

    def rough_eta(self, y: Floats, trials: Floats) -> Floats:
        return self.base.rough_eta(np.where(y > 0, y, 1.0), trials)


class ZeroInflated(WithZeros):
    """The base family gives zeros of its own too."""

    support, counts_repeats, has_ridges = COUNTS, True, True
    base: MergeableFamily

    def __init__(self, base: MergeableFamily) -> None:
        super().__init__(f"zero_inflated_{base.name}", base)
        self.parameters = (*base.parameters, replace(ZERO, vanishes_at=0.002))

    def _own_zeros(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        """The chance of a zero that is the base family's."""
        *own, zero = auxiliary
        _, weight, penalty = self.base.parts(np.zeros(1), eta, own, np.ones(1))
        penalty *= -weight
        chances = np.exp(penalty, out=penalty)
        chances *= 1 - zero
        return chances

    def _chance_of_zero(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return self._own_zeros(eta, auxiliary) + auxiliary[-1]

    def _base_total(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return self.base.total_of_repeats(y, eta, auxiliary, trials)

    def _share_of_base(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        """The chance that a zero came from the base family."""
        own_zeros = self._own_zeros(eta, auxiliary)
        return np.divide(own_zeros, own_zeros + auxiliary[-1], out=own_zeros)

    def gradient(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        is_zero, gradient = y[:, 0] == 0, self.base.gradient(y * trials, eta, auxiliary[:-1], trials)
        gradient[is_zero] *= self._share_of_base(*on_rows(is_zero, y, eta, auxiliary, trials)[1:3])
        return gradient

    def parameter_gradient(self, name: str, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        *own, zero = auxiliary
        from_base = np.where(y == 0, self._share_of_base(eta, auxiliary), 1.0)
        if name == ZERO.name:
            return 1 - from_base - zero
        return from_base * self.base.parameter_gradient(name, y, eta, own, trials)

    def information(self, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        *own, zero = auxiliary
        at_zero = self.base.gradient(np.zeros(1), eta, own, np.ones(1))
        lost = zero * self._share_of_base(eta, auxiliary) * at_zero**2
        return np.maximum((1 - zero) * self.base.information(eta, own, trials) - trials * lost, 0)

    def curvature(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        """A zero where the mean is large says next to nothing of it."""
        own, share = auxiliary[:-1], self._share_of_base(eta, auxiliary)
        information = self.base.information(eta, own, trials)
        lost = trials * (1 - share) * self.base.gradient(np.zeros(1), eta, own, np.ones(1)) ** 2
        return np.where(y == 0, share * np.maximum(information - lost, information / 10), information)

    def rough_eta(self, y: Floats, trials: Floats) -> Floats:
        """A zero starts low, where a group's effect can explain it, but not so low as to drag vast counts down."""
        eta = self.base.rough_eta(y, np.ones(1))
        return np.where(y > 0, eta, np.maximum(eta, np.median(eta[y > 0]) - 5)) if y.any() else eta
