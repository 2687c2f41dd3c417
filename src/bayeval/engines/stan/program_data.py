"""The data that several Stan programs share."""

from typing import Any

import numpy as np

from bayeval.engines.laplace.climb import Mode
from bayeval.engines.problem import Problem
from bayeval.engines.stan.programs import EXTENDED, family_number
from bayeval.model.families import BASIC
from bayeval.model.families.counts import MergeableFamily
from bayeval.model.prior_table import PriorTable
from bayeval.model.priors import Prior
from bayeval.support.arrays import Floats

_KINDS = {"exponential": 1, "gamma": 1, "lognormal": 2, "beta": 3}  # as `auxiliary_prior` numbers them


def program_variant(program: str, problem: Problem) -> str:
    return program if problem.family in BASIC and not problem.submodel_x else program + EXTENDED


def prior_data(problem: Problem, mode: Mode, beta_spread: Floats) -> dict[str, Any]:
    """The data that `stan/include/prior_data.stan` declares."""
    units = problem.units
    spread = mode.spread[: units.n_auxiliary]
    return {
        "K": units.n_fixed,
        "prior_location": problem.priors.location,
        "prior_scale": problem.priors.scale,
        "prior_df": problem.priors.df,
        "A": units.n_auxiliary,
        **scalar_prior_data("aux", problem.auxiliary_priors),
        "beta_centre": mode.latent[: units.n_fixed, 0],
        "beta_spread": beta_spread,
        "aux_centre": mode.theta[: units.n_auxiliary, 0],
        "aux_spread": np.linalg.cholesky(spread @ spread.T),
    }


def scalar_prior_data(name: str, priors: list[Prior]) -> dict[str, Any]:
    """The arguments of `auxiliary_prior`."""
    table, kinds = PriorTable.of(priors), np.array([_KINDS.get(prior.distribution, 0) for prior in priors], dtype=int)
    df = np.where(kinds, [prior.df for prior in priors], table.df)
    return {f"{name}_kind": kinds, f"{name}_location": table.location, f"{name}_scale": table.scale, f"{name}_df": df}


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


def row_data(problem: Problem, *, always_rows: bool = False) -> dict[str, Any]:
    """The data that `stan/include/row_data.stan` declares. A quadratic likelihood needs none of its rows."""
    units, family = problem.units, problem.family
    rows = slice(0 if problem.is_quadratic and not always_rows else None)
    values, counts = problem.outcome_counts
    if isinstance(family, MergeableFamily) and problem.unmerged is None:
        values, counts = np.unique(problem.y, return_counts=True)  # type: ignore[assignment]
    nothing = np.empty((len(problem.y), 0))
    aux_x = [
        padded(problem, problem.submodel_x.get(name, nothing), units.slopes.get(name, slice(0)))
        for name in (family.parameter_names if problem.submodel_x else ())
    ]
    return {
        "family": family_number(family),
        "C": len(family.stan_constants),
        "constants": family.stan_constants,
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
