import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import refusal
from matplotlib import pyplot

import bayeval as be
from bayeval.evaluation import fold_workers


def test_the_bike_share_report_finds_the_years_and_the_streaks(rides):
    report = be.evaluate(be.stan_glm("rides ~ temp_feel", rides, seed=1), by="year", order="date")
    text = " ".join(str(report).split())
    for part in ("2011 is over-predicted", "2012 is under-predicted", "autocorrelated", "cv_rolling", "By whom"):
        assert part in text
    assert all(re.search(r"\d", finding.statement) and finding.next_step for finding in report.findings)
    crps = report.accuracy.loc["crps"].xs("estimate", level=1)
    assert crps["in sample"] < crps["out of sample"]
    assert list(np.sign(report.groups.bias)) == [1, -1]
    assert report.groups.rows.sum() == len(rides)  # though the folds test only the later half
    assert "rolling" in report.evidence.method
    sizes = [problem.size for problem in report.problems]
    assert sizes == sorted(sizes, reverse=True)
    assert min(sizes) >= 1


def test_new_data_takes_the_place_of_cross_validation(rides):
    fit, later = be.stan_glm("rides ~ temp_feel", rides[rides.year == 2011], seed=1), rides[rides.year == 2012]
    report = be.evaluate(fit, later)
    assert report.accuracy.loc["crps", ("out of sample", "estimate")] == be.scores(fit, later).estimate["crps"]
    assert "spread" in {finding.check for finding in report.problems}


@pytest.mark.parametrize(
    ("formula", "family"),
    [("`<script>` ~ x", "gaussian"), ("hit ~ x", "binomial"), ("count ~ x + offset(log(exposure))", "poisson")],
)
def test_the_page_is_self_contained_and_users_text_stays_text(data, tmp_path, formula, family):
    data = data.assign(**{"<script>": data.y, "$a_$": "<script>$a_$" + data.g})
    fit = be.stan_glm(formula, data, family, seed=1)
    report = be.evaluate(fit, by="$a_$", order="site")
    report.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;script&gt;$a_$b" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    for html in (page, report._repr_html_(), fit._repr_html_(), be.cv_kfold(fit, k=2, group="$a_$")._repr_html_()):
        assert "<script" not in html
        assert "mathjax_ignore" in html
    assert pyplot.get_fignums() == []


def test_sampler_trouble_is_a_finding(data):
    with pytest.warns(be.BayevalWarning, match="ESS"):
        fit = be.stan_glm("y ~ x", data, iter=100, seed=1)
    own, in_folds, *_ = be.evaluate(fit).problems
    assert own.check == in_folds.check == "sampler"
    assert in_folds.statement.startswith("In fold 1, 2")


def test_a_report_leaves_the_warnings_of_other_threads_alone(data):
    fit, sample = be.stan_glm("y ~ x + g", data, seed=1), fold_workers.sample

    def sample_beside_another_thread(*arguments):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(warnings.warn, "from elsewhere", be.BayevalWarning).result()
        return sample(*arguments)

    elsewhere = mock.patch.object(fold_workers, "sample", sample_beside_another_thread)
    with elsewhere, pytest.warns(be.BayevalWarning, match="from elsewhere"):
        report = be.evaluate(fit)
    alone = be.evaluate(fit)
    assert report.findings == alone.findings
    assert repr(report.findings) == repr(alone.findings)  # with p-values and sizes


def test_tiny_data_and_priors_are_not_tested(data):
    assert "too few to test" in str(be.evaluate(be.stan_glm("y ~ x", data.head(8), seed=1), by="g"))
    with refusal("prior_PD"):
        be.evaluate(be.stan_glm("y ~ x", data, prior_PD=True))


def test_a_weekday_model_brings_its_own_dates(rides):
    assert "autocorrelation" in {
        finding.check for finding in be.evaluate(be.fit_weekday(rides, "rides", "date")).problems
    }


def test_a_right_hierarchical_model_passes(grouped):
    report = be.evaluate(be.update(grouped, "grouped ~ x + g + (1 | site)"), by="site")
    assert report.problems == ()


def test_fitted_rows_never_pass_for_new_data(data):
    fit = be.stan_glm("y ~ x", data, seed=1)
    assert be.evaluate(fit, data[::-1].reset_index(drop=True)).evidence.method == "10-fold cross-validation"
    with refusal("159 of the 159 rows of data are rows that the model was fitted to"):
        be.evaluate(fit, data[1:])


def test_a_rare_level_is_set_aside(data):
    data.loc[5, "g"] = "rare"
    report = be.evaluate(
        be.stan_glm("count ~ x + g + offset(log(exposure))", data, "poisson", seed=1), by=data.promo, order="site"
    )
    assert "1 row could not be judged" in str(report)
    assert "beats a baseline" in str(report)
    assert report.groups.rows.sum() == 159


def test_a_cross_validation_brings_its_folds_and_its_order(rides):
    fit = be.stan_glm("rides ~ temp_feel", rides, seed=1)
    backtest = be.cv_rolling(fit, order="date", horizon=100, prob_outer=0.9)
    report = be.evaluate(backtest, by="year", title="Rides")
    assert report.accuracy.loc["crps", ("out of sample", "estimate")] == be.scores(backtest).estimate["crps"]
    assert report.problems[0].fix == be.evaluate(fit, order="date").problems[0].fix
    assert str(report).startswith("Rides\n")
    assert "90% intervals" in str(report)
    assert "own future" in str(be.evaluate(be.cv_kfold(fit, k=2), order="date"))


def test_a_functions_cross_validation_is_judged_too(data):
    def too_sure(train, test):
        return np.random.default_rng(0).normal(train.y.mean(), train.y.std() / 2, (500, len(test)))

    report = be.evaluate(be.cv_kfold(too_sure, data, k=4, y="y"))
    assert "spread" in {problem.check for problem in report.problems}
    assert all(problem.fix is None for problem in report.problems)
    assert "too sure" in report.to_html()


def test_stated_groups_are_held_out_whole_unless_each_has_a_coefficient(data):
    fit = be.stan_glm("grouped ~ x", data, seed=1)
    report = be.evaluate(fit, group="site")
    by_hand = be.scores(be.cv_kfold(fit, k=min(10, data.site.nunique()), group="site")).loc["crps"]
    assert tuple(report.accuracy.loc["crps", "out of sample"])[:2] == (by_hand.estimate, by_hand.se)
    assert be.evaluate(be.update(fit, ". ~ . + C(site)"), group="site").evidence.method == "10-fold cross-validation"
    with refusal("every row in one group"):
        be.evaluate(fit, group=np.zeros(len(data)))


def test_blocks_of_time_stand_in_where_a_backtest_meets_a_new_level(rides):
    report = be.evaluate(be.stan_glm("rides ~ C(year)", rides[:500], seed=1), order="date")
    assert report.evidence.method == "10 blocks of date"


def test_a_series_with_a_season_must_beat_the_seasonal_naive_baseline():
    rng, day = np.random.default_rng(0), pd.date_range("2020-01-06", periods=280)
    y = np.cumsum(rng.normal(size=280)) + 8 * (day.day_of_week > 4)
    report = be.evaluate(be.stan_glm("y ~ weekday(day)", {"y": y, "day": day}, seed=1))
    last_seen = [y[start - 7 + step % 7] for start in range(140, 280, 14) for step in range(14)]
    assert report.accuracy.loc["mae", ("baseline", "estimate")] == pytest.approx(np.median(np.abs(last_seen - y[140:])))
    assert "seasonal naive" in str(report)


def test_a_transformed_outcome_is_reported_in_the_datas_units(rides):
    fit = be.stan_glm("log(casual_rides) ~ temp_feel", rides, seed=1)
    for scale, report in (("original", be.evaluate(fit)), ("model", be.evaluate(fit, scale="model"))):
        by_hand = be.scores(be.cv_kfold(fit, scale=scale)).estimate
        assert report.accuracy.loc["bias", ("out of sample", "estimate")] == by_hand["bias"]


def test_r2_has_one_meaning_in_and_out_of_sample(data):
    fit = be.stan_glm("y ~ x", data, seed=1)
    by_hand = 1 - np.mean((fit.y - be.prediction_table(fit)["mean"]) ** 2) / fit.y.var(ddof=0)
    assert be.evaluate(fit).accuracy.loc["r2", ("in sample", "estimate")] == pytest.approx(by_hand)


def test_an_experiment_that_is_run_again_gives_new_rows():
    rng, dose = np.random.default_rng(0), np.linspace(-2, 2, 60)
    first, second = (pd.DataFrame({"dose": dose, "dead": rng.logistic(dose) > 0}) for _ in range(2))
    fit = be.stan_glm("dead ~ dose", first, "binomial", seed=1)
    assert be.evaluate(fit, second).evidence.method == "new data"
    with refusal("rows that the model was fitted to"):
        be.evaluate(fit, first[:30])


def test_the_page_gives_the_verdict_then_the_effects_then_the_problems(rides):
    fit = be.stan_glm("rides ~ temp_feel", rides, seed=1)
    report = be.evaluate(fit, order="date", title="Rides & weather")
    page = re.sub(r'src="[^"]*"', "", report.to_html())
    slope = f'class="change">{be.avg_slopes(fit).table.estimate.iloc[0]:.0f}<'
    parts = ["<h1>Rides &amp; weather", str(report.date.year), "How fair?", slope, "Priors", "+ ar(date)", "Details"]
    places = [page.index(part, page.index("<h1>")) for part in parts]
    assert places == sorted(places)


def test_mostly_zero_amounts_are_not_said_to_miss_by_zero(rng):
    sales = rng.lognormal(6, 0.1, 300) * (np.arange(300) % 10 < 3)
    report = be.evaluate(be.stan_glm("sales ~ 1", pd.DataFrame({"sales": sales}), "hurdle_lognormal", seed=1))
    (error,) = (finding for finding in report.findings if finding.check == "error")
    assert "exactly right for 70% of rows, and typically misses the others by 400" in error.statement
