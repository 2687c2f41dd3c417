import numpy as np
import pandas as pd
import pytest
from helpers import refusal
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import linalg, signal

import bayeval as be
from bayeval.evaluation.dependence import Independent, Serial


@pytest.mark.parametrize(("rho", "horizon"), [(0, 1), (0, 30), (0.8, 1), (0.8, 30), (0.8, 150)])
def test_the_variance_of_a_sum_matches_that_of_an_autoregression(rng, rho, horizon):
    periods = np.arange(300)
    exact = linalg.toeplitz(rho**periods).sum() / (1 - rho**2)
    series = signal.lfilter([1], [1, -rho], rng.normal(size=(300, 400)))[:, 100:]
    serial, naive = (
        np.mean([np.sqrt(dependence.variance_of_sum(values) / exact) for values in series])
        for dependence in (Serial(periods, periods // horizon), Independent())
    )
    assert 0.9 < serial < 1.2  # it takes the larger of its estimates, and so leans high
    assert naive == pytest.approx(np.sqrt((1 - rho) / (1 + rho)), rel=0.05)


def test_the_rows_of_one_period_are_not_independent(rng):
    values, periods = rng.normal(size=40), np.arange(40)
    once = Serial(periods, periods // 4).variance_of_sum(values)
    order = rng.permutation(120)
    copies = Serial(periods.repeat(3), periods.repeat(3) // 4).take(order)
    assert copies.variance_of_sum(values.repeat(3)[order]) == pytest.approx(9 * once)


def test_every_standard_error_of_a_backtest_allows_for_streaks(rides):
    line, curve = (
        be.cv_rolling(be.stan_glm(f"rides ~ {terms}", rides, seed=1), order="date", horizon=28, initial=367)
        for terms in ("temp_feel", "poly(temp_feel, 2)")
    )
    rows = line.pointwise.assign(
        bias=lambda rows: rows["mean"] - rows.y, gain=curve.pointwise.elpd - line.pointwise.elpd
    )
    over_folds = rows.groupby("fold")[["bias", "elpd", "gain"]].mean().sem()
    found = np.array([be.scores(line).se["bias"], line.se / 364, be.loo_compare(line, curve).se_diff.max() / 364])
    assert (over_folds > 1.5 * rows[over_folds.index].sem()).all()  # so independence would fail
    assert (found > 0.999 * over_folds).all()
    assert (found < 2 * over_folds).all()
    weekdays = be.scores(line, by="weekend").se[False, "bias"]
    assert weekdays > 2 * rows.bias[~rides.weekend].sem()


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ scale(x) + g", "y ~ poly(x, 2)", "y ~ bs(dose, df=5)"])
@pytest.mark.filterwarnings("ignore:The prior has overruled")  # the changed rows are far out
def test_later_rows_change_no_earlier_fold(data, formula):
    data["dose"] = np.resize([0, 9, 1, 2, 3, 4, 5, 6, 7, 8], 160)
    late = data.site >= 12
    changed = data.assign(x=data.x.mask(late, 50 * data.x + 9), dose=data.dose.mask(late, 1), y=data.y + 5 * late)
    before, after = (
        be.cv_rolling(
            be.stan_glm(formula, rows, prior=be.normal(0, 0.1, autoscale=True), seed=1), order="site", horizon=4, step=9
        )
        for rows in (data, changed)
    )
    assert_frame_equal(before.pointwise, after.pointwise, check_exact=True)


@pytest.mark.filterwarnings("ignore:The prior has overruled")  # on purpose
def test_a_fold_is_the_forecast_that_could_have_been_made(data):
    data["x"] += data.site
    priors = {"prior_intercept": be.normal(3, 1e-9), "prior": be.normal(2, 1e-9)}
    cv = be.cv_rolling(be.stan_glm("y ~ scale(x)", data, **priors), order="site", horizon=4)
    for fold, start in ((1, 8), (2, 12)):
        past, means = data.x[data.site < start], cv.pointwise.query(f"fold == {fold}")["mean"]
        assert_allclose(means, 3 + 2 * (data.x[means.index] - past.mean()) / past.std(), atol=1e-6)


def test_a_backtest_refuses_what_a_forecast_would(data):
    data.loc[150:, "g"] = "late"
    with refusal("fold 1 of 8. .*lies outside it.*only from earlier rows"):
        be.cv_rolling(be.stan_glm("y ~ bs(site, df=4)", data), order="site")
    with refusal("fold 8 of 8. .*'late', which the model was not fitted on"):
        be.cv_rolling(be.stan_glm("y ~ g", data), order="site")


def test_a_backtest_keeps_the_meaning_of_success_and_the_dates_of_an_index(data, rides):
    data["answer"] = pd.Categorical(np.where(data.hit & (data.site >= 8), "yes", "no"), ["yes", "no"])
    cv = be.cv_rolling(be.stan_glm("answer ~ 1", data, "binomial", seed=1), order="site", horizon=8)
    assert (cv.pointwise["mean"] > 0.9).all()
    assert len(be.cv_rolling(be.fit_weekday(rides.set_index("date"), "rides"), horizon=200).pointwise) == 366
