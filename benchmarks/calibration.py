"""Simulation-based calibration (Talts et al., 2018): with parameters drawn from the priors and data from those, the
rank of each true value among the posterior draws is uniform. The simulation shares no code with the package.
"""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

import bayeval as be

LEVEL = 0.001
ROWS, SITES, LABS = 48, 8, 3
AUXILIARY = {"gaussian": "sigma", "neg_binomial_2": "reciprocal_dispersion"}
GROUP_TERMS = ("(1 | site)", "(x | site)", "(1 | site) + (1 | lab)", "(1 | site) + (1 | site:half)")
FAMILIES = ("gaussian", "binomial", "poisson", "neg_binomial_2")


@dataclass(frozen=True)
class Case:
    family: str
    engine: str
    groups: str = ""
    prior_df: float | None = None  # of a Student-t prior on the slope

    @property
    def name(self) -> str:
        prior = f"t({self.prior_df}) prior" if self.prior_df else ""
        return " ".join(filter(None, (self.family, self.groups, prior, self.engine)))

    @property
    def replications(self) -> int:
        return 200 if self.engine == "stan" or self.groups or self.prior_df else 1000


CASES = [
    *(Case(family, engine) for engine in ("numpy", "stan") for family in FAMILIES),
    Case("gaussian", "stan", "(x | site)"),
    Case("gaussian", "stan", "(1 | site) + (1 | lab)"),
    Case("binomial", "stan", "(1 | site) + (1 | lab)"),
    Case("poisson", "stan", "(x | site)"),
    Case("neg_binomial_2", "stan", "(1 | site)"),
    *(Case(family, "numpy", groups) for family in FAMILIES for groups in GROUP_TERMS),
    Case("gaussian", "numpy", prior_df=3),
    Case("binomial", "numpy", "(1 | site)", prior_df=1),
]


def simulate(case: Case, rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, float]]:
    data = pd.DataFrame({"x": rng.normal(0.5, 1, ROWS), "site": np.arange(ROWS) % SITES, "lab": np.arange(ROWS) % LABS})
    centred, slope = rng.normal(0.5, 0.7), rng.normal(0.2, 0.5)
    slope = 0.2 + 0.5 * rng.standard_t(case.prior_df) if case.prior_df else slope
    data["half"] = np.arange(ROWS) // (ROWS // 2)
    auxiliary = rng.exponential(1.5) if case.family in AUXILIARY else 1.0
    truth = {"Intercept": centred - slope * data.x.mean(), "x": slope}
    truth |= {AUXILIARY[case.family]: auxiliary} if case.family in AUXILIARY else {}
    eta = truth["Intercept"] + slope * data.x
    for name, size in (("site", SITES), ("lab", LABS)):
        sd = rng.gamma(2) * 0.2 * auxiliary
        if f"(1 | {name})" in case.groups:
            effects = rng.normal(0, sd, size)
            truth |= {f"sd(Intercept|{name})": sd, f"b[Intercept|{name}:1]": effects[1]}
            eta += effects[data[name]]
        elif f"(x | {name})" in case.groups:
            sds, correlation = sd * np.sqrt(2 * rng.dirichlet([1, 1])), rng.uniform(-1, 1)
            effects = sds * rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], size)
            truth |= {f"sd(Intercept|{name})": sds[0], f"sd(x|{name})": sds[1], f"cor(Intercept,x|{name})": correlation}
            truth[f"b[x|{name}:1]"] = effects[1, 1]
            eta += effects[data[name], 0] + effects[data[name], 1] * data.x
    if "site:half" in case.groups:
        sd = rng.gamma(2) * 0.2 * auxiliary
        effects = rng.normal(0, sd, (SITES, 2))
        truth |= {"sd(Intercept|site:half)": sd, "b[Intercept|site:half:1:0]": effects[1, 0]}
        eta += effects[data.site, data.half]
    outcomes = {
        "gaussian": lambda: rng.normal(eta, auxiliary),
        "binomial": lambda: rng.binomial(1, special.expit(eta)),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "neg_binomial_2": lambda: rng.negative_binomial(auxiliary, auxiliary / (auxiliary + np.exp(eta))),
    }
    return data.assign(y=outcomes[case.family]()), truth


@dataclass(frozen=True)
class Result:
    p_value: float  # the smallest over parameters and tests, times their number
    warned: int


def calibrate(case: Case, replications: int, *, wrong_prior: bool = False) -> Result:
    rng, ranks, warned = np.random.default_rng(CASES.index(case)), [], 0
    slope = be.student_t(case.prior_df, 0.2, 0.5) if case.prior_df else be.normal(0.2, 0.5)
    slope = be.normal(0.2, 0.1) if wrong_prior else slope
    priors = {"prior_intercept": be.normal(0.5, 0.7), "prior": slope}
    priors |= {"prior_aux": be.exponential(1 / 1.5)} if case.family in AUXILIARY else {}
    priors |= {"prior_covariance": be.decov(shape=2, scale=0.2)} if case.groups else {}
    call, formula = (be.stan_glmer, f"y ~ x + {case.groups}") if case.groups else (be.stan_glm, "y ~ x")
    for seed in range(replications):
        data, truth = simulate(case, rng)
        with warnings.catch_warnings(action="ignore", category=be.BayevalWarning):
            fit = call(formula, data, case.family, chains=2, seed=seed, engine=case.engine, **priors)
        warned += bool(fit.troubles)
        ranks.append(ranks_of(truth, fit, rng))
    return Result(uniformity(ranks), warned)


def ranks_of(truth: dict[str, float], fit: be.Fit, rng: np.random.Generator) -> pd.Series:
    draws = fit.draws[list(truth)]
    return ((draws < pd.Series(truth)).sum() + rng.random(len(truth))) / (len(draws) + 1)


def uniformity(ranks: list[pd.Series]) -> float:
    p_values = []
    for shares in np.transpose(ranks):
        spread = stats.chi2(len(ranks)).cdf(np.sum(special.ndtri(shares) ** 2))  # sees a posterior too narrow or wide
        p_values += [stats.kstest(shares, "uniform").pvalue, 2 * min(spread, 1 - spread)]
    return min(1.0, min(p_values) * len(p_values))


def report(cases: list, calibrate: Callable[..., Result]) -> None:
    """Print the table for the cases whose names have all the words on the command line."""
    print("| Model | Replications | p | Fits that warned |\n| --- | --- | --- | --- |")
    worst = 1.0
    for case in (case for case in cases if all(word in case.name for word in sys.argv[1:])):
        count = case.replications
        result = calibrate(case, count)
        worst = min(worst, result.p_value)
        name = case.name.replace("|", r"\|")
        digits = 2 if result.p_value >= 0.01 else 4
        print(f"| {name} | {count} | {result.p_value:.{digits}f} | {result.warned} |", flush=True)
    raise SystemExit(int(worst < LEVEL))


if __name__ == "__main__":
    report(CASES, calibrate)
