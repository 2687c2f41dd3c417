"""Scoring a fit on rows that it has not seen, in folds that suit the way that its rows depend on each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeval.evaluation.cross_validation import Subject, join_folds, rows_on_prior
from bayeval.evaluation.dependence import Clustered, Dependence, Independent, Serial
from bayeval.evaluation.fold_runs import run_folds
from bayeval.evaluation.fold_workers import sampler_troubles
from bayeval.evaluation.folds import Plan, kfold_plan, rolling_plan
from bayeval.evaluation.row_statistics import Intervals
from bayeval.evaluation.scored import ScoredRows
from bayeval.fitting.fit import Fit
from bayeval.report.significance import Partition
from bayeval.report.structure import Structure
from bayeval.support.arrays import Bools, Ints
from bayeval.support.errors import BayevalError, EngineError

_FEWEST_GROUPS = 5  # to hold out, or to take a standard error from
_BLOCKS = 10


@dataclass(frozen=True)
class Scheme:
    plan: Plan
    method: str
    dependence: Dependence  # of the tested rows

    @property
    def is_rolling(self) -> bool:
        return self.plan.periods is not None


@dataclass(frozen=True)
class CrossValidated:
    scheme: Scheme
    scored: ScoredRows
    on_prior: Bools  # the tested rows with a level that their fold never saw
    troubles: Sequence[str] = ()


def dependence_of(structure: Structure) -> Dependence:
    """For the standard errors of all rows."""
    ordering, clusters = structure.ordering, structure.clusters
    if clusters and len(clusters.groups) >= _FEWEST_GROUPS:
        matter = clusters.are_stated or clusters.groups in structure.alike or structure.streaks
        if matter and structure.common not in structure.streaks:
            return Clustered(clusters.groups.codes)
    if ordering and structure.streaks:
        return Serial(ordering.periods.codes, _blocks(ordering.periods, _BLOCKS))
    groups = next((groups for groups in structure.alike if len(groups) >= _FEWEST_GROUPS), None)
    return Clustered(groups.codes) if groups else Independent()


def schemes_for(fit: Fit, structure: Structure, k: int) -> list[Scheme]:
    """The one that suits the rows, then what to fall back on if it cannot run."""
    ordering, clusters, dependence = structure.ordering, structure.clusters, dependence_of(structure)
    if ordering and (structure.streaks or fit.model.design.has_time_terms):
        rolling = rolling_plan(ordering.order, None, -(-len(ordering.periods) // (2 * k)), None)
        codes = _blocks(ordering.periods, k)
        blocks = Plan(codes + 1, "blocks of time")
        return [
            Scheme(rolling, f"{rolling.count} rolling folds over {ordering.name}", rolling.dependence),
            Scheme(blocks, f"{blocks.count} blocks of {ordering.name}", Serial(ordering.periods.codes, codes)),
        ]
    if clusters and clusters.are_stated and _can_hold_out(fit, clusters.groups, clusters.columns):
        plan = kfold_plan(fit.used, min(k, len(clusters.groups)), clusters.groups.codes, None, None, None)
        return [Scheme(plan, f"{plan.count} folds of whole groups of {clusters.name}", plan.dependence)]
    plan = kfold_plan(fit.used, min(k, len(fit.used)), None, None, None, None)
    return [Scheme(plan, f"{plan.count}-fold cross-validation", dependence)]


def _blocks(periods: Partition, count: int) -> Ints:
    return periods.codes * min(count, len(periods)) // len(periods)


def _can_hold_out(fit: Fit, groups: Partition, columns: tuple[str, ...]) -> bool:
    """Not if each has a coefficient of its own, which could then never be learnt."""
    if len(groups) < _FEWEST_GROUPS or (len(columns) == 1 and columns[0] in fit.model.design.predictor_columns):
        return False
    factors = fit.model.rows.factors.values()
    return not any(
        len(np.unique(labels.codes * len(groups) + groups.codes)) == len(labels.levels) for labels in factors
    )


def cross_validate(fit: Fit, schemes: Sequence[Scheme], scale: str) -> CrossValidated:
    """By the first of `schemes` that can run."""
    scheme, *others = schemes
    subject = Subject.of_fit(fit, None, Intervals(), scale, backtest=scheme.is_rolling)
    try:
        folds = run_folds(subject.worker, scheme.plan)
    except BayevalError as error:
        if isinstance(error, EngineError) or not others:
            raise
        return cross_validate(fit, others, scale)
    scored = replace(join_folds(subject, scheme.plan, folds), dependence=scheme.dependence)
    return CrossValidated(scheme, scored, rows_on_prior(scheme.plan, folds), sampler_troubles(folds, "fold"))
