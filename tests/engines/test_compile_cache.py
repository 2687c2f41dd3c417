"""Compiling each program once: odd paths, other processes, kills and damage."""

import os
import shutil
import signal

import pytest
from child_processes import descendants, is_running, start, wait_for

import bayeval as be
from bayeval.engines.stan import compile_cache, programs, toolchain

pytestmark = pytest.mark.stan

STAN_FIT = "be.stan_glm('rides ~ temp_feel', be.datasets.bikeshare(), engine='stan', seed=1{})"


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
    compilers = descendants(killed)
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    wait_for(lambda: not any(map(is_running, compilers)))

    outputs = [process.communicate()[0] for process in [start(code, **environment) for _ in range(2)]]
    assert outputs[0] == outputs[1]
    assert float(outputs[0].split()[0]) == pytest.approx(1311, abs=5)
    assert str(site) in outputs[0]
    (folder,) = cache.iterdir()
    assert {path.name for path in folder.iterdir()} - {"lock", "sha256"} == {folder.name.rpartition("-")[0]}
    assert {path: path.stat().st_mtime_ns for path in site.rglob("*")} == before


def test_a_new_formula_compiles_nothing(data, monkeypatch):
    be.stan_glmer("count ~ z + (1 | site)", data, "poisson", seed=1, engine="stan")
    monkeypatch.setattr(compile_cache, "_build", lambda *_: pytest.fail("compiled"))
    assert be.stan_glmer("count ~ x * g + (1 | site)", data, "poisson", seed=1, engine="stan").engine == "stan"


@pytest.mark.parametrize(
    "damage",
    [
        lambda program: program.write_bytes(b""),
        lambda program: program.write_bytes(program.read_bytes().swapcase()),
        lambda program: program.chmod(0o644),
        lambda program: program.with_name("sha256").unlink(),
    ],
    ids=["emptied", "altered", "not executable", "no checksum"],
)
def test_a_damaged_program_is_built_again(tmp_path, monkeypatch, damage):
    builds = tmp_path / "builds"
    stand_in = (
        "import pathlib, sys; source = pathlib.Path(sys.argv[1]); source.chmod(0o755); "
        f"source.rename(source.with_suffix('')); print(file=open({str(builds)!r}, 'a'))"
    )
    monkeypatch.setattr(compile_cache, "_COMPILE", stand_in)
    monkeypatch.setenv("BAYEVAL_CACHE", str(tmp_path))
    program = compile_cache.compiled("tiny", "model {}")
    assert compile_cache.compiled("tiny", "model {}") == program
    assert builds.read_text() == "\n"
    damage(program)
    assert compile_cache.compiled("tiny", "model {}").read_text() == "model {}"
    assert os.access(program, os.X_OK)
    assert builds.read_text() == "\n\n"


def test_a_program_that_does_not_compile_is_reported(tmp_path, monkeypatch):
    monkeypatch.setenv("BAYEVAL_CACHE", str(tmp_path))
    with pytest.raises(be.EngineError, match=r"(?s)could not compile broken\.stan.*Syntax error"):
        compile_cache.compiled("broken", "model {")
