"""The checks on simulated data: rare false alarms, each fault caught by its own check, and fixes that work."""

import numpy as np
import pandas as pd
import pytest
import report_alarms
from numpy.testing import assert_allclose
from report_alarms import repeated
from report_scenarios import DEPENDENT, RIGHT, WRONG
from scipy import stats

import bayeval as be
from bayeval.model.families import FAMILIES
from bayeval.prediction.from_fit import FitPredictions
from bayeval.report import residuals, shape_checks
from bayeval.report.checks import problems_of, run_checks
from bayeval.report.evidence import Request, on_fitted_rows
from bayeval.report.significance import Partition, Reference


def test_false_alarms_stay_within_the_promised_one_in_twenty():
    counts = {"gaussian": 80, "gaussian, 30 rows": 120, "gaussian, no effects": 40, "log(y)": 30, "binomial": 30}
    alarms = sum(
        round(count * report_alarms.alarm_rate(RIGHT[name], count, data_seed))
        for data_seed, (name, count) in enumerate(counts.items())
    )
    total = sum(counts.values())
    most = stats.binom.ppf(0.95, total, 0.05)
    assert stats.binom.cdf(most, total, 0.10) < 0.05  # twice the rate would fail
    assert alarms <= most


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_has_a_report_whose_residuals_are_standard_normal(family):
    scenario = RIGHT[family]
    data = scenario.data(np.random.default_rng(0), 400)
    fit = scenario.fit(data[:300], seed=1)
    report = be.evaluate(fit, data[300:], **scenario.arguments)
    assert "How accurate" in str(report)
    if family != "binomial":
        assert stats.kstest(on_fitted_rows(fit, Request()).residuals.values, "norm").pvalue > 0.001


def test_residuals_do_not_depend_on_the_scale_of_the_report():
    fit = RIGHT["log(y)"].fit(RIGHT["log(y)"].data(np.random.default_rng(0)), seed=1)
    original, model = (on_fitted_rows(fit, Request(scale=scale)).residuals.values for scale in ("original", "model"))
    assert_allclose(original, model)
    assert stats.kstest(original, "norm").pvalue > 0.001


def test_new_rows_are_judged_by_replicates_that_share_the_error_in_the_parameters():
    """With 20 fitted rows, the mean of 400 new residuals has over four times the sd that independence gives it."""

    def mean_score(z):
        return z.mean(axis=-1) * np.sqrt(z.shape[-1])

    joint, independent = [], []
    for rng, seed in repeated(30):
        data = pd.DataFrame({"y": rng.normal(size=420)})
        fit = be.stan_glm("y ~ 1", data[:20], seed=seed)
        rows = fit.model.design.encode(data[20:], "data", outcome=True)
        found = residuals.of_new_rows(FitPredictions(fit.model.design, fit.posterior, rows, seed))
        joint.append(Reference(found).p_value(mean_score, two_sided=True))
        independent.append(2 * stats.norm.sf(abs(mean_score(found.values))))
    assert np.sum(np.less(joint, 0.05)) <= stats.binom.ppf(0.99, 30, 0.05) < np.sum(np.less(independent, 0.05))


@pytest.mark.parametrize("fault", WRONG)
def test_each_fault_is_caught_by_its_own_check_and_cleared_by_its_fix(fault):
    caught, cleared = report_alarms.caught_and_cleared(WRONG[fault], 2)
    assert caught >= cleared >= 1


def test_dependence_is_not_blamed_on_other_things():
    blamed = 0
    for scenario in DEPENDENT.values():
        for rng, seed in repeated(10):
            checks = {one.check for one in problems_of(scenario.fit(scenario.data(rng), seed), **scenario.arguments)}
            assert scenario.check in checks
            blamed += len(checks) > 1
    assert blamed <= stats.binom.ppf(0.95, 10 * len(DEPENDENT), 0.05)


def test_a_clear_but_tiny_departure_is_a_note():
    rng = np.random.default_rng(0)
    x = rng.normal(size=40_000)
    fit = be.stan_glm("y ~ x", {"x": x, "y": rng.normal(x + 0.03 * x**2)}, seed=1, iter=1000)
    (finding,) = (one for one in run_checks(on_fitted_rows(fit, Request()), None) if one.check == "curvature")
    assert finding.status == "note"
    assert finding.p_value < 1e-6
    assert finding.size == pytest.approx(0.03 * np.sqrt(2) / 0.1, abs=0.15)


def test_advice_does_not_repeat_what_the_model_already_does(rides):
    fit = be.stan_glm("log(casual_rides) ~ temp_feel + weekend", rides, seed=1)
    problems = problems_of(fit, by="weekend")
    assert problems
    assert not any("log(" in one.next_step or "+ weekend" in (one.fix or {}).get("formula", "") for one in problems)


def test_a_fix_that_changes_the_units_drops_priors_stated_in_the_old_ones():
    scenario = WRONG["a lognormal outcome"]
    fit = be.stan_glm("y ~ x", scenario.data(np.random.default_rng(0)), prior=be.normal(1, 5), seed=1)
    skew = next(one for one in problems_of(fit) if one.check == "skew")
    assert skew.fix == {"family": "lognormal", "prior": be.DEFAULT}


def test_a_model_of_sigma_is_not_carried_over_to_the_log_scale():
    data = WRONG["a lognormal outcome"].data(np.random.default_rng(0))
    fit = be.stan_glm("y ~ x", data, submodels={"sigma": "~ poly(x, 2)"}, seed=1)
    skew = next(one for one in problems_of(fit) if one.check == "skew")
    assert not be.update(fit, **skew.fix).model.design.submodels


def test_the_scores_are_scipys():
    rng = np.random.default_rng(0)
    z, labels = rng.gamma(9, size=(3, 50)), rng.integers(4, size=50)
    assert_allclose(shape_checks._skewness_score(z), stats.skewtest(z, axis=1).statistic)
    assert_allclose(shape_checks._kurtosis_score(z), stats.kurtosistest(z, axis=1).statistic)
    anova = stats.f_oneway(*(z[:, labels == label] for label in range(4)), axis=1)
    assert_allclose(Partition(labels).f_ratio(z), anova.statistic)
    assert_allclose(stats.norm.sf(Partition(labels).score(z)), anova.pvalue, atol=0.01)
