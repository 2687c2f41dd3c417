"""Running chains: signals, failures, forks, threads and what Stan's files say."""

import dataclasses
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from child_processes import command_of, descendants, is_running, start, wait_for
from helpers import run_python
from numpy.testing import assert_array_equal

import bayeval as be
from bayeval.engines.stan import runner
from bayeval.engines.stan.chain_files import read_chain
from bayeval.engines.stan.processes import Workspace

pytestmark = pytest.mark.stan

STAN_FIT = "be.stan_glm('rides ~ temp_feel', be.datasets.bikeshare(), engine='stan', seed=1{})"
SLOW = (
    "be.stan_glm('weekend ~ temp_feel', "
    "pd.concat([be.datasets.bikeshare()] * 50).assign(temp_feel=np.arange(36550)), 'binomial', engine='stan'"
)
SLOW_FOLDS = (
    f"be.cv_kfold(dataclasses.replace(fit := {SLOW}, iter=8), sampling=dataclasses.replace(fit.sampling, "
    f"iter=10**5)), n_jobs={{}})"
)


def chains_of(process, argument="method=sample"):
    return [child for child in descendants(process) if argument in command_of(child)]


def stan_mean(seed):
    return be.stan_glm("rides ~ temp_feel", be.datasets.bikeshare(), engine="stan", seed=seed).draws.sigma.mean()


@pytest.fixture(scope="module", autouse=True)
def _compiled():
    stan_mean(1)
    be.stan_glm("weekend ~ temp_feel", be.datasets.bikeshare(), "binomial", engine="stan", seed=1)


@pytest.mark.parametrize(
    "call", [f"{SLOW}, iter=10**5)", SLOW_FOLDS.format(None), SLOW_FOLDS.format(2)], ids=["fit", "folds", "joblib"]
)
def test_ctrl_c_leaves_no_process_or_file(tmp_path, call):
    process = start(
        f"""
        import dataclasses, glob, psutil, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            {call}
        except KeyboardInterrupt:
            print("left:", psutil.Process().children(recursive=True), glob.glob("{tmp_path}/*"))
        """,
        TMPDIR=tmp_path,
    )
    wait_for(lambda: chains_of(process, "num_samples=50000"), process)
    process.send_signal(signal.SIGINT)  # to Python alone, as some notebooks do
    assert "left: [] []" in process.communicate(timeout=60)[0]
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_as_a_program_starts_leaves_no_process(tmp_path, monkeypatch):
    started = []

    class Interrupted(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self)
            raise KeyboardInterrupt

    with Workspace(tmp_path, "chains") as workspace:
        monkeypatch.setattr(subprocess, "Popen", Interrupted)
        with pytest.raises(KeyboardInterrupt):
            workspace.run([[sys.executable, "-c", "import time; time.sleep(60)"]], os.environ, "Waiting")
    is_left = psutil.pid_exists(started[0].pid)
    started[0].wait()
    assert not is_left


@pytest.mark.parametrize(
    ("send", "number", "call"),
    [
        (os.kill, signal.SIGTERM, f"{SLOW}, iter=10**5)"),
        (os.killpg, signal.SIGTERM, SLOW_FOLDS.format(None)),
        (os.kill, signal.SIGKILL, f"threading.Thread(target=lambda: {SLOW}, iter=10**5)).start()"),
    ],
    ids=["term", "term to the group", "kill in a thread"],
)
def test_a_terminated_python_leaves_no_process_or_file(tmp_path, send, number, call):
    process = start(f"import dataclasses, threading; {call}", TMPDIR=tmp_path)
    wait_for(lambda: chains_of(process, "num_samples=50000"), process)
    started = descendants(process)
    send(process.pid, number)
    process.communicate(timeout=60)
    assert process.returncode == -number
    assert list(tmp_path.iterdir()) == []
    wait_for(lambda: not any(map(is_running, started)))


def test_a_chain_that_dies_is_an_error_not_fewer_draws():
    process = start(STAN_FIT.format(", chains=2, iter=400_000"))
    wait_for(lambda: chains_of(process, "id=2"), process)[0].kill()
    assert "EngineError: A Stan chain stopped before it finished" in process.communicate()[0]


def test_a_full_disk_while_sampling_is_named(tmp_path):
    process = start(
        f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)); {STAN_FIT.format('')}",
        TMPDIR=tmp_path,
    )
    assert f"the disk that holds {tmp_path} may be full" in process.communicate()[0]
    assert list(tmp_path.iterdir()) == []


def test_stan_logs_nothing_even_with_logging_on():
    assert run_python(f"import logging; logging.basicConfig(level=logging.INFO); {STAN_FIT.format('')}") == ""


def test_fits_in_threads_leave_the_process_as_it_was():
    def state():
        loggers = [logging.getLogger(), logging.getLogger("cmdstanpy")]
        handling = [(list(logger.handlers), list(logger.filters), logger.level) for logger in loggers]
        return list(warnings.filters), dict(os.environ), handling, signal.getsignal(signal.SIGTERM)

    before = state()
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(stan_mean, [1, 1, 1]))) == 1
    assert state() == before


def test_stan_runs_in_a_forked_worker():
    expected = stan_mean(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(stan_mean, [1]).get(timeout=60) == expected


def test_divergences_are_counted_before_thinning(fit, monkeypatch):
    """Thinning every third transition of one seeded run must find the divergences of keeping them all."""
    jobs, run = [], runner._run
    monkeypatch.setattr(runner, "_run", lambda job, *rest: jobs.append(job) or run(job, *rest))
    be.stan_glm("weekend ~ casual_rides", be.datasets.bikeshare(), "binomial", engine="stan", seed=1)

    def reckless(thin):
        sampling = dataclasses.replace(fit.sampling, iter=1200 // thin, adapt_delta=0.1)
        return run(jobs[0], runner.Tuning(100, thin=thin), sampling, np.random.default_rng(1))

    whole, thinned = reckless(1), reckless(3)
    assert thinned.divergences == whole.divergences == whole.divergent.sum() > 0
    assert_array_equal(thinned.divergent, whole.divergent.reshape(-1, 3).any(axis=1))
    for name, values in whole.variables.items():
        assert_array_equal(thinned.variables[name], values[2::3])


def test_a_file_cut_inside_its_last_number_is_refused(tmp_path):
    text = "# settings\nlp__,treedepth__,divergent__,b.1,b.2,bb\n# adapted\n-1,2,0,1.5,inf,7\n-2,3,1,2.5,nan,0.125\n"
    (tmp_path / "chain.csv").write_text(text)
    chain = read_chain(tmp_path / "chain.csv", ["b", "absent"], draws=2, thin=1)
    assert_array_equal(chain.variables["b"], [[1.5, np.inf], [2.5, np.nan]])
    assert chain.variables["absent"].shape == (2, 0)
    (tmp_path / "chain.csv").write_text(text[:-2])
    with pytest.raises(OSError, match="1 of 2 draws"):
        read_chain(tmp_path / "chain.csv", ["b"], draws=2, thin=1)
