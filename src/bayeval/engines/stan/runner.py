"""Running a compiled program: a short warm-up first, and a long one if the diagnostics ask for it."""

from __future__ import annotations

import logging
import re
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from bayeval.engines.draws import Draws
from bayeval.engines.health import ESS_PER_CHAIN, Health
from bayeval.engines.settings import Sampling
from bayeval.engines.stan.compile_cache import executable
from bayeval.engines.stan.processes import supervised
from bayeval.model.parameters import Parameters
from bayeval.support.arrays import Bools, Floats
from bayeval.support.errors import EngineError
from bayeval.support.workers import free_cores

_IMPORT_LOCK = threading.Lock()  # catch_warnings is not safe in parallel folds


@dataclass(frozen=True)
class Tuning:
    warmup: int
    metric: str = "unit_e"  # every program samples in coordinates that are already close to standard normal
    adapt_delta: float = 0.8
    thin: int = 1


@dataclass(frozen=True)
class Output:
    variables: dict[str, Floats]  # each (draws, size), chain after chain
    chains: int
    divergences: int
    treedepth_hits: int
    divergent: Bools  # by draw: whether a transition since the draw before it diverged

    def draws(self, parameters: Parameters, values: Floats) -> Draws:
        """(parameters, draws) `values` with this run's diagnostics."""
        return Draws.from_chains(
            parameters, values, "stan", self.chains, self.divergences, self.treedepth_hits, self.divergent
        )


@dataclass(frozen=True)
class Job:
    program: str
    data: dict[str, Any]
    variables: tuple[str, ...]
    read: Callable[[Output], Draws]
    tuning: Tuning
    starts: Sequence[dict[str, Any]] = field(default_factory=tuple)  # given to the chains in turn


def run_job(job: Job, sampling: Sampling, rng: np.random.Generator) -> Draws:
    draws = job.read(_run(job, job.tuning, sampling, rng))
    health = draws.health
    could_mix = sampling.per_chain >= 4 * ESS_PER_CHAIN  # with fewer draws, no tuning would pass the checks
    could_stop_diverging = sampling.adapt_delta is None
    if (health.divergences and could_stop_diverging) or (not health.has_mixed and could_mix):
        return job.read(_run(job, _more_careful(job.tuning, health, sampling), sampling, rng))
    return draws


def _more_careful(tuning: Tuning, health: Health, sampling: Sampling) -> Tuning:
    return replace(
        tuning,
        warmup=max(sampling.per_chain, 1000),
        metric="diag_e",
        adapt_delta=0.99 if health.divergences else max(tuning.adapt_delta, 0.9),
        thin=1 if health.has_mixed else 3,
    )


def _run(job: Job, tuning: Tuning, sampling: Sampling, rng: np.random.Generator) -> Output:
    cmdstanpy, program = _import_cmdstanpy(), executable(job.program)
    options: dict[str, Any] = {
        "chains": sampling.chains,
        "parallel_chains": min(sampling.cores or free_cores(), sampling.chains),
        "seed": int(rng.integers(2**31)),
        "inits": [job.starts[chain % len(job.starts)] for chain in range(sampling.chains)] if job.starts else None,
        "iter_warmup": tuning.warmup,
        "iter_sampling": sampling.per_chain * tuning.thin,
        "thin": tuning.thin,
        "metric": tuning.metric,
        "adapt_delta": sampling.adapt_delta or tuning.adapt_delta,
        "max_treedepth": sampling.max_treedepth,
        "sig_figs": 17,  # the default of 8 would round away a narrow posterior
        "refresh": tuning.warmup + sampling.iter,
        "show_progress": False,
    }
    if tuning.metric != "unit_e" and tuning.warmup < 500:
        options |= {"adapt_init_phase": 25, "adapt_metric_window": 50, "adapt_step_size": 50}

    def sample(folder: str) -> Output:
        fit = cmdstanpy.CmdStanModel(exe_file=str(program)).sample(job.data, output_dir=folder, **options)
        table = fit.draws(concat_chains=True)
        stems = np.array([re.split(r"[\[.]", name)[0] for name in fit.column_names])
        if len(table) != sampling.n_draws:
            raise RuntimeError(f"the chains wrote {len(table)} of {sampling.n_draws} draws")
        variables = {name: table[:, stems == name] for name in job.variables}
        divergences, treedepth_hits = (
            int(np.sum(np.asarray(counts))) for counts in (fit.divergences, fit.max_treedepths)
        )
        return Output(
            variables, sampling.chains, divergences, treedepth_hits, table[:, stems == "divergent__"][:, 0] > 0
        )

    try:
        with _without_logging(), tempfile.TemporaryDirectory(prefix="bayeval-") as folder:
            return supervised(lambda: sample(folder), Path(folder).name, "Sampling with Stan")
    except (OSError, RuntimeError, ValueError) as error:
        said = str(error).split("Command and output files")[0].removeprefix("Error during sampling:").strip()[-1000:]
        raise EngineError(
            f"A Stan chain stopped before it finished {job.program}.stan, so there are no draws. It may have been "
            f"killed or run out of memory, the disk that holds {tempfile.gettempdir()} may be full, or extreme values "
            f"in the data or priors may have left it nowhere to start. {said}".strip()
        ) from error


def _import_cmdstanpy() -> Any:
    """In a notebook without ipywidgets the import warns of a progress bar that we never use."""
    with _IMPORT_LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")
        import cmdstanpy
    return cmdstanpy


@contextmanager
def _without_logging() -> Iterator[None]:
    """A filter for each run, since cmdstanpy's own switch is one flag that parallel folds would leave in any state."""

    def drop(record: logging.LogRecord) -> bool:
        return False

    logger = logging.getLogger("cmdstanpy")
    logger.addFilter(drop)
    try:
        yield
    finally:
        logger.removeFilter(drop)
