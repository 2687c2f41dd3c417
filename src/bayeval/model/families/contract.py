"""What a family is. Fitting, prediction, scoring and plots all follow from these methods.

Arguments broadcast: `y` and `trials` are columns, `eta` is (rows, draws), and each of `auxiliary`, which follows the
order of the family's `parameters`, is by draw or, under a submodel, like `eta`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayeval.model.links import IDENTITY, LOG, Link
from bayeval.model.priors import Prior, exponential
from bayeval.support.arrays import Floats

Auxiliary = Sequence[Floats]


@dataclass(frozen=True)
class Support:
    """The values that an outcome can take, which decides how it is read."""

    discrete: bool
    has_trials: bool = False


REALS, COUNTS, SUCCESSES = Support(discrete=False), Support(discrete=True), Support(discrete=True, has_trials=True)


@dataclass(frozen=True)
class FamilyParameter:
    """A scalar besides the mean."""

    name: str
    default_prior: Prior
    link: Link = LOG
    typical: float = 1.0  # where a search starts
    in_outcome_units: bool = False
    scales_group_terms: bool = False  # it is the unit of the decov prior
    allows_flat_prior: bool = False


SIGMA = FamilyParameter(
    "sigma", exponential(1, autoscale=True), in_outcome_units=True, scales_group_terms=True, allows_flat_prior=True
)


class Family(ABC):
    name: ClassVar[str]
    support: ClassVar[Support]
    link: ClassVar[Link]
    parameters: ClassVar[tuple[FamilyParameter, ...]] = ()
    # The outcome is eta plus normal noise whose sd is the only parameter. That allows closed forms.
    has_normal_noise: ClassVar[bool] = False

    @property
    def discrete(self) -> bool:
        return self.support.discrete

    @property
    def has_trials(self) -> bool:
        return self.support.has_trials

    @property
    def is_location_scale(self) -> bool:
        """Whether coefficients are in the outcome's units, so that the outcome can be centred and scaled."""
        return self.link == IDENTITY

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    @abstractmethod
    def log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats: ...

    @abstractmethod
    def gradient(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        """Of the log density in `eta`."""

    def parameter_gradient(self, name: str, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        """Of the log density in one parameter on its link scale, for a submodel. It only guides the sampler."""
        number, step = self.parameter_names.index(name), 1e-5
        link, sides = self.parameters[number].link, []
        for shift in (step, -step):
            moved = list(auxiliary)
            moved[number] = link.inverse(link(auxiliary[number]) + shift)
            sides.append(self.log_density(y, eta, moved, trials))
        return (sides[0] - sides[1]) / (2 * step)

    @abstractmethod
    def information(self, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        """The expected square of `gradient`. Unlike the observed curvature, it is never negative."""

    @abstractmethod
    def simulate(self, rng: np.random.Generator, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats: ...

    def mean(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        """Of one trial."""
        return self.link.inverse(eta)

    @abstractmethod
    def variance(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        """Of one trial; infinite where it does not exist."""

    def excess_kurtosis(self, auxiliary: Auxiliary) -> Floats:
        """Needed only for the variance of an outcome that is modelled as its square root."""
        return np.full(1, 0.0 if self.has_normal_noise else np.nan)

    def rough_eta(self, y: Floats, trials: Floats) -> Floats:
        """A finite `eta` close to what the outcome suggests, to start a search from."""
        if self.has_trials:
            return self.link((y + 0.5) / (trials + 1))
        return self.link((y + 0.5) / trials if self.discrete else y)
