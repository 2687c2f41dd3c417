"""Gathering what the report is written from: predictions in and out of sample, a baseline, and residuals."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.data.frames import as_frame
from bayeval.evaluation.calibration import pit_values
from bayeval.evaluation.cross_validation import cv_kfold, time_order
from bayeval.evaluation.folds import periods_of
from bayeval.evaluation.scored import HeldOut, ScoredRows, score_rows
from bayeval.fitting.calls import stan_glm, update
from bayeval.fitting.fit import Fit
from bayeval.model import syntax
from bayeval.model.design import Rows
from bayeval.model.formula_design import FormulaDesign
from bayeval.model.priors import DEFAULT
from bayeval.prediction.external import ExternalModel
from bayeval.prediction.resolve import AnyModel, fingerprints, is_own_data, rows_of
from bayeval.support.arrays import Floats, Ints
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
    factors: dict[str, Ints]
    order: pd.Series | None = None
    refit_warnings: Sequence[str] = ()
    set_aside: int = 0  # rows with a level that their fold never saw, whose predictions only show the prior

    @property
    def judged(self) -> ScoredRows:
        return self.out_of_sample or self.in_sample

    @property
    def residuals(self) -> Floats:
        """Quantile residuals (Dunn and Smyth, 1996): standard normal in any family if the model is right."""
        from scipy.special import ndtri

        return ndtri(np.clip(self.pit, 1e-9, 1 - 1e-9))

    @cached_property
    def periods(self) -> Ints:
        """Each row's place in time; all 0 without an order."""
        return np.zeros(len(self.pit), dtype=np.intp) if self.order is None else periods_of(self.order)

    def as_result(self) -> HeldOut:
        """The judged rows in the form that the plots take."""
        return HeldOut(self.judged, None, "model", 0.5, stable=True)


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
    own, simplest, aside = is_own_data(fit, rows), _intercept_only(fit), np.zeros(len(rows), dtype=bool)
    with warnings.catch_warnings(record=True) as caught:  # they become findings
        warnings.simplefilter("always", BayevalWarning)
        warnings.filterwarnings("ignore", "The level")  # those rows are set aside
        if own:  # `data` may bring them in another order, or with columns that a loaded fit lacks
            k, given = min(10, fit.nobs), None if data is None else used.copy()
            cv, baseline = cv_kfold(fit, given, k), cv_kfold(simplest, given, k).scored
            held_out, method = cv.scored, f"{k}-fold cross-validation"
            aside = cv.on_prior if (~cv.on_prior).sum() >= _FEWEST_ROWS else aside
        else:
            _refuse_fitted_rows(fit, rows)
            held_out, baseline = (score_rows(each, used.copy(), scores=True) for each in (fit, simplest))
            method = "new data"
    held_out, baseline = (replace(scored, used=used).only(~aside) for scored in (held_out, baseline))
    rows, frame, design = rows.take(np.flatnonzero(~aside)), held_out.used.copy(), fit.model.design
    names = design.predictor_columns if isinstance(design, FormulaDesign) else []
    numeric = {name: columns.as_numbers(frame[name]) for name in names if columns.column_kind(frame[name]) == "number"}
    if len(names) > 1:  # from all rows and without group effects: the held-out prediction is correlated with its error
        numeric[PREDICTION] = rows.x @ fit.posterior.coefficients.mean(axis=1) + rows.offset
    return Evidence(
        model=fit,
        in_sample=score_rows(fit, None, scores=True),
        out_of_sample=held_out,
        baseline=baseline,
        method=method,
        pit=held_out.columns["pit"],
        predictors=numeric,
        factors={name: labels.codes for name, labels in rows.factors.items()},
        refit_warnings=[str(warning.message) for warning in caught if warning.category is BayevalWarning],
        set_aside=int(aside.sum()),
    )


def _refuse_fitted_rows(fit: Fit, rows: Rows) -> None:
    own, given = fingerprints(fit.model.rows), fingerprints(rows)
    if len(np.unique(own)) < 0.99 * len(own):  # rows repeat by chance, so only the index can tell
        own, given = (
            keys ^ pd.util.hash_pandas_object(part.index).to_numpy().view(np.intp)
            for keys, part in ((own, fit.model.rows), (given, rows))
        )
        suspicious = max(0.9 * len(rows), 10)
    else:
        suspicious = 0.1 * len(rows)
    seen = int(np.isin(given, own).sum())
    if seen > suspicious:
        raise BayevalError(
            f"{seen:,} of the {len(rows):,} rows of data are rows that the model was fitted to, which would flatter "
            "it. Pass only new rows, or leave data out to cross-validate, with by= for a part of the rows."
        )


def _intercept_only(fit: Fit) -> Fit:
    design = fit.model.design
    if not isinstance(design, FormulaDesign):
        return stan_glm(f"{syntax.source(design.outcome.node)} ~ 1", fit.data, seed=fit.resolved_seed)
    defaults = dict.fromkeys(("prior", "prior_intercept", "prior_aux"), DEFAULT)
    sampling = {"engine": "auto", "chains": 4, "iter": 2000, "seed": fit.resolved_seed}
    return update(fit, design.baseline_formula, data=fit.data, **defaults, **sampling)


def _from_elsewhere(model: ExternalModel) -> Evidence:
    in_sample = score_rows(model, None, scores=True)
    pit, _, how = pit_values(model)
    return Evidence(model, in_sample, None, None, how, pit, {PREDICTION: in_sample.columns["mean"]}, {})
