"""What a library is told about a case, and what comes back as a row of the table."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from cases import Case

import bayeval as be

_AUXILIARY = {"gaussian": "sigma", "neg_binomial_2": "reciprocal_dispersion"}


class Row(NamedTuple):
    work: str
    case: str
    value: float  # NaN if no peer finished
    figures: str  # what it came from
    higher_is_better: bool = False


@contextmanager
def job_for(case: Case, task: str, **settings) -> Iterator[dict]:
    data = case.data()
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder) / "data.csv", index=False)
        job = {
            "task": task,
            "case": case.name,
            "csv": str(Path(folder) / "data.csv"),
            "formula": case.formula,
            "family": case.family,
            "link": case.link,
            "iter": 2000,
            "engine": "auto",
            "cores": os.cpu_count(),
            "repeats": 5,
        }
        if task not in ("posterior", "family"):  # whose peers take no priors
            job |= _priors(case, data, task)
            job["folds"] = (np.random.default_rng(0).permutation(len(data)) % 10).tolist()
        yield job | settings


def _priors(case: Case, data: pd.DataFrame, task: str) -> dict:
    """Ours after autoscaling, for Bambi."""
    book = {"prior_intercept": be.normal(5000, 1000), "prior": be.normal(100, 40), "prior_aux": be.exponential(0.0008)}
    call = be.stan_glmer if "|" in case.formula else be.stan_glm
    fit = call(case.formula, data, case.family, seed=1, **book if task == "chapter" else {})
    priors, auxiliary = be.prior_summary(fit), _AUXILIARY.get(case.family)
    names = [name for name in be.tidy(fit, effects="fixed").index if name != auxiliary]
    return {
        "coefficients": [
            {
                "name": name,
                "term": name.partition("[")[0],
                "location": priors.location[name],
                "scale": priors.adjusted_scale[name],
            }
            for name in names
        ],
        "aux_scale": priors.adjusted_scale[auxiliary] if auxiliary else 0,
        "aux": fit.draws[auxiliary].median() if auxiliary else 1,
    }
