"""Cross-validation: by random, grouped or given folds, or rolling forward in time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.frames import as_frame
from bayeval.data.missing import complete_rows
from bayeval.data.row_values import UsedRows
from bayeval.evaluation.fold_runs import run_folds
from bayeval.evaluation.fold_workers import (
    FoldResult,
    FoldWorker,
    FunctionCaller,
    Refitter,
    RelearntDesign,
    SharedDesign,
    Splitter,
    level_troubles,
    sampler_troubles,
)
from bayeval.evaluation.folds import Plan, kfold_plan, rolling_plan
from bayeval.evaluation.row_statistics import Intervals, concatenate
from bayeval.evaluation.scored import HeldOut, ScoredRows, join_observed, take_observed
from bayeval.evaluation.summaries import (
    accuracy_rates,
    confusion_counts,
    is_covered,
    require_classes,
    summarise_predictions,
)
from bayeval.evaluation.tail_densities import tail_troubles
from bayeval.evaluation.time_guards import refuse_time_terms
from bayeval.fitting.fit import Fit, refit_sampling
from bayeval.model.design import Design
from bayeval.model.specification import Model
from bayeval.prediction.from_arrays import read_outcome
from bayeval.prediction.from_fit import observed_outcome, requested_transform
from bayeval.prediction.resolve import observations
from bayeval.support.arguments import flag, optional_seed, probability
from bayeval.support.arrays import Bools, Ints
from bayeval.support.display import Printable, Section, to_precision
from bayeval.support.errors import BayevalError, shown, warn

Predictor = Callable[[pd.DataFrame, pd.DataFrame], Any]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CrossValidation(HeldOut, Printable):
    """Out-of-fold results. `scores`, `prediction_summary`, `loo_compare` and the calibration plots take it."""

    plan: Plan
    fold_summaries: tuple[dict[str, float], ...]
    fit: Fit | None = None  # what was cross-validated, unless it was a function

    @property
    def folds(self) -> pd.DataFrame:
        """A row a fold: `fold`, from 1, then the summary's columns."""
        return pd.DataFrame([{"fold": number} | row for number, row in enumerate(self.fold_summaries, start=1)])

    @property
    def cv(self) -> pd.DataFrame:
        """One row: the plain mean over folds, skipping rates that are NaN."""
        return pd.DataFrame(self.fold_summaries).mean().to_frame().T

    @property
    def pointwise(self) -> pd.DataFrame:
        """A row for each tested row, in data order: `fold`, the columns of `prediction_table`, and the row's scores.

        A backtest has `horizon` too: how many periods ahead the row was, from 1.
        """
        table = self.scored.table()
        if self.scored.horizons is not None:
            table.insert(0, "horizon", self.scored.horizons)
        table.insert(0, "fold", self.scored.folds)
        return table

    @property
    def elpd(self) -> float | None:
        """The sum of out-of-fold log predictive densities; `None` for a function, which has no density."""
        return float(self.scored.columns["elpd"].sum()) if "elpd" in self.scored.columns else None

    @property
    def se(self) -> float | None:
        """The standard error of `elpd`. It allows for groups that were held out whole, and for a backtest's streaks."""
        return None if self.elpd is None else self.scored.dependence.total(self.scored.columns["elpd"])[1]

    def _sections(self) -> list[Section]:
        sections: list[Section] = [f"Cross-validation on {self.plan.question}", self.folds, "Mean over folds", self.cv]
        if self.elpd is not None and self.se is not None:
            sections.append(f"elpd {to_precision(self.elpd, self.se)} (se {to_precision(self.se, self.se)})")
        return sections + [f"Warning: {text}" for text in tail_troubles(self.scored.used.index, self.scored.unreliable)]


def cv_kfold(
    model: Fit | Predictor,
    data: Any = None,
    k: int = 10,
    *,
    group: Any = None,
    strata: Any = None,
    folds: Any = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    y: str | None = None,
    cutoff: float = 0.5,
    prob_inner: float = 0.5,
    prob_outer: float = 0.95,
    stable: bool = True,
    scale: str = "model",
) -> CrossValidation:
    """Refit without each fold in turn and summarise the predictions for it.

    The predictors' levels, centres and sds are fixed once from all rows, so a stated prior means the same in every
    fold. Whatever comes from the outcome comes from the training rows alone.

    Args:
        model: A fit, or a function `(train, test) -> yrep` that returns `(draws, test rows)` simulations.
        data: The rows to cross-validate on; a fit's own by default.
        k: The number of folds.
        group: A column whose groups are held out whole, and predicted as new.
        strata: A column whose levels are spread evenly over the folds.
        folds: Your own folds, as a column or a label a row. They are numbered in the labels' order.
        seed: Chooses other folds. Without it, any two models of the same rows get the same ones.
        n_jobs: joblib's number of workers. By default a fit's folds use all cores where that is quicker, and a
            function's run one by one. Results do not depend on it.
        y: For a function, the outcome's column.
        cutoff: As in `classification_summary`, whose columns a binary outcome gets.
        prob_inner: As in `prediction_summary`, like `prob_outer`, `stable` and `scale`.
    """
    subject = Subject.of(model, data, y, Intervals.checked(prob_inner, prob_outer), scale, seed)
    plan = kfold_plan(subject.used, k, group, strata, folds, optional_seed(seed))
    if folds is None and _splits_time_at_random(subject, plan):
        refuse_time_terms(subject.design, "Random folds")
    if group is not None and subject.model is not None:
        _refuse_group_as_predictor(subject.model, group, plan)
    return _run(subject, plan, n_jobs, cutoff, stable)


def cv_rolling(
    model: Fit | Predictor,
    data: Any = None,
    *,
    order: Any = None,
    initial: int | None = None,
    horizon: int | None = None,
    step: int | None = None,
    total: bool = False,
    seed: int | None = None,
    n_jobs: int | None = None,
    y: str | None = None,
    cutoff: float = 0.5,
    prob_inner: float = 0.5,
    prob_outer: float = 0.95,
    stable: bool = True,
    scale: str = "model",
) -> CrossValidation:
    """Train on the past and test on what comes next, with a window that grows. Use it where errors are autocorrelated.

    Each fold is fitted as a forecast would be: levels, knots, centres and sds come from its training rows alone, and
    what a forecast would refuse, such as a new level, is an error. Sizes count distinct values of `order`, so tied
    rows stay together. The last fold may be shorter.

    Args:
        model: As in `cv_kfold`, like `data` and the arguments from `n_jobs` on.
        order: The column of dates or numbers; by default the model's own time column, or a DatetimeIndex.
        initial: The periods in the first training window; half by default.
        horizon: The periods tested in each fold; a tenth of the rest by default.
        step: How far each window moves on: `horizon` by default, and never less.
        total: Adds `total_within_50` and `total_within_95`: whether the intervals of the sum of a fold's rows, in the
            data's units, hold the true sum. Each draw that a function returns must then be one path.
        seed: Changes the refits' randomness.
    """
    intervals = Intervals.checked(prob_inner, prob_outer)
    subject = Subject.of(model, data, y, intervals, scale, seed, backtest=True, total=flag("total", total))
    times = time_order(subject.used, subject.design, order)
    if times is None:
        raise BayevalError("cv_rolling needs order=, the column of dates or numbers that puts the rows in time order.")
    return _run(subject, rolling_plan(times, initial, horizon, step), n_jobs, cutoff, stable)


def prediction_summary_cv(model: Fit | Predictor, data: Any = None, k: int = 10, **options: Any) -> CrossValidation:
    """The book's name for `cv_kfold`, whose arguments it takes."""
    return cv_kfold(model, data, k, **options)


def classification_summary_cv(model: Fit | Predictor, data: Any = None, k: int = 10, **options: Any) -> CrossValidation:
    """The book's name for `cv_kfold` on a binary or ordinal outcome. It takes the same arguments."""
    if isinstance(model, Fit):
        observed = observed_outcome(model.model.design.outcome, model.model.rows.y, None)
        require_classes(observed, has_cutoff="cutoff" in options)
    result = cv_kfold(model, data, k, **options)
    require_classes(result.scored.observed)
    return result


def time_order(used: UsedRows, design: Design | None, order: Any) -> pd.Series | None:
    if order is not None:
        return used.values(order, "order")
    dates = design.time_order(used.selected) if design else None
    if dates is None and isinstance(used.index, pd.DatetimeIndex | pd.PeriodIndex):
        return used.values(used.index.to_series(name=used.index.name or "the index").array, "the index")
    return dates


@dataclass(frozen=True)
class Subject:
    """What is being cross-validated, and on which rows."""

    name: str
    worker: FoldWorker
    used: UsedRows
    intervals: Intervals
    scale: str = "model"
    model: Model | None = None
    fit: Fit | None = None

    @property
    def design(self) -> Design | None:
        return self.model.design if self.model else None

    @classmethod
    def of(
        cls,
        model: object,
        data: Any,
        y: str | None,
        intervals: Intervals,
        scale: str,
        seed: int | None,
        *,
        backtest: bool = False,
        total: bool = False,
    ) -> Subject:
        frame = None if data is None else as_frame(data).copy()
        if isinstance(model, Fit):
            if y is not None:
                raise BayevalError("y= is for a function. A fit takes its outcome from its formula.")
            return cls.of_fit(model, frame, intervals, scale, seed, backtest=backtest, total=total)
        if not callable(model):
            raise TypeError(
                "Cross-validation refits, so it needs a Fit or a function (train, test) -> yrep, "
                f"not {type(model).__name__}. "
                "For a model fitted elsewhere, wrap its fitting in such a function, or use be.loo."
            )
        if frame is None or not isinstance(y, str) or scale != "model":
            raise BayevalError(
                "To cross-validate a function, pass data= and y=, the name of the outcome's column, and no scale=."
            )
        used = UsedRows(frame, complete_rows(frame, [y]))
        rows = used.selected
        worker = FunctionCaller(model, rows, *read_outcome(rows[y]), intervals, total)
        return cls(getattr(model, "__name__", "function"), worker, used, intervals)

    @classmethod
    def of_fit(
        cls,
        fit: Fit,
        frame: pd.DataFrame | None,
        intervals: Intervals,
        scale: str = "model",
        seed: int | None = None,
        *,
        backtest: bool = False,
        total: bool = False,
    ) -> Subject:
        outcome = fit.model.design.outcome
        requested_transform(outcome, scale)
        if frame is None:
            model, used = observations(fit)
        else:
            model, used = fit.recipe.build_on(frame, outcome)
        split: Splitter = SharedDesign(model)
        if backtest:
            split = RelearntDesign(fit.recipe, model.design.outcome, used.selected[model.design.columns])
        # Not the fit's resolved seed: an unseeded fit would then give other results each time that it is made.
        seeds = (optional_seed(seed) or 0, fit.sampling.seed or 0)
        worker = Refitter(split, refit_sampling(fit), intervals, scale, seeds, total)
        return cls(fit.formula, worker, used, intervals, scale, model, fit)


def _splits_time_at_random(subject: Subject, plan: Plan) -> bool:
    """Groups that run side by side, such as stores, do not. Groups that are stretches of time do."""
    if plan.clusters is None or subject.design is None or subject.design.timeline is None:
        return True
    timeline = subject.design.timeline
    periods = timeline.periods(subject.used.selected[timeline.column])
    return bool(pd.Series(plan.clusters).groupby(periods).nunique().max() == 1)


def _refuse_group_as_predictor(model: Model, group: Any, plan: Plan) -> None:
    names = group if isinstance(group, list) and len(group) == 1 else [getattr(group, "name", group)]
    fixed = set(model.design.predictor_columns) - set(model.design.series_columns)
    predictors = [name for name in names if isinstance(name, str) and name in fixed]
    for name, labels in model.rows.factors.items():
        assert plan.clusters is not None
        pairs = np.unique(labels.codes * (plan.clusters.max() + 1) + plan.clusters)
        if len(pairs) == len(labels.levels) == plan.clusters.max() + 1:
            predictors.append(name)
    if predictors:
        raise BayevalError(
            f"group= holds out whole levels of {shown(predictors[0])}, which is itself a predictor, so their "
            f"coefficients could never be learnt. Model it as (1 | {predictors[0]}) with be.stan_glmer, "
            "or leave group= out."
        )


def _run(subject: Subject, plan: Plan, n_jobs: int | None, cutoff: float, stable: bool) -> CrossValidation:
    cutoff, stable = probability("cutoff", cutoff, ends=True), flag("stable", stable)
    results = run_folds(subject.worker, plan, n_jobs)
    scored = join_folds(subject, plan, results)
    troubles = [
        *level_troubles(results, "fold"),
        *sampler_troubles(results, "fold"),
        *tail_troubles(scored.used.index, scored.unreliable),
    ]
    if troubles:
        warn(" ".join(troubles))

    def summary(result: FoldResult) -> dict[str, float]:
        observed = scored.observed
        found = {} if observed.binary else summarise_predictions(result.columns, subject.intervals, stable)
        if observed.binary or observed.ordinal:
            found |= accuracy_rates(confusion_counts(result.columns, observed, cutoff), observed)
        if result.total is not None:
            found |= {
                f"total_within_{name}": is_covered(result.total, name).mean() for name in scored.intervals.by_name
            }
        return found

    summaries = tuple(map(summary, results))
    return CrossValidation(
        scored, subject.name, subject.scale, cutoff, stable, plan=plan, fold_summaries=summaries, fit=subject.fit
    )


def join_folds(subject: Subject, plan: Plan, results: Sequence[FoldResult]) -> ScoredRows:
    """The tested rows, in the order of the data."""
    tested, order = plan.fold > 0, _data_order(plan)
    columns = concatenate([result.columns for result in results])
    return ScoredRows(
        {name: column[order] for name, column in columns.items()},
        take_observed(join_observed([result.observed for result in results]), order),
        subject.used.only(tested),
        subject.design,
        subject.intervals,
        plan.dependence,
        folds=plan.fold[tested],
        horizons=plan.horizons,
        unreliable=np.concatenate([result.unreliable for result in results])[order],
    )


def rows_on_prior(plan: Plan, results: Sequence[FoldResult]) -> Bools:
    """The tested rows with a level that their fold's training rows lack."""
    return np.concatenate([result.on_prior for result in results])[_data_order(plan)]


def _data_order(plan: Plan) -> Ints:
    return np.argsort(np.argsort(plan.fold[plan.fold > 0], kind="stable"))
