"""Version 0.2.0 wrote these files once, and took the figures beside them from the fits before it saved them."""

import json
import runpy

import pandas as pd
import pytest
from helpers import ROOT

import bayeval as be

SAVED = ROOT / "tests/saved_fits/format_2"
EXPECTED = json.loads((SAVED / "expected.json").read_text())
described = runpy.run_path(str(SAVED / "make.py"))["described"]
pytestmark = pytest.mark.filterwarnings("ignore::bayeval.BayevalWarning")  # of so few draws


def opened(name):
    return be.load(SAVED / f"{name}.bayeval")


def within_rounding(values):
    return [pytest.approx(value, rel=1e-7, abs=1e-9) if isinstance(value, float) else value for value in values]


def differences(fit, expected):
    return [part for part, values in described(fit).items() if values != within_rounding(expected[part])]


@pytest.mark.parametrize("name", EXPECTED)
def test_each_kind_of_fit_opens_whole_and_saves_again(name, tmp_path):
    fit = opened(name)
    be.save(fit, tmp_path / "again.bayeval", keep=list(fit.data))
    assert differences(fit, EXPECTED[name]) == []
    assert differences(be.load(tmp_path / "again.bayeval"), EXPECTED[name]) == []


@pytest.mark.parametrize("name", [name for name in EXPECTED if "stan" not in EXPECTED[name]["sampling"]])
def test_a_refit_differs_only_in_its_draws(name):
    refit = be.update(opened(name), seed=2, engine="numpy")
    assert differences(refit, EXPECTED[name]) == ["means", "log_lik", "predictions"]


@pytest.mark.parametrize("name", ["time_terms", "calendar"])
def test_a_forecast_goes_on_from_the_last_fitted_day(name):
    assert be.forecast(opened(name), 2).index.tolist() == pd.to_datetime(["2024-04-08", "2024-04-09"]).tolist()
