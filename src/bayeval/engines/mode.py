"""The peak of a posterior without group terms, and its width there. Both engines sample around it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeval.engines.problem import Problem
from bayeval.support.arrays import Floats, triangular_factor

_NEGLIGIBLE_LOG_MASS = 12.0


@dataclass(frozen=True)
class Mode:
    """`centre + spread @ z` has roughly the posterior's distribution when z is standard normal."""

    centre: Floats  # coefficients, then log(auxiliary) if there is one
    spread: Floats
    log_mass: float


def find_modes(problem: Problem) -> list[Mode]:
    """The peaks reached from the likelihood and from the prior, heaviest first, without repeats or negligible ones."""
    modes = sorted([find_mode(problem), find_mode(problem, from_prior=True)], key=lambda mode: -mode.log_mass)
    best, other = modes
    apart = np.linalg.norm(np.linalg.solve(best.spread, other.centre - best.centre)) > 2
    return modes if apart and other.log_mass > best.log_mass - _NEGLIGIBLE_LOG_MASS else [best]


def find_mode(problem: Problem, *, from_prior: bool = False) -> Mode:
    """Newton steps in the coefficients and in log(auxiliary) by turns, which are nearly uncorrelated."""
    size, family, priors = problem.n_coefficients, problem.family, problem.priors
    point: Floats = np.zeros(size + bool(family.auxiliary))
    point[:size] = priors.location if from_prior else _near_likelihood_peak(problem)
    if not family.discrete and len(problem.y) > size:
        point[-1] = 0.5 * np.log(np.mean((problem.y - problem.x @ point[:size]) ** 2) + 1e-30)
    spread = np.eye(len(point))
    height = problem.log_density(point[None])[0]
    for _ in range(200):
        before, step = height, np.zeros(len(point))
        eta = problem.x @ point[:size] + problem.offset
        slope, curvature = family.slope_and_curvature(
            problem.y, eta, np.exp(point[-1:] * bool(family.auxiliary)), problem.trials
        )
        precision = priors.precision(point[:size])
        spread[:size, :size] = block = _inverse_factor(problem.x, curvature, precision)
        step[:size] = block @ ((slope @ problem.x - precision * (point[:size] - priors.location)) @ block)
        point, height = climb(lambda trial: problem.log_density(trial[None])[0], point, height, step)
        if family.auxiliary:
            point, height, spread[-1, -1] = _climb_auxiliary(problem, point, height)
        if height - before < 1e-3:
            break
    return Mode(point, spread, float(height + np.log(np.abs(np.diag(spread))).sum()))


def climb(density: Callable[[Floats], float], point: Floats, height: float, step: Floats) -> tuple[Floats, float]:
    """Take `step`, halved until it goes uphill."""
    for _ in range(40):
        reached = density(point + step)
        if reached >= height - 1e-9:
            return point + step, reached
        step = step / 2
    return point, height


def newton_step(density: Callable[[Floats], Floats], at: float) -> tuple[float, float]:
    """A bounded step towards the peak of a one-dimensional log density, and the sd that its curvature implies."""
    gap = 1e-3
    below, here, above = density(at + gap * np.array([-1.0, 0.0, 1.0]))
    if not np.isfinite(below + here + above):
        return 0.0, 1.0
    curvature = max((2 * here - below - above) / gap**2, 0.25)
    return float(np.clip((above - below) / (2 * gap) / curvature, -2, 2)), float(curvature**-0.5)


def _climb_auxiliary(problem: Problem, point: Floats, height: float) -> tuple[Floats, float, float]:
    def density(log_auxiliary: Floats) -> Floats:
        return problem.log_density(np.column_stack([np.tile(point[:-1], (len(log_auxiliary), 1)), log_auxiliary]))

    step, sd = newton_step(density, point[-1])
    last, height = climb(lambda trial: density(trial)[0], point[-1:], height, np.array([step]))
    return np.r_[point[:-1], last], height, sd


def _near_likelihood_peak(problem: Problem) -> Floats:
    """Weighted least squares on the link scale, with just enough of the prior to settle collinear columns."""
    eta = problem.family.rough_link(problem.y, problem.trials)
    weights = problem.family.slope_and_curvature(problem.y, eta, np.ones(1), problem.trials)[1]
    precision = np.minimum(problem.priors.scale**-2, 1e-3)
    root = _inverse_factor(problem.x, weights, precision)
    return root @ ((weights * (eta - problem.offset) @ problem.x + precision * problem.priors.location) @ root)


def _inverse_factor(x: Floats, weights: Floats, precision: Floats) -> Floats:
    return np.linalg.inv(triangular_factor(np.vstack([x * np.sqrt(weights)[:, None], np.diag(np.sqrt(precision))])))
