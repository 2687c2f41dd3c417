"""Waiting for child processes so that Ctrl-C leaves none behind."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from bayeval.support.workers import awaited, progress

Result = TypeVar("Result")


def supervised(work: Callable[[], Result], marker: str, description: str) -> Result:
    """Run `work`. If the wait is interrupted, kill the children that have `marker` in their command, and theirs.

    cmdstanpy by itself would wait for the running chains, and then start the queued ones.
    """
    with ThreadPoolExecutor(1) as pool, progress(description) as tick:
        future = pool.submit(work)
        try:
            return awaited(future, tick)
        finally:
            while not future.done():
                _kill_children(marker)
                wait([future], timeout=0.02)


def _kill_children(marker: str) -> None:
    import psutil

    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            if any(marker in part for part in child.cmdline()):
                for process in [child, *child.children(recursive=True)]:
                    with contextlib.suppress(psutil.Error):
                        process.kill()
