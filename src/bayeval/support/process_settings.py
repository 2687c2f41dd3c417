"""Settings of the whole process that a call changes while it runs, and leaves as it found them."""

import functools
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController


@functools.lru_cache(maxsize=1)
def _native_pools(modules_loaded: int) -> Any:
    """The search for libraries is slow, so it is repeated only after an import, which may have loaded another BLAS."""
    return ThreadpoolController()


class _BlasLimit:
    """One thread at a time sets the limit and lifts it, since threadpoolctl lets no other thread lift it.

    A call that overlaps with that thread's shares its limit, and sets none of its own to put back out of turn.
    """

    def __init__(self) -> None:
        self._turn = threading.RLock()
        self._owner: int | None = None
        self._limits: list[Any] = []

    @contextmanager
    def held(self) -> Iterator[None]:
        with ExitStack() as undo:
            if self._turn.acquire(blocking=False):
                undo.callback(self._turn.release)
                self._owner = threading.get_ident()
                limit = undo.enter_context(_native_pools(len(sys.modules)).limit(limits=1, user_api="blas"))
                self._limits.append(limit)
                undo.callback(self._limits.remove, limit)
            yield

    def after_fork(self) -> None:
        if self._owner != threading.get_ident():
            self._turn = threading.RLock()
            while self._limits:
                self._limits.pop().restore_original_limits()


class _KeptFilters:
    """The first of several overlapping calls notes the warning filters, and the last to finish puts them back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: list[int] = []  # a thread's id for each open block
        self._undo = ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        thread = threading.get_ident()
        with self._lock:
            if not self._holders:
                self._undo.enter_context(warnings.catch_warnings())
            self._holders.append(thread)
        try:
            yield
        finally:
            with self._lock:
                self._holders.remove(thread)
                self._undo_if_free()

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        self._holders = [thread for thread in self._holders if thread == threading.get_ident()]
        self._undo_if_free()

    def _undo_if_free(self) -> None:
        if not self._holders:
            self._undo.close()


_blas_limit, _kept_filters = _BlasLimit(), _KeptFilters()
if hasattr(os, "register_at_fork"):  # a forked child has none of the other threads, whose blocks would never end
    os.register_at_fork(after_in_child=_blas_limit.after_fork)
    os.register_at_fork(after_in_child=_kept_filters.after_fork)


def single_threaded_blas() -> AbstractContextManager[None]:
    """BLAS threads slow small products down, and compete with ours. It covers the libraries loaded by now."""
    return _blas_limit.held()


def warning_filters_kept() -> AbstractContextManager[None]:
    """For running a user's function. Libraries edit the filters and put them back, which goes wrong in threads."""
    return _kept_filters.held()
