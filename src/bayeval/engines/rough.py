"""A few hundred draws at a fixed cost and with no checks: enough to score a model, and never the draws of a `Fit`.

The other engines work until their checks pass, which for a model that is only being tried can take minutes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayeval.engines.contract import DeclinedError, Task
from bayeval.engines.draws import Draws
from bayeval.engines.exact import sample_exactly
from bayeval.engines.hamiltonian import sample_briefly
from bayeval.engines.health import Health
from bayeval.engines.laplace.regions import Regions
from bayeval.engines.mcmc.mixture import Mixture
from bayeval.engines.mcmc.proposals import theta_proposal
from bayeval.engines.metropolis import joint_density, joint_proposal, suits_one_proposal
from bayeval.engines.problem import Problem
from bayeval.engines.settings import Sampling
from bayeval.model.links import Log
from bayeval.support.arrays import Floats
from bayeval.support.importance import effective_count

ROUGH = "rough"  # in place of a name that `engine=` takes

_DRAWS = 500
_DRAWS_A_THETA = 10  # which share one factorisation
_ROWS_A_PARAMETER = 15
_ROUNDS = 3
_THETAS, _JOINT_POINTS = 100, 500  # proposed in a round
_GOOD_SHARE, _LEAST_SHARE = 0.3, 0.1  # of them that count


def roughly(sampling: Sampling) -> Sampling:
    return replace(sampling, engine=ROUGH, chains=1, iter=2 * _DRAWS, warmup=None)


def sample_roughly(task: Task) -> Draws:
    for sampler in (sample_exactly, _marginally, _jointly):
        try:
            return sampler(task)
        except DeclinedError:
            continue
    return sample_briefly(task)


def _is_nearly_quadratic(problem: Problem) -> bool:
    """With many rows to a parameter; or for counts and amounts under time terms, where it scores as the chains do."""
    design, family = problem.model.design, problem.family
    is_plain = isinstance(family.link, Log) and len(family.parameters) <= 1 and not design.submodels
    is_large = len(problem.model.rows) >= _ROWS_A_PARAMETER * problem.units.n_latent
    return problem.is_quadratic or is_large or (design.has_time_terms and is_plain)


def _marginally(task: Task) -> Draws:
    """`theta` from its marginal density and the rest given it, by the Laplace approximation unless that is exact."""
    problem = task.problem
    if suits_one_proposal(problem) or not _is_nearly_quadratic(problem) or problem.priors.has_heavy_tails:
        raise DeclinedError("its effects cannot be integrated out")
    approximation = task.modes[0].approximation
    if not approximation.is_stacked:
        raise DeclinedError("its marginal density is too costly")

    def with_latent(theta: Floats) -> Floats:
        conditional = approximation.given(theta, task.target.priors.precision(theta)[0])
        normals = task.rng.standard_normal((_DRAWS_A_THETA, problem.units.n_latent, theta.shape[1]))
        return np.hstack([problem.units.in_data_units(conditional.place(z), theta) for z in normals])

    def in_blocks(work: Callable[[Floats], Floats], theta: Floats) -> Floats:
        step = approximation.points_at_once
        return np.hstack([work(theta[:, start : start + step]) for start in range(0, theta.shape[1], step)])

    if not problem.units.n_theta:
        return _draws(task, in_blocks(with_latent, np.empty((0, task.sampling.n_draws // _DRAWS_A_THETA))))
    proposal = theta_proposal(Regions.of(task.modes))
    theta, _ = _resampled(task, lambda theta: in_blocks(approximation.log_marginal, theta), proposal, _THETAS)
    return _draws(task, in_blocks(with_latent, theta[:, ::_DRAWS_A_THETA]))


def _jointly(task: Task) -> Draws:
    if not suits_one_proposal(task.problem):
        raise DeclinedError("one proposal cannot cover all its parameters")
    points, share = _resampled(task, joint_density(task), joint_proposal(task), _JOINT_POINTS)
    if share < _LEAST_SHARE:
        raise DeclinedError("too few of its proposals count")
    units = task.problem.units
    return _draws(task, units.in_data_units(*np.split(points, [units.n_latent])))


def _resampled(
    task: Task, log_density: Callable[[Floats], Floats], proposal: Mixture, count: int
) -> tuple[Floats, float]:
    """Importance resampling, with the proposal refitted while few points count. Also gives the share that do."""
    for number in range(1, _ROUNDS + 1):
        with np.errstate(all="ignore"):  # a far proposal may overflow, and then has no weight
            points = proposal.draw(task.rng, count)
            logs = np.nan_to_num(log_density(points) - proposal.log_density(points), nan=-np.inf, neginf=-np.inf)
        if not np.isfinite(logs.max()):
            raise DeclinedError("no proposal has any posterior density")
        weights, share = np.exp(logs - logs.max()), effective_count(logs) / count
        weights = np.minimum(weights, weights.mean() * np.sqrt(count))  # Ionides (2008)
        weights /= weights.sum()
        if share > _GOOD_SHARE or number == _ROUNDS:
            break
        proposal = proposal.fitted_to(task.rng, points, weights, 1 / np.sum(weights**2))
    n_draws = task.sampling.n_draws
    chosen = np.searchsorted(np.cumsum(weights), (np.arange(n_draws) + task.rng.random()) / n_draws)
    return points[:, task.rng.permutation(np.minimum(chosen, count - 1))], share


def _draws(task: Task, values: Floats) -> Draws:
    return Draws(task.problem.model.parameters, values, "numpy", Health(task.sampling.chains, ess=0.0))
