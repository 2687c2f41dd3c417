"""A Gaussian model with latent terms: `theta` from its exact marginal density, then `latent` exactly given it."""

from __future__ import annotations

import numpy as np

from bayeval.engines.contract import DeclinedError, Task
from bayeval.engines.draws import Draws
from bayeval.engines.laplace.regions import Regions
from bayeval.engines.mcmc.independence import Chains, PoorProposalError, run_independence_chains
from bayeval.engines.mcmc.warmup import theta_proposal
from bayeval.support.arrays import Floats
from bayeval.support.workers import map_in_threads, progress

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

        def block_density(theta: Floats) -> Floats:
            tick()
            with np.errstate(all="ignore"):  # a far proposal may overflow, and is then rejected
                return approximation.log_marginal(theta)

        def log_density(theta: Floats) -> Floats:
            step = approximation.points_at_once
            blocks = [theta[:, start : start + step] for start in range(0, theta.shape[1], step)]
            return np.concatenate(list(map_in_threads(block_density, blocks, sampling.cores)))

        try:
            chains = run_independence_chains(
                log_density, proposal, sampling.chains, sampling.per_chain, task.rng, _MOST_THINNING
            )
        except PoorProposalError as failure:
            raise DeclinedError(str(failure)) from None
    return Draws.screened(problem.model.parameters, _with_latent(task, chains), "numpy", sampling.chains)


def _with_latent(task: Task, chains: Chains) -> Floats:
    approximation, units = task.modes[0].approximation, task.problem.units
    values = np.empty((len(task.problem.model.parameters.names), len(chains.states)))
    step = min(approximation.points_at_once, max(_BLOCK_CELLS // units.n_latent, 16))
    starts = range(0, len(chains.states), step)
    streams = dict(zip(starts, task.rng.spawn(len(starts)), strict=True))

    def fill(start: int) -> None:
        theta = chains.points[:, chains.states[start : start + step]]
        conditional = approximation.given(theta, task.target.priors.precision(theta)[0])
        latent = conditional.place(streams[start].standard_normal((units.n_latent, theta.shape[1])))
        units.in_data_units(latent, theta, out=values[:, start : start + step])

    with progress("Drawing effects", len(starts)) as block_done:
        for _ in map_in_threads(fill, starts, task.sampling.cores):
            block_done()
    return values
