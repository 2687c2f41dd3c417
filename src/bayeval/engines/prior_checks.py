"""Telling the user where a prior, and not the data, has decided a coefficient."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeval.engines.draws import Draws
from bayeval.engines.laplace.climb import WEAK_PRECISION, near_the_data
from bayeval.engines.laplace.columns import FixedColumns
from bayeval.engines.laplace.modes import find_modes, without_priors
from bayeval.engines.laplace.tails import without_own_prior
from bayeval.engines.laplace.target import Target
from bayeval.engines.problem import Problem
from bayeval.support.arrays import collinear_columns
from bayeval.support.display import to_precision
from bayeval.support.errors import listing, shown

_CONFLICT = 3.5  # standard errors
_UNBOUNDED_ERROR = 2.0  # in standard units


@dataclass(frozen=True)
class PriorConflict:
    statement: str
    arguments: tuple[str, ...]  # that set those priors, the worst one's first
    shift: float  # of the worst coefficient, in standard errors


def prior_cautions(problem: Problem, posterior: Draws) -> list[str]:
    if problem.model.prior_only or problem.model.design.impropriety or not problem.x.size:
        return []
    return [caution for caution in (undetermined(problem), overruled(problem, posterior)) if caution]


def undetermined(problem: Problem) -> str | None:
    """Collinear columns, unless they outnumber the rows or all have priors of the user's own choosing."""
    model = problem.model
    if problem.x.shape[1] >= len(model.rows):
        return None
    if not problem.family.is_location_scale:  # which has its factor already
        eigenvalues = np.linalg.eigvalsh(FixedColumns(problem).information(np.ones(len(problem.y))))
        if eigenvalues[0] > 1e-10 * eigenvalues[-1]:
            return None
    involved = collinear_columns(problem.factor[:-1, :-1])
    involved[: model.design.has_intercept] = False
    if not any(
        prior.autoscale for prior, chosen in zip(model.stated_priors.coefficients, involved, strict=True) if chosen
    ):
        return None
    return (
        f"The data cannot determine {listing(np.array(model.design.names, dtype=object)[involved], 10)}: in the rows "
        "used, these columns are constant or collinear, so their estimates rest on the prior. Drop a term, or merge "
        "levels that have no rows together."
    )


def overruled(problem: Problem, posterior: Draws) -> str | None:
    conflict = prior_conflict(problem, posterior)
    if conflict is None:
        return None
    return f"{conflict.statement} Check that {conflict.arguments[0]}= is in the data's units, or give a wider one."


def prior_conflict(problem: Problem, posterior: Draws) -> PriorConflict | None:
    """Coefficients that their priors hold far from where the data alone would put them."""
    model, place, priors = problem.model, problem.units.coefficients, problem.priors
    location, scale = priors.location[place], priors.scale[place]
    draws = problem.units.standard_coefficients(posterior.values)
    mean = draws.mean(axis=1)
    if (draws.std(axis=1) < 0.3 * scale).all() and (np.abs(mean - location) < 2 * scale).all():
        return None  # every prior is weak, and holds its estimate in its bulk
    target = Target(problem)
    with np.errstate(all="ignore"):
        alone = without_priors(target, *near_the_data(target))
        estimate, error = alone.latent[place, 0], np.sqrt(alone.variances(np.arange(place.stop)))
        claimed = estimate.copy()
        if (is_separated := error > _UNBOUNDED_ERROR).any():
            # The likelihood is flat out there, so its slope at the fit must tell.
            fitted, positions = find_modes(target)[0], np.flatnonzero(is_separated & (draws.std(axis=1) < error / 4))
            for position, variance in zip(positions.tolist(), fitted.conditional.variances(positions), strict=True):
                precision, score = without_own_prior(target, fitted, position, variance)
                if precision > WEAK_PRECISION:
                    estimate[position], error[position] = location[position] + score / precision, precision**-0.5
    shift = np.abs(mean - estimate) / error
    conflicts = np.flatnonzero((shift > _CONFLICT) & (np.abs(estimate - location) > _CONFLICT * np.hypot(error, scale)))
    if not len(conflicts):
        return None
    worst = conflicts[shift[conflicts].argmax()]
    is_intercept = model.design.has_intercept and worst == 0
    unit, centre = model.outcome_sd / model.scaling.sds[worst], problem.units.outcome_centre * is_intercept
    data_value, fit_value = (
        to_precision(centre + unit * at[worst], 10 * unit * error[worst]) for at in (claimed, mean)
    )
    name = shown(model.design.names[worst])
    names = [model.design.names[position] for position in conflicts]
    where = " with the predictors at their means" if is_intercept and model.scaling.centres.any() else ""
    statement = (
        f"The prior has overruled the data for {listing(names)}: the data alone puts {name} "
        f"near {data_value}{where}, and the fit near {fit_value}, {shift[worst]:.0f} standard errors away."
    )
    arguments = ("prior_intercept" if model.design.has_intercept and at == 0 else "prior" for at in (worst, *conflicts))
    return PriorConflict(statement, tuple(dict.fromkeys(arguments)), float(shift[worst]))
