import runpy

import numpy as np
import pandas as pd
import pytest
from helpers import ENGINES, ROOT, disagreements, follows, one_warning, refusal
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import bayeval as be

DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
MEANS = [7635.17, 7295.26, 6983.79, 6470.02, 5789.92, 5820.88, 8866.10]


@pytest.fixture(scope="module")
def milk():
    return runpy.run_path(str(ROOT / "examples/weekday.py"))["simulated_milk_sales"]()


@pytest.fixture(scope="module")
def flat(milk):
    return one_warning(
        "improper.*Intercept.*prior='empirical'", lambda: be.fit_weekday(milk, "sales", "date", prior="flat", seed=1)
    )


def draws(data, day, **options):
    return be.fit_weekday(data, "rides", day, seed=1, **options).draws


def test_the_simulated_series_has_the_studys_statistics(milk):
    assert (len(milk), milk.date[0].day_name()) == (1277, "Wednesday")
    assert_allclose([milk.sales.mean(), milk.sales.std()], [6978.83, 1504.51], atol=0.01)


@pytest.mark.parametrize("engine", ENGINES)
def test_empirical_priors_reproduce_the_study(milk, engine):
    fit = be.fit_weekday(milk, "sales", "date", iter=20_000, seed=1, engine=engine)
    table = be.tidy(fit, robust=False)
    assert list(table.index) == ["Intercept", *DAYS, "sigma"]
    assert (table.loc["Mon"] == 0).all()
    assert "Mon" not in fit.draws
    assert_allclose(
        table.estimate[:8], [7620, 0, -323, -634, -1146, -1824, -1793, 1243], atol=4
    )  # flat priors are 15 off
    assert_allclose(table.std_error[:8], [82, 0, *[116] * 6], atol=3)


@pytest.mark.stan
def test_the_flat_model_wanders_but_knows_each_days_mean(flat):
    assert flat.diagnostics.rhat["Intercept"] > 1.1
    assert flat.draws.Intercept.std() > 20 * 83
    assert "improper" in repr(flat)
    rss, df = 1277 * 1117.01**2, 1277 - 8
    assert follows(flat.draws.Intercept + flat.draws.Sun, stats.t(df, MEANS[6], np.sqrt(rss / df / 182)).ppf)
    assert follows(flat.draws.sigma, lambda shares: np.sqrt(rss / stats.chi2.isf(shares, df)))
    assert_allclose(be.weekday_means(flat).estimate, MEANS, atol=10)


@pytest.mark.stan
def test_least_squares_and_all_three_fits_reproduce_the_study(flat):
    twin = be.least_squares(flat)
    assert_allclose(be.tidy(twin).estimate[:8], [8866, -1231, -1571, -1882, -2396, -3076, -3045, np.nan], atol=0.5)
    assert_allclose(be.tidy(twin).std_error[:7], [83, *[117] * 6], atol=0.6)
    assert_allclose(be.weekday_means(twin).estimate, MEANS)
    models = {"flat": flat, "empirical": be.update(flat, prior="empirical"), "lm": twin}
    assert (
        abs(be.goodness_of_fit(models)[["RMSE", "CVRMSE", "R2"]] - [1117.5, 0.16, 0.45]) <= [0.5, 0.005, 0.005]
    ).all(axis=None)
    assert be.tidy(models)["empirical"].equals(be.tidy(models["empirical"]))
    assert be.cv_kfold(flat, k=2).elpd == pytest.approx(be.cv_kfold(models["empirical"], k=2).elpd, abs=1)


@pytest.mark.stan
def test_engines_agree_on_a_short_series(rides):
    exact = be.fit_weekday(rides.head(16), "rides", "date", first_day="Thu", iter=8000, seed=1)
    assert disagreements(exact, be.update(exact, engine="stan")) == []


def test_every_way_of_giving_the_day_agrees(rides):
    expected, dates = draws(rides, "date"), rides.date.dt
    indicators = pd.get_dummies(rides.day_of_week)[DAYS]
    assert_frame_equal(draws(rides.join(indicators), DAYS), expected)
    assert_frame_equal(draws(rides.set_index("date"), None), expected)
    for day in (
        rides.day_of_week,
        rides.day_of_week.astype("category"),
        dates.day_name().str.upper() + " ",
        dates.date,
        dates.tz_localize("Pacific/Auckland"),
        dates.strftime("%Y%m%d").astype(int),
        *(
            dates.strftime(pattern)
            for pattern in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%A, %B %d, %Y", "%Y-%m-%dT23:30:00-08:00")
        ),
    ):
        assert_frame_equal(draws(rides.assign(day=day), "day"), expected)


def test_first_day_moves_the_baseline_and_the_indicators(rides):
    week = DAYS[6:] + DAYS[:6]
    indicators = pd.get_dummies(rides.day_of_week)[week].set_axis(list("abcdefg"), axis=1)
    moved = draws(rides.join(indicators), list("abcdefg"), first_day="sunday")
    assert list(moved) == ["Intercept", *DAYS[:6], "sigma"]
    assert_frame_equal(moved, draws(rides, "date", first_day="Sun"))


def test_gaps_and_row_order_change_nothing_not_even_mase(rides):
    gappy = rides.drop(range(100, 130))
    fits = [be.fit_weekday(data, "rides", "date", seed=1) for data in (gappy, gappy.sample(frac=1, random_state=1))]
    assert disagreements(*fits) == []
    assert_allclose(*(be.goodness_of_fit(be.least_squares(fit)) for fit in fits))


def test_negative_and_tiny_series_work(rides):
    tiny = draws(rides.assign(rides=(rides.rides - 1e4) * 1e-12), "date") * 1e12
    assert disagreements(tiny.assign(Intercept=tiny.Intercept + 1e4), draws(rides, "date")) == []


def test_new_dates_are_read_as_the_fitted_ones_were(rides):
    fit = be.fit_weekday(rides.assign(date=rides.date.dt.strftime("%d/%m/%Y")), "rides", "date")
    assert_allclose(be.posterior_epred(fit, {"date": ["01/02/2013"]}), be.posterior_epred(fit, {"date": ["Friday"]}))


@pytest.mark.parametrize(
    ("edit", "day", "message"),
    [
        (
            lambda d: d.head(12).assign(date=d.date.dt.strftime("%d/%m/%Y")),
            "date",
            "ambiguous: '02/01/2011' may be 02 January 2011 or 01 February",
        ),
        (lambda d: d.assign(date=d.date.dt.day_of_week), "date", "bare numbers.*ambiguous"),
        (
            lambda d: d.assign(date=d.date.astype(str).mask(d.index == 9, "Total")),
            "date",
            "cannot be read as dates.*'Total'",
        ),
        (lambda d: d.replace({"day_of_week": {"Mon": "Lundi"}}), "day_of_week", "also 'Lundi'"),
        (lambda d: d[d.day_of_week != "Sun"], "date", "no rows for 'Sun'"),
        (lambda d: d.assign(**dict.fromkeys(DAYS, 1)), DAYS, "sum to 1.*rows 0, 1"),
        (lambda d: d.join(pd.get_dummies(d.day_of_week)), sorted(DAYS), "must run through the week"),
        (lambda d: pd.get_dummies(d, prefix="is"), [f"is_{day}" for day in sorted(DAYS)], "must run through the week"),
        (lambda d: d, DAYS[:5], "seven indicator columns"),
        (lambda d: d, None, "no DatetimeIndex"),
    ],
)
def test_unclear_days_are_refused(rides, edit, day, message):
    with refusal(message):
        draws(edit(rides), day)
