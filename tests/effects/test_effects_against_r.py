import json

import numpy as np
import pytest
from helpers import ROOT, r_data
from numpy.testing import assert_allclose

import bayeval as be

R = json.loads((ROOT / "tests/reference/effects.json").read_text("utf-8"))


def agrees(result, expected):
    """Within four Monte Carlo errors of two runs with 2,000 effective draws: 0.16 sd for a median, 0.35 for an end."""
    ours, theirs = be.tidy(result)[["estimate", "conf_low", "conf_high"]].to_numpy(), np.atleast_2d(expected)
    below, above = np.abs(theirs[:, 1:] - theirs[:, :1]).T / 1.96
    allowed = np.column_stack([0.16 * (below + above) / 2, 0.35 * below, 0.35 * above])
    return ours.shape == theirs.shape and bool((np.abs(ours - theirs) < allowed).all())


@pytest.fixture(scope="module")
def wells():
    formula = "switch ~ log(arsenic) * distance + poly(education, 2) + association"
    return be.stan_glm(formula, r_data("carData", "Wells").iloc[::5], "binomial", seed=1)


def test_a_logistic_model_has_the_effects_that_marginaleffects_finds(wells):
    expected, order = R["wells"], ["arsenic", "association", "distance", "education"]
    assert agrees(be.avg_predictions(wells, by="association", weights="distance"), expected["predictions"])
    assert agrees(be.avg_comparisons(wells, order), expected["comparisons"])
    assert agrees(be.avg_slopes(wells, order), expected["slopes"])
    assert agrees(
        be.avg_comparisons(wells, {"arsenic": (1, 3)}, by="association", comparison="ratio"), expected["ratio"]
    )
    assert not agrees(be.avg_predictions(wells, by="association"), expected["predictions"])
    assert not agrees(be.avg_slopes(wells, order), expected["comparisons"])


def test_a_factors_contrasts_by_group_are_those_of_marginaleffects():
    fit = be.stan_glm("Days ~ Eth * Age + Sex", r_data("MASS", "quine"), "neg_binomial_2", seed=1)
    effects = be.avg_comparisons(fit, "Age", by="Eth")
    assert list(effects.table.index[:3]) == [("Age", "F1 - F0", "A"), ("Age", "F1 - F0", "N"), ("Age", "F2 - F0", "A")]
    assert agrees(effects.draws.sort_index(axis=1, level="Eth"), R["quine"]["comparisons"])


def test_a_logistic_models_summaries_are_rstanarms(wells):
    expected = R["wells"]
    assert agrees(be.bayes_R2(wells), expected["bayes_R2"])
    assert agrees(be.loo_R2(wells), expected["loo_R2"])
    assert_allclose((be.coef(wells) - expected["coef"]) / expected["se"], 0, atol=0.16)
    assert_allclose(be.se(wells), expected["se"], rtol=0.1)
    assert_allclose(be.fitted(wells)[:5], expected["fitted"], atol=0.006)  # 0.16 of a row's sd
    assert_allclose(be.loo_predict(wells)[:5], expected["loo_predict"], atol=0.006)
    assert be.sigma(wells) == 1


def test_a_gaussian_models_summaries_are_rstanarms():
    fit, expected = be.stan_glm("mpg ~ wt + am + qsec", r_data("datasets", "mtcars"), seed=1), R["mtcars"]
    effects = be.avg_comparisons(fit, ["am", "qsec", "wt"])
    assert list(effects.table.index.get_level_values("contrast")) == ["1 - 0", "+1", "+1"]
    assert agrees(effects, expected["comparisons"])
    assert agrees(be.bayes_R2(fit), expected["bayes_R2"])
    assert agrees(be.loo_R2(fit), expected["loo_R2"])
    assert not agrees(be.loo_R2(fit), expected["bayes_R2"])
    assert_allclose(be.loo_predict(fit)[:5], expected["loo_predict"], atol=0.15)  # R averages simulated outcomes
    assert be.sigma(fit) == pytest.approx(expected["sigma"], abs=0.06)
