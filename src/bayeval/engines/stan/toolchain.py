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
_IN_CONDA = Path("Library/bin/cmdstan" if sys.platform == "win32" else "bin/cmdstan")


@dataclass(frozen=True)
class CmdStan:
    path: Path
    version: tuple[int, ...]

    def environment(self) -> dict[str, str]:
        """The variables with which it compiles. A conda build would otherwise need its environment activated."""
        variables = {"CMDSTAN": str(self.path)}
        prefix = self.path.parents[min(len(_IN_CONDA.parts), len(self.path.parents)) - 1]
        if (prefix / "conda-meta").is_dir():
            tools, search_path = self.path.parent, os.environ.get("PATH", "").split(os.pathsep)
            variables["PATH"] = os.pathsep.join(dict.fromkeys([*search_path, str(tools)]))
            variables["CXXFLAGS_TBB"] = f'-I "{tools.parent / "include"}"'  # CmdStan leaves this path unquoted
            for compiler in [*tools.glob("*-conda-linux-gnu-g++"), *tools.glob("*-apple-darwin*-clang++")]:
                variables["CXX"] = compiler.name
        return variables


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


def _installed() -> CmdStan | None:
    built = [path for path in Path.home().glob(".cmdstan/cmdstan-*") if any(path.glob("bin/stanc*"))]
    newest_first = sorted(filter(None, map(_usable, built)), key=lambda found: found.version, reverse=True)
    return next(
        filter(None, [*newest_first, _usable(Path(sys.prefix) / _IN_CONDA), _usable(_own_prefix() / _IN_CONDA)]), None
    )


def find_cmdstan() -> CmdStan | None:
    """The one that `$CMDSTAN` names if it is set; else in `~/.cmdstan`, this conda environment, or our own."""
    return _usable(Path(os.environ["CMDSTAN"])) if os.environ.get("CMDSTAN") else _installed()


def require_cmdstan(reason: str = "the model runs on Stan") -> CmdStan:
    found = find_cmdstan()
    if found is None:
        named = os.environ.get("CMDSTAN")
        where = f"there is none at CMDSTAN={named}" if named else "none was found"
        raise EngineError(
            f"This needs CmdStan {_OLDEST_TEXT} or newer, since {reason}, and {where}. Run be.install_cmdstan() once."
        )
    return found


def install_cmdstan() -> Path:
    """Make the Stan engine work, and return the folder of the CmdStan that it will use.

    A CmdStan that is already there is kept. Otherwise conda-forge's, which brings its own compiler, is installed with
    micromamba, mamba or conda if one is on PATH. Failing that, cmdstanpy builds one, which needs make and a C++
    compiler. This process's environment is set up so that cmdstanpy finds it too.
    """
    found = find_cmdstan() or _installed() or _install()
    os.environ.update(found.environment())
    return found.path


def _install() -> CmdStan:
    from filelock import FileLock

    prefix = _own_prefix()
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        manager = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        failure = "" if _installed() else _install_with_conda(manager, prefix) if manager else _build_with_cmdstanpy()
        found = _installed()
    if found is None:
        raise EngineError(f"CmdStan could not be installed. {failure}")
    return found


def _install_with_conda(manager: str, prefix: Path) -> str:
    print(f"Installing CmdStan and a compiler from conda-forge into {prefix} ...", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
    channel = ["--override-channels", "--channel", "conda-forge"]
    command = [manager, "create", "--yes", "--quiet", "--prefix", str(prefix), *channel, f"cmdstan>={_OLDEST_TEXT}"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode:
        shutil.rmtree(prefix, ignore_errors=True)
    for specs in prefix.glob("lib/gcc/*/*/specs") if " " in str(prefix) else ():  # conda writes the path unescaped
        specs.write_bytes(specs.read_bytes().replace(bytes(prefix), bytes(prefix).replace(b" ", rb"\ ")))
    return (
        f"Check the network and free disk space. {Path(manager).name} said:\n{(result.stdout + result.stderr)[-2000:]}"
    )


def _build_with_cmdstanpy() -> str:
    import cmdstanpy

    print("Downloading and building CmdStan, which takes several minutes ...", file=sys.stderr)
    advice = (
        "Building it needs the network, make and a C++ compiler; with micromamba on PATH, it needs only the network."
    )
    try:
        cmdstanpy.install_cmdstan(compiler=sys.platform == "win32", cores=os.cpu_count() or 1)
    except (OSError, RuntimeError, ValueError) as error:
        return f"{error}. {advice}"
    return advice
