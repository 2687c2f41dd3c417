"""What every engine returns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeval.engines.convergence import convergence_table
from bayeval.engines.health import Health
from bayeval.engines.screening import slowest_rows
from bayeval.model.parameters import Parameters
from bayeval.support.arrays import Bools, Floats
from bayeval.support.caching import cached

_SHORTEST_JUDGED_CHAIN = 20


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

    @classmethod
    def screened(
        cls, parameters: Parameters, values: Floats, engine: str, chains: int, real_chains: Floats | None = None
    ) -> Draws:
        """Like `from_chains`, but judged by the parameters that look worst, with the table left for later.

        Where the chains are joined from shorter, (parameters, chains, draws) `real_chains`, the ESS is theirs.
        """
        rows = slowest_rows(values, 2 * chains, parameters.covariances)
        table = convergence_table(values[rows], chains)
        if real_chains is not None and real_chains.shape[2] >= _SHORTEST_JUDGED_CHAIN:
            real = convergence_table(real_chains[rows].reshape(len(rows), -1), real_chains.shape[1])
            table[:, 1:] = np.minimum(table[:, 1:], real[:, 1:])
        return cls(parameters, values, engine, Health.of(table, [parameters.names[row] for row in rows], chains))

    def __len__(self) -> int:
        return self.values.shape[1]

    @property
    def chains(self) -> int:
        return self.health.chains

    @cached
    def convergence(self) -> Floats:
        known = self.known_convergence
        return convergence_table(self.values, self.chains) if known is None else known

    @property
    def coefficients(self) -> Floats:
        return self.values[self.parameters.coefficients]
