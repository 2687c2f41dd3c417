"""Install a wheel, and then the last commit by git, each into a fresh environment outside the checkout, and use it."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
README_EXAMPLE = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1]
WITHOUT_A_COMPILER = """
import pathlib, sys
assert pathlib.Path(be.__file__).is_relative_to(sys.prefix), be.__file__
assert pathlib.Path("report.html").stat().st_size and pathlib.Path("check.png").stat().st_size
by_month = rides.assign(month=rides.date.dt.strftime("%Y-%m"))
grouped = be.stan_glmer("rides ~ temp_feel + (1 | month)", by_month, "neg_binomial_2", seed=1)
assert grouped.engine == "numpy" and not grouped.troubles
try:
    be.update(fit, engine="stan")
except be.BayevalError as error:
    assert "install_cmdstan" in str(error), error
else:
    sys.exit("CmdStan was found, so this does not show that none is needed.")
"""
WITH_STAN = """
import bayeval as be
be.install_cmdstan()
exact = be.stan_glm("rides ~ temp_feel", be.datasets.bikeshare(), seed=1)
on_stan = be.update(exact, engine="stan")
assert on_stan.engine == "stan" and not on_stan.troubles
assert ((on_stan.draws.mean() - exact.draws.mean()).abs() < 0.15 * exact.draws.std()).all()
"""
USERS_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*command: str | Path, folder: Path, environment: dict[str, str] = USERS_ENVIRONMENT) -> None:
    subprocess.run(command, cwd=folder, env=environment, check=True)


def check(requirement: str | Path, folder: Path) -> None:
    print(f"Installing {requirement}", flush=True)
    home, python = folder / "home", folder / "venv/bin/python"
    home.mkdir(parents=True)
    run(sys.executable, "-m", "venv", "venv", folder=folder)
    run(python, "-m", "pip", "install", "--quiet", requirement, folder=folder)
    bare = {"PATH": str(python.parent), "HOME": str(home)}
    run(python, "-c", README_EXAMPLE + WITHOUT_A_COMPILER, folder=folder, environment=bare)
    empty_cache = {"BAYEVAL_CACHE": str(folder / "cache")}  # so that the packaged program is compiled
    run(python, "-c", WITH_STAN, folder=folder, environment=USERS_ENVIRONMENT | empty_cache)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT, folder=scratch)
        check(next(scratch.glob("*.whl")), scratch / "wheel")
        check(f"git+{ROOT.as_uri()}", scratch / "git")
    print("Both installs work.")
