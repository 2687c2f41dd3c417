"""Converting from ArviZ and cmdstanpy, and to ArviZ."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeval.fitting.fit import Fit, require_fit
from bayeval.prediction.external import ExternalModel
from bayeval.prediction.resolve import resolve
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, listing, shown, suggestion

_NAME_OF_SIMULATIONS = re.compile(r"(^|[_.y])(rep|sim|tilde|ppc)", re.IGNORECASE)  # y_hat and y_pred are often means
_DIVERGENCES = "divergences"  # an attribute of the posterior, for those that no draw is marked with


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

    outcome = pd.Series(np.array(y).ravel(), name=name)
    parameters = {
        key: np.asarray(variable.transpose("chain", "draw", ...))
        for key, variable in _group(idata, "posterior").items()
    }

    def find(group: dict[str, Any]) -> tuple[str, Floats | None]:
        key = next(iter(group)) if len(group) == len(observed) == 1 else name  # as y_rep beside y
        if key not in group:
            return key, None
        variable = group[key]
        variable = variable.transpose("chain", "draw", *(y.dims if set(y.dims) <= set(variable.dims) else [...]))
        return key, np.array(variable).reshape(variable.shape[0] * variable.shape[1], -1)

    (key, yrep), log_density = find(predictive), find(density)[1]
    if yrep is not None and _holds_means(key, yrep, outcome, parameters):
        if log_density is None:
            raise BayevalError(
                f"{shown(key)} in posterior_predictive looks like the model's means, which lack the outcome's noise. "
                f"Simulate {shown(name)} itself; if these are such simulations, rename them {shown(f'{name}_rep')}."
            )
        yrep = None
    if yrep is None and log_density is None:
        raise BayevalError(
            f"Neither posterior_predictive nor log_likelihood has {shown(name)}. "
            "Rename the variable that holds its draws."
        )
    marked = int(np.sum(np.asarray(_group(idata, "sample_stats").get("diverging", 0))))
    counted = int(idata["posterior"].attrs.get(_DIVERGENCES, 0)) if parameters else 0
    return ExternalModel.of(outcome, yrep, log_density, data, variables=parameters, divergences=max(marked, counted))


def _holds_means(name: str, draws: Floats, outcome: pd.Series, parameters: dict[str, Floats]) -> bool:
    """Whether (draws, rows) values are expectations and not simulated outcomes."""
    if _NAME_OF_SIMULATIONS.search(name) or draws.shape[1] != len(outcome) or (draws[:20] % 1 == 0).all():
        return False
    for key, values in parameters.items():
        is_copy = values.size == draws.size and np.array_equal(values[0, 0].ravel(), draws[0])
        if is_copy and not _NAME_OF_SIMULATIONS.search(key):
            return True
    if name == outcome.name:
        return False
    # Simulations spread about as widely as the errors, and means only by the uncertainty of the parameters.
    squared_errors = (outcome - draws.mean(axis=0)) ** 2
    return bool(np.median(draws.var(axis=0)) < squared_errors.median())


def _group(idata: Any, name: str) -> dict[str, Any]:
    """Its bare variables, since xarray looks through all of them to label any one."""
    if name not in idata:
        return {}
    group = idata[name]
    variables = group.variables
    return {key: variables[key] for key in group.data_vars}


def from_cmdstanpy(
    fit: Any, y: Any, *, yrep: str | None = None, log_lik: str | None = None, data: Any = None
) -> ExternalModel:
    """Take the draws of your own Stan program.

    Args:
        fit: What `CmdStanModel.sample` returned, or `generate_quantities` on that.
        y: The observed outcome: its values, or its column in `data`.
        yrep: The variable with simulated outcomes; `y_rep` or `yrep` is found by itself.
        log_lik: The variable with the pointwise log-likelihood; `log_lik` is found by itself.
        data: The fitted rows, in order, for `by=` and `order=`.
    """
    sampled = getattr(fit, "previous_fit", fit)
    if not hasattr(sampled, "stan_variables") or not hasattr(sampled, "divergences"):
        raise TypeError(
            "from_cmdstanpy takes the result of CmdStanModel.sample, or of generate_quantities on that, "
            f"not {type(sampled).__name__}."
        )
    declared = sampled.metadata.stan_vars | fit.metadata.stan_vars
    variables = {name: fit.stan_variable(name) for name, var in declared.items() if var.end_idx > var.start_idx}

    def take(argument: str, given: str | None, usual: Sequence[str]) -> Floats | None:
        if given is not None and given not in variables:
            raise BayevalError(
                f"{argument}={shown(given)} is no variable of the Stan program. {suggestion(given, variables)}"
            )
        name = given or next((name for name in usual if name in variables), None)
        return None if name is None else variables[name].reshape(len(variables.pop(name)), -1)

    simulated, density = take("yrep", yrep, ("y_rep", "yrep")), take("log_lik", log_lik, ("log_lik",))
    if simulated is None and density is None:
        raise BayevalError(
            f"Name the generated quantities with yrep= or log_lik=. The program has {listing(variables, 12)}."
        )
    by_chain = {name: values.reshape(fit.chains, -1, *values.shape[1:]) for name, values in variables.items()}
    divergences = 0 if sampled.divergences is None else int(np.sum(sampled.divergences))
    model = ExternalModel.of(y, simulated, density, data, variables=by_chain, divergences=divergences)
    if simulated is not None and _holds_means(yrep or "y_rep", simulated, model.y, by_chain):
        raise BayevalError(
            f"yrep={shown(yrep)} looks like the model's means, which lack the outcome's noise. Name a generated "
            "quantity that an _rng function makes; if this is one, call it y_rep."
        )
    return model


def to_arviz(fit: Fit, *, predictions: bool = True) -> Any:
    """The fit as ArviZ data: an InferenceData with ArviZ 0.23, a DataTree with 1.x.

    It has `posterior`, `observed_data` and Stan's divergences in `sample_stats`;
    with `predictions`, also `posterior_predictive` and `log_likelihood`.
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
    source = resolve(fit).predictions
    kind = np.int64 if source.observed.discrete else float
    groups: dict[str, dict[str, Any]] = {
        "posterior": dict(zip(map(safe, fit.model.parameters.names), values, strict=True)),
        "observed_data": {label: source.observed.y.astype(kind)},
    }
    if fit.posterior.divergent is not None:
        groups["sample_stats"] = {"diverging": fit.posterior.divergent.reshape(chains, -1).copy()}
    if predictions:
        shape = (chains, -1, len(source))
        groups["posterior_predictive"] = {label: source.matrix(lambda block: block.outcomes(), kind).reshape(shape)}
        groups["log_likelihood"] = {label: source.matrix(lambda block: block.log_lik()).reshape(shape)}
    dims = {label: ["row"]}
    is_old = arviz.__version__.startswith("0.")
    idata = arviz.from_dict(**groups, dims=dims) if is_old else arviz.from_dict(groups, dims=dims)
    if fit.posterior.health.divergences > np.sum(groups.get("sample_stats", {}).get("diverging", 0)):
        idata["posterior"].attrs[_DIVERGENCES] = fit.posterior.health.divergences
    return idata
