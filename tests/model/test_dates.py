import numpy as np
import pandas as pd
import pytest
from helpers import refusal
from numpy.testing import assert_allclose, assert_array_equal

import bayeval as be
from bayeval.model.timeline import Timeline

DAYS = pd.Series(pd.date_range("2023-02-20", periods=70), name="date").drop([5, 6, 30]).reset_index(drop=True)
TYPINGS = {
    "iso text": lambda days: days.dt.strftime("%Y-%m-%d"),
    "day first": lambda days: days.dt.strftime("%d/%m/%Y"),
    "month names": lambda days: days.dt.strftime("%B %d, %Y"),
    "date objects": lambda days: days.dt.date,
    "periods": lambda days: days.dt.to_period("D"),
    "seconds": lambda days: days.astype("datetime64[s]"),
    "across a clock change": lambda days: days.dt.tz_localize("Europe/London"),
    "text with offsets": lambda days: days.dt.tz_localize("America/New_York").astype(str),
}


def model(formula, dates):
    data = pd.DataFrame({"date": dates, "y": np.cos(np.arange(len(dates)))})
    return be.stan_glm(formula, data, prior_PD=True, seed=1).model


@pytest.mark.parametrize("typing", TYPINGS)
def test_dates_give_one_model_however_they_are_typed(typing):
    formula = "y ~ date + weekday(date) + month(date) + season(date, k=2) + rw(date)"
    clean, messy = model(formula, DAYS), model(formula, TYPINGS[typing](DAYS))
    assert messy.parameters.names == clean.parameters.names
    assert_allclose(messy.rows.x, clean.rows.x)
    assert_array_equal(messy.rows.term_rows[0].codes, clean.rows.term_rows[0].codes)
    later = clean.design.encode(pd.DataFrame({"date": TYPINGS[typing](DAYS)}), "newdata", outcome=False)
    assert_allclose(later.x, clean.rows.x)


def test_the_columns_of_dates_are_the_calendars():
    fitted = model("y ~ date + weekday(date) + month(date) + season(date, period=28, k=1)", DAYS)
    x = pd.DataFrame(fitted.rows.x, columns=fitted.design.names)
    assert_array_equal(x["date"], (DAYS - DAYS[0]).dt.days)
    assert_array_equal(x["weekday(date)[T.Sun]"], DAYS.dt.day_name() == "Sunday")
    assert_array_equal(x["month(date)[T.Apr]"], DAYS.dt.month == 4)
    assert "weekday(date)[T.Mon]" not in x
    angles = 2 * np.pi * (DAYS - pd.Timestamp("1970-01-01")).dt.days / 28
    assert_allclose(x["season(date, period=28, k=1)[sin1]"], np.sin(angles), atol=1e-9)


@pytest.mark.parametrize(
    ("term", "dates", "columns"),
    [("season(date, period=7)", DAYS, 7), ("season(date)", pd.date_range("2015", periods=60, freq="MS"), 12)],
)
def test_a_season_has_no_more_waves_than_the_data_can_show(term, dates, columns):
    x = model(f"y ~ {term}", dates).rows.x
    assert x.shape[1] == np.linalg.matrix_rank(x) == columns


def test_quicker_waves_are_shrunk_in_any_units_unless_their_priors_are_stated(rng):
    data = pd.DataFrame({"t": np.arange(400), "x": rng.normal(size=400), "y": rng.lognormal(0, 0.5, 400)})

    def scales(formula, family="gaussian", **priors):
        return be.prior_summary(be.stan_glm(formula, data, family, prior_PD=True, **priors)).adjusted_scale.iloc[1:-1]

    terms, vague = "season(t, 100, k=4) + x", be.normal(0, 2.5, autoscale=True)
    shrunk, usual = scales(f"y ~ {terms}"), scales(f"y ~ {terms}", prior=vague)
    assert_array_equal(shrunk < usual / 10, [0, 0, 1, 1, 1, 1, 1, 1, 0])
    assert_allclose(scales(f"I(1000 * y + 5) ~ {terms}"), 1000 * shrunk)
    assert_allclose(scales(f"y ~ {terms}", "lognormal"), scales(f"log(y) ~ {terms}"))
    assert_allclose(scales(f"y ~ {terms}", prior={"x": vague}), shrunk)
    assert_allclose(scales(f"y ~ {terms}", prior={"season(t, 100, k=4)": vague}), usual)


@pytest.mark.parametrize("pattern", ["december", "quarterly", "none"])
def test_shrinkage_leaves_a_sharp_season_to_the_season_and_gains_where_there_is_none(pattern, rng):
    days = pd.date_range("2020", periods=730)
    means = {"december": 6.0 * (days.month == 12), "quarterly": 3 * np.sin(np.arange(730) * 8 * np.pi / 365.25)}
    mean = means.get(pattern, np.zeros(730))
    data, later = pd.DataFrame({"date": days, "y": rng.normal(mean)}), {"date": days[365:] + pd.Timedelta(days=365)}

    def error(**prior):
        fit = be.stan_glm("y ~ season(date) + ar(date)", data, seed=1, **prior)
        return np.std(be.posterior_epred(fit, later).mean(axis=0) - mean[365:])

    assert error() < error(prior=be.normal(0, 2.5, autoscale=True)) * (0.9 if pattern == "none" else 1.1)


def test_a_season_keeps_a_peak_of_one_month(rng):
    months = pd.date_range("2015", periods=72, freq="MS")
    data = pd.DataFrame({"date": months, "y": rng.normal(100 + 50 * (months.month == 12), 4)})
    fit = be.stan_glm("y ~ season(date)", data, seed=1)
    assert be.posterior_epred(fit, data[-1:]).mean() == pytest.approx(data.y[11::12].mean(), abs=1.5)


@pytest.mark.parametrize(
    ("frequency", "period", "zone"),
    [
        ("D", "day", None),
        ("D", "day", "Europe/Berlin"),
        ("B", "business day", None),
        ("W-THU", "week", None),
        ("MS", "month", None),
        ("ME", "month", None),
        ("QE", "quarter", None),
        ("YS", "year", None),
        ("h", "hour", "Europe/Berlin"),
        ("15min", "15 minutes", None),
    ],
)
def test_a_period_is_recognised_and_its_calendar_continues(frequency, period, zone, rng):
    times = pd.date_range("2023-10-28", periods=52, freq=frequency, tz=zone)  # the clocks go back on the 29th
    kept = rng.permutation(np.r_[0:7, 12:40, 20:25])
    timeline = Timeline.learn(pd.Series(times[kept], name="t"))
    assert (timeline.period, timeline.n_periods) == (period, 40)
    assert list(timeline.following(12)) == list(times[40:])
    assert_array_equal(timeline.periods(pd.Series(times)), np.arange(52))


def test_local_midnights_kept_in_utc_are_days():
    times = pd.Series(pd.date_range("2023-03-01", periods=300, tz="Europe/London").tz_convert(None), name="t")
    assert_array_equal(Timeline.learn(times).periods(times), np.arange(300))


@pytest.mark.parametrize("texts", [["2023-11", "2024-02"], ["Nov 2023", "Feb 2024"], [20231130, 20240229]])
def test_months_may_be_written_in_short(texts):
    assert Timeline.learn(pd.Series(texts, name="t"), "month").n_periods == 4


def test_a_stated_period_is_the_calendars_own():
    assert_array_equal(Timeline.learn(DAYS[2:], "week").periods(DAYS), DAYS.dt.isocalendar().week - 8)
    stamps = DAYS + pd.to_timedelta(np.arange(len(DAYS)) * 1237, unit="s")
    assert_array_equal(Timeline.learn(stamps.rename("t"), "day").periods(stamps), (DAYS - DAYS[0]).dt.days)


@pytest.mark.parametrize(
    ("term", "dates", "message"),
    [
        ("rw(date)", DAYS.where(DAYS.index != 9, pd.Timestamp("2223-03-01")), "to 2223-03-01.*period="),
        ("rw(date, period='day')", DAYS.where(DAYS.index != 9, pd.Timestamp("1823-03-01")), "from 1823-03-01"),
        ("ar(date)", DAYS + pd.to_timedelta(np.arange(len(DAYS)) ** 2, unit="s"), "period='day'"),
        ("rw(date)", np.arange(20) / 4, "whole numbers.*period="),
        ("rw(date)", [202311, 202312, 202401, 202402], "years and months"),
        ("rw(date, period='fortnight')", DAYS, "must be one of"),
        ("rw(date, period='year')", DAYS, "at least 3 periods"),
        ("rw(date) + rw(date, period='week')", DAYS, "Keep one"),
        ("rw(date):weekday(date)", DAYS, "interaction"),
        ("rw(date + 1)", DAYS, "not a time term"),
        ("weekday(date)", np.arange(20), "must hold dates"),
        ("season(date, period=7, k=4)", DAYS, "k=3 or less"),
        ("s(date, k=8)", np.arange(20) % 5, "at least 8 different"),
    ],
)
def test_times_that_make_no_term_are_named(term, dates, message):
    with refusal(message):
        model(f"y ~ {term}", dates)


def test_later_times_must_be_on_the_calendar_and_within_reach():
    design = model("y ~ rw(date)", pd.bdate_range("2024-01-01", periods=30)).design
    for date, message in (("2024-02-17", "weekend.*period='day'"), ("2224-02-17", "slip")):
        with refusal(message):
            design.encode(pd.DataFrame({"date": [date]}), "newdata", outcome=False)
