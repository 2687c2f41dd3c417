"""Converting from ArviZ and cmdstanpy, and to ArviZ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeval.fitting.fit import Fit, require_fit
from bayeval.prediction.external import ExternalModel
from bayeval.prediction.matrices import log_lik, posterior_predict
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, listing, shown, suggestion


def from_arviz(idata: Any, var_name: str | None = None, *, data: Any = None) -> ExternalModel:
    """Take a model from PyMC, Bambi, NumPyro or anything else that writes ArviZ data (0.23 or 1.x).

    It needs `observed_data`, with `posterior_predictive` for summaries and plots, and `log_likelihood` for `loo`.

    Args:
        idata: An InferenceData or DataTree.
        var_name: The observed variable, if there are several.
        data: The fitted rows, in order, for `by=` and `order=`.
    """
    if not hasattr(idata, "groups"):
        raise TypeError(f"from_arviz takes an ArviZ InferenceData or DataTree, not {type(idata).__name__}.")
    observed, predictive, density = (
        _group(idata, name) for name in ("observed_data", "posterior_predictive", "log_likelihood")
    )
    if not observed or not (predictive or density):
        raise BayevalError(
            "from_arviz needs the groups observed_data and posterior_predictive or log_likelihood. In PyMC run "
            "pm.sample_posterior_predictive(idata, extend_inferencedata=True) and pm.compute_log_likelihood(idata); "
            "in Bambi, model.predict(idata, kind='response') and model.compute_log_likelihood(idata)."
        )
    names = [name for name in observed if name in predictive or name in density] or list(observed)
    if var_name is None and len(names) > 1:
        raise BayevalError(f"There are several observed variables, {listing(names)}. Choose one with var_name=.")
    name = names[0] if var_name is None else var_name
    if name not in observed:
        raise BayevalError(f"observed_data has no variable {shown(name)}. {suggestion(name, observed)}")
    y = observed[name]

    def matrix(group: dict[str, Any]) -> Floats | None:
        only = next(iter(group.values())) if len(group) == len(observed) == 1 else None  # as y_rep beside y
        variable = group.get(name, only)
        if variable is None:
            return None
        variable = variable.transpose("chain", "draw", *(y.dims if set(y.dims) <= set(variable.dims) else [...]))
        return np.array(variable).reshape(variable.shape[0] * variable.shape[1], -1)

    yrep, log_density = matrix(predictive), matrix(density)
    if yrep is None and log_density is None:
        raise BayevalError(
            f"Neither posterior_predictive nor log_likelihood has {shown(name)}. "
            "Rename the variable that holds its draws."
        )
    parameters = {
        key: np.asarray(variable.transpose("chain", "draw", ...))
        for key, variable in _group(idata, "posterior").items()
    }
    diverging = int(np.sum(np.asarray(_group(idata, "sample_stats").get("diverging", 0))))
    outcome = pd.Series(np.array(y).ravel(), name=name)
    return ExternalModel.of(
        outcome, yrep, log_density, data, draws=_draws_table(parameters, y.size), divergences=diverging
    )


def _group(idata: Any, name: str) -> dict[str, Any]:
    return dict(idata[name].data_vars) if name in idata else {}


def from_cmdstanpy(
    fit: Any, y: Any, *, yrep: str | None = None, log_lik: str | None = None, data: Any = None
) -> ExternalModel:
    """Take the draws of your own Stan program.

    Args:
        fit: What `CmdStanModel.sample` returned.
        y: The observed outcome: its values, or its column in `data`.
        yrep: The variable with simulated outcomes; `y_rep` or `yrep` is found by itself.
        log_lik: The variable with the pointwise log-likelihood; `log_lik` is found by itself.
        data: The fitted rows, in order, for `by=` and `order=`.
    """
    if not hasattr(fit, "stan_variables") or not hasattr(fit, "chains"):
        raise TypeError(f"from_cmdstanpy takes the result of CmdStanModel.sample, not {type(fit).__name__}.")
    variables = {
        name: fit.stan_variable(name) for name, var in fit.metadata.stan_vars.items() if var.end_idx > var.start_idx
    }

    def take(argument: str, given: str | None, usual: Sequence[str]) -> Floats | None:
        if given is not None and given not in variables:
            raise BayevalError(
                f"{argument}={shown(given)} is no variable of the Stan program. {suggestion(given, variables)}"
            )
        name = given or next((name for name in usual if name in variables), None)
        return None if name is None else variables[name].reshape(len(variables.pop(name)), -1)

    simulated, density = take("yrep", yrep, ("y_rep", "yrep")), take("log_lik", log_lik, ("log_lik",))
    either = density if simulated is None else simulated
    if either is None:
        raise BayevalError(
            f"Name the generated quantities with yrep= or log_lik=. The program has {listing(variables, 12)}."
        )
    by_chain = {name: values.reshape(fit.chains, -1, *values.shape[1:]) for name, values in variables.items()}
    divergences = 0 if fit.divergences is None else int(np.sum(fit.divergences))
    return ExternalModel.of(
        y, simulated, density, data, draws=_draws_table(by_chain, either.shape[1]), divergences=divergences
    )


def _draws_table(variables: dict[str, Floats], n_rows: int) -> pd.DataFrame | None:
    """One column for each scalar of the (chain, draw, ...) `variables`, but not those with a value for every row."""
    columns = {}
    for name, values in variables.items():
        if values.dtype.kind in "biuf" and values[0, 0].size != n_rows:
            index = pd.MultiIndex.from_product(map(range, values.shape[:2]), names=["chain", "draw"])
            for place in np.ndindex(values.shape[2:]):
                columns[f"{name}[{','.join(map(str, place))}]" if place else name] = values[:, :, *place].ravel()
    return pd.DataFrame(columns, index, dtype=float) if columns else None


def to_arviz(fit: Fit, *, predictions: bool = True) -> Any:
    """The fit as ArviZ data: an InferenceData with ArviZ 0.23, a DataTree with 1.x.

    It has `posterior` and `observed_data`; with `predictions`, also `posterior_predictive` and `log_likelihood`.
    """
    try:
        import arviz
    except ImportError as error:
        raise ImportError("to_arviz needs ArviZ. Install it with: pip install arviz") from error
    chains, label = require_fit(fit).posterior.chains, fit.model.design.outcome.label

    def safe(name: str) -> str:
        name = name.replace("/", "\N{DIVISION SLASH}")  # a DataTree takes / for a path
        return f"{name}_" if name in ("chain", "draw", "row") else name

    label = safe(label)
    values = fit.posterior.values.reshape(-1, chains, len(fit.posterior) // chains).copy()
    groups = {
        "posterior": dict(zip(map(safe, fit.model.parameters.names), values, strict=True)),
        "observed_data": {label: fit.model.rows.y.astype(np.int64 if fit.model.family.discrete else float)},
    }
    if predictions:
        groups["posterior_predictive"] = {
            label: posterior_predict(fit, seed=fit.resolved_seed).reshape(chains, -1, fit.nobs)
        }
        groups["log_likelihood"] = {label: log_lik(fit).reshape(chains, -1, fit.nobs)}
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**groups, dims={label: ["row"]})
    return arviz.from_dict(groups, dims={label: ["row"]})
