"""Independence Metropolis chains for the discrete families, with proposals evaluated in batches.

The proposal starts at the mode and is moved to the posterior's moments if it fits badly. A share of it is always a
Student-t with 3 degrees of freedom, whose tails are heavier than the posterior's, so the weights are bounded.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bayeval.engines.draws import Draws
from bayeval.engines.health import Health
from bayeval.engines.mode import find_mode
from bayeval.engines.problem import Problem
from bayeval.engines.settings import Sampling
from bayeval.support.arrays import Floats, Ints
from bayeval.support.importance import smooth_weights

_CHECKED_CHAINS, _CHECKED_LENGTH = 4, 1000  # the checks see this much however few draws are asked for
_BURN_IN = 10
_SAFE_DF = 3.0
_EVEN_WEIGHT = 10.0  # where no weight is this many times the mean, the shape of their tail is beside the point
_PARETO_K_LIMIT = 0.6
_MOST_THINNING = 48
_MOST_BATCH_CELLS = 20_000_000


class PoorProposalError(Exception):
    """The chains failed a check. The message says which."""


@dataclass(frozen=True)
class _Batch:
    points: Floats
    log_weights: Floats

    def weights(self, power: float = 1.0) -> Floats:
        """Scaled to a mean of 1."""
        weights = np.exp(power * (self.log_weights - self.log_weights.max()))
        return weights / weights.mean()

    def efficiency(self, power: float = 1.0) -> float:
        return float(1 / np.mean(self.weights(power) ** 2))

    @property
    def is_even(self) -> bool:
        return self.efficiency() > 0.85 and float(self.weights().max()) < _EVEN_WEIGHT


@dataclass(frozen=True)
class _Proposal:
    centre: Floats
    spread: Floats
    df: float
    safe_share: float

    def draw(self, problem: Problem, size: int, rng: np.random.Generator, cores: int | None) -> _Batch:
        df = np.where(rng.random(size) < self.safe_share, _SAFE_DF, self.df)
        standard = rng.standard_normal((size, len(self.centre))) * np.sqrt(df / rng.chisquare(df))[:, None]
        squares = np.einsum("ij,ij->i", standard, standard)
        log_proposal = np.logaddexp(
            math.log(self.safe_share) + self._log_t(squares, _SAFE_DF),
            math.log1p(-self.safe_share) + self._log_t(squares, self.df),
        )
        points = self.centre + standard @ self.spread.T
        batch = _Batch(points, problem.log_density(points, cores) - log_proposal)
        if not np.isfinite(batch.log_weights.max()):
            raise PoorProposalError("no proposal has any posterior density")
        return batch

    def _log_t(self, squares: Floats, df: float) -> Floats:
        size = len(self.centre)
        constant = math.lgamma((df + size) / 2) - math.lgamma(df / 2) - size / 2 * math.log(df)
        return constant - (df + size) / 2 * np.log1p(squares / df)

    def moved_to(self, batch: _Batch) -> _Proposal:
        """Match the weighted moments. Weights too uneven to estimate them are flattened, for a part of the way."""
        size, power = len(self.centre), 1.0
        while power > 0.01 and batch.efficiency(power) * len(batch.points) < max(200, 10 * size):
            power *= 0.7
        weights = batch.weights(power) / len(batch.points)
        standard = np.linalg.solve(self.spread, (batch.points - self.centre).T).T
        shift = weights @ standard
        deviations = standard - shift
        covariance = (deviations.T * weights) @ deviations
        # Shrink towards the present shape by the share of the change that is sampling noise.
        same_shape = np.eye(size) * np.trace(covariance) / size
        noise = size**2 * same_shape[0, 0] ** 2 * (weights @ weights)
        keep = np.clip(noise / max(np.sum((covariance - same_shape) ** 2), 1e-300), 0.01, 1.0)
        root = np.linalg.cholesky(keep * same_shape + (1 - keep) * covariance)
        return _Proposal(self.centre + self.spread @ shift, self.spread @ root, df=8.0 + 2 * size, safe_share=0.25)


def sample_by_metropolis(problem: Problem, sampling: Sampling, rng: np.random.Generator) -> Draws:
    mode = find_mode(problem)
    size = len(mode.centre)
    proposal = _Proposal(mode.centre, mode.spread, df=20.0 + 4 * size, safe_share=0.1)
    chains, length = max(sampling.chains, _CHECKED_CHAINS), max(sampling.per_chain, _CHECKED_LENGTH)
    needed = chains * (length + _BURN_IN)

    def as_values(points: Floats) -> Floats:
        auxiliary = np.exp(points[:, -1]) if problem.family.auxiliary else np.ones(len(points))
        return problem.in_data_units(points[:, : problem.n_coefficients], auxiliary)

    def asked_for(states: Ints) -> Ints:
        return states[: sampling.chains, : sampling.per_chain].ravel()

    parameters = problem.model.parameters
    batch = proposal.draw(problem, needed, rng, sampling.cores)
    if batch.is_even:  # then a chain forgets its state within a few steps, and its repeats bound its ESS
        states = asked_for(_run_chains(batch.log_weights, chains, 1, rng))
        # Halved, since the states that are held longest lie in the tails and so count for more.
        health = Health(sampling.chains, ess=float(len(states) ** 2 / np.sum(np.bincount(states) ** 2) / 2))
        if health.has_mixed:
            return Draws(parameters, as_values(batch.points[states]), "numpy", health)
        return Draws.from_chains(parameters, as_values(batch.points[states]), "numpy", sampling.chains)

    proposal, efficiency = _adapt(problem, proposal, batch, rng, sampling.cores)
    thinning = math.ceil(1.5 / efficiency)
    failure = f"only {efficiency:.1%} of its proposals count"
    while thinning <= _MOST_THINNING and needed * thinning * size <= 10 * _MOST_BATCH_CELLS:
        batch = proposal.draw(problem, needed * thinning, rng, sampling.cores)
        states = _run_chains(batch.log_weights, chains, thinning, rng)
        checked = Draws.from_chains(parameters, as_values(batch.points[states.ravel()]), "numpy", chains)
        failure = _failed_check(batch, checked)
        if not failure:
            if len(checked) == sampling.n_draws:
                return checked
            return Draws.from_chains(parameters, as_values(batch.points[asked_for(states)]), "numpy", sampling.chains)
        proposal, thinning = proposal.moved_to(batch), 2 * thinning
    raise PoorProposalError(failure)


def _adapt(
    problem: Problem, proposal: _Proposal, batch: _Batch, rng: np.random.Generator, cores: int | None
) -> tuple[_Proposal, float]:
    dimensions = len(proposal.centre)
    size = min(max(2000, 300 * dimensions), _MOST_BATCH_CELLS // dimensions)
    for attempt in range(8):
        before = batch.efficiency()
        proposal = proposal.moved_to(batch)
        batch = proposal.draw(problem, size, rng, cores)
        now = batch.efficiency()
        if now > 0.6 or (attempt > 0 and 0.05 < now < 1.2 * before) or (attempt > 2 and now < 0.005):
            break
    return proposal, batch.efficiency()


def _run_chains(log_weights: Floats, chains: int, thinning: int, rng: np.random.Generator) -> Ints:
    """The proposal that each chain holds at each kept step, as (chains, steps)."""
    heights = log_weights.tolist()
    reaches = (log_weights + rng.standard_exponential(len(heights))).tolist()
    length = len(heights) // chains
    states = []
    for start in range(0, len(heights), length):
        state, height = start, heights[start]
        for step in range(start, start + length):
            if reaches[step] >= height:
                state, height = step, heights[step]
            states.append(state)
    return np.array(states).reshape(chains, length)[:, thinning - 1 :: thinning][:, _BURN_IN:]


def _failed_check(batch: _Batch, draws: Draws) -> str:
    if batch.weights().max() >= _EVEN_WEIGHT:
        pareto_k = smooth_weights(batch.log_weights[None])[1][0]
        if not pareto_k < _PARETO_K_LIMIT:
            return f"the Pareto k of its proposal weights is {pareto_k:.2f}, above {_PARETO_K_LIMIT}"
    if not draws.health.has_mixed or draws.health.ess < len(draws) / 4:
        return (
            f"its chains reached an R-hat of {draws.health.rhat:.3f} and an ESS of {draws.health.ess:.0f} in "
            f"{len(draws)} draws"
        )
    return ""
