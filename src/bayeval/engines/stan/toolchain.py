"""Finding CmdStan, and installing it."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from bayeval.support.errors import EngineError

_OLDEST_VERSION = (2, 37)  # what cmdstanpy 2 supports
_OLDEST_TEXT = ".".join(map(str, _OLDEST_VERSION))
_WINDOWS = sys.platform == "win32"
_CONDA_COMPILERS = ("*-conda-linux-gnu-g++", "*-apple-darwin*-clang++", "*-w64-mingw32-g++.exe")
# What `make build` makes of each source. It puts stanc in place first, so stanc alone says little.
_BUILT_FROM = {
    "makefile": "bin/stanc*",
    "src/cmdstan/main.cpp": "src/cmdstan/main*.o",
    "src/cmdstan/stansummary.cpp": "bin/stansummary*",
    "src/cmdstan/diagnose.cpp": "bin/diagnose*",
}

_passed_over: set[str] = set()  # values of $CMDSTAN that hold none, and that install_cmdstan was asked to make up for


@dataclass(frozen=True)
class CmdStan:
    path: Path
    version: tuple[int, ...]

    def environment(self) -> dict[str, str]:
        """The variables with which it compiles and its programs run. No conda environment needs activating."""
        variables = {"CMDSTAN": str(self.path)}
        folders = []
        if _WINDOWS:  # which finds libraries through PATH
            folders.append(Path(os.environ.get("STAN_TBB") or self.path / "stan/lib/stan_math/lib/tbb"))
        if self._is_from_conda():
            tools = self.path.parent
            folders.append(tools)
            variables["CXXFLAGS_TBB"] = f'-I "{tools.parent / "include"}"'  # CmdStan leaves this path unquoted
            for pattern in _CONDA_COMPILERS:
                for compiler in tools.glob(pattern):
                    variables["CXX"] = compiler.name
            if _WINDOWS:
                folders += [tools.parent / "usr/bin", tools.parent / "mingw-w64/bin"]
                variables["MAKE"] = "make"  # cmdstanpy would prefer another toolchain's mingw32-make
        if folders:
            ours, users = list(map(str, folders)), os.environ.get("PATH", "").split(os.pathsep)
            in_order = [*ours, *users] if _WINDOWS else [*users, *ours]  # another tbb.dll would not fit
            variables["PATH"] = os.pathsep.join(dict.fromkeys(filter(None, in_order)))
        return variables

    def _is_from_conda(self) -> bool:
        prefixes = self.path.parents[: len(_in_conda().parts)]
        return any((prefix / "conda-meta").is_dir() for prefix in prefixes[-1:])


def _in_conda() -> Path:
    return Path("Library/bin/cmdstan" if _WINDOWS else "bin/cmdstan")


def _unfinished_mark() -> Path:
    """A file that exists from the start of an install into our own prefix until its success."""
    return _own_prefix().with_suffix(".unfinished")


def _own_prefix() -> Path:
    return platformdirs.user_data_path("bayeval", appauthor=False) / "cmdstan"


def _usable(path: Path) -> CmdStan | None:
    try:
        stated = re.search(
            r"^CMDSTAN_VERSION\s*:?=\s*(\d+)\.(\d+)\.(\d+)", (path / "makefile").read_text("utf-8"), re.M
        )
    except OSError:
        return None
    version = tuple(map(int, stated.groups())) if stated else ()
    return CmdStan(path.resolve(), version) if version >= _OLDEST_VERSION else None


def _source_trees() -> set[Path]:
    return set(Path.home().glob(".cmdstan/cmdstan-*"))


def _is_built(path: Path) -> bool:
    return all(any(path.glob(made)) for source, made in _BUILT_FROM.items() if (path / source).exists())


def _installed() -> CmdStan | None:
    built = filter(None, map(_usable, filter(_is_built, sorted(_source_trees()))))
    newest_first = sorted(built, key=lambda found: found.version, reverse=True)
    prefixes = [Path(sys.prefix)] if _unfinished_mark().exists() else [Path(sys.prefix), _own_prefix()]
    from_conda = [_usable(prefix / _in_conda()) for prefix in prefixes]
    return next(filter(None, [*newest_first, *from_conda]), None)


def find_cmdstan() -> CmdStan | None:
    """The one that `$CMDSTAN` names if it is set; else in `~/.cmdstan`, this conda environment, or our own."""
    named = os.environ.get("CMDSTAN")
    return _usable(Path(named)) if named and named not in _passed_over else _installed()


def missing_cmdstan() -> str:
    named = os.environ.get("CMDSTAN")
    where = f"there is none at CMDSTAN={named}" if named else "none was found"
    return f"Stan needs CmdStan {_OLDEST_TEXT} or newer, and {where}"


def require_cmdstan() -> CmdStan:
    found = find_cmdstan()
    if found is None:
        raise EngineError(f"{missing_cmdstan()}. Run be.install_cmdstan() once.")
    return found


def install_cmdstan() -> Path:
    """Make the Stan engine work, and return the folder of the CmdStan that it will use.

    A CmdStan that is already there is kept. Otherwise conda-forge's, which brings its own compiler, is installed with
    micromamba, mamba or conda if one is on PATH. Failing that, cmdstanpy builds one, which needs make and a C++
    compiler. So that cmdstanpy finds it too, this process gains the environment variables that it lacks, and PATH
    gains folders at its end. What you have set stays.
    """
    found = find_cmdstan()
    if found is None:
        found = _installed() or _install()
        if named := os.environ.get("CMDSTAN"):
            _passed_over.add(named)
            print(f"CMDSTAN={named} holds no usable CmdStan, so this process uses {found.path}.", file=sys.stderr)
    for name, value in found.environment().items():
        current = os.environ.get(name, "")
        if name == "PATH":
            added = [folder for folder in value.split(os.pathsep) if folder not in current.split(os.pathsep)]
            os.environ[name] = os.pathsep.join(filter(None, [current, *added]))
        elif not current:
            os.environ[name] = value
    return found.path


def _install() -> CmdStan:
    from filelock import FileLock

    prefix = _own_prefix()
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        found = _installed()  # another process may have finished while this one waited
        if found is None:
            manager = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
            if manager:
                _install_with_conda(manager, prefix)
            else:
                _build_with_cmdstanpy()
            found = _installed()
    if found is None:
        raise EngineError(f"CmdStan could not be installed: the installer left no version {_OLDEST_TEXT} or newer.")
    return found


def _install_with_conda(manager: str, prefix: Path) -> None:
    print(f"Installing CmdStan and a compiler from conda-forge into {prefix} ...", file=sys.stderr)
    _unfinished_mark().touch()
    shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
    channel = ["--override-channels", "--channel", "conda-forge"]
    command = [manager, "create", "--yes", "--quiet", "--prefix", str(prefix), *channel, f"cmdstan>={_OLDEST_TEXT}"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode:
        shutil.rmtree(prefix, ignore_errors=True)
        raise EngineError(
            "CmdStan could not be installed. Check the network and free disk space. "
            f"{Path(manager).name} said:\n{(result.stdout + result.stderr)[-2000:]}"
        )
    if " " in str(prefix):  # conda writes the path unescaped
        for specs in prefix.glob("lib/gcc/*/*/specs"):
            specs.write_bytes(specs.read_bytes().replace(bytes(prefix), bytes(prefix).replace(b" ", rb"\ ")))
    _unfinished_mark().unlink()


def _build_with_cmdstanpy() -> None:
    import cmdstanpy

    print("Downloading and building CmdStan, which takes several minutes ...", file=sys.stderr)
    trees, environment, succeeded = _source_trees(), dict(os.environ), False
    try:
        succeeded = cmdstanpy.install_cmdstan(compiler=_WINDOWS, cores=os.cpu_count() or 1)  # it logs why it failed
    finally:
        for name in {"CMDSTAN", "PATH"} & set(environment):  # which it overwrites
            os.environ[name] = environment[name]
        if not succeeded:
            for half_built in _source_trees() - trees:
                shutil.rmtree(half_built, ignore_errors=True)
    if not succeeded:
        raise EngineError(
            "CmdStan could not be installed. Building it needs the network, make and a C++ compiler; "
            "with micromamba on PATH, it needs only the network."
        )
