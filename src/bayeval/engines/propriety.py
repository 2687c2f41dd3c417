"""Refusing models whose posterior does not exist, before a sampler wanders off in it."""

import numpy as np

from bayeval.engines.problem import Problem
from bayeval.support.arrays import Bools, Floats, aliased_columns, triangular_factor
from bayeval.support.errors import BayevalError, listing, shown

_REMEDY = (
    "Leave the prior at its default, give a proper one such as be.normal(0, 2.5, autoscale=True), or drop a column."
)
_SEPARATION_SAMPLE = 2_000


def require_proper(problem: Problem) -> None:
    model, flat = problem.model, problem.priors.is_flat
    names = np.array(model.design.names, dtype=object)[flat]
    auxiliary = problem.auxiliary_prior
    flat_auxiliary = auxiliary is not None and auxiliary.distribution == "flat"
    if model.prior_only:
        if flat.any() or flat_auxiliary:
            culprits = [*names, *([model.family.auxiliary] if flat_auxiliary else [])]
            raise BayevalError(
                "prior_PD=True draws from the priors, but a flat prior has no draws. "
                f"Give {listing(culprits)} a proper one."
            )
        return
    if flat_auxiliary and (model.family.discrete or len(problem.y) < flat.sum() + 2):
        reason = "the Poisson limit keeps some likelihood" if model.family.discrete else "there are too few rows"
        raise BayevalError(
            f"A flat prior_aux gives no proper posterior here, since {reason}. Use be.exponential(1, autoscale=True)."
        )
    if flat.any():
        # In a fold, a constant column is not 0 once centred, and must not be settled by the intercept's prior alone.
        checked = flat | (np.arange(len(flat)) < model.design.has_intercept)
        _require_independent(
            triangular_factor(problem.x[:, checked]), np.array(model.design.names, dtype=object)[checked]
        )
        if model.family.discrete:
            _require_overlap(problem, flat, names)
    if not model.family.discrete:
        _require_noise(problem)


def _require_independent(factor: Floats, names: np.ndarray) -> None:
    aliased = aliased_columns(factor)
    if aliased.any():
        weights = np.linalg.lstsq(factor[:, ~aliased], factor[:, aliased])[0]
        involved = aliased.copy()
        involved[~aliased] = (np.abs(weights) > 1e-7).any(axis=1)
        raise BayevalError(
            f"With flat priors the data cannot determine {listing(names[involved], 10)}: in the rows used, these "
            f"columns are constant or collinear, or outnumber the rows. {_REMEDY}"
        )


def _require_overlap(problem: Problem, flat: Bools, names: np.ndarray) -> None:
    x = problem.x[:, flat]
    at_floor = problem.y == 0
    at_ceiling = (problem.y == problem.trials) & problem.family.has_trials
    some = slice(None, None, max(len(x) // _SEPARATION_SAMPLE, 1))
    if len(x[some]) < len(x) and not aliased_columns(triangular_factor(x[some])).any():  # noqa: SIM102
        if _separating_direction(x[some], at_floor[some], at_ceiling[some]) is None:
            return  # more rows can only add overlap
    direction = _separating_direction(x, at_floor, at_ceiling)
    if direction is not None:
        raise BayevalError(
            f"The outcome {shown(problem.model.design.outcome.label)} is separated by "
            f"{listing(names[np.abs(direction) > 1e-7], 10)}: they predict some rows perfectly, so with flat priors "
            f"this separation sends their coefficients to infinity. {_REMEDY}"
        )


def _separating_direction(x: Floats, at_floor: Bools, at_ceiling: Bools) -> Floats | None:
    """Coefficients along which no row's likelihood ever falls (Albert and Anderson, 1984), by linear programming."""
    from scipy.optimize import linprog

    extreme = np.vstack([x[at_floor], -x[at_ceiling]])
    if not len(extreme):
        return None
    others = triangular_factor(x[~(at_floor | at_ceiling)])
    result = linprog(extreme.sum(axis=0), extreme, np.zeros(len(extreme)), others, np.zeros(len(others)), (-1, 1))
    return result.x if result.success and result.fun < -1e-6 else None


def _require_noise(problem: Problem) -> None:
    factor = problem.factor
    if abs(factor[-1, -1]) > 1e-13 * np.linalg.norm(factor[:, -1]):
        return
    aliased = aliased_columns(factor)
    if aliased[-1] and len(problem.y) > (~aliased).sum():
        raise BayevalError(
            f"The predictors reproduce the outcome {shown(problem.model.design.outcome.label)} exactly, so sigma would "
            "be 0. Remove the predictor that is a copy or a part of the outcome."
        )
