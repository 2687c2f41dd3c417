"""Gathering what the report is written from: predictions in and out of sample, a baseline, and residuals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.data.frames import as_frame
from bayeval.data.row_values import UsedRows
from bayeval.engines.dispatch import sample
from bayeval.engines.settings import Sampling
from bayeval.evaluation.calibration import pit_values
from bayeval.evaluation.cross_validation import Subject, join_folds, rows_on_prior, time_order
from bayeval.evaluation.fold_runs import run_folds
from bayeval.evaluation.fold_workers import Refitter, SharedDesign, sampler_troubles
from bayeval.evaluation.folds import kfold_plan, periods_of
from bayeval.evaluation.row_statistics import Intervals
from bayeval.evaluation.scored import HeldOut, ScoredRows, score_resolved, score_rows
from bayeval.fitting.fit import Fit
from bayeval.fitting.recipes import Regression
from bayeval.model import syntax
from bayeval.model.design import Rows
from bayeval.model.formula_design import FormulaDesign
from bayeval.model.priors import DEFAULT, decov
from bayeval.model.specification import Model
from bayeval.prediction.external import ExternalModel
from bayeval.prediction.from_fit import FitPredictions
from bayeval.prediction.resolve import AnyModel, Resolved, fingerprints, is_own_data, rows_of
from bayeval.support.arrays import Bools, Floats, Ints
from bayeval.support.errors import BayevalError
from bayeval.support.randomness import random_stream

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
    refit_troubles: Sequence[str] = ()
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
        return HeldOut(self.judged, self.method)


@dataclass(frozen=True)
class _OutOfSample:
    model: ScoredRows
    baseline: ScoredRows
    method: str
    troubles: list[str]
    on_prior: Bools


def gather(model: object, data: Any, order: Any, allow_new_levels: bool) -> Evidence:
    if isinstance(model, Fit):
        evidence = _from_fit(model, data, allow_new_levels)
    elif isinstance(model, ExternalModel):
        evidence = _from_elsewhere(model.described_by(data))
    else:
        raise TypeError(
            f"evaluate takes a Fit, or a model from be.from_arviz or be.from_cmdstanpy, not {type(model).__name__}."
        )
    return replace(evidence, order=time_order(evidence.judged.used, evidence.judged.design, order))


def _from_fit(fit: Fit, data: Any, allow_new_levels: bool) -> Evidence:
    if fit.model.prior_only:
        raise BayevalError("evaluate needs a posterior, and this fit has prior_PD=True. Check priors with be.pp_check.")
    if fit.nobs < _FEWEST_ROWS:
        raise BayevalError(f"evaluate needs at least {_FEWEST_ROWS} rows, and the fit has {fit.nobs}.")
    rows, used = rows_of(fit, data if data is None else as_frame(data).copy(), allow_new_levels=allow_new_levels)
    if is_own_data(fit, rows):  # `data` may bring them in another order, or with columns that a loaded fit lacks
        found = _cross_validated(fit, None if data is None else used.copy())
    else:
        _refuse_fitted_rows(fit, rows)
        found = _on_new_rows(fit, rows, used)
    aside = found.on_prior if (~found.on_prior).sum() >= _FEWEST_ROWS else np.zeros(len(rows), dtype=bool)
    held_out, baseline = (replace(scored, used=used).only(~aside) for scored in (found.model, found.baseline))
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
        method=found.method,
        pit=held_out.columns["pit"],
        predictors=numeric,
        factors={name: labels.codes for name, labels in rows.factors.items()},
        refit_troubles=found.troubles,
        set_aside=int(aside.sum()),
    )


def _cross_validated(fit: Fit, frame: pd.DataFrame | None) -> _OutOfSample:
    subject = Subject.of_fit(fit, frame, Intervals())
    plan = kfold_plan(subject.used, min(10, len(subject.used)), None, None, None, None)
    simplest = _intercept_only(fit, subject.used.selected)
    worker = Refitter(SharedDesign(simplest), _baseline_sampling(fit), Intervals(), "model", (0, fit.resolved_seed))
    folds, baseline_folds = run_folds(subject.worker, plan), run_folds(worker, plan)
    return _OutOfSample(
        model=join_folds(subject, plan, folds),
        baseline=join_folds(replace(subject, model=simplest), plan, baseline_folds),
        method=f"{plan.count}-fold cross-validation",
        troubles=[*sampler_troubles(folds, "fold"), *sampler_troubles(baseline_folds, "the baseline's fold")],
        on_prior=rows_on_prior(plan, folds),
    )


def _on_new_rows(fit: Fit, rows: Rows, used: UsedRows) -> _OutOfSample:
    simplest = _intercept_only(fit, fit.used.selected)
    draws = sample(simplest, _baseline_sampling(fit), random_stream(fit.resolved_seed))
    simplest_rows = simplest.design.encode(used.selected, "data", outcome=True)
    sources = (
        FitPredictions(fit.model.design, fit.posterior, rows, fit.resolved_seed, fitted_to=fit.model),
        FitPredictions(simplest.design, draws, simplest_rows, fit.resolved_seed, fitted_to=simplest),
    )
    model, baseline = (
        score_resolved(Resolved(source, used, False, source.design), Intervals(), scores=True) for source in sources
    )
    troubles = [f"In the baseline: {trouble}" for trouble in draws.health.troubles]
    return _OutOfSample(model, baseline, "new data", troubles, np.zeros(len(rows), dtype=bool))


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


def _intercept_only(fit: Fit, frame: pd.DataFrame) -> Model:
    design = fit.model.design
    formula = (
        design.baseline_formula if isinstance(design, FormulaDesign) else f"{syntax.source(design.outcome.node)} ~ 1"
    )
    recipe = Regression(formula, fit.family, DEFAULT, DEFAULT, DEFAULT, decov(), prior_PD=False)
    return recipe.build(frame, design.outcome)[0]


def _baseline_sampling(fit: Fit) -> Sampling:
    return replace(fit.sampling, engine="auto", chains=4, iter=2000)


def _from_elsewhere(model: ExternalModel) -> Evidence:
    in_sample = score_rows(model, None, scores=True)
    pit, _, how = pit_values(model)
    return Evidence(model, in_sample, None, None, how, pit, {PREDICTION: in_sample.columns["mean"]}, {})
