"""What every engine returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeval.engines.convergence import convergence_table
from bayeval.engines.health import Health
from bayeval.model.parameters import Parameters
from bayeval.support.arrays import Bools, Floats


@dataclass(frozen=True)
class Draws:
    parameters: Parameters
    values: Floats  # (parameters, draws), chain after chain, in the data's units
    engine: str
    health: Health
    known_convergence: Floats | None = None
    divergent: Bools | None = None  # by draw: whether a transition since the draw before it diverged

    def __post_init__(self) -> None:
        self.values.flags.writeable = False

    @classmethod
    def from_chains(
        cls,
        parameters: Parameters,
        values: Floats,
        engine: str,
        chains: int,
        divergences: int = 0,
        treedepth_hits: int = 0,
        divergent: Bools | None = None,
    ) -> Draws:
        """`divergences` counts transitions, so after thinning it can exceed the draws that `divergent` marks."""
        if divergent is not None:
            divergences = max(divergences, int(divergent.sum()))
        table = convergence_table(values, chains)
        health = Health.of(table, parameters.names, chains, divergences, treedepth_hits)
        return cls(parameters, values, engine, health, table, divergent)

    def __len__(self) -> int:
        return self.values.shape[1]

    @property
    def chains(self) -> int:
        return self.health.chains

    @cached_property
    def convergence(self) -> Floats:
        known = self.known_convergence
        return convergence_table(self.values, self.chains) if known is None else known

    @property
    def coefficients(self) -> Floats:
        return self.values[self.parameters.coefficients]

    @property
    def auxiliary(self) -> Floats:
        """By draw; ones where the family has no such parameter."""
        values = self.values[self.parameters.auxiliary]
        return values[0] if len(values) else np.ones(len(self))

    def group_effects(self, term: int) -> Floats:
        """(levels, effects, draws)."""
        places = self.parameters.groups[term]
        return self.values[places.effects].reshape(-1, len(self.values[places.sds]), len(self))

    def group_spread(self, term: int) -> Floats:
        """(draws, effects, effects) matrices that turn standard normals into the effects of a new group."""
        places = self.parameters.groups[term]
        sds = self.values[places.sds].T
        size = sds.shape[1]
        correlations = np.tile(np.eye(size), (len(self), 1, 1))
        correlations[:, *np.triu_indices(size, 1)] = self.values[places.correlations].T
        variances, axes = np.linalg.eigh(correlations, UPLO="U")  # unlike Cholesky, safe at a correlation of 1
        return sds[:, :, None] * axes * np.sqrt(np.maximum(variances, 0))[:, None, :]
