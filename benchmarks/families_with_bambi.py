"""One fit for families.py, with Bambi and nutpie. It has no lognormal, for which it fits a Gaussian to the logs."""

import json
import sys
import time
from pathlib import Path

import arviz
import bambi
import numpy as np
import pandas as pd

FAMILIES = {
    "student_t": ("t", None),
    "gamma": ("gamma", "log"),
    "lognormal": ("gaussian", None),
    "binomial": ("bernoulli", None),
    "ordinal": ("cumulative", None),
    "zero_inflated_neg_binomial_2": ("zero_inflated_negativebinomial", None),
}

job = json.loads(Path(sys.argv[1]).read_text())
data = pd.read_csv(job["csv"])
outcome, _, first = job["formula"].split()[:3]
family, link = FAMILIES.get(job["family"], (job["family"], None))
if job["family"] == "lognormal":
    data[outcome] = np.log(data[outcome])
if job["family"] == "ordinal":
    data[outcome] = pd.Categorical(data[outcome], ordered=True)


def fit_model(half):
    model = bambi.Model(job["formula"], data, family=family, link=job["link"] or link)
    return model.fit(half, half, chains=4, cores=job["cores"], inference_method="nutpie", progressbar=False)


fit_model(10)  # warms up, and fills the compiler's caches
start = time.perf_counter()
idata = fit_model(job["iter"] // 2)
checks = arviz.summary(idata, kind="diagnostics").astype(float)
result = {
    "seconds": time.perf_counter() - start,
    "ess": checks["ess_bulk"].min(),
    "converged": bool(checks["r_hat"].max() <= 1.05),
    "slope": float(idata["posterior"][first].mean()),
}
Path(sys.argv[2]).write_text(json.dumps([result]))
