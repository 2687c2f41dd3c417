import numpy as np
import pandas as pd
import pytest
from helpers import refusal
from numpy.testing import assert_allclose, assert_array_equal

import bayeval as be

WINDOWS = {"order": "t", "initial": 100, "horizon": 10}


@pytest.fixture(scope="module")
def series():
    rng = np.random.default_rng(5)
    x = rng.normal(size=300)
    return pd.DataFrame({"t": np.arange(300), "x": x, "y": np.exp(3 + 0.2 * x + 0.1 * rng.normal(size=300))})


def climatology(train, test):
    return np.random.default_rng(len(train)).choice(train.y, (1000, len(test)))


def test_totals_are_judged_by_whole_paths():
    """Both forecasts are right for each row. Only one knows that a fold's rows move together."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"t": range(2010), "y": rng.normal(size=201).repeat(10)})

    def coverage(n_independent):
        def draws(train, test):
            return np.broadcast_to(rng.normal(size=(1000, n_independent)), (1000, 10))

        return be.cv_rolling(draws, data, y="y", order="t", initial=10, horizon=10, total=True).cv.iloc[0]

    together, apart = coverage(1), coverage(10)
    assert together.total_within_95 == pytest.approx(0.95, abs=0.05)
    assert together.total_within_50 == pytest.approx(0.5, abs=0.11)
    assert apart.total_within_95 == pytest.approx(0.465, abs=0.11)  # P(|z| < 1.96 / sqrt(10))


def test_a_total_is_in_the_units_of_the_data(series):
    """Logs that cancel leave their own sum in place, but not the sum of the values."""
    wild = series.assign(y=series.y * np.where(series.t >= 290, np.exp(2.0 * (-1) ** series.t), 1))
    cv = be.cv_rolling(be.stan_glm("log(y) ~ x", wild, seed=1), order="t", initial=280, horizon=10, total=True)
    assert list(cv.folds.total_within_95) == [1, 0]


def test_a_backtest_is_scored_by_horizon(series):
    cv = be.cv_rolling(climatology, series.sample(frac=1, random_state=0), y="y", step=15, **WINDOWS)
    table = cv.pointwise
    assert_array_equal(table.horizon, (table.index - 100) % 15 + 1)
    assert_allclose(
        be.scores(cv, by="horizon").estimate.xs("crps", level="score"), table.groupby("horizon").crps.mean()
    )


def test_scores_side_by_side_have_paired_differences(series):
    fit = be.stan_glm("y ~ x", series, seed=1)
    cvs = {"fit": be.cv_kfold(fit, folds=series.t % 3)}
    cvs["function"] = be.cv_kfold(climatology, series[::-1], y="y", folds=series.t % 3)
    table, gaps = be.scores(cvs), cvs["function"].pointwise.crps - cvs["fit"].pointwise.crps
    assert_allclose(table["fit"][["estimate", "se", "expected"]], be.scores(cvs["fit"]))
    assert_allclose(table["function"].loc["crps", ["diff", "se_diff"]], [gaps.mean(), gaps.sem()])
    assert table["function"].loc["log_score"].isna().all()
    by_side = be.scores(cvs, by=series.x > 0)
    assert by_side["function", "diff"][True, "crps"] == pytest.approx(gaps[series.x > 0].mean())


def test_a_probability_and_a_density_have_no_difference_in_log_score(series):
    counts = series.assign(y=series.y.round())
    table = be.scores({family: be.stan_glm("y ~ x", counts, family, seed=1) for family in ("gaussian", "poisson")})
    assert list(table["poisson", "diff"][["crps", "log_score"]].isna()) == [False, True]


def test_scores_side_by_side_share_their_unit_and_folds(series):
    plain, logged = (be.stan_glm(f"{y} ~ x", series, seed=1, iter=400) for y in ("y", "log(y)"))
    table = be.scores({"plain": plain, "log": logged}, series[:50])
    assert_allclose(table["log"].estimate, be.scores(logged, series[:50], scale="original").estimate)
    first = be.cv_rolling(plain, **WINDOWS)
    with refusal("scale='original'"):
        be.scores({"plain": first, "log": be.cv_rolling(logged, **WINDOWS)})
    with refusal("different folds"):
        be.scores({"near": first, "far": be.cv_rolling(plain, **WINDOWS | {"horizon": 50})})
    with refusal("not a mix"):
        be.scores({"fit": plain, "cv": first})
