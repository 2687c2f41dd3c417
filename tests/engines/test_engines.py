"""Draws against closed forms, quadrature and the other engine, each with a control that must fail."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from helpers import ENGINES, FLAT, disagreements, follows, grid_quantiles, one_warning, refusal
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import bayeval as be


@pytest.mark.parametrize("engine", ENGINES)
def test_flat_priors_give_the_closed_form(data, engine):
    small = data.head(12)
    fit = be.stan_glm("y ~ x", small, prior_aux=None, iter=10_000, seed=1, engine=engine, **FLAT)
    line = stats.linregress(small.x, small.y)
    rss, df = np.sum((small.y - line.intercept - line.slope * small.x) ** 2), 12 - 2 - 1  # flat on sigma costs one

    def sigma(df):
        return lambda shares: np.sqrt(rss / stats.chi2.isf(shares, df))

    assert follows(fit.draws.sigma, sigma(df))
    assert not follows(fit.draws.sigma, sigma(df + 1))
    assert follows(fit.draws.x, stats.t(df, line.slope, line.stderr * np.sqrt(10 / df)).ppf)


def sigma_by_quadrature(y, location, scale, log_prior, grid):
    """For y ~ 1, from the dense multivariate normal that integrating out the intercept leaves."""
    density = [
        stats.multivariate_normal.logpdf(y, np.full(len(y), location), s**2 * np.eye(len(y)) + scale**2) for s in grid
    ]
    return np.array(density) + log_prior(grid) + np.log(grid)


@pytest.mark.filterwarnings("ignore:The prior has overruled")  # on purpose
def test_exact_draws_hold_when_conflict_gives_sigma_two_modes():
    y = stats.norm.ppf((np.arange(20) + 0.5) / 20)
    fit = be.stan_glm(
        "y ~ 1", {"y": y}, prior_intercept=be.normal(9, 1), prior_aux=be.exponential(0.01), iter=20_000, seed=1
    )
    grid = np.geomspace(0.2, 100, 3000)
    density = sigma_by_quadrature(y, 9, 1, stats.expon(scale=100).logpdf, grid)
    peaks = grid[1:-1][(density[1:-1] > density[:-2]) & (density[1:-1] > density[2:])]
    assert len(peaks) == 2
    assert follows(fit.draws.sigma, grid_quantiles(grid, density))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("prior", "log_prior"),
    [
        (be.exponential(3), stats.expon(scale=1 / 3).logpdf),
        (be.normal(0.3, 0.5), stats.foldnorm(0.6, scale=0.5).logpdf),
        (be.student_t(4, 0, 0.3), stats.t(4, scale=0.3).logpdf),
        (be.cauchy(0, 0.2), stats.halfcauchy(scale=0.2).logpdf),
    ],
)
def test_each_prior_on_sigma(engine, prior, log_prior):
    y, grid = np.array([0.3, -0.4, 0.9, 0.1]), np.geomspace(0.01, 300, 2000)
    fit = be.stan_glm(
        "y ~ 1", {"y": y}, prior_intercept=be.normal(1, 0.5), prior_aux=prior, iter=10_000, seed=1, engine=engine
    )
    assert follows(fit.draws.sigma, grid_quantiles(grid, sigma_by_quadrature(y, 1, 0.5, log_prior, grid)))
    assert not follows(fit.draws.sigma, grid_quantiles(grid, sigma_by_quadrature(y, 1, 0.5, np.zeros_like, grid)))


@pytest.mark.parametrize("engine", ENGINES)
def test_separation_gives_the_posterior_under_the_priors(engine):
    x = np.linspace(-1, 1, 20)
    data = {"x": x, "y": x > 0.2}
    fit = be.stan_glm("y ~ x", data, "binomial", prior=be.normal(0, 20), iter=10_000, seed=1, engine=engine)
    intercepts, slopes = np.linspace(-15, 12, 500), np.linspace(-5, 100, 1500)
    eta = intercepts[:, None, None] + slopes[:, None] * x
    joint = (
        special.log_expit(np.where(data["y"], eta, -eta)).sum(axis=2) + stats.norm(0, 2.5).logpdf(intercepts)[:, None]
    )
    slope = special.logsumexp(joint, axis=0)
    assert follows(fit.draws.x, grid_quantiles(slopes, slope + stats.norm(0, 20).logpdf(slopes)))
    assert not follows(fit.draws.x, grid_quantiles(slopes, slope + stats.norm(0, 15).logpdf(slopes)))


@pytest.mark.parametrize("engine", ENGINES)
def test_poisson_rate_with_an_offset_is_gamma(engine):
    data = {"y": [0, 1, 0, 2], "days": [1.0, 2.0, 1.0, 3.5]}
    fit = be.stan_glm(
        "y ~ offset(log(days))", data, "poisson", prior_intercept=None, iter=10_000, seed=1, engine=engine
    )
    assert follows(np.exp(fit.draws.Intercept), stats.gamma(3, scale=1 / 7.5).ppf)


@pytest.mark.parametrize("engine", ENGINES)
def test_binomial_probability_from_cbind_is_beta(engine):
    data = {"s": [1, 0, 3, 0], "n": [5, 9, 7, 0]}
    fit = be.stan_glm("cbind(s, n - s) ~ 1", data, "binomial", prior_intercept=None, iter=10_000, seed=1, engine=engine)
    assert follows(special.expit(fit.draws.Intercept), stats.beta(4, 17).ppf)


@pytest.mark.parametrize("engine", ENGINES)
def test_negative_binomial_dispersion_by_quadrature(engine):
    y = np.array([0, 0, 1, 7, 2, 2, 15, 0, 3, 4])
    fit = be.stan_glm("y ~ 1", {"y": y}, "neg_binomial_2", iter=10_000, seed=1, engine=engine)
    intercepts, phis = np.linspace(-4, 8, 400), np.geomspace(0.01, 30, 800)
    likelihood = stats.nbinom.logpmf(y[:, None, None], phis, phis / (phis + np.exp(intercepts)[:, None])).sum(axis=0)
    density = special.logsumexp(likelihood + stats.norm(0, 2.5).logpdf(intercepts)[:, None], axis=0) - phis
    assert follows(fit.draws.reciprocal_dispersion, grid_quantiles(phis, density + np.log(phis)))
    assert not follows(fit.draws.reciprocal_dispersion, grid_quantiles(phis, density))


def hard_problem(name):
    rng = np.random.default_rng(3)
    size, width = {"skewed": (25, 3), "separated": (40, 4), "wide": (300, 40), "wider than long": (20, 30)}[name]
    x = pd.DataFrame(rng.normal(size=(size, width))).add_prefix("x")
    if name == "skewed":
        return x.assign(y=rng.poisson(np.exp(x.x0 - 1.5))), "poisson"
    return x.assign(
        y=x.x0 + x.x1 > 0 if name == "separated" else rng.logistic(x @ rng.normal(0, 0.5, width)) > 0
    ), "binomial"


@pytest.mark.stan
@pytest.mark.parametrize("name", ["skewed", "separated", "wide", "wider than long"])
def test_auto_matches_a_long_stan_run_on_hard_problems(name):
    data, family = hard_problem(name)
    auto = be.stan_glm("y ~ .", data, family, iter=4000, seed=1)
    assert disagreements(auto, be.update(auto, engine="stan", iter=20_000, seed=2)) == []


@pytest.mark.stan
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x * g", "gaussian"),
        ("y ~ 0 + g + x", "gaussian"),
        ("hit ~ x + g", "binomial"),
        ("count ~ x + offset(log(exposure))", "neg_binomial_2"),
    ],
)
@pytest.mark.filterwarnings("ignore:The prior has overruled")  # on purpose
def test_engines_agree_and_notice_another_prior(data, formula, family):
    ours = be.stan_glm(formula, data.head(40), family, prior=be.normal(0.5, 0.4), iter=6000, seed=1)
    stan = be.update(ours, engine="stan")
    assert (ours.engine, stan.engine) == ("numpy", "stan")
    assert disagreements(ours, stan) == []
    assert disagreements(be.update(ours, prior=be.normal(0.5, 0.2)), stan) != []


def intercept_by_quadrature(y, log_prior, grid):
    sigmas = np.geomspace(0.05, 60, 400)
    joint = stats.norm.logpdf(y[:, None, None], grid[:, None], sigmas).sum(axis=0) - sigmas + np.log(sigmas)
    return special.logsumexp(joint, axis=1) + log_prior(grid)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("prior", "frozen"), [(be.student_t(3, 0, 0.5), stats.t(3, 0, 0.5)), (be.cauchy(0, 0.5), stats.cauchy(0, 0.5))]
)
def test_heavy_tailed_priors_are_right(engine, prior, frozen):
    y, grid = np.array([1.2, 2.1, 0.7, 2.6, 1.5]), np.linspace(-5, 6, 1500)
    fit = be.stan_glm(
        "y ~ 1", {"y": y}, prior_intercept=prior, prior_aux=be.exponential(1), iter=10_000, seed=1, engine=engine
    )
    assert follows(fit.draws.Intercept, grid_quantiles(grid, intercept_by_quadrature(y, frozen.logpdf, grid)))
    assert not follows(
        fit.draws.Intercept, grid_quantiles(grid, intercept_by_quadrature(y, stats.norm(0, 0.5).logpdf, grid))
    )


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("shift", "unit", "x_shift"), [(1e9, 1, 0), (0, 1e-9, 0), (0, 1, 1e9), (1e9, 1, 1e9)])
def test_extreme_units_change_nothing(data, engine, shift, unit, x_shift):
    plain = be.stan_glm("y ~ x", data, seed=1)
    moved = be.stan_glm("y ~ x", data.assign(y=shift + unit * data.y, x=data.x + x_shift), seed=2, engine=engine)
    at_zero = be.posterior_epred(moved, {"x": [x_shift]})[:, 0]
    assert disagreements(plain, (moved.draws.assign(Intercept=at_zero - shift) / unit)) == []
    assert_allclose(be.prediction_summary(moved) / [unit, 1, 1, 1], be.prediction_summary(plain), rtol=0.08)


@pytest.mark.parametrize("engine", ENGINES)
def test_large_cell_means_without_an_intercept(data, engine):
    plain = be.stan_glm("y ~ 0 + g", data, prior=None, seed=1)
    moved = be.stan_glm("y ~ 0 + g", data.assign(y=data.y + 1e9), prior=None, seed=2, engine=engine)
    assert disagreements(plain, moved.draws - [1e9, 1e9, 1e9, 0]) == []


@pytest.mark.filterwarnings("ignore:The prior has overruled")  # on purpose
def test_a_vast_prior_scale_acts_as_flat(data):
    vast = be.stan_glm("y ~ x + z + w", data, prior=be.normal(0, [0.05, 1e15, 1e-3]), seed=1)
    flat = be.update(vast, prior={"x": be.normal(0, 0.05), "z": None, "w": be.normal(0, 1e-3)}, seed=2)
    assert disagreements(vast, flat) == []


@pytest.mark.stan
@pytest.mark.parametrize(("formula", "rows"), [("y ~ x + I(2 * x) + I(0 * x)", 160), ("y ~ x * z * w", 5)])
def test_collinear_and_wide_designs_fit_under_proper_priors(data, formula, rows):
    exact = be.stan_glm(formula, data.head(rows), prior=be.normal(0, 1), prior_aux=be.normal(1, 0.2), seed=1)
    assert disagreements(exact, be.update(exact, engine="stan")) == []


@pytest.mark.parametrize("engine", ENGINES)
def test_prior_draws_follow_the_centred_autoscaled_priors(data, engine):
    data["x"] = 10 * data.x + 50
    draws = be.stan_glm("y ~ x", data, prior_PD=True, iter=8000, seed=1, engine=engine).draws
    sd = data.y.std()
    assert follows(draws.x, stats.norm(0, 2.5 * sd / data.x.std()).ppf)
    assert follows(draws.Intercept + draws.x * data.x.mean(), stats.norm(data.y.mean(), 2.5 * sd).ppf)
    assert follows(draws.sigma, stats.expon(scale=sd).ppf)


@pytest.mark.parametrize(
    ("formula", "family", "options", "message"),
    [
        ("I(0 * y) ~ x", "gaussian", {}, "is constant"),
        ("y ~ I(2 * y)", "gaussian", {}, "reproduce the outcome"),
        ("y ~ x + z + I(2 * x)", "gaussian", FLAT, r"cannot determine 'x', 'I\(2 \* x\)'"),
        ("y ~ x + I(0 * x + 0.1)", "gaussian", FLAT, r"'I\(0 \* x \+ 0.1\)'.*constant"),
        ("y ~ x", "gaussian", {"prior": None, "prior_PD": True}, "flat prior has no draws.*'x'"),
        ("I(x > 0) ~ x + z", "binomial", FLAT, "separated by .*'x'"),
        ("I(count * (g != 'c')) ~ g", "poisson", FLAT, r"separated by .*g\[T.c\]"),
        ("count ~ x", "neg_binomial_2", {"prior_aux": None}, "flat prior_aux"),
    ],
)
def test_an_improper_posterior_is_refused(data, formula, family, options, message):
    with refusal(message):
        be.stan_glm(formula, data, family, **options)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("formula", "family"), [("y ~ x", "gaussian"), ("hit ~ x", "binomial")])
def test_a_seed_fixes_the_draws_whatever_the_cores(data, engine, formula, family):
    fit = be.stan_glm(formula, data, family, chains=3, iter=1500, seed=5, cores=1, engine=engine)
    assert fit.draws.index.levshape == (3, 750)
    assert_array_equal(fit.draws, be.update(fit, cores=2).draws)
    assert not np.array_equal(fit.draws, be.update(fit, seed=None).draws)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("formula", "family"), [("y ~ x", "gaussian"), ("hit ~ x", "binomial")])
def test_few_draws_give_one_warning_with_number_threshold_and_remedy(data, engine, formula, family):
    fit = one_warning(
        r"\(ESS\) is \d+.*below 400.*raise iter",
        lambda: be.stan_glm(formula, data, family, iter=60, seed=1, engine=engine),
    )
    assert fit.engine == engine


@pytest.mark.stan
def test_divergences_are_reported_when_the_step_size_is_forced():
    x = np.linspace(-1, 1, 20)
    options = {"prior": be.normal(0, 100), "engine": "stan", "adapt_delta": 0.3, "seed": 1}
    one_warning(
        r"\d+ divergent transitions.*adapt_delta",
        lambda: be.stan_glm("y ~ x", {"x": x, "y": x > 0}, "binomial", **options),
    )


@pytest.mark.parametrize(("formula", "family"), [("y ~ x", "gaussian"), ("hit ~ x + (1 | site)", "binomial")])
def test_a_deleted_fit_frees_its_draws_at_once(data, formula, family):
    call = be.stan_glmer if "|" in formula else be.stan_glm
    call(formula, data, family, seed=1)  # a library's first import may leave cycles of its own
    gc.disable()
    try:
        draws = weakref.ref(call(formula, data, family, seed=1).posterior)
        assert draws() is None
    finally:
        gc.enable()
