"""What every family and link must keep to."""

from decimal import Decimal, localcontext

import family_outcomes as outcomes
import numpy as np
import pytest
from family_outcomes import CLASSES, CUTS, VALUES, every_link, simulated_frame
from helpers import disagreements
from numpy.testing import assert_allclose
from scipy import integrate, stats

import bayeval as be
from bayeval.model.families import family_named
from bayeval.model.families.ordinal import Ordinal
from bayeval.model.links import PROBABILITY_LINKS


def arguments(family, rng, eta, by_row=False):
    """The family, ready for use, and its `(y, eta, auxiliary, trials)`. The outcomes come from SciPy."""
    trials = np.full((len(eta), 1), 5.0 if family.has_trials else 1.0)
    y = outcomes.draw(family, rng, eta[:, :1], trials=trials.astype(int))
    if family.name == "ordinal":
        return Ordinal(family.link, CLASSES), (y, eta, [np.full(eta.shape[1], cut) for cut in CUTS], trials)
    shape = eta.shape if by_row else eta.shape[1]
    return family, (y, eta, [np.full(shape, VALUES[name]) for name in family.parameter_names], trials)


@every_link
@pytest.mark.parametrize("by_row", [False, True])
def test_the_density_is_scipys_and_its_gradients_are_its_differences(family, by_row, rng):
    family, (y, eta, auxiliary, trials) = arguments(family, rng, rng.uniform(-1.2, 1.2, (200, 3)), by_row)
    given = eta.copy()

    def expected(eta=eta, **changes):
        return outcomes.log_density(family, y, eta, VALUES | changes, trials)

    assert_allclose(family.log_density(y, eta, auxiliary, trials), expected(), rtol=1e-9, atol=1e-11)
    assert_allclose(family.total_log_density(y, eta, auxiliary, trials), expected().sum(axis=0), rtol=1e-9)
    slope = (expected(eta + 1e-5) - expected(eta - 1e-5)) / 2e-5
    assert_allclose(family.gradient(y, eta, auxiliary, trials), slope, rtol=1e-5, atol=1e-6)
    for parameter in filter(lambda parameter: parameter.stands_alone, family.parameters):
        name, link = parameter.name, parameter.link
        above, below = (link.inverse(link(np.array([VALUES[name]])) + step) for step in (1e-5, -1e-5))
        slope = (expected(**{name: above}) - expected(**{name: below})) / 2e-5
        assert_allclose(family.parameter_gradient(name, y, eta, auxiliary, trials), slope, rtol=1e-5, atol=1e-6)
    assert (eta == given).all()


@every_link
def test_simulations_follow_scipy_and_have_the_stated_moments_and_information(family, rng):
    family, (theirs, eta, auxiliary, trials) = arguments(family, rng, np.full((20_000, 1), 0.4))
    ours = family.simulate(rng, eta, auxiliary, trials)
    assert family.support.contains(ours).all()
    assert stats.ks_2samp(ours[:, 0], theirs[:, 0]).pvalue > 1e-4
    mean = trials * family.mean(eta, auxiliary)
    assert_allclose(trials * family.moments(eta, auxiliary)[0], mean)
    for values, stated in (
        (ours, mean),
        ((ours - mean) ** 2, trials * family.moments(eta, auxiliary)[1]),
        (family.gradient(ours, eta, auxiliary, trials) ** 2, family.information(eta, auxiliary, trials)),
    ):
        assert abs(values.mean() - stated[0, 0]) < 4 * stats.sem(values[:, 0])
    assert (family.curvature(ours, eta, auxiliary, trials) >= 0).all()


@every_link
def test_a_repeated_row_counts_as_its_repeats(family, rng):
    family, (y, eta, auxiliary, ones) = arguments(family, rng, rng.normal(size=(30, 2)))
    repeats = rng.integers(1, 5, (30, 1)).astype(float) if family.counts_repeats else ones
    weights = repeats if family.counts_repeats else 1.0
    total = (weights * family.log_density(y, eta, auxiliary, ones)).sum(axis=0)
    assert_allclose(family.total_log_density(y, eta, auxiliary, repeats), total)
    for method in (family.gradient, family.curvature):
        assert_allclose(method(y, eta, auxiliary, repeats), weights * method(y, eta, auxiliary, ones))


@every_link
def test_far_predictions_give_no_nan(family, rng):
    family, (y, _, auxiliary, trials) = arguments(family, rng, np.zeros((40, 4)))
    eta = np.tile([-800.0, -45, 45, 800], (40, 1))
    assert (family.log_density(y, eta, auxiliary, trials) < 1e3).all()
    assert family.support.contains(np.minimum(family.simulate(rng, eta, auxiliary, trials), 1e15)).all()
    assert not np.isnan([family.mean(eta, auxiliary), *family.moments(eta, auxiliary)]).any()


@pytest.mark.parametrize("link", PROBABILITY_LINKS, ids=lambda link: link.name)
def test_a_class_far_in_either_tail_keeps_its_probability(link):
    noise = outcomes.NOISES[link.name]
    for lower, upper in [(-31, -30), (5, 5.5), (4.0, 4.001), (-0.2, 0.3)]:
        peak = noise.logpdf([lower, upper]).max()
        area = integrate.quad(lambda x, peak=peak: np.exp(noise.logpdf(x) - peak), lower, upper, epsrel=1e-11)[0]
        assert link.log_between(np.array([lower]), np.array([upper])) == pytest.approx(peak + np.log(area), rel=1e-7)


@pytest.mark.parametrize("link", PROBABILITY_LINKS, ids=lambda link: link.name)
@pytest.mark.parametrize("far", [25, 400])
def test_class_probabilities_are_the_densities_of_the_classes(link, far, rng):
    family, eta = Ordinal(link, CLASSES), np.array([[-far], [0], [1], [far]]) + rng.normal(0, 0.1, (4, 50))
    cuts, ones = [np.full(50, cut) for cut in CUTS], np.ones((4, 1))
    densities = np.exp([family.log_density(code * ones, eta, cuts, ones) for code in range(4)])
    assert_allclose(family.probabilities(eta, cuts), densities, rtol=1e-8)
    assert_allclose(family.mean_probabilities(eta, cuts), densities.mean(axis=2), rtol=1e-8)


@pytest.mark.parametrize("counts", [[0, 0], [3, 0, 1, 3, 7], [900, 2, 900]], ids=["zeros", "close", "far apart"])
def test_negative_binomial_rows_that_share_their_work_keep_their_densities(counts, rng):
    y, phi, eta = np.c_[counts].astype(float), rng.lognormal(0, 3, 200), rng.normal(size=(len(counts), 200))
    found = family_named("neg_binomial_2").log_density(y, eta, [phi], np.ones_like(y))
    assert_allclose(found, stats.nbinom.logpmf(y, phi, phi / (phi + np.exp(eta))), rtol=1e-9, atol=1e-10)


def _log_factorial(count):
    """Stirling's series, which is exact to 40 decimals for the counts used here."""
    count = Decimal(count)
    return count * count.ln() - count + (2 * Decimal(np.pi) * count).ln() / 2 + 1 / (12 * count)


@pytest.mark.parametrize("name", ["poisson", "zero_inflated_poisson", "neg_binomial_2", "binomial"])
def test_counts_near_1e14_match_exact_arithmetic(name):
    family, y, trials = family_named(name), 10**14 + 12_345_678, 4 * 10**14
    eta = np.log(1 / 3) if name == "binomial" else np.log(1e14)
    with localcontext(prec=60):
        mean = Decimal(eta).exp()
        exact = y * Decimal(eta) - _log_factorial(y)
        if name == "binomial":
            exact += _log_factorial(trials) - _log_factorial(trials - y) - trials * (1 + mean).ln()
        elif name == "neg_binomial_2":  # with a reciprocal dispersion of 2
            exact += _log_factorial(y + 1) + 2 * Decimal(2).ln() - (y + 2) * (2 + mean).ln()
        else:
            exact += -mean + (Decimal("0.75").ln() if family.parameters else 0)
    auxiliary = [np.array([0.25 if own == "zero" else 2.0]) for own in family.parameter_names]
    given = np.array([[float(y)]]), np.array([[eta]]), auxiliary, np.array([[trials if family.has_trials else 1.0]])
    assert family.log_density(*given)[0, 0] == pytest.approx(float(exact), abs=1e-6)
    assert family.total_log_density(*given)[0] == pytest.approx(float(exact), abs=1e-6)


def both_engines(call, formula, data, family, **options):
    fits = [
        call(formula, data, family.name, link=family.link.name, engine=engine, seed=1, **options)
        for engine in ("numpy", "stan")
    ]
    assert [fit.engine for fit in fits] == ["numpy", "stan"]
    return fits


@pytest.mark.stan
@every_link
def test_the_engines_agree(family):
    """On so few rows that the priors matter too."""
    assert not disagreements(*both_engines(be.stan_glm, "y ~ x", simulated_frame(family, 30), family))


@pytest.mark.stan
@pytest.mark.parametrize("name", ["gaussian", "student_t", "beta", "hurdle_gamma", "zero_inflated_neg_binomial_2"])
def test_the_engines_agree_on_submodels(name):
    family = family_named(name)
    data, submodels = simulated_frame(family, 150, spread_slope=0.4), dict.fromkeys(family.parameter_names, "~ w")
    assert not disagreements(*both_engines(be.stan_glm, "y ~ x", data, family, submodels=submodels))


@pytest.mark.stan
@pytest.mark.parametrize("name", ["student_t", "ordinal", "hurdle_lognormal", "zero_inflated_poisson"])
def test_the_engines_agree_on_group_terms(name):
    family = family_named(name)
    submodels = {"sigma": "~ w"} if "sigma" in family.parameter_names else None
    data = simulated_frame(family, 90, group_sd=0.6)
    assert not disagreements(*both_engines(be.stan_glmer, "y ~ x + (1 | site)", data, family, submodels=submodels))


@pytest.mark.stan
@pytest.mark.parametrize("name", ["ordinal", "hurdle_gamma"])
def test_the_engines_agree_on_priors(name):
    family = family_named(name)
    assert not disagreements(*both_engines(be.stan_glm, "y ~ x", simulated_frame(family, 30), family, prior_PD=True))
