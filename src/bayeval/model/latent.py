"""What a latent term is: columns, a normal prior on their effects, and a rule for rows that the fit has not seen.

The prior's precision depends on a few hyperparameters. Engines work with them on the whole real line, as `theta`;
`reported` gives them as users see them. Arrays have draws last.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from bayeval.support.arrays import Floats, Ints
from bayeval.support.randomness import KeyedNormals

if TYPE_CHECKING:
    from bayeval.model.prior_table import StatedPriors
    from bayeval.model.priors import Prior
    from bayeval.model.timeline import Timeline


@dataclass(frozen=True)
class TermRows:
    """A term's columns: each row adds `z` times the effects of its level."""

    codes: Ints  # each row's level; the term gives codes past the known levels to unseen ones
    z: Floats  # (rows, effects)
    unseen: tuple[tuple[str, ...], ...] = ()  # the labels of unseen groups, in their order, where they have any


class Precision(ABC):
    """The inverse covariance of a term's effects, which run through all levels for one effect and then the next."""

    BY_CHAIN: ClassVar[tuple[str, ...]]  # its arrays, whose last axis is that of `theta`
    log_determinant: Floats

    @abstractmethod
    def times(self, effects: Floats) -> Floats: ...

    @abstractmethod
    def entries(self) -> tuple[Ints, Ints, Floats]:
        """The rows, columns and values that are not 0."""


@dataclass
class RepeatedBlocks(Precision):
    """Independent levels whose effects share one small precision matrix."""

    BY_CHAIN = ("block", "log_determinant")
    block: Floats  # (effects, effects, draws)
    n_levels: int
    log_determinant: Floats

    def times(self, effects: Floats) -> Floats:
        if len(self.block) == 1:
            return self.block[0] * effects
        by_effect = effects.reshape(len(self.block), self.n_levels, -1)
        return np.einsum("abs,bjs->ajs", self.block, by_effect).reshape(len(effects), -1)

    def entries(self) -> tuple[Ints, Ints, Floats]:
        width = len(self.block)
        first, second, level = np.indices((width, width, self.n_levels)).reshape(3, -1)
        return first * self.n_levels + level, second * self.n_levels + level, self.block[first, second]


@dataclass
class Tridiagonal(Precision):
    """Independent series of at least two effects, each tied only to its neighbours."""

    BY_CHAIN = ("values", "log_determinant")
    values: Floats  # the diagonal at a series' start, in its middle and at its end, then the entry beside it
    n_series: int
    length: int
    log_determinant: Floats

    def times(self, effects: Floats) -> Floats:
        first, middle, last, beside = self.values
        paths = effects.reshape(self.n_series, self.length, -1)
        products, neighbours = middle * paths, beside * paths
        products[:, 0], products[:, -1] = first * paths[:, 0], last * paths[:, -1]
        products[:, 1:] += neighbours[:, :-1]
        products[:, :-1] += neighbours[:, 1:]
        return products.reshape(len(effects), -1)

    def pattern(self) -> tuple[Ints, Ints, Ints]:
        """The rows and columns that are not 0, and which of `values` each has."""
        effects = np.arange(self.n_series * self.length)
        on_diagonal = np.tile(np.r_[0, np.ones(self.length - 2, dtype=np.intp), 2], self.n_series)
        later = effects[on_diagonal > 0]
        kinds = np.r_[on_diagonal, np.full(2 * len(later), 3)]
        return np.r_[effects, later, later - 1], np.r_[effects, later - 1, later], kinds

    def entries(self) -> tuple[Ints, Ints, Floats]:
        rows, columns, kinds = self.pattern()
        return rows, columns, self.values[kinds]


class LatentTerm(ABC):
    KIND: ClassVar[str]  # in a saved file

    @classmethod
    @abstractmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        """From its fields, as JSON gives them back."""

    @property
    @abstractmethod
    def label(self) -> str:
        """As a formula writes it."""

    @property
    def grouped_by(self) -> tuple[str, ...]:
        """The columns whose labels pick its effects."""
        return ()

    @property
    def timeline(self) -> Timeline | None:
        """Where its effects follow one another in time. Its precision is then `Tridiagonal`."""
        return None

    def effect_times(self) -> tuple[Ints, Floats]:
        """Under a timeline, each effect's series, and the share of the fitted time that has passed at its end."""
        raise NotImplementedError

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The number of levels, and of effects in each."""

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    @abstractmethod
    def effect_names(self) -> list[str]:
        """Level by level."""

    @property
    @abstractmethod
    def hyperparameter_names(self) -> list[str]:
        """The sds come first."""

    @property
    @abstractmethod
    def n_sds(self) -> int:
        """They are in the units of the linear predictor, and `theta` begins with as many log scales."""

    @abstractmethod
    def reported(self, theta: Floats) -> Floats: ...

    @abstractmethod
    def unconstrained(self, reported: Floats) -> Floats:
        """The inverse of `reported`."""

    @abstractmethod
    def log_jacobian(self, theta: Floats) -> Floats:
        """Of `reported`."""

    @abstractmethod
    def precision(self, theta: Floats) -> Precision: ...

    @abstractmethod
    def log_prior(self, theta: Floats, priors: StatedPriors, dispersion: Floats) -> Floats:
        """Of `theta`, up to a constant.

        `priors` are in the units of `theta`. `dispersion` is the family's parameter that scales group terms, or 1.
        """

    @abstractmethod
    def draw_prior(self, rng: np.random.Generator, priors: StatedPriors, dispersion: Floats) -> tuple[Floats, Floats]:
        """`theta`, and effects in the order of `precision`, for each value of `dispersion`."""

    @property
    def default_priors(self) -> dict[str, Prior]:
        """Of the hyperparameters that `prior_aux` can name."""
        return {}

    @property
    def priors_for_classes(self) -> dict[str, Prior]:
        """The defaults that differ where each outcome is only a class: binary, or ordinal."""
        return {}

    def prior_texts(self, priors: StatedPriors) -> dict[str, str]:
        """Its other rows in `prior_summary`."""
        return {}

    def starting_theta(self, rows: TermRows) -> Floats:
        """Where the search for the mode begins."""
        return np.zeros(len(self.hyperparameter_names))

    def other_starts(self, rows: TermRows) -> list[Floats]:
        """Values of `theta` near which this kind of term can have another mode."""
        return []

    @abstractmethod
    def effect_source(self, known: Floats, reported: Floats, rows: TermRows, normals: KeyedNormals) -> EffectSource:
        """Given draws of the (levels, effects, draws) `known` effects and of the hyperparameters."""


class EffectSource(ABC):
    @abstractmethod
    def __call__(self, codes: Ints) -> Floats:
        """(rows, effects, draws). Those of an unseen level do not depend on which rows come with it."""
