import os

import hypothesis
import matplotlib
import numpy as np
import pandas as pd
import pytest
from helpers import BOOK_PRIORS

import bayeval as be
from bayeval.engines.stan.toolchain import find_cmdstan

matplotlib.use("agg")
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
hypothesis.settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("stan") and find_cmdstan() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs CmdStan: run be.install_cmdstan()")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture
def rng():
    return np.random.default_rng(2024)


@pytest.fixture
def rides():
    return be.datasets.bikeshare()


@pytest.fixture(scope="session")
def fit():
    return be.stan_glm("rides ~ temp_feel", be.datasets.bikeshare(), seed=1, **BOOK_PRIORS)


@pytest.fixture(scope="session")
def logistic():
    return be.stan_glm("weekend ~ log(casual_rides) + temp_feel", be.datasets.bikeshare(), "binomial", seed=1)


@pytest.fixture(scope="session")
def simulated():
    rng, size = np.random.default_rng(7), 160
    data = pd.DataFrame({name: rng.normal(size=size) for name in "xzw"})
    data["g"] = np.resize(["a", "b", "c", "b"], size)
    data["site"] = np.repeat(np.arange(16), 10)
    data["promo"] = rng.random(size) < 0.4
    data["exposure"] = rng.uniform(0.5, 4, size)
    mean = 1 + 0.6 * data.x + 0.5 * (data.g == "c")
    data["y"] = rng.normal(mean, 0.8)
    data["grouped"] = data.y + 1.5 * rng.normal(size=16)[data.site]
    data["positive"] = np.exp(data.y)
    data["count"] = rng.poisson(data.exposure * np.exp(mean - 1))
    data["hit"] = (rng.logistic(2 * (mean - 1)) > 0).astype(int)
    return data


@pytest.fixture
def data(simulated):
    """Simulated rows with every kind of column."""
    return simulated.copy()


@pytest.fixture(scope="session")
def grouped(simulated):
    return be.stan_glmer("grouped ~ x + (x | site)", simulated, seed=1)
