"""Threads for array work, and the progress bar for work that takes seconds."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import numpy as np

from bayeval.support.process_settings import single_threaded_blas, warning_filters_kept

__all__ = [
    "WorkerGroup",
    "free_cores",
    "map_in_threads",
    "progress",
    "progress_hidden",
    "single_threaded_blas",
    "stop_if_cancelled",
    "warning_filters_kept",
]

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_THREADS = 8  # beyond this the interpreter lock, not arithmetic, sets the pace
_PROGRESS_DELAY_SECONDS = 2.0
_this_thread = threading.local()
_progress_is_hidden = ContextVar("progress_is_hidden", default=False)


def free_cores() -> int:
    """The cores that this thread may fill: one inside a worker, whose siblings have the others."""
    if _is_worker():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class WorkerGroup:
    """The threads of one call. Only the main thread hears Ctrl-C, so it cancels the others through this."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._working = 0
        self.cancelled = False

    def __reduce__(self) -> tuple[type["WorkerGroup"], tuple[()]]:
        return WorkerGroup, ()  # another process is stopped by whoever started it

    def __enter__(self) -> "WorkerGroup":
        return self

    def __exit__(self, *error: object) -> None:
        """Wait until every worker has cleaned up after itself."""
        with self._changed:
            self.cancelled = True
            self._changed.wait_for(lambda: self._working == 0)

    def run(self, work: Callable[[Task], Result], task: Task) -> Result:
        outer = getattr(_this_thread, "group", None)
        with self._changed:
            self._working += 1
        try:
            _this_thread.group = self
            stop_if_cancelled()
            return work(task)
        finally:
            _this_thread.group = outer
            with self._changed:
                self._working -= 1
                self._changed.notify_all()


def _is_worker() -> bool:
    return getattr(_this_thread, "group", None) is not None


def stop_if_cancelled() -> None:
    """Long work in a worker calls this now and then."""
    if _is_worker() and _this_thread.group.cancelled:
        raise CancelledError


def _awaited(future: Future[Result]) -> Result:
    """In short waits, since a Ctrl-C that the system hands to another thread does not wake an endless one."""
    while not future.done() and wait([future], timeout=0.2).not_done:
        stop_if_cancelled()
    return future.result()


def map_in_threads(work: Callable[[Task], Result], tasks: Sequence[Task], cores: int | None = None) -> Iterator[Result]:
    """Yield `work(task)` in order. Only a few tasks run ahead, so memory stays flat and Ctrl-C is prompt."""
    # Once glibc has freed one large block it reuses small ones, where it would fault in fresh pages for each task.
    np.empty(30_000_000, dtype=np.uint8)
    threads = min(cores or free_cores(), _MOST_THREADS, len(tasks))
    if threads <= 1:
        for task in tasks:
            stop_if_cancelled()
            yield work(task)
        return
    pending: deque[Future[Result]] = deque()
    with single_threaded_blas(), ThreadPoolExecutor(threads) as pool, WorkerGroup() as group:
        for task in tasks:
            pending.append(pool.submit(group.run, work, task))
            if len(pending) > 2 * threads:
                yield _awaited(pending.popleft())
        while pending:
            yield _awaited(pending.popleft())


@contextmanager
def progress_hidden(hidden: bool) -> Iterator[None]:
    """For this thread alone."""
    token = _progress_is_hidden.set(hidden)
    try:
        yield
    finally:
        _progress_is_hidden.reset(token)


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[], object]]:
    """Gives a function to call at each step.

    The bar appears after two seconds, in a terminal or notebook, and clears itself. Without `total` it is a clock.
    """
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if _is_worker() or _progress_is_hidden.get() or not is_watched:
        yield lambda: None
        return
    from tqdm import tqdm

    layout = None if total else "{desc}: {elapsed}"
    with tqdm(desc=description, total=total, delay=_PROGRESS_DELAY_SECONDS, leave=False, bar_format=layout) as bar:
        yield bar.update
