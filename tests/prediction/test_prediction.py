import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import follows, one_warning, refusal
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import special, stats

import bayeval as be
from bayeval.model.families import MEAN_CAP

DISTRIBUTIONS = {
    "y ~ x + offset(log(exposure))": ("gaussian", lambda eta, aux: stats.norm(eta, aux)),
    "hit ~ x + offset(log(exposure))": ("binomial", lambda eta, aux: stats.bernoulli(special.expit(eta))),
    "cbind(count, 40 - count) ~ x + offset(log(exposure))": (
        "binomial",
        lambda eta, aux: stats.binom(40, special.expit(eta)),
    ),
    "count ~ x + offset(log(exposure))": ("poisson", lambda eta, aux: stats.poisson(np.exp(eta))),
    "I(count) ~ x + offset(log(exposure))": (
        "neg_binomial_2",
        lambda eta, aux: stats.nbinom(aux, aux / (aux + np.exp(eta))),
    ),
}


@pytest.mark.parametrize("formula", DISTRIBUTIONS)
def test_every_family_predicts_its_scipy_distribution(data, rng, formula):
    family, distribution = DISTRIBUTIONS[formula]
    fit = be.stan_glm(formula, data, family, seed=1)
    order = rng.permutation(len(data))[:30]
    new, y, draws = data.iloc[order], fit.y.to_numpy()[order], fit.draws.to_numpy()
    eta = draws[:, :1] + draws[:, 1:2] * new.x.to_numpy() + np.log(new.exposure.to_numpy())
    frozen = distribution(eta, draws[:, -1:])
    assert_allclose(be.posterior_linpred(fit, new), eta)
    assert_allclose(be.posterior_epred(fit, new) * (40 if "cbind" in formula else 1), frozen.mean())
    assert_allclose(be.log_lik(fit, new), frozen.logpdf(y) if family == "gaussian" else frozen.logpmf(y))
    yrep = be.posterior_predict(fit, new, seed=1)
    below = frozen.cdf(yrep - (family != "gaussian"))
    assert follows((below + rng.random(yrep.shape) * (frozen.cdf(yrep) - below)).ravel(), stats.uniform.ppf)


def test_draws_are_fresh_unless_seeded_and_summaries_repeat(data):
    fit = be.stan_glm("y ~ x", data)
    assert not np.array_equal(be.posterior_predict(fit), be.posterior_predict(fit))
    assert_array_equal(be.posterior_predict(fit, draws=7, seed=1), be.posterior_predict(fit, data[["x"]], 7, seed=1))
    assert be.posterior_predict(fit, draws=7).shape == (7, 160)
    assert_frame_equal(be.scores(fit), be.scores(fit, data))
    with refusal("draws=5000 is more than the 4,000"):
        be.posterior_predict(fit, draws=5000)


def test_a_log_outcome_on_the_original_scale_is_lognormal(data):
    fit = be.stan_glm("log(positive) ~ x", data, seed=1)
    frozen = stats.lognorm(fit.draws[["sigma"]].to_numpy(), scale=np.exp(be.posterior_linpred(fit)))
    assert_allclose(be.posterior_epred(fit, scale="original"), frozen.mean())
    assert_allclose(be.log_lik(fit, scale="original"), frozen.logpdf(data.positive))
    assert_allclose(be.posterior_predict(fit, seed=1, scale="original"), np.exp(be.posterior_predict(fit, seed=1)))
    assert_allclose(be.prediction_table(fit).y, data.y)
    assert_allclose(be.cv_kfold(fit, k=2, scale="original").pointwise.y, data.positive)


@pytest.mark.parametrize("function", ["log1p", "sqrt", "log10"])
def test_other_transforms_have_the_true_mean_and_a_density(data, function):
    fit = be.stan_glm(f"{function}(shifted) ~ x", data.assign(shifted=data.y + 8), iter=400, seed=1)
    grid = np.linspace(0.01, 30, 3000)
    density = np.exp(be.log_lik(fit, {"x": 0 * grid, "shifted": grid}, scale="original"))
    assert_allclose(np.trapezoid(density, grid), 1, rtol=1e-6)
    assert_allclose(
        np.trapezoid(density * grid, grid), be.posterior_epred(fit, {"x": [0]}, scale="original")[:, 0], rtol=1e-6
    )


def test_an_unknown_transform_is_not_undone(data):
    with refusal("undoes log"):
        be.posterior_predict(be.stan_glm("I(y / 2) ~ x", data), scale="original")


@pytest.mark.parametrize("family", ["poisson", "neg_binomial_2"])
def test_counts_from_a_vague_prior_never_overflow(data, family):
    fit = be.stan_glm("count ~ x", data, family, prior=be.normal(0, 1000), prior_PD=True, seed=1)
    yrep = be.posterior_predict(fit, seed=1)
    assert yrep.min() == 0
    assert 0.99 * MEAN_CAP < yrep.max() < 1.01 * MEAN_CAP
    assert np.isfinite(be.prediction_table(fit)).all(axis=None)


def test_the_table_keeps_every_row_on_its_index(data):
    fit = be.stan_glm("y ~ x", data, seed=1)
    future = pd.DataFrame({"x": [0.0, 1.0, np.nan], "y": [3.0, np.nan, 1.0]}, ["a", "a", "b"])
    table = one_warning("no prediction for 1 row", lambda: be.prediction_table(fit, future))
    assert table.index.equals(future.index)
    assert list(table) == [
        "median",
        "mad",
        "mean",
        "sd",
        "lower_95",
        "lower_50",
        "upper_50",
        "upper_95",
        "y",
        "error",
        "error_scaled",
    ]
    assert_array_equal(table[["median", "error"]].isna(), [[False, False], [False, True], [True, True]])
    assert "y" not in be.prediction_table(fit, {"x": 1.0})


@pytest.mark.parametrize("summarise", [be.prediction_summary, be.scores, be.goodness_of_fit, be.cv_kfold, be.loo])
def test_summaries_never_hold_the_draws_matrix(rng, summarise):
    fit = be.stan_glm("y ~ x", pd.DataFrame(rng.normal(size=(6000, 2)), columns=["x", "y"]), iter=4000)
    be.rhat(fit)  # imports
    tracemalloc.start()
    try:
        summarise(fit)
        assert tracemalloc.get_traced_memory()[1] < 6000 * 8000 * 8 / 4
    finally:
        tracemalloc.stop()


def test_the_table_is_the_normal_mixture_that_the_draws_imply(data):
    fit = be.stan_glm("y ~ x", data.head(12), seed=1)
    table, mixture = be.prediction_table(fit), stats.norm(be.posterior_epred(fit), fit.draws[["sigma"]].to_numpy())
    for name, share in {"lower_95": 0.025, "lower_50": 0.25, "median": 0.5, "upper_95": 0.975}.items():
        assert_allclose(mixture.cdf(table[name]).mean(axis=0), share, atol=4 * np.sqrt(share * (1 - share) / 4000))
