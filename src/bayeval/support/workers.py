"""Threads for array work, and the progress bar for work that takes seconds."""

import functools
import os
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_THREADS = 8  # beyond this the interpreter lock, not arithmetic, sets the pace
_PROGRESS_DELAY_SECONDS = 2.0
_this_thread = threading.local()


def free_cores() -> int:
    """The cores that this thread may fill: one inside a worker, whose siblings have the others."""
    if _is_worker():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Crew:
    """The threads of one call. Only the main thread hears Ctrl-C, so it passes the word on through this."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._working = 0
        self._restore = ExitStack()
        self.dismissed = False

    def __reduce__(self) -> tuple[type["Crew"], tuple[()]]:
        return Crew, ()  # another process is stopped by whoever started it

    def __enter__(self) -> "Crew":
        if threading.current_thread() is threading.main_thread():
            # Libraries edit the warning filters and put them back, which in threads can leave all warnings silenced.
            self._restore.enter_context(warnings.catch_warnings())
        return self

    def __exit__(self, *error: object) -> None:
        """Wait until every worker has cleaned up after itself."""
        with self._restore, self._changed:
            self.dismissed = True
            self._changed.wait_for(lambda: self._working == 0)

    def run(self, work: Callable[[Task], Result], task: Task) -> Result:
        before = getattr(_this_thread, "crew", None)
        with self._changed:
            self._working += 1
        try:
            _this_thread.crew = self
            stop_if_dismissed()
            return work(task)
        finally:
            _this_thread.crew = before
            with self._changed:
                self._working -= 1
                self._changed.notify_all()


def _is_worker() -> bool:
    return getattr(_this_thread, "crew", None) is not None


def stop_if_dismissed() -> None:
    """Long work in a worker calls this now and then."""
    if _is_worker() and _this_thread.crew.dismissed:
        raise CancelledError


@functools.cache
def _native_pools() -> Any:
    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS threads slow small products down, and compete with ours."""
    if _is_worker():  # the limit is process-wide, and whoever started us set it
        yield
        return
    with _native_pools().limit(limits=1, user_api="blas"):
        yield


def awaited(future: Future[Result], while_waiting: Callable[[], object] = lambda: None) -> Result:
    """In short waits, since a Ctrl-C that the system hands to another thread does not wake an endless one."""
    while not future.done() and wait([future], timeout=0.2).not_done:
        stop_if_dismissed()
        while_waiting()
    return future.result()


def map_in_threads(work: Callable[[Task], Result], tasks: Sequence[Task], cores: int | None = None) -> Iterator[Result]:
    """Yield `work(task)` in order. Only a few tasks run ahead, so memory stays flat and Ctrl-C is prompt."""
    # Once glibc has freed one large block it reuses small ones, where it would fault in fresh pages for each task.
    np.empty(30_000_000, dtype=np.uint8)
    threads = min(cores or free_cores(), _MOST_THREADS, len(tasks))
    if threads <= 1:
        for task in tasks:
            stop_if_dismissed()
            yield work(task)
        return
    pending: deque[Future[Result]] = deque()
    with single_threaded_blas(), ThreadPoolExecutor(threads) as pool, Crew() as crew:
        for task in tasks:
            pending.append(pool.submit(crew.run, work, task))
            if len(pending) > 2 * threads:
                yield awaited(pending.popleft())
        while pending:
            yield awaited(pending.popleft())


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[], object]]:
    """Gives a function to call at each step.

    The bar appears after two seconds, in a terminal or notebook, and clears itself. Without `total` it is a clock.
    """
    if _is_worker() or not ("ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())):
        yield lambda: None
        return
    from tqdm import tqdm

    layout = None if total else "{desc}: {elapsed}"
    with tqdm(desc=description, total=total, delay=_PROGRESS_DELAY_SECONDS, leave=False, bar_format=layout) as bar:
        yield bar.update
