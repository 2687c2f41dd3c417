import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import bayeval as be
from bayeval.engines.dispatch import new_task
from bayeval.engines.mcmc import independence
from bayeval.engines.metropolis import joint_density


def logistic(x, rng):
    return pd.DataFrame({"x": x, "y": rng.logistic(x) > 0}), "binomial"


def counts(x, rng, level):
    return pd.DataFrame({"x": x, "y": rng.poisson(level * np.exp(x / 4))}), "poisson"


@pytest.mark.parametrize("case", ["logistic", "a far predictor", "small counts", "large counts"])
def test_the_density_of_proposals_is_scipys_whatever_its_precision(case, rng):
    x = rng.normal(size=3000)
    x[0] = 150 if case == "a far predictor" else 0  # its odds overflow single precision
    data, family = counts(x, rng, 1e6 if "large" in case else 2) if "counts" in case else logistic(x, rng)
    fit = be.stan_glm("y ~ x", data, family, prior=None, prior_intercept=None, seed=1)
    task = new_task(fit.model, fit.sampling, rng)
    ours = joint_density(task)(task.problem.units.standard_coefficients(fit.posterior.values))
    eta, y = fit.draws["Intercept"].to_numpy() + np.outer(x, fit.draws["x"]), data.y.to_numpy()[:, None]
    rows = stats.poisson.logpmf(y, np.exp(eta)) if "counts" in case else special.log_expit(np.where(y, eta, -eta))
    assert_allclose(ours - ours.mean(), rows.sum(axis=0) - rows.sum(axis=0).mean(), atol=0.005)


def test_chains_hold_each_proposal_in_proportion_to_its_weight(rng):
    kinds = rng.integers(3, size=60_000)
    states = independence._run_chains(np.log([1.0, 2.0, 5.0])[kinds], 4, 3, rng)
    assert_array_equal(states // 15_000, np.arange(4)[:, None] + 0 * states)
    assert_allclose(np.bincount(kinds[states].ravel()) / states.size, [1 / 8, 2 / 8, 5 / 8], atol=0.015)
