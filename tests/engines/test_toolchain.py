"""Finding and installing CmdStan, on stand-ins for the machine and the installers."""

import os

import pytest
from helpers import run_python

import bayeval as be
from bayeval.engines.stan import toolchain


def test_without_cmdstan_numpy_works_offline_and_the_rest_says_what_to_do(tmp_path):
    code = """
        import sys
        sys.addaudithook(lambda event, _: event == "socket.connect" and sys.exit(event))
        rides = be.datasets.bikeshare()
        print(be.stan_glm("weekend ~ casual_rides", rides, "binomial").engine)
        for call, right in ((be.stan_glmer, "(1 | year)"), (be.stan_glm, "1")):
            try:
                call("rides ~ " + right, rides, engine="stan")
            except be.EngineError as error:
                print(error)
    """
    output = run_python(code, HOME=tmp_path, XDG_DATA_HOME=tmp_path, CMDSTAN="", PATH="")
    assert output.startswith("numpy\n")
    assert output.count("be.install_cmdstan()") == 2


@pytest.fixture
def empty_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path), "PATH": str(tmp_path)})
    monkeypatch.setattr(toolchain, "_passed_over", set())
    return tmp_path


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def fake_cmdstan(folder, version="2.39.0"):
    touch(folder, "bin/stanc", "bin/diagnose", "src/cmdstan/diagnose.cpp", "src/cmdstan/main.cpp", "src/cmdstan/main.o")
    (folder / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
    return folder


def fake_program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_install_keeps_the_newest_cmdstan_that_is_there(empty_machine):
    fake_cmdstan(empty_machine / ".cmdstan/cmdstan-2.37.0", "2.37.0")
    newest = fake_cmdstan(empty_machine / ".cmdstan/cmdstan-2.100.0", "2.100.0")
    assert be.install_cmdstan() == newest


@pytest.mark.parametrize("manager", ["micromamba", "mamba", "conda"])
def test_install_asks_conda_forge_and_reports_its_failure(empty_machine, manager):
    fake_cmdstan(empty_machine / ".cmdstan/cmdstan-2.30.0", "2.30.0")  # too old
    fake_program(empty_machine / manager, 'echo "$@"; exit 1')
    with pytest.raises(be.EngineError, match=rf"{manager} said:\ncreate .*--channel conda-forge cmdstan>=2.37"):
        be.install_cmdstan()


def test_install_falls_back_on_cmdstanpys_installer(empty_machine, monkeypatch):
    monkeypatch.setattr("cmdstanpy.install_cmdstan", lambda **_: False)
    with pytest.raises(be.EngineError, match="make and a C\\+\\+ compiler"):
        be.install_cmdstan()
    built = empty_machine / ".cmdstan/cmdstan-2.39.0"
    monkeypatch.setattr("cmdstanpy.install_cmdstan", lambda **_: fake_cmdstan(built))
    assert be.install_cmdstan() == built


def test_a_build_that_the_installer_reports_as_failed_is_no_installation(empty_machine, monkeypatch):
    def fail_at_the_last_step(**_):
        fake_cmdstan(empty_machine / ".cmdstan/cmdstan-2.39.0")
        return False

    monkeypatch.setattr("cmdstanpy.install_cmdstan", fail_at_the_last_step)
    with pytest.raises(be.EngineError, match="could not be installed"):
        be.install_cmdstan()
    assert toolchain.find_cmdstan() is None


@pytest.mark.parametrize("missing", ["bin/stanc", "bin/diagnose", "src/cmdstan/main.o"])
def test_a_half_built_cmdstan_is_passed_over(empty_machine, missing):
    older = fake_cmdstan(empty_machine / ".cmdstan/cmdstan-2.38.0", "2.38.0")
    (fake_cmdstan(empty_machine / ".cmdstan/cmdstan-2.39.0") / missing).unlink()
    assert toolchain.find_cmdstan().path == older


def test_an_interrupted_conda_install_is_done_again(empty_machine, monkeypatch):
    ours = empty_machine / "bayeval/cmdstan/bin/cmdstan"

    def interrupted(*_, **__):
        fake_cmdstan(ours)
        raise KeyboardInterrupt

    source = fake_cmdstan(empty_machine / "package/bin/cmdstan").parents[1]
    fake_program(empty_machine / "micromamba", f'/bin/cp -R "{source}" "$5"')
    with monkeypatch.context() as patch:
        patch.setattr("subprocess.run", interrupted)
        with pytest.raises(KeyboardInterrupt):
            be.install_cmdstan()
    assert toolchain.find_cmdstan() is None
    assert be.install_cmdstan() == ours


def test_install_overwrites_none_of_the_users_settings(empty_machine):
    prefix = empty_machine / "bayeval/cmdstan"
    ours = fake_cmdstan(prefix / "bin/cmdstan")
    touch(prefix, "conda-meta/history", "bin/x86_64-conda-linux-gnu-g++")
    too_old = fake_cmdstan(empty_machine / "old", "2.30.0")
    os.environ.update(CXX="g++", CMDSTAN=str(too_old))
    assert be.install_cmdstan() == be.install_cmdstan() == ours
    assert (os.environ["CXX"], os.environ["CMDSTAN"]) == ("g++", str(too_old))
    assert os.environ["PATH"].split(os.pathsep) == [str(empty_machine), str(prefix / "bin")]
    assert toolchain.require_cmdstan().environment()["CXX"] == "x86_64-conda-linux-gnu-g++"


def test_windows_finds_tbb_on_the_path(empty_machine, monkeypatch):
    monkeypatch.setattr(toolchain, "_WINDOWS", True)
    built = fake_cmdstan(empty_machine / ".cmdstan/cmdstan-2.39.0")
    folders = toolchain.require_cmdstan().environment()["PATH"].split(os.pathsep)
    assert folders == [str(built / "stan/lib/stan_math/lib/tbb"), str(empty_machine)]
    os.environ["STAN_TBB"] = "elsewhere"
    assert toolchain.require_cmdstan().environment()["PATH"].startswith("elsewhere")


def test_windows_finds_condas_make_and_compiler(empty_machine, monkeypatch):
    monkeypatch.setattr(toolchain, "_WINDOWS", True)
    prefix = empty_machine / "bayeval/cmdstan"
    fake_cmdstan(prefix / "Library/bin/cmdstan")
    touch(prefix, "conda-meta/history", "Library/bin/x86_64-w64-mingw32-g++.exe")
    variables = toolchain.require_cmdstan().environment()
    assert {str(prefix / "Library/usr/bin"), str(prefix / "Library/bin")} <= set(variables["PATH"].split(os.pathsep))
    assert (variables["MAKE"], variables["CXX"]) == ("make", "x86_64-w64-mingw32-g++.exe")
