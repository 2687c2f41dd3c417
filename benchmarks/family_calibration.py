"""Simulation-based calibration, as in calibration.py, of the other families, their links and submodels."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from calibration import Result, ranks_of, report, uniformity
from scipy import special, stats

import bayeval as be

ROWS, SITES, CLASSES = 48, 8, 4
NOISES = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
SCALARS = {
    "sigma": (be.gamma(4, 6), stats.gamma(4, scale=1 / 6)),
    "nu": (be.gamma(2, 0.1), stats.gamma(2, scale=10)),
    "shape": (be.lognormal(1, 0.7), stats.lognorm(0.7, scale=np.exp(1))),
    "phi": (be.lognormal(3, 0.4), stats.lognorm(0.4, scale=np.exp(3))),
    "reciprocal_dispersion": (be.gamma(3, 1), stats.gamma(3)),
    "zero": (be.beta(2, 5), stats.beta(2, 5)),
}
PARAMETERS = {
    "gaussian": ["sigma"],
    "student_t": ["sigma", "nu"],
    "gamma": ["shape"],
    "lognormal": ["sigma"],
    "beta": ["phi"],
    "zero_inflated_poisson": ["zero"],
    "zero_inflated_neg_binomial_2": ["reciprocal_dispersion", "zero"],
    "hurdle_gamma": ["shape", "zero"],
    "hurdle_lognormal": ["sigma", "zero"],
}


@dataclass(frozen=True)
class Case:
    family: str
    link: str | None = None
    submodel: str | None = None
    groups: str = ""

    @property
    def name(self) -> str:
        return " ".join(filter(None, (self.family, self.link, self.submodel and f"{self.submodel} ~ w", self.groups)))

    @property
    def replications(self) -> int:
        return 60 if self.groups else 150


CASES = [
    *(Case(family) for family in PARAMETERS if family not in ("gaussian", "beta")),
    *(Case("binomial", link) for link in ("probit", "cloglog")),
    *(Case(family, link) for family in ("beta", "ordinal") for link in NOISES),
    Case("gaussian", submodel="sigma"),
    Case("hurdle_gamma", submodel="zero"),
    Case("ordinal", "logit", groups="(1 | site)"),
    Case("hurdle_lognormal", groups="(1 | site)"),
]


def _scalars(case: Case, rng: np.random.Generator, w: pd.Series) -> tuple[dict, dict[str, float]]:
    """Each one's value, which a submodel makes one a row, and the true values of their parameters."""
    values = {name: SCALARS[name][1].rvs(random_state=rng) for name in PARAMETERS.get(case.family, [])}
    while values.get("nu", 2) <= 1:
        values["nu"] = SCALARS["nu"][1].rvs(random_state=rng)
    truth = dict(values)
    if case.submodel:
        link, inverse = (special.logit, special.expit) if case.submodel == "zero" else (np.log, np.exp)
        slope = rng.normal(0, 1 / w.std())
        intercept = link(truth.pop(case.submodel)) - slope * w.mean()
        truth |= {f"{case.submodel}_Intercept": intercept, f"{case.submodel}_w": slope}
        values[case.submodel] = inverse(intercept + slope * w)
    return values, truth


def _outcomes(case: Case, rng: np.random.Generator, eta: np.ndarray, values: dict) -> np.ndarray:
    mean = NOISES[case.link].cdf(eta) if case.link else np.exp(eta)
    sigma, shape, phi, size = (values.get(name) for name in ("sigma", "shape", "phi", "reciprocal_dispersion"))
    y = {
        "gaussian": lambda: rng.normal(eta, sigma),
        "student_t": lambda: eta + sigma * rng.standard_t(values["nu"], ROWS),
        "gamma": lambda: rng.gamma(shape, mean / shape),
        "lognormal": lambda: rng.lognormal(eta, sigma),
        "beta": lambda: rng.beta(mean * phi, (1 - mean) * phi),
        "binomial": lambda: rng.binomial(1, mean),
        "poisson": lambda: rng.poisson(mean),
        "neg_binomial_2": lambda: rng.negative_binomial(size, size / (size + mean)),
    }[case.family.removeprefix("hurdle_").removeprefix("zero_inflated_")]()
    return y * (rng.random(ROWS) >= values.get("zero", 0))


def simulate(case: Case, rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, float]]:
    data = pd.DataFrame({"x": rng.uniform(-1, 2, ROWS), "w": rng.uniform(0, 3, ROWS), "site": np.arange(ROWS) % SITES})
    values, truth = _scalars(case, rng, data.w)
    truth["x"] = rng.normal(0.1, 0.25)
    eta = truth["x"] * data.x.to_numpy()
    if case.groups:
        sd = rng.gamma(2) * 0.4 * values.get("sigma", 1)
        effects = rng.normal(0, sd, SITES)
        truth |= {"sd(Intercept|site)": sd, "b[Intercept|site:1]": effects[1]}
        eta += effects[data.site]
    if case.family != "ordinal":
        truth["Intercept"] = rng.normal(-0.3, 0.3) - truth["x"] * data.x.mean()
        return data.assign(y=_outcomes(case, rng, eta + truth["Intercept"], values)), truth
    noise = NOISES[case.link]
    cuts = noise.ppf(rng.dirichlet(np.ones(CLASSES)).cumsum()[:-1]) + truth["x"] * data.x.mean()
    truth |= {f"cut[{code}|{code + 1}]": cut for code, cut in enumerate(cuts)}
    codes = np.searchsorted(cuts, eta + noise.rvs(size=ROWS, random_state=rng))
    return data.assign(y=pd.Categorical(codes, range(CLASSES), ordered=True)), truth


def calibrate(case: Case, replications: int, *, wrong_prior: bool = False) -> Result:
    rng, ranks, warned = np.random.default_rng(CASES.index(case)), [], 0
    options = {"link": case.link, "prior": be.normal(0.1, 0.05 if wrong_prior else 0.25)}
    options |= {} if case.family == "ordinal" else {"prior_intercept": be.normal(-0.3, 0.3)}
    options |= (
        {"prior_aux": {name: SCALARS[name][0] for name in PARAMETERS[case.family]}} if case.family in PARAMETERS else {}
    )
    options |= {"submodels": {case.submodel: "~ w"}} if case.submodel else {}
    options |= {"prior_covariance": be.decov(shape=2, scale=0.4)} if case.groups else {}
    call, formula = (be.stan_glmer, f"y ~ x + {case.groups}") if case.groups else (be.stan_glm, "y ~ x")
    for seed in range(replications):
        data, truth = simulate(case, rng)
        with warnings.catch_warnings(action="ignore", category=be.BayevalWarning):
            fit = call(formula, data, case.family, chains=2, seed=seed, engine="numpy", **options)
        warned += bool(fit.troubles)
        ranks.append(ranks_of(truth, fit, rng))
    return Result(uniformity(ranks), warned)


if __name__ == "__main__":
    report(CASES, calibrate)
