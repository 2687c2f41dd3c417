"""Simulation-based calibration of time terms and smooths, by the tests of `calibration.py`.

The simulation shares no code with the package, and one of the ranked quantities is a future outcome's linear predictor.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from calibration import Result, ranks_of, report, uniformity
from scipy.interpolate import CubicSpline

import bayeval as be

PERIODS, AHEAD, KNOTS = 30, 5, 6
MEAN_SDS = {"sigma": 0.5, "sd(rw|t)": 0.15, "sd(rw_start|store)": 0.5, "sd(ar|t)": 0.5, "sd(s(x))": 0.5}


@dataclass(frozen=True)
class Case:
    family: str
    terms: str
    replications: int = 100

    @property
    def name(self) -> str:
        return f"{self.family} {self.terms}"


CASES = [
    Case("gaussian", "rw(t) + ar(t)"),
    Case("gaussian", "rw(t | store)"),
    Case("gaussian", "s(x, k=6)"),
    Case("poisson", "ar(t | store)"),
    Case("poisson", "rw(t) + s(x, k=6)"),
    Case("gaussian", "rw(t | store) + ar(t | store)"),  # long enough for the interpolation and the sweep
]


def random_curve(x: np.ndarray, rng: np.random.Generator) -> CubicSpline:
    """From the penalty's prior, with no straight part over `x` and a mean square of 1 in expectation."""
    knots = np.quantile(x, np.linspace(0, 1, KNOTS))
    basis, grid = CubicSpline(knots, np.eye(KNOTS), bc_type="natural"), np.linspace(x.min(), x.max(), 2000)
    penalties, axes = np.linalg.eigh(basis(grid, 2).T @ basis(grid, 2))
    curves = axes[:, 2:] / np.sqrt(penalties[2:])
    curves -= np.vander(knots, 2) @ np.polyfit(x, basis(x) @ curves, 1)
    curves /= np.sqrt(np.sum((basis(x) @ curves) ** 2) / len(x))
    return CubicSpline(knots, curves @ rng.normal(size=KNOTS - 2), bc_type="natural")


def simulate(case: Case, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, float]]:
    """The rows, which have a gap; one future row; and the truth."""
    stores, length = 3 if "store" in case.terms else 1, PERIODS + AHEAD
    store, t = np.divmod(np.arange(stores * length), length)
    is_fitted = (t < PERIODS) & ((t < 10) | (t > 13))
    x = np.where(is_fitted, rng.normal(size=len(t)), 0.0)
    sd = {name: rng.exponential(mean) for name, mean in MEAN_SDS.items()}
    truth, used = {"x": rng.normal(0, 0.3)}, ["sigma"] if case.family == "gaussian" else []
    truth["Intercept"] = rng.normal(1, 0.5) - truth["x"] * x[is_fitted].mean()
    eta = truth["Intercept"] + truth["x"] * x
    if "rw(" in case.terms:
        steps = rng.normal(0, sd["sd(rw|t)"], (stores, length))
        steps[:, 0] = rng.normal(0, sd["sd(rw_start|store)"], stores) if stores > 1 else 0.0
        eta += steps.cumsum(axis=1).ravel()
        used += ["sd(rw|t)", "sd(rw_start|store)"][: 1 + (stores > 1)]
    if "ar(" in case.terms:
        truth["rho(ar|t)"] = rho = rng.uniform(-1, 1)
        correlations = rho ** abs(np.subtract.outer(range(length), range(length)))
        eta += sd["sd(ar|t)"] * rng.multivariate_normal(np.zeros(length), correlations, stores).ravel()
        used.append("sd(ar|t)")
    if "s(" in case.terms:
        eta += sd["sd(s(x))"] * random_curve(x[is_fitted], rng)(x)
        used.append("sd(s(x))")
    y = rng.normal(eta, sd["sigma"]) if case.family == "gaussian" else rng.poisson(np.exp(eta))
    rows = pd.DataFrame({"store": store, "t": t, "x": x, "y": y})
    return rows[is_fitted], rows[-1:], truth | {name: sd[name] for name in used} | {"future": eta[-1]}


def calibrate(case: Case, replications: int) -> Result:
    rng, ranks, warned = np.random.default_rng(CASES.index(case)), [], 0
    for seed in range(replications):
        data, future, truth = simulate(case, rng)
        scalars = {name: be.exponential(1 / mean) for name, mean in MEAN_SDS.items() if name in truth}
        priors = {"prior_intercept": be.normal(1, 0.5), "prior": be.normal(0, 0.3), "prior_aux": scalars}
        with warnings.catch_warnings(action="ignore", category=be.BayevalWarning):
            fit = be.stan_glm(f"y ~ x + {case.terms}", data, case.family, chains=2, seed=seed, engine="numpy", **priors)
        warned += bool(fit.troubles)
        predictions = be.posterior_linpred(fit, future)[:, 0]
        future_rank = (np.sum(predictions < truth.pop("future")) + rng.random()) / (len(predictions) + 1)
        ranks.append(pd.Series({**ranks_of(truth, fit, rng), "future": future_rank}))
    return Result(uniformity(ranks), warned)


if __name__ == "__main__":
    report(CASES, calibrate)
