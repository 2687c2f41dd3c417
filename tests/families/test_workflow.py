"""Every family goes through everything that takes a fit."""

import numpy as np
import pytest
from family_outcomes import simulated_frame
from numpy.testing import assert_allclose
from scipy import special

import bayeval as be
from bayeval.model.families import FAMILIES

OTHER_LINKS = {"binomial": "probit", "beta": "cloglog", "ordinal": "probit"}


@pytest.mark.parametrize("grouped", [False, True], ids=["plain", "grouped"])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_works_throughout(name, grouped, tmp_path):
    """The plain fit has a submodel for the last parameter, and the grouped one any other link."""
    family, size = FAMILIES[name], 120
    data = simulated_frame(family, size, group_sd=0.5 * grouped)
    if grouped:
        fit = be.stan_glmer("y ~ x + (1 | site)", data, name, link=OTHER_LINKS.get(name), iter=1500, seed=1)
    else:
        submodels = dict.fromkeys(family.parameter_names[-1:], "~ w")
        fit = be.stan_glm("y ~ x", data, name, submodels=submodels, iter=1000, seed=1)
    assert (fit.engine, fit.troubles) == ("numpy", [])
    assert f"{name} ({fit.model.family.link.name} link)" in str(fit)
    assert be.tidy(fit).loc["x", "conf_low"] > -0.2
    assert set(be.prior_summary(fit).index) >= {"x", *fit.model.family.parameter_names}

    simulated, expected = be.posterior_predict(fit, seed=1), be.posterior_epred(fit)
    assert fit.model.family.support.contains(simulated).all()
    means = expected @ np.arange(4) if name == "ordinal" else expected
    assert abs((simulated - means).mean()) < 4 * (simulated - means).std() / np.sqrt(simulated.size)
    assert_allclose(be.prediction_table(fit)["mean"], means.mean(axis=0))
    assert_allclose(be.avg_predictions(fit).draws.to_numpy().ravel(), expected.mean(axis=1).ravel())
    assert be.avg_slopes(fit, "x").table["estimate"].iloc[-1] > 0
    assert 0 < np.median(be.bayes_R2(fit)) < 1
    assert np.isfinite(be.residuals(fit)).all()

    in_sample = (special.logsumexp(be.log_lik(fit), axis=0) - np.log(len(simulated))).mean()
    scores = be.scores(fit)
    assert scores.loc["log_score", "estimate"] == pytest.approx(in_sample)
    assert abs(scores.loc["coverage_50", "estimate"] - scores.loc["coverage_50", "expected"]) < 0.15
    folds = be.cv_kfold(fit, k=2, seed=1)
    for held_out in (be.loo(fit).pointwise["elpd"].mean(), be.scores(folds).loc["log_score", "estimate"]):
        assert in_sample - 0.4 < held_out < in_sample

    assert be.pp_check(fit).get_xlabel().startswith("y")
    assert "y ~ x" in str(be.evaluate(folds))
    assert set(be.to_arviz(fit).posterior) >= {"x"}
    prior = be.update(fit, prior_PD=True)
    assert fit.model.family.support.contains(np.minimum(be.posterior_predict(prior, seed=1), 1e15)).all()
    assert prior.draws["x"].std() == pytest.approx(be.prior_summary(fit).loc["x", "adjusted_scale"], rel=0.1)

    be.save(fit, tmp_path / "fit.bayeval")
    loaded = be.load(tmp_path / "fit.bayeval")
    assert str(loaded) == str(fit)
    assert_allclose(be.log_lik(loaded, data.head(5)), be.log_lik(fit)[:, :5])
