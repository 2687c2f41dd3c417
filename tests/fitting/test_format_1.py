"""Files of format version 1, and the figures beside them, were written once by version 0.1.0."""

import json

import pandas as pd
import pytest
from helpers import ROOT
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import bayeval as be

SAVED = ROOT / "tests/saved_fits"
EXPECTED = json.loads((SAVED / "expected.json").read_text())
REREAD = json.loads((SAVED / "reread/expected.json").read_text())
DATA = pd.DataFrame(json.loads((SAVED / "reread/data.json").read_text()))
few_draws = pytest.mark.filterwarnings("ignore::bayeval.BayevalWarning")


def reread(name):
    return be.load(SAVED / f"reread/{name}.bayeval")


def saved_again(fit, folder):
    be.save(fit, folder / "again.bayeval", keep=list(fit.data))
    return be.load(folder / "again.bayeval")


def assert_same_design(fit, expected):
    assert list(fit.draws) == expected["parameters"]
    assert_array_equal(fit.y, expected["y"])
    assert_allclose(fit.model.rows.x.sum(axis=0), expected["x"], atol=1e-9)
    assert_allclose(be.prior_summary(fit).adjusted_scale.fillna(0), expected["prior_scales"])


@pytest.mark.parametrize("name", EXPECTED)
def test_each_kind_of_fit_still_opens(name, tmp_path):
    opened, expected = be.load(SAVED / f"{name}.bayeval"), EXPECTED[name]
    for fit in (opened, saved_again(opened, tmp_path)):
        assert (fit.formula, fit.family, fit.engine, list(fit.data)) == tuple(expected["description"])
        assert_allclose(be.tidy(fit).estimate, expected["estimates"])
        assert_allclose(be.log_lik(fit, fit.data.tail(5)).mean(axis=0), expected["log_lik"])
        assert_allclose(be.prior_summary(fit).adjusted_scale.fillna(0), expected["prior_scales"])


@pytest.mark.parametrize("name", REREAD)
def test_a_fit_keeps_its_meaning_where_todays_would_differ(name, tmp_path):
    for fit in (reread(name), saved_again(reread(name), tmp_path)):
        assert_same_design(fit, REREAD[name])
        for rows in (None, DATA.astype({"note": "category"})):  # as text, an invisible label is missing today
            assert_allclose(be.log_lik(fit, rows).mean(axis=0), REREAD[name]["log_lik"], atol=1e-8)


@few_draws
@pytest.mark.parametrize("name", REREAD)
def test_a_refit_keeps_that_meaning(name, tmp_path):
    assert_same_design(be.update(saved_again(reread(name), tmp_path), prior_PD=True), REREAD[name])


@few_draws
@pytest.mark.parametrize(
    "name", ["intercept_in_product", "binary_baseline", "spellings", "compared_spellings", "group_spellings"]
)
def test_terms_labels_and_success_outlast_an_edit_of_the_formula(name):
    fit = be.update(reread(name), ". ~ . + I(x^3)", prior_PD=True)
    assert [parameter for parameter in fit.draws if parameter != "I(x^3)"] == REREAD[name]["parameters"]
    assert_array_equal(fit.y, REREAD[name]["y"])


@few_draws
@pytest.mark.parametrize("name", ["binary_baseline", "compared_spellings", "spellings", "tied_knots"])
def test_cross_validation_keeps_that_meaning(name):
    assert_array_equal(be.cv_kfold(reread(name), k=2).pointwise.y, REREAD[name]["y"])


@few_draws
def test_success_is_kept_on_other_data():
    assert_array_equal(be.cv_kfold(reread("binary_baseline"), DATA[:40], k=2).pointwise.y, DATA.won[:40])


def test_only_exact_draws_are_called_so():
    exact = [name for name in EXPECTED if "exact and independent" in repr(be.load(SAVED / f"{name}.bayeval"))]
    assert sorted(exact) == ["gaussian", "neg_binomial_2", "weekday_empirical"]  # the second has prior_PD


def test_data_is_untouched_where_it_reads_as_before():
    for name in ("intercept_in_product", "declared_spellings"):
        data = reread(name).data
        assert_frame_equal(data, DATA[list(data)])
