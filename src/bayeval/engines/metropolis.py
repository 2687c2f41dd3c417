"""Independence Metropolis on all parameters at once, for a regression with few of them. It needs no gradients."""

from __future__ import annotations

import numpy as np

from bayeval.engines.contract import DeclinedError, Task
from bayeval.engines.draws import Draws
from bayeval.engines.health import Health
from bayeval.engines.laplace.climb import Mode
from bayeval.engines.laplace.target import Target, finite_or_lowest
from bayeval.engines.mcmc.independence import PoorProposalError, run_independence_chains
from bayeval.engines.mcmc.mixture import Component, Mixture
from bayeval.support.arrays import Floats
from bayeval.support.workers import map_in_threads

_MOST_PARAMETERS = 40
_MOST_THINNING = 8  # beyond this, Hamiltonian moves are quicker
_TASK_CELLS = 2**17


def sample_by_metropolis(task: Task) -> Draws:
    problem, sampling, units = task.problem, task.sampling, task.problem.units
    size = units.n_latent + units.n_theta
    if (
        problem.term_rows
        or problem.priors.has_heavy_tails
        or size > _MOST_PARAMETERS
        or problem.model.design.impropriety
    ):
        raise DeclinedError("one proposal cannot cover all its parameters")
    target, heaviest = task.target, task.modes[0].log_mass
    components = [_component(target, mode, heaviest) for mode in task.modes]

    def block_density(points: Floats) -> Floats:
        with np.errstate(all="ignore"):  # a far proposal may overflow, and is then rejected
            return target.log_density(points[: units.n_latent], points[units.n_latent :], normalised=False)

    def log_density(points: Floats) -> Floats:
        step = max(_TASK_CELLS // max(len(problem.y), 1), 16)
        blocks = [points[:, start : start + step] for start in range(0, points.shape[1], step)]
        density = np.concatenate(list(map_in_threads(block_density, blocks, sampling.cores)))
        with np.errstate(all="ignore"):
            return finite_or_lowest(density + target.likelihood.normaliser(points[units.n_latent :]))

    try:
        proposal = Mixture.at(components, df=20.0 + 4 * size)
        chains = run_independence_chains(
            log_density, proposal, sampling.chains, sampling.per_chain, task.rng, _MOST_THINNING
        )
    except PoorProposalError as failure:
        raise DeclinedError(str(failure)) from None
    points = chains.points[:, chains.states]
    values = units.in_data_units(points[: units.n_latent], points[units.n_latent :])
    health = Health(sampling.chains, ess=chains.ess_bound or 0.0)
    if health.has_mixed:
        return Draws(problem.model.parameters, values, "numpy", health)
    return Draws.from_chains(problem.model.parameters, values, "numpy", sampling.chains)


def _component(target: Target, mode: Mode, heaviest: float) -> Component:
    size = target.units.n_latent
    spread = np.zeros((size + len(mode.theta),) * 2)
    spread[:size, :size], spread[size:, size:] = mode.conditional.inner.spread(np.eye(size)), mode.spread
    return Component(np.exp(mode.log_mass - heaviest), np.vstack([mode.latent, mode.theta]), spread)
