"""Choosing an engine and running it."""

import numpy as np

from bayeval.engines.draws import Draws
from bayeval.engines.exact import sample_exactly
from bayeval.engines.metropolis import PoorProposalError, sample_by_metropolis
from bayeval.engines.prior_draws import sample_priors
from bayeval.engines.problem import Problem
from bayeval.engines.propriety import require_proper
from bayeval.engines.settings import Sampling
from bayeval.engines.stan.regression import sample_regression
from bayeval.engines.stan.toolchain import require_cmdstan
from bayeval.engines.stan.weekday import sample_weekday
from bayeval.model.specification import Model
from bayeval.model.weekday_design import WeekdayDesign
from bayeval.support import limits
from bayeval.support.errors import EngineError
from bayeval.support.workers import single_threaded_blas

_MOST_COLUMNS_FOR_ONE_THREAD = 200


def sample(model: Model, sampling: Sampling, rng: np.random.Generator) -> Draws:
    limits.enforce_matrix(
        sampling.n_draws,
        len(model.parameters.names),
        limits.DRAWS_CELLS,
        "the parameter draws",
        "Lower iter or chains.",
    )
    if len(model.design.names) > _MOST_COLUMNS_FOR_ONE_THREAD:
        return _sample(model, sampling, rng)
    with single_threaded_blas():
        return _sample(model, sampling, rng)


def _sample(model: Model, sampling: Sampling, rng: np.random.Generator) -> Draws:
    problem = Problem.of(model)
    if model.design.is_identified:
        require_proper(problem)

    if sampling.engine == "stan":
        reason = "engine='stan' was asked for"
    elif not model.design.is_identified:
        reason = "the flat weekday model has no proper posterior to draw from exactly"
    elif model.prior_only:
        return sample_priors(problem, sampling, rng)
    elif model.design.groupings:
        reason = "the model has group terms"
    elif problem.priors.has_heavy_tails:
        reason = "a Student-t or Cauchy prior on a coefficient can make a second mode"
    elif not model.family.discrete:
        return sample_exactly(problem, sampling, rng)
    else:
        try:
            return sample_by_metropolis(problem, sampling, rng)
        except PoorProposalError as failure:
            reason = f"the NumPy engine failed its checks on this posterior ({failure})"

    if sampling.engine == "numpy":
        raise EngineError(
            f"engine='numpy' cannot fit this model, since {reason}. Use engine='stan' or 'auto', "
            "after be.install_cmdstan()."
        )
    require_cmdstan(reason)
    if isinstance(model.design, WeekdayDesign):
        return sample_weekday(problem, model.design, sampling, rng)
    if not model.design.groupings:
        return sample_regression(problem, sampling, rng)
    from bayeval.engines.stan.hierarchical import sample_hierarchical  # it imports scipy.sparse

    return sample_hierarchical(problem, sampling, rng)
