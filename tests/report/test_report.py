import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import report_alarms
from helpers import refusal
from matplotlib import pyplot
from scipy import stats

import bayeval as be
from bayeval.evaluation import fold_workers


def test_the_bike_share_report_finds_the_years_and_the_streaks(rides):
    report = be.evaluate(be.stan_glm("rides ~ temp_feel", rides, seed=1), by="year", order="date")
    text = " ".join(str(report).split())
    for part in ("2011 is over-predicted", "2012 is under-predicted", "autocorrelated", "cv_rolling", "By whom"):
        assert part in text
    assert all(re.search(r"\d", finding.statement) and finding.next_step for finding in report.findings)
    crps = report.accuracy.loc["crps"].xs("estimate", level=1)
    assert crps["in sample"] < crps["out of sample"] < crps["baseline"]
    assert list(np.sign(report.groups.bias)) == [1, -1]


def test_new_data_takes_the_place_of_cross_validation(rides):
    fit, later = be.stan_glm("rides ~ temp_feel", rides[rides.year == 2011], seed=1), rides[rides.year == 2012]
    report = be.evaluate(fit, later)
    assert report.accuracy.loc["crps", ("out of sample", "estimate")] == be.scores(fit, later).estimate["crps"]
    assert "spread" in {finding.check for finding in report.problems}


def test_false_alarms_stay_within_the_promised_one_in_twenty():
    reports = {"gaussian": 80, "gaussian, 30 rows": 120, "gaussian, no effects": 20, "binomial": 50}
    reports |= {"poisson": 20, "neg_binomial_2": 10}  # which are slower
    alarms = sum(
        round(count * report_alarms.alarm_rate(report_alarms.RIGHT[name], count, data_seed))
        for data_seed, (name, count) in enumerate(reports.items())
    )
    total = sum(reports.values())
    most = stats.binom.ppf(0.95, total, 0.05)
    assert stats.binom.cdf(most, total, 0.10) < 0.05  # twice the rate would fail
    assert alarms <= most


@pytest.mark.parametrize("fault", report_alarms.WRONG)
def test_each_fault_is_caught_by_its_own_check(fault):
    assert report_alarms.alarm_rate(report_alarms.WRONG[fault], 10) >= 0.6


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
    assert report.findings == be.evaluate(fit).findings


def test_tiny_data_and_priors_are_not_tested(data):
    assert "too few to test" in str(be.evaluate(be.stan_glm("y ~ x", data.head(8), seed=1), by="g"))
    with refusal("prior_PD"):
        be.evaluate(be.stan_glm("y ~ x", data, prior_PD=True))


def test_a_weekday_model_brings_its_own_dates(rides):
    assert "autocorrelation" in {
        finding.check for finding in be.evaluate(be.fit_weekday(rides, "rides", "date")).problems
    }


@pytest.mark.stan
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
