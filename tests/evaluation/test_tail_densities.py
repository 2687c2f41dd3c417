"""Held-out rows far in the tail, against ratios of evidences by quadrature. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeval as be


def held_out(fit, row):
    """By `loo`, by a fold of its own, and as new data."""
    alone = np.arange(fit.nobs) == row
    training = be.update(fit, data=fit.data[~alone])
    return [
        be.loo(fit).pointwise.elpd[row],
        be.cv_rolling(fit, order=alone.astype(int)).pointwise.elpd[row],
        be.scores(training, fit.data[alone]).estimate["log_score"],
    ]


@pytest.mark.parametrize("count", [0, 400])
def test_a_poisson_count(rng, count):
    """Under a flat prior the rate is gamma, so a new count is negative binomial."""
    y = np.r_[count, rng.poisson(150, 7)]
    fit = be.stan_glm("y ~ 1", {"y": y}, "poisson", prior_intercept=None, seed=1)
    exact = stats.nbinom.logpmf(count, y[1:].sum(), 7 / 8)
    assert held_out(fit, 0) == pytest.approx([exact] * 3, abs=0.1)
    plain = special.logsumexp(be.log_lik(be.update(fit, data={"y": y[1:]}), {"y": y[:1]})) - np.log(4000)
    assert plain < exact - 0.5


def test_a_negative_binomial_count_that_changes_the_dispersion(rng):
    y = np.r_[900, rng.negative_binomial(10, 0.5, 25)]
    a, phi = np.linspace(0, 7, 400)[:, None], np.geomspace(0.02, 40, 300)
    rows = stats.nbinom.logpmf(y[:, None, None], phi, phi / (phi + np.exp(a)))
    prior = stats.norm.logpdf(a, 0, 2.5) - phi + np.log(phi)
    exact = special.logsumexp(prior + rows.sum(axis=0)) - special.logsumexp(prior + rows[1:].sum(axis=0))
    assert held_out(be.stan_glm("y ~ 1", {"y": y}, "neg_binomial_2", seed=1), 0) == pytest.approx([exact] * 3, abs=0.2)


def test_an_outlier_in_a_small_group(rng):
    g = np.repeat(np.arange(10), 3)
    y = rng.normal(size=10)[g] + rng.normal(0, 0.5, 30) + 9 * (np.arange(30) == 0)

    def evidence(rows):
        same, terms = np.equal.outer(g[rows], g[rows]), []
        for sigma in np.geomspace(0.2, 5, 40):
            for sd in np.geomspace(0.005, 8, 60):
                covariance = 4 + sd**2 * same + sigma**2 * np.eye(len(same))
                squares = y[rows] @ np.linalg.solve(covariance, y[rows])
                terms.append(
                    -(np.linalg.slogdet(2 * np.pi * covariance)[1] + squares) / 2 - sigma - sd / sigma + np.log(sd)
                )
        return special.logsumexp(terms)

    priors = {"prior_intercept": be.normal(0, 2), "prior_aux": be.exponential(1)}
    fit = be.stan_glmer("y ~ 1 + (1 | g)", pd.DataFrame({"y": y, "g": g}), seed=1, **priors)
    assert held_out(fit, 0) == pytest.approx([evidence(slice(None)) - evidence(slice(1, None))] * 3, abs=0.3)


def test_a_count_that_is_far_from_its_own_group(rng):
    g = np.repeat(np.arange(8), 3)
    y = np.r_[90, rng.poisson(np.exp(1.5 + 0.6 * rng.normal(size=8)[g]))[1:]]
    eta, intercepts = np.linspace(-3, 7, 500), np.linspace(-2, 5, 100)

    def evidence(rows):
        by_row = stats.poisson.logpmf(y[rows, None], np.exp(eta))
        groups = np.array([by_row[g[rows] == group].sum(axis=0) for group in range(8)])
        peaks, terms = groups.max(axis=1, keepdims=True), []
        for sd in np.geomspace(0.03, 6, 60):
            marginal = np.exp(groups - peaks) @ stats.norm.pdf(eta[:, None], intercepts, sd) + 1e-300
            terms.append(np.log(marginal).sum(axis=0) + peaks.sum() - intercepts**2 / 12.5 - sd + np.log(sd))
        return special.logsumexp(terms)

    fit = be.stan_glmer("y ~ 1 + (1 | g)", pd.DataFrame({"y": y, "g": g}), "poisson", seed=1)
    exact = evidence(slice(None)) - evidence(slice(1, None))
    assert held_out(fit, 0) == pytest.approx([exact] * 3, abs=0.3)


@pytest.mark.filterwarnings("ignore:The prior has overruled")
def test_an_outlier_beside_rows_whose_posterior_has_two_modes():
    y = np.r_[60, 7 + np.random.default_rng(0).normal(size=10)]
    intercept, sigma = np.linspace(-5, 10, 1500)[:, None], np.geomspace(0.2, 60, 500)
    rows = stats.norm.logpdf(y[:, None, None], intercept, sigma)
    prior = stats.norm.logpdf(intercept) - sigma + np.log(sigma)
    exact = special.logsumexp(prior + rows.sum(axis=0)) - special.logsumexp(prior + rows[1:].sum(axis=0))
    fit = be.stan_glm("y ~ 1", {"y": y}, prior_intercept=be.normal(0, 1), prior_aux=be.exponential(1), seed=1)
    assert held_out(fit, 0) == pytest.approx([exact] * 3, abs=0.3)
