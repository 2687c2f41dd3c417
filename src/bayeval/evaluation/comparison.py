"""Comparing models by their out-of-sample log densities, row against row."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayeval.evaluation.cross_validation import CrossValidation
from bayeval.evaluation.leave_one_out import Loo, loo, require_finite_jacobian
from bayeval.evaluation.scored import standard_error_of_sum
from bayeval.prediction.blocks import Observed
from bayeval.prediction.resolve import AnyModel
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, shown

Result = Loo | CrossValidation


def loo_compare(models: Mapping[str, AnyModel] | Mapping[str, Loo] | Mapping[str, CrossValidation]) -> pd.DataFrame:
    """Rank models of the same outcome and rows, best first, with `elpd_diff` from the best and its paired `se_diff`.

    Give a dict of fits, of `loo` results, or of cross-validations on the same folds. A transformed outcome is always
    compared in the data's units, so `log(y)` can stand against `y`. A difference under about two standard errors, or
    under 4, is no evidence for either model.
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise BayevalError(
            "loo_compare takes a dict of two models or more, as in loo_compare({'small': a, 'large': b})."
        )
    kinds = {type(model) if isinstance(model, Result) else None for model in models.values()}
    if len(kinds) > 1:
        raise BayevalError(
            "loo_compare takes fits, loo results or cross-validations, not a mix. Run the same one on every model."
        )
    results: dict[str, Result] = {
        name: model if isinstance(model, Result) else loo(model) for name, model in models.items()
    }
    names = list(results)
    for position, name in enumerate(names):
        for earlier in names[:position]:
            _require_comparable(results[earlier], results[name], f"{shown(earlier)} and {shown(name)}")
    pointwise = {name: _in_data_units(name, result) for name, result in results.items()}
    first = results[names[0]]
    clusters = first.scored.clusters if isinstance(first, CrossValidation) else None
    ranking = sorted(names, key=lambda name: -pointwise[name].sum())
    rows = []
    for name in ranking:
        values, result = pointwise[name], results[name]
        differences = values - pointwise[ranking[0]]
        row = {"elpd_diff": differences.sum(), "se_diff": standard_error_of_sum(differences, clusters)}
        row |= {"elpd": values.sum(), "se": standard_error_of_sum(values, clusters)}
        rows.append(row | {"p_loo": result.p_loo} if isinstance(result, Loo) else row)
    return pd.DataFrame(rows, pd.Index(ranking, name="model"))


def _observed(result: Result) -> Observed:
    return result.observed if isinstance(result, Loo) else result.scored.observed


def _in_data_units(name: str, result: Result) -> Floats:
    columns, index = (
        (result.columns, result.index) if isinstance(result, Loo) else (result.scored.columns, result.scored.used.index)
    )
    if "elpd" not in columns:
        raise BayevalError(
            f"{shown(name)} cross-validated a function, which has no density and so no elpd. Compare crps in be.scores."
        )
    jacobian = _observed(result).log_jacobian
    values = columns["elpd"] + (0.0 if jacobian is None else jacobian)
    require_finite_jacobian(values, index, shown(name))
    return values


def _require_comparable(first: Result, second: Result, both: str) -> None:
    one, other = _observed(first), _observed(second)
    if len(one.y) != len(other.y):
        raise BayevalError(
            f"{both} were scored on different rows ({len(one.y):,} and {len(other.y):,}). Fit both to the same rows; "
            "missing values in a predictor of only one are the usual cause."
        )
    y, other_y = (observed.y if observed.original is None else observed.original for observed in (one, other))
    success_differs = one.binary and other.binary and one.label == other.label and (y == 1 - other_y).all()
    if not (np.isnan(y + other_y).all() or success_differs):
        tolerance = 1e-6 * np.nanstd(y) + 1e-13 * np.abs(
            y
        )  # a model from elsewhere may have kept y in single precision
        single = np.array_equal(y.astype(np.float32), other_y) or np.array_equal(other_y.astype(np.float32), y)
        if not single and (np.abs(y - other_y) > tolerance).any():
            raise BayevalError(
                f"{both} have different outcomes ({shown(one.label)} and {shown(other.label)}), or different rows or "
                "row order. Fit both to the same outcome on the same rows."
            )
    if {one.discrete, other.discrete} == {True, False}:
        raise BayevalError(
            f"{both} cannot be compared by elpd: one gives a density and the other a probability mass. "
            "Compare crps in be.scores."
        )
    if (
        isinstance(first, CrossValidation)
        and isinstance(second, CrossValidation)
        and not first.plan.is_same(second.plan)
    ):
        raise BayevalError(
            f"{both} were cross-validated on different folds. Give both the same k, group, strata and seed, or folds=."
        )
