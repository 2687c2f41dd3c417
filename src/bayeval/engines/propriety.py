"""Refusing models whose posterior does not exist, before a sampler wanders off in it."""

import numpy as np

from bayeval.engines.laplace.climb import Mode
from bayeval.engines.laplace.roots import SparseRoot
from bayeval.engines.laplace.target import Target
from bayeval.engines.problem import Problem
from bayeval.support.arrays import Bools, Floats, aliased_columns, collinear_columns, triangular_factor
from bayeval.support.errors import BayevalError, listing, shown

_REMEDY = (
    "Leave the prior at its default, give a proper one such as be.normal(0, 2.5, autoscale=True), or drop a column."
)
_SEPARATION_SAMPLE = 2_000


def require_proper(problem: Problem) -> None:
    model, flat = problem.model, problem.priors.is_flat[problem.units.coefficients]
    names = np.array(model.design.names, dtype=object)[flat]
    scalars = zip(model.family.parameters, problem.auxiliary_priors, strict=True)
    flat_scalars = [parameter for parameter, prior in scalars if prior.distribution == "flat"]
    if model.prior_only:
        if flat.any() or flat_scalars:
            raise BayevalError(
                "prior_PD=True draws from the priors, but a flat prior has no draws. "
                f"Give {listing([*names, *(parameter.name for parameter in flat_scalars)])} a proper one."
            )
        return
    n_telling = problem.family.telling_rows(problem.y).sum()
    for parameter in flat_scalars:
        if not parameter.allows_flat_prior or n_telling < flat.sum() + 2:
            reason = "there are too few rows" if parameter.allows_flat_prior else "some likelihood is left at infinity"
            raise BayevalError(
                f"A flat prior_aux on {shown(parameter.name)} gives no proper posterior here, since {reason}. "
                f"Use be.{parameter.default_prior}."
            )
    if flat.any():
        # In a fold, a constant column is not 0 once centred, and must not be settled by the intercept's prior alone.
        checked = flat | (np.arange(len(flat)) < model.design.has_intercept)
        telling = problem.x[problem.family.telling_rows(problem.y)]
        _require_independent(
            triangular_factor(telling[:, checked]), np.array(model.design.names, dtype=object)[checked]
        )
        if model.family.discrete:
            _require_overlap(problem, flat, names)
    if not model.family.discrete:
        _require_noise(problem)
    if model.family.has_heavy_tails and model.design.has_intercept:
        _require_few_exact_rows(problem, int(np.unique(problem.y, return_counts=True)[1].max()), "have one value")


def _require_independent(factor: Floats, names: np.ndarray) -> None:
    involved = collinear_columns(factor)
    if involved.any():
        raise BayevalError(
            f"With flat priors the data cannot determine {listing(names[involved], 10)}: in the rows that bear on "
            f"them, these columns are constant or collinear, or outnumber the rows. {_REMEDY}"
        )


def _require_overlap(problem: Problem, flat: Bools, names: np.ndarray) -> None:
    x = problem.x[:, flat]
    at_floor, at_ceiling = problem.family.at_ends(problem.y, problem.trials)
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
    family, telling = problem.family, problem.family.telling_rows(problem.y)
    if family.is_location_scale:
        factor = problem.factor
    else:
        eta = family.rough_eta(problem.y, problem.trials) - problem.offset
        factor = triangular_factor(np.column_stack([problem.x, eta])[telling])
    if abs(factor[-1, -1]) > 1e-13 * np.linalg.norm(factor[:, -1]):
        return
    aliased = aliased_columns(factor)
    if aliased[-1] and telling.sum() > (~aliased).sum():
        raise BayevalError(
            f"The predictors reproduce the outcome {shown(problem.model.design.outcome.label)} exactly, so "
            f"{'sigma' if 'sigma' in family.parameter_names else 'its spread'} would be 0. Remove the predictor that "
            "is a copy or a part of the outcome."
        )


def _require_few_exact_rows(problem: Problem, count: int, what: str) -> None:
    """Heavy tails can pass off under half of the rows as outliers, however far, and fit the rest with no noise."""
    if 2 * count > len(problem.y) + problem.x.shape[1]:
        raise BayevalError(
            f"{count:,} of the {len(problem.y):,} rows of {shown(problem.model.design.outcome.label)} {what}, so "
            f"family={shown(problem.family.name)} would take the rest for outliers, and sigma would be 0. For many "
            "zeros use a hurdle or zero-inflated family, for a few distinct values 'ordinal', or else 'gaussian'."
        )


def require_noise_besides_outliers(target: Target, mode: Mode) -> None:
    if target.problem.family.has_heavy_tails and len(target.problem.y):
        errors = target.likelihood.y - target.likelihood.predictors(mode.latent, mode.theta).eta
        exact = np.abs(errors) < 1e-11 * np.median(np.abs(target.likelihood.y - np.median(target.likelihood.y)))
        _require_few_exact_rows(target.problem, int(exact.sum()), "are reproduced exactly by the predictors")


def require_noise_within_groups(target: Target, mode: Mode) -> None:
    """With rows to spare, a perfect fit leaves nothing to tell sigma from. `mode` says whether one is possible."""
    problem, likelihood = target.problem, target.likelihood
    if not (problem.term_rows and problem.family.is_location_scale) or len(problem.y) <= len(mode.latent):
        return
    if np.std(likelihood.y - likelihood.predictors(mode.latent, mode.theta).eta) > 0.1:
        return
    from scipy import sparse

    columns = sparse.hstack([sparse.csr_array(problem.x), likelihood.effects], format="csr")
    products = columns.T @ columns
    solution = SparseRoot(products + sparse.diags_array(1e-10 * products.diagonal() + 1e-30)).solve(
        columns.T @ problem.y
    )
    if np.std(problem.y - columns @ solution) < 1e-8:
        raise BayevalError(
            f"The predictors and groups reproduce the outcome {shown(problem.model.design.outcome.label)} exactly, so "
            "sigma would be 0. If it is constant within groups, keep one row a group and use be.stan_glm."
        )
