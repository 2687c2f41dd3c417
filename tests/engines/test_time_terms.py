import numpy as np
import pandas as pd
import pytest
from helpers import disagreements, one_warning, r_data, refusal
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from statsmodels.tsa.statespace.mlemodel import MLEModel

import bayeval as be
from bayeval.engines.laplace import interpolation, sweep
from bayeval.engines.laplace.approximation import Approximation
from bayeval.engines.laplace.chart import Chart
from bayeval.engines.laplace.expansion import Expansion
from bayeval.engines.laplace.target import Target
from bayeval.engines.problem import Problem
from bayeval.prediction.from_fit import FitPredictions

FORMULA = "y ~ x + rw(date) + ar(date)"
MGCV = (
    (3, 10, 15, 20, 25, 30, 35, 45, 55),
    (-0.98, 0.21, -24.38, -115.22, -67.2, 27.23, 25.63, -0.74, 0.48),
    (9.98, 6.29, 4.62, 5.41, 4.97, 6.18, 5.3, 6.62, 8.98),
)
START = pd.Timestamp("2024-01-01")


def simulated(periods, stores=1, each=1, rho=0.6, seed=0):
    rng, frames = np.random.default_rng(seed), []
    for store in range(stores):
        wobble = np.zeros(periods)
        for period in range(1, periods):
            wobble[period] = rho * wobble[period - 1] + rng.normal(0, 0.5)
        day = np.repeat(np.arange(periods), each)
        x = rng.normal(size=len(day))
        eta = rng.normal(1, 0.5) + 0.4 * x + (wobble + rng.normal(0, 0.15, periods).cumsum())[day]
        frame = {"date": START + pd.to_timedelta(day, unit="D"), "day": day, "store": f"s{store}", "x": x}
        frames.append(pd.DataFrame(frame | {"y": rng.normal(eta, 0.5), "count": rng.poisson(np.exp(eta))}))
    return pd.concat(frames, ignore_index=True)


def shares(rows):
    return rows.assign(y=stats.logistic.cdf(rows.y))


@pytest.fixture(scope="module")
def series():
    return simulated(80).drop(range(30, 40))


@pytest.fixture(scope="module")
def fit(series):
    return be.stan_glm(FORMULA, series, prior=be.normal(0, 2), prior_intercept=be.normal(0, 3), seed=1)


@pytest.fixture(scope="module")
def stores():
    return be.stan_glm("y ~ rw(date | store) + ar(date | store)", simulated(20, stores=4, each=2), seed=1)


def kalman_filter(series, sigma, step, sd, rho, ahead=0):
    """The state is the centred intercept, the slope, the walk and the autoregression."""
    days = series.set_index("day").reindex(range(80 + ahead))
    model = MLEModel(days.y.to_numpy(), k_states=4)
    ones = np.ones(len(days))
    model["design"] = np.array([[ones, days.x.fillna(0) - series.x.mean(), ones, ones]])
    model["transition"], model["selection"] = np.diag([1, 1, 1, rho]), np.eye(4)
    model["state_cov"], model["obs_cov"] = np.diag([0, 0, step**2, sd**2 * (1 - rho**2)]), [[sigma**2]]
    model.ssm.initialize_known(np.zeros(4), np.diag([9.0, 4.0, 0.0, sd**2]))
    return model.ssm.filter()


def exact_approximation(model):
    target = Target(Problem.of(model))
    at = np.zeros((target.units.n_latent, 1)), target.priors.starting_theta()[:, None]
    return Approximation(Expansion.around(target, *at))


def theta_of(model, scalars):
    values = np.zeros((len(model.parameters.names), len(scalars)))
    values[model.parameters.auxiliary.start : model.parameters.effects.start] = np.transpose(scalars)
    return Problem.of(model).units.in_standard_units(values)[1]


def test_the_likelihood_is_the_kalman_filters(series, fit):
    scalars = [(0.5, 0.1, 0.6, 0.6), (0.01, 0.4, 0.3, -0.5), (0.9, 0.001, 2.0, 0.999), (0.2, 0.2, 0.7, 0.0)]
    approximation, theta = exact_approximation(fit.model), theta_of(fit.model, scalars)
    ours = approximation.log_marginal(theta) - approximation.priors.log_density(theta)
    theirs = np.array([kalman_filter(series, *values).llf for values in scalars])
    assert_allclose(ours - ours[0], theirs - theirs[0], atol=1e-5)


def test_forecasts_at_fixed_parameters_are_the_kalman_filters(series, fit, rng):
    scalars, count = (0.5, 0.2, 0.6, 0.8), len(fit.posterior)
    approximation, theta = exact_approximation(fit.model), theta_of(fit.model, [scalars] * count)
    conditional, units = (
        approximation.given(theta, approximation.priors.precision(theta)[0]),
        approximation.priors.units,
    )
    values = units.in_data_units(conditional.place(rng.standard_normal((units.n_latent, count))), theta)
    posterior = type(fit.posterior)(fit.model.parameters, values, "numpy", fit.posterior.health)
    future = pd.DataFrame({"date": fit.model.design.timeline.following(20), "x": 0.0})
    rows = fit.model.design.encode(future, "data", outcome=False)
    outcomes = FitPredictions(fit.model.design, posterior, rows, seed=1).matrix(lambda block: block.outcomes())
    filtered = kalman_filter(series, *scalars, ahead=20)
    standard = (outcomes - filtered.forecasts[0, 80:]) / np.sqrt(filtered.forecasts_error_cov[0, 0, 80:])
    assert_allclose(standard.mean(axis=0), 0, atol=4 / np.sqrt(count))
    assert_allclose(standard.std(axis=0), 1, atol=4 / np.sqrt(2 * count))


@pytest.mark.parametrize("dropped", [[], [3, 17, 18]])
@pytest.mark.parametrize("walk", ["rw(date | store)", "rw(date | store) + (1 | store)", "rw(date)"])
def test_many_series_have_the_likelihood_of_their_covariance_matrix(walk, dropped):
    data = simulated(9, stores=3).drop(dropped)
    call = be.stan_glmer if "(1" in walk else be.stan_glm
    model = call(f"y ~ 0 + x + {walk} + ar(date | store)", data, prior=be.normal(0, 2), prior_PD=True).model
    model = type(model)(model.design, model.rows, model.scaling, model.stated_priors)
    day, same = data.day.to_numpy(), np.equal.outer(*[data.store.to_numpy()] * 2)
    names = model.parameters.names[model.parameters.auxiliary.start : model.parameters.effects.start]

    def log_likelihood(given):
        covariance = 4 * np.outer(data.x, data.x) + given["sigma"] ** 2 * np.eye(len(data))
        covariance += given["sd(rw|date)"] ** 2 * np.minimum.outer(day, day) * (same if "|" in walk else 1)
        covariance += given["sd(ar|date)"] ** 2 * given["rho(ar|date)"] ** abs(np.subtract.outer(day, day)) * same
        covariance += given.get("sd(rw_start|store)", given.get("sd(Intercept|store)", 0)) ** 2 * same
        return stats.multivariate_normal(cov=covariance).logpdf(data.y)

    scalars = np.random.default_rng(0).uniform(0.1, 0.9, (3, len(names)))
    approximation, theta = exact_approximation(model), theta_of(model, scalars)
    ours = approximation.log_marginal(theta) - approximation.priors.log_density(theta)
    assert np.ptp(ours - [log_likelihood(dict(zip(names, values, strict=True))) for values in scalars]) < 1e-7


@pytest.mark.parametrize("dropped", [[], [3, 17, 18]])
@pytest.mark.parametrize(
    "terms", ["rw(date | store)", "rw(date | store) + ar(date | store)", "rw(date) + ar(date | store)"]
)
def test_a_sweep_integrates_and_draws_as_lapack_does(terms, dropped, rng):
    model = be.stan_glm(f"y ~ x + {terms}", simulated(29, stores=3).drop(dropped), prior_PD=True).model
    approximation = exact_approximation(type(model)(model.design, model.rows, model.scaling, model.stated_priors))
    theta, inner = rng.normal(size=(approximation.priors.units.n_theta, 400)), rng.normal(size=(2, 400))
    precision = approximation.priors.precision(theta)[0]
    exact, swept = approximation.given(theta, precision), sweep.Sweep(approximation.expansion.outer)
    mean = exact.whitened_outer_mean(inner)
    integrals = swept.log_integral(exact.weight, precision.terms, inner)
    assert_allclose(integrals, exact.outer.log_determinant + (mean**2).sum(axis=0) / 2)
    paths = np.empty_like(mean)
    swept.draw(exact.weight, precision.terms, inner, rng, out=paths)
    standard = exact.outer.standardise(paths) - mean
    assert stats.kstest(standard.ravel(), "norm").pvalue > 0.001
    assert_allclose(standard @ standard.T / 400, np.eye(len(standard)), atol=0.35)


@pytest.mark.parametrize(("family", "submodels"), [("student_t", None), ("gaussian", {"sigma": "~ x"})])
def test_paths_are_integrated_out_under_each_rows_own_precision(series, family, submodels, rng):
    model = be.stan_glm(FORMULA, series, family, submodels=submodels, prior_PD=True).model
    approximation = exact_approximation(type(model)(model.design, model.rows, model.scaling, model.stated_priors))
    target, day = approximation.expansion.target, series.day.to_numpy()
    theta, (errors, logs) = rng.normal(0, 0.5, (target.units.n_theta, 3)), rng.normal(size=(2, len(day), 3))
    precision, density = target.priors.precision(theta)
    root, _, squares = target.weighted_rows.fitted(np.exp(logs), errors, precision.terms)
    ours = density - target.priors.log_density(theta) + root.log_determinant + (logs.sum(axis=0) - squares) / 2
    for chain, (step, shock, rho) in enumerate(zip(*np.exp(theta[-3:-1]), np.tanh(theta[-1]), strict=True)):
        covariance = np.diag(np.exp(-logs[:, chain])) + step**2 * np.minimum.outer(day, day)
        covariance += shock**2 / (1 - rho**2) * rho ** abs(np.subtract.outer(day, day))
        ours[chain] -= stats.multivariate_normal(cov=covariance).logpdf(errors[:, chain])
    assert np.ptp(ours) < 1e-7


@pytest.mark.parametrize("family", ["gaussian", "student_t", "beta", "hurdle_gamma"])
def test_the_chart_is_undone_and_has_its_jacobian(series, family, rng):
    problem = Problem.of((model := be.stan_glm(FORMULA, shares(series), family, prior_PD=True).model), model.rows)
    chart, theta = Chart.of(problem), rng.normal(size=(problem.units.n_theta, 1))
    assert len(chart.shares) == 2
    points, log_jacobian = chart.from_theta(theta)
    assert_allclose(chart.to_theta(points), theta)
    slopes = (chart.from_theta(theta + 1e-6 * np.eye(len(theta)))[0] - points) / 1e-6
    assert_allclose(np.linalg.slogdet(slopes)[1], log_jacobian[0], atol=1e-4)


def test_a_rough_interpolation_leaves_the_posterior_as_it_is(fit, monkeypatch):
    monkeypatch.setattr(interpolation, "_SMOOTHING", 100.0)
    monkeypatch.setattr(sweep, "_FEWEST_EFFECTS", 0)
    rough = be.update(fit, seed=2)
    monkeypatch.setattr(sweep, "_FEWEST_EFFECTS", np.inf)
    assert not disagreements(rough, be.update(fit, seed=3))


@pytest.mark.parametrize("formula", ["y ~ 0 + rw(date)", "y ~ s(x) + rw(date) + ar(date)"])
def test_a_gaussian_needs_no_trajectories_with_no_coefficients_or_a_smooth_that_vanishes(formula):
    fit = be.stan_glm(formula, simulated(200), seed=1)
    assert not fit.troubles
    assert not fit.posterior.health.trajectories


@pytest.mark.parametrize("rho", [0.0, 0.99])
def test_a_correlation_near_either_end_samples_without_trouble(rho):
    assert not be.stan_glm(FORMULA, simulated(200, rho=rho), seed=1, engine="numpy").troubles


def test_student_t_noise_takes_an_outlier_that_the_path_does_not_follow(series):
    spiked = series.assign(y=series.y + 12 * (series.day == 50))
    fit = be.stan_glm("y ~ x + rw(date)", spiked, "student_t", seed=1, engine="numpy")
    assert abs(be.posterior_epred(fit, series[series.day == 50]).mean() - series.y[50]) < 2
    assert 0.2 < fit.draws.sigma.median() < 0.8


def test_a_path_may_all_but_replace_a_gammas_noise(series):
    assert not be.stan_glm("exp(y / 4) ~ x + ar(date)", series, "gamma", seed=1, engine="numpy").troubles


def test_a_hurdles_amounts_have_the_posterior_of_a_gaussian_on_their_logs(series):
    is_zero = series.day % 4 == 2
    amounts = series.assign(y=np.exp(series.y) * ~is_zero)
    hurdle, logs = (
        be.stan_glm(FORMULA, amounts, "hurdle_lognormal", seed=1),
        be.stan_glm(FORMULA, series[~is_zero], seed=1),
    )
    assert not hurdle.troubles
    assert (abs(hurdle.draws[logs.draws.columns].mean() - logs.draws.mean()) < 0.2 * logs.draws.std()).all()


@pytest.mark.parametrize("family", ["beta", "zero_inflated_poisson"])
def test_a_simulated_path_is_recovered(family, rng):
    x, path = rng.normal(size=60), rng.normal(0, 0.2, 60).cumsum()
    mean = stats.logistic.cdf(eta := 0.4 * x + path)
    outcomes = {
        "beta": rng.beta(30 * mean, 30 * (1 - mean)),
        "zero_inflated_poisson": rng.poisson(20 * np.exp(eta)) * (rng.random(60) > 0.25),
    }
    fit = be.stan_glm("y ~ x + rw(t) + ar(t)", {"t": range(60), "x": x, "y": outcomes[family]}, family, seed=1)
    draws = be.posterior_linpred(fit) - be.posterior_linpred(fit).mean(axis=1, keepdims=True)
    assert not fit.troubles
    assert abs(fit.draws.x.mean() - 0.4) < 3 * fit.draws.x.std()
    assert 0.3 < np.mean((eta - eta.mean() - draws.mean(axis=0)) ** 2 / draws.var(axis=0)) < 2


def test_shuffled_rows_and_other_units_give_the_same_model(series):
    plain = be.stan_glm(FORMULA, series, seed=1)
    messy = series.sample(frac=1, random_state=0).assign(y=lambda rows: 1e6 * rows.y)
    scaled = be.stan_glm(FORMULA, messy, seed=1).draws
    units = np.where(scaled.columns == "rho(ar|date)", 1, 1e6)
    assert (abs(scaled.mean() / units - plain.draws.mean()) < 0.15 * plain.draws.std()).all()


def test_a_row_has_one_path_in_any_batch_or_order(stores):
    rows = pd.DataFrame({"date": START + pd.to_timedelta([25, -3, 21, 4, 40, 4], unit="D")})
    rows["store"] = ["s1", "s1", "new", "new", "s1", "s2"]
    together = one_warning("'new' in 'store'", lambda: be.posterior_epred(stores, rows))
    for row in range(len(rows)):
        assert_array_equal(
            be.posterior_epred(stores, rows[row : row + 1], allow_new_levels=True)[:, 0], together[:, row]
        )


def test_new_stores_and_earlier_periods_have_the_spread_of_the_prior(stores):
    draws, rows = stores.draws, pd.DataFrame({"date": START + pd.to_timedelta([30, -30], unit="D"), "store": "new"})
    variance = draws["sd(rw_start|store)"] ** 2 + 30 * draws["sd(rw|date)"] ** 2 + draws["sd(ar|date)"] ** 2
    for column in be.posterior_epred(stores, rows, allow_new_levels=True).T:
        assert stats.kstest((column - draws.Intercept) / np.sqrt(variance), "norm").pvalue > 0.001


def test_re_form_leaves_time_terms_in():
    fit = be.stan_glmer("y ~ rw(date | store) + (1 | store)", simulated(10, stores=3), prior_PD=True, seed=1)
    assert "sd(rw_start|store)" not in fit.draws
    typical = be.posterior_epred(fit, re_form=False)
    assert_allclose(typical[:, 0], fit.draws.Intercept)
    assert_allclose(typical[:, 3], fit.draws.Intercept + fit.draws["b[rw|date:store:2024-01-04:s0]"])


def test_prior_aux_names_the_scalars_of_terms(series):
    priors = {"sd(rw|date)": be.exponential(20), "rho(ar|date)": be.normal(0.5, 0.1)}
    fit = be.stan_glm("count ~ rw(date) + ar(date) + s(x)", series, "poisson", prior_aux=priors, prior_PD=True, seed=1)
    assert be.prior_summary(fit).loc["sd(rw|date)", "adjusted_rate"] == pytest.approx(20)
    assert_allclose(fit.draws[[*priors, "sd(s(x))"]].mean(), [0.05, 0.5, 1], rtol=0.07)
    assert stats.kstest(fit.draws["b[rw|date:2024-03-05]"] / fit.draws["sd(rw|date)"] / 8, "norm").pvalue > 0.001
    assert "in 80 periods (day)" in str(fit)
    with refusal(r"sd\(rw\|day\).*sd\(rw\|date\)"):
        be.update(fit, prior_aux={"sd(rw|day)": be.exponential(1)})


@pytest.mark.parametrize("periods", [25, 400])
def test_a_walk_is_expected_to_drift_by_the_outcomes_sd_however_long_it_is(periods):
    data = simulated(periods)
    drift = be.stan_glm("y ~ rw(day)", data, prior_PD=True, seed=1).draws[f"b[rw|day:{periods - 1}]"]
    assert drift.abs().mean() == pytest.approx(np.sqrt(2 / np.pi) * data.y.std(), rel=0.1)


def test_an_autoregression_that_binary_outcomes_do_not_have_leaves_their_coefficients_as_they_are(rng):
    data = pd.DataFrame(rng.normal(size=(150, 7)), columns=list("abcdefg")).assign(t=np.arange(150))
    data["y"] = rng.logistic(data.a) > 0
    plain = be.stan_glm("y ~ . - t", data, "binomial", seed=1)
    in_time = be.update(plain, ". ~ . + ar(t)")
    assert in_time.draws["a"].mean() == pytest.approx(plain.draws["a"].mean(), rel=0.15)


def test_a_saved_fit_predicts_the_same(tmp_path):
    data = simulated(12, stores=2).assign(date=lambda rows: rows.date.dt.strftime("%d %b %Y"))
    formula = "y ~ weekday(date) + season(date, 7, 1) + s(x, k=5) + rw(date | store) + ar(day)"
    fit = be.stan_glm(formula, data, prior_aux={"sd(s(x))": be.exponential(2)}, prior_PD=True, seed=1)
    be.save(fit, tmp_path / "fit")
    loaded, later = be.load(tmp_path / "fit"), data.assign(date="2024-03-01", day=60, x=9.0)
    assert loaded.model.design.latent_terms == fit.model.design.latent_terms
    assert_array_equal(be.posterior_epred(loaded, later), be.posterior_epred(fit, later))


def test_a_smooth_is_mgcvs_and_straight_beyond_its_range():
    """mgcv's gam(accel ~ s(times, bs = "cr", k = 10), data = MASS::mcycle, method = "REML"), with standard errors."""
    times, estimates, errors = np.array(MGCV)
    fit = be.stan_glm("accel ~ s(times)", r_data("MASS", "mcycle"), seed=1)
    curve = be.posterior_epred(fit, {"times": times})
    assert_allclose((curve.mean(axis=0) - estimates) / errors, 0, atol=0.25)
    assert_allclose(curve.std(axis=0), errors, rtol=0.1)
    for beyond in ([57.599, 57.6, 70, 100], [2.401, 2.4, 0, -30]):
        slopes = np.diff(be.posterior_epred(fit, {"times": beyond})) / np.diff(beyond)
        assert_allclose(slopes, slopes[:, [0, 0, 0]], atol=1e-4)


@pytest.mark.stan
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ s(x, k=5) + rw(date | store) + ar(date | store)", "gaussian"),
        ("count ~ x + rw(date) + (1 | store)", "poisson"),
        ("y ~ s(x, k=5) + (x | store)", "gaussian"),
    ],
)
def test_stan_agrees(formula, family):
    call = be.stan_glm if formula.endswith("ar(date | store)") else be.stan_glmer
    fit = call(formula, simulated(12, stores=4, each=3), family, seed=1, engine="numpy")
    assert not disagreements(fit, be.update(fit, engine="stan"))


@pytest.mark.stan
@pytest.mark.parametrize(("family", "submodels"), [("student_t", None), ("gaussian", {"sigma": "~ x"})])
def test_stan_agrees_where_rows_have_their_own_precision(family, submodels):
    rows = simulated(20, each=3)
    rows.loc[[7, 31, 50], "y"] += [4, -3, 5]
    fit = be.stan_glm(FORMULA, rows, family, submodels=submodels, seed=1, engine="numpy")
    assert not disagreements(fit, be.update(fit, engine="stan"))
