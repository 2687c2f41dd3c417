"""What is done for one fold, by a fit or by a user's function, and running that over all folds."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from bayeval.engines.dispatch import sample
from bayeval.engines.health import Health
from bayeval.engines.settings import Sampling
from bayeval.evaluation.folds import Plan
from bayeval.evaluation.row_statistics import Columns, Intervals, row_statistics
from bayeval.model.specification import Model
from bayeval.prediction.blocks import Observed
from bayeval.prediction.from_arrays import ArrayPredictions, read_draws
from bayeval.prediction.from_fit import FitPredictions
from bayeval.support.arrays import Bools, Ints
from bayeval.support.errors import BayevalError, listing, shown, warn
from bayeval.support.randomness import random_stream
from bayeval.support.workers import Crew, map_in_threads, progress, single_threaded_blas


@dataclass(frozen=True)
class FoldResult:
    columns: Columns
    observed: Observed
    on_prior: Bools  # the rows with a level that no training row has
    health: Health | None = None
    untrained: list[str] = field(default_factory=list)  # those levels


class FoldWorker(Protocol):
    def __call__(self, number: int, train: Ints, test: Ints) -> FoldResult: ...


@dataclass(frozen=True)
class Refitter:
    """It holds numbers only, so a worker on another machine gets none of the user's other columns."""

    model: Model
    sampling: Sampling
    intervals: Intervals
    scale: str
    seeds: tuple[int, ...]

    def __call__(self, number: int, train: Ints, test: Ints) -> FoldResult:
        model, rows = self.model.on_rows(train), self.model.rows.take(test)
        unseen = {name: ~np.isin(labels.codes, model.rows.factors[name].codes) for name, labels in rows.factors.items()}
        untrained = [
            f"{shown(level)} of {name}" for name in unseen for level in rows.factors[name].levels_of(unseen[name])
        ]
        on_prior = np.any([np.zeros(len(rows), dtype=bool), *unseen.values()], axis=0)
        rng = random_stream(*self.seeds, number)
        try:
            posterior = sample(model, self.sampling, rng)
        except BayevalError as error:
            if untrained and model.coefficient_priors.is_flat.any():
                raise BayevalError(
                    f"No training row has the level {listing(untrained, quoted=False)}. {error}"
                ) from error
            raise
        source = FitPredictions(model.design, posterior, rows, int(rng.integers(2**63)), scale=self.scale)
        return FoldResult(
            row_statistics(source, self.intervals, scores=True), source.observed, on_prior, posterior.health, untrained
        )


@dataclass(frozen=True)
class FunctionCaller:
    function: Callable[[pd.DataFrame, pd.DataFrame], Any]
    frame: pd.DataFrame
    y: pd.Series
    classes: tuple[str, ...]
    intervals: Intervals

    def __call__(self, number: int, train: Ints, test: Ints) -> FoldResult:
        yrep = self.function(self.frame.iloc[train].copy(), self.frame.iloc[test].copy())
        source = ArrayPredictions(self.y.iloc[test], self.classes, read_draws(yrep, "yrep", len(test)), None)
        source.seed = number
        return FoldResult(
            row_statistics(source, self.intervals, scores=True), source.observed, np.zeros(len(test), dtype=bool)
        )


@dataclass(frozen=True)
class _NamedFailures:
    worker: FoldWorker
    plan: Plan

    def __call__(self, number: int) -> FoldResult:
        try:
            return self.worker(number, *self.plan.split(number))
        except Exception as error:
            raise self.plan.failure(number, error) from error


def run_folds(worker: FoldWorker, plan: Plan, n_jobs: int | None) -> list[FoldResult]:
    """Through joblib if `n_jobs` or a backend is set. Left to us, refits share the cores as threads."""
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise BayevalError(f"n_jobs must be a number of workers, or -1 for one a core, not {shown(n_jobs)}.")
    work, numbers, refits = _NamedFailures(worker, plan), range(1, plan.count + 1), isinstance(worker, Refitter)
    results = []
    with (
        single_threaded_blas() if refits else nullcontext(),
        Crew() as crew,
        progress("Folds", plan.count) as fold_done,
    ):
        if n_jobs is not None or _joblib_is_configured():
            import joblib

            parallel = joblib.Parallel(n_jobs, prefer="threads" if refits else None, return_as="generator")
            finished = parallel(joblib.delayed(crew.run)(work, number) for number in numbers)
        else:  # a user's function may not be safe in threads
            finished = map_in_threads(work, numbers) if refits else map(work, numbers)
        for result in finished:
            results.append(result)
            fold_done()
    return results


def _joblib_is_configured() -> bool:
    if "joblib" not in sys.modules:
        return False
    backend, n_jobs = sys.modules["joblib"].parallel.get_active_backend()
    return n_jobs is not None or type(backend).__name__ != "LokyBackend"


def warn_about_refits(results: list[FoldResult], noun: str) -> None:
    untrained = list(dict.fromkeys(level for result in results for level in result.untrained))
    if untrained:
        warn(
            f"The level {listing(untrained, quoted=False)} occurs in the test rows of a {noun} and in none of its "
            "training rows, so "
            "there its coefficient rests on its prior and the prediction is vague. Merge rare levels to avoid this."
        )
    troubled = {
        number: result.health for number, result in enumerate(results, 1) if result.health and result.health.troubles
    }
    if troubled:
        warn(
            f"In {noun} {listing(troubled, 10)} of {len(results)}: "
            f"{' '.join(Health.worst(list(troubled.values())).troubles)}"
        )
