import numpy as np
import pandas as pd
import pytest
from helpers import refusal
from numpy.testing import assert_allclose

import bayeval as be


def change(fit, before, after):
    return (be.posterior_epred(fit, after) - be.posterior_epred(fit, before)).mean(axis=1)


@pytest.mark.parametrize("spelling", [lambda dates: dates, lambda dates: dates.dt.strftime("%d/%m/%Y")])
def test_a_date_rises_in_days(rides, spelling):
    fit = be.stan_glm("rides ~ date + temp_feel", rides.assign(date=spelling(rides.date)), seed=1)
    assert_allclose(be.avg_slopes(fit).draws["date", "+1 day"], fit.draws.date)
    year = be.avg_comparisons(fit, {"date": ("2011-01-01", pd.Timestamp("2012-01-01"))})
    assert_allclose(year.draws["date", "2012-01-01 - 2011-01-01"], 365 * fit.draws.date)
    assert be.plot_fitted_lines(fit, "temp_feel").get_title() == "Held fixed: date = 2012-01-01"


def test_a_date_that_only_gives_the_weekday_is_that_factor(rides):
    fit = be.stan_glm("rides ~ weekday(date)", rides, seed=1)
    effects = be.avg_comparisons(fit)
    assert effects.table.index[0] == ("date", "Tue - Mon")
    assert_allclose(effects.draws, fit.draws.iloc[:, 1:7], atol=1e-8)


def test_a_time_term_moves_by_its_period_and_only_when_asked(rng):
    months = pd.date_range("2020-01-01", periods=31, freq="MS")
    data = pd.DataFrame({"month": months[:30].repeat(3), "x": rng.normal(size=90)})
    data["y"] = data.x + rng.normal(size=30).cumsum().repeat(3) + rng.normal(size=90)
    fit = be.stan_glm("y ~ x + rw(month)", data, seed=1)
    assert list(be.avg_slopes(fit).table.index) == [("x", "dY/dX")]
    expected = change(fit, data, data.assign(month=months[1:].repeat(3)))
    assert_allclose(be.avg_slopes(fit, "month").draws["month", "+1 period"], expected, atol=1e-12)
    with refusal("whole number of periods"):
        be.avg_comparisons(fit, {"month": 0.5})
    line = be.plot_fitted_lines(fit, "month", n=1).lines[0].get_ydata()
    assert_allclose(line, be.posterior_epred(fit, data[::3].assign(x=np.sort(data.x)[45]), draws=1)[0])


def test_effects_pass_through_a_smooth(data):
    fit = be.stan_glm("wave ~ s(x) + g", data.assign(wave=data.y + 2 * np.sin(2 * data.x)), seed=1)
    assert_allclose(be.avg_comparisons(fit, "x").draws.iloc[:, 0], change(fit, data, data.assign(x=data.x + 1)))
    slopes = change(fit, data.assign(x=data.x - 1e-6), data.assign(x=data.x + 1e-6)) / 2e-6
    assert_allclose(be.avg_slopes(fit, "x").draws.iloc[:, 0], slopes, atol=1e-4)
