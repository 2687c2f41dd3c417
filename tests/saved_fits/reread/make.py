"""The script that wrote this folder, with bayeval 0.1.0. Its data is simulated. Never run it with a later version."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayeval as be

MODELS = {
    "intercept_in_product": ("y ~ g * (x - 1)", "gaussian"),
    "binary_baseline": ("C(won, base=1) ~ x", "binomial"),
    "tied_knots": ("y ~ bs(dose, df=6)", "gaussian"),
    "no_trials": ("cbind(k, n - k) ~ scale(x)", "binomial"),
    "spellings": ("y ~ shop + day + note", "gaussian"),
    "compared_spellings": ("I(shop == 'Caf\u00e9') ~ x + I(day != 'Sat')", "binomial"),
    "declared_spellings": ("y ~ C(shop) + C(padded)", "gaussian"),
    "group_spellings": ("y ~ x + (1 | shop) + (1 | C(padded)) + (1 | stamp)", "gaussian"),
}


def simulated() -> pd.DataFrame:
    rng, size = np.random.default_rng(1), 60
    x = rng.normal(size=size).round(2)
    n = rng.choice([0, 5, 9], size)
    texts = {
        "g": ["a", "b", "c"],
        "shop": ["Caf\u00e9", "Cafe\u0301", "\uff22ar", "Bar", " Deli"],
        "day": ["Sat", "Sat.", "Sun"],
        "note": ["none", "\u200b"],
        "padded": [" west", "east"],
        "stamp": ["2024-03-01", "2024-03-01T00:00", "2024-03-02"],
    }
    numbers = {
        "x": x,
        "y": (x + rng.normal(size=size)).round(2),
        "dose": np.maximum(x, 0),
        "won": (rng.logistic(2 * x) > 0).astype(int),
        "n": n,
        "k": rng.binomial(n, 0.4),
    }
    return pd.DataFrame(numbers | {name: rng.choice(labels, size) for name, labels in texts.items()})


if __name__ == "__main__":
    assert be.__version__ == "0.1.0"
    warnings.simplefilter("ignore", be.BayevalWarning)  # so few draws keep the files small
    folder, data, expected = Path(__file__).parent, simulated(), {}
    data.to_json(folder / "data.json", orient="records")
    for name, (formula, family) in MODELS.items():
        fit = (be.stan_glmer if "|" in formula else be.stan_glm)(formula, data, family, chains=1, iter=40, seed=1)
        be.save(fit, folder / f"{name}.bayeval", keep=["x"])
        expected[name] = {
            "parameters": list(fit.draws),
            "y": fit.y.tolist(),
            "x": fit.model.rows.x.sum(axis=0).tolist(),
            "log_lik": be.log_lik(fit, data).mean(axis=0).round(9).tolist(),
            "prior_scales": be.prior_summary(fit).adjusted_scale.fillna(0).tolist(),
        }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
