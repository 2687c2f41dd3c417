"""What a family is. Fitting, prediction, scoring and plots all follow from these methods.

Arguments broadcast: `y` and `trials` are columns, `eta` is (rows, draws), and each of `auxiliary`, which follows the
order of the family's `parameters`, is by draw or, under a submodel, like `eta`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeval.model.families.even_noise import EvenNoise
from bayeval.model.families.rescalings import Rescaling
from bayeval.model.families.supports import Support
from bayeval.model.links import IDENTITY, LOG, Link
from bayeval.model.priors import DIRICHLET, Prior, exponential
from bayeval.support.arrays import Bools, Floats

Auxiliary = Sequence[Floats]

TINY = 1e-300  # the least that is simulated of an outcome that cannot be zero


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
    # Near this value it has no part, and a latent term may explain the same rows. That can be a mode of its own.
    vanishes_at: float | None = None

    @property
    def stands_alone(self) -> bool:
        """Whether it can have a prior or a submodel of its own."""
        return self.default_prior != DIRICHLET


SIGMA = FamilyParameter(
    "sigma", exponential(1, autoscale=True), in_outcome_units=True, scales_group_terms=True, allows_flat_prior=True
)


class Family(ABC):
    name: str
    support: Support
    link: Link
    parameters: tuple[FamilyParameter, ...] = ()
    classes: tuple[str, ...] = ()  # the labels of an ordinal outcome
    rescaling: Rescaling | None = None  # where the outcome has units
    # The outcome is eta plus normal noise whose sd is the only parameter. That allows closed forms.
    has_normal_noise = False
    # Its variance may not exist, and outliers may give its likelihood several peaks.
    has_heavy_tails = False
    # Its parameters can be strongly correlated with the coefficients.
    has_ridges = False
    # Its total density, gradient and information take `trials` as the number of times that a row occurs.
    counts_repeats = False
    # Its parameters and the intercept have one prior, which `joint_log_prior` and `draw_joint_prior` give.
    has_joint_prior = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and (self.name, self.link, self.parameters) == (
            other.name,
            other.link,
            other.parameters,
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"{self.name} ({self.link.name} link)"

    @property
    def rescaled(self) -> Family:
        """The family of the outcome after `rescaling`."""
        return self

    @property
    def stan_name(self) -> str:
        """Of its file in `stan/families`."""
        return self.name

    @property
    def stan_constants(self) -> Floats:
        return np.empty(0)

    @property
    def discrete(self) -> bool:
        return self.support.discrete

    @property
    def has_trials(self) -> bool:
        return self.support.has_trials

    @property
    def can_simulate_evenly(self) -> bool:
        return type(self).simulate_evenly is not Family.simulate_evenly

    @property
    def is_location_scale(self) -> bool:
        """Whether the outcome is `eta` plus noise, so that coefficients are in its units."""
        return self.link == IDENTITY

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    @abstractmethod
    def log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats: ...

    def total_log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        """Of all rows. Most of a fit's time is spent here, so a family may have a quicker way."""
        return self.log_density(y, eta, auxiliary, trials).sum(axis=0)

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

    def curvature(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        """The information of a row whose outcome is known, where that differs much from the expected one."""
        return self.information(eta, auxiliary, trials)

    @abstractmethod
    def simulate(self, rng: np.random.Generator, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats: ...

    def simulate_evenly(
        self, noise: EvenNoise, eta: Floats, mean: Floats, auxiliary: Auxiliary, trials: Floats
    ) -> Floats:
        """A quicker `simulate` for summaries of single rows, given `mean`. Without it, they use `simulate`."""
        raise NotImplementedError

    def mean(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        """Of one trial."""
        return self.link.inverse(eta)

    @abstractmethod
    def moments(self, eta: Floats, auxiliary: Auxiliary) -> tuple[Floats, Floats]:
        """The mean and the variance of one trial. A variance that does not exist is infinite."""

    def probabilities(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        """(classes, rows, draws), for a family that has `classes`."""
        raise NotImplementedError

    def mean_probabilities(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        """(classes, rows): their means over the draws."""
        return self.probabilities(eta, auxiliary).mean(axis=2)

    def excess_kurtosis(self, auxiliary: Auxiliary) -> Floats:
        """Needed only for the variance of an outcome that is modelled as its square root."""
        return np.full(1, 0.0 if self.has_normal_noise else np.nan)

    def rough_eta(self, y: Floats, trials: Floats) -> Floats:
        """A finite `eta` close to what the outcome suggests, to start a search from."""
        if self.has_trials:
            return self.link((y + 0.5) / (trials + 1))
        return self.link((y + 0.5) / trials if self.discrete else y)

    def joint_log_prior(self, intercept: Floats, auxiliary: Auxiliary) -> Floats:
        """Up to a constant, and less the intercept's own normal prior."""
        raise NotImplementedError

    def draw_joint_prior(self, rng: np.random.Generator, size: int) -> tuple[Floats, Floats]:
        """The parameters, and the intercept."""
        raise NotImplementedError

    def further_starts(self, x: Floats, errors: Floats, auxiliary: Auxiliary) -> tuple[Floats, Floats, Floats] | None:
        """Where else the likelihood may peak, given the `errors` at one peak.

        For each start: shifts of the coefficients of `x`, a shift of the first parameter, and the other parameters,
        all on their link scales.
        """
        return None

    def telling_rows(self, y: Floats) -> Bools:
        """Those that would be impossible if `eta` ran off to infinity, but for the ones `at_ends`."""
        return np.ones(len(y), dtype=bool)

    def at_ends(self, y: Floats, trials: Floats) -> tuple[Bools, Bools]:
        """The rows of a discrete outcome that grow ever likelier as `eta` falls, and as it rises."""
        return y == 0, (y == trials) & self.has_trials


def on_rows(
    chosen: Bools, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats
) -> tuple[Floats, Floats, Auxiliary, Floats]:
    """A family's arguments for some of their rows."""
    if chosen.all():
        return y, eta, auxiliary, trials
    return y[chosen], eta[chosen], [by if by.ndim == 1 else by[chosen] for by in auxiliary], trials[chosen]


def weighted_total(weights: Floats, values: Floats) -> Floats:
    """Over rows, of values that are by draw or (rows, draws). The weights are a column."""
    return weights.sum() * values if values.ndim == 1 else weights[:, 0] @ values
