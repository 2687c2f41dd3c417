import numpy as np
import pandas as pd
import pytest
from helpers import one_warning, refusal
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn import metrics

import bayeval as be


@given(st.integers(2, 40), st.integers(0, 1000), st.booleans())
def test_the_one_pass_statistics_equal_their_plain_definitions(n_draws, seed, counts):
    rng = np.random.default_rng(seed)
    y, *yrep = rng.poisson(3, (n_draws + 1, 9)) if counts else rng.lognormal(size=(n_draws + 1, 9))
    yrep = np.array(yrep)
    table = be.prediction_table(y=y, yrep=yrep, prob_inner=0.3, prob_outer=0.825)
    assert_allclose(
        table[["lower_82.5", "lower_30", "median", "upper_30", "upper_82.5"]].T,
        np.quantile(yrep, [0.0875, 0.35, 0.5, 0.65, 0.9125], axis=0),
    )
    assert_allclose(
        table[["mad", "mean", "sd"]].T,
        [stats.median_abs_deviation(yrep), yrep.mean(axis=0), yrep.std(axis=0, ddof=1)],
        atol=1e-12,
    )
    crps = np.abs(yrep - y).mean(axis=0) - np.abs(yrep[:, None] - yrep).mean(axis=(0, 1)) / 2
    assert_allclose(be.scores(y=y, yrep=yrep).loc["crps"][:2], [crps.mean(), stats.sem(crps)])


@given(st.integers(2, 70), st.integers(0, 1000))
def test_the_expected_coverage_of_counts_is_the_share_of_draws_inside(n_draws, seed):
    y, *yrep = np.random.default_rng(seed).poisson(2, (n_draws + 1, 9))
    lower, upper = np.quantile(yrep, [0.25, 0.75], axis=0)
    expected = be.scores(y=y, yrep=np.array(yrep)).loc["coverage_50", "expected"]
    assert expected == pytest.approx(np.mean((yrep >= lower) & (yrep <= upper)))


def test_by_equals_summarising_each_group(data, rng):
    yrep = rng.normal(size=(200, len(data)))
    table = be.prediction_summary(y="y", yrep=yrep, data=data, by=["g", "promo"])
    scores = be.scores(y=data.y, yrep=yrep, by=data.g)
    rows = ((data.g == "b") & data.promo).to_numpy()
    assert_allclose(table.loc[("b", True)], be.prediction_summary(y=data.y[rows], yrep=yrep[:, rows]).iloc[0])
    assert_frame_equal(scores.loc["c"], be.scores(y=data.y[data.g == "c"], yrep=yrep[:, data.g == "c"]))


def test_rows_without_a_group_are_a_group_of_their_own(data):
    table = be.prediction_summary(be.stan_glm("y ~ x", data), by=data.g.mask(data.g == "a"))
    assert list(table.index.fillna("none")) == ["b", "c", "none"]


@pytest.mark.parametrize(
    ("yrep", "message"),
    [
        (np.ones((5, 30)), r"\(5, 30\) and y has shape \(5,\).*Transpose"),
        (np.ones((30, 4)), r"\(30, 4\) and y has shape \(5,\)"),
        (np.ones(5), r"\(5,\) and y has shape \(5,\)"),
        (np.ones((30, 5)) * [1, 1, np.nan, 1, 1], r"\(30, 5\) and y has shape \(5,\).*NaN.*row 2"),
    ],
)
def test_misshapen_draws_show_both_shapes(yrep, message):
    for function in (be.prediction_summary, be.scores, be.ppc_dens_overlay, be.ppc_intervals):
        with refusal(message):
            function(y=np.arange(5.0), yrep=yrep)


def test_a_missing_outcome_drops_its_column_of_draws(rng):
    y, yrep = np.array([1.0, np.nan, 2.0]), rng.normal(size=(50, 3))
    assert_frame_equal(
        one_warning("Dropped 1 row", lambda: be.scores(y=y, yrep=yrep)), be.scores(y=y[[0, 2]], yrep=yrep[:, [0, 2]])
    )


def test_small_counts_show_the_coverage_that_the_model_expects(rng):
    table = be.scores(be.stan_glm("y ~ 1", {"y": rng.poisson(2, 3000)}, "poisson", seed=1))
    coverage = table.loc["coverage_50"]
    assert coverage.expected == pytest.approx(stats.poisson(2).pmf([1, 2, 3]).sum(), abs=0.01)
    assert abs(coverage.estimate - coverage.expected) < 4 * coverage.se


def test_a_mad_of_zero_falls_back_on_the_sd():
    yrep = np.array([[0, 0, 5]] * 9 + [[3, 3, 5]])
    assert_allclose(be.prediction_table(y=[0, 2, 5], yrep=yrep).error_scaled, [0, 2 / yrep[:, 1].std(ddof=1), 0])


def test_scores_of_a_fit_follow_their_definitions(fit):
    table, means, sigma = be.scores(fit), be.posterior_epred(fit), fit.draws.sigma
    r2 = means.var(axis=1, ddof=1) / (means.var(axis=1, ddof=1) + sigma**2)
    assert_allclose(table.loc["r2"][:2], [r2.median(), r2.std()])
    assert table.estimate["log_score"] == pytest.approx(np.log(np.exp(be.log_lik(fit)).mean(axis=0)).mean())
    assert table.estimate["width_95"] == pytest.approx(2 * 1.96 * sigma.mean(), rel=0.01)

    late = fit.data.tail(200)
    table, mean = be.scores(fit, late), means.mean(axis=0)[-200:]
    assert_allclose(table.estimate[["bias", "r2"]], [(mean - late.rides).mean(), metrics.r2_score(late.rides, mean)])


def test_binary_scores_match_scikit_learn_and_a_bootstrap(logistic, rng):
    table, chance, y = be.scores(logistic), be.posterior_epred(logistic).mean(axis=0), logistic.y.to_numpy()
    expected = [metrics.brier_score_loss(y, chance), metrics.roc_auc_score(y, chance), -metrics.log_loss(y, chance)]
    assert_allclose(table.estimate[["brier", "auc", "log_score"]], expected)
    bootstrap = [metrics.roc_auc_score(y[rows], chance[rows]) for rows in rng.integers(len(y), size=(400, len(y)))]
    assert table.se["auc"] == pytest.approx(np.std(bootstrap), rel=0.15)
    simulated = be.scores(y=y, yrep=be.posterior_predict(logistic, seed=1))
    assert_allclose(table.drop(["log_score", "r2"]), simulated.drop("r2"), atol=0.015)


def test_classification_calls_a_success_at_the_cutoff():
    yrep = np.array([[1, 1, 0, 0], [0, 1, 0, 1], [0, 1, 0, 0], [0, 0, 0, 0]])  # 0.25, 0.75, 0, 0.25
    result = be.classification_summary(y=["yes", "yes", "no", "no"], yrep=yrep, cutoff=0.25)
    assert result.confusion_matrix.to_dict("index") == {"no": {"no": 1, "yes": 1}, "yes": {"no": 0, "yes": 2}}
    assert result.accuracy_rates.iloc[0].to_dict() == {"sensitivity": 1, "specificity": 0.5, "overall_accuracy": 0.75}


def test_one_class_still_gives_a_full_matrix(logistic, fit):
    result = be.classification_summary(logistic, logistic.data.query("not weekend"), cutoff=1)
    assert_array_equal(result.confusion_matrix, [[521, 0], [0, 0]])
    assert_array_equal(result.accuracy_rates, [[np.nan, 1, 1]])
    by_year = be.classification_summary(logistic, by="year").confusion_matrix
    assert_array_equal(by_year.loc[2011] + by_year.loc[2012], be.classification_summary(logistic).confusion_matrix)
    with refusal("needs a binary outcome"):
        be.classification_summary(fit)


def test_goodness_of_fit_by_hand():
    table = be.goodness_of_fit(y=[2, 4, 10, 4], yhat=[3, 4, 7, 4])
    rmse = np.sqrt(2.5)
    expected = {
        "MAE": 1,
        "MASE": 3 / 14,
        "MAPE": 0.2,
        "RMSE": rmse,
        "NRMSE": rmse / 8,
        "CVRMSE": rmse / 5,
        "R2": 1 - 10 / 36,
    }
    assert list(table) == list(expected)
    assert table.iloc[0].to_dict() == pytest.approx(expected)
    assert list(be.goodness_of_fit(y=[0, 1], yhat=[1, 1]).isna().iloc[0].loc[lambda nan: nan].index) == ["MAPE"]


def test_goodness_of_fit_sets_models_side_by_side(fit):
    table = be.goodness_of_fit({"bayes": fit, "lm": be.least_squares(fit), "cv": be.cv_kfold(fit)})
    assert_allclose(table.loc["bayes"], be.goodness_of_fit(y=fit.y, yhat=be.posterior_epred(fit).mean(axis=0)).iloc[0])
    assert table.RMSE["lm"] < table.RMSE["bayes"] < table.RMSE["cv"]


def test_wrong_arguments_are_named(fit):
    with pytest.raises(TypeError, match="either a model"):
        be.prediction_summary()
    with pytest.raises(TypeError, match="as y= and yrep="):
        be.prediction_summary(fit.y, np.ones((3, 731)))
    with refusal("prob_inner .* must be below prob_outer"):
        be.prediction_summary(fit, prob_inner=0.99)
    with refusal("Did you mean 'year'"):
        be.prediction_summary(fit, by="yeer")
    with refusal("each of the 731 rows"):
        be.prediction_summary(fit, by=pd.Series([1, 2]))


def test_labels_are_not_taken_for_numbers():
    assert be.goodness_of_fit(y=pd.Series([3, 7, 3]).astype("category"), yhat=[3, 7, 3]).MAE[0] == 0
    with refusal("must hold numbers"):
        be.goodness_of_fit(y=["a", "b"], yhat=[0, 1])
    with refusal("yrep must be 0 for the first"):
        be.prediction_summary(y=["a", "b"], yrep=[[1, 2], [1, 2]])


def test_series_pair_by_label(rides):
    assert be.goodness_of_fit(y=rides.rides[::-1], yhat=rides.rides).MAE[0] == 0


def test_models_of_y_and_log_y_meet_in_the_datas_units(data):
    logged, plain = (be.stan_glm(formula, data, seed=1) for formula in ("log(positive) ~ x", "positive ~ x"))
    table = be.goodness_of_fit({"log": logged, "plain": plain})
    assert_allclose(table.loc["log"], be.goodness_of_fit(logged, scale="original").iloc[0])


def test_other_exposures_are_new_data(data):
    fit, busier = (
        be.stan_glm("count ~ x + offset(log(exposure))", data, "poisson", seed=1),
        data.assign(exposure=3 * data.exposure),
    )
    assert be.scores(fit, busier).estimate["r2"] == pytest.approx(be.goodness_of_fit(fit, busier).R2[0])


def test_a_cross_validation_is_summarised_as_it_was_run(logistic, data):
    cv = be.cv_kfold(logistic, k=2, cutoff=0.2)
    assert be.classification_summary(cv).accuracy_rates.sensitivity[0] == pytest.approx(cv.cv.sensitivity[0], abs=0.01)
    cv = be.cv_kfold(be.stan_glm("log(positive) ~ x", data), k=2, scale="original")
    assert_frame_equal(be.scores(cv), be.scores(cv, scale="original"))
    with refusal("that it was run with"):
        be.scores(cv, scale="model")


def test_a_label_typed_two_ways_is_one_class():
    matrix = be.classification_summary(y=["no", "yes", "yes "], yrep=[[0, 1, 1]]).confusion_matrix
    assert_array_equal(matrix, [[1, 0], [0, 2]])


def test_no_rows_give_an_empty_table_and_no_score(fit, logistic, rides):
    for model in (fit, logistic):
        table = be.prediction_table(model, rides.head(0))
        assert (len(table), list(table)[:4]) == (0, ["median", "mad", "mean", "sd"])
    with refusal("no rows"):
        be.scores(fit, rides.head(0))
    with refusal("row"):
        be.plot_predictive(fit, rides.head(0))
