"""What a model must beat: an intercept alone or, for a series with a season, the same time in the last one."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayeval.engines.dispatch import sample
from bayeval.engines.rough import roughly
from bayeval.evaluation.cross_validation import Subject, join_folds
from bayeval.evaluation.fold_runs import run_folds
from bayeval.evaluation.fold_workers import FunctionCaller, Refitter, SharedDesign
from bayeval.evaluation.folds import Plan
from bayeval.evaluation.row_statistics import Intervals
from bayeval.evaluation.scored import ScoredRows, score_resolved
from bayeval.fitting.fit import Fit
from bayeval.fitting.recipes import Regression
from bayeval.model import syntax
from bayeval.model.formula_design import FormulaDesign
from bayeval.model.priors import DEFAULT, decov
from bayeval.model.specification import Model
from bayeval.prediction.from_fit import FitPredictions, observed_outcome, requested_transform
from bayeval.prediction.resolve import Resolved
from bayeval.report.significance import Partition
from bayeval.report.structure import Cycle, Ordering
from bayeval.support.arrays import Floats
from bayeval.support.randomness import random_stream

_NO_PREDICTORS = "a baseline with no predictors"
_NAIVE_QUANTILES = (np.arange(500) + 0.5) / 500
_CLEAR_SEASON = 3.5  # as a normal score
_USUAL_CYCLES = (4, 7, 12, 24)  # tried where the order is whole numbers


@dataclass(frozen=True)
class Baseline:
    name: str
    scored: ScoredRows


def in_folds(fit: Fit, plan: Plan, ordering: Ordering | None, intervals: Intervals, scale: str) -> Baseline:
    outcome = fit.model.design.outcome
    y = observed_outcome(outcome, fit.model.rows.y, requested_transform(outcome, scale)).y
    is_amount = not (outcome.family.has_trials or outcome.family.support.has_classes)
    if ordering and plan.periods is not None and is_amount and (cycle := _season(y, ordering)):
        frame = pd.DataFrame({"y": y, "period": ordering.periods.codes, "place": cycle.places.codes})
        subject = Subject("", FunctionCaller(_seasonal_naive, frame, frame.y, (), intervals), fit.used, intervals)
        name = f"a seasonal naive baseline (the last value of the same {cycle.name})"
    else:
        model = _intercept_only(fit)
        worker = Refitter(SharedDesign(model), roughly(fit.sampling), intervals, scale, (0, fit.resolved_seed))
        subject, name = Subject("", worker, fit.used, intervals, scale, model), _NO_PREDICTORS
    return Baseline(name, join_folds(subject, plan, run_folds(subject.worker, plan)))


def on_new_rows(fit: Fit, judged: ScoredRows, scale: str) -> Baseline:
    model = _intercept_only(fit)
    draws = sample(model, roughly(fit.sampling), random_stream(fit.resolved_seed))
    rows = model.design.encode(judged.used.selected, "data", outcome=True)
    source = FitPredictions(model.design, draws, rows, fit.resolved_seed, scale=scale, fitted_to=model)
    resolved = Resolved(source, judged.used, False, model.design)
    return Baseline(_NO_PREDICTORS, score_resolved(resolved, judged.intervals, scores=True))


def _intercept_only(fit: Fit) -> Model:
    design = fit.model.design
    formula = (
        design.baseline_formula if isinstance(design, FormulaDesign) else f"{syntax.source(design.outcome.node)} ~ 1"
    )
    recipe = Regression(formula, fit.family, DEFAULT, DEFAULT, DEFAULT, decov(), prior_PD=False)
    return replace(recipe, link=fit.model.family.link.name).build(fit.used.selected, design.outcome)[0]


def _season(y: Floats, ordering: Ordering) -> Cycle | None:
    """Of a single series, where its steps clearly depend on their place in a cycle that it goes round four times."""
    if len(ordering.periods) < len(y):
        return None
    cycles = [ordering.cycle] if ordering.cycle else []
    if pd.api.types.is_integer_dtype(ordering.times.dtype):
        times = ordering.times.to_numpy(dtype=np.intp)
        cycles = [Cycle(f"place in a cycle of {length}", Partition(times % length)) for length in _USUAL_CYCLES]
    in_order = np.argsort(ordering.periods.codes)

    def clarity(cycle: Cycle) -> float:
        return float(Partition(cycle.places.codes[in_order[1:]]).score(np.diff(y[in_order])))

    best = max((cycle for cycle in cycles if 2 <= len(cycle.places) <= len(y) / 4), key=clarity, default=None)
    return best if best and clarity(best) > _CLEAR_SEASON else None


def _seasonal_naive(train: pd.DataFrame, test: pd.DataFrame) -> Floats:
    """The last value at the same place in the cycle, give or take its past errors that many cycles ahead."""
    train = train.sort_values("period")
    history = train.groupby("place").y
    last = history.last().reindex(test.place).fillna(train.y.iloc[-1]).to_numpy()
    ahead = np.minimum(test.groupby("place").period.rank().to_numpy(dtype=np.intp), max(history.size().max() // 2, 1))
    draws = np.empty((len(_NAIVE_QUANTILES), len(test)))
    for cycles in np.unique(ahead):
        errors, rows = history.diff(cycles).dropna().to_numpy(), ahead == cycles
        draws[:, rows] = last[rows] + np.quantile(np.r_[errors, -errors, 0.0], _NAIVE_QUANTILES)[:, None]
    return draws
