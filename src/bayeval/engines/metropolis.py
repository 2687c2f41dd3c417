"""Independence Metropolis on all parameters at once, for a regression with few of them. It needs no gradients."""

from __future__ import annotations

import numpy as np

from bayeval.engines.contract import DeclinedError, Task
from bayeval.engines.draws import Draws
from bayeval.engines.health import Health
from bayeval.engines.laplace.climb import Mode
from bayeval.engines.laplace.target import Target, finite_or_lowest
from bayeval.engines.mcmc.independence import LogDensity, PoorProposalError, run_independence_chains
from bayeval.engines.mcmc.mixture import Component, Mixture
from bayeval.engines.problem import Problem
from bayeval.support.arrays import Floats
from bayeval.support.workers import map_in_threads

_MOST_PARAMETERS = 40
_MOST_THINNING = 8  # beyond this, Hamiltonian moves are quicker
_TASK_BYTES = 2**20
_FEWEST_ROWS_FOR_SINGLE = 100
_HARMLESS_ROUNDING = 0.005  # the range of errors in the log density; they are random, and so cancel over the draws


def suits_one_proposal(problem: Problem) -> bool:
    is_small = problem.units.n_latent + problem.units.n_theta <= _MOST_PARAMETERS
    return is_small and not (problem.term_rows or problem.priors.has_heavy_tails or problem.model.design.impropriety)


def joint_proposal(task: Task) -> Mixture:
    components = [_component(mode, task.modes[0].log_mass) for mode in task.modes]
    return Mixture.at(components, df=20.0 + 4 * (task.problem.units.n_latent + task.problem.units.n_theta))


def joint_density(task: Task) -> LogDensity:
    sampling, units, target = task.sampling, task.problem.units, task.target
    quickest = _quickest_target(task)

    def block_density(points: Floats) -> Floats:
        density = _kernel(quickest, points)
        if quickest is not target and (overflowed := np.isinf(density)).any():
            density[overflowed] = _kernel(target, points[:, overflowed])
        return density

    def log_density(points: Floats) -> Floats:
        step = max(_TASK_BYTES // max(quickest.likelihood.y.nbytes, 1), 16)
        blocks = [points[:, start : start + step] for start in range(0, points.shape[1], step)]
        density = np.concatenate(list(map_in_threads(block_density, blocks, sampling.cores)))
        with np.errstate(all="ignore"):
            return finite_or_lowest(density + target.likelihood.normaliser(points[units.n_latent :]))

    return log_density


@np.errstate(all="ignore")  # a far proposal may overflow, and is then rejected
def _kernel(target: Target, points: Floats) -> Floats:
    size = target.units.n_latent
    return target.log_density(points[:size], points[size:], normalised=False)


def _quickest_target(task: Task) -> Target:
    """In single precision, unless its rounding shows around the mode. A family's parameters could magnify it afar."""
    problem, mode = task.problem, task.modes[0]
    if problem.units.n_theta or len(task.modes) > 1 or len(problem.y) < _FEWEST_ROWS_FOR_SINGLE:
        return task.target
    single, spread = Target(problem, np.float32), mode.whole_spread
    points = mode.latent + np.hstack([sds * spread for sds in (-4, -2, -1, 1, 2, 4)])
    with np.errstate(invalid="ignore"):
        rounding = np.ptp(_kernel(single, points) - _kernel(task.target, points))
    return single if rounding < _HARMLESS_ROUNDING else task.target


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
