"""Simulated data for `report_alarms`: models that are right, and models with one fault each."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal, special

import bayeval as be

Rng = np.random.Generator


@dataclass(frozen=True)
class Scenario:
    """The data has predictors x and z, four groups, 25 sites and a day for each row."""

    outcome: Callable[[Rng, pd.DataFrame], Any]
    family: str = "gaussian"
    formula: str = "y ~ x + z"
    rows: int = 200
    fitting: dict[str, Any] = field(default_factory=dict)
    arguments: dict[str, Any] = field(default_factory=lambda: {"by": "group", "order": "day"})
    check: str | None = None  # the one that should fire
    slow_predictors: bool = False  # x drifts over days, and the groups are stretches of them
    site_predictors: bool = False  # x and the group are the same for a whole site

    def data(self, rng: Rng, rows: int | None = None) -> pd.DataFrame:
        rows = rows or self.rows
        data = pd.DataFrame(
            {"x": rng.normal(size=rows), "z": rng.normal(size=rows), "group": rng.integers(4, size=rows)}
        )
        data = data.assign(site=rng.permutation(rows) % 25, day=pd.date_range("2020-01-01", periods=rows))
        if self.slow_predictors:
            data = data.assign(x=streaks(rng, rows, 0.9), group=4 * data.index // rows)
        if self.site_predictors:
            data = data.assign(x=by_site(rng, data), group=data.site % 4)
        return data.assign(y=self.outcome(rng, data))

    def fit(self, data: pd.DataFrame, seed: int) -> be.Fit:
        call = be.stan_glmer if "|" in self.formula else be.stan_glm
        return call(self.formula, data, self.family, seed=seed, **self.fitting)


def streaks(rng: Rng, rows: int, rho: float) -> np.ndarray:
    """A stationary AR(1) series with an sd of 1."""
    return signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=rows + 200))[200:]


def by_site(rng: Rng, data: pd.DataFrame) -> np.ndarray:
    return rng.normal(size=25)[data.site]


def normal(rng: Rng, data: pd.DataFrame) -> np.ndarray:
    return rng.normal(data.x)


def poisson(rng: Rng, data: pd.DataFrame) -> np.ndarray:
    return rng.poisson(np.exp(1.2 + 0.4 * data.x))


def negative_binomial(rng: Rng, data: pd.DataFrame) -> np.ndarray:
    return rng.negative_binomial(2, 2 / (2 + np.exp(1.5 + 0.4 * data.x)))


def gamma(rng: Rng, data: pd.DataFrame) -> np.ndarray:
    return rng.gamma(2, np.exp(1 + 0.4 * data.x) / 2)


def lognormal(rng: Rng, data: pd.DataFrame) -> np.ndarray:
    return rng.lognormal(1 + 0.4 * data.x, 0.7)


def beta(rng: Rng, data: pd.DataFrame) -> np.ndarray:
    mean = special.expit(0.5 + 0.6 * data.x)
    return rng.beta(6 * mean, 6 * (1 - mean))


def with_zeros(outcome: Callable[[Rng, pd.DataFrame], np.ndarray]) -> Callable[[Rng, pd.DataFrame], np.ndarray]:
    return lambda rng, data: outcome(rng, data) * (rng.random(len(data)) > 0.25)


RIGHT = {
    "gaussian": Scenario(normal),
    "gaussian, 30 rows": Scenario(normal, rows=30),
    "gaussian, no effects": Scenario(lambda rng, data: rng.normal(size=len(data))),
    "log(y)": Scenario(lognormal, formula="log(y) ~ x + z"),
    "student_t": Scenario(lambda rng, data: data.x + rng.standard_t(4, len(data)), "student_t"),
    "binomial": Scenario(lambda rng, data: rng.logistic(data.x) > 0, "binomial"),
    "binomial, rare": Scenario(lambda rng, data: rng.logistic(data.x) > 3, "binomial"),
    "poisson": Scenario(poisson, "poisson"),
    "neg_binomial_2": Scenario(negative_binomial, "neg_binomial_2"),
    "gamma": Scenario(gamma, "gamma"),
    "lognormal": Scenario(lognormal, "lognormal"),
    "beta": Scenario(beta, "beta"),
    "ordinal": Scenario(lambda rng, data: np.digitize(rng.logistic(data.x), [-1, 0, 1.5]), "ordinal"),
    "zero_inflated_poisson": Scenario(with_zeros(poisson), "zero_inflated_poisson"),
    "zero_inflated_neg_binomial_2": Scenario(with_zeros(negative_binomial), "zero_inflated_neg_binomial_2"),
    "hurdle_gamma": Scenario(with_zeros(gamma), "hurdle_gamma"),
    "hurdle_lognormal": Scenario(with_zeros(lognormal), "hurdle_lognormal"),
    "a submodel": Scenario(
        lambda rng, data: rng.normal(data.x, np.exp(0.4 * data.x)), fitting={"submodels": {"sigma": "~ x"}}
    ),
    "a group term": Scenario(
        lambda rng, data: normal(rng, data) + by_site(rng, data), formula="y ~ x + z + (1 | site)"
    ),
    "a smooth": Scenario(lambda rng, data: rng.normal(np.sin(2 * data.x)), formula="y ~ s(x) + z"),
    "ar(day)": Scenario(lambda rng, data: normal(rng, data) + streaks(rng, len(data), 0.8), formula="y ~ x + ar(day)"),
}


def _faulty(
    check: str, outcome: Callable[[Rng, pd.DataFrame], Any], family: str = "gaussian", **others: Any
) -> Scenario:
    return Scenario(outcome, family, rows=400, check=check, **others)


WRONG = {
    "a missing square, 0.3 x^2": _faulty("curvature", lambda rng, data: rng.normal(data.x + 0.3 * data.x**2)),
    "a missing wave, sin(2 x)": _faulty("curvature", lambda rng, data: rng.normal(np.sin(2 * data.x))),
    "a missing interaction, 0.4 x z": _faulty(
        "curvature", lambda rng, data: rng.normal(data.x + 0.4 * data.x * data.z)
    ),
    "a missing square in a logit": _faulty(
        "curvature", lambda rng, data: rng.logistic(0.8 * data.x**2) > 1, "binomial"
    ),
    "heavy tails, t with 3 df": _faulty("extremes", lambda rng, data: data.x + rng.standard_t(3, len(data))),
    "a lognormal outcome": _faulty("skew", lognormal),
    "a gamma outcome": _faulty("skew", gamma),
    "sd exp(0.3 x)": _faulty("unequal variance", lambda rng, data: rng.normal(data.x, np.exp(0.3 * data.x))),
    "overdispersed counts": _faulty("spread", negative_binomial, "poisson"),
    "25% extra zeros in counts": _faulty("zeros", with_zeros(poisson), "neg_binomial_2"),
    "25% zeros in amounts": _faulty("zeros", with_zeros(gamma)),
    "shares as a Gaussian": _faulty("range", beta),
    "log1p of amounts with zeros": _faulty(
        "bias", lambda rng, data: 100 * with_zeros(gamma)(rng, data), formula="log1p(y) ~ x + z"
    ),
    "AR(1) errors, 0.5": _faulty("autocorrelation", lambda rng, data: data.x + streaks(rng, len(data), 0.5)),
    "a weekend effect": _faulty("autocorrelation", lambda rng, data: normal(rng, data) + (data.day.dt.day_of_week > 4)),
    "site effects, sd 0.6": _faulty(
        "clustering", lambda rng, data: normal(rng, data) + 0.6 * by_site(rng, data), arguments={"group": "site"}
    ),
    "site slopes, sd 0.6": _faulty(
        "clustering",
        lambda rng, data: normal(rng, data) + by_site(rng, data) + 0.6 * by_site(rng, data) * data.x,
        formula="y ~ x + z + (1 | site)",
    ),
    "a prior in the wrong units": _faulty("prior", normal, fitting={"prior": be.normal(0, 0.02)}),
    "a group 0.6 higher": _faulty("group bias", lambda rng, data: normal(rng, data) + 0.6 * (data.group == 0)),
    "a group twice as spread": _faulty("group coverage", lambda rng, data: rng.normal(data.x, 1 + (data.group == 0))),
}

# The predictors are useless, and only the named check has anything to find.
DEPENDENT = {
    "AR(1) errors, 0.5": _faulty(
        "autocorrelation", lambda rng, data: streaks(rng, len(data), 0.5), slow_predictors=True
    ),
    "AR(1) errors, 0.95": _faulty(
        "autocorrelation", lambda rng, data: streaks(rng, len(data), 0.95), slow_predictors=True
    ),
    "a slow level under noise": _faulty(
        "autocorrelation", lambda rng, data: rng.normal(streaks(rng, len(data), 0.95)), slow_predictors=True
    ),
    "site effects, sd 1": _faulty(
        "clustering",
        lambda rng, data: rng.normal(by_site(rng, data)),
        site_predictors=True,
        arguments={"by": "group", "group": "site"},
    ),
}
