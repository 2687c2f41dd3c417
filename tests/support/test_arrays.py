"""The quick sums of logs, against the obvious ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayeval.model.links import softplus, total_softplus
from bayeval.support.arrays import sum_of_logs


@pytest.mark.parametrize("spread", [1, 40, 400], ids=["ordinary", "products overflow", "odds overflow"])
@pytest.mark.parametrize("repeated", [0, 0.2, 1])
def test_the_total_softplus_is_the_sum_of_its_rows(rng, spread, repeated):
    eta, weights = rng.normal(0, spread, (203, 64)), 1.0 + 3 * (rng.random(203) < repeated)
    assert_allclose(total_softplus(eta, weights), weights @ np.logaddexp(0, eta), rtol=1e-13)


def test_a_vast_weight_keeps_the_digits_of_a_tiny_softplus():
    eta = np.full((1, 1), -35.0)
    assert_allclose(total_softplus(eta, np.array([1e14])), 1e14 * np.exp(-35), rtol=1e-12)
    assert_allclose(softplus(eta, 1e14), np.exp(-35), rtol=1e-12)


def test_chances_whose_products_underflow_keep_their_logs(rng):
    logs = -rng.exponential(50, (203, 64))
    assert_allclose(sum_of_logs(np.exp(logs), np.ones(203)), logs.sum(axis=0), rtol=1e-13)
