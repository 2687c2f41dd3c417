"""R-hat and ESS against R's posterior package and ArviZ."""

import json

import numpy as np
import pytest
from arviz_stats.base import array_stats
from helpers import ROOT
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from bayeval.engines.convergence import convergence_table

FROM_R = json.loads((ROOT / "tests/reference/convergence.json").read_text())


def autoregressive(noise, rho):
    return signal.lfilter([1], [1, -rho], noise)


@pytest.mark.parametrize("shape", FROM_R)
def test_diagnostics_are_those_of_r(shape):
    column = np.loadtxt(ROOT / "tests/reference/fixed_draws/log_lik_small.csv", delimiter=",", usecols=0)
    noise = 6 * (column - np.median(column)) / np.ptp(column)  # rounds as in R, so that the same values tie
    steps = np.arange(1, 1001)
    series = {
        "independent": noise,
        "sticky": autoregressive(noise, 0.7),
        "stuck": autoregressive(noise, 0.995),
        "antithetic": autoregressive(noise, -0.6),
        "drifting": noise + steps / 500,
        "widening": noise * steps,
        "tied": np.round(3 * autoregressive(noise, 0.5)),
    }
    chains, length = map(int, shape.split("x"))
    table = convergence_table(np.array(list(series.values()))[:, : chains * length], chains)
    expected = np.array([FROM_R[shape][name] for name in series], dtype=float)
    known = ~np.isnan(expected)  # R has no tail ESS where a tail is empty
    assert known.mean() > 0.9
    assert_allclose(table[known], expected[known], rtol=1e-8)


@pytest.mark.parametrize(("chains", "length"), [(4, 1000), (32, 124), (2, 5000)])
def test_diagnostics_of_many_parameters_are_those_of_arviz(rng, chains, length):
    rhos = np.r_[np.linspace(-0.8, 0.95, 60), 0.99, 1]
    draws = np.array([autoregressive(rng.standard_t(3, size=(chains, length)), rho) for rho in rhos])
    draws[::5] = np.repeat(draws[::5, :, ::2], 2, axis=-1)  # as rejected proposals do
    expected = [
        array_stats.rhat(draws),
        array_stats.ess(draws),
        array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
    ]
    assert_allclose(convergence_table(draws.reshape(len(rhos), -1), chains), np.transpose(expected), rtol=1e-8)


def test_odd_rows_spoil_no_others(rng):
    values = rng.normal(size=(5, 400))
    alone = convergence_table(values[:1], 4)
    values[1], values[2, 7], values[3, 7] = 3.0, np.nan, np.inf
    values[4] = np.repeat([1.0, 2.0, 3.0, 4.0], 100)  # chains that never moved
    table = convergence_table(values, 4)
    assert_allclose(table[:1], alone)
    assert_array_equal(table[1], [np.nan, 400, 400])
    assert np.isnan(table[2]).all()
    assert np.isfinite(table[3]).all()
    assert table[4, 0] > 100
    assert table[4, 1] < 10


def test_too_few_draws_give_no_figures(rng):
    assert np.isnan(convergence_table(rng.normal(size=(2, 12)), 4)).all()
    assert convergence_table(np.empty((0, 400)), 4).shape == (0, 3)


def test_draws_that_differ_only_in_their_last_bits_keep_their_ranks(rng):
    steps = np.round(100 * autoregressive(rng.normal(size=(3, 4000)), 0.5))
    assert_allclose(convergence_table(2.0**40 + steps / 2**10, 4), convergence_table(steps, 4))
