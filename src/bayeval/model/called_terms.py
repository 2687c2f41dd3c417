"""Latent terms that a formula writes as a call, such as `rw(date)`. Each hyperparameter has a prior of its own."""

from __future__ import annotations

from abc import abstractmethod
from typing import Self

import numpy as np

from bayeval.model.expressions import Evaluator
from bayeval.model.formula import Formula
from bayeval.model.latent import LatentTerm, TermRows
from bayeval.model.prior_table import PriorTable, StatedPriors
from bayeval.model.priors import Prior, exponential, flat
from bayeval.model.scalar_priors import draw_positive, scalar_log_density
from bayeval.model.syntax import Call
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError

_MOST_REDRAWS = 1000


class CalledTerm(LatentTerm):
    """Its hyperparameters are sds, then any correlations. The maps here between them and `theta` suit sds alone."""

    @classmethod
    @abstractmethod
    def learn(cls, call: Call, formula: Formula, evaluator: Evaluator) -> Self: ...

    @abstractmethod
    def rows(self, evaluator: Evaluator) -> TermRows: ...

    @abstractmethod
    def draw_effects(self, rng: np.random.Generator, reported: Floats) -> Floats:
        """From their prior, in the order of `precision`."""

    @property
    def default_priors(self) -> dict[str, Prior]:
        names, sd = self.hyperparameter_names, exponential(1, autoscale=True)
        return dict.fromkeys(names[: self.n_sds], sd) | dict.fromkeys(names[self.n_sds :], flat())

    def reported(self, theta: Floats) -> Floats:
        return np.exp(theta)

    def unconstrained(self, reported: Floats) -> Floats:
        return np.log(reported)

    def log_jacobian(self, theta: Floats) -> Floats:
        return theta.sum(axis=0)

    def log_prior(self, theta: Floats, priors: StatedPriors, dispersion: Floats) -> Floats:
        density = self.log_jacobian(theta)
        for number, (name, values) in enumerate(zip(self.hyperparameter_names, self.reported(theta), strict=True)):
            prior = priors.hyperparameters[name]
            if number < self.n_sds:
                density += scalar_log_density(prior, values)
            elif prior.distribution != "flat":
                density += PriorTable.of([prior]).log_density(values)
        return density

    def draw_prior(self, rng: np.random.Generator, priors: StatedPriors, dispersion: Floats) -> tuple[Floats, Floats]:
        own, size = [priors.hyperparameters[name] for name in self.hyperparameter_names], len(dispersion)
        sds = [draw_positive(prior, rng, size) for prior in own[: self.n_sds]]
        reported = np.array(sds + [_draw_correlation(prior, rng, size) for prior in own[self.n_sds :]])
        with np.errstate(divide="ignore"):  # a vague prior can give an sd of 0
            return self.unconstrained(reported), self.draw_effects(rng, reported)


def _draw_correlation(prior: Prior, rng: np.random.Generator, size: int) -> Floats:
    """The prior is cut at -1 and 1."""
    if prior.distribution == "flat":
        return rng.uniform(-1, 1, size)
    kept = np.empty(0)
    for _ in range(_MOST_REDRAWS):
        values = PriorTable.of([prior]).draw(rng, size)[:, 0]
        kept = np.r_[kept, values[np.abs(values) < 1]]
        if len(kept) >= size:
            return kept[:size]
    raise BayevalError(f"The prior {prior} of a correlation is almost wholly outside -1 to 1. Narrow it.")
