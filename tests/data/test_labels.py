"""Labels are matched by value, in every place that reads one."""

import datetime

import numpy as np
import pandas as pd
import pytest
from helpers import one_warning, refusal
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import bayeval as be

CLEAN = "São Paulo"
TYPINGS = [
    "Sa\u0303o Paulo",
    "\tSão Paulo ",
    "São\u00a0Paulo",
    "\uff33ão Paulo",
    "São Paulo\0",
    "\ufeffSão Paulo",
    "São Pau\u00adlo\u200b ",
]
USES = ["y ~ g", f"y ~ I(g == '{CLEAN}')", f"y ~ I(g %in% c('b', '{CLEAN}'))", "y ~ x + (1 | g)", "y ~ (1 | g:promo)"]


def prior_fit(formula, data):
    return (be.stan_glmer if "|" in formula else be.stan_glm)(formula, data, prior_PD=True, iter=200, seed=1)


@pytest.fixture
def clean(data):
    return data.replace({"g": {"a": CLEAN}})


def retyped(clean, typed, dtype=object):
    """Most of the rows of one level, the first included, in another spelling."""
    return clean.assign(g=clean.g.mask((clean.g == CLEAN) & (clean.index < 150), typed).astype(dtype))


@pytest.mark.parametrize("typed", TYPINGS)
@pytest.mark.parametrize("formula", USES)
def test_one_text_typed_two_ways_is_one_level(clean, formula, typed):
    plain, messy = prior_fit(formula, clean), retyped(clean, typed)
    expected = be.posterior_epred(plain)
    assert_frame_equal(prior_fit(formula, messy).draws, plain.draws)
    assert_array_equal(be.posterior_epred(prior_fit(formula, messy)), expected)
    assert_allclose(be.posterior_epred(plain, retyped(clean, typed, "string")), expected)


@pytest.mark.parametrize("typed", TYPINGS)
def test_so_it_is_in_a_binary_outcome_and_in_by(clean, typed):
    clean = clean[clean.g != "c"]
    plain, messy = (be.stan_glm("g ~ x", rows, "binomial", iter=800, seed=1) for rows in (clean, retyped(clean, typed)))
    assert_frame_equal(messy.draws, plain.draws)
    assert_allclose(be.log_lik(plain, messy.data), be.log_lik(plain))
    assert_frame_equal(be.prediction_summary(messy, by="g"), be.prediction_summary(plain, by="g"))


@pytest.mark.parametrize("typed", ["Sa\u0303o Paulo", "São Paulo\0", "São Paulo."])
@pytest.mark.parametrize(
    ("formula", "dtype"),
    [("y ~ C(g)", object), ("y ~ (1 | C(g))", object), *((formula, "category") for formula in USES[:4])],
)
def test_c_and_categories_keep_their_levels_as_they_are(clean, formula, dtype, typed):
    if len(pd.factorize(np.array([CLEAN, typed], dtype=object))[1]) == 1:
        pytest.skip("this pandas ends a text at a NUL")
    messy = retyped(clean, typed)
    if dtype == "category":
        levels = [CLEAN, typed, "b", "c"]
        messy["g"] = pd.Categorical.from_codes(
            list(map(levels.index, messy.g)), pd.Index(levels, dtype="string[pyarrow]")
        )
    fit = prior_fit(formula, messy.assign(x=0.0))
    rows = be.posterior_epred(fit)[:, [0, 156]]
    assert not np.allclose(*rows.T)
    assert_allclose(be.posterior_epred(fit, {"x": [0, 0], "g": [typed, CLEAN]}), rows)


def test_distinct_labels_stay_distinct_and_keep_their_spelling(data):
    levels = ["A", "A*", "A+", "A-", "1.5 m²", "15 m²", "a\0b", "a\0c"]
    fit = prior_fit("y ~ 0 + g", data.assign(g=pd.Series(levels * 20, dtype=object)))
    assert list(fit.draws)[:-1] == [f"g[{level}]" for level in sorted(level.replace("\0", "") for level in levels)]


@pytest.mark.parametrize("slip", ["São Paulo.", "São Paulo ;", "São  Paulo", '"São Paulo"', "SÃO PAULO"])
@pytest.mark.parametrize("formula", USES[:4])
def test_a_likely_slip_makes_no_silent_level(clean, formula, slip):
    with refusal("differ only in case, spaces or punctuation"):
        prior_fit(formula, retyped(clean, slip))
    with refusal("differs only in case|was not fitted on"):
        be.posterior_epred(prior_fit(formula, clean), {"x": 0, "g": slip})


def test_text_with_nothing_to_see_is_missing(clean):
    assert one_warning("Dropped 38 rows", lambda: prior_fit("y ~ g", retyped(clean, "\u200b\0"))).nobs == 122


def test_an_unseen_group_is_one_group_however_it_is_typed(data):
    fit = prior_fit("y ~ (1 | g)", data)
    each = one_warning(f"seen: '{CLEAN}' in 'g'", lambda: be.posterior_epred(fit, {"g": TYPINGS}))
    assert_allclose(each - be.posterior_epred(fit, {"g": CLEAN}, allow_new_levels=True), 0, atol=1e-12)


@pytest.mark.parametrize("formula", ["y ~ (1 | day)", "y ~ C(day)"])
@pytest.mark.parametrize(
    ("zone", "typed"),
    [
        *((zone, typed) for zone in (None, "Asia/Tokyo") for typed in ("2021-06-14", datetime.date(2021, 6, 14))),
        *((None, typed) for typed in ("2021-06-14T00:00", "14/06/2021", "June 14, 2021", 20210614)),
        (None, pd.Period("2021-06-14")),
        ("Asia/Tokyo", pd.Timestamp("2021-06-13 11:00", tz="America/New_York")),
        ("Asia/Tokyo", "2021-06-13T15:00:00.000Z"),
    ],
)
def test_a_time_is_matched_by_its_instant(data, formula, zone, typed):
    fit = prior_fit(formula, data.assign(day=pd.date_range("2021-06-01", periods=16, tz=zone)[data.site]))
    assert_allclose(be.posterior_epred(fit, {"day": [typed]}), be.posterior_epred(fit)[:, [130]])


def test_the_same_clock_time_elsewhere_is_another_instant_and_an_unclear_date_is_refused(data):
    fit = prior_fit("y ~ (1 | day)", data.assign(day=pd.date_range("2021-06-01", periods=16, tz="CET")[data.site]))
    one_warning("not seen", lambda: be.posterior_epred(fit, {"day": "2021-06-14T00:00Z"}))
    with refusal("ambiguous"):
        be.posterior_epred(fit, {"day": "06/07/2021"})


def test_one_instant_typed_two_ways_is_one_fitted_group(data):
    days = pd.date_range("2021-06-01", periods=16)[data.site]
    typed = np.where(data.promo, days.strftime("%Y-%m-%d"), days.strftime("%Y-%m-%dT00:00:00"))
    assert_array_equal(*(prior_fit("y ~ (1 | day)", data.assign(day=day)).draws for day in (days, typed)))
