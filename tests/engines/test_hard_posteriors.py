"""The general NumPy sampler where the normal approximation is poor. All data is simulated."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import disagreements, follows, grid_quantiles, one_warning, run_python
from numpy.testing import assert_array_equal
from scipy import special, stats

import bayeval as be
from bayeval.engines import hamiltonian, health
from bayeval.engines.laplace import approximation, expansion


def sd_by_quadrature(totals, log_likelihood, grid):
    """For y ~ 1 + (1 | g) with a normal(0, 2.5) intercept, given each group's total and its likelihood in eta."""
    intercepts, etas = np.linspace(-12, 8, 161), np.linspace(-80, 60, 5601)
    values, repeats = np.unique(totals, return_counts=True)
    likelihoods = np.exp(log_likelihood(values[:, None], etas))
    density = []
    for sd in grid:
        weights = special.softmax(-((etas[:, None] - intercepts) ** 2) / (2 * sd**2), axis=0)
        with np.errstate(divide="ignore"):
            density.append(special.logsumexp(repeats @ np.log(likelihoods @ weights) - intercepts**2 / 12.5))
    return np.array(density) + np.log(grid)


@pytest.mark.parametrize(
    ("family", "totals"),
    [
        pytest.param("binomial", [2, 7], id="two groups"),
        pytest.param("poisson", [0, 3, 40], id="three groups"),
        pytest.param("binomial", [3, 4, 4, 4, 5] * 6, id="sd near 0"),
        pytest.param("binomial", [0] * 14 + [8] * 12 + [1, 3, 5, 7], id="sd above 3"),
        pytest.param("poisson", [0] * 20 + [1, 1, 2, 5, 30, 200], id="groups of zeros"),
        pytest.param("binomial", np.repeat(range(9), [330, 80, 50, 35, 25, 20, 20, 20, 20]), id="many skewed groups"),
    ],
)
def test_a_group_sd_matches_quadrature(family, totals):
    data = pd.DataFrame({"k": totals, "g": range(len(totals))})
    fit = be.stan_glmer(f"{'cbind(k, 8 - k)' if family == 'binomial' else 'k'} ~ 1 + (1 | g)", data, family, seed=1)
    likelihood = {
        "binomial": lambda k, eta: stats.binom.logpmf(k, 8, special.expit(eta)),
        "poisson": lambda k, eta: stats.poisson.logpmf(k, np.exp(eta)),
    }
    grid = np.geomspace(1e-4, 16, 110) if len(totals) < 100 else np.geomspace(1.8, 4.5, 60)
    density = sd_by_quadrature(totals, likelihood[family], grid)
    tilt = max(2, len(totals) / 60)
    assert fit.engine == "numpy"
    assert follows(fit.draws["sd(Intercept|g)"], grid_quantiles(grid, density - grid))
    assert not follows(fit.draws["sd(Intercept|g)"], grid_quantiles(grid, density - grid + tilt * np.log(grid)))


def slopes(name):
    rng, g = np.random.default_rng(5), np.repeat(np.arange(16), 8)
    x, effects = rng.normal(size=128), rng.normal(size=(2, 16))
    if name == "correlation near 1":
        return pd.DataFrame({"g": g, "x": x, "eta": 1.5 + 0.7 * effects[0, g] * (1 + x)})
    return pd.DataFrame({"g": g, "x": 10 + 3 * x, "eta": 1.5 + 0.5 * effects[0, g] + 0.3 * effects[1, g] * x})


@pytest.mark.stan
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("name", ["correlation near 1", "uncentred slope"])
def test_group_slopes_match_a_long_stan_run(rng, name, family):
    data = slopes(name)
    data["y"] = rng.normal(data.eta, 0.3) if family == "gaussian" else rng.poisson(np.exp(data.eta))
    fit = be.stan_glmer("y ~ x + (x | g)", data, family, seed=1, engine="numpy")
    assert disagreements(fit, be.update(fit, engine="stan", iter=5000)) == []


def test_a_level_with_no_successes_follows_its_wall_and_its_prior(rng):
    """Among so many columns, which are independent without an intercept."""
    data = pd.DataFrame({"g": np.arange(60), "k": np.r_[0, 12, rng.integers(2, 11, 58)]})
    fit = be.stan_glm("cbind(k, 12 - k) ~ 0 + C(g)", data, "binomial", prior=be.normal(0, 30), seed=1)
    grid = np.linspace(-160, 160, 16001)
    for level in (0, 1, 2):
        likelihood = data.k[level] * grid - 12 * np.logaddexp(0, grid)
        assert follows(fit.draws.iloc[:, level], grid_quantiles(grid, likelihood + stats.norm.logpdf(grid, 0, 30)))
    assert not follows(
        fit.draws.iloc[:, 0], grid_quantiles(grid, stats.norm.logpdf(grid, 0, 24) - 12 * np.logaddexp(0, grid))
    )
    assert fit.posterior.health.trajectories == 4032


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(("outcome", "family"), [("grouped", "gaussian"), ("count", "neg_binomial_2")])
def test_the_routes_for_large_models_give_the_same_posterior(data, monkeypatch, outcome, family, is_sparse):
    data["lab"] = np.arange(len(data)) % 11
    fit = be.stan_glmer(f"{outcome} ~ x + (1 | g) + (1 | lab) + (x | site)", data, family, seed=1)
    monkeypatch.setattr(approximation, "_LARGEST_STACKED", 6)
    monkeypatch.setattr(expansion, "LARGEST_DENSE_INNER", 0 if is_sparse else 100)
    assert disagreements(fit, be.update(fit, seed=2, engine="numpy")) == []


@pytest.mark.stan
def test_many_cauchy_priors_match_stan(rng):
    x = pd.DataFrame(rng.normal(size=(150, 45)) * (rng.random((150, 45)) < 0.3)).add_prefix("x")
    fit = be.stan_glm("y ~ .", x.assign(y=rng.logistic(3 * x.x0) > 0), "binomial", prior=be.cauchy(0, 0.5), seed=1)
    assert fit.engine == "numpy"
    assert disagreements(fit, be.update(fit, engine="stan", iter=6000)) == []


@pytest.mark.parametrize(("outcome", "family"), [("grouped", "gaussian"), ("hit", "binomial")])
def test_a_seed_fixes_the_draws_whatever_the_cores(data, monkeypatch, outcome, family):
    monkeypatch.setattr(hamiltonian, "_FEWEST_CELLS_FOR_THREADS", 0)
    fit = be.stan_glmer(f"{outcome} ~ x + (1 | site)", data, family, chains=3, iter=1510, seed=5, cores=1)
    assert fit.draws.index.levshape == (3, 755)
    assert_array_equal(fit.draws, be.update(fit, cores=2).draws)


class TestFailedChecks:
    @pytest.fixture(autouse=True)
    def _every_trajectory_counts_as_failed(self, monkeypatch):
        monkeypatch.setattr(health, "FAILED_SHARE_LIMIT", -1)
        monkeypatch.setattr(hamiltonian, "_ATTEMPTS", 2)

    @pytest.mark.stan
    def test_auto_goes_on_to_stan(self, data):
        assert be.stan_glmer("hit ~ x + (1 | site)", data, "binomial", seed=1).engine == "stan"

    def test_without_stan_the_draws_come_with_a_warning(self, data, monkeypatch, tmp_path):
        monkeypatch.setenv("CMDSTAN", str(tmp_path))
        fit = one_warning(
            r"trajectories failed.*install_cmdstan", lambda: be.stan_glmer("hit ~ x + (1 | site)", data, "binomial")
        )
        assert fit.engine == "numpy"


@pytest.mark.parametrize("cores", [1, 2])
def test_a_long_fit_shows_progress_and_stops_at_ctrl_c(cores):
    output = run_python(
        f"""
        import io, os, signal, sys
        from bayeval.support import workers

        class Terminal(io.StringIO):
            def isatty(self):
                return True

            def write(self, text):
                super().write(text)
                if "Sampling" in text and self.getvalue().count("Sampling") == 1:
                    os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        workers._PROGRESS_DELAY_SECONDS, sys.stderr = 0.1, Terminal()
        rng = np.random.default_rng(0)
        data = dict(x=rng.normal(size=6000), g=np.arange(6000) % 5, y=rng.integers(2, size=6000))
        try:
            be.stan_glmer("y ~ x + (1 | g)", data, "binomial", iter=10**6, cores={cores})
        except KeyboardInterrupt:
            print("stopped after", sys.stderr.getvalue())
        """
    )
    assert re.search(r"stopped after.*Sampling: +0%", output, re.S)
