"""Compiling each Stan program once into the user's cache."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from bayeval.engines.stan.processes import ProgramFailedError, Workspace
from bayeval.engines.stan.programs import program_source
from bayeval.engines.stan.toolchain import CmdStan, require_cmdstan
from bayeval.support.errors import EngineError
from bayeval.support.workers import stop_if_cancelled

# In a process of its own, since cmdstanpy compiles with this process's environment and working directory.
_COMPILE = "import sys, cmdstanpy; cmdstanpy.compile_stan_file(sys.argv[1], stanc_options={'O1': True})"
_SUFFIX = ".exe" if sys.platform == "win32" else ""
_CHECKSUM = "sha256"


def cache_folder() -> Path:
    return Path(os.environ.get("BAYEVAL_CACHE") or platformdirs.user_cache_path("bayeval", appauthor=False)).absolute()


def executable(program: str) -> Path:
    return compiled(program, program_source(program))


def compiled(program: str, source: str) -> Path:
    """The executable of `source`, built if it is missing or damaged."""
    cmdstan = require_cmdstan()
    key = hashlib.sha256(repr((source, cmdstan, _COMPILE)).encode()).hexdigest()[:16]
    target = cache_folder() / f"{program}-{key}" / f"{program}{_SUFFIX}"
    try:
        if not _is_intact(target):
            with _locked(target.parent):
                if not _is_intact(target):
                    _build(program, source, cmdstan, target)
    except OSError as error:
        raise EngineError(
            f"The Stan program {program} could not be compiled into {target.parent}: {error}. "
            "Free some disk space, or set BAYEVAL_CACHE to a folder that you can write to."
        ) from error
    return target


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock", timeout=0.5)
    try:
        while not lock.is_locked:
            stop_if_cancelled()
            with suppress(Timeout):  # someone else is compiling it
                lock.acquire()
        yield
    finally:
        lock.release()


def _checksum(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()


def _is_intact(target: Path) -> bool:
    try:
        return os.access(target, os.X_OK) and target.with_name(_CHECKSUM).read_bytes() == _checksum(target)
    except OSError:
        return False


def _build(program: str, source: str, cmdstan: CmdStan, target: Path) -> None:
    """Build in a private folder and rename, so that a half-written executable never has the final name."""
    for abandoned in target.parent.glob("build-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with Workspace(_folder_for_make(target.parent), "build-") as workspace:
        stan_file = workspace.folder / f"{program}.stan"
        stan_file.write_text(source, "utf-8")
        environment = os.environ | cmdstan.environment() | {"TMPDIR": str(workspace.folder)}
        command = [sys.executable, "-c", _COMPILE, str(stan_file)]
        try:
            workspace.run([command], environment, f"Compiling {program}.stan, once")
        except ProgramFailedError as error:
            raise EngineError(
                f"The CmdStan in {cmdstan.path} could not compile {program}.stan. It needs make and a C++ compiler; "
                "be.install_cmdstan() brings both where there is no CmdStan and micromamba or conda is on PATH. "
                f"The compiler said:\n{error}"
            ) from None
        built, staged = stan_file.with_suffix(_SUFFIX), target.with_suffix(".partial")
        shutil.copy(built, staged)
        target.with_name(_CHECKSUM).write_bytes(_checksum(built))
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
