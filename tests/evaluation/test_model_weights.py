import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeval as be


def loo_with(elpd):
    return be.loo(log_lik=np.tile(elpd, (100, 1)))


def test_stacking_finds_the_mixture_and_gives_nothing_to_a_model_that_adds_nothing():
    """Where each row is explained by one model alone, the weights are their shares of the rows."""
    first = np.r_[np.zeros(999), -2000.0]
    models = {"first": first, "second": -2000 - first, "worse": first - 0.1}
    weights = be.loo_model_weights({name: loo_with(elpd) for name, elpd in models.items()})
    assert list(weights.index) == list(models)
    assert_allclose(weights, [0.999, 0.001, 0], atol=1e-7)
    assert_allclose(be.loo_model_weights(loo_with(first), loo_with(first)), 0.5)


def test_stacking_weights_beat_all_others_on_a_grid_and_allow_for_a_transform(data):
    fits = [be.stan_glm(formula, data, seed=1) for formula in ("log(positive) ~ I(x > 1)", "log(positive) ~ g")]
    densities = np.exp([be.loo(fit).pointwise.elpd for fit in fits])
    grid = np.linspace(0, 1, 10_001)
    best = grid[np.log(np.c_[grid, 1 - grid] @ densities).sum(axis=1).argmax()]
    assert 0.5 < best < 1
    assert be.loo_model_weights(fits)["log(positive) ~ I(x > 1)"] == pytest.approx(best, abs=1e-4)
    other_units = be.stan_glm("log10(positive) ~ g", data, seed=1)
    assert be.loo_model_weights(fits[0], other_units).iloc[0] == pytest.approx(best, abs=0.01)
