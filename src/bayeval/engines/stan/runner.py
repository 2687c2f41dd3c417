"""Running a compiled program: a short warm-up first, and a long one if the diagnostics ask for it."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from bayeval.engines.draws import Draws
from bayeval.engines.health import ESS_PER_CHAIN, Health
from bayeval.engines.settings import Sampling
from bayeval.engines.stan.chain_files import read_chain
from bayeval.engines.stan.compile_cache import executable
from bayeval.engines.stan.processes import ProgramFailedError, Workspace
from bayeval.engines.stan.toolchain import require_cmdstan
from bayeval.model.parameters import Parameters
from bayeval.support.arrays import Bools, Floats
from bayeval.support.errors import EngineError
from bayeval.support.workers import free_cores

_STANS_MAX_TREEDEPTH = 10
_FEW_DIVERGENCES = 10  # which the smallest steps are likely to remove
_SETTINGS_LINE = re.compile(r"^ *\w*( = .*)?(\n|$)", re.M)  # CmdStan lists its settings before it says anything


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
    tuning, draws = job.tuning, job.read(_run(job, job.tuning, sampling, rng))
    health = draws.health
    could_mix = sampling.per_chain >= 4 * ESS_PER_CHAIN  # with fewer draws, no tuning would pass the checks
    could_stop_diverging = sampling.adapt_delta is None
    if (health.divergences and could_stop_diverging) or (not health.has_mixed and could_mix):
        tuning = _more_careful(tuning, health, sampling)
        draws = job.read(_run(job, tuning, sampling, rng))
    if could_stop_diverging and 0 < draws.health.divergences <= _FEW_DIVERGENCES:
        draws = job.read(_run(job, replace(tuning, adapt_delta=0.999), sampling, rng))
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
    program, seed = executable(job.program), int(rng.integers(2**31))
    try:
        with Workspace(Path(tempfile.gettempdir()), "bayeval-") as workspace:
            _write_inputs(job, workspace.folder)
            commands = [
                [str(program), *_chain_arguments(job, chain, seed), *_sampler_arguments(tuning, sampling)]
                for chain in range(sampling.chains)
            ]
            environment = os.environ | require_cmdstan().environment() | {"STAN_NUM_THREADS": "1"}
            workspace.run(commands, environment, "Sampling with Stan", at_once=sampling.cores or free_cores())
            return _read_output(job, tuning, sampling, workspace.folder)
    except (OSError, ProgramFailedError) as error:
        said = _SETTINGS_LINE.sub("", str(error))
        raise EngineError(
            f"A Stan chain stopped before it finished {job.program}.stan, so there are no draws. It may have been "
            f"killed or run out of memory, the disk that holds {tempfile.gettempdir()} may be full, or extreme values "
            f"in the data or priors may have left it nowhere to start. {said.strip()[-1000:]}".strip()
        ) from error


def _write_inputs(job: Job, folder: Path) -> None:
    from stanio import write_stan_json

    write_stan_json(str(folder / "data.json"), job.data)
    for number, start in enumerate(job.starts):
        write_stan_json(str(folder / f"start-{number}.json"), start)


def _chain_arguments(job: Job, chain: int, seed: int) -> list[str]:
    """Chains share the seed and differ by id, so the draws do not depend on how many run at once."""
    start = [f"init=start-{chain % len(job.starts)}.json"] if job.starts else []
    # The default of 8 digits would round away a narrow posterior.
    output = ["output", f"file=chain-{chain}.csv", "refresh=0", "sig_figs=17"]
    return [f"id={chain + 1}", "random", f"seed={seed}", "data", "file=data.json", *start, *output]


def _sampler_arguments(tuning: Tuning, sampling: Sampling) -> list[str]:
    """Stan does not thin, since it would drop the divergences with the draws."""
    lengths = [f"num_samples={sampling.per_chain * tuning.thin}", f"num_warmup={tuning.warmup}"]
    nuts = ["algorithm=hmc", "engine=nuts", f"max_depth={_max_treedepth(sampling)}", f"metric={tuning.metric}"]
    adaptation = ["adapt", f"delta={sampling.adapt_delta or tuning.adapt_delta}"]
    if tuning.metric != "unit_e" and tuning.warmup < 500:
        adaptation += ["init_buffer=25", "window=50", "term_buffer=50"]
    return ["method=sample", *lengths, *nuts, *adaptation]


def _max_treedepth(sampling: Sampling) -> int:
    return sampling.max_treedepth or _STANS_MAX_TREEDEPTH


def _read_output(job: Job, tuning: Tuning, sampling: Sampling, folder: Path) -> Output:
    chains = [
        read_chain(folder / f"chain-{chain}.csv", job.variables, sampling.per_chain, tuning.thin)
        for chain in range(sampling.chains)
    ]
    divergent = np.concatenate([chain.divergent for chain in chains])
    depths = np.concatenate([chain.treedepths for chain in chains])
    return Output(
        variables={name: np.vstack([chain.variables[name] for chain in chains]) for name in job.variables},
        chains=sampling.chains,
        divergences=int(divergent.sum()),
        treedepth_hits=int(np.sum(depths >= _max_treedepth(sampling))),
        divergent=divergent.reshape(-1, tuning.thin).sum(axis=1) > 0,
    )
