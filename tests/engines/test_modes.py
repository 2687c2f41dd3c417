"""Posteriors with two modes, against quadrature. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from helpers import ENGINES, follows, grid_quantiles, one_warning
from scipy import special, stats

import bayeval as be

pytestmark = pytest.mark.filterwarnings("ignore:The prior has overruled")


def evenly_normal(size):
    return stats.norm.ppf((np.arange(size) + 0.5) / size)


def counts(log_exposure):
    """The counts say that the intercept is 2.5 less `log_exposure`; a small dispersion would explain that away."""
    y = stats.nbinom.ppf((np.arange(60) + 0.5) / 60, 8, 0.4)
    grid = np.union1d(np.linspace(-log_exposure, 6, 600), np.linspace(2, 3, 300) - log_exposure)
    phi = np.geomspace(1e-3, 60, 150)
    values, repeats = np.unique(y, return_counts=True)
    success = special.expit(np.log(phi) - grid[:, None] - log_exposure)
    joint = np.tensordot(repeats, stats.nbinom.logpmf(values[:, None, None], phi, success), 1) - phi + np.log(phi)
    arguments = ("y ~ offset(o)", {"y": y, "o": np.full(60, log_exposure)}, "neg_binomial_2")
    return grid, special.logsumexp(joint, axis=1) + stats.norm.logpdf(grid), arguments, be.normal(0, 1)


def groups(mean):
    """Fifteen groups of six near `mean`; a large group sd would explain that away."""
    g = np.repeat(np.arange(15), 6)
    group_means, within = 0.6 * evenly_normal(15), np.tile(evenly_normal(6), 15)
    grid = np.union1d(np.linspace(-8, mean + 2, 300), np.linspace(mean - 2, mean + 1, 200))
    sigma, sd = np.geomspace(0.5, 8, 70)[:, None], np.geomspace(0.005, 100, 110)
    variance = sd**2 + sigma**2 / 6
    between = group_means @ group_means + 15 * (mean - grid[:, None, None]) ** 2
    joint = -75 * np.log(sigma) - within @ within / (2 * sigma**2) - 7.5 * np.log(variance) - between / (2 * variance)
    joint += -sigma - sd / sigma + np.log(sd)
    arguments = ("y ~ 1 + (1 | g)", {"y": mean + group_means[g] + within, "g": g})
    return grid, special.logsumexp(joint, axis=(1, 2)) + stats.norm.logpdf(grid, 0, 1.5), arguments, be.normal(0, 1.5)


def spike(mean):
    """A tight Cauchy prior at 0, which a larger sigma would let stand."""
    y = mean + evenly_normal(30)
    grid = np.union1d(1e-6 * np.sinh(np.linspace(-14, 14, 2000)), np.linspace(-1, mean + 2, 1000))
    sigma = np.geomspace(0.4, 10, 200)
    joint = -29 * np.log(sigma) - 30 * (y.var() + (mean - grid[:, None]) ** 2) / (2 * sigma**2) - sigma
    density = special.logsumexp(joint, axis=1) + stats.cauchy.logpdf(grid, 0, 1e-6)
    return grid, density, ("y ~ 1", {"y": y}), be.cauchy(0, 1e-6)


def fit_and_truth(case, place, engine):
    grid, density, arguments, prior = case(place)
    density += np.log(np.gradient(grid))
    call = be.stan_glmer if "|" in arguments[0] else be.stan_glm
    fit = call(*arguments, prior_intercept=prior, prior_aux=be.exponential(1), seed=1, engine=engine)
    near_the_data = np.abs(grid - (2.5 - place if case is counts else place)) < min(1.0, place / 1.5)
    return fit, grid_quantiles(grid, density), special.softmax(density)[near_the_data].sum()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("case", "place", "share"), [(counts, 19, 1), (counts, 26, 0), (groups, 25, 0), (spike, 2.2, 1), (spike, 0.5, 0)]
)
def test_the_mode_that_has_the_mass_is_returned(case, place, share, engine):
    if case is spike and not share and engine == "stan":
        pytest.skip("a Cauchy's own tails are beyond Stan's checks")
    fit, quantiles, near_the_data = fit_and_truth(case, place, engine)
    assert near_the_data == pytest.approx(share, abs=1e-3)
    assert follows(fit.draws.Intercept, quantiles)


SHARED = [(counts, 22.28), (groups, 15.7), (spike, 1.35)]


@pytest.mark.parametrize(("case", "place"), SHARED)
def test_modes_that_share_the_mass_get_their_weights(case, place):
    fit, quantiles, near_the_data = fit_and_truth(case, place, "auto")
    assert 0.1 < near_the_data < 0.9
    assert follows(fit.draws.Intercept, quantiles)
    assert not follows(fit.draws.Intercept, fit_and_truth(case, 1.03 * place + 0.1, "auto")[1])


@pytest.mark.stan
def test_stan_names_a_conflict_that_it_cannot_weigh():
    with pytest.raises(be.EngineError, match=r"prior and the data conflict.*'Intercept' near.*engine='numpy'"):
        fit_and_truth(*SHARED[0], "stan")


def test_two_coefficients_choose_their_sides_apart():
    x = pd.DataFrame(np.tile([[1.0, 1], [1, -1], [-1, 1], [-1, -1]], (25, 1)), columns=["a", "b"])
    noise = np.repeat(evenly_normal(25), 4)
    priors = {"prior": be.cauchy(0, 1e-5), "prior_aux": be.normal(1, 1e-3)}
    draws = be.stan_glm("y ~ a + b", x.assign(y=0.47 * x.a + 0.5 * x.b + noise), seed=1, **priors).draws
    grid = 1e-5 * np.sinh(np.linspace(-13, 13, 8000))
    for name, estimate in (("a", 0.47), ("b", 0.5)):  # the design is orthogonal and sigma is known
        density = (
            stats.norm.logpdf(grid, estimate, 0.1) + stats.cauchy.logpdf(grid, 0, 1e-5) + np.log(np.gradient(grid))
        )
        assert 0.1 < special.softmax(density)[grid > 0.1].sum() < 0.9
        assert follows(draws[name], grid_quantiles(grid, density))


def test_lines_that_fan_out_far_from_zero_make_a_second_mode():
    """The prior prefers parallel lines, since fanning ones need a large intercept sd and a correlation near -1."""
    x = 50 + 3 * evenly_normal(8)
    z, slopes = np.c_[np.ones(8), x], 0.113 * evenly_normal(16)
    y = 0.5 * evenly_normal(16)[np.arange(16) * 7 % 16, None] + slopes[:, None] * (x - 50)
    y += 0.3 * evenly_normal(8)[np.arange(8) * 3 % 8]
    data = {"y": y.ravel(), "x": np.tile(x, 16), "g": np.repeat(np.arange(16), 8)}
    priors = {"prior": None, "prior_intercept": None, "prior_aux": be.normal(0.4, 1e-4)}
    fit = be.stan_glmer("y ~ x + (x | g)", data, seed=1, **priors)

    grid = np.geomspace(1e-5, 12, 140)
    first, second, angle = np.meshgrid(grid, np.geomspace(2e-4, 0.3, 70), np.linspace(-7, 5, 50), indexing="ij")
    shared = first * second * np.tanh(angle)
    covariance = np.stack([first**2, shared, shared, second**2], axis=-1).reshape(*first.shape, 2, 2)
    covariance += 0.16 * np.linalg.inv(z.T @ z)  # of each group's least-squares line
    scatter = 15 * np.cov(np.linalg.lstsq(z, y.T)[0])
    joint = -(15 * np.linalg.slogdet(covariance)[1] + np.einsum("...ab,ab", np.linalg.inv(covariance), scatter)) / 2
    total = first**2 + second**2
    tau = np.sqrt(total / 2) / 0.4
    joint += np.log(tau) - tau + 2 * np.log(first * second / total / np.cosh(angle))
    density = special.logsumexp(joint, axis=(1, 2))
    assert 0.1 < special.softmax(density)[grid > 1].sum() < 0.9
    assert follows(fit.draws["sd(Intercept|g)"], grid_quantiles(grid, density))


@pytest.mark.parametrize("family", ["zero_inflated_poisson", "student_t"])
def test_an_odd_group_is_put_down_to_the_family_or_to_its_own_effect_as_the_mass_says(family):
    """Zeros are best explained by a group's effect here, and far outliers by the tails."""
    is_counts, g = family != "student_t", np.repeat(np.arange(30), 10)
    effects, noise = 0.2 * evenly_normal(30)[np.arange(30) * 7 % 30], np.tile(evenly_normal(10), 30)
    y = np.round(50 * np.exp(effects[g]) + 7 * noise) * (g > 1) if is_counts else effects[g] + noise + 8 * (g == 0)
    priors = {"prior_intercept": be.normal(3.7 * is_counts, 1e-3)}
    priors |= {} if is_counts else {"prior_aux": {"sigma": be.normal(0.8, 1e-3)}}
    fit = be.stan_glmer("y ~ 1 + (1 | g)", {"y": y, "g": g}, family, seed=1, **priors)

    effect, sds, joint = np.linspace(-14, 10, 1601), np.geomspace(0.001, 5, 160), []
    log_normals = stats.norm.logpdf(effect[:, None], 0, sds)
    normals = special.softmax(log_normals, axis=0)
    for other in np.geomspace(1e-5, 0.4, 30) if is_counts else 1 + np.geomspace(0.1, 100, 30):
        if is_counts:
            rows = np.log(
                (1 - other) * stats.poisson.pmf(y[:, None], np.exp(3.7 + effect)) + other * (y == 0)[:, None] + 1e-300
            )
            log_prior = np.log(other) - sds + np.log(sds)
        else:
            rows = stats.t.logpdf((y[:, None] - effect) / 0.8, other)
            log_prior = np.log(other * (other - 1)) - other / 10 - sds / 0.8 + np.log(sds)
        by_group = rows.reshape(30, 10, -1).sum(axis=1)
        peaks = by_group.max(axis=1, keepdims=True)
        joint.append(np.log(np.exp(by_group - peaks) @ normals + 1e-300).sum(axis=0) + peaks.sum() + log_prior)
    assert follows(fit.draws["sd(Intercept|g)"], grid_quantiles(sds, special.logsumexp(joint, axis=0)))


def test_a_cluster_with_extreme_predictors_does_not_capture_a_student_t_line():
    x = evenly_normal(100)
    y = 2 * x + evenly_normal(100)[np.arange(100) * 37 % 100]
    x[48:53] += 30
    slope = be.stan_glm("y ~ x", {"x": x, "y": y}, "student_t", seed=1).draws.x

    def best_likelihood(line):
        scale, nu = np.geomspace(0.5, 4, 40)[:, None, None], np.geomspace(1, 50, 40)[:, None]
        return stats.t.logpdf(y - line * x, nu, 0, scale).sum(axis=-1).max()

    assert best_likelihood(2.0) > max(map(best_likelihood, np.linspace(-0.1, 0.3, 9))) + 15
    assert slope.min() > 1.4


@pytest.mark.filterwarnings("error::bayeval.BayevalWarning")
class TestCautions:
    def test_a_prior_that_overrules_the_data_is_named_with_both_values(self, rides):
        fit = one_warning(
            r"overruled the data for 'temp_feel'.* near 57\.9.* near \d+.*prior= is in the data's units",
            lambda: be.stan_glm("rides ~ temp_feel", rides, prior=be.normal(0, 2.5), seed=1),
        )
        assert "overruled" in repr(fit)

    def test_so_is_a_default_one_that_a_dispersion_gave_way_to(self):
        one_warning("overruled the data for 'Intercept'", lambda: be.stan_glm(*counts(70)[2], seed=1))

    def test_so_is_one_against_separated_data(self):
        x = evenly_normal(60)
        one_warning("overruled", lambda: be.stan_glm("I(x > 0) ~ x", {"x": x}, "binomial", prior=be.normal(-3, 0.1)))
        assert "overruled" not in repr(be.stan_glm("I(x > 0) ~ x", {"x": x}, "binomial", seed=1))

    def test_a_tight_prior_that_agrees_and_a_heavy_tail_that_yields_are_not(self, rides):
        for prior in (be.normal(58, 0.5), be.cauchy(0, 0.1)):
            assert "overruled" not in repr(be.stan_glm("rides ~ temp_feel", rides, prior=prior, seed=1))

    @pytest.mark.parametrize(("outcome", "family"), [("y", "gaussian"), ("hit", "binomial")])
    def test_a_coefficient_that_the_data_cannot_determine_is_named(self, data, outcome, family):
        data["promo"] &= data.g != "c"
        one_warning(
            r"determine 'g\[T.c\]:promo\[T.True\]'", lambda: be.stan_glm(f"{outcome} ~ g * promo", data, family)
        )
