from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import one_warning, refusal
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import bayeval as be
from bayeval.data.row_values import UsedRows
from bayeval.evaluation.comparison import paired_elpd


def logit(formula, rows):
    return be.stan_glm(formula, rows, "binomial", seed=1)


@pytest.fixture
def by_class(data):
    """Sorted by a 0/1 outcome, which then cannot tell one order from another."""
    return data.sort_values("hit", kind="stable")[["hit", "x", "z", "g"]]


INDEXES = {
    "kept": lambda rows: rows,
    "reset": lambda rows: rows.reset_index(drop=True),
    "repeated": lambda rows: rows.set_axis(np.arange(len(rows)) % 7),
    "two levels": lambda rows: rows.set_index("g", append=True, drop=False),
}


@pytest.mark.parametrize("second_index", INDEXES)
@pytest.mark.parametrize("first_index", ["kept", "reset", "repeated"])
def test_rows_are_paired_by_identity_whatever_the_index(by_class, first_index, second_index):
    resorted = by_class.sort_values(["hit", "z"])
    first, second = INDEXES[first_index](by_class), INDEXES[second_index](resorted)
    results = be.loo(logit("hit ~ x", first)), be.loo(logit("hit ~ x + z", second))
    differences = results[0].pointwise.elpd.set_axis(by_class.index) - results[1].pointwise.elpd.set_axis(
        resorted.index
    )
    assert be.loo_compare(*results).se_diff.max() == pytest.approx(differences.std() * np.sqrt(160))


@pytest.mark.parametrize("index", ["kept", "reset", "repeated"])
@pytest.mark.parametrize("dropped_by", ["the user", "the fit"])
@pytest.mark.filterwarnings("ignore:Dropped")
def test_as_many_rows_are_not_the_same_rows(by_class, index, dropped_by):
    by_class.iloc[3, 1] = by_class.iloc[20, 2] = np.nan
    frames = {name: by_class.dropna(subset=name) if dropped_by == "the user" else by_class for name in "xz"}
    with refusal("different rows"):
        be.loo_compare([logit(f"hit ~ {name}", INDEXES[index](rows)) for name, rows in frames.items()])


def test_recoded_and_unusual_columns_do_not_make_other_rows(by_class):
    by_class["notes"] = [{"row": [row]} for row in range(160)]
    recoded = by_class.assign(x=3 - 2 * by_class.x, z=by_class.z**2, g=by_class.g.replace({"a": "b"}))
    for columns in (["hit", "x", "g"], list(by_class)):
        table = be.loo_compare(logit("hit ~ x", by_class[columns]), logit("hit ~ x", recoded[columns]))
        assert table.se_diff.max() < 0.2


def test_bare_arrays_go_by_position_and_a_series_by_label(by_class):
    fit = logit("hit ~ x", by_class)
    log_lik, order = be.log_lik(fit), np.argsort(fit.y.to_numpy() + by_class.z.to_numpy() / 100)
    for other in (be.loo(log_lik=log_lik), be.loo(log_lik=log_lik[:, order], y=fit.y.iloc[order])):
        assert_allclose(be.loo_compare(be.loo(fit), other).se_diff, 0, atol=1e-9)


def test_cross_validations_pair_when_their_folds_hold_the_same_rows(data):
    fits = be.stan_glm("y ~ x", data, seed=1), be.stan_glm("y ~ x + g", data[::-1], seed=1)
    one, other = (be.cv_kfold(fit, k=4, group="site") for fit in fits)
    by_site = (one.pointwise.elpd - other.pointwise.elpd).groupby(data.site).sum()
    assert be.loo_compare(one, other).se_diff.max() == pytest.approx(by_site.std() * 4)
    with refusal("different folds"):
        be.loo_compare([be.cv_kfold(fit, k=4) for fit in fits])


def test_unnamed_models_are_named_by_their_formulas(data):
    small, large = (be.stan_glm(formula, data, seed=1) for formula in ("y ~ 1", "y ~ x"))
    assert list(paired_elpd(small, large, small)) == ["y ~ 1 (1)", "y ~ x", "y ~ 1 (2)"]
    expected = be.loo_compare({"y ~ 1": small, "y ~ x": large})
    assert_frame_equal(be.loo_compare(small, large), expected)
    assert_frame_equal(be.loo_compare([be.loo(small), be.loo(large)]), expected)
    with refusal("two models or more"):
        be.loo_compare(small)


def test_a_jacobian_goes_to_all_sides_or_none(data):
    logged = be.stan_glm("log(positive) ~ x", data, seed=1)
    ours, log_lik = be.loo(logged), be.log_lik(logged)
    for same in (
        be.loo(be.stan_glm("y ~ x", data, seed=1)),
        be.loo(log_lik=log_lik, y=data.y),
        be.loo(log_lik=log_lik - data.y.to_numpy(), y=data.positive),
    ):
        assert_allclose(be.loo_compare(ours, same).elpd_diff, 0, atol=1e-6)
    with refusal("does not say which scale"):
        be.loo_compare(ours, be.loo(log_lik=log_lik))
    roots = [be.loo(be.stan_glm(f"sqrt(count) ~ {name}", data, seed=1)) for name in "xz"]  # infinite at 0
    assert_allclose(be.loo_compare(roots).elpd, [root.elpd for root in roots])


def test_a_table_of_measures_has_one_unit(data):
    logged = be.stan_glm("log(positive) ~ x", data, seed=1)
    table = be.goodness_of_fit({"fit": logged, "cv": be.cv_kfold(logged, k=2, scale="original")})
    assert_allclose(table.loc["fit"], be.goodness_of_fit(logged, scale="original").iloc[0])
    table = be.goodness_of_fit({"fit": logged, "imported": be.from_arviz(be.to_arviz(logged))})
    assert table.MAE["fit"] == pytest.approx(table.MAE["imported"], rel=0.01)
    plain = be.stan_glm("positive ~ x", data, seed=1)
    for models, scale in [((logged, plain), "model"), ((plain, be.update(plain, "I(positive / 1000) ~ x")), None)]:
        with refusal("different units"):
            be.goodness_of_fit(dict(zip("ab", models, strict=True)), scale=scale)


def test_a_table_of_measures_has_one_set_of_rows(data):
    fit = be.stan_glm("y ~ x", data, seed=1)
    table = be.goodness_of_fit({"a": fit, "b": be.update(fit, data=data.sort_values("y"))})
    assert_allclose(table.loc["a"], table.loc["b"], rtol=1e-3)
    fewer = one_warning("Dropped", lambda: be.stan_glm("y ~ z", data.assign(z=data.z.where(data.y < 2)), seed=1))
    table = one_warning("all are scored on the", lambda: be.goodness_of_fit({"a": fit, "b": fewer}))
    assert_allclose(table.loc["a"], be.goodness_of_fit(fit, fewer.data).iloc[0])
    one_warning("do not compare", lambda: be.goodness_of_fit({"a": fit, "b": be.update(fit, data=data.head(50))}))


def test_stated_intervals_are_honoured_or_refused(data):
    cv = be.cv_kfold(be.stan_glm("y ~ x", data, seed=1), k=2, prob_inner=0.3, prob_outer=0.8)
    assert list(be.prediction_summary(cv, prob_outer=0.8))[2:] == ["within_30", "within_80"]
    for function in (be.prediction_summary, be.prediction_table, be.scores):
        with refusal("that it was run with"):
            function(cv, prob_inner=0.5, prob_outer=0.95)


def test_rows_with_no_trials_are_not_observations(data, rng):
    data["n"] = np.resize([12, 0, 7], 160)
    data["k"] = rng.binomial(data.n, 1 / (1 + np.exp(-data.x)))
    fit = logit("cbind(k, n - k) ~ x", data[data.n > 0])
    model = replace(fit.model, rows=fit.model.design.encode(data, "data", outcome=True))
    from_old_file = replace(fit, model=model, used=UsedRows.all_of(data))
    assert_frame_equal(be.scores(fit, data), be.scores(fit))
    for function in (be.scores, be.goodness_of_fit, lambda fit: be.loo(fit).pointwise):
        assert_frame_equal(function(from_old_file), function(fit))
    assert_frame_equal(be.cv_kfold(from_old_file, k=2).pointwise, be.cv_kfold(fit, k=2).pointwise)
    assert len(be.prediction_table(from_old_file)) == 160
    assert be.prediction_table(fit, pd.DataFrame({"x": [0.0], "n": [0]}))["median"][0] == 0
