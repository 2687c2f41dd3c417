"""The parts of the general sampler that change variables and steer, each against an obvious form. Data is simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayeval as be
from bayeval.engines import hamiltonian
from bayeval.engines.dispatch import new_task
from bayeval.engines.laplace import layout
from bayeval.engines.laplace.approximation import Approximation
from bayeval.engines.laplace.expansion import Expansion
from bayeval.engines.laplace.regions import Regions
from bayeval.engines.laplace.skew import Skew
from bayeval.engines.mcmc.kernels import Force, Frame, Position
from bayeval.engines.mcmc.proposals import theta_proposal


def task_for(formula, data, family):
    fit = be.stan_glmer(formula, data, family, prior_PD=True, seed=1)
    return new_task(replace(fit.model, prior_only=False), fit.sampling, np.random.default_rng(1))


@pytest.fixture
def skewed(data, rng):
    """A target, and a frame of five chains under an arbitrary skew."""
    task = task_for("hit ~ x + (1 | site)", data, "binomial")
    regions, theta = Regions.of(task.modes), task.modes[0].theta + rng.normal(0, 0.5, (1, 5))
    skew = Skew.none(task.problem.units.n_latent, regions.axes, theta)
    skew = replace(skew, coefficients=skew.coefficients + rng.normal(0, 0.4, skew.coefficients.shape))
    return task.target, Frame.at(task.target, replace(regions, skew=skew), theta)


def test_a_skew_is_undone_and_its_jacobian_is_its_slopes(skewed, rng):
    target, frame = skewed
    z, (warp,) = rng.normal(0, 2, (target.units.n_latent, 5)), frame.warps
    assert_allclose(frame.standardise(frame.place(z)[0]), z, atol=1e-9)
    slopes = (warp.apply(z + 1e-6).values - warp.apply(z - 1e-6).values) / 2e-6
    assert_allclose(warp.apply(z).log_jacobian, np.log(slopes).sum(axis=0), atol=1e-5)


def test_the_force_is_the_slope_of_the_density_in_either_precision(skewed, rng):
    target, frame = skewed
    z, direction = rng.normal(0, 0.7, (2, target.units.n_latent, 5))
    above, below = (Position.at(target, frame, z + step * direction).log_density for step in (1e-5, -1e-5))
    quickest = Force.quickest(target, frame, z)
    assert quickest.likelihood.dtype is np.float32
    for force in (Force(target, target.likelihood), quickest):
        assert_allclose(((force(frame, z) - z) * direction).sum(axis=0), (above - below) / 2e-5, atol=1e-3)


def test_vast_counts_are_steered_in_double_precision(rng):
    g = np.arange(60) % 12
    data = pd.DataFrame({"g": g, "y": rng.poisson(1e11 * np.exp(rng.normal(size=12))[g])})
    assert hamiltonian._start(task_for("y ~ 1 + (1 | g)", data, "poisson")).tuning.force.likelihood.dtype is float


def test_the_proposal_for_sds_and_correlations_draws_from_its_own_density(data, rng):
    """Weighted by another density over its own, its draws must have that density's moments."""
    (mode,) = task_for("hit ~ x + (x | site)", data, "binomial").modes
    proposal, other = theta_proposal(Regions.of([mode])), stats.norm(mode.theta - 0.3, 0.5)
    drawn = proposal.draw(rng, 200_000)
    weights = special.softmax(other.logpdf(drawn).sum(axis=0) - proposal.log_density(drawn))
    assert_allclose(drawn @ weights, other.mean()[:, 0], atol=0.015)
    assert_allclose((drawn - other.mean()) ** 2 @ weights, 0.25, atol=0.015)


@pytest.mark.parametrize("pupils", [40, 900], ids=["dense coupling", "sparse coupling"])
@pytest.mark.parametrize("terms", ["(1 | school) + (1 | pupil)", "(1 | lab) + (x | school) + (x | pupil)"])
def test_nested_terms_give_the_same_normal_as_a_whole_matrix(rng, monkeypatch, pupils, terms):
    pupil = rng.integers(pupils, size=3 * pupils)
    data = pd.DataFrame(
        {"pupil": pupil, "school": pupil % (12 + pupils // 20), "lab": rng.integers(3, size=len(pupil))}
    )
    data["x"], data["y"] = rng.normal(size=(2, len(data)))
    nested = task_for(f"y ~ x + {terms}", data, "gaussian").target
    monkeypatch.setattr(layout, "_FEWEST_NESTED_LEVELS", np.inf)
    whole = task_for(f"y ~ x + {terms}", data, "gaussian").target
    assert nested.layout.n_effects
    assert not whole.layout.n_effects

    theta, gradient = rng.normal(0, 0.5, (whole.units.n_theta, 4)), rng.normal(size=(whole.units.n_latent, 4))
    results = []
    for target in (nested, whole):
        normal = Approximation(Expansion.around(target, gradient[:, :1], theta[:, :1]))
        given = normal.given(theta, target.priors.precision(theta)[0])
        assert_allclose(given.standardise(given.place(gradient)), gradient, atol=1e-8)
        results.append([normal.log_marginal(theta), given.place(0 * gradient), given.place(given.gather(gradient))])
    for found, expected in zip(*results, strict=True):
        assert_allclose(found, expected, atol=1e-8)
