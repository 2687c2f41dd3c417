"""A script that outlives its parent, however that ends, to stop the parent's programs and delete their folder.

It takes the folder as its argument and acts when its input closes or says "end". It leads the programs' process group;
Windows has none, so the input also lists their ids.
"""

import itertools
import os
import shutil
import signal
import sys
import time


def _stop(pids: list[str]) -> None:
    if sys.platform == "win32":
        import subprocess

        for pid in pids:
            subprocess.run(["taskkill", "/F", "/T", "/PID", pid], capture_output=True, check=False)
    else:
        os.killpg(os.getpid(), signal.SIGTERM)


def main(folder: str) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    pids = itertools.takewhile(str.isdigit, map(str.strip, sys.stdin))
    _stop(list(pids))
    for _ in range(100):  # a program may write one more file as it dies
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):  # noqa: PTH110  pathlib is slow to import
            break
        time.sleep(0.02)
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)  # whatever ignored the first signal


if __name__ == "__main__":
    main(sys.argv[1])
