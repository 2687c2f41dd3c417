"""How well the predictive mean alone fits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, SupportsFloat

import numpy as np
import pandas as pd

from bayeval.data.missing import complete_rows
from bayeval.data.row_values import UsedRows
from bayeval.evaluation.row_statistics import predictive_means
from bayeval.evaluation.scored import HeldOut, score_rows
from bayeval.fitting.fit import Fit
from bayeval.fitting.maximum_likelihood import LeastSquares
from bayeval.model.design import Design
from bayeval.prediction.from_arrays import read_outcome
from bayeval.prediction.from_fit import observed_outcome, requested_transform
from bayeval.prediction.matrices import GroupChoice
from bayeval.prediction.resolve import AnyModel, resolve, rows_of
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError

PointModel = AnyModel | LeastSquares | HeldOut


@dataclass(frozen=True)
class PointPredictions:
    y: Floats
    mean: Floats
    label: str
    used: UsedRows


def point_predictions(
    model: PointModel | None, data: Any = None, scale: str | None = None, **arrays: Any
) -> PointPredictions:
    if isinstance(model, HeldOut):
        scored = score_rows(model, data, scale=scale)
        return PointPredictions(scored.observed.y, scored.columns["mean"], scored.observed.label, scored.used)
    if isinstance(model, LeastSquares):
        outcome = model.fit.model.design.outcome
        (rows, used), undo = rows_of(model.fit, data), requested_transform(outcome, scale or "model")
        observed, mean = observed_outcome(outcome, rows.y, undo), model.predict(rows)
        return PointPredictions(
            observed.y, undo.mean(mean, np.array(model.sigma)) if undo else mean, observed.label, used
        )
    resolved = resolve(model, data, scale=scale, **arrays)
    source = resolved.predictions
    return PointPredictions(source.observed.y, predictive_means(source), source.observed.label, resolved.used)


def _design_of(model: object) -> Design | None:
    fit = model.fit if isinstance(model, LeastSquares) else model
    return fit.model.design if isinstance(fit, Fit) else model.design if isinstance(model, HeldOut) else None


def on_one_scale(models: Sequence[Any], scale: str | None) -> list[tuple[Any, str | None]]:
    """Each model with the scale to ask it for. Those of `log(y)` and of `y` can only meet in the data's units."""
    transforms = [design.outcome.transform if (design := _design_of(model)) else None for model in models]
    if scale is None and len(set(transforms)) > 1:
        return [(model, "original" if transform else None) for model, transform in zip(models, transforms, strict=True)]
    return [(model, scale) for model in models]


def goodness_of_fit(
    model: PointModel | Mapping[str, PointModel] | None = None,
    data: Any = None,
    *,
    y: Any = None,
    yhat: Any = None,
    yrep: Any = None,
    scale: str | None = None,
    re_form: GroupChoice = None,
) -> pd.DataFrame:
    """Seven measures of the predictive mean, a row a model: `MAE`, `MASE`, `MAPE`, `RMSE`, `NRMSE`, `CVRMSE`, `R2`.

    `MAE` is a *mean* here. `MASE` divides it by the mean absolute change between consecutive rows, in date order for a
    weekday model. `MAPE` is a fraction. `NRMSE` is RMSE over the range of y, and `CVRMSE` over its mean. A measure
    that would divide by zero, as MAPE does if y has zeros, is NaN.

    Args:
        model: A fit, a `least_squares` twin, a model from elsewhere, a cross-validation, or a dict of them.
        data: The rows to score; each model's own by default.
        y: With `yhat` or `yrep`, in place of `model`: the observed outcome.
        yhat: One prediction a row.
        yrep: `(draws, rows)` simulations, whose mean is scored.
        scale: `"original"` scores a transformed outcome in the data's units, and `"model"` as it is modelled. The
            default is `"model"`, unless the models in a dict transform it differently.
        re_form: As in `posterior_predict`.
    """
    if isinstance(model, Mapping):
        if not model:
            raise BayevalError("goodness_of_fit was given an empty dict. Give it one model or more.")
        tables = [
            goodness_of_fit(one, data, y=y, yhat=yhat, yrep=yrep, scale=own, re_form=re_form)
            for one, own in on_one_scale(list(model.values()), scale)
        ]
        return pd.concat(tables).set_axis(pd.Index(model, name="model"))
    if yhat is not None:
        if model is not None or y is None or yrep is not None:
            raise TypeError("Give either a model, or y= with yhat=.")
        return pd.DataFrame([_measures(*_paired(y, yhat))])
    points = point_predictions(model, data, scale, y=y, yrep=yrep, re_form=re_form)
    design = _design_of(model)
    dates = design.time_order(points.used.selected) if design else None
    order = slice(None) if dates is None else np.argsort(dates.to_numpy(), kind="stable")
    return pd.DataFrame([_measures(points.y[order], points.mean[order])])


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
