import numpy as np
import pandas as pd
import pytest
from helpers import one_warning, refusal
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal
from scipy import stats

import bayeval as be
from bayeval.fitting.updating import revised
from bayeval.model.families import family_named
from bayeval.prediction.future_densities import integrated_log_density

WEEK = np.array([0, 1, 2, 3, 4, 12, -8])


def simulated_series(seed, days=210, step=1.0, first="2023-01-02"):
    rng, dates = np.random.default_rng(seed), pd.date_range(first, periods=days)
    level, x = 100 + rng.normal(0, step, days).cumsum(), rng.normal(size=days)
    y = level + WEEK[dates.day_of_week] + rng.normal(0, 0.5, days)
    return pd.DataFrame({"date": dates, "level": level, "x": x, "y": y})


@pytest.fixture(scope="module")
def series():
    return simulated_series(1)


@pytest.fixture(scope="module")
def walk(series):
    return be.stan_glm("y ~ weekday(date) + rw(date)", series, seed=1)


@pytest.fixture(scope="module")
def stores():
    data = pd.concat([simulated_series(seed, 70).assign(store=seed) for seed in range(3)], ignore_index=True)
    return be.stan_glm("y ~ weekday(date) + rw(date | store)", data, seed=1)


def test_a_total_has_the_variance_of_a_summed_random_walk(walk):
    """Whole weeks from now: the known part varies by draw, and step k enters 28 - k + 1 days."""
    draws, last_week = walk.draws, be.posterior_epred(walk)[:, -7:]
    effects = np.c_[np.zeros(len(draws)), draws.filter(like="weekday(")]
    known = 28 * (last_week[:, -1] - effects[:, -1]) + 4 * effects.sum(axis=1)
    variance = known.var() + np.mean(draws["sd(rw|date)"] ** 2 * np.sum(np.arange(1, 29) ** 2) + 28 * draws.sigma**2)
    total, days = be.forecast(walk, 28, total=True).iloc[0], be.forecast(walk, 28)
    assert total.sd == pytest.approx(np.sqrt(variance), rel=0.04)
    assert total["mean"] == pytest.approx(known.mean(), abs=4 * total.sd / np.sqrt(len(draws)))
    assert total.sd > 3 * np.sqrt(np.sum(days.sd**2))  # what independent days would give


def test_a_number_of_periods_continues_the_calendar(series, walk):
    table = be.forecast(walk, 10)
    dates = pd.date_range(series.date.max(), periods=11)[1:]
    assert list(table.index) == list(dates)
    assert_array_equal(table, be.prediction_table(walk, {"date": dates}))
    assert_array_equal(table, be.forecast(walk, dates))
    assert not be.forecast(walk, 10, seed=2).equals(table)
    monthly = series[:40].assign(date=pd.date_range("2020-01-31", periods=40, freq="ME"))
    ahead = be.forecast(be.stan_glm("x ~ date", monthly), 2)
    assert list(ahead.index) == [pd.Timestamp("2023-05-31"), pd.Timestamp("2023-06-30")]


def test_totals_by_frequency_or_column_sum_their_own_rows(walk):
    future = pd.DataFrame({"date": pd.date_range("2023-07-31", periods=40), "half": np.arange(40) // 20})
    future = future.sample(frac=1, random_state=0)
    means = be.forecast(walk, future)["mean"]
    assert_allclose(be.forecast(walk, future, "half")["mean"], means.groupby(future.half).sum())
    for frequency, resampled in (("W", "W"), ("M", "ME"), ("10D", "10D")):
        expected = means.set_axis(future.date).resample(resampled).sum()
        table = be.forecast(walk, future, frequency)
        assert list(table.index) == list(expected.index)
        assert_allclose(table["mean"], expected)
    with refusal("neither a column of future nor a pandas frequency.*'half'"):
        be.forecast(walk, future, "halve")


def test_a_forecast_is_in_the_units_of_the_data(series):
    fit = be.stan_glm("log(y) ~ weekday(date) + rw(date)", series[:196], seed=1)
    total = be.forecast(fit, series[196:], total=True).iloc[0]
    assert total.y == pytest.approx(series.y[196:].sum())
    assert total.lower_95 < total.y < total.upper_95


def test_a_forecast_names_the_columns_that_it_needs(series, stores):
    with refusal("needs 'x'.*columns 'date', 'x'"):
        be.forecast(be.stan_glm("y ~ date + x", series), 28)
    with refusal("lacks the columns 'date', 'store'"):
        be.forecast(stores, series[["x"]])
    with refusal("needs 'store'"):
        be.forecast(stores, 28)
    with refusal("'store' of future is missing"):
        be.forecast(stores, {"date": ["2023-04-01"] * 2, "store": [1, None]}, total=True)


@pytest.mark.parametrize("formula", ["y ~ weekday(date)", "y ~ x"])
def test_a_total_needs_time_terms_where_errors_are_autocorrelated(series, formula):
    with refusal(r"autocorrelated.*be\.update\(fit, '\. ~ \. \+ rw\(date\) \+ ar\(date\)'\)"):
        be.forecast(be.stan_glm(formula, series.sample(frac=1, random_state=0), seed=1), series[-28:], total=True)


def test_the_call_in_that_error_runs(series, monkeypatch):
    named = series.assign(day=series.date.dt.day_name())
    fits = [be.fit_weekday(data, "y", "day") for data in (named, named.set_index("date"))]
    fits += [be.fit_weekday(named.set_index("date"), "y"), be.stan_glm("y ~ x", named.set_index("date"))]
    update = be.update
    monkeypatch.setattr(
        be, "update", lambda fit, *formula, **changes: (revised if formula else update)(fit, *formula, **changes)
    )
    for fit in fits:
        with refusal("Add time terms first") as caught:
            be.forecast(fit, fit.data[:7], total=True)
        model = eval(str(caught.value).partition("first: ")[2].removesuffix("."), {"be": be, "fit": fit})[2]
        assert model.design.timeline.column == "date"


def test_a_prior_goes_with_its_time_term(series):
    priors = {"sd(rw|date)": be.exponential(2), "sigma": be.exponential(3)}
    fit = be.stan_glm("y ~ rw(date)", series[:30], prior_aux=priors, prior_PD=True)
    assert be.update(fit, ". ~ . + x").recipe.prior_aux == priors
    assert be.update(fit, ". ~ x").recipe.prior_aux == {"sigma": priors["sigma"]}


def test_independent_errors_need_no_time_terms():
    for seed in range(20):
        fit = be.fit_weekday(simulated_series(seed, step=0), "y", "date", seed=1)
        assert be.forecast(fit, 28, total=True).sd.item() == pytest.approx(0.5 * np.sqrt(28 + 28**2 / 210), rel=0.2)


def test_a_weekday_model_is_one_step_from_a_forecast(series, walk):
    for weekly in (be.fit_weekday(series, "y", "date", seed=1), be.fit_weekday(series.set_index("date"), "y", seed=1)):
        assert_index_equal(be.forecast(weekly, 3).index, be.forecast(walk, 3).index)
        assert_frame_equal(be.forecast(be.update(weekly, ". ~ . + rw(date)"), 3), be.forecast(walk, 3))


def test_only_a_backtest_judges_a_model_with_time_terms(series, walk):
    for check in (be.loo, be.loo_predict, be.cv_kfold, lambda fit: be.cv_kfold(fit, group=series.date.dt.month, k=3)):
        with refusal("cv_rolling"):
            check(walk)
    for summary in (be.prediction_summary, be.scores, be.goodness_of_fit, be.bayes_R2):
        one_warning("saw its own effect", lambda summary=summary: summary(walk))
    one_warning("saw its own effect", lambda: be.scores(walk, series[:20]))
    assert len(be.prediction_summary(walk, simulated_series(2, 5, first="2023-08-01"))) == 1


def test_a_whole_series_can_still_be_held_out(stores):
    held_out = be.cv_kfold(stores, group="store", k=3).pointwise
    assert held_out.sd.min() > 3 * be.prediction_table(stores).sd.max()  # its path is unknown


def test_a_backtest_follows_the_models_own_dates_and_never_sees_the_future(series, walk):
    changed = series.assign(y=series.y + 5 * (series.index >= 196))
    one, other = (be.cv_rolling(walk, data[::-1], initial=196, horizon=14) for data in (series, changed))
    assert_array_equal(one.pointwise.horizon, np.arange(14, 0, -1))
    assert_array_equal(one.pointwise[["median", "sd"]], other.pointwise[["median", "sd"]])


@pytest.mark.parametrize("family", ["gaussian", "student_t"])
def test_the_density_of_a_future_row_does_not_rest_on_simulated_steps(family):
    """Five sds out, no simulated path comes near. A Student-t with a huge nu has the normal's closed form."""
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"t": range(300), "y": rng.normal(size=300).cumsum() + rng.normal(0, 0.5, 300)})
    priors = {"nu": be.gamma(1e4, 1)} if family == "student_t" else {}
    fit = be.stan_glm("y ~ rw(t)", data, family, prior_aux=priors, seed=1)
    last = be.posterior_epred(fit)[:, -1]
    sd = np.sqrt(25 * fit.draws["sd(rw|t)"] ** 2 + fit.draws.sigma**2)
    y = last.mean() + 5 * sd.mean()
    log_score = be.scores(fit, {"t": 324, "y": y}).estimate["log_score"]
    assert log_score == pytest.approx(np.log(stats.norm.pdf(y, last, sd).mean()), abs=0.05)


@pytest.mark.parametrize(("name", "y", "auxiliary"), [("poisson", 400, []), ("hurdle_gamma", 9, [900.0, 0.2])])
def test_steps_are_integrated_out_in_any_family(rng, name, y, auxiliary):
    family, y, trials, grid = family_named(name), np.full((1, 1), float(y)), np.ones((1, 1)), np.linspace(0, 8, 4001)
    stated = dict(zip(("shape", "zero"), auxiliary, strict=False))
    auxiliary = [np.full(len(grid), stated[parameter]) for parameter in family.parameter_names]
    likelihood = np.exp(family.log_density(y, grid[None], auxiliary, trials)[0])
    exact = np.log(np.trapezoid(likelihood * stats.norm.pdf(grid, 4, 0.5), grid))
    mean, sd = np.full((1, len(grid)), 4.0), np.full((1, len(grid)), 0.5)
    assert integrated_log_density(family, y, trials, mean, sd, auxiliary, rng) == pytest.approx(exact, abs=0.02)


def test_the_forecast_plot_shows_the_recent_past_and_the_table(series, walk):
    past, median = be.plot_forecast(walk, 14).lines
    assert_array_equal(past.get_ydata(), series.y[-42:])
    assert_array_equal(median.get_ydata(), be.forecast(walk, 14)["median"])


def test_each_series_has_a_panel_with_its_own_past(stores):
    future = pd.DataFrame({"date": pd.date_range("2023-03-13", periods=5).repeat(2), "store": [2.0, 0.0] * 5})
    for axes, store in zip(be.plot_forecast(stores, future, history=9), (0, 2), strict=True):
        assert_array_equal(axes.lines[0].get_ydata(), stores.data.query(f"store == {store}").y[-9:])


def test_the_components_are_the_simulated_ones_and_add_up(series, walk):
    level, week = (axes.lines[0].get_ydata() for axes in be.plot_components(walk))
    assert_allclose(week, WEEK - WEEK.mean(), atol=0.5)
    assert np.sqrt(np.mean((level - series.level - WEEK.mean()) ** 2)) < 0.5
    assert_allclose(level + np.tile(week, 30), be.posterior_epred(walk).mean(axis=0), atol=0.15)


def test_intervals_are_drawn_for_rows_with_no_outcome_yet(series, walk):
    ahead = pd.concat([series[-5:], pd.DataFrame({"date": pd.date_range("2023-07-31", periods=7)})])
    assert len(be.ppc_intervals(walk, x="date", data=ahead).collections[0].get_segments()) == 12
