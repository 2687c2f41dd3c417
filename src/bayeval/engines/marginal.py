"""A Gaussian model with latent terms: `theta` from its exact marginal density, then `latent` exactly given it.

Where the inner block is interpolated, it is proposed and accepted along with `theta`, which keeps the chains exact.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bayeval.engines.contract import DeclinedError, Task
from bayeval.engines.draws import Draws
from bayeval.engines.laplace.approximation import Approximation
from bayeval.engines.laplace.interpolation import Interpolated, is_worth_interpolating
from bayeval.engines.laplace.regions import Regions
from bayeval.engines.mcmc.annealing import Annealing
from bayeval.engines.mcmc.independence import Chains, PoorProposalError, run_costly_chains, run_independence_chains
from bayeval.engines.mcmc.mixture import Mixture
from bayeval.engines.mcmc.proposals import theta_proposal
from bayeval.support.arrays import Floats
from bayeval.support.workers import map_in_threads, progress

_MOST_THINNING = 32
_BLOCK_CELLS = 2**17
_FIRST_ANCHORS, _MORE_ANCHORS = 40, 15


def sample_marginally(task: Task) -> Draws:
    problem, sampling = task.problem, task.sampling
    if not (problem.is_quadratic and problem.term_rows) or problem.priors.has_heavy_tails:
        raise DeclinedError("its effects cannot be integrated out")
    approximation, proposal = task.modes[0].approximation, theta_proposal(Regions.of(task.modes))
    if not approximation.is_stacked:
        raise DeclinedError("its marginal density is too costly")

    with progress("Sampling") as tick:
        density = _Density(task, approximation, tick)
        try:
            if not problem.model.design.has_time_terms:
                chains = run_independence_chains(
                    density, proposal, sampling.chains, sampling.per_chain, task.rng, _MOST_THINNING
                )
            else:
                chains = _chains_of_time_terms(task, density, proposal)
        except PoorProposalError as failure:
            raise DeclinedError(str(failure)) from None
    values = _with_latent(task, density.approximation, chains)
    return Draws.screened(problem.model.parameters, values, "numpy", sampling.chains)


class _Density:
    """Of points that are `theta` and then, if it is interpolated, the inner block's standard normals."""

    def __init__(self, task: Task, approximation: Approximation, tick: Callable[[], object]) -> None:
        self.task, self.approximation, self.tick = task, approximation, tick

    def __call__(self, points: Floats) -> Floats:
        step = self.approximation.points_at_once
        blocks = [points[:, start : start + step] for start in range(0, points.shape[1], step)]
        return np.concatenate(list(map_in_threads(self._of_block, blocks, self.task.sampling.cores)))

    def _of_block(self, points: Floats) -> Floats:
        self.tick()
        with np.errstate(all="ignore"):  # a far proposal may overflow, and is then rejected
            if isinstance(self.approximation, Interpolated):
                return self.approximation.log_marginal_given(*np.split(points, [self.task.problem.units.n_theta]))
            return self.approximation.log_marginal(points)

    def weigh(self, theta: Floats) -> tuple[Floats, Floats]:
        size = self.approximation.expansion.n_inner if isinstance(self.approximation, Interpolated) else 0
        points = np.vstack([theta, self.task.rng.standard_normal((size, theta.shape[1]))])
        return points, self(points)

    def anchor(self, theta: Floats) -> None:
        """Make the interpolation exact at some of these."""
        if isinstance(self.approximation, Interpolated):
            self.approximation = self.approximation.also_at(theta[:, :_MORE_ANCHORS])
        elif is_worth_interpolating(self.approximation):
            self.approximation = Interpolated.between(self.approximation, theta[:, :_FIRST_ANCHORS])


def _chains_of_time_terms(task: Task, density: _Density, start: Mixture) -> Chains:
    with np.errstate(all="ignore"):
        fitting = Annealing(density.weigh, start, task.rng)
        fitting.run(density.anchor)
        return run_costly_chains(fitting, task.sampling.chains, task.sampling.per_chain, _MOST_THINNING)


def _with_latent(task: Task, approximation: Approximation, chains: Chains) -> Floats:
    units = task.problem.units
    values = np.empty((len(task.problem.model.parameters.names), len(chains.states)))
    step = min(approximation.points_at_once, max(_BLOCK_CELLS // units.n_latent, 16))
    starts = range(0, len(chains.states), step)
    streams = dict(zip(starts, task.rng.spawn(len(starts)), strict=True))

    def fill(start: int) -> None:
        theta, accepted = np.split(chains.points[:, chains.states[start : start + step]], [units.n_theta])
        standard = streams[start].standard_normal((units.n_latent, theta.shape[1]))
        standard[: len(accepted)] = accepted
        latent = approximation.given(theta, task.target.priors.precision(theta)[0]).place(standard)
        units.in_data_units(latent, theta, out=values[:, start : start + step])

    with progress("Drawing effects", len(starts)) as block_done:
        for _ in map_in_threads(fill, starts, task.sampling.cores):
            block_done()
    return values
