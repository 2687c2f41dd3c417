"""The machine around us: no CmdStan, odd paths, other processes, Ctrl-C and failures."""

import os
import shutil
import signal
import subprocess
import time

import psutil
import pytest
from helpers import python_command, run_python

import bayeval as be
from bayeval.engines.stan import compile_cache, programs, toolchain

STAN_FIT = "be.stan_glm('rides ~ temp_feel', be.datasets.bikeshare(), engine='stan', seed=1{})"


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def descendants(process, *names):
    try:
        return [child for child in psutil.Process(process.pid).children(recursive=True) if child.name() in names]
    except psutil.Error:
        return []


def start(code, **environment):
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.Popen(
        python_command(code),
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def test_importing_and_fitting_load_nothing_heavy_and_print_nothing():
    heavy = {"matplotlib", "cmdstanpy", "arviz", "formulaic", "joblib", "scipy"}
    code = f"""
        import sys
        fit = be.stan_glm('rides ~ temp_feel', be.datasets.bikeshare())
        be.cv_kfold(fit)
        print(sorted({heavy!r} & set(sys.modules)))
    """
    assert run_python(code) == "[]\n"


def test_without_cmdstan_numpy_works_offline_and_the_rest_says_what_to_do(tmp_path):
    code = """
        import sys
        sys.addaudithook(lambda event, _: event == "socket.connect" and sys.exit(event))
        rides = be.datasets.bikeshare()
        print(be.stan_glm("weekend ~ casual_rides", rides, "binomial").engine)
        for call, right, engine in ((be.stan_glmer, "(1 | year)", "auto"), (be.stan_glm, "1", "stan")):
            try:
                call("rides ~ " + right, rides, engine=engine)
            except be.EngineError as error:
                print(error)
    """
    output = run_python(code, HOME=tmp_path, XDG_DATA_HOME=tmp_path, CMDSTAN="", PATH="")
    assert output.startswith("numpy\n")
    assert output.count("be.install_cmdstan()") == 2


@pytest.fixture
def empty_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path), "PATH": str(tmp_path)})
    return tmp_path


def fake_cmdstan(folder, version="2.39.0"):
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/stanc").touch()
    (folder / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
    return folder


def test_install_keeps_the_newest_cmdstan_that_is_there(empty_machine):
    fake_cmdstan(empty_machine / ".cmdstan/cmdstan-2.37.0", "2.37.0")
    newest = fake_cmdstan(empty_machine / ".cmdstan/cmdstan-2.100.0", "2.100.0")
    assert be.install_cmdstan() == newest


@pytest.mark.parametrize("manager", ["micromamba", "mamba", "conda"])
def test_install_asks_conda_forge_and_reports_its_failure(empty_machine, manager):
    fake_cmdstan(empty_machine / ".cmdstan/cmdstan-2.30.0", "2.30.0")  # too old
    (empty_machine / manager).write_text('#!/bin/sh\necho "$@"\nexit 1\n')
    (empty_machine / manager).chmod(0o755)
    with pytest.raises(be.EngineError, match=rf"{manager} said:\ncreate .*--channel conda-forge cmdstan>=2.37"):
        be.install_cmdstan()


def test_install_falls_back_on_cmdstanpys_installer(empty_machine, monkeypatch):
    monkeypatch.setattr("cmdstanpy.install_cmdstan", lambda **_: False)
    with pytest.raises(be.EngineError, match="make and a C\\+\\+ compiler"):
        be.install_cmdstan()
    built = empty_machine / ".cmdstan/cmdstan-2.39.0"
    monkeypatch.setattr("cmdstanpy.install_cmdstan", lambda **_: fake_cmdstan(built))
    assert be.install_cmdstan() == built


@pytest.mark.stan
def test_a_killed_compile_then_two_at_once_in_awkward_paths(tmp_path):
    """One test, since each compile takes a while. The package is a copy that must stay untouched."""
    home = tmp_path / "José's home"
    site, cache, temporary = home / "site packages", home / "my cache", home / "temp é"
    shutil.copytree(be.__path__[0], site / "bayeval")
    shutil.copytree(programs.PROGRAMS, site / "bayeval/stan", dirs_exist_ok=True)
    temporary.mkdir()
    before = {path: path.stat().st_mtime_ns for path in site.rglob("*")}
    environment = {
        "HOME": home,
        "BAYEVAL_CACHE": cache,
        "TMPDIR": temporary,
        "CMDSTAN": toolchain.require_cmdstan().path,
    }
    environment |= {"PYTHONPATH": site, "PYTHONDONTWRITEBYTECODE": 1}
    code = f"import os; os.chdir({str(home)!r}); print({STAN_FIT.format('')}.draws.sigma.mean(), be.__path__[0])"

    killed = start(code, **environment)
    wait_for(lambda: descendants(killed, "make"), killed)
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()

    outputs = [process.communicate()[0] for process in [start(code, **environment) for _ in range(2)]]
    assert outputs[0] == outputs[1]
    assert float(outputs[0].split()[0]) == pytest.approx(1311, abs=5)
    assert str(site) in outputs[0]
    assert sorted(path.name for path in cache.glob("*/*") if path.name != "lock") == ["normal_regression"]
    assert {path: path.stat().st_mtime_ns for path in site.rglob("*")} == before


@pytest.mark.stan
def test_a_new_formula_compiles_nothing(data, grouped, monkeypatch):
    monkeypatch.setattr(compile_cache, "_build", lambda *_: pytest.fail("compiled"))
    assert be.stan_glmer("count ~ x * g + (1 | site)", data, "poisson", seed=1).engine == "stan"


SLOW = (
    "be.stan_glm('weekend ~ temp_feel', "
    "pd.concat([be.datasets.bikeshare()] * 50).assign(temp_feel=np.arange(36550)), 'binomial', engine='stan'"
)
SLOW_FOLDS = (
    f"be.cv_kfold(dataclasses.replace(fit := {SLOW}, iter=8), sampling=dataclasses.replace(fit.sampling, "
    f"iter=10**5)), n_jobs={{}})"
)


@pytest.mark.stan
@pytest.mark.parametrize(
    "call", [f"{SLOW}, iter=10**5)", SLOW_FOLDS.format(None), SLOW_FOLDS.format(2)], ids=["fit", "folds", "joblib"]
)
def test_ctrl_c_leaves_no_process_or_file(tmp_path, call):
    compile_cache.executable("glm")
    process = start(
        f"""
        import dataclasses, glob, psutil, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            {call}
        except KeyboardInterrupt:
            chains = [child for child in psutil.Process().children(recursive=True) if child.name() == "glm"]
            print("left:", chains, [name for name in glob.glob("{tmp_path}/**/*.*", recursive=True)])
        """,
        TMPDIR=tmp_path,
    )
    wait_for(
        lambda: [chain for chain in descendants(process, "glm") if "num_samples=50000" in command_of(chain)], process
    )
    process.send_signal(signal.SIGINT)  # to Python alone, as some notebooks do
    assert "left: [] []" in process.communicate(timeout=60)[0]
    assert list(tmp_path.iterdir()) == []


def command_of(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


@pytest.mark.stan
def test_a_chain_that_dies_is_an_error_not_fewer_draws():
    compile_cache.executable("normal_regression")
    process = start(STAN_FIT.format(", chains=2, iter=400_000"))
    wait_for(
        lambda: [chain for chain in descendants(process, "normal_regression") if "id=2" in command_of(chain)], process
    )[0].kill()
    assert "EngineError: A Stan chain stopped before it finished" in process.communicate()[0]


@pytest.mark.stan
def test_a_full_disk_while_sampling_is_named(tmp_path):
    compile_cache.executable("normal_regression")
    process = start(
        f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)); {STAN_FIT.format('')}",
        TMPDIR=tmp_path,
    )
    assert f"the disk that holds {tmp_path} may be full" in process.communicate()[0]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.stan
def test_stan_logs_nothing_even_with_logging_on():
    compile_cache.executable("normal_regression")
    assert (
        run_python(f"import arviz_stats, logging; logging.basicConfig(level=logging.INFO); {STAN_FIT.format('')}") == ""
    )
