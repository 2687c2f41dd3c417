"""The density of a held-out row that lies so far out that a few posterior draws would carry its average.

It is a ratio of evidences: that of the training rows with this one, over that without it. Each draw is carried to
the like place in the posterior that has seen the row, by the two normal approximations, and weighted there. What is
not normal is nearly the same in both, so the weights are nearly even.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bayeval.engines.draws import Draws
from bayeval.engines.laplace.approximation import Approximation
from bayeval.engines.laplace.climb import Mode
from bayeval.engines.laplace.modes import find_modes
from bayeval.engines.laplace.regions import Regions
from bayeval.engines.laplace.target import Target
from bayeval.engines.mcmc.mixture import Component
from bayeval.engines.problem import Problem
from bayeval.model.design import Rows
from bayeval.model.specification import Model
from bayeval.support.arrays import Floats, log_mean_exp
from bayeval.support.importance import effective_count
from bayeval.support.workers import single_threaded_blas

_DRAWS = 500
_ENOUGH, _FEWEST = 200, 30  # effective draws: to stop improving the map, and to trust the result
_BLOCK_CELLS = 2**18
_MOST_ROWS, _MOST_CELLS = 300, 500_000_000


def most_held_out_rows(model: Model) -> int:
    """Each costs a pass over the training rows for every draw."""
    return min(max(_MOST_CELLS // (_DRAWS * len(model.rows)), 3), _MOST_ROWS)


def held_out_log_densities(model: Model, posterior: Draws, rows: Rows, rng: np.random.Generator) -> Floats:
    """For each of `rows`, on the model's scale; NaN where even this cannot be trusted."""
    with np.errstate(all="ignore"), single_threaded_blas():
        if model.design.impropriety:
            return np.full(len(rows), np.nan)
        start = _Start.of(model, posterior, rng)
        return np.array([_log_density(start, rows.take(np.array([row]))) for row in range(len(rows))])


@dataclass(frozen=True)
class _Start:
    """The draws, in the standard coordinates of the posterior's heaviest mode."""

    target: Target
    mode: Mode
    theta: Floats
    z: Floats
    log_density: Floats  # in those coordinates

    @classmethod
    def of(cls, model: Model, posterior: Draws, rng: np.random.Generator) -> _Start:
        target = Target(Problem.of(model))
        chosen = np.unique(np.linspace(0, len(posterior) - 1, _DRAWS).astype(np.intp))
        latent, theta = target.units.in_standard_units(posterior.values[:, chosen])
        theta = np.vstack([theta, target.priors.draw_mixing(rng, latent)])
        mode = find_modes(target)[0]
        z = mode.approximation.given(theta, target.priors.precision(theta)[0]).standardise(latent)
        return cls(target, mode, theta, z, _carried(target, mode.approximation, theta, z))


def _carried(target: Target, approximation: Approximation, theta: Floats, z: Floats) -> Floats:
    """The log density in the coordinates `theta` and z."""
    densities = []
    step = max(_BLOCK_CELLS // max(len(target.problem.y), len(z)), 8)
    for start in range(0, theta.shape[1], step):
        own = theta[:, start : start + step]
        conditional = approximation.given(own, target.priors.precision(own)[0])
        densities.append(
            target.log_density(conditional.place(z[:, start : start + step]), own) + conditional.log_jacobian
        )
    return np.concatenate(densities)


def _log_density(start: _Start, row: Rows) -> float:
    model = start.target.problem.model
    seen = Target(Problem.of(model, row if model.prior_only else model.rows.joined(row)))
    modes = find_modes(seen, start=(start.mode.latent, start.mode.theta))
    regions = Regions.of(modes)
    log_weights = np.concatenate([_log_weights(start, seen, modes, regions, number) for number in range(len(modes))])
    if not effective_count(log_weights) >= _FEWEST:
        return np.nan
    constant = seen.likelihood.constant() - start.target.likelihood.constant()
    constant += seen.problem.log_jacobian - start.target.problem.log_jacobian
    return float(log_mean_exp(log_weights[None])[0] + np.log(len(modes)) + constant)


def _log_weights(start: _Start, seen: Target, modes: list[Mode], regions: Regions, number: int) -> Floats:
    """For the evidence within one mode's region. The map of `theta` is affine, and is mended by matching moments."""
    mode, size = modes[number], len(start.mode.spread)
    standard = Component(1.0, start.mode.theta[:size], start.mode.spread).standardise(start.theta[:size])
    carrier = Component(1.0, mode.theta[:size], mode.spread)
    mixing = start.theta[size:] + (mode.theta - start.mode.theta)[size:]
    best = np.full(start.z.shape[1], -np.inf)
    for _ in range(4):
        theta = np.vstack([carrier.centre + carrier.spread @ standard, mixing])
        log_jacobian = carrier.log_volume - np.linalg.slogdet(start.mode.spread)[1]
        log_weights = _carried(seen, mode.approximation, theta, start.z) + log_jacobian - start.log_density
        log_weights[(regions.locate(theta) != number) | np.isnan(log_weights)] = -np.inf
        if not effective_count(log_weights) > effective_count(best):
            break
        best = log_weights
        if effective_count(best) >= _ENOUGH or not size:
            break
        weights = np.exp(best - best.max())
        has = carrier.moved_to(theta[:size], np.full(len(best), 1 / len(best)))
        wants = carrier.moved_to(theta[:size], weights / weights.sum())
        mend = wants.spread @ has.inverse
        carrier = replace(
            carrier, centre=wants.centre + mend @ (carrier.centre - has.centre), spread=mend @ carrier.spread
        )
    return best
