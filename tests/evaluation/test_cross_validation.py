import threading
import warnings
from contextlib import nullcontext
from unittest import mock

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import ENGINES, FLAT, one_warning, refusal
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import bayeval as be
from bayeval.evaluation import fold_runs
from bayeval.prediction import blocks

MODELS = [
    ("y ~ scale(x) + g", "gaussian"),
    ("hit ~ x", "binomial"),
    ("count ~ x + offset(log(exposure))", "poisson"),
    ("count ~ x", "neg_binomial_2"),
]
PREDICTIONS = ["median", "mad", "mean", "sd", "lower_95", "upper_95"]


def training_mean(train, test):
    return train.y.mean() + np.linspace(-1, 1, 5)[:, None] + np.zeros(len(test))


@given(st.integers(2, 40), st.integers(0, 30), st.sampled_from([None, "group", "strata"]), st.integers(0, 99))
def test_folds_partition_the_rows_evenly(k, spare, option, seed):
    units = k + spare
    label = np.repeat(np.arange(units), 1 + np.arange(units) % 3) if option == "group" else np.arange(units) % 3
    data = pd.DataFrame({"y": np.arange(len(label)) + 0.5, "label": label})
    fold = be.cv_kfold(training_mean, data, k, y="y", seed=seed, **{option: "label"} if option else {}).pointwise.fold
    assert fold.index.equals(data.index)
    sizes = (data.label.groupby(fold).nunique() if option == "group" else fold.value_counts()).sort_index()
    assert list(sizes.index) == list(range(1, k + 1))
    assert (sizes.sum(), np.ptp(sizes) <= 1) == (units, True)
    if option == "strata":
        assert np.ptp(pd.crosstab(fold, label).to_numpy(), axis=0).max() <= 1


def test_each_fold_is_a_refit_on_the_other_rows(data):
    fit = be.stan_glm("y ~ x + g", data, iter=20_000, seed=1, prior_aux=None, **FLAT)
    cv = be.cv_kfold(fit, folds=data.site % 3)
    assert list(cv.folds) == ["fold", "mae", "mae_scaled", "within_50", "within_95"]
    assert_allclose(cv.cv, cv.folds.drop(columns="fold").mean().to_frame().T)
    held = data.site % 3 == 1
    refit = be.update(fit, data=data[~held])
    assert_allclose(cv.pointwise[held][PREDICTIONS], be.prediction_table(refit, data[held])[PREDICTIONS], atol=0.07)
    assert_allclose(cv.pointwise.elpd[held], np.log(np.exp(be.log_lik(refit, data[held])).mean(axis=0)), atol=0.03)
    assert_allclose([cv.elpd, cv.se], [cv.pointwise.elpd.sum(), cv.pointwise.elpd.std() * np.sqrt(160)])
    assert be.scores(cv).estimate["log_score"] == pytest.approx(cv.elpd / 160)


@pytest.mark.filterwarnings("ignore:The prior has overruled")  # on purpose
def test_a_stated_prior_means_the_same_in_every_fold(data):
    pinned = {"prior_intercept": be.normal(3, 1e-9), "prior": be.normal(2, 1e-9)}
    cv = be.cv_kfold(be.stan_glm("y ~ scale(x)", data, **pinned), folds=data.x > 0)
    assert_allclose(cv.pointwise["mean"], 3 + 2 * (data.x - data.x.mean()) / data.x.std(), atol=1e-6)


@pytest.mark.parametrize(("formula", "family"), MODELS)
def test_an_outcome_never_reaches_its_own_fold(data, formula, family):
    y = formula.split()[0]
    changed = data.copy()
    changed.loc[0, y] = 1 - data.hit[0] if y == "hit" else 30
    before, after = (be.cv_kfold(be.stan_glm(formula, rows, family), k=4).pointwise for rows in (data, changed))
    same_fold = before.fold == before.fold[0]
    assert_array_equal(before.fold, after.fold)
    assert_frame_equal(before[same_fold][PREDICTIONS], after[same_fold][PREDICTIONS], check_exact=True)
    assert (before["mean"] != after["mean"])[~same_fold].all()


@settings(max_examples=8)
@given(st.sampled_from(MODELS), st.integers(1, 9), st.integers(0, 99))
def test_results_depend_on_neither_block_size_nor_index(simulated, model, streams, seed):
    def results(data):
        fit = be.stan_glm(model[0], data, model[1], seed=1)
        return (
            be.cv_kfold(fit, folds=np.arange(160) // 80).pointwise,
            be.scores(fit, by="g"),
            be.posterior_predict(fit, seed=1),
        )

    expected = results(simulated)
    with mock.patch.object(blocks, "STREAMS_PER_BLOCK", streams):
        found = results(simulated.set_axis(np.random.default_rng(seed).integers(20, size=160).astype(str)))
    for one, other in zip(found, expected, strict=True):
        assert_allclose(one, other, rtol=1e-9, atol=1e-12)


@settings(max_examples=8)
@given(st.integers(-8, 8), st.integers(-8, 8), st.integers(0, 99))
def test_results_depend_on_neither_units_nor_row_order(simulated, y_power, x_power, seed):
    def results(data, unit):
        fit = be.stan_glm("y ~ x + g", data, iter=8000, seed=seed)
        cv = be.cv_kfold(fit, folds=data.site % 4)
        return (
            cv.pointwise["mean"].sort_index() / unit,
            cv.elpd + 160 * np.log(unit),
            be.loo(fit).elpd + 160 * np.log(unit),
        )

    other = simulated.assign(y=(simulated.y + 5) * 10.0**y_power, x=(simulated.x - 3) * 10.0**x_power)
    means, *elpds = results(other.sample(frac=1, random_state=seed), 10.0**y_power)
    expected_means, *expected_elpds = results(simulated, 1.0)
    assert_allclose(means - 5, expected_means, atol=0.015)
    assert_allclose(elpds, expected_elpds, atol=0.3)


@pytest.mark.parametrize("engine", ENGINES)
def test_results_do_not_depend_on_n_jobs_or_backend(data, engine):
    fit = be.stan_glm("hit ~ x", data, "binomial", engine=engine)
    expected = be.cv_kfold(fit, k=3, n_jobs=1).pointwise
    for n_jobs in (None, 2):
        assert_frame_equal(be.cv_kfold(fit, k=3, n_jobs=n_jobs).pointwise, expected, check_exact=True)
    with joblib.parallel_config(backend="loky", n_jobs=2):
        assert_frame_equal(be.cv_kfold(fit, k=3).pointwise, expected, check_exact=True)


def test_a_small_hierarchical_fit_gives_the_same_folds_in_threads(grouped):
    in_threads = be.cv_kfold(grouped, k=3, n_jobs=2)
    assert_frame_equal(be.cv_kfold(grouped, k=3).pointwise, in_threads.pointwise, check_exact=True)


@pytest.mark.parametrize("backend", ["sequential", "threading", "multiprocessing", "loky"])
def test_every_joblib_backend_runs_a_backtest_and_reports_each_fold(data, backend):
    fit, steps = be.stan_glm("y ~ scale(x)", data, seed=1), mock.Mock()
    expected = be.cv_rolling(fit, order="site", horizon=3).pointwise
    bar = mock.patch.object(fold_runs, "progress", return_value=nullcontext(steps))
    with joblib.parallel_config(backend=backend, n_jobs=2), bar:
        assert_frame_equal(be.cv_rolling(fit, order="site", horizon=3).pointwise, expected, check_exact=True)
    assert steps.call_count == 3


def test_a_dask_cluster_runs_the_folds_and_gives_the_serial_result(fit):
    from distributed import Client, get_task_stream

    cluster = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, get_task_stream() as tasks, joblib.parallel_config(backend="dask"):
        results = be.cv_kfold(fit), be.cv_rolling(fit, order="date")
    assert tasks.data
    assert_frame_equal(results[0].pointwise, be.cv_kfold(fit, n_jobs=1).pointwise, check_exact=True)
    assert_frame_equal(results[1].pointwise, be.cv_rolling(fit, order="date", n_jobs=1).pointwise, check_exact=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 1}, "at least 2"),
        ({"k": 161}, "more than the 160 rows"),
        ({"k": 17, "group": "site"}, "more than the 16 groups"),
        ({"k": 2, "group": "g"}, "'g', which is itself a predictor"),
        ({"k": 2, "group": ["x"]}, "'x', which is itself a predictor"),
        ({"group": "site", "strata": "promo"}, "varies within a group"),
        ({"folds": [1] * 160}, "every row in one fold"),
        ({"folds": [1, None] * 80}, "missing values"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_impossible_folds_are_refused(data, options, message):
    with refusal(message):
        be.cv_kfold(be.stan_glm("y ~ x + g", data), **options)


def test_k_may_equal_the_rows_and_one_class_folds_are_skipped_in_the_mean(data):
    cv = be.classification_summary_cv(be.stan_glm("hit ~ x", data.head(20), "binomial", seed=1), k=20, cutoff=0.4)
    assert list(cv.folds) == ["fold", "sensitivity", "specificity", "overall_accuracy"]
    assert cv.folds.sensitivity.isna().sum() == (data.hit.head(20) == 0).sum()
    assert_allclose(cv.cv, be.classification_summary(cv, cutoff=0.4).accuracy_rates)


@pytest.mark.parametrize(
    ("y", "family"), [("y", "gaussian"), ("hit", "binomial"), ("count", "poisson"), ("count", "neg_binomial_2")]
)
def test_a_level_in_one_row_rests_on_its_prior(data, y, family):
    data.loc[5, "g"] = "rare"
    fit = be.stan_glm(f"{y} ~ x + g", data, family, seed=1, engine="numpy")
    table = one_warning("level 'rare' of g", lambda: be.cv_kfold(fit, k=4)).pointwise
    assert np.isfinite(table[[*PREDICTIONS, "elpd", "crps"]]).all(axis=None)
    assert table.sd[5] > (0.49 if family == "binomial" else 10)


def test_a_level_in_one_row_is_an_error_under_a_flat_prior(data):
    data.loc[5, "g"] = "rare"
    with refusal(r"fold \d of 4. No training row has the level 'rare' of g.*flat priors"):
        be.cv_kfold(be.stan_glm("y ~ g", data, prior=None), k=4)


def test_trouble_in_folds_gives_one_warning(data):
    fit = one_warning("ESS", lambda: be.stan_glm("y ~ x", data, iter=100))
    one_warning(r"In fold 1, 2, 3 of 3: .*\(ESS\) is 200, below 400.*raise iter", lambda: be.cv_kfold(fit, k=3))


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_failure_names_its_fold(data, n_jobs):
    def fragile(train, test):
        return np.ones((5, len(test))) * (1 / int(test.site.min() - 2))

    with refusal("fold 3 of 16. ZeroDivisionError"):
        be.cv_kfold(fragile, data, y="y", folds="site", n_jobs=n_jobs)


def test_a_function_is_scored_but_has_no_elpd(data):
    cv = be.cv_kfold(training_mean, data, y="y", folds="promo")
    assert_allclose(
        cv.pointwise["median"], data.promo.map({True: data.y[~data.promo].mean(), False: data.y[data.promo].mean()})
    )
    assert cv.elpd is None
    assert "log_score" not in be.scores(cv).index
    with refusal("no density"):
        be.loo_compare({"a": cv, "b": cv})
    with refusal("pass data= and y="):
        be.cv_kfold(training_mean, data)


def test_rolling_trains_on_the_past_and_keeps_ties_together(data):
    windows = []

    def spy(train, test):
        windows.append((sorted(set(train.site)), sorted(set(test.site))))
        return training_mean(train, test)

    shuffled = data.sample(frac=1, random_state=1)
    cv = be.cv_rolling(spy, shuffled, y="y", order="site", initial=9, horizon=2, step=3)
    assert windows == [(list(range(9)), [9, 10]), (list(range(12)), [12, 13]), (list(range(15)), [15])]
    assert cv.pointwise.index.equals(shuffled.index[shuffled.site.isin([9, 10, 12, 13, 15])])
    assert_array_equal(cv.pointwise.y, shuffled.y[cv.pointwise.index])
    with refusal("step=1 is below horizon=2"):
        be.cv_rolling(spy, data, y="y", order="site", horizon=2, step=1)
    with refusal("needs order="):
        be.cv_rolling(spy, data, y="y")


def test_random_folds_flatter_the_bike_share_model(fit, rides):
    rolling = be.cv_rolling(fit, order="date")
    assert (len(rolling.folds), len(rolling.pointwise)) == (10, 366)
    assert rolling.cv.mae[0] > 1.4 * be.cv_kfold(fit).cv.mae[0]
    for same in (rides.set_index("date"), rides.assign(date=rides.date.dt.strftime("%d %b %Y"))):
        assert_frame_equal(be.cv_rolling(fit, same, order="date").folds, rolling.folds)


def test_a_function_in_threads_cannot_leave_warnings_silenced(data):
    both_running = threading.Barrier(2)

    def careless(train, test):
        both_running.wait(timeout=30)
        warnings.simplefilter("ignore")  # as a race between two `catch_warnings` does
        return training_mean(train, test)

    before = list(warnings.filters)
    with joblib.parallel_config(backend="threading", n_jobs=2):
        be.cv_kfold(careless, data, k=2, y="y")
    assert warnings.filters == before
