"""Predicting rows that the fit has not seen: their randomness, their groups and their trials."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import follows, one_warning, refusal
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats

import bayeval as be

MATRICES = [be.posterior_predict, be.posterior_epred, be.posterior_linpred, be.log_lik]
NEW = pd.DataFrame({"x": [0.0, 1.0, 0.0, 2.0], "site": ["north", "north", "south", "3"], "grouped": 1.0})


@pytest.fixture(scope="module")
def varying(simulated):
    return be.stan_glmer("grouped ~ x + (x | site)", simulated, prior_PD=True)


@pytest.mark.parametrize("function", MATRICES[1:])
def test_unseeded_expectations_use_the_same_draws_of_the_same_values(varying, function):
    def matrix(**options):
        return function(varying, NEW, allow_new_levels=True, **options)

    whole, some = matrix(), matrix(draws=50)
    assert_array_equal(matrix(draws=50), some)
    chosen = np.abs(whole[:, 3] - some[:, [3]]).argmin(axis=1)  # by the row of a known group
    assert_allclose(whole[chosen], some)
    assert not np.allclose(matrix(draws=50, seed=1), some)


def test_an_unseen_group_has_the_same_effects_in_any_batch_and_order(varying):
    whole = be.posterior_epred(varying, NEW, allow_new_levels=True)
    for rows in ([2], [3, 2, 1, 0], [1]):
        assert_allclose(be.posterior_epred(varying, NEW.iloc[rows], allow_new_levels=True), whole[:, rows])
    standard = (whole[:, [0, 2]] - varying.draws[["Intercept"]].values) / varying.draws[["sd(Intercept|site)"]].values
    assert follows(standard.ravel(), stats.norm.ppf)
    assert abs(np.corrcoef(standard.T)[0, 1]) < 4 / np.sqrt(len(standard))


def test_fitted_groups_taken_as_new_are_keyed_by_label_too(varying, data):
    as_new = be.posterior_epred(varying, re_form="new")
    assert_allclose(be.posterior_epred(varying, data.tail(25), re_form="new"), as_new[:, -25:])


def test_an_unseen_group_has_the_same_effects_in_another_process(varying, tmp_path):
    be.save(varying, tmp_path / "fit")
    code = (
        "import sys, bayeval as be;"
        "print(be.posterior_epred(be.load(sys.argv[1]), {'x': 0, 'site': 'north'}, allow_new_levels=True)[0, 0])"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "fit"], env=environment)
    assert float(printed) == pytest.approx(be.posterior_epred(varying, NEW, allow_new_levels=True)[0, 0])


def test_simulations_have_fresh_noise_around_the_same_unseen_effects(varying):
    first, second = (be.posterior_predict(varying, NEW, allow_new_levels=True) for _ in range(2))
    assert not np.allclose(first, second)
    noise = (first - be.posterior_epred(varying, NEW, allow_new_levels=True)) / varying.draws[["sigma"]].values
    assert noise.std() == pytest.approx(1, abs=0.05)  # nine standard errors, since nothing here can be seeded


@pytest.mark.parametrize("function", [*MATRICES, be.prediction_table, be.prediction_summary])
def test_unseen_groups_get_one_warning_unless_asked_for(varying, function):
    one_warning("not seen: 'north', 'south' in 'site'. .*allow_new_levels=True", lambda: function(varying, NEW))
    for re_form in (False, "new"):
        function(varying, NEW, re_form=re_form)  # a warning would be an error here


@pytest.mark.parametrize("function", MATRICES)
def test_data_is_another_name_for_newdata(varying, data, function):
    assert_array_equal(function(varying, data=data[:3], seed=1), function(varying, data[:3], seed=1))
    with pytest.raises(TypeError, match="Give one"):
        function(varying, data, data=data)


@pytest.mark.parametrize("function", MATRICES)
def test_no_rows_give_no_columns(varying, data, function):
    assert function(varying, data[:0]).shape == (4000, 0)
    assert function(varying, {"x": [], "site": []}, draws=5).shape == (5, 0)


@pytest.mark.parametrize(
    ("outcome", "new"),
    [
        ("cbind(k, n - k)", {"n": 200}),
        ("cbind(k, n - k)", {"n": 200, "k": 999}),
        ("cbind(k, I(-k + n))", {"n": 200, "k": np.nan}),
        ("cbind(n - lost, lost)", {"n": 200}),
        ("cbind(k, n - (k + away) + away)", {"n": 200}),
        ("cbind(k, lost)", {"k": 0, "lost": 200}),
    ],
)
def test_trials_are_all_that_a_prediction_needs(outcome, new):
    data = pd.DataFrame({"k": [2, 3] * 50, "n": 10, "lost": [8, 7] * 50, "away": 1})
    fit = be.stan_glm(f"{outcome} ~ 1", data, "binomial", seed=1)
    assert be.posterior_predict(fit, new, seed=1).mean() == pytest.approx(50, abs=1)
    with refusal("newdata has no column"):
        be.posterior_predict(fit, {"other": 1})


def test_rows_with_no_trials_are_no_part_of_a_fit(data):
    data["n"] = np.where(data.z > 0.5, 0, 1)
    data["k"] = data.hit * data.n
    every, tried = (
        be.stan_glm("cbind(k, n - k) ~ scale(x)", rows, "binomial", seed=1) for rows in (data, data[data.n > 0])
    )
    assert every.nobs == data.n.sum()
    assert_frame_equal(every.data, tried.data)
    assert_frame_equal(every.draws, tried.draws)
    assert (be.posterior_predict(every, data[data.n == 0]) == 0).all()
    with refusal("no trials in any row"):
        be.update(every, data=data[data.n == 0])
