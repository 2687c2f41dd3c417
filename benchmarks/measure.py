"""Run a command, and print the peak memory of its largest process in MB. One that hangs is a failure."""

import contextlib
import os
import resource
import signal
import subprocess
import sys

MOST_SECONDS = 900

signal.signal(signal.SIGALRM, lambda *_: sys.exit(f"Stopped after {MOST_SECONDS} s."))
signal.signal(signal.SIGTERM, lambda *_: sys.exit("Terminated."))
signal.alarm(MOST_SECONDS)
process = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=sys.stderr, process_group=0)
try:
    status = process.wait()
finally:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)  # with its forks
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
sys.exit(status != 0)
