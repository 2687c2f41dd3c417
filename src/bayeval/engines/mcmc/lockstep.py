"""Running teams of chains for a number of iterations, under one tuning."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from bayeval.engines.laplace.regions import Regions
from bayeval.engines.laplace.target import Target
from bayeval.engines.mcmc.collapsed import move_without_paths
from bayeval.engines.mcmc.kernels import (
    FAILED_ENERGY,
    Force,
    Frame,
    State,
    fresh_frames,
    move_theta,
    nearby_frame,
    redraw_mixing,
    rotate,
)
from bayeval.engines.mcmc.mixture import Mixture
from bayeval.support.arrays import Floats
from bayeval.support.workers import stop_if_cancelled

# After a quarter turn a standard normal has forgotten where it was. A little more makes up for rejected moves.
USUAL_TURN = 0.6 * math.pi
_MOST_STEPS = 64


@dataclass(frozen=True)
class Tuning:
    regions: Regions
    proposal: Mixture | None  # for `theta`, if there is any
    force: Force
    step: float = USUAL_TURN / 2  # the largest angle of one step
    turn: float = USUAL_TURN  # of a whole trajectory
    local_step: float | None = None  # in `theta`, where fresh proposals alone are too seldom accepted
    theta_moves: int = 1


@dataclass
class Record:
    """What a team's moves came to, by iteration and chain."""

    energies: list[Floats] = field(default_factory=list)
    fresh_acceptance: list[Floats] = field(default_factory=list)
    local_acceptance: list[Floats] = field(default_factory=list)

    @property
    def acceptance(self) -> Floats:
        return _acceptance(np.array(self.energies))

    @property
    def failed(self) -> int:
        return int(np.count_nonzero(np.array(self.energies) > FAILED_ENERGY))


def _acceptance(energies: Floats) -> Floats:
    return np.exp(-np.maximum(energies, 0))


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
    rng, regions, proposal, record = team.rng, tuning.regions, tuning.proposal, Record()
    n_chains, log_steps = team.theta.shape[1], [math.log(tuning.step)]

    def step_theta(length: float) -> Frame:
        assert proposal is not None
        lengths = np.minimum(length * rng.uniform(0.5, 1.5, n_chains), 1.0)
        if target.problem.model.design.has_time_terms and length < math.inf:  # on some branches only short steps pass
            lengths *= np.where(rng.random(n_chains) < 0.5, 0.35, 1.0)
        return nearby_frame(target, regions, state, rng, proposal, lengths)

    with np.errstate(all="ignore"):  # a far proposal may overflow, and is then rejected
        state = State.of(target, Frame.at(target, regions, team.theta.copy(), proposal), team.latent)
        fresh: Iterator[Frame] = (step_theta(math.inf) for _ in itertools.count())
        if proposal is not None and len(regions.axes) == len(team.theta):
            fresh = fresh_frames(target, regions, rng, proposal, n_chains, iterations * tuning.theta_moves)
        for iteration in range(iterations):
            stop_if_cancelled()
            angle, steps = _trajectory(rng, math.exp(log_steps[-1]), tuning.turn, n_chains)
            record.energies.append(rotate(tuning.force, state, rng, angle, steps))
            if aim is not None:
                change = 2 * (_acceptance(record.energies[-1]).mean() - aim) / math.sqrt(iteration + 2)
                log_steps.append(min(max(log_steps[-1] + change, -7.0), math.log(USUAL_TURN)))
            if len(target.priors.heavy):
                state = redraw_mixing(target, regions, state, rng, proposal)
            if proposal is not None and target.weighted_rows is not None:
                state, acceptance = move_without_paths(regions, proposal, state, rng, tuning.theta_moves)
                record.fresh_acceptance.append(acceptance)
                record.local_acceptance.append(acceptance)
            elif proposal is not None:
                for _ in range(tuning.theta_moves):
                    record.fresh_acceptance.append(move_theta(target, state, rng, next(fresh)))
                if tuning.local_step is not None:
                    record.local_acceptance.append(move_theta(target, state, rng, step_theta(tuning.local_step)))
            visit(iteration, state)
    team.theta, team.latent = state.frame.theta, state.position.latent
    return record, math.exp(np.mean(log_steps[len(log_steps) // 2 :]))


def _trajectory(rng: np.random.Generator, step: float, turn: float, n_chains: int) -> tuple[Floats, int]:
    """Each chain's angle a step, and the number of steps."""
    if turn > USUAL_TURN:  # a fixed longer turn would bring some directions back to where they began
        turn = rng.uniform(USUAL_TURN, 2 * turn - USUAL_TURN)
    steps = min(max(int(turn / step + rng.random()), 1), _MOST_STEPS)
    angle = min(turn / steps, 1.5 * step) * rng.uniform(0.9, 1.1, n_chains)
    # Now and then much shorter steps, which free a chain from a tail that is too steep for the usual ones.
    return np.where(rng.random(n_chains) < 0.05, angle / 4, angle), steps
