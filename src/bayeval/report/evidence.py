"""Gathering what the report is written from: residuals, how rows hang together, and scores in and out of sample."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.columns import Labels
from bayeval.data.frames import as_frame
from bayeval.data.row_values import UsedRows
from bayeval.evaluation.calibration import pit_values
from bayeval.evaluation.cross_validation import CrossValidation
from bayeval.evaluation.dependence import Independent
from bayeval.evaluation.row_statistics import Intervals
from bayeval.evaluation.scored import ScoredRows, score_resolved, score_rows
from bayeval.fitting.fit import Fit
from bayeval.fitting.updating import update
from bayeval.model.design import Rows
from bayeval.prediction.external import ExternalModel
from bayeval.prediction.from_fit import FitPredictions
from bayeval.prediction.resolve import AnyModel, Resolved, fingerprints, is_own_data, observations, rows_of
from bayeval.report import baselines, residuals
from bayeval.report.held_out import CrossValidated, Scheme, cross_validate, dependence_of, schemes_for
from bayeval.report.model_facts import natural_scale, numbers_of, weekday_column
from bayeval.report.residuals import Residuals, Totals
from bayeval.report.structure import Clusters, Ordering, Structure, read_clusters, read_ordering
from bayeval.support.arguments import one_of
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError

_FEWEST_ROWS = 3
_FOLDS = 10
_CELLS_IN_SAMPLE, _FEWEST_DRAWS_IN_SAMPLE = 800_000, 400


@dataclass(frozen=True)
class Request:
    """The arguments of `evaluate` that say what to gather."""

    order: Any = None
    group: Any = None
    scale: str | None = None
    allow_new_levels: bool = False


@dataclass(frozen=True)
class Evidence:
    model: AnyModel | None  # None for the cross-validation of a function
    used: UsedRows  # the rows that the checks are of
    residuals: Residuals
    structure: Structure
    described: ScoredRows  # those rows, out of sample where all of them were held out
    method: str  # how the judged rows were predicted
    scale: str = "model"
    totals: Totals | None = None
    numbers: dict[str, Floats] = field(default_factory=dict)  # the model's variables
    factors: dict[str, Labels] = field(default_factory=dict)
    in_sample: ScoredRows | None = None
    out_of_sample: ScoredRows | None = None
    baseline: baselines.Baseline | None = None  # scored as `out_of_sample` is
    refit_troubles: Sequence[str] = ()
    set_aside: int = 0  # rows with a level that their fold never saw, whose predictions only show the prior
    folds_flatter: bool = False  # they were given, and ignore a dependence that was found

    @property
    def fit(self) -> Fit | None:
        return self.model if isinstance(self.model, Fit) else None

    @property
    def judged(self) -> ScoredRows:
        return self.out_of_sample or self.described


def gather(model: object, data: Any, request: Request) -> Evidence:
    if request.scale is not None:
        one_of("scale", request.scale, ("model", "original"))
    if isinstance(model, Fit):
        return _from_fit(model, data, request)
    if isinstance(model, CrossValidation):
        return _from_cross_validation(model, data, request)
    if isinstance(model, ExternalModel):
        return _from_elsewhere(model.described_by(data), request)
    raise TypeError(
        "evaluate takes a Fit, a cross-validation, or a model from be.from_arviz or be.from_cmdstanpy, "
        f"not {type(model).__name__}."
    )


def with_observations(fit: Fit, caller: str) -> Fit:
    """The fit on the rows that can be scored."""
    if fit.model.prior_only:
        raise BayevalError(
            f"{caller} needs a posterior, and this fit has prior_PD=True. Check priors with be.pp_check."
        )
    if fit.nobs < _FEWEST_ROWS:
        raise BayevalError(f"{caller} needs at least {_FEWEST_ROWS} rows, and the fit has {fit.nobs}.")
    model, used = observations(fit)
    return replace(fit, model=model, used=used)


def on_fitted_rows(fit: Fit, request: Request) -> Evidence:
    """All that the checks need, with no refit. The scores are in sample."""
    source = _predictions(fit, fit.model.rows, request)
    evidence = _of_predictions(
        fit, source, fit.used, residuals.of_fitted_rows(source), _in_sample(fit, source), request
    )
    return replace(evidence, in_sample=evidence.described)


def _from_fit(fit: Fit, data: Any, request: Request) -> Evidence:
    own = with_observations(fit, "evaluate")
    if data is not None:
        rows, used = rows_of(fit, as_frame(data).copy(), allow_new_levels=request.allow_new_levels)
        if not is_own_data(fit, rows):
            return _on_new_rows(own, rows, used, request)
        own = replace(fit, model=replace(fit.model, rows=rows), used=used)  # in another order, or with more columns
    evidence = on_fitted_rows(own, request)
    found = cross_validate(own, schemes_for(own, evidence.structure, _FOLDS), evidence.scale)
    return replace(_with_held_out(evidence, own, found), model=fit)


def _predictions(fit: Fit, rows: Rows, request: Request) -> FitPredictions:
    scale = request.scale or natural_scale(fit)
    return FitPredictions(fit.model.design, fit.posterior, rows, fit.resolved_seed, scale=scale, fitted_to=fit.model)


def _in_sample(fit: Fit, source: FitPredictions) -> ScoredRows:
    thinned = residuals.thin(source, max(_CELLS_IN_SAMPLE // len(source), _FEWEST_DRAWS_IN_SAMPLE))
    scored = score_resolved(Resolved(thinned, fit.used, True, fit.model.design), Intervals(), scores=True)
    return replace(scored, in_sample=None)  # so that r2 means the same in sample as out of it


def _of_predictions(
    fit: Fit, source: FitPredictions, used: UsedRows, found: Residuals, scored: ScoredRows, request: Request
) -> Evidence:
    ordering = read_ordering(used, source.design, request.order)
    if ordering and request.order is None and weekday_column(fit):
        ordering = replace(ordering, column=weekday_column(fit))
    structure = Structure.of(found, ordering, read_clusters(used, source.design, request.group))
    natural = _predictions(fit, source.rows, Request())
    return Evidence(
        fit,
        used,
        found,
        structure,
        replace(scored, dependence=dependence_of(structure)),
        "in sample",
        source.scale,
        None if source.observed.binary else Totals.of(natural),
        numbers_of(fit, used),
        source.rows.factors,
    )


def _with_held_out(evidence: Evidence, fit: Fit, found: CrossValidated) -> Evidence:
    scheme, aside = found.scheme, found.on_prior
    if (~aside).sum() < _FEWEST_ROWS:
        aside = np.zeros(len(aside), dtype=bool)
    baseline = baselines.in_folds(fit, scheme.plan, evidence.structure.ordering, found.scored.intervals, evidence.scale)
    held_out = found.scored.only(~aside)
    return replace(
        evidence,
        described=held_out if (scheme.plan.fold > 0).all() else evidence.described,
        method=scheme.method,
        out_of_sample=held_out,
        baseline=replace(baseline, scored=replace(baseline.scored, dependence=scheme.dependence).only(~aside)),
        refit_troubles=found.troubles,
        set_aside=int(aside.sum()),
    )


def _on_new_rows(fit: Fit, rows: Rows, used: UsedRows, request: Request) -> Evidence:
    _refuse_fitted_rows(fit, rows)
    source = _predictions(fit, rows, request)
    scored = score_resolved(Resolved(source, used, False, source.design), Intervals(), scores=True)
    evidence = _of_predictions(fit, source, used, residuals.of_new_rows(source), scored, request)
    baseline = baselines.on_new_rows(fit, scored, source.scale)
    return replace(
        evidence,
        method="new data",
        in_sample=_in_sample(fit, _predictions(fit, fit.model.rows, request)),
        out_of_sample=evidence.described,
        baseline=replace(baseline, scored=replace(baseline.scored, dependence=evidence.described.dependence)),
    )


def _refuse_fitted_rows(fit: Fit, rows: Rows) -> None:
    own, given = fingerprints(fit.model.rows), fingerprints(rows)
    if len(np.unique(own)) < 0.99 * len(own):  # rows repeat by chance, so only the index can tell
        own, given = (
            keys ^ pd.util.hash_pandas_object(part.index).to_numpy().view(np.intp)
            for keys, part in ((own, fit.model.rows), (given, rows))
        )
        suspicious = max(0.9 * len(rows), 10)
    elif fit.model.family.discrete:  # the same experiment, run again, repeats an outcome by chance
        suspicious = max(0.9 * len(rows), 10) if _repeats_predictors(fit.model.rows, rows) else 0.1 * len(rows)
    else:
        suspicious = 0.1 * len(rows)
    seen = int(np.isin(given, own).sum())
    if seen > suspicious:
        raise BayevalError(
            f"{seen:,} of the {len(rows):,} rows of data are rows that the model was fitted to, which would flatter "
            "it. Pass only new rows, or leave data out to cross-validate, with by= for a part of the rows."
        )


def _repeats_predictors(fitted: Rows, given: Rows) -> bool:
    """Whether some rows have the predictors of a fitted row and another outcome, as no copy of one would."""
    new, old = (fingerprints(replace(rows, y=np.zeros(len(rows)))) for rows in (given, fitted))
    return bool((np.isin(new, old) & ~np.isin(fingerprints(given), fingerprints(fitted))).any())


def _from_cross_validation(cv: CrossValidation, data: Any, request: Request) -> Evidence:
    scored, plan = cv.rows_as_run(data, None, request.scale, []), cv.plan
    method = plan.question.partition(":")[0]
    order = plan.order if request.order is None else request.order
    group = plan.group if request.group is None else request.group
    if cv.fit is None:
        return _from_function(cv, method, order, group)
    fit = cv.fit if scored.used.frame is cv.fit.used.frame else update(cv.fit, data=scored.used.as_given)
    fit = with_observations(fit, "evaluate")
    evidence = on_fitted_rows(fit, Request(order, group, cv.scale))
    dependence = scored.dependence if scored.dependence != Independent() else dependence_of(evidence.structure)
    found = CrossValidated(
        Scheme(plan, method, dependence), replace(scored, dependence=dependence), np.zeros(len(scored), dtype=bool)
    )
    return replace(_with_held_out(evidence, fit, found), folds_flatter=_flatters(cv, evidence.structure))


def _from_function(cv: CrossValidation, method: str, order: Any, group: Any) -> Evidence:
    scored, tested = cv.scored, cv.plan.fold > 0
    if np.shape(order) == tested.shape:
        order = pd.Series(order)[tested]
    ordering, clusters = read_ordering(scored.used, None, order), read_clusters(scored.used, None, group)
    evidence = _of_pit(None, scored, scored.columns["pit"], method, ordering, clusters)
    return replace(evidence, out_of_sample=evidence.described, folds_flatter=_flatters(cv, evidence.structure))


def _flatters(cv: CrossValidation, structure: Structure) -> bool:
    return bool(structure.streaks) and cv.plan.periods is None and cv.plan.clusters is None


def _from_elsewhere(model: ExternalModel, request: Request) -> Evidence:
    scored = score_rows(model, None, scores=True, scale=request.scale)
    pit, _, how = pit_values(model)
    ordering, clusters = (
        read_ordering(scored.used, None, request.order),
        read_clusters(scored.used, None, request.group),
    )
    evidence = _of_pit(model, scored, pit, how, ordering, clusters)
    totals = None if scored.observed.binary else Totals.of(model.predictions)
    return replace(evidence, in_sample=evidence.described, totals=totals)


def _of_pit(
    model: AnyModel | None,
    scored: ScoredRows,
    pit: Floats,
    method: str,
    ordering: Ordering | None,
    clusters: Clusters | None,
) -> Evidence:
    """Where there are predictions and no parameters."""
    if scored.observed.binary:
        found = residuals.of_chances(scored.y, scored.mean, scored.mean, seed=0)
    else:
        found = residuals.of_pit(pit, scored.mean)
    structure = Structure.of(found, ordering, clusters)
    if scored.dependence == Independent():
        scored = replace(scored, dependence=dependence_of(structure))
    return Evidence(model, scored.used, found, structure, scored, method)
