"""Threads, and the settings of the process that they share."""

import multiprocessing
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from helpers import run_python
from threadpoolctl import threadpool_info, threadpool_limits

from bayeval.support.workers import map_in_threads, single_threaded_blas, stop_if_cancelled, warning_filters_kept


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    """Set from a thread that then ends, since threadpoolctl ignores all others while the one that set a limit lives."""
    with ThreadPoolExecutor(1) as pool:
        limit = pool.submit(threadpool_limits, 2, "blas").result()
    assert blas_threads() == {2}
    yield
    with limit:
        pass


@pytest.fixture
def threads():
    """Two threads, each of which runs what it is given and waits for more."""
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        yield [lambda *call, pool=pool: pool.submit(*call).result() for pool in (first, second)]


@pytest.mark.parametrize("leaving", [(0, 1), (1, 0)])
def test_overlapping_calls_leave_the_blas_threads(two_blas_threads, threads, leaving):
    blocks = [ExitStack(), ExitStack()]
    for thread, block in zip(threads, blocks, strict=True):
        thread(block.enter_context, single_threaded_blas())
    assert blas_threads() == {1}
    for number in leaving:
        threads[number](blocks[number].close)
    assert blas_threads() == {2}


def test_overlapping_calls_leave_the_warning_filters(threads):
    before, blocks = list(warnings.filters), [ExitStack(), ExitStack()]
    for thread, block in zip(threads, blocks, strict=True):
        thread(block.enter_context, warning_filters_kept())
        thread(block.enter_context, warnings.catch_warnings(action="ignore"))
    for thread, block in zip(threads, blocks, strict=True):
        thread(block.close)
    assert warnings.filters == before


def blas_during_and_after():
    with single_threaded_blas():
        during = blas_threads()
    return during, blas_threads()


def test_a_fork_does_not_inherit_another_threads_limit(two_blas_threads, threads):
    block = ExitStack()
    threads[0](block.enter_context, single_threaded_blas())
    with multiprocessing.get_context("fork").Pool(1) as pool:
        in_child = pool.apply_async(blas_during_and_after).get(timeout=60)
    threads[0](block.close)
    assert (in_child, blas_threads()) == (({1}, {2}), {2})


def test_a_blas_that_is_loaded_later_is_limited_too():
    code = """
        from threadpoolctl import threadpool_info
        from bayeval.support.workers import single_threaded_blas

        with single_threaded_blas():
            import scipy.linalg
            with single_threaded_blas():
                print({pool["num_threads"] for pool in threadpool_info()})
        print(len({pool["num_threads"] for pool in threadpool_info()}))
    """
    assert run_python(code, OPENBLAS_NUM_THREADS=2) == "{1}\n1\n"


def test_tasks_run_at_once_and_come_back_in_order():
    both_running = threading.Barrier(2, timeout=60)

    def work(task):
        both_running.wait()
        return task, threading.get_ident()

    tasks, workers = zip(*map_in_threads(work, range(10), cores=2), strict=True)
    assert tasks == tuple(range(10))
    assert len(set(workers)) == 2


def test_one_failure_stops_the_other_tasks(two_blas_threads):
    both_running, finished = threading.Barrier(2, timeout=60), []

    def work(task):
        both_running.wait()
        if task == 0:
            raise ZeroDivisionError
        for _ in range(3000):
            stop_if_cancelled()
            time.sleep(0.01)
        finished.append(task)

    before = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        list(map_in_threads(work, range(2), cores=2))
    assert (finished, threading.active_count(), blas_threads()) == ([], before, {2})
