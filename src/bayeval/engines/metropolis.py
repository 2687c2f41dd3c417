"""Independence Metropolis on all parameters at once, for a regression with few of them. It needs no gradients."""

from __future__ import annotations

import numpy as np

from bayeval.engines.contract import DeclinedError, Task
from bayeval.engines.draws import Draws
from bayeval.engines.health import Health
from bayeval.engines.laplace.climb import Mode
from bayeval.engines.laplace.target import finite_or_lowest
from bayeval.engines.mcmc.independence import LogDensity, PoorProposalError, run_independence_chains
from bayeval.engines.mcmc.mixture import Component, Mixture
from bayeval.engines.problem import Problem
from bayeval.support.arrays import Floats
from bayeval.support.workers import map_in_threads

_MOST_PARAMETERS = 40
_MOST_THINNING = 8  # beyond this, Hamiltonian moves are quicker
_TASK_CELLS = 2**17


def suits_one_proposal(problem: Problem) -> bool:
    is_small = problem.units.n_latent + problem.units.n_theta <= _MOST_PARAMETERS
    return is_small and not (problem.term_rows or problem.priors.has_heavy_tails or problem.model.design.impropriety)


def joint_proposal(task: Task) -> Mixture:
    components = [_component(mode, task.modes[0].log_mass) for mode in task.modes]
    return Mixture.at(components, df=20.0 + 4 * (task.problem.units.n_latent + task.problem.units.n_theta))


def joint_density(task: Task) -> LogDensity:
    problem, sampling, units, target = task.problem, task.sampling, task.problem.units, task.target

    def block_density(points: Floats) -> Floats:
        with np.errstate(all="ignore"):  # a far proposal may overflow, and is then rejected
            return target.log_density(points[: units.n_latent], points[units.n_latent :], normalised=False)

    def log_density(points: Floats) -> Floats:
        step = max(_TASK_CELLS // max(len(problem.y), 1), 16)
        blocks = [points[:, start : start + step] for start in range(0, points.shape[1], step)]
        density = np.concatenate(list(map_in_threads(block_density, blocks, sampling.cores)))
        with np.errstate(all="ignore"):
            return finite_or_lowest(density + target.likelihood.normaliser(points[units.n_latent :]))

    return log_density


def sample_by_metropolis(task: Task) -> Draws:
    problem, sampling, units = task.problem, task.sampling, task.problem.units
    if not suits_one_proposal(problem):
        raise DeclinedError("one proposal cannot cover all its parameters")
    try:
        chains = run_independence_chains(
            joint_density(task), joint_proposal(task), sampling.chains, sampling.per_chain, task.rng, _MOST_THINNING
        )
    except PoorProposalError as failure:
        raise DeclinedError(str(failure)) from None
    points = chains.points[:, chains.states]
    values = units.in_data_units(points[: units.n_latent], points[units.n_latent :])
    health = Health(sampling.chains, ess=chains.ess_bound or 0.0)
    if health.has_mixed:
        return Draws(problem.model.parameters, values, "numpy", health)
    return Draws.from_chains(problem.model.parameters, values, "numpy", sampling.chains)


def _component(mode: Mode, heaviest: float) -> Component:
    return Component(np.exp(mode.log_mass - heaviest), np.vstack([mode.latent, mode.theta]), mode.whole_spread)
