"""A Gaussian model with latent terms: `theta` from its exact marginal density, then `latent` exactly given it.

Under long time terms the inner block is proposed from an interpolated distribution and accepted along with `theta`,
which keeps the chains exact.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from bayeval.engines.contract import DeclinedError, Task
from bayeval.engines.draws import Draws
from bayeval.engines.laplace.approximation import Approximation
from bayeval.engines.laplace.interpolation import Interpolated
from bayeval.engines.laplace.regions import Regions
from bayeval.engines.mcmc.annealing import Annealing
from bayeval.engines.mcmc.independence import Chains, PoorProposalError, run_costly_chains, run_independence_chains
from bayeval.engines.mcmc.proposals import theta_proposal
from bayeval.support.arrays import Floats, column_dots
from bayeval.support.workers import map_in_threads, progress

if TYPE_CHECKING:
    from bayeval.engines.laplace.sweep import Sweep

_MOST_THINNING = 32
_BLOCK_CELLS = 2**17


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
                density = _SweptDensity.if_quicker(density)
                with np.errstate(all="ignore"):
                    fitting = Annealing(density.weigh, density.anchor, proposal, task.rng)
                    fitting.run()
                    chains = run_costly_chains(fitting, sampling.chains, sampling.per_chain, _MOST_THINNING)
        except PoorProposalError as failure:
            raise DeclinedError(str(failure)) from None
    values = _with_latent(task, density, chains)
    return Draws.screened(problem.model.parameters, values, "numpy", sampling.chains)


class _Density:
    """Of points that are `theta`."""

    def __init__(self, task: Task, approximation: Approximation, tick: Callable[[], object]) -> None:
        self.task, self.approximation, self.tick = task, approximation, tick
        self.points_at_once = approximation.points_at_once
        self.draws_at_once = min(self.points_at_once, max(_BLOCK_CELLS // task.problem.units.n_latent, 16))

    def __call__(self, points: Floats) -> Floats:
        def of_block(block: slice) -> Floats:
            self.tick()
            with np.errstate(all="ignore"):  # a far proposal may overflow, and is then rejected
                return self._log_density(points[:, block])

        blocks = _blocks(points.shape[1], self.points_at_once)
        return np.concatenate(list(map_in_threads(of_block, blocks, self.task.sampling.cores)))

    def _log_density(self, points: Floats) -> Floats:
        return self.approximation.log_marginal(points)

    def weigh(self, theta: Floats) -> tuple[Floats, Floats]:
        return theta, self(theta)

    def anchor(self, theta: Floats) -> None:
        """Prepare for points like these."""

    def draw_latent(self, points: Floats, rng: np.random.Generator) -> Floats:
        standard = rng.standard_normal((self.task.problem.units.n_latent, points.shape[1]))
        return self.approximation.given(points, self.task.target.priors.precision(points)[0]).place(standard)


class _SweptDensity(_Density):
    """Of points that are `theta` and then the inner block, from the origin."""

    def __init__(self, task: Task, approximation: Approximation, tick: Callable[[], object], sweep: Sweep) -> None:
        super().__init__(task, approximation, tick)
        self.sweep, self.points_at_once, self.draws_at_once = sweep, sweep.points_at_once, sweep.draws_at_once

    @classmethod
    def if_quicker(cls, plain: _Density) -> _Density:
        from bayeval.engines.laplace.sweep import Sweep

        sweep = Sweep.if_quicker(plain.approximation.expansion.outer)
        return plain if sweep is None else cls(plain.task, plain.approximation, plain.tick, sweep)

    def _log_density(self, points: Floats) -> Floats:
        approximation, expansion = self.approximation, self.approximation.expansion
        theta, inner = np.split(points, [self.task.problem.units.n_theta])
        precision, density = approximation.priors.precision(theta)
        weight, first_path = expansion.weight(theta), approximation.first_outer
        curvature = weight * (expansion.inner @ inner) + precision.first(first_path).times(inner)
        density += column_dots(inner, approximation.inner_score(weight, precision) - curvature / 2)
        density += self.sweep.log_integral(weight, precision.terms[first_path:], inner)
        return approximation.with_likelihood(theta, precision, weight, density)

    def weigh(self, theta: Floats) -> tuple[Floats, Floats]:
        """Over the density of the inner block's proposal. Were that exact, the marginal density would be left."""
        size, count = self.approximation.expansion.n_inner, theta.shape[1]
        inner = self.task.rng.standard_normal((size, count))
        log_proposal = -column_dots(inner, inner) / 2
        for block in _blocks(count, max(_BLOCK_CELLS // max(size, 1) ** 2, 8)):
            mean, root = self.approximation.inner_given(theta[:, block])
            inner[:, block] = mean + root.spread(inner[:, block])
            log_proposal[block] -= root.log_determinant
        points = np.vstack([theta, inner])
        return points, self(points) - log_proposal

    def anchor(self, theta: Floats) -> None:
        if isinstance(self.approximation, Interpolated):
            self.approximation = self.approximation.also_at(theta)
        else:
            self.approximation = Interpolated.between(self.approximation, theta)

    def draw_latent(self, points: Floats, rng: np.random.Generator) -> Floats:
        expansion, units = self.approximation.expansion, self.task.problem.units
        (theta, inner), latent = np.split(points, [units.n_theta]), np.empty((units.n_latent, points.shape[1]))
        priors = self.approximation.priors.precision(theta)[0].terms[self.approximation.first_outer :]
        latent[: len(inner)] = inner + expansion.origin[: len(inner)]
        self.sweep.draw(expansion.weight(theta), priors, inner, rng, out=latent[len(inner) :])
        return latent


def _blocks(count: int, longest: int) -> list[slice]:
    step = math.ceil(count / math.ceil(count / longest))
    return [slice(start, start + step) for start in range(0, count, step)]


def _with_latent(task: Task, density: _Density, chains: Chains) -> Floats:
    units = task.problem.units
    values = np.empty((len(task.problem.model.parameters.names), len(chains.states)))
    blocks = _blocks(len(chains.states), density.draws_at_once)
    streams = task.rng.spawn(len(blocks))

    def fill(number: int) -> None:
        points = chains.points[:, chains.states[blocks[number]]]
        latent = density.draw_latent(points, streams[number])
        units.in_data_units(latent, points[: units.n_theta], out=values[:, blocks[number]])

    with progress("Drawing effects", len(blocks)) as block_done:
        for _ in map_in_threads(fill, range(len(blocks)), task.sampling.cores):
            block_done()
    return values
