"""How well the predictive mean alone fits."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, SupportsFloat

import numpy as np
import pandas as pd

from bayeval.data.missing import complete_rows
from bayeval.data.row_values import UsedRows
from bayeval.evaluation.pairing import have_same_values, matching_order
from bayeval.evaluation.row_statistics import predictive_means
from bayeval.evaluation.scored import HeldOut, ScoredRows, score_rows
from bayeval.evaluation.time_guards import warn_of_own_effects
from bayeval.fitting.maximum_likelihood import LeastSquares
from bayeval.prediction.from_arrays import read_outcome
from bayeval.prediction.from_fit import observed_outcome, requested_transform
from bayeval.prediction.matrices import GroupChoice
from bayeval.prediction.resolve import AnyModel, resolve, rows_of
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, listing, shown, warn

PointModel = AnyModel | LeastSquares | HeldOut


def point_predictions(
    model: PointModel | None, data: Any = None, scale: str | None = None, **arguments: Any
) -> ScoredRows:
    """Scored rows with at least the predictive `mean`. `arguments` are those of `resolve`."""
    if isinstance(model, HeldOut):
        return score_rows(model, data, scale=scale, **arguments)
    if isinstance(model, LeastSquares):
        design = model.fit.model.design
        rows, used = rows_of(model.fit, data)
        undo, mean = requested_transform(design.outcome, scale or "model"), model.predict(rows)
        if undo:
            mean = undo.mean(mean, np.array(model.sigma))
        return ScoredRows({"mean": mean}, observed_outcome(design.outcome, rows.y, undo), used, design)
    resolved = resolve(model, data, scale=scale, **arguments)
    source = resolved.predictions
    columns, saw_own = {"mean": predictive_means(source)}, resolved.saw_own_effects
    return ScoredRows(columns, source.observed, resolved.used, resolved.design, saw_own_effects=saw_own)


def points_in_one_unit(
    models: Mapping[str, PointModel], data: Any = None, scale: str | None = None, **arguments: Any
) -> dict[str, ScoredRows]:
    """The `point_predictions` of each model. Those of `log(y)` and of `y` can only meet in the data's units."""
    results = {name: point_predictions(model, data, scale, **arguments) for name, model in models.items()}
    if scale is None and _in_other_units(results):
        for name, scored in results.items():
            if scored.observed.original is not None:
                rows = None if data is None else scored.used.selected  # so that no warning comes twice
                again = point_predictions(models[name], rows, "original", **arguments | {"allow_new_levels": True})
                results[name] = replace(again, used=scored.used)
    if others := _in_other_units(results):
        first, other = next(iter(results)), others[0]
        raise BayevalError(
            f"{shown(first)} and {shown(other)} predict different outcomes, or in different units "
            f"({shown(results[first].label)} and {shown(results[other].label)}). Take each by itself; "
            "log(y) and y meet under scale='original'."
        )
    return results


def _in_other_units(results: Mapping[str, ScoredRows]) -> list[str]:
    """The models whose outcome is not that of the first."""
    first = next(iter(results.values()))

    def is_alike(other: ScoredRows) -> bool:
        if len(first) == len(other) and not (first.design and other.design):  # a name from elsewhere says little
            return have_same_values(first, other)
        return first.label == other.label or have_same_values(first, other)

    return [name for name, scored in results.items() if not is_alike(scored)]


def _on_shared_rows(results: dict[str, ScoredRows]) -> dict[str, ScoredRows]:
    """In one order. Models that cover different parts of one data set are cut down to what they share."""
    if matched := _in_one_order(results):
        return matched
    counts = listing((f"{shown(name)} {len(scored):,}" for name, scored in results.items()), quoted=False)
    used = [scored.used for scored in results.values()]
    if all(rows.frame.index.equals(used[0].frame.index) for rows in used):
        shared = np.all([rows.kept for rows in used], axis=0)
        cut = {name: scored.only(shared[scored.used.kept]) for name, scored in results.items()}
        if shared.any() and (matched := _in_one_order(cut)):
            warn(f"The models cover different rows ({counts}), so all are scored on the {shared.sum():,} they share.")
            return matched
    warn(f"The models cover different rows ({counts}), so their measures do not compare. Pass data= to score the same.")
    return results


def _in_one_order(results: dict[str, ScoredRows]) -> dict[str, ScoredRows] | None:
    first, matched = next(iter(results.values())), {}
    for name, scored in results.items():
        order = matching_order(first, scored)
        if order is None:
            return None
        matched[name] = scored.reordered(order)
    return matched


def goodness_of_fit(
    model: PointModel | Mapping[str, PointModel] | None = None,
    data: Any = None,
    *,
    y: Any = None,
    yhat: Any = None,
    yrep: Any = None,
    scale: str | None = None,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
) -> pd.DataFrame:
    """Seven measures of the predictive mean, a row a model: `MAE`, `MASE`, `MAPE`, `RMSE`, `NRMSE`, `CVRMSE`, `R2`.

    `MAE` is a *mean* here. `MASE` divides it by the mean absolute change between consecutive rows, in date order for a
    weekday model. `MAPE` is a fraction. `NRMSE` is RMSE over the range of y, and `CVRMSE` over its mean. A measure
    that would divide by zero, as MAPE does if y has zeros, is NaN.

    Args:
        model: A fit, a `least_squares` twin, a model from elsewhere, a cross-validation, or a dict of them.
            Those of a dict are scored in one unit, and on the rows that they share.
        data: The rows to score; each model's own by default.
        y: With `yhat` or `yrep`, in place of `model`: the observed outcome.
        yhat: One prediction a row.
        yrep: `(draws, rows)` simulations, whose mean is scored.
        scale: `"original"` scores a transformed outcome in the data's units, and `"model"` as it is modelled. The
            default is `"model"`, unless the models in a dict transform it differently.
        re_form: As in `posterior_predict`, like `allow_new_levels`.
    """
    arguments = {"y": y, "yrep": yrep, "re_form": re_form, "allow_new_levels": allow_new_levels}
    if yhat is not None:
        if model is not None or y is None or yrep is not None:
            raise TypeError("Give either a model, or y= with yhat=.")
        return pd.DataFrame([_measures(*_paired(y, yhat))])
    if not isinstance(model, Mapping):
        return pd.DataFrame([_measures_in_time_order(point_predictions(model, data, scale, **arguments))])
    if not model:
        raise BayevalError("goodness_of_fit was given an empty dict. Give it one model or more.")
    results = _on_shared_rows(points_in_one_unit(model, data, scale, **arguments))
    return pd.DataFrame(map(_measures_in_time_order, results.values()), pd.Index(results, name="model"))


def _measures_in_time_order(points: ScoredRows) -> dict[str, float]:
    if points.saw_own_effects:
        warn_of_own_effects()
    dates = points.design.time_order(points.used.selected) if points.design else None
    order = slice(None) if dates is None else np.argsort(dates.to_numpy(), kind="stable")
    return _measures(points.y[order], points.mean[order])


def _paired(y: Any, yhat: Any) -> tuple[Floats, Floats]:
    observed, predicted = read_outcome(y, labels=False)[0], read_outcome(yhat, "yhat", labels=False)[0]
    if len(observed) != len(predicted):
        raise BayevalError(
            f"y has shape {observed.shape} and yhat has shape {predicted.shape}. "
            "Give one prediction for each value of y."
        )
    pairs = observed.to_frame("y")
    both_labelled = isinstance(y, pd.Series) and isinstance(yhat, pd.Series)
    pairs["yhat"] = (
        UsedRows.all_of(pairs).values(predicted, "yhat", complete=False) if both_labelled else predicted
    ).to_numpy()
    y, yhat = pairs[complete_rows(pairs, ["y", "yhat"])].to_numpy().T
    return y, yhat


def _measures(y: Floats, mean: Floats) -> dict[str, float]:
    def ratio(top: SupportsFloat, bottom: SupportsFloat) -> float:
        return float(top) / float(bottom) if bottom else np.nan

    errors = np.abs(y - mean)
    mae, rmse = float(errors.mean()), float(np.sqrt(np.mean(errors**2)))
    return {
        "MAE": mae,
        "MASE": ratio(mae * (len(y) - 1), np.abs(np.diff(y)).sum()),
        "MAPE": float(np.mean(errors / np.abs(y))) if y.all() else np.nan,
        "RMSE": rmse,
        "NRMSE": ratio(rmse, np.ptp(y)),
        "CVRMSE": ratio(rmse, y.mean()),
        "R2": 1 - ratio(rmse**2, y.var() if np.ptp(y) else 0.0),
    }
