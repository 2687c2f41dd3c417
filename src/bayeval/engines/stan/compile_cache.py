"""Compiling each Stan program once into the user's cache."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs

from bayeval.engines.stan.processes import supervised
from bayeval.engines.stan.programs import program_source
from bayeval.engines.stan.toolchain import CmdStan, require_cmdstan
from bayeval.support.errors import EngineError
from bayeval.support.workers import stop_if_dismissed

# In a process of its own, since cmdstanpy compiles with this process's environment and working directory.
_COMPILE = "import sys, cmdstanpy; cmdstanpy.compile_stan_file(sys.argv[1], stanc_options={'O1': True})"
_SUFFIX = ".exe" if sys.platform == "win32" else ""


def cache_folder() -> Path:
    return Path(os.environ.get("BAYEVAL_CACHE") or platformdirs.user_cache_path("bayeval", appauthor=False)).absolute()


def executable(program: str) -> Path:
    from filelock import FileLock, Timeout

    cmdstan, source = require_cmdstan(), program_source(program)
    key = hashlib.sha256(repr((source, cmdstan, _COMPILE)).encode()).hexdigest()[:16]
    target = cache_folder() / f"{program}-{key}" / f"{program}{_SUFFIX}"
    try:
        while not target.exists():
            stop_if_dismissed()
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                with FileLock(target.parent / "lock", timeout=0.5):
                    if not target.exists():
                        _build(program, source, cmdstan, target)
            except Timeout:
                continue  # someone else is compiling it
    except OSError as error:
        raise EngineError(
            f"The Stan program {program} could not be compiled into {target.parent}: {error}. "
            "Free some disk space, or set BAYEVAL_CACHE to a folder that you can write to."
        ) from error
    return target


def _build(program: str, source: str, cmdstan: CmdStan, target: Path) -> None:
    """Build in a private folder and rename, so that a half-written executable never has the final name."""
    for abandoned in target.parent.glob("build-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(
        prefix="build-", dir=_folder_for_make(target.parent), ignore_cleanup_errors=True
    ) as folder:
        stan_file = Path(folder) / f"{program}.stan"
        stan_file.write_text(source, "utf-8")
        environment = os.environ | cmdstan.environment() | {"TMPDIR": folder}
        command = [sys.executable, "-c", _COMPILE, str(stan_file)]
        result = supervised(
            lambda: subprocess.run(command, env=environment, cwd=folder, capture_output=True, check=False),
            folder,
            f"Compiling {program}.stan, once",
        )
        if result.returncode:
            raise EngineError(
                f"The CmdStan in {cmdstan.path} could not compile {program}.stan. It needs make and a C++ compiler; "
                "be.install_cmdstan() brings both where there is no CmdStan and micromamba or conda is on PATH. "
                f"The compiler said:\n{result.stderr.decode(errors='replace')[-2000:]}"
            )
        staged = target.with_suffix(".partial")
        shutil.copy(stan_file.with_suffix(_SUFFIX), staged)
        staged.replace(target)


def _folder_for_make(preferred: Path) -> Path:
    """make cannot handle a target whose path has spaces or punctuation."""
    candidates = [Path(folder).resolve() for folder in (str(preferred), tempfile.gettempdir(), "/tmp", "/var/tmp")]
    plain = (
        folder
        for folder in candidates
        if re.fullmatch(r"[\w./\\:-]+", str(folder), re.ASCII) and os.access(folder, os.W_OK)
    )
    return next(plain, preferred)
