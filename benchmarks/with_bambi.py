"""One job done with Bambi and nutpie, under the priors that bayeval reports; see with_bayeval.py.

Bambi has no decov prior and no correlated group effects, so there each group sd gets decov's exponential marginal.
"""

import json
import re
import sys
import time
from pathlib import Path

import arviz
import bambi
import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

job = json.loads(Path(sys.argv[1]).read_text())
data = pd.read_csv(job["csv"])
formula = re.sub(r"cbind\((\w+), (\w+) - \1\)", r"p(\1, \2)", job["formula"])
outcome = formula.split(" ~ ")[0]
family = {"binomial": "binomial" if "p(" in outcome else "bernoulli", "neg_binomial_2": "negativebinomial"}
terms = pd.DataFrame(job["coefficients"]).groupby("term", sort=False)
fitted = []  # checked once the clock has stopped


def fit_model(rows):
    def normal(part):
        is_factor = part.name.iloc[0].endswith("]")
        mu, sigma = (part[key].to_numpy() if is_factor else part[key].item() for key in ("location", "scale"))
        return bambi.Prior("Normal", mu=mu, sigma=sigma)

    priors = {term: normal(part) for term, part in terms}
    if job["aux_scale"]:
        priors["sigma" if job["family"] == "gaussian" else "alpha"] = bambi.Prior(
            "Exponential", lam=1 / job["aux_scale"]
        )
    if "|" in formula:
        priors["group_specific"] = bambi.Prior("Normal", mu=0, sigma=bambi.Prior("Exponential", lam=1 / job["aux"]))
    model = bambi.Model(formula, rows, family=family.get(job["family"], job["family"]), priors=priors, auto_scale=False)
    half = job["iter"] // 2
    idata = model.fit(half, half, chains=4, cores=job["cores"], inference_method="nutpie", progressbar=False)
    if job["task"] != "chapter":  # whose memory is measured
        fitted.append(idata)
    return model, idata


def has_converged(idata):
    rhat = arviz.summary(idata, kind="diagnostics")["r_hat"].astype(float).max()
    return bool(rhat <= 1.05 and idata["sample_stats"]["diverging"].mean() <= 0.01)


def predict(model, idata, rows):
    predicted = model.predict(idata, kind="response", data=rows, inplace=False, sample_new_groups=True)
    group = "predictions" if "predictions" in predicted else "posterior_predictive"
    return predicted[group][outcome].to_numpy().reshape(-1, len(rows))


def summarise(y, yrep):
    if job["family"] == "binomial" and "p(" not in outcome:
        called = yrep.mean(axis=0) >= 0.5
        return [called[y == 1].mean(), 1 - called[y == 0].mean(), (called == y).mean()]
    q = np.quantile(yrep, [0.025, 0.25, 0.5, 0.75, 0.975], axis=0)
    error = np.abs(y - q[2])
    scaled = error / np.median(np.abs(yrep - q[2]), axis=0)
    return [np.median(error), np.median(scaled), np.mean((q[1] <= y) & (y <= q[3])), np.mean((q[0] <= y) & (y <= q[4]))]


def cross_validate():
    folds = np.array(job["folds"])
    y, means, summaries = data[re.findall(r"\w+", outcome.removeprefix("p("))[0]].to_numpy(), np.empty(len(data)), []
    for fold in np.unique(folds):
        test = folds == fold
        yrep = predict(*fit_model(data[~test]), data[test])
        means[test] = yrep.mean(axis=0)
        summaries.append(summarise(y[test], yrep))
    return {"summary": np.nanmean(summaries, axis=0).tolist(), "means": means.tolist()}


def chapter():
    from matplotlib import pyplot

    model, idata = fit_model(data)
    yrep = predict(model, idata, data)
    summary = summarise(data.rides.to_numpy(), yrep) + cross_validate()["summary"]
    figure, axes = pyplot.subplots()
    for values in [*yrep[:50], data.rides.to_numpy(float)]:
        axes.plot(*array_stats.kde(values)[:2])
    figure.savefig(Path(job["folder"]) / "check.png")
    figure, axes = pyplot.subplots()
    for ends in ([0.025, 0.975], [0.25, 0.75]):
        axes.vlines(data.temp_feel, *np.quantile(yrep, ends, axis=0))
    axes.plot(data.temp_feel, data.rides, ".")
    figure.savefig(Path(job["folder"]) / "rows.png")
    return {"summary": summary}


def fit_with_diagnostics():
    idata = fit_model(data)[1]
    draws = np.hstack([idata["posterior"][term].to_numpy().reshape(-1, len(part)) for term, part in terms])
    ess = arviz.summary(idata, kind="diagnostics")["ess_bulk"].astype(float).min()
    return {"ess": ess, "mean": draws.mean(axis=0).tolist(), "sd": draws.std(axis=0).tolist()}


if job["task"] == "chapter":
    runs = [chapter()]
else:
    fit_model(data)  # warms up, and fills the compiler's caches
    fitted.clear()
    start = time.perf_counter()
    result = fit_with_diagnostics() if job["task"] == "fit" else cross_validate()
    runs = [result | {"seconds": time.perf_counter() - start, "converged": all(map(has_converged, fitted))}]
Path(sys.argv[2]).write_text(json.dumps(runs))
