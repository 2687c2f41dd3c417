"""The general sampler: many short chains in lock-step, of which several in a row make up each reported chain."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayeval.engines.contract import DeclinedError, Task
from bayeval.engines.draws import Draws
from bayeval.engines.health import ESS_PER_CHAIN, Health
from bayeval.engines.laplace.modes import apart_in_theta, sharing_the_mass
from bayeval.engines.laplace.outliers import RIVAL_OUTLIERS, RIVAL_OUTLIERS_REMEDY
from bayeval.engines.laplace.quantile_warp import QuantileWarp
from bayeval.engines.laplace.regions import Regions
from bayeval.engines.mcmc.kernels import Force, Frame, State
from bayeval.engines.mcmc.lockstep import Tuning, advance
from bayeval.engines.mcmc.proposals import theta_proposal
from bayeval.engines.mcmc.warmup import Warmup, autocorrelation_time, start_team
from bayeval.support.arrays import Floats
from bayeval.support.workers import map_in_threads, progress

_ROUND = 12
_ATTEMPTS = 4
_BRIEF_CHAINS = 16
_FEWEST_CELLS_FOR_THREADS = 150_000
_USUAL_ACCEPTANCE = 0.8
_WAITING_CELLS = 2**17  # of draws that are converted together
_MOST_THINNING = 40
_LONGEST_AUTOCORRELATION = 3.5  # aimed at in the kept draws: any longer, and R-hat would often pass its limit by chance


def sample_in_lockstep(task: Task) -> Draws:
    problem, sampling = task.problem, task.sampling
    if problem.model.design.impropriety:
        raise DeclinedError("its posterior is improper")
    if len(apart_in_theta(heavy := sharing_the_mass(task.modes))) < len(heavy):
        raise DeclinedError(RIVAL_OUTLIERS, remedy=RIVAL_OUTLIERS_REMEDY)
    warmup = _start(task)
    n_chains = sum(team.theta.shape[1] for team in warmup.teams)
    round_length = max(_ROUND, math.ceil(100 * len(warmup.tuning.regions.axes) / n_chains))
    values = np.empty((len(problem.model.parameters.names), n_chains, math.ceil(sampling.n_draws / n_chains)))
    thinning, kept, failed, trajectories = 1, 0, 0, 0
    for attempt in range(1, _ATTEMPTS + 1):
        if not kept:
            with progress("Warming up") as tick:
                warmup.run(round_length, tick)
            thinning = max(thinning, _thinning(autocorrelation_time(warmup.persistence)))
            failed = trajectories = 0
        newly_failed, theta = _fill(task, warmup, values[:, :, kept:], thinning)
        failed += newly_failed
        trajectories += values[0, :, kept:].size * thinning
        draws = _judged(task, values, failed, trajectories)
        health = draws.health
        if not health.has_failed_often and (health.has_mixed or _is_as_good_as_it_gets(draws)):
            return draws
        if attempt == _ATTEMPTS or thinning >= _MOST_THINNING:
            break
        if health.has_failed_often or health.ess < len(draws) / 20:  # adapt afresh, and for longer
            warmup.aim = (1 + warmup.aim) / 2 if health.has_failed_often else warmup.aim
            thinning, kept, round_length = _thinning(thinning * len(draws) / max(health.ess, 1)), 0, 3 * round_length
        else:  # it only needs to run longer, with what these draws have shown of the tails
            warmup.fit_proposal(theta, theta.shape[1] / 2)
            factor = max(_thinning(len(draws) / health.ess), 2)
            thinning, kept = factor * thinning, values.shape[2] // factor
            values[:, :, :kept] = values[:, :, factor - 1 :: factor]
    raise DeclinedError("the NumPy engine's chains failed their checks", draws)


def sample_briefly(task: Task) -> Draws:
    """One warm-up and one run of few chains, unthinned and unchecked."""
    warmup = _start(task, (1, _BRIEF_CHAINS))
    warmup.run(_ROUND, lambda: None)
    parameters, n_draws = task.problem.model.parameters, task.sampling.n_draws
    values = np.empty((len(parameters.names), _BRIEF_CHAINS, math.ceil(n_draws / _BRIEF_CHAINS)))
    _fill(task, warmup, values, 1)
    return Draws(
        parameters, values.reshape(len(values), -1)[:, :n_draws], "numpy", Health(task.sampling.chains, ess=0.0)
    )


def _start(task: Task, shape: tuple[int, int] | None = None) -> Warmup:
    regions = Regions.of(apart_in_theta(task.modes))
    if len(task.modes) == 1 and not task.problem.is_quadratic and not task.problem.priors.has_heavy_tails:
        regions = replace(regions, quantile_warp=QuantileWarp.where_skewed(task.modes[0].approximation))
    proposal = theta_proposal(regions) if len(regions.axes) else None
    n_teams, team_size = shape or _teams(task)
    teams = [start_team(task.target, regions, proposal, team_size, rng) for rng in task.rng.spawn(n_teams)]
    with np.errstate(all="ignore"):
        frame = Frame.at(task.target, regions, teams[0].theta)
        tuning = Tuning(regions, proposal, Force.quickest(task.target, frame, frame.standardise(teams[0].latent)))
    return Warmup(task.target, teams, tuning, task.sampling.cores, aim=task.sampling.adapt_delta or _USUAL_ACCEPTANCE)


def _is_as_good_as_it_gets(draws: Draws) -> bool:
    """Few draws fail the checks even if they are independent."""
    per_chain = len(draws) // draws.chains
    return per_chain < ESS_PER_CHAIN or (per_chain < 4 * ESS_PER_CHAIN and draws.health.ess > len(draws) / 2)


def _thinning(time: float) -> int:
    return min(max(math.ceil(time / _LONGEST_AUTOCORRELATION), 1), _MOST_THINNING)


def _teams(task: Task) -> tuple[int, int]:
    """How many, and the chains in each. More chains need fewer calls to NumPy, and each needs its own warm-up."""
    sampling, problem = task.sampling, task.problem
    size = len(problem.y) + 3 * problem.units.n_latent
    wanted = 64 if size < 600 else 32 if size < 50_000 else 16
    wanted = 16 if task.target.weighted_rows is not None and size >= 1500 else wanted
    parts = max(min(round(wanted / sampling.chains), sampling.per_chain // 40), math.ceil(8 / sampling.chains))
    total = parts * sampling.chains
    n_teams = 2 if total % 2 == 0 and size * total > _FEWEST_CELLS_FOR_THREADS else 1
    return n_teams, total // n_teams


def _fill(task: Task, warmup: Warmup, values: Floats, thinning: int) -> tuple[int, Floats]:
    """Run the chains on, into (parameters, chains, draws) `values`. Gives the failed trajectories, and `theta`."""
    units, length, team_size = task.problem.units, values.shape[2], warmup.teams[0].theta.shape[1]
    thetas: list[list[Floats]] = [[] for _ in warmup.teams]

    def run(number: int, tick: Callable[[], object]) -> int:
        own = values[:, number * team_size : (number + 1) * team_size]
        waiting: list[Floats] = []

        def visit(iteration: int, state: State) -> None:
            done, skipped = divmod(iteration + 1, thinning)
            if not skipped:
                thetas[number].append(state.frame.theta.copy())
                waiting.append(np.vstack([state.position.latent, state.frame.theta]))
                if done == length or len(waiting) * waiting[0].size > _WAITING_CELLS:
                    converted = units.in_data_units(*np.split(np.hstack(waiting), [units.n_latent]))
                    own[:, :, done - len(waiting) : done] = converted.reshape(len(own), -1, team_size).swapaxes(1, 2)
                    waiting.clear()
            tick()

        return advance(task.target, warmup.teams[number], warmup.tuning, length * thinning, visit)[0].failed

    with progress("Sampling", len(warmup.teams) * length * thinning) as tick:
        failed = sum(map_in_threads(lambda number: run(number, tick), range(len(warmup.teams)), task.sampling.cores))
    return failed, np.hstack([theta for own in thetas for theta in own])


def _judged(task: Task, values: Floats, failed: int, trajectories: int) -> Draws:
    chains, per_chain = task.sampling.chains, task.sampling.per_chain
    reported = values.reshape(len(values), chains, -1)[:, :, :per_chain].reshape(len(values), -1)
    draws = Draws.screened(task.problem.model.parameters, reported, "numpy", chains, real_chains=values)
    return replace(draws, health=replace(draws.health, failed_trajectories=failed, trajectories=trajectories))
