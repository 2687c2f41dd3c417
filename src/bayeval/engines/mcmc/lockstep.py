"""Running teams of chains for a number of iterations, under one tuning."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bayeval.engines.laplace.regions import Regions
from bayeval.engines.laplace.target import Target
from bayeval.engines.mcmc.kernels import FAILED_ENERGY, State, move_theta, redraw_mixing, rotate
from bayeval.engines.mcmc.mixture import Mixture
from bayeval.support.arrays import Floats
from bayeval.support.workers import stop_if_cancelled

QUARTER_TURN = math.pi / 2  # after which a standard normal has forgotten where it was
_MOST_STEPS = 64


@dataclass(frozen=True)
class Tuning:
    regions: Regions
    proposal: Mixture | None  # for `theta`, if there is any
    step: float = QUARTER_TURN / 2  # the largest angle of one step
    turn: float = QUARTER_TURN  # of a whole trajectory
    local_step: float | None = None  # in `theta`, where fresh proposals alone are too seldom accepted
    theta_moves: int = 1


@dataclass
class Record:
    """What a team's moves came to, by iteration and chain."""

    acceptance: list[Floats] = field(default_factory=list)
    fresh_acceptance: list[Floats] = field(default_factory=list)
    local_acceptance: list[Floats] = field(default_factory=list)
    failed: int = 0


@dataclass
class Team:
    """Chains that share arrays and a random stream. How teams are shared among threads changes nothing."""

    rng: np.random.Generator
    theta: Floats
    latent: Floats


def advance(
    target: Target,
    team: Team,
    tuning: Tuning,
    iterations: int,
    visit: Callable[[int, State], object],
    *,
    aim: float | None = None,
) -> tuple[Record, float]:
    """With an `aim` for the acceptance rate, the step adapts. Gives the record, and the step that was reached."""
    rng, regions, record = team.rng, tuning.regions, Record()
    n_chains, log_steps = team.theta.shape[1], [math.log(tuning.step)]
    with np.errstate(all="ignore"):  # a far proposal may overflow, and is then rejected
        state = State.of(target, regions, team.theta.copy(), team.latent)
        for iteration in range(iterations):
            stop_if_cancelled()
            angle, steps = _trajectory(rng, math.exp(log_steps[-1]), tuning.turn, n_chains)
            energy = rotate(target, state, rng, angle, steps)
            record.acceptance.append(np.exp(-np.maximum(energy, 0)))
            record.failed += int(np.count_nonzero(energy > FAILED_ENERGY))
            if aim is not None:
                change = 2 * (record.acceptance[-1].mean() - aim) / math.sqrt(iteration + 2)
                log_steps.append(min(max(log_steps[-1] + change, -7.0), math.log(QUARTER_TURN)))
            if len(target.priors.heavy):
                state = redraw_mixing(target, regions, state, rng)
            if tuning.proposal is not None:
                for _ in range(tuning.theta_moves):
                    record.fresh_acceptance.append(move_theta(target, regions, state, rng, tuning.proposal, None))
                if tuning.local_step is not None:
                    length = np.minimum(tuning.local_step * rng.uniform(0.5, 1.5, n_chains), 1.0)
                    record.local_acceptance.append(move_theta(target, regions, state, rng, tuning.proposal, length))
            visit(iteration, state)
    team.theta, team.latent = state.frame.theta, state.position.latent
    return record, math.exp(np.mean(log_steps[len(log_steps) // 2 :]))


def _trajectory(rng: np.random.Generator, step: float, turn: float, n_chains: int) -> tuple[Floats, int]:
    """Each chain's angle a step, and the number of steps."""
    if turn > QUARTER_TURN:  # a fixed longer turn would bring some directions back to where they began
        turn = rng.uniform(QUARTER_TURN, 2 * turn - QUARTER_TURN)
    steps = min(max(int(turn / step + rng.random()), 1), _MOST_STEPS)
    angle = min(turn / steps, 1.5 * step) * rng.uniform(0.92, 1.15, n_chains)
    # Now and then much shorter steps, which free a chain from a tail that is too steep for the usual ones.
    return np.where(rng.random(n_chains) < 0.05, angle / 4, angle), steps
