import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import one_warning, refusal
from numpy.testing import assert_allclose, assert_array_equal

import bayeval as be
from bayeval.effects import population

MODELS = {
    "linear": ("y ~ poly(x, 2) * g + log(exposure) + promo + offset(z)", "gaussian"),
    "transformed": ("log(positive) ~ x * g + exposure", "gaussian"),
    "counts": ("count ~ scale(x) + g + offset(log(exposure))", "poisson"),
    "shares": ("cbind(count, site) ~ x + I(x > 0) + g", "binomial"),
}


def epred(fit, frame, **options):
    return be.posterior_epred(fit, frame, scale="original", **options)


@pytest.mark.parametrize("name", MODELS)
def test_averages_are_those_of_the_whole_matrix_however_the_rows_are_cut(data, monkeypatch, name):
    data = data[data["count"] + data.site > 0]
    fit = be.stan_glm(MODELS[name][0], data, MODELS[name][1], seed=1)
    rows = pd.concat([data, data.iloc[:30]])
    monkeypatch.setattr(population, "_CHUNK_CELLS", 300)
    weights = pd.get_dummies(rows.promo).to_numpy() * rows[["exposure"]].to_numpy()
    weights /= weights.sum(axis=0)
    options = {"data": rows, "by": "promo", "weights": "exposure"}

    def average(**changes):
        return epred(fit, rows.assign(**changes)) @ weights

    assert_allclose(be.avg_predictions(fit, **options).draws, average())
    assert_allclose(be.avg_comparisons(fit, "x", **options).draws, average(x=rows.x + 1) - average(), atol=1e-12)
    ratio = be.avg_comparisons(fit, {"g": ("c", "b")}, comparison="ratio", **options)
    assert_allclose(ratio.draws, average(g="b") / average(g="c"))
    assert_allclose(ratio.table.prob_positive, (ratio.draws > 1).mean())
    slopes = (average(x=rows.x + 1e-6) - average(x=rows.x - 1e-6)) / 2e-6
    assert_allclose(be.avg_slopes(fit, "x", **options).draws, slopes, atol=1e-5)


def test_each_kind_of_column_gets_its_own_contrast(data):
    data["dose"], data["treated"] = data.site % 3, data.promo.astype(int)
    fit = be.stan_glm("y ~ x + C(g, base='b') + C(dose) + treated + I(z > 0) + offset(w)", data, seed=1)
    effects = be.avg_comparisons(fit)
    assert list(effects.table.index) == [
        ("x", "+1"),
        ("g", "a - b"),
        ("g", "c - b"),
        ("dose", "1 - 0"),
        ("dose", "2 - 0"),
        ("treated", "1 - 0"),
        ("z", "+1"),
    ]
    assert list(effects.table) == ["estimate", "std_error", "conf_low", "conf_high", "prob_positive"]
    assert_allclose(effects.draws.iloc[:, :6], fit.draws.iloc[:, 1:7], atol=1e-12)
    assert_allclose(be.avg_comparisons(fit, {"x": 10}).draws.iloc[:, 0], 10 * fit.draws.x)
    without_g = be.avg_comparisons(fit, "g", data.drop(columns="g"))
    assert_allclose(without_g.draws, effects.draws["g"], atol=1e-12)


@pytest.mark.parametrize("day", ["date", None])
def test_a_weekday_models_days_are_compared_with_its_baseline(rides, day):
    fit = be.fit_weekday(rides if day else rides.set_index("date"), "rides", day, first_day="Sun", seed=1)
    effects = be.avg_comparisons(fit)
    assert effects.table.index[0][1] == "Mon - Sun"
    assert_allclose(effects.draws, fit.draws.iloc[:, 1:7], atol=1e-8)
    assert_allclose(be.avg_predictions(fit).draws.iloc[:, 0], be.posterior_epred(fit).mean(axis=1))


def test_slopes_hold_over_orders_of_magnitude_and_at_the_ends_of_a_spline(data):
    data["size"], data["stamp"] = np.exp(4 * data.x), 1e9 + data.w
    fit = be.stan_glm("y ~ log(size)", data, seed=1)
    assert_allclose(be.avg_slopes(fit).draws.iloc[:, 0], fit.draws["log(size)"] * np.mean(1 / data["size"]), rtol=1e-3)
    fit = be.stan_glm("y ~ stamp", data, seed=1)
    assert_allclose(be.avg_slopes(fit).draws.iloc[:, 0], fit.draws.stamp, atol=1e-5)
    cubic = be.stan_glm("y ~ bs(x, df=3)", data, seed=1)
    curve = np.polynomial.Polynomial.fit(data.x, be.posterior_epred(cubic)[0], 3)
    assert be.avg_slopes(cubic).draws.iloc[0, 0] == pytest.approx(curve.deriv()(data.x).mean(), rel=1e-5)


def test_a_row_near_a_jump_has_a_slope_and_one_on_it_is_named(data):
    data.loc[3, "x"] = 1e-7
    fit = be.stan_glm("y ~ x + I(x > 0) + sqrt(count)", data, seed=1)
    assert_allclose(be.avg_slopes(fit, "x").draws.iloc[:, 0], fit.draws.x, atol=1e-6)
    with refusal("no slope in 'x' at 0.0 .row 3"):
        be.avg_slopes(fit, "x", data.assign(x=data.x.round(6)))
    with refusal("no slope in 'count' at 0.0"):
        be.avg_slopes(fit, "count")


def test_group_slopes_move_and_an_unseen_group_has_one_effect_on_both_sides(grouped, monkeypatch):
    monkeypatch.setattr(population, "_CHUNK_CELLS", 6)
    cells = pd.DataFrame({"site": [99, 3, 98, 99, 3], "x": [0.0, 1, 2, 3, 4]})
    effects = one_warning("'98', '99'", lambda: be.avg_comparisons(grouped, "x", cells, by="site"))
    assert_allclose(effects.draws["x", "+1", 3], grouped.draws.x + grouped.draws["b[x|site:3]"])
    ends = epred(grouped, {"site": [99, 99], "x": [0, 1]}, allow_new_levels=True)
    assert_allclose(effects.draws["x", "+1", 99], ends[:, 1] - ends[:, 0], atol=1e-12)
    assert_allclose(
        be.avg_slopes(grouped, "x", cells, by="site", allow_new_levels=True).draws, effects.draws, atol=1e-7
    )
    typical = be.avg_comparisons(grouped, "x", cells[["x"]], re_form=False)
    assert_allclose(typical.draws.iloc[:, 0], grouped.draws.x)


def test_many_rows_never_hold_all_their_draws(logistic, rng):
    rows = pd.DataFrame({"casual_rides": rng.uniform(10, 3000, 10_000), "temp_feel": 60.0})
    tracemalloc.start()
    be.avg_predictions(logistic, rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.2 * len(rows) * 4000 * 8


def test_rows_that_miss_a_predictor_are_dropped_with_their_weights(fit, rides):
    holed = rides.assign(temp_feel=rides.temp_feel.mask(rides.index < 5))
    found = one_warning("Dropped 5 rows", lambda: be.avg_predictions(fit, holed, weights=rides.humidity.to_numpy()))
    assert_allclose(found.draws, be.avg_predictions(fit, rides[5:], weights="humidity").draws)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": np.r_[-1, np.ones(730)]}, "negative or infinite in row 0"),
        ({"weights": np.r_[np.nan, np.ones(730)]}, "missing in row 0"),
        ({"weights": np.zeros(731)}, "zero in all rows,"),
        ({"weights": "weekend", "by": "weekend"}, "zero in all rows of the by= group False"),
        ({"variables": "temp"}, "Did you mean 'temp_feel'"),
        ({"variables": {"temp_feel": (1, 2, 3)}}, "two values"),
        ({"variables": {"temp_feel": ("a", "b")}}, "finite number"),
        ({"variables": []}, "empty"),
        ({"comparison": "odds"}, "comparison must be one of"),
    ],
)
def test_bad_arguments_are_named(fit, arguments, message):
    with refusal(message):
        be.avg_comparisons(fit, **arguments)


def test_an_outcome_with_no_way_back_to_its_units_needs_its_scale_stated(data):
    fit = be.stan_glm("I(y / 2) ~ x", data, seed=1)
    with refusal("scale='model'"):
        be.avg_slopes(fit)
    assert_allclose(be.avg_slopes(fit, scale="model").draws.iloc[:, 0], fit.draws.x)


def test_tables_and_plots_take_effects_and_frames_of_draws(logistic):
    effects = be.avg_slopes(logistic, by="year")
    assert be.tidy(effects).equals(effects.table.drop(columns="prob_positive"))
    assert_allclose(be.posterior_interval(effects, 0.8), effects.draws.quantile([0.1, 0.9]).T)
    assert list(be.posterior_interval(effects, pars="temp_feel").index) == list(effects.table.index[2:])
    assert_allclose(be.tidy(effects.draws.to_numpy(), robust=False).estimate, effects.draws.mean())
    labels = [label.get_text() for label in be.mcmc_intervals(effects).get_yticklabels()]
    assert labels[0] == "casual_rides, dY/dX, 2011"
    assert len(be.mcmc_trace(effects)[0].lines) == 4
    assert "the probability that weekend is True, over 731 rows" in str(effects)


def test_exponentiating_leaves_scales_alone(data):
    fit = be.stan_glm("log(positive) ~ x + g", data, seed=1)
    ends = ["estimate", "conf_low", "conf_high"]
    for model in (fit, be.least_squares(fit)):
        plain, ratios = be.tidy(model), be.tidy(model, exponentiate=True)
        assert_allclose(ratios[ends][:-1], np.exp(plain[ends][:-1]), rtol=1e-6)
        assert_allclose(ratios.std_error[:-1], (plain.std_error * ratios.estimate)[:-1], rtol=0.03)
        assert_array_equal(ratios.loc["sigma"], plain.loc["sigma"])
    with refusal("overflows"):
        be.tidy(fit.draws * 1e4, exponentiate=True)


def test_point_summaries_follow_their_definitions(data):
    data = data[data.site > 0].set_index("w")
    fit = be.stan_glm("cbind(count, site) ~ x", data, "binomial", seed=1)
    eta = be.coef(fit)["Intercept"] + be.coef(fit)["x"] * data.x
    pd.testing.assert_series_equal(be.predict(fit), eta, check_names=False)
    assert_allclose(be.residuals(fit), data["count"] / (data["count"] + data.site) - 1 / (1 + np.exp(-eta)))
    new = be.predict(fit, data=data.iloc[:3], type="response")
    assert_allclose(new, be.posterior_epred(fit, data.iloc[:3]).mean(axis=0))
    assert new.index.equals(data.index[:3])
    p, trials = be.posterior_epred(fit), (data["count"] + data.site).to_numpy()
    explained = (p * trials).var(axis=1, ddof=1)
    assert_allclose(be.bayes_R2(fit), explained / (explained + (trials * p * (1 - p)).mean(axis=1)))


def test_loo_predictions_are_the_closed_form_ones_and_influential_rows_are_named(data):
    fit = be.stan_glm("y ~ x + z", data, prior=None, prior_intercept=None, seed=1)
    x = np.c_[np.ones(len(data)), data.x, data.z]
    hat = x @ np.linalg.pinv(x)
    exact = data.y - (data.y - hat @ data.y) / (1 - np.diag(hat))
    assert np.abs(be.loo_predict(fit) - exact).max() < 0.02 < np.abs(be.fitted(fit) - exact).max()
    outlier = be.update(fit, data=data.assign(y=data.y + 30 * (data.index == 7)))
    one_warning("Pareto k exceeds 0.7 in row 7", lambda: be.loo_predict(outlier))


def test_a_variable_in_a_submodel_moves_a_mean_that_depends_on_it(data):
    fit = be.stan_glm("log(positive) ~ x", data, submodels={"sigma": "~ x + C(site > 7) + g"}, seed=1)
    effects = be.avg_comparisons(fit, ["x", "g"]).draws
    assert_allclose(effects["x", "+1"], (epred(fit, data.assign(x=data.x + 1)) - epred(fit, data)).mean(axis=1))
    assert_allclose(
        effects["g", "c - a"], (epred(fit, data.assign(g="c")) - epred(fit, data.assign(g="a"))).mean(axis=1)
    )
    assert effects["g", "c - a"].std() > 0.1
    with refusal("differs from row to row"):
        be.sigma(fit)


def test_a_mean_that_does_not_exist_has_no_finite_effect(data):
    fit = be.stan_glm("log(positive) ~ x", data, "student_t", seed=1)
    for average in (be.avg_predictions, be.avg_comparisons, be.avg_slopes):
        assert not np.isfinite(average(fit).table.estimate).any()
    assert "gives y no mean" in str(be.avg_predictions(fit))
    assert be.bayes_R2(fit, scale="original").isna().all()
    assert be.loo_R2(fit, scale="original").isna().all()
    assert_allclose(be.avg_slopes(fit, scale="model").draws.iloc[:, 0], fit.draws.x)
