"""Gathering what the report is written from: predictions in and out of sample, a baseline, and residuals."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeval.evaluation.calibration import pit_values
from bayeval.evaluation.cross_validation import cv_kfold, time_order
from bayeval.evaluation.folds import periods_of
from bayeval.evaluation.scored import HeldOut, ScoredRows, score_rows
from bayeval.fitting.calls import stan_glm
from bayeval.fitting.fit import Fit
from bayeval.model import columns, syntax
from bayeval.model.formula_design import FormulaDesign
from bayeval.model.frames import as_frame
from bayeval.predict.external import ExternalModel
from bayeval.predict.resolve import AnyModel, is_own_data, rows_of
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, BayevalWarning

PREDICTION = "the predicted value"
_FEWEST_ROWS = 3


@dataclass(frozen=True)
class Evidence:
    model: AnyModel
    in_sample: ScoredRows
    out_of_sample: ScoredRows | None
    baseline: ScoredRows | None  # an intercept alone, scored as `out_of_sample` is
    method: str  # how the judged rows were predicted
    pit: Floats
    predictors: dict[str, Floats]  # the numeric ones, and the prediction itself
    factors: dict[str, Any]
    order: Any
    refit_warnings: list[str]

    @property
    def judged(self) -> ScoredRows:
        return self.out_of_sample or self.in_sample

    @property
    def residuals(self) -> Floats:
        """Quantile residuals (Dunn and Smyth, 1996): standard normal in any family if the model is right."""
        from scipy.special import ndtri

        return ndtri(np.clip(self.pit, 1e-9, 1 - 1e-9))

    @property
    def periods(self) -> Any:
        return None if self.order is None else periods_of(self.order)

    def as_result(self) -> HeldOut:
        """The judged rows in the form that the plots take."""
        return HeldOut(self.judged, None)


def gather(model: object, data: Any, order: Any) -> Evidence:
    if isinstance(model, Fit):
        evidence = _from_fit(model, data)
    elif isinstance(model, ExternalModel):
        evidence = _from_elsewhere(model.described_by(data))
    else:
        raise TypeError(
            f"evaluate takes a Fit, or a model from be.from_arviz or be.from_cmdstanpy, not {type(model).__name__}."
        )
    design = model.model.design if isinstance(model, Fit) else None
    return replace(evidence, order=time_order(evidence.judged.used, design, order))


def _from_fit(fit: Fit, data: Any) -> Evidence:
    if fit.model.prior_only:
        raise BayevalError("evaluate needs a posterior, and this fit has prior_PD=True. Check priors with be.pp_check.")
    if fit.nobs < _FEWEST_ROWS:
        raise BayevalError(f"evaluate needs at least {_FEWEST_ROWS} rows, and the fit has {fit.nobs}.")
    rows, used = rows_of(fit, data if data is None else as_frame(data).copy())
    own = is_own_data(fit, rows)
    if own:
        fit = replace(fit, used=used)  # `data` may bring columns that a loaded fit lacks
    with warnings.catch_warnings(record=True) as caught:  # they become findings
        warnings.simplefilter("always", BayevalWarning)
        simplest = _intercept_only(fit)
        if own:
            k = min(10, fit.nobs)
            held_out, baseline = (cv_kfold(each, k=k).scored for each in (fit, simplest))
            method = f"{k}-fold cross-validation"
        else:
            held_out, baseline = (score_rows(each, used.copy(), scores=True) for each in (fit, simplest))
            held_out, method = replace(held_out, used=used), "new data"
    frame, design = used.copy(), fit.model.design
    names = design.predictor_columns if isinstance(design, FormulaDesign) else []
    numeric = {name: columns.as_numbers(frame[name]) for name in names if columns.column_kind(frame[name]) == "number"}
    if len(names) > 1:
        numeric[PREDICTION] = held_out.columns["mean"]
    factors = {name: labels.codes for name, labels in rows.factors.items()}
    notes = [str(warning.message) for warning in caught if issubclass(warning.category, BayevalWarning)]
    return Evidence(
        fit,
        score_rows(fit, None, scores=True),
        held_out,
        baseline,
        method,
        held_out.columns["pit"],
        numeric,
        factors,
        None,
        notes,
    )


def _intercept_only(fit: Fit) -> Fit:
    design = fit.model.design
    formula = (
        design.baseline_formula if isinstance(design, FormulaDesign) else f"{syntax.source(design.outcome.node)} ~ 1"
    )
    return stan_glm(formula, fit.data[design.columns], fit.family, seed=fit.entropy)


def _from_elsewhere(model: ExternalModel) -> Evidence:
    in_sample = score_rows(model, None, scores=True)
    pit, _, how = pit_values(model)
    return Evidence(model, in_sample, None, None, how, pit, {PREDICTION: in_sample.columns["mean"]}, {}, None, [])
