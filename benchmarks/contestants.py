"""Installing the peers, and running one job with one library in a process of its own."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import platformdirs

HERE = Path(__file__).parent
ENVIRONMENTS = platformdirs.user_cache_path("bayeval-benchmarks")


def _create(prefix: Path, *packages: str) -> None:
    manager = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if manager is None:
        sys.exit("The benchmarks install the peers with conda-forge. Put micromamba, mamba or conda on PATH.")
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run([manager, "create", "--yes", "--quiet", "--prefix", prefix, *channel, *packages], check=True)


def _install_rstanarm(prefix: Path) -> None:
    _create(prefix, "r-rstanarm", "r-jsonlite")


def _install_bambi(prefix: Path) -> None:
    _create(prefix, "python=3.13", "pip")  # the current Bambi needs a newer Python than bayeval does
    subprocess.run([prefix / "bin/pip", "install", "--quiet", "bambi", "nutpie", "matplotlib"], check=True)


def _install_bayeval(prefix: Path) -> None:
    venv.create(prefix, with_pip=True)  # without the test dependencies, some of which pandas would import
    subprocess.run([prefix / "bin/pip", "install", "--quiet", "--editable", HERE.parent], check=True)


def command(library: str) -> list[Path]:
    install, program, script = {
        "bayeval": (_install_bayeval, "bin/python", "with_bayeval.py"),
        "rstanarm": (_install_rstanarm, "bin/Rscript", "with_rstanarm.R"),
        "bambi": (_install_bambi, "bin/python", "with_bambi.py"),
    }[library]
    prefix = HERE.parent / ".venv-bench" if library == "bayeval" else ENVIRONMENTS / library
    if not (prefix / "installed").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        install(prefix)
        (prefix / "installed").touch()
    return [prefix / program, HERE / script]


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
            raise RuntimeError(f"{library} failed on {job['formula']}:\n{log_file.read_text()[-3000:]}")
        return [result | {"wall": wall, "memory": float(peak.stdout)} for result in json.loads(result_file.read_text())]
