"""Installing the peers, and running one job with one library in a process of its own."""

import compileall
import hashlib
import json
import math
import shutil
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from cases import Case

HERE = Path(__file__).parent
ENVIRONMENTS = platformdirs.user_cache_path("bayeval-benchmarks")


def _create(prefix: Path, *packages: str) -> None:
    manager = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if manager is None:
        sys.exit("The benchmarks install the peers with conda-forge. Put micromamba, mamba or conda on PATH.")
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run([manager, "create", "--yes", "--quiet", "--prefix", prefix, *channel, *packages], check=True)


def _install_rstanarm(prefix: Path) -> None:
    _create(prefix, "r-rstanarm", "r-jsonlite", "r-betareg")


def _install_bambi(prefix: Path) -> None:
    _create(prefix, "python=3.13", "pip")  # the current Bambi needs a newer Python than bayeval does
    subprocess.run([prefix / "bin/pip", "install", "--quiet", "bambi", "nutpie", "matplotlib"], check=True)


def _install_forecasters(prefix: Path) -> None:
    venv.create(prefix, with_pip=True)
    subprocess.run([prefix / "bin/pip", "install", "--quiet", "prophet", "statsmodels"], check=True)


def _install_bayeval(prefix: Path) -> None:
    venv.create(prefix, with_pip=True)  # without the test dependencies, some of which pandas would import
    subprocess.run([prefix / "bin/pip", "install", "--quiet", "--editable", HERE.parent], check=True)


def command(library: str) -> list[Path]:
    if library == "statsmodels":  # a test dependency
        return [Path(sys.executable), HERE / "with_statsmodels.py"]
    environment, install, program, script = {
        "bayeval": (HERE.parent / ".venv-bench", _install_bayeval, "bin/python", "with_bayeval.py"),
        "rstanarm": (ENVIRONMENTS / "rstanarm", _install_rstanarm, "bin/Rscript", "with_rstanarm.R"),
        "lme4": (ENVIRONMENTS / "rstanarm", _install_rstanarm, "bin/Rscript", "with_lme4.R"),
        "rstanarm-families": (ENVIRONMENTS / "rstanarm", _install_rstanarm, "bin/Rscript", "families_with_rstanarm.R"),
        "bambi-families": (ENVIRONMENTS / "bambi", _install_bambi, "bin/python", "families_with_bambi.py"),
        "bambi": (ENVIRONMENTS / "bambi", _install_bambi, "bin/python", "with_bambi.py"),
        "forecasters": (ENVIRONMENTS / "forecasters", _install_forecasters, "bin/python", "with_forecasters.py"),
    }[library]
    if not (environment / "installed").exists():
        shutil.rmtree(environment, ignore_errors=True)
        install(environment)
        (environment / "installed").touch()
    if library == "bayeval":  # pip has done this for the peers, but does not for an editable install
        compileall.compile_dir(HERE.parent / "src", quiet=1)
    return [environment / program, HERE / script]


class JobFailedError(Exception):
    pass


def run(library: str, job: dict) -> list[dict]:
    """The job's runs. Each has the process's wall time, and the peak memory of its largest process in MB."""
    program = command(library)
    with tempfile.TemporaryDirectory() as folder:
        job_file, result_file, log_file = (Path(folder) / name for name in ("job.json", "result.json", "log"))
        job_file.write_text(json.dumps(job | {"folder": folder}))
        with log_file.open("w") as log:
            # Through a small process, since a child's peak memory starts from its parent's.
            measure = [sys.executable, "-S", HERE / "measure.py"]
            start = time.perf_counter()
            peak = subprocess.run(
                [*measure, *program, job_file, result_file], stdout=subprocess.PIPE, stderr=log, check=False
            )
            wall = time.perf_counter() - start
        if peak.returncode:
            raise JobFailedError(f"{library} failed on {job['case']}:\n{log_file.read_text()[-3000:]}")
        return [result | {"wall": wall, "memory": float(peak.stdout)} for result in json.loads(result_file.read_text())]


@dataclass(frozen=True)
class Peer:
    name: str
    runs: list[dict]  # none if it failed

    @property
    def converged(self) -> list[dict]:
        return [result for result in self.runs if result.get("converged", True)]

    def figure(self, measure: Callable[[dict], float], best: Callable, layout: str) -> tuple[float, str]:
        """Its best run's figure, and that in words. Runs that did not converge count, which can only favour it."""
        if not self.runs:
            return math.nan, f"{self.name} failed"
        value = best(map(measure, self.runs))
        return value, f"{self.name} {layout.format(value)}{'' if self.converged else ' (did not converge)'}"


@dataclass(frozen=True)
class Options:
    only: str = ""  # run the cases whose name has this in it
    reuse_peers: bool = False

    def chosen(self, models: list[Case]) -> list[Case]:
        return [case for case in models if self.only.lower() in case.name.lower()]


def run_peer(library: str, job: dict, options: Options, processes: int = 1) -> Peer:
    """A peer that fails is reported, and the benchmark goes on."""
    identity = repr([library, *(job[key] for key in ("task", "case", "formula", "iter", "cores"))])
    record = ENVIRONMENTS / "results" / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.json"
    if options.reuse_peers and record.exists():
        return Peer(library, json.loads(record.read_text()))
    try:
        runs = [result for _ in range(processes) for result in run(library, job)]
    except JobFailedError as error:
        print(error, file=sys.stderr)
        return Peer(library, [])
    record.parent.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps(runs))
    return Peer(library, runs)
