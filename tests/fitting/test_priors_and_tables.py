import numpy as np
import pytest
import statsmodels.formula.api as smf
from helpers import one_warning, refusal
from numpy.testing import assert_allclose
from scipy import stats

import bayeval as be


def test_priors_by_term_and_by_coefficient(data):
    prior = {"g[T.c]": be.normal(9, 1), "g": be.normal(3, 2), "I(z ** 2)": None, "w:x": be.normal(1, 2, autoscale=True)}
    table = be.prior_summary(be.stan_glm("y ~ x + g + I(z^2) + x:w", data, prior=prior))
    sd = data.y.std()
    expected = {
        "Intercept": [data.y.mean(), 2.5 * sd],
        "x": [0, 2.5 * sd / data.x.std()],
        "g[T.b]": [3, 2],
        "g[T.c]": [9, 1],
        "I(z^2)": [np.nan, np.nan],
        "x:w": [1, 2 * sd / (data.x * data.w).std()],
        "sigma": [np.nan, sd],
    }
    assert_allclose(table.loc[list(expected), ["location", "adjusted_scale"]], list(expected.values()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": {"exposur": be.normal()}}, "Did you mean 'exposure'"),
        ({"prior": {"Intercept": be.normal()}}, "prior_intercept"),
        ({"prior": be.normal([0, 0, 0], 1)}, "3 values for 2 coefficients"),
        ({"prior": be.exponential()}, "for prior_aux"),
        ({"iter": 0}, "iter must be a whole number"),
        ({"chains": 2.5}, "chains must be a whole number"),
        ({"seed": -1}, "seed must be"),
        ({"engine": "jags"}, "engine must be one of"),
        ({"adapt_delta": 95}, "adapt_delta must lie between"),
        ({"prior_PD": "no"}, "True or False"),
    ],
)
def test_bad_arguments_are_named(data, options, message):
    with refusal(message):
        be.stan_glm("y ~ x + exposure", data, **options)


@pytest.mark.parametrize(
    "make",
    [
        lambda: be.normal(0, 0),
        lambda: be.normal(np.nan),
        lambda: be.student_t(-1),
        lambda: be.exponential(0),
        lambda: be.decov(0),
    ],
)
def test_impossible_priors_are_refused(make):
    with refusal("must be"):
        make()


def test_a_prior_with_no_parameter_is_not_ignored_in_silence(data):
    one_warning("prior_aux is not used", lambda: be.stan_glm("count ~ x", data, "poisson", prior_aux=be.exponential()))


def test_update_names_an_unknown_argument(fit):
    with pytest.raises(TypeError, match="Did you mean 'prior_PD'"):
        be.update(fit, prior_pd=True)


def test_tables_summarise_the_draws(fit):
    draws = fit.draws
    robust = np.c_[draws.median(), stats.median_abs_deviation(draws, scale="normal"), draws.quantile([0.1, 0.9]).T]
    assert_allclose(be.tidy(fit, conf_level=0.8), robust)
    assert_allclose(be.tidy(fit, robust=False).iloc[:, :2], np.c_[draws.mean(), draws.std()])
    assert list(be.tidy(fit, effects="fixed").index) == ["Intercept", "temp_feel"]
    assert be.posterior_interval(fit, pars="sigma").loc["sigma"].to_dict() == pytest.approx(
        {"5%": draws.sigma.quantile(0.05), "95%": draws.sigma.quantile(0.95)}
    )
    assert_allclose(be.rhat(fit), 1, atol=0.005)
    assert_allclose(be.neff_ratio(fit), 1, atol=0.15)


def test_the_printout_has_model_priors_and_estimates(fit):
    for text in (repr(fit), fit._repr_html_()):
        for part in (
            "rides ~ temp_feel",
            "731",
            "normal(100, 40)",
            "exponential(rate=0.0008)",
            f"{fit.draws.temp_feel.median():.2f}",
        ):
            assert part in text


@pytest.mark.filterwarnings("ignore:The prior has overruled")  # on purpose
def test_least_squares_matches_statsmodels(data):
    ours = be.least_squares(be.stan_glm("y ~ g * x + offset(z)", data, prior=be.normal(5, 0.01)))
    theirs = smf.ols("I(y - z) ~ g * x", data).fit()
    table = be.tidy(ours, conf_level=0.9)
    assert_allclose(table.loc[theirs.params.index], np.c_[theirs.params, theirs.bse, theirs.conf_int(0.1)])
    assert table.estimate["sigma"] == pytest.approx(np.sqrt(theirs.scale))
    assert be.goodness_of_fit(ours).RMSE[0] == pytest.approx(np.sqrt(theirs.ssr / len(data)))


@pytest.mark.filterwarnings("ignore:The data cannot determine")  # on purpose
def test_least_squares_reports_a_later_aliased_column_as_nan(data):
    table, theirs = (
        be.tidy(be.least_squares(be.stan_glm("y ~ x + I(3 - x) + z", data))),
        smf.ols("y ~ x + z", data).fit(),
    )
    assert table.loc["I(3 - x)"].isna().all()
    assert_allclose(table.loc[["Intercept", "x", "z"]].iloc[:, :2], np.c_[theirs.params, theirs.bse])


def test_least_squares_is_for_gaussian_fits(logistic):
    with refusal("is binomial"):
        be.least_squares(logistic)


def test_update_drops_the_prior_of_a_dropped_term(data):
    fit = be.stan_glm("y ~ x + g", data, prior={"g[T.b]": be.normal(1, 1), "x": be.normal(7, 1)})
    assert be.prior_summary(be.update(fit, ". ~ . - g")).location["x"] == 7


def test_priors_that_would_be_misread_are_refused(data):
    with refusal("by position, not by label"):
        be.normal(data[["z", "x"]].mean())
    with refusal("too extreme"):
        be.exponential(1e300)


def test_a_family_without_parameters_passes_no_unused_prior_on_to_another():
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=40), "y": rng.poisson(3, 40)}
    fit = be.stan_glm("y ~ s(x, k=3)", data, "poisson", prior_aux=None, prior_PD=True)
    priors = be.prior_summary(be.update(fit, family="neg_binomial_2"))
    assert priors.loc["reciprocal_dispersion", "distribution"] == "exponential"
