"""Run a command, and print the peak memory of its largest process in MB."""

import resource
import subprocess
import sys

subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
