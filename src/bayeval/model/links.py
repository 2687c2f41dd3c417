"""Links: how a bounded quantity, such as a mean or a scale, is put on the whole real line."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayeval.support.arrays import Floats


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
class Logit(Link):
    name, stan_inverse, stan_log_jacobian = "logit", "inv_logit({0})", "{0} - 2 * log1p_exp({0})"

    def __call__(self, values: Floats) -> Floats:
        return np.log(values) - np.log1p(-values)

    def inverse(self, eta: Floats) -> Floats:
        odds_against = _capped_exp(-eta, 1e300)
        odds_against += 1
        return np.reciprocal(odds_against, out=odds_against)

    def log_jacobian(self, eta: Floats) -> Floats:
        return eta - 2 * softplus(eta)


IDENTITY, LOG, LOGIT = Identity(), Log(), Logit()


def softplus(eta: Floats) -> Floats:
    """log(1 + exp(eta)). Unless it would overflow, the plain form takes a tenth of the time of `np.logaddexp`."""
    if not eta.max(initial=0) < 700:
        return np.logaddexp(0, eta)
    odds = np.exp(eta)
    return np.log1p(odds, out=odds)


def _capped_exp(eta: Floats, cap: float) -> Floats:
    return np.exp(eta if eta.max(initial=0) < np.log(cap) else np.minimum(eta, np.log(cap)))
