import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeval as be
from bayeval.engines.dispatch import sample
from bayeval.engines.rough import roughly


@pytest.mark.parametrize(
    ("formula", "family"),
    [("count ~ x", "neg_binomial_2"), ("grouped ~ x + (1 | site)", "gaussian"), ("hit ~ x + (1 | site)", "binomial")],
)
def test_rough_draws_are_near_the_posterior_by_each_route(data, formula, family):
    fit = (be.stan_glmer if "|" in formula else be.stan_glm)(formula, data, family, seed=1)
    rough = sample(fit.model, roughly(fit.sampling), np.random.default_rng(0)).values
    mean, sd = fit.posterior.values.mean(axis=1), fit.posterior.values.std(axis=1)
    assert_allclose((rough.mean(axis=1) - mean) / sd, 0, atol=0.4)  # four standard errors of 100 draws
    assert_allclose(rough.std(axis=1) / sd, 1, atol=0.3)
