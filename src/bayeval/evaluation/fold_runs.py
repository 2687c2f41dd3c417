"""Running a worker over every fold of a plan. All folds and refits come through here."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bayeval.evaluation.fold_workers import FoldResult, FoldWorker
from bayeval.evaluation.folds import Plan
from bayeval.support.errors import BayevalError, shown
from bayeval.support.workers import WorkerGroup, map_in_threads, progress, single_threaded_blas, warning_filters_kept


def run_folds(worker: FoldWorker, plan: Plan, n_jobs: int | None = None) -> list[FoldResult]:
    """On our own threads, unless the user asks for joblib, which is slow to import."""
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise BayevalError(f"n_jobs must be a number of workers, or -1 for one a core, not {shown(n_jobs)}.")
    work, numbers = partial(_run_fold, worker, plan), range(1, plan.count + 1)
    surroundings = single_threaded_blas() if worker.is_thread_safe else warning_filters_kept()
    with surroundings, progress("Folds", plan.count) as fold_done:
        if n_jobs is not None or _joblib_is_configured():
            return _on_joblib(work, numbers, n_jobs, worker.is_thread_safe, fold_done)
        results = []
        for result in map_in_threads(work, numbers, None if worker.gains_from_threads else 1):
            results.append(result)
            fold_done()
        return results


def _run_fold(worker: FoldWorker, plan: Plan, number: int) -> FoldResult:
    try:
        return worker(number, *plan.split(number))
    except Exception as error:
        raise plan.failure(number, error) from error


def _joblib_is_configured() -> bool:
    if "joblib" not in sys.modules:
        return False
    backend, n_jobs = sys.modules["joblib"].parallel.get_active_backend()
    return n_jobs is not None or type(backend).__name__ != "LokyBackend"


def _on_joblib(
    work: Callable[[int], FoldResult],
    numbers: Sequence[int],
    n_jobs: int | None,
    prefer_threads: bool,
    fold_done: Callable[[], object],
) -> list[FoldResult]:
    import joblib

    class Parallel(joblib.Parallel):  # type: ignore[misc]
        """Not every backend can yield results as they come, but each calls this method."""

        n_shown = 0

        def print_progress(self) -> None:
            super().print_progress()
            while self.n_shown < self.n_completed_tasks:
                self.n_shown += 1
                fold_done()

    n_jobs = n_jobs or joblib.parallel.get_active_backend()[1]  # preferring threads would reset a configured number
    with WorkerGroup() as workers:
        parallel = Parallel(n_jobs, prefer="threads" if prefer_threads else None)
        return list(parallel(joblib.delayed(workers.run)(work, number) for number in numbers))
