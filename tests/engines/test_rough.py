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
    assert_near(fit)


@pytest.mark.parametrize(("formula", "family"), [("y ~ s(x, k=5)", "neg_binomial_2"), ("y ~ C(level)", "poisson")])
def test_with_many_rows_the_laplace_approximation_will_do(formula, family):
    rng = np.random.default_rng(0)
    x = rng.normal(size=900)
    data = {"x": x, "level": np.arange(900) % 45, "y": rng.negative_binomial(5, 5 / (5 + np.exp(2 + np.sin(x))))}
    assert_near(be.stan_glm(formula, data, family, seed=1))


def assert_near(fit):
    """Terms' sds are compared as logs: their own tails are too heavy for the spread of 50 draws to mean anything."""
    rough = sample(fit.model, roughly(fit.sampling), np.random.default_rng(0)).values.copy()
    exact, is_sd = fit.posterior.values.copy(), fit.draws.columns.str.startswith("sd(")
    rough[is_sd], exact[is_sd] = np.log(rough[is_sd]), np.log(exact[is_sd])
    mean, sd = exact.mean(axis=1), exact.std(axis=1)
    assert_allclose((rough.mean(axis=1) - mean) / sd, 0, atol=0.4)  # four standard errors of 100 draws
    assert_allclose(rough.std(axis=1) / sd, 1, atol=0.3)
