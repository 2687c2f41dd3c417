"""One job done with bayeval. Like its peers, it reads a job from one JSON file and writes the result to another."""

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
    return call(job["formula"], data, job["family"], link=job["link"], iter=job["iter"], engine=job["engine"], **priors)


def cross_validate(fit):
    result = be.cv_kfold(fit, folds=job["folds"])
    rows = result.pointwise.sort_index()
    return {"summary": result.cv.iloc[0].tolist(), "means": rows["mean"].tolist(), "sds": rows["sd"].tolist()}


def chapter():
    fit = fit_model()
    yrep = be.posterior_predict(fit)
    summary = be.prediction_summary(y=fit.y, yrep=yrep).iloc[0].tolist() + cross_validate(fit)["summary"]
    be.pp_check(fit, nreps=50).figure.savefig(Path(job["folder"]) / "check.png")
    be.ppc_intervals(fit.y, yrep, x=data.temp_feel, prob_outer=0.95).figure.savefig(Path(job["folder"]) / "rows.png")
    return {"summary": summary}


def timed_fit():
    start = time.perf_counter()
    fit = fit_model()
    diagnostics = fit.diagnostics
    seconds = time.perf_counter() - start
    table = be.tidy(fit, robust=False, effects="fixed")
    table = table.loc[[part["name"] for part in job["coefficients"]]] if "coefficients" in job else table
    return {
        "seconds": seconds,
        "ess": diagnostics.ess_bulk.min(),
        "converged": not fit.troubles,
        "names": list(table.index),
        "mean": table.estimate.tolist(),
        "sd": table.std_error.tolist(),
        "draws_mb": len(diagnostics) * 4 * (job["iter"] // 2) * 8 / 1e6,
    }


def timed_folds(fit):
    start = time.perf_counter()
    return cross_validate(fit) | {"seconds": time.perf_counter() - start}


def repeated(work):
    """The first run warms up and is left out, unless it is so long that imports are nothing beside it."""
    first = work()
    return [first] if first["seconds"] > 20 and job["engine"] != "stan" else [work() for _ in range(job["repeats"])]


if job["task"] == "chapter":
    runs = [chapter()]
elif job["task"] == "cv":
    fitted = fit_model()
    runs = repeated(lambda: timed_folds(fitted))
else:
    runs = repeated(timed_fit)
Path(sys.argv[2]).write_text(json.dumps(runs))
