"""The script that wrote this folder, with bayeval 0.2.0. Its data is simulated. Never run it with a later version."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import bayeval as be

SIZE = 36
FEW_DRAWS = {"chains": 2, "iter": 20, "warmup": 10, "seed": 1}  # which keep the files small
MODELS = {
    "gaussian": {
        "formula": "log(amount) ~ poly(x, 2) + scale(w) * C(g, base='b')",
        "prior": {"poly(x, 2)": be.normal([0.5, 0], [2, 3])},
        "prior_intercept": None,
        "prior_aux": be.cauchy(0, 2),
    },
    "student_t": {"formula": "y ~ bs(w, df=4)", "family": "student_t", "prior_aux": {"nu": be.gamma(4, 1)}},
    "gamma": {"formula": "amount ~ x", "family": "gamma", "prior_aux": be.lognormal(1, 1)},
    "lognormal": {"formula": "amount ~ x + flag", "family": "lognormal", "prior": be.student_t(4, 0, 1, True)},
    "beta": {"formula": "share ~ x", "family": "beta"},
    "beta_cloglog": {"formula": "share ~ x", "family": "beta", "link": "cloglog", "submodels": {"phi": "~ w"}},
    "binomial": {"formula": "answer ~ x + g", "family": "binomial"},
    "binomial_probit": {"formula": "flag ~ x", "family": "binomial", "link": "probit"},
    "binomial_cloglog": {"formula": "cbind(k, n - k) ~ x", "family": "binomial", "link": "cloglog"},
    "ordinal": {"formula": "grade ~ x", "family": "ordinal"},
    "ordinal_probit": {"formula": "k ~ x + (1 | site)", "family": "ordinal", "link": "probit"},
    "poisson": {"formula": "count ~ x + offset(log(w))", "family": "poisson"},
    "neg_binomial_2": {"formula": "count ~ x", "family": "neg_binomial_2", "prior_PD": True},
    "zero_inflated_poisson": {"formula": "count ~ x", "family": "zero_inflated_poisson", "prior_aux": be.beta(2, 5)},
    "zero_inflated_neg_binomial_2": {
        "formula": "count ~ x",
        "family": "zero_inflated_neg_binomial_2",
        "submodels": {"zero": "~ center(w)", "reciprocal_dispersion": "~ flag"},
    },
    "hurdle_gamma": {"formula": "spent ~ x", "family": "hurdle_gamma", "submodels": {"zero": "~ g"}},
    "hurdle_lognormal": {"formula": "spent ~ x", "family": "hurdle_lognormal"},
    "submodel": {"formula": "y ~ x + (1 | site)", "submodels": {"sigma": "~ scale(w) + g"}},
    "correlated_groups": {"formula": "y ~ x + (x | site)", "prior_covariance": be.decov(2, 3, 1.5, 0.5)},
    "nested_and_crossed_groups": {"formula": "count ~ x + (1 | site/flag) + (x || g)", "family": "poisson"},
    "smooth": {"formula": "y ~ s(x, k=5) + s(w, k=4)"},
    "calendar": {"formula": "y ~ date + month(date) + weekday(date) + season(date, period=30, k=2)"},
    "time_terms": {
        "formula": "y ~ rw(date) + ar(date)",
        "prior_aux": {"sd(rw|date)": be.exponential(5), "rho(ar|date)": be.normal(0.5, 0.3)},
    },
    "series": {"formula": "count ~ rw(step | g) + ar(step | g)", "family": "poisson"},
    "weeks_in_a_zone": {"formula": "y ~ rw(stamp, period='week') + rw(stamp | g, period='week')"},
    "row_columns": {
        "formula": "count ~ x",
        "family": "poisson",
        "weights": "k",
        "offset": "log(w)",
        "subset": "x > -1",
    },
    "row_values": {
        "formula": "y ~ x",
        "weights": np.arange(SIZE) % 3,
        "offset": np.linspace(0, 1, SIZE),
        "subset": np.arange(SIZE) > 4,
    },
    "stan": {"formula": "flag ~ x", "family": "binomial", "engine": "stan", "adapt_delta": 0.9},
}
WEEKDAY_MODELS = {
    "weekday_dates": {"day": "date", "first_day": "Sun"},
    "weekday_names": {"day": "day"},
    "weekday_flat": {"day": "date", "prior": "flat"},
}


def simulated() -> pd.DataFrame:
    rng = np.random.default_rng(2)
    x, w, site = rng.normal(size=SIZE), rng.uniform(0.5, 3, SIZE), np.arange(SIZE) % 4
    y = 1 + 0.5 * x + rng.normal(0, 0.5, 4)[site] + rng.normal(0, 0.6, SIZE)
    date = pd.date_range("2024-03-01", periods=SIZE + 2).delete([5, 6])
    columns = {
        "x": x,
        "w": w,
        "y": y,
        "amount": np.exp(y),
        "spent": np.exp(y) * (rng.random(SIZE) < 0.7),
        "share": expit(y - 1),
        "count": rng.poisson(np.exp(y)) * (rng.random(SIZE) < 0.8),
        "n": rng.integers(3, 6, SIZE),
        "k": rng.binomial(3, expit(x)),
        "flag": rng.logistic(x) > 0,
        "answer": np.where(rng.logistic(x) > 0, "yes", "no"),
        "grade": pd.cut(y, [-np.inf, 0.6, 1.4, np.inf], labels=["low", "mid", "high"]),
        "g": np.resize(["a", "b", "Café"], SIZE),
        "site": site + 101,
        "step": np.arange(SIZE) // 3 + 1990,
        "date": date,
        "day": date.day_name(),
        "stamp": (date + pd.Timedelta(hours=9)).tz_localize("Europe/Paris"),
    }
    data = pd.DataFrame(columns, index=[f"r{row}" for row in range(SIZE)])
    return data.assign(x=data.x.mask(data.index == "r7"))


def described(fit: be.Fit) -> dict[str, list]:
    """What the draws and the data decide. No random stream has a part in it, since those may change."""
    shifted = fit.data.tail(3).assign(x=[-4.0, 0.25, 5.0])  # beyond the fitted range, too
    priors = be.prior_summary(fit)[["distribution", "df", "location", "adjusted_scale", "adjusted_rate"]]
    return {
        "model": [fit.formula, fit.family, fit.nobs],
        "rows": [" ".join(fit.data.index), *map(str, fit.data[sorted(fit.model.design.columns)].iloc[-1])],
        "priors": [0 if pd.isna(value) else value for row in priors.itertuples() for value in row],
        "parameters": list(fit.draws),
        "sampling": [fit.engine, *fit.draws.index.levshape],
        "means": fit.draws.mean().tolist(),
        "log_lik": be.log_lik(fit).sum(axis=1)[::5].tolist(),
        "predictions": be.posterior_epred(fit, shifted).mean(axis=0).ravel().tolist(),
    }


if __name__ == "__main__":
    assert be.__version__ == "0.2.0"
    warnings.simplefilter("ignore", be.BayevalWarning)
    folder, data = Path(__file__).parent, simulated()
    fits = {name: be.fit_weekday(data, "y", **options, **FEW_DRAWS) for name, options in WEEKDAY_MODELS.items()}
    for name, options in MODELS.items():
        fitter = be.stan_glmer if "|" in options["formula"] else be.stan_glm
        fits[name] = fitter(data=data, **options, **FEW_DRAWS)
    for name, fit in fits.items():
        be.save(fit, folder / f"{name}.bayeval", keep=["x"])
    lines = [f'"{name}": {json.dumps(described(fit))}' for name, fit in fits.items()]
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
