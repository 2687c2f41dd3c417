"""Remedies that must suit the model at hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayeval as be
from bayeval.report.checks import problems_of


@pytest.fixture(scope="module")
def overdispersed():
    rng = np.random.default_rng(0)
    x, trials = rng.normal(size=150), rng.integers(10, 60, 150)
    hits = rng.binomial(trials, special.expit(0.5 * x + rng.normal(0, 0.7, 150)))
    data = pd.DataFrame({"x": x, "hits": hits, "misses": trials - hits, "row": np.arange(150) + 1000})
    return be.stan_glm("cbind(hits, misses) ~ x", data, "binomial", seed=1)


def spread_problem(fit, **arguments):
    return next((one for one in problems_of(fit, **arguments) if one.check == "spread"), None)


def test_overdispersed_trials_get_an_effect_for_each_row_where_group_names_the_rows(overdispersed):
    fixed = be.update(overdispersed, **spread_problem(overdispersed, group="row").fix)
    assert spread_problem(fixed, group="row") is None
    sd = be.tidy(fixed).loc["sd(Intercept|row)"]
    assert sd.conf_low < 0.7 < sd.conf_high


def test_overdispersed_trials_are_otherwise_told_how_to_number_their_rows(overdispersed):
    problem = spread_problem(overdispersed)
    assert problem.fix is None
    fixed = eval(problem.next_step.rpartition(": ")[2], {"be": be, "fit": overdispersed})
    assert spread_problem(fixed) is None
    assert fixed.data.row.equals(overdispersed.data.row)


@pytest.mark.parametrize(("family", "sign"), [("gaussian", -1), ("lognormal", 1)])
def test_no_fix_for_skew_would_skew_the_errors_further(family, sign):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    y = 3 + 0.2 * x + sign * 0.1 * rng.gamma(2, size=400)
    fit = be.stan_glm("y ~ x", {"x": x, "y": np.exp(y) if family == "lognormal" else y}, family, seed=1)
    skew = next(one for one in problems_of(fit) if one.check == "skew")
    assert skew.fix in (None, {"family": "student_t"})


def test_the_final_call_runs_where_weights_were_given_as_values():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=100), rng.integers(1, 3, 100)
    fit = be.stan_glm("y ~ x", {"x": x, "y": rng.lognormal(x)}, weights=weights, seed=1)
    better = be.improve(fit)
    again = eval(better.code, {"be": be, "fit": fit})
    assert better.steps.kept.any()
    pd.testing.assert_frame_equal(be.tidy(again), be.tidy(better.fit))
