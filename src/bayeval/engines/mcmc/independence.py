"""Independence Metropolis chains for a density of few dimensions, with proposals evaluated in batches."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeval.engines.convergence import convergence_table
from bayeval.engines.health import Health
from bayeval.engines.mcmc.annealing import Annealing
from bayeval.engines.mcmc.mixture import Mixture
from bayeval.support.arrays import Floats, Ints
from bayeval.support.importance import effective_count, smooth_weights

LogDensity = Callable[[Floats], Floats]

_CHECKED_CHAINS, _CHECKED_LENGTH = 4, 1000  # the checks see this much however few draws are asked for
_BURN_IN = 10
_PILOT = 500
_EVEN_WEIGHT = 10.0  # where no weight is this many times the mean, the shape of their tail is beside the point
_EVEN_WEIGHT_IN_A_CHART = 40.0  # where the density has edges, and so no tail for the proposal to miss
_PARETO_K_LIMIT = 0.6
_MOST_BATCH_CELLS = 50_000_000


class PoorProposalError(Exception):
    """The chains failed a check. The message says which."""


@dataclass(frozen=True)
class Chains:
    points: Floats  # the distinct states, as (size, count)
    states: Ints  # which of them each draw is, chain after chain
    ess_bound: float | None = None  # where the weights are so even that no diagnostics are needed


@dataclass(frozen=True)
class _Batch:
    points: Floats
    log_weights: Floats

    @classmethod
    def of(cls, log_density: LogDensity, proposal: Mixture, count: int, rng: np.random.Generator) -> _Batch:
        points = proposal.draw(rng, count)
        batch = cls(points, log_density(points) - proposal.log_density(points))
        if not np.isfinite(batch.log_weights.max()):
            raise PoorProposalError("no proposal has any posterior density")
        return batch

    def joined(self, other: _Batch) -> _Batch:
        return _Batch(np.hstack([self.points, other.points]), np.r_[self.log_weights, other.log_weights])

    def weights(self, power: float = 1.0) -> Floats:
        """Scaled to a mean of 1."""
        weights = np.exp(power * (self.log_weights - self.log_weights.max()))
        return weights / weights.mean()

    def efficiency(self, power: float = 1.0) -> float:
        return effective_count(power * self.log_weights) / len(self.log_weights)

    @property
    def is_even(self) -> bool:
        return self.efficiency() > 0.85 and float(self.weights().max()) < _EVEN_WEIGHT

    def refit(self, proposal: Mixture, rng: np.random.Generator) -> Mixture:
        """Weights too uneven to fit to are flattened, which goes a part of the way."""
        count, power = len(self.log_weights), 1.0
        while power > 0.01 and self.efficiency(power) * count < min(max(100, 10 * proposal.size), count / 3):
            power *= 0.7
        return proposal.fitted_to(rng, self.points, self.weights(power) / count, self.efficiency(power) * count)


def run_independence_chains(
    log_density: LogDensity, proposal: Mixture, chains: int, length: int, rng: np.random.Generator, most_thinning: int
) -> Chains:
    """Raises `PoorProposalError` as soon as it is clear that a draw would need more than `most_thinning` proposals."""
    run_chains, run_length = max(chains, _CHECKED_CHAINS), max(length, _CHECKED_LENGTH)
    needed = run_chains * (run_length + _BURN_IN)

    batch = _Batch.of(log_density, proposal, _PILOT, rng)
    if batch.efficiency() > 0.8:
        batch = batch.joined(_Batch.of(log_density, proposal, needed - _PILOT, rng))
        if batch.is_even:  # then a chain forgets its state within a few steps, and its repeats bound its ESS
            found = _asked_for(batch, _run_chains(batch.log_weights, run_chains, 1, rng), chains, length)
            # Halved, since the states that are held longest lie in the tails and so count for more.
            ess = len(found.states) ** 2 / np.sum(np.bincount(found.states) ** 2) / 2
            return Chains(found.points, found.states, float(ess))

    proposal, efficiency = _adapt(log_density, proposal, batch, rng, 0.3 / most_thinning)
    thinning = math.ceil(1.25 / efficiency)
    failure = f"only {efficiency:.1%} of its proposals count"
    while thinning <= most_thinning and needed * thinning * proposal.size <= _MOST_BATCH_CELLS:
        batch = _Batch.of(log_density, proposal, needed * thinning, rng)
        states = _run_chains(batch.log_weights, run_chains, thinning, rng)
        failure = _failed_check(batch, states)
        if not failure:
            return _asked_for(batch, states, chains, length)
        proposal, thinning = batch.refit(proposal, rng), 2 * thinning
    raise PoorProposalError(failure)


def run_costly_chains(fitting: Annealing, chains: int, length: int, most_thinning: int) -> Chains:
    """With a proposal that is already fitted, and no more of its draws than the checks need."""
    run_chains, thinning = max(chains, _CHECKED_CHAINS), 1
    needed = run_chains * (max(length, _CHECKED_LENGTH) + _BURN_IN)
    batch = _Batch(*fitting.propose(needed))
    while True:
        states = _run_chains(batch.log_weights, run_chains, thinning, fitting.rng)
        failure = _failed_check(batch, states, _EVEN_WEIGHT_IN_A_CHART)
        if not failure:
            return _asked_for(batch, states, chains, length)
        before, thinning = thinning, thinning + (thinning + 1) // 2
        if thinning > most_thinning:
            raise PoorProposalError(failure)
        if batch.efficiency() > 0.55 and batch.weights().max() < _EVEN_WEIGHT_IN_A_CHART:
            batch = batch.joined(_Batch(*fitting.propose(needed * (thinning - before))))
        else:
            fitting.refit()
            batch = _Batch(*fitting.propose(needed * thinning, is_refitted=True))


def _asked_for(batch: _Batch, states: Ints, chains: int, length: int) -> Chains:
    distinct, states = np.unique(states[:chains, :length], return_inverse=True)
    return Chains(batch.points[:, distinct], states.ravel())


def _adapt(
    log_density: LogDensity, proposal: Mixture, batch: _Batch, rng: np.random.Generator, hopeless: float
) -> tuple[Mixture, float]:
    count = max(1000, 250 * proposal.size)
    for attempt in range(8):
        before = batch.efficiency()
        proposal = batch.refit(proposal, rng)
        batch = _Batch.of(log_density, proposal, count, rng)
        now = batch.efficiency()
        has_stalled = attempt > 0 and now < 1.15 * before
        if now > 0.65 or (has_stalled and now > 0.05) or (attempt > 1 and now < hopeless):
            break
    return proposal, batch.efficiency()


def _run_chains(log_weights: Floats, chains: int, thinning: int, rng: np.random.Generator) -> Ints:
    """The proposal that each chain holds at each kept step, as (chains, steps)."""
    count = len(log_weights)
    reaches = log_weights + rng.standard_exponential(count)
    reaches[:: count // chains] = np.inf  # each chain starts at its first proposal
    is_accepted, held = bytearray(count), -math.inf
    for step, reach, height in zip(range(count), reaches.data, log_weights.data, strict=True):
        if reach >= held:
            is_accepted[step], held = 1, height
    states = np.maximum.accumulate(np.arange(count) * np.frombuffer(is_accepted, dtype=bool))
    return states.reshape(chains, -1)[:, thinning - 1 :: thinning][:, _BURN_IN:]


def _failed_check(batch: _Batch, states: Ints, even_weight: float = _EVEN_WEIGHT) -> str:
    if batch.weights().max() >= even_weight:
        pareto_k = smooth_weights(batch.log_weights[None])[1][0]
        if not pareto_k < _PARETO_K_LIMIT:
            return f"the Pareto k of its proposal weights is {pareto_k:.2f}, above {_PARETO_K_LIMIT}"
    table = convergence_table(batch.points[:, states.ravel()], len(states))
    health = Health.of(table, [""] * len(table), len(states))
    if not health.has_mixed or health.ess < states.size / 4:
        return f"its chains reached an R-hat of {health.rhat:.3f} and an ESS of {health.ess:.0f} in {states.size} draws"
    return ""
