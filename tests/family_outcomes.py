"""Every registered family as SciPy has it. A new family must be added here, or its tests fail."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from bayeval.model.families import REGISTERED

NOISES = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
CLASSES = ("low", "mid", "high", "top")
VALUES = {"sigma": 0.6, "nu": 9.0, "shape": 2.5, "phi": 7.0, "reciprocal_dispersion": 1.7, "zero": 0.3}
CUTS = [-0.7, 0.4, 1.1]

every_link = pytest.mark.parametrize("family", REGISTERED, ids=lambda family: f"{family.name}-{family.link.name}")


def distribution(family, eta, values=VALUES, trials=1):
    """Without any extra zeros."""
    mean = NOISES[family.link.name].cdf(eta) if family.link.name in NOISES else np.exp(eta)
    sigma, shape, phi, size = (values[name] for name in ("sigma", "shape", "phi", "reciprocal_dispersion"))
    return {
        "gaussian": lambda: stats.norm(eta, sigma),
        "student_t": lambda: stats.t(values["nu"], eta, sigma),
        "binomial": lambda: stats.binom(trials, mean),
        "poisson": lambda: stats.poisson(mean),
        "neg_binomial_2": lambda: stats.nbinom(size, size / (size + mean)),
        "gamma": lambda: stats.gamma(shape, scale=mean / shape),
        "lognormal": lambda: stats.lognorm(sigma, scale=mean),
        "beta": lambda: stats.beta(mean * phi, (1 - mean) * phi),
    }[family.name.removeprefix("hurdle_").removeprefix("zero_inflated_")]()


def draw(family, rng, eta, values=VALUES, trials=1):
    if family.name == "ordinal":
        return np.searchsorted(CUTS, eta + NOISES[family.link.name].rvs(size=eta.shape, random_state=rng)).astype(float)
    y = distribution(family, eta, values, trials).rvs(size=eta.shape, random_state=rng).astype(float)
    return y * (rng.random(eta.shape) > values["zero"]) if "zero" in family.parameter_names else y


def log_density(family, y, eta, values=VALUES, trials=1):
    if family.name == "ordinal":
        edges, noise = np.r_[-np.inf, CUTS, np.inf], NOISES[family.link.name]
        return np.log(noise.cdf(edges[y.astype(int) + 1] - eta) - noise.cdf(edges[y.astype(int)] - eta))
    base = distribution(family, eta, values, trials)
    density = base.logpmf(y) if family.discrete else base.logpdf(y)
    if "zero" not in family.parameter_names:
        return density
    zero = values["zero"]
    return np.where(y > 0, density + np.log1p(-zero), np.log(zero + (1 - zero) * base.cdf(0)))


def simulated_frame(family, size, seed=1, group_sd=0.0, spread_slope=0.0):
    """`y ~ x + (1 | site)`, where the family's last parameter may depend on `w`."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(0.3, 1, size), "w": rng.normal(1, 1, size), "site": np.arange(size) % 6})
    eta = (0.2 + 0.4 * data.x + group_sd * rng.normal(size=6)[data.site]).to_numpy()
    shift = spread_slope * data.w.to_numpy()
    values = {name: value * np.exp(shift) for name, value in VALUES.items()} | {"nu": VALUES["nu"]}
    values["zero"] = special.expit(special.logit(VALUES["zero"]) + shift)
    y = draw(family, rng, eta, values)
    return data.assign(y=pd.Categorical.from_codes(y.astype(int), CLASSES, True) if family.name == "ordinal" else y)
