import io
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import one_warning, refusal
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr

import bayeval as be
from bayeval.model.priors import DEFAULT
from bayeval.support import workers


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(3)
    x, days = rng.normal(size=40), rng.integers(1, 9, 40)
    columns = {"x": x, "days": days, "n": rng.integers(0, 5, 40), "arm": ["new", "old"] * 20, "t": range(40)}
    return pd.DataFrame(columns | {"y": x + rng.normal(size=40), "k": rng.poisson(days * np.exp(x / 2))})


@pytest.fixture(scope="module")
def weighted(table):
    return be.stan_glm("y ~ scale(x)", table, weights="n", seed=1)


@pytest.fixture(scope="module")
def repeated(table):
    return be.stan_glm("y ~ scale(x)", table.loc[table.index.repeat(table.n)], seed=1)


def test_frequencies_give_the_fit_scores_and_folds_of_the_repeated_rows(table, weighted, repeated):
    assert weighted.nobs == len(weighted.data) == weighted.data.n.sum() == table.n.sum()
    assert "from 40 rows, repeated by 'n'" in str(weighted)
    assert_array_equal(weighted.draws, repeated.draws)
    assert_array_equal(be.stan_glm("y ~ scale(x)", table, weights=list(table.n), seed=1).draws, repeated.draws)
    assert be.loo(weighted).elpd == be.loo(repeated).elpd
    assert be.cv_kfold(weighted, k=3).elpd == be.cv_kfold(repeated, k=3).elpd
    assert be.cv_rolling(weighted, order="t").elpd == be.cv_rolling(repeated, order="t").elpd
    assert_allclose(be.scores(weighted, by=table.arm), be.scores(repeated, by="arm"))


def test_no_call_repeats_the_rows_twice(table, weighted, tmp_path):
    be.save(weighted, tmp_path / "fit")
    loaded = be.load(tmp_path / "fit")
    assert_array_equal(be.log_lik(loaded), be.log_lik(weighted))
    for fit in (weighted, loaded):
        assert be.update(fit, ". ~ x").nobs == be.update(fit, seed=2).nobs == weighted.nobs
        assert be.update(fit, weights=None).nobs == len(table)
        for data in (table, fit.data.reset_index(drop=True)):
            assert be.update(fit, data=data).nobs == len(be.cv_kfold(fit, data, k=2).pointwise) == weighted.nobs
            assert_allclose(be.scores(fit, data), be.scores(fit))


def test_predictions_are_one_a_row_and_need_no_weight_or_condition(table):
    fit = be.stan_glm("y ~ x", table, weights="n", subset="arm == 'new'")
    assert len(be.prediction_table(fit, table)) == be.posterior_predict(fit, table[["x"]]).shape[1] == len(table)


def test_a_dot_leaves_out_weights_and_offsets(table):
    fit = be.stan_glm("k ~ .", table[["k", "x", "n", "days"]], "poisson", weights="n", offset="log(days)")
    assert fit.formula == "k ~ x"
    assert be.update(fit, offset=None).model.rows.offset.max() == 0


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([0.5] * 40, "avg_predictions.*submodels"),
        ([-1] * 40, "whole numbers from 0 up"),
        ([np.inf] * 40, "whole numbers from 0 up"),
        ([0] * 40, "0 in every row"),
        ([1e18] * 40, "past the limit"),
        ([1, 2], "each of the 40 rows"),
        (2, "name a column"),
        ("m", "no column 'm'"),
        ("days", "also a variable of the model"),
    ],
)
def test_other_weights_are_refused(table, weights, message):
    with refusal(message):
        be.stan_glm("y ~ days", table, weights=weights)


def test_an_offset_is_the_one_of_the_formula_however_it_is_given(table, tmp_path):
    expected = be.stan_glm("k ~ x + offset(log(days))", table, "poisson", seed=1)
    table = table.assign(**{"log days": np.log(table.days)})
    for offset in ("log(days)", "log days", np.log(table.days)[::-1]):
        be.save(be.stan_glm("k ~ x", table, "poisson", offset=offset, seed=1), tmp_path / "fit")
        fit = be.update(be.load(tmp_path / "fit"), ". ~ .")
        assert_allclose(be.posterior_epred(fit), be.posterior_epred(expected))
    with refusal("offset= as a value for each"):
        be.posterior_predict(fit, table)


def test_a_subset_is_the_fit_of_those_rows(table):
    mask = (table.arm == "new") & (table.days > 2)
    expected = be.stan_glm("y ~ scale(x)", table[mask], seed=1)
    for subset in ("arm == 'new' & days > 2", mask, mask.to_numpy()):
        fit = be.stan_glm("y ~ scale(x)", table, subset=subset, seed=1)
        assert_array_equal(fit.draws, expected.draws)
        assert be.update(fit, subset=None).nobs == len(table)
    for subset, message in (
        ("days > 99", "true in no row"),
        ("days", "true or false"),
        ("arm", "true or false"),
        ("x > 0 and days > 2", "with &"),
    ):
        with refusal(message):
            be.stan_glm("y ~ x", table, subset=subset)


def test_a_subset_compares_dates(table):
    dates = pd.date_range("2024-01-01", periods=40)
    for column in (dates, dates.strftime("%d/%m/%Y"), dates.tz_localize("Asia/Tokyo")):
        assert be.stan_glm("y ~ x", table.assign(date=column), subset="date < '2024-02-01'").nobs == 31


@pytest.mark.parametrize("argument", [{"weights": "days"}, {"offset": "days"}, {"subset": "days > 0"}])
def test_a_missing_value_drops_its_row_with_one_warning(table, argument):
    holed = table.assign(days=table.days.mask(table.index == 7))
    fit = one_warning("1 row of 40 with missing values in 'days'", lambda: be.stan_glm("y ~ x", holed, **argument))
    assert set(fit.data.index) == set(range(40)) - {7}


def test_a_fit_keeps_the_iterations_after_its_warmup(table, tmp_path):
    be.save(be.stan_glm("y ~ x", table, chains=2, iter=700, warmup=100), tmp_path / "fit")
    assert len(be.update(be.load(tmp_path / "fit"), iter=500).draws) == 2 * 400
    with refusal("Raise iter or lower warmup"):
        be.stan_glm("y ~ x", table, warmup=2000)


def test_refresh_0_hides_the_progress_of_that_call_alone(table, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(workers, "_PROGRESS_DELAY_SECONDS", 0)
    fit = be.stan_lmer("y ~ x + (1 | days)", table, refresh=0, seed=1)
    assert not terminal.getvalue()
    be.update(fit)
    assert "Sampling" in terminal.getvalue()


def test_another_family_drops_what_it_has_no_use_for(table):
    priors = {"sigma": be.exponential(2), "nu": be.gamma(3, 0.1)}
    heavy = be.stan_glm("k ~ x", table, "student_t", prior_aux=priors, submodels={"sigma": "~ x"}, seed=1)
    normal = be.update(heavy, family="gaussian")
    assert normal.recipe.prior_aux == {"sigma": priors["sigma"]}
    assert "sigma_x" in normal.draws
    logged = be.update(normal, "I(k + 1) ~ .", family="lognormal")  # its sigma is in other units
    assert (logged.recipe.prior_aux, logged.recipe.submodels) == (DEFAULT, {"sigma": "~ x"})
    counts = be.update(normal, family="neg_binomial_2")
    assert_array_equal(counts.draws, be.stan_glm("k ~ x", table, "neg_binomial_2", seed=1).draws)


def test_a_link_lasts_until_the_family_changes(table, tmp_path):
    be.save(be.stan_glm("I(y > 0) ~ x", table, "binomial", link="probit", seed=1), tmp_path / "fit")
    fit = be.update(be.load(tmp_path / "fit"), ". ~ x")
    assert_allclose(be.posterior_epred(fit), ndtr(be.posterior_linpred(fit)))
    assert "(identity link)" in str(be.update(fit, "x ~ 1", family="gaussian"))
