"""The engines, and offering a model to each in turn."""

import numpy as np

from bayeval.engines.contract import DeclinedError, Engine, Task
from bayeval.engines.draws import Draws
from bayeval.engines.exact import sample_exactly
from bayeval.engines.hamiltonian import sample_in_lockstep
from bayeval.engines.marginal import sample_marginally
from bayeval.engines.metropolis import sample_by_metropolis
from bayeval.engines.prior_draws import sample_priors
from bayeval.engines.problem import Problem
from bayeval.engines.propriety import require_proper
from bayeval.engines.rough import ROUGH, sample_roughly
from bayeval.engines.settings import Sampling
from bayeval.engines.stan.engine import sample_with_stan
from bayeval.model.specification import Model
from bayeval.support import limits
from bayeval.support.errors import EngineError
from bayeval.support.workers import single_threaded_blas

# The special samplers come first, since they are faster where they apply.
ENGINES = (
    Engine("numpy", sample_priors),
    Engine("numpy", sample_exactly),
    Engine("numpy", sample_marginally),
    Engine("numpy", sample_by_metropolis),
    Engine("numpy", sample_in_lockstep),
    Engine("stan", sample_with_stan),
)

_MOST_COLUMNS_FOR_ONE_THREAD = 200


def sample(model: Model, sampling: Sampling, rng: np.random.Generator) -> Draws:
    return run_task(new_task(model, sampling, rng))


def new_task(model: Model, sampling: Sampling, rng: np.random.Generator) -> Task:
    n_parameters = len(model.parameters.names)
    way_out = "Lower iter or chains."
    limits.enforce_matrix(sampling.n_draws, n_parameters, limits.DRAWS_CELLS, "the parameter draws", way_out)
    return Task(Problem.of(model), sampling, rng)


def run_task(task: Task) -> Draws:
    problem = task.problem
    is_one_factorisation = problem.is_quadratic and not problem.term_rows and not problem.priors.has_heavy_tails
    if is_one_factorisation and problem.units.n_fixed > _MOST_COLUMNS_FOR_ONE_THREAD:
        return _first_that_accepts(task)
    if problem.term_rows or (problem.units.n_fixed > 10 and not is_one_factorisation):
        import scipy.linalg  # noqa: F401  the limit below covers only the libraries that are loaded

    with single_threaded_blas():
        return _first_that_accepts(task)


def _first_that_accepts(task: Task) -> Draws:
    asked, design = task.sampling.engine, task.problem.model.design
    if not design.impropriety:
        require_proper(task.problem)
    if asked == ROUGH:
        return sample_roughly(task)
    declined: list[DeclinedError] = []
    for engine in ENGINES:
        if asked in ("auto", engine.name):
            try:
                return engine.sample(task)
            except DeclinedError as refusal:
                # A copy, since its traceback would keep this frame, and so the draws, alive after the fit is gone.
                declined.append(DeclinedError(str(refusal), refusal.draws, refusal.remedy))
    for attempt in reversed(declined):
        if attempt.draws is not None:
            return attempt.draws  # their troubles become the fit's warning
    reasons = ", and ".join(map(str, declined[-2:] if asked == "auto" else declined[-1:]))
    raise EngineError(f"engine={asked!r} cannot fit this model, since {reasons}. {declined[-1].remedy}")
