"""Even noise has the distributions that SciPy has, and summaries made with it are those of random simulations."""

import family_outcomes as outcomes
import numpy as np
import pytest
from family_outcomes import VALUES, simulated_frame
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bayeval as be
from bayeval.model.families import REGISTERED, Family, family_named
from bayeval.model.families.even_noise import EvenNoise, Shuffles
from bayeval.model.families.poisson import Poisson
from bayeval.prediction import blocks

SHAPE = (250, 4000)
STATED_ERROR = 0.001

quick = pytest.mark.parametrize(
    "family", [one for one in REGISTERED if one.can_simulate_evenly], ids=lambda one: f"{one.name}-{one.link.name}"
)


def noise(rows=SHAPE[0]):
    return EvenNoise(Shuffles(1, SHAPE[1]), slice(0, rows))


def distance(values, cdf):
    """The largest gap between the distribution functions."""
    ordered = np.sort(values, axis=None)
    points = ordered[values.size // 2000 :: values.size // 1000]
    return np.abs(np.searchsorted(ordered, points, "right") / values.size - cdf(points)).max()


@pytest.mark.parametrize("mean", [0, 1e-4, 0.3, 1.5, 3, 6, 12, 400, 9e4, 3e7, 1e15])
def test_poisson_counts(mean):
    counts = noise(1).poisson(np.full((1, SHAPE[1]), float(mean)))
    assert_array_equal(counts, np.round(counts))
    assert distance(counts, (stats.poisson(mean) if mean < 1e9 else stats.norm(mean, mean**0.5)).cdf) < STATED_ERROR


def test_a_mean_that_is_one_percent_off_would_be_seen():
    assert distance(noise().poisson(np.full(SHAPE, 3.03)), stats.poisson(3).cdf) > STATED_ERROR


@pytest.mark.parametrize("trials", [0, 1, 2, 6, 7, 9, 13, 20, 100, 10**4, 10**9])
@pytest.mark.parametrize("chance", [0, 2e-9, 0.02, 0.3, 0.5, 0.8, 1])
def test_binomial_counts(trials, chance):
    counts = noise(1).binomial(np.full((1, 1), float(trials)), np.full((1, SHAPE[1]), float(chance)))
    assert 0 <= counts.min() <= counts.max() <= trials
    assert distance(counts, stats.binom(trials, chance).cdf) < STATED_ERROR


@pytest.mark.parametrize("shape", [0.02, 0.1, 0.4, 1, 3, 50, 1e6, 1e13])
def test_gammas(shape):
    gammas = noise().gamma(np.full(SHAPE[1], shape))
    assert distance(gammas, stats.gamma(shape, scale=1 / shape).cdf) < STATED_ERROR


@quick
@pytest.mark.parametrize(("eta", "by_row"), [(-1.5, False), (2.5, True)])
def test_each_family_follows_scipy(family, eta, by_row):
    eta = min(eta, 0.8) if family.name == "beta" else eta  # beyond it, many shares round to 1
    etas, trials = np.full(SHAPE, eta), np.full((SHAPE[0], 1), 15.0 if family.has_trials else 1.0)
    auxiliary = [np.full(SHAPE if by_row else SHAPE[1], VALUES[name]) for name in family.parameter_names]
    ours = family.simulate_evenly(noise(), etas, family.mean(etas, auxiliary), auxiliary, trials)
    zero = VALUES["zero"] * ("zero" in family.parameter_names)
    theirs = outcomes.distribution(family, np.array(eta), trials=15)
    assert family.support.contains(ours).all()
    assert distance(ours, lambda y: zero + (1 - zero) * theirs.cdf(y)) < 2 * STATED_ERROR


@quick
def test_far_predictions_and_parameters_give_outcomes(family):
    etas, trials = np.tile([-800.0, -45, 0, 45, 800], (SHAPE[0], 800)), np.full((SHAPE[0], 1), 15.0)
    linked = np.repeat([-30.0, -5, 5, 30], 1000)
    auxiliary = [parameter.link.inverse(linked) for parameter in family.parameters]
    ours = family.simulate_evenly(noise(), etas, family.mean(etas, auxiliary), auxiliary, trials)
    assert family.support.contains(np.minimum(ours, 1e15)).all()


@pytest.mark.parametrize("name", ["zero_inflated_neg_binomial_2", "beta", "student_t"])
def test_tables_do_not_depend_on_blocks(name, monkeypatch):
    fit = be.stan_glm("y ~ x", simulated_frame(family_named(name), 150), name, seed=1)
    whole = be.prediction_table(fit)
    monkeypatch.setattr(blocks, "STREAMS_PER_BLOCK", 1)
    assert_allclose(be.prediction_table(fit), whole, rtol=1e-9)


def test_a_family_without_the_shortcut_gets_the_same_scores(monkeypatch):
    fit = be.stan_glm("y ~ x", simulated_frame(Poisson(), 300), "poisson", seed=1)
    even = be.scores(fit)
    monkeypatch.setattr(Poisson, "simulate_evenly", Family.simulate_evenly)
    random = be.scores(fit)
    assert even.estimate["crps"] != random.estimate["crps"]
    assert_allclose(even.estimate, random.estimate, rtol=0.02, atol=0.002)
