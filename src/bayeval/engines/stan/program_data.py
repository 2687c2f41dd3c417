"""The data that several Stan programs share."""

from typing import Any

import numpy as np

from bayeval.engines.laplace.climb import Mode
from bayeval.engines.problem import Problem
from bayeval.engines.stan.programs import WITH_SUBMODELS, family_number
from bayeval.model.prior_table import PriorTable
from bayeval.support.arrays import Floats


def program_variant(program: str, problem: Problem) -> str:
    return program + WITH_SUBMODELS if problem.submodel_x else program


def prior_data(problem: Problem, mode: Mode, beta_spread: Floats) -> dict[str, Any]:
    """The data that `stan/include/prior_data.stan` declares."""
    units, table = problem.units, PriorTable.of(problem.auxiliary_priors)
    is_gamma = np.array(
        [prior.distribution in ("exponential", "gamma") for prior in problem.auxiliary_priors], dtype=int
    )
    spread = mode.spread[: units.n_auxiliary]
    return {
        "K": units.n_fixed,
        "prior_location": problem.priors.location,
        "prior_scale": problem.priors.scale,
        "prior_df": problem.priors.df,
        "A": units.n_auxiliary,
        "aux_is_gamma": is_gamma,
        "aux_location": table.location,
        "aux_scale": table.scale,
        "aux_df": np.where(is_gamma, [prior.df for prior in problem.auxiliary_priors], table.df),
        "beta_centre": mode.latent[: units.n_fixed, 0],
        "beta_spread": beta_spread,
        "aux_centre": mode.theta[: units.n_auxiliary, 0],
        "aux_spread": np.linalg.cholesky(spread @ spread.T),
    }


def start_at(mode: Mode, data: dict[str, Any]) -> dict[str, Any]:
    """Another mode, in the coordinates that `prior_data` set."""
    return {
        "z_beta": np.linalg.solve(data["beta_spread"], mode.latent[: data["K"], 0] - data["beta_centre"]),
        "z_aux": np.linalg.solve(data["aux_spread"], mode.theta[: data["A"], 0] - data["aux_centre"]),
    }


def padded(problem: Problem, x: Floats, place: slice) -> Floats:
    """`x` among columns of zeros for the other coefficients."""
    columns = np.zeros((len(x), problem.units.n_fixed))
    columns[:, place] = x
    return columns


def row_data(problem: Problem) -> dict[str, Any]:
    """The data that `stan/include/row_data.stan` declares. A quadratic likelihood gives none of its rows."""
    units, family = problem.units, problem.family
    rows = slice(0 if problem.is_quadratic else None)
    values, counts = problem.outcome_counts
    if family.discrete and problem.unmerged is None:
        values, counts = np.unique(problem.y, return_counts=True)  # type: ignore[assignment]
    nothing = np.empty((len(problem.y), 0))
    aux_x = [
        padded(problem, problem.submodel_x.get(name, nothing), units.slopes.get(name, slice(0)))
        for name in (family.parameter_names if problem.submodel_x else ())
    ]
    return {
        "family": family_number(family),
        "N": len(problem.y[rows]),
        "x": padded(problem, problem.x[rows], units.coefficients),
        "row_offset": problem.offset[rows],
        "y": problem.y[rows],
        "trials": problem.trials[rows],
        "V": len(values),
        "value": values,
        "value_count": counts,
        "S": len(aux_x),
        "aux_x": np.array(aux_x),
    }
