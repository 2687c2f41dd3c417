"""How often `evaluate` raises a false alarm, and how often it catches a fault. All the data is simulated."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

import bayeval as be


@dataclass(frozen=True)
class Scenario:
    family: str
    outcome: Callable[[np.random.Generator, pd.Series], np.ndarray]
    check: str | None = None  # the one that should fire; without it, any counts
    rows: int = 200
    group_term: bool = False  # then rows come in sites of eight, which differ


RIGHT = {
    "gaussian": Scenario("gaussian", lambda rng, x: rng.normal(x)),
    "gaussian, 30 rows": Scenario("gaussian", lambda rng, x: rng.normal(x), rows=30),
    "gaussian, no effects": Scenario("gaussian", lambda rng, x: rng.normal(size=len(x))),
    "binomial": Scenario("binomial", lambda rng, x: rng.logistic(x) > 0),
    "poisson": Scenario("poisson", lambda rng, x: rng.poisson(np.exp(0.5 + 0.5 * x))),
    "neg_binomial_2": Scenario(
        "neg_binomial_2", lambda rng, x: rng.negative_binomial(2, 2 / (2 + np.exp(1 + 0.5 * x)))
    ),
}
HIERARCHICAL = {"gaussian with a group term": Scenario("gaussian", lambda rng, x: rng.normal(x), group_term=True)}
WRONG = {
    "a missing square term, 0.3 x^2": Scenario("gaussian", lambda rng, x: rng.normal(x + 0.3 * x**2), "curvature"),
    "heavy tails, t with 3 df": Scenario("gaussian", lambda rng, x: x + rng.standard_t(3, len(x)), "extremes"),
    "unequal variance, sd exp(0.3 x)": Scenario(
        "gaussian", lambda rng, x: rng.normal(x, np.exp(0.3 * x)), "unequal variance"
    ),
    "overdispersion, twice the Poisson variance": Scenario(
        "poisson", lambda rng, x: rng.negative_binomial(np.exp(1 + 0.5 * x), 0.5), "spread"
    ),
}


def alarm_rate(scenario: Scenario, reports: int, data_seed: int = 0) -> float:
    """Each report also compares four groups and tests for autocorrelation, so that every check is in play."""
    rng, alarms = np.random.default_rng(data_seed), 0
    for seed in range(reports):
        data = pd.DataFrame({"x": rng.normal(size=scenario.rows), "z": rng.normal(size=scenario.rows)})
        data = data.assign(y=scenario.outcome(rng, data.x), group=rng.integers(4, size=scenario.rows), time=data.index)
        call, formula = be.stan_glm, "y ~ x + z"
        if scenario.group_term:
            data = data.assign(site=data.index % 25, y=data.y + np.resize(rng.normal(size=25), len(data)))
            call, formula = be.stan_glmer, "y ~ x + z + (1 | site)"
        with warnings.catch_warnings(action="ignore", category=be.BayevalWarning):
            report = be.evaluate(call(formula, data, scenario.family, seed=seed), by="group", order="time")
        alarms += any(scenario.check in (None, finding.check) for finding in report.problems)
    return alarms / reports


if __name__ == "__main__":
    print("| Data | Reports | With an alarm |\n| --- | --- | --- |")
    for kind, scenarios, count in (("Right", RIGHT, 400), ("Right", HIERARCHICAL, 60), ("Wrong", WRONG, 200)):
        for name, scenario in scenarios.items():
            print(f"| {kind}: {name} | {count} | {alarm_rate(scenario, count):.1%} |", flush=True)
