"""Models without group terms on Stan, sampled in coordinates whitened at the mode."""

from typing import Any

import numpy as np

from bayeval.engines.draws import Draws
from bayeval.engines.mode import find_modes
from bayeval.engines.problem import Problem
from bayeval.engines.settings import Sampling
from bayeval.engines.stan.program_data import count_data, prior_data
from bayeval.engines.stan.runner import Job, Output, Tuning, run_job


def sample_regression(problem: Problem, sampling: Sampling, rng: np.random.Generator) -> Draws:
    modes = find_modes(problem)
    best, size = modes[0], problem.n_coefficients
    has_auxiliary = problem.family.auxiliary is not None
    data: dict[str, Any] = prior_data(problem) | {
        "beta_centre": best.centre[:size],
        "beta_spread": best.spread[:size, :size],
        "log_aux_centre": best.centre[-1] if has_auxiliary else 0.0,
        "log_aux_spread": best.spread[-1, -1] if has_auxiliary else 1.0,
    }
    if problem.family.discrete:
        program, data = "glm", data | count_data(problem)
    else:
        factor = problem.factor
        program = "normal_regression"
        data |= {"N": len(problem.y), "R": factor[:-1, :-1], "Qty": factor[:-1, -1], "rss": factor[-1, -1] ** 2}

    def read(output: Output) -> Draws:
        values = problem.in_data_units(output.variables["beta"], output.variables[auxiliary][:, 0])
        return Draws.from_chains(
            problem.model.parameters, values, "stan", output.chains, output.divergences, output.treedepth_hits
        )

    auxiliary = "phi" if problem.family.discrete else "sigma"
    starts = (
        [{"z": np.linalg.solve(best.spread, mode.centre - best.centre)} for mode in modes] if len(modes) > 1 else []
    )
    tuning = Tuning(1000, "diag_e", 0.95) if starts else Tuning(100)
    return run_job(Job(program, data, ("beta", auxiliary), read, tuning, starts), sampling, rng)
