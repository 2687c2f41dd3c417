from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import refusal
from pandas.testing import assert_frame_equal
from report_scenarios import RIGHT, WRONG, streaks

import bayeval as be
from bayeval.report.trials import Comparison


def simulated(scenario, rows=None):
    return scenario.data(np.random.default_rng(0), rows)


def test_a_fit_with_no_problems_comes_back_as_it_is():
    fit = RIGHT["gaussian"].fit(simulated(RIGHT["gaussian"]), seed=1)
    better = be.improve(fit, order="day")
    assert better.fit is fit
    assert better.steps.empty
    assert "comes back as it is" in str(better)


def test_it_finds_the_true_family_and_its_code_gives_the_same_fit():
    data = simulated(WRONG["a lognormal outcome"], 2400)
    data, later = data[:400], data[400:]
    fit = be.stan_glm("y ~ x", data, prior=be.normal(0, 10), seed=1)
    better = be.improve(fit)
    assert better.fit.family == "lognormal"
    assert be.scores(better.fit, later).estimate["crps"] < 0.95 * be.scores(fit, later).estimate["crps"]
    kept = better.steps[better.steps.kept]
    assert (kept.gain > np.where(kept.reason == "predicts better", 2, -1) * kept.se).all()
    assert (kept.change.iloc[0], kept.reason.iloc[0]) == ('family="lognormal", prior=be.DEFAULT', "predicts better")
    assert better.code in str(better)
    assert "optimistic" in str(better)
    assert_frame_equal(eval(better.code, {"be": be, "data": data}).draws, better.fit.draws)


def test_a_density_is_not_compared_with_a_probability():
    better = be.improve(be.stan_glm("y ~ x", simulated(WRONG["25% zeros in amounts"]), seed=1))
    assert better.fit.family.startswith("hurdle")
    assert better.steps[better.steps.kept].measure.iloc[0] == "CRPS"


def test_group_may_become_a_term_and_by_never_does():
    data = simulated(WRONG["site effects, sd 0.6"])
    fit = be.stan_glm("y ~ x", data.assign(y=data.y + (data.group == 0)), seed=1)
    better = be.improve(fit, by="group", group="site")
    assert better.fit.formula == "y ~ x + (1 | site)"
    assert "group bias" in {problem.check for problem in better.report.problems}
    assert be.improve(fit, by="site").fit is fit


def test_a_logarithm_never_gets_tails_that_leave_it_without_a_mean():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": np.exp(0.2 * rng.standard_t(2.5, 400))})
    fit = be.stan_glm("log(y) ~ 1", data, seed=1)
    assert "extremes" in {problem.check for problem in be.evaluate(fit).problems}
    assert np.isfinite(be.posterior_epred(be.improve(fit).fit, scale="original")).all()


def test_a_weekday_model_gains_a_time_term_on_rolling_folds():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": streaks(rng, 120, 0.9)}, pd.date_range("2020-01-01", periods=120))
    better = be.improve(be.fit_weekday(data, "y", seed=1))
    assert better.fit.model.design.has_time_terms
    assert "rolling" in better.method
    assert eval(better.code, {"be": be, "data": data}).formula == better.fit.formula


def test_rows_that_were_dropped_are_not_warned_of_again():
    data = simulated(WRONG["sd exp(0.3 x)"])
    data.loc[:3, "x"] = np.nan
    with pytest.warns(be.BayevalWarning, match="Dropped"):
        fit = be.stan_glm("y ~ x", data, seed=1)
    better = be.improve(fit, by=data.group.to_numpy())
    assert "sigma_x" in better.fit.draws
    assert better.fit.data.index.equals(fit.data.index)


def test_no_gain_in_log_score_excuses_a_worse_crps():
    gain = Comparison("log score", gain=0.3, se=0.1, crps_gain=0.0, crps_se=0.01)
    assert gain.is_better
    assert not replace(gain, crps_gain=-0.03).is_better
    assert not replace(gain, crps_gain=-3.0, crps_se=3.0).is_no_worse
    assert not replace(gain, gain=0.15).is_better
    assert replace(gain, gain=-0.05).is_no_worse
    assert not replace(gain, gain=-0.15).is_no_worse


def test_what_cannot_be_improved_is_refused(data):
    with refusal("improve needs a posterior"):
        be.improve(be.stan_glm("y ~ x", data, prior_PD=True))
    with pytest.raises(TypeError, match="needs a Fit"):
        be.improve(data)


def test_a_fix_that_adds_terms_keeps_a_stated_prior_to_its_own_coefficients():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(0, 4, 300), "site": rng.choice(["a", "b", "c"], 300)})
    data["y"] = 100 * data.x + 500 * (data.site == "b") + rng.normal(0, 20, 300)
    fit = be.stan_glm("y ~ x", data, prior=be.normal(100, 10), seed=1)
    mended = be.update(fit, **be.evaluate(fit, by="site").problems[0].fix)
    assert mended.draws["site[T.b]"].mean() == pytest.approx(500, abs=10)
    assert mended.model.stated_priors.coefficients[1] == fit.model.stated_priors.coefficients[1]
