"""Direct draws from the priors, for `prior_PD=True`."""

import numpy as np

from bayeval.engines.draws import Draws
from bayeval.engines.health import Health
from bayeval.engines.problem import GroupDraws, Problem
from bayeval.engines.settings import Sampling
from bayeval.model.design import Grouping
from bayeval.model.prior_table import PriorTable
from bayeval.model.priors import CovariancePrior
from bayeval.support.arrays import Floats


def sample_priors(problem: Problem, sampling: Sampling, rng: np.random.Generator) -> Draws:
    model, size = problem.model, sampling.n_draws
    coefficients = problem.priors.draw(rng, size)
    auxiliary = np.ones(size)
    if (prior := problem.auxiliary_prior) is not None:
        table = PriorTable.of([prior])
        exponential = prior.distribution == "exponential"
        auxiliary = rng.exponential(table.scale, size) if exponential else np.abs(table.draw(rng, size)[:, 0])
    groups = [_draw_group(term, model.stated_priors.covariance, auxiliary, rng) for term in model.design.groupings]
    values = problem.in_data_units(coefficients, auxiliary, groups)
    return Draws(model.parameters, values, "numpy", Health(sampling.chains, ess=size))


def _draw_group(term: Grouping, prior: CovariancePrior, auxiliary: Floats, rng: np.random.Generator) -> GroupDraws:
    size, n_effects = len(auxiliary), len(term.effects)
    typical_sd = rng.gamma(prior.shape, size=size) * prior.scale * auxiliary
    sds = typical_sd[:, None] * np.sqrt(n_effects * rng.dirichlet(np.full(n_effects, prior.concentration), size))
    # LKJ by the vine method (Lewandowski, Kurowicka and Joe, 2009): partial correlations are independent betas.
    root = np.zeros((size, n_effects, n_effects))
    for row in range(n_effects):
        remaining = np.ones(size)
        for column in range(row):
            shape = prior.regularization + (n_effects - 2 - column) / 2
            partial = 2 * rng.beta(shape, shape, size) - 1
            root[:, row, column] = partial * np.sqrt(remaining)
            remaining = remaining * (1 - partial**2)
        root[:, row, row] = np.sqrt(remaining)
    correlations = (root @ root.transpose(0, 2, 1))[:, *np.triu_indices(n_effects, 1)]
    effects = (sds[:, :, None] * root) @ rng.standard_normal((size, n_effects, len(term.levels)))
    return GroupDraws(sds.T, correlations.T, effects.T)
