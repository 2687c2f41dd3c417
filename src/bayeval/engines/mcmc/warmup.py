"""Adapting the lock-step chains: their change of variables, their step, and their proposal for `theta`."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayeval.engines.laplace.approximation import Approximation
from bayeval.engines.laplace.expansion import Expansion
from bayeval.engines.laplace.interpolation import is_worth_interpolating, quickest
from bayeval.engines.laplace.quantile_warp import QuantileWarp
from bayeval.engines.laplace.regions import Regions
from bayeval.engines.laplace.target import Target
from bayeval.engines.mcmc.annealing import fitted_to_chains
from bayeval.engines.mcmc.kernels import Frame, State
from bayeval.engines.mcmc.lockstep import USUAL_TURN, Record, Team, Tuning, advance
from bayeval.engines.mcmc.mixture import Mixture
from bayeval.engines.mcmc.small_groups import catch_up, with_skew
from bayeval.support.arrays import Floats
from bayeval.support.workers import map_in_threads

_ROUND_FOR_BRANCHES = 36  # of time terms, which chains take longer to find
_SLOW_ON_BRANCHES = 0.9  # a persistence that hides any drift, and makes more warm-up cheap beside the thinning
_ROUNDS_FROM_NORMAL_NOISE = 4  # short ones, since that start is far off and the proposal must keep up
_MOST_ROUNDS = 8
_AVERAGED_POINTS = 128
_MOST_AVERAGED_CELLS = 10_000_000
_LONGEST_TURN = 8 * USUAL_TURN
_STEP_FOR_SKEW = 0.9  # with longer steps it costs more than it saves


def start_team(
    target: Target, regions: Regions, proposal: Mixture | None, n_chains: int, rng: np.random.Generator
) -> Team:
    """Spread like the normal approximations. A chain that lands where there is no density starts at the mode."""
    mode = regions.approximations[0].expansion
    theta = np.repeat(mode.theta, n_chains, axis=1)
    if proposal is not None:
        theta[regions.axes] = replace(proposal, df=100.0, safe_share=1e-9).draw(rng, n_chains)
    with np.errstate(all="ignore"):
        z = 0.7 * rng.standard_normal((len(mode.centre), n_chains))
        latent = Frame.at(target, regions, theta).place(z)[0]
        is_lost = ~np.isfinite(target.log_density(latent, theta))
    theta[:, is_lost], latent[:, is_lost] = mode.theta, mode.centre
    return Team(rng, theta, latent)


@dataclass
class _Round:
    """What one team did, with `theta` at every iteration, and `latent` at some of the later ones."""

    record: Record
    step: float
    thetas: list[Floats]
    snapshots: list[tuple[Floats, Floats]]


@dataclass
class Warmup:
    target: Target
    teams: list[Team]
    tuning: Tuning
    cores: int | None
    aim: float
    persistence: float = 0.0  # the largest correlation of a coordinate of `theta` with its last value

    def run(self, length: int, tick: Callable[[], object]) -> None:
        """Rounds of `length` iterations, until `theta` has stopped drifting."""
        has_branches = self._has_time_terms
        length = max(length, _ROUND_FOR_BRANCHES) if has_branches else length
        if self.target.weighted_rows is not None and self.target.problem.family.has_heavy_tails:
            length = 2 * length // 3  # an iteration is several sweeps
            for _ in range(_ROUNDS_FROM_NORMAL_NOISE):
                self._adapt(self._round(length // 6, tick))
        can_catch_up = not has_branches and len(self.tuning.regions.centres) == 1
        for _ in range(_MOST_ROUNDS):
            may_lag = self._adapt(self._round(length // 2, tick)) or self.persistence > 0.55
            proposal = catch_up(self.target, self.tuning.regions, self.teams) if may_lag and can_catch_up else None
            if proposal is None:
                break
            self.tuning = replace(self.tuning, proposal=proposal, local_step=None)
        for number in range(1, _MOST_ROUNDS):
            if not self._adapt(self._round(length, tick)) and (number > 1 or self._is_easy):
                break
        if not self._is_easy:  # the step and the thinning must suit the last change of variables
            rounds = self._round(length // 2, tick)
            self.tuning = replace(self.tuning, step=_mean_step(rounds))
            self.persistence = (self.persistence + _persistence(_paths(rounds)[:, self.tuning.regions.axes])) / 2

    def fit_proposal(self, theta: Floats, effective: float) -> None:
        """To draws from the posterior, which are worth `effective` independent ones."""
        proposal, points = self.tuning.proposal, theta[self.tuning.regions.axes]
        if proposal is None:
            return
        if self._has_time_terms:
            proposal = fitted_to_chains(proposal, points, effective)
        else:
            weights = np.full(points.shape[1], 1 / points.shape[1])
            proposal = proposal.fitted_to(self.teams[0].rng, points, weights, effective)
        self.tuning = replace(self.tuning, proposal=proposal)

    @property
    def _has_time_terms(self) -> bool:
        return self.target.problem.model.design.has_time_terms

    @property
    def _is_easy(self) -> bool:
        return self.tuning.step > 0.7 and self.tuning.turn == USUAL_TURN and self.persistence < 0.55

    def _round(self, length: int, tick: Callable[[], object]) -> list[_Round]:
        n_chains = sum(team.theta.shape[1] for team in self.teams)
        cells = max(len(self.target.problem.y), self.target.units.n_latent, 1)
        points = min(_AVERAGED_POINTS, _MOST_AVERAGED_CELLS // cells)
        kept = set(np.linspace(length - 1, length // 3, max(points // n_chains, 1)).astype(int).tolist())

        def run(team: Team) -> _Round:
            thetas, snapshots = [], []

            def visit(iteration: int, state: State) -> None:
                thetas.append(state.frame.theta.copy())
                if iteration in kept:
                    snapshots.append((thetas[-1], state.position.latent.copy()))
                tick()

            return _Round(*advance(self.target, team, self.tuning, length, visit, aim=self.aim), thetas, snapshots)

        return list(map_in_threads(run, self.teams, self.cores))

    def _adapt(self, rounds: list[_Round]) -> bool:
        """Whether `theta` is still drifting."""
        snapshots = [snapshot for one in rounds for snapshot in one.snapshots]
        theta, latent = (np.hstack(parts) for parts in zip(*snapshots, strict=True))
        with np.errstate(all="ignore"):
            regions = self._expanded_again(theta, latent)
            if self._needs_skew(rounds):
                regions = with_skew(self.tuning.force, regions, theta, latent)
            z = Frame.at(self.target, regions, theta).standardise(latent)
        self.tuning = replace(self.tuning, regions=regions, step=_mean_step(rounds), turn=_turn(z))
        self._replace_stuck_chains(rounds)
        return self.tuning.proposal is not None and self._adapt_theta(rounds)

    def _expanded_again(self, theta: Floats, latent: Floats) -> Regions:
        """At the average curvature of the chains in each region."""
        regions = self.tuning.regions
        is_exact = self.target.problem.is_quadratic and regions.approximations[0].is_stacked
        if is_exact and not is_worth_interpolating(regions.approximations[0]):
            return regions
        where, approximations = regions.locate(theta), list(regions.approximations)
        for number in range(len(approximations)):
            inside = where == number
            if inside.sum() >= min(24, len(inside)):
                exact = Approximation(Expansion.around(self.target, latent[:, inside], theta[:, inside]))
                approximations[number] = quickest(exact, self._anchors(theta[:, inside]))
        warp = regions.quantile_warp and QuantileWarp.along(approximations[0], regions.quantile_warp.axes)
        return replace(regions, approximations=approximations, quantile_warp=warp)

    def _needs_skew(self, rounds: list[_Round]) -> bool:
        problem, regions = self.target.problem, self.tuning.regions
        if problem.is_quadratic or not problem.term_rows or self._has_time_terms:
            return False
        return regions.skew is not None or (len(regions.centres) == 1 and _mean_step(rounds) < _STEP_FOR_SKEW)

    def _anchors(self, theta: Floats) -> Floats:
        """Where the chains are and, under time terms, farther out, where they will be now and then."""
        proposal = self.tuning.proposal
        if proposal is None or not self._has_time_terms or proposal.size < len(theta):
            return theta
        return np.hstack([theta, replace(proposal, safe_share=0.9).draw(self.teams[0].rng, _AVERAGED_POINTS // 2)])

    def _replace_stuck_chains(self, rounds: list[_Round]) -> None:
        """A start can be too far out to come back from in good time."""
        for team, one in zip(self.teams, rounds, strict=True):
            rates = np.mean(one.record.acceptance[len(one.record.acceptance) // 2 :], axis=0)
            stuck, moving = np.flatnonzero(rates < 0.02), np.flatnonzero(rates >= 0.02)
            if len(stuck) and len(moving):
                copied = team.rng.choice(moving, len(stuck))
                team.theta[:, stuck], team.latent[:, stuck] = team.theta[:, copied], team.latent[:, copied]

    def _adapt_theta(self, rounds: list[_Round]) -> bool:
        tuning, axes = self.tuning, self.tuning.regions.axes
        assert tuning.proposal is not None
        paths = _paths(rounds)
        self.persistence = _persistence(paths[:, axes])
        theta, has_branches = np.hstack(list(paths)), self._has_time_terms
        effective = theta.shape[1] / max(autocorrelation_time(self.persistence), 1.0)
        self.fit_proposal(theta, effective)

        drift = np.abs(theta[axes].mean(axis=1) - tuning.proposal.centre) / (theta[axes].std(axis=1) + 1e-150)
        is_drifting = bool(drift.max() > 0.5 + 3 / math.sqrt(effective))
        fresh = float(np.mean([one.record.fresh_acceptance for one in rounds]))
        local_step = tuning.local_step
        if local_step is not None:
            local_step *= math.exp(2 * (np.mean([one.record.local_acceptance for one in rounds]) - 0.35))
        local_step = min(local_step or 0.4, 0.7) if fresh < 0.25 or (has_branches and self.persistence > 0.5) else None
        theta_moves = 2 if fresh < 0.65 else 1
        self.tuning = replace(self.tuning, local_step=local_step, theta_moves=theta_moves)
        return is_drifting or (has_branches and self.persistence > _SLOW_ON_BRANCHES)


def autocorrelation_time(persistence: float) -> float:
    return (1 + persistence) / max(1 - persistence, 1e-3)


def _paths(rounds: list[_Round]) -> Floats:
    """Of `theta`, as (iterations, axes, chains), without the first few iterations."""
    paths = np.concatenate([np.array(one.thetas) for one in rounds], axis=2)
    return paths[len(paths) // 4 :]


def _persistence(paths: Floats) -> float:
    squared_steps = np.mean(np.diff(paths, axis=0) ** 2, axis=(0, 2))
    return float(np.max(1 - squared_steps / (paths.var(axis=(0, 2)) + 1e-300) / 2, initial=0))


def _mean_step(rounds: list[_Round]) -> float:
    return math.exp(np.mean([math.log(one.step) for one in rounds]))


def _turn(z: Floats) -> float:
    """A direction in which z is wider than a standard normal swings more slowly, and needs a longer trajectory."""
    noise = 1 + math.sqrt(math.log(len(z) + 1) / z.shape[1]) * 1.5
    widest = float(np.nan_to_num(z.std(axis=1).max(), nan=1.0)) / noise
    return min(USUAL_TURN * widest / 1.2, _LONGEST_TURN) if widest > 1.3 else USUAL_TURN
