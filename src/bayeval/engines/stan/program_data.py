"""The data that several Stan programs share."""

from typing import Any

from bayeval.engines.problem import Problem
from bayeval.model.prior_table import PriorTable
from bayeval.model.priors import flat

FAMILY_CODES = {"gaussian": 0, "binomial": 1, "poisson": 2, "neg_binomial_2": 3}


def prior_data(problem: Problem) -> dict[str, Any]:
    """The data that `stan/include/prior_data.stan` declares."""
    auxiliary = problem.auxiliary_prior or flat()
    table = PriorTable.of([auxiliary])
    return {
        "K": problem.n_coefficients,
        "prior_location": problem.priors.location,
        "prior_scale": problem.priors.scale,
        "prior_df": problem.priors.df,
        "aux_is_exponential": int(auxiliary.distribution == "exponential"),
        "aux_location": table.location[0],
        "aux_scale": table.scale[0],
        "aux_df": table.df[0],
    }


def count_data(problem: Problem) -> dict[str, Any]:
    """The data that `stan/include/count_data.stan` declares. A Gaussian model gives none of its rows."""
    rows = slice(None if problem.family.discrete else 0)
    values, counts = (part[rows] for part in problem.outcome_counts)
    return {
        "family": FAMILY_CODES[problem.family.name],
        "N": len(problem.y[rows]),
        "x": problem.x[rows],
        "row_offset": problem.offset[rows],
        "total": problem.y[rows],
        "trials": problem.trials[rows],
        "V": len(values),
        "value": values,
        "value_count": counts,
    }
