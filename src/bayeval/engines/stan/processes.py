"""Running programs in a temporary folder, so that neither outlives the call: not after Ctrl-C, nor after a kill."""

from __future__ import annotations

import os
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from bayeval.support.workers import progress, stop_if_cancelled

_WATCHDOG = Path(__file__).with_name("watchdog.py")
_lifelines: set[IO[bytes]] = set()  # the watchdogs' inputs


class ProgramFailedError(Exception):
    """The message is the end of what the program printed."""


class Workspace:
    """A new folder in `parent`. A watchdog process cleans up, since signal handlers are the user's to set."""

    def __init__(self, parent: Path, prefix: str) -> None:
        self.folder = parent.absolute() / f"{prefix}{secrets.token_hex(6)}"
        self._started: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Workspace:
        command = [sys.executable, "-P", "-S", str(_WATCHDOG), str(self.folder)]
        self._watchdog = subprocess.Popen(
            command, cwd=self.folder.parent, stdin=subprocess.PIPE, bufsize=0, process_group=0
        )
        self._lifeline = cast(IO[bytes], self._watchdog.stdin)
        _lifelines.add(self._lifeline)
        try:
            self.folder.mkdir(mode=0o700)
        except BaseException:
            self.__exit__()
            raise
        return self

    def run(
        self, commands: Sequence[Sequence[str]], environment: Mapping[str, str], description: str, at_once: int = 1
    ) -> None:
        """Run every command in the folder, or raise `ProgramFailedError` as soon as one fails."""
        waiting, running = list(commands), list[subprocess.Popen[bytes]]()
        began = time.monotonic()
        with progress(description) as tick:
            while waiting or running:
                while waiting and len(running) < at_once:
                    running.append(self._start(waiting.pop(0), environment))
                time.sleep(min(0.001 + (time.monotonic() - began) / 200, 0.05))
                stop_if_cancelled()
                tick()
                running = [process for process in running if not self._has_finished(process)]

    def _start(self, command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
        with self._log(len(self._started)).open("wb") as log:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._watchdog.pid,
            )
        self._started.append(process)
        self._lifeline.write(b"%d\n" % process.pid)
        return process

    def _has_finished(self, process: subprocess.Popen[bytes]) -> bool:
        if process.poll():
            said = self._log(self._started.index(process)).read_text("utf-8", errors="replace")
            raise ProgramFailedError(said.strip()[-2000:])
        return process.returncode is not None

    def _log(self, number: int) -> Path:
        return self.folder / f"{number}.log"

    def __exit__(self, *error: object) -> None:
        _lifelines.discard(self._lifeline)
        with suppress(OSError), self._lifeline:
            self._lifeline.write(b"end\n")
        self._watchdog.wait()
        for process in self._started:
            process.kill()
            process.wait()
        if sys.platform != "win32":
            with suppress(ChildProcessError):
                while True:  # for a program that Ctrl-C caught as it started, before it was listed
                    os.waitpid(-self._watchdog.pid, 0)
        shutil.rmtree(self.folder, ignore_errors=True)  # in case the watchdog was killed


def _drop_lifelines() -> None:
    """A forked child's copies would keep the watchdogs waiting after the parent has gone."""
    while _lifelines:
        _lifelines.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_lifelines)
