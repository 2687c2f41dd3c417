"""One job done with bayeval. Like its two peers, it reads a job from one JSON file and writes the result to another."""

import json
import sys
import time
from pathlib import Path

import pandas as pd

import bayeval as be

job = json.loads(Path(sys.argv[1]).read_text())
data = pd.read_csv(job["csv"])


def fit_model():
    book = {"prior_intercept": be.normal(5000, 1000), "prior": be.normal(100, 40), "prior_aux": be.exponential(0.0008)}
    call = be.stan_glmer if "|" in job["formula"] else be.stan_glm
    priors = book if job["task"] == "chapter" else {}
    return call(job["formula"], data, job["family"], iter=job["iter"], engine=job["engine"], **priors)


def cross_validate(fit):
    return be.cv_kfold(fit, folds=job["folds"]).cv.iloc[0].tolist()


def chapter():
    fit = fit_model()
    yrep = be.posterior_predict(fit)
    summary = be.prediction_summary(y=fit.y, yrep=yrep).iloc[0].tolist() + cross_validate(fit)
    be.pp_check(fit, nreps=50).figure.savefig(Path(job["folder"]) / "check.png")
    be.ppc_intervals(fit.y, yrep, x=data.temp_feel, prob_outer=0.95).figure.savefig(Path(job["folder"]) / "rows.png")
    return {"summary": summary}


def fit_with_diagnostics():
    fit = fit_model()
    coefficients = fit.draws.iloc[:, : len(job["coefficients"])]
    return {
        "ess": fit.diagnostics.ess_bulk.min(),
        "mean": coefficients.mean().tolist(),
        "sd": coefficients.std().tolist(),
    }


def timed(work):
    start = time.perf_counter()
    return work() | {"seconds": time.perf_counter() - start}


if job["task"] == "chapter":
    runs = [chapter()]
else:
    fitted = fit_model()
    be.rhat(fitted)  # both warm up
    work = fit_with_diagnostics if job["task"] == "fit" else lambda: {"summary": cross_validate(fitted)}
    runs = [timed(work) for _ in range(job["repeats"])]
Path(sys.argv[2]).write_text(json.dumps(runs))
