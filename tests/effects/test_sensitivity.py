import numpy as np
import pytest
from helpers import FLAT, refusal
from scipy import stats

import bayeval as be
from bayeval.effects.sensitivity import CONFLICT, NO_PROBLEM, STRONG_PRIOR


def sensitivity_on_a_grid(fixed, scaled):
    """The paper's definition, for log densities on an even grid."""

    def distance(power, step):
        p, q = (np.cumsum(np.exp(fixed + a * scaled)[::step]) for a in (1, power))
        p, q = p / p[-1], q / q[-1]
        return np.sqrt(np.sum(p * np.log2(2 * p / (p + q)) + q * np.log2(2 * q / (p + q))) / np.sum(p + q))

    return np.mean([max(distance(power, 1), distance(power, -1)) / abs(np.log2(power)) for power in (0.99, 1.01)])


@pytest.mark.parametrize(
    ("prior", "diagnosis"), [((1, 2.5), NO_PROBLEM), ((0.3, 0.2), CONFLICT), ((1.2, 0.02), STRONG_PRIOR)]
)
def test_the_figures_are_those_of_exactly_scaled_posteriors(prior, diagnosis):
    y = np.array([2, 5, 3, 4, 1, 3, 6, 2])
    fit = be.stan_glm("y ~ 1", {"y": y}, "poisson", prior_intercept=be.normal(*prior), seed=1)
    grid = np.linspace(fit.draws.Intercept.min(), fit.draws.Intercept.max(), 5000)
    log_prior = stats.norm(*prior).logpdf(grid)
    log_likelihood = stats.poisson(np.exp(grid[:, None])).logpmf(y).sum(axis=1)
    found = be.prior_sensitivity(fit).loc["Intercept"]
    assert found.prior == pytest.approx(sensitivity_on_a_grid(log_likelihood, log_prior), rel=0.15)
    assert found.likelihood == pytest.approx(sensitivity_on_a_grid(log_prior, log_likelihood), rel=0.15)
    assert found.diagnosis == diagnosis


def test_flat_priors_move_nothing_and_units_do_not_matter(data):
    assert be.prior_sensitivity(be.stan_glm("y ~ x", data, prior_aux=None, seed=1, **FLAT)).prior.max() < 1e-4
    fit = be.stan_glm("y ~ x", data[:10], seed=1)
    rescaled = be.update(fit, data=data[:10].assign(y=1e6 * data.y, x=data.x / 1e3))
    for column in ("prior", "likelihood"):
        assert list(be.prior_sensitivity(rescaled)[column]) == pytest.approx(
            list(be.prior_sensitivity(fit)[column]), rel=1e-3
        )
    with refusal("needs a posterior"):
        be.prior_sensitivity(be.update(fit, prior_PD=True))


def test_a_tight_prior_on_a_group_sd_is_found_and_the_groups_own_spread_is_no_prior(data):
    fit = be.stan_glmer("grouped ~ x + (1 | site)", data, seed=1)
    table = be.prior_sensitivity(fit)
    assert list(table.index) == ["Intercept", "x", "sigma", "sd(Intercept|site)"]
    assert table.prior["x"] < 0.02
    tight = be.prior_sensitivity(be.update(fit, prior_covariance=be.decov(scale=0.2)))
    assert tight.diagnosis["sd(Intercept|site)"] != NO_PROBLEM
    assert tight.prior["sd(Intercept|site)"] > 2 * table.prior["sd(Intercept|site)"]
    assert len(be.prior_sensitivity(fit, "b")) == 16
