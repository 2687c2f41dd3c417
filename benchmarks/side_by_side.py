"""The rows of the table that compare bayeval with the faster of rstanarm and Bambi."""

import os
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cases
import numpy as np
from contestants import run

import bayeval as be

PEERS = ("rstanarm", "bambi")
Row = tuple[str, str, float, str]  # the kind of work, the case, the ratio, and what it came from


@contextmanager
def job_for(case: cases.Case, task: str, **settings) -> Iterator[dict]:
    data = case.data()
    book = {"prior_intercept": be.normal(5000, 1000), "prior": be.normal(100, 40), "prior_aux": be.exponential(0.0008)}
    call = be.stan_glmer if "|" in case.formula else be.stan_glm
    fit = call(case.formula, data, case.family, seed=1, **book if task == "chapter" else {})
    priors, design, auxiliary = be.prior_summary(fit), fit.model.design, fit.model.family.auxiliary
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder) / "data.csv", index=False)
        yield {
            "task": task,
            "csv": str(Path(folder) / "data.csv"),
            "formula": case.formula,
            "family": case.family,
            "iter": 2000,
            "engine": "auto",
            "cores": os.cpu_count(),
            "repeats": 5,
            "folds": (np.random.default_rng(0).permutation(len(data)) % 10).tolist(),
            "coefficients": [
                {"name": name, "term": term, "location": priors.location[name], "scale": priors.adjusted_scale[name]}
                for name, term in zip(design.names, design.terms, strict=True)
            ],
            "aux_scale": priors.adjusted_scale[auxiliary] if auxiliary else 0,
            "aux": fit.draws[auxiliary].median() if auxiliary else 1,
        } | settings


def require_same_summary(ours: dict, theirs: dict, what: str) -> None:
    if not np.allclose(ours["summary"], theirs["summary"], rtol=0.04, atol=0.04):
        raise AssertionError(f"{what} disagrees: {theirs['summary']} against our {ours['summary']}")


def require_same_posterior(ours: dict, theirs: dict, what: str, *, same_priors: bool) -> None:
    """Means within 0.1 sd and four Monte Carlo errors, and under the same priors sds within 10% and four too."""
    noise = 4 * np.sqrt(1 / ours["ess"] + 1 / theirs["ess"])
    gaps = np.abs(np.subtract(ours["mean"], theirs["mean"])) / ours["sd"]
    ratios = np.abs(np.log(np.divide(ours["sd"], theirs["sd"])))
    if gaps.max() > 0.1 + noise or (same_priors and ratios.max() > 0.1 + noise / np.sqrt(2)):
        raise AssertionError(f"{what} disagrees: {theirs} against our {ours}")


def chapter() -> Iterator[Row]:
    with job_for(cases.CHAPTER, "chapter", iter=10_000) as job:
        ours = sorted((run("bayeval", job)[0] for _ in range(3)), key=lambda result: result["wall"])[1]
        peers = {peer: min((run(peer, job)[0] for _ in range(2)), key=lambda result: result["wall"]) for peer in PEERS}
    for peer, result in peers.items():
        require_same_summary(ours, result, peer)
    for key, kind, unit in (("wall", "time", "s"), ("memory", "peak memory", "MB")):
        figures = ", ".join(f"{name} {result[key]:.4g} {unit}" for name, result in ({"ours": ours} | peers).items())
        yield (
            f"Chapter 10, {kind}",
            cases.CHAPTER.name,
            min(result[key] for result in peers.values()) / ours[key],
            figures,
        )


def cross_validation() -> Iterator[Row]:
    for case in cases.CROSS_VALIDATION:
        with job_for(case, "cv") as job:
            ours, peers = run("bayeval", job), {peer: run(peer, job)[0] for peer in PEERS}
        for peer, result in peers.items():
            require_same_summary(ours[0], result, f"{peer} on {case.name}")
        seconds = {"ours": statistics.median(result["seconds"] for result in ours)}
        seconds |= {peer: result["seconds"] for peer, result in peers.items()}
        figures = ", ".join(f"{name} {value:.3g} s" for name, value in seconds.items())
        yield "10-fold cross-validation", case.name, min(seconds[peer] for peer in PEERS) / seconds["ours"], figures


def _effective_draws(models: list[cases.Case], kinds: dict[str, str]) -> Iterator[Row]:
    for case in models:
        with job_for(case, "fit", repeats=3) as job:
            peers = {peer: run(peer, job) for peer in PEERS}
            runs = {engine: run("bayeval", job | {"engine": engine}) for engine in kinds}
        best = {peer: max(result["ess"] / result["seconds"] for result in results) for peer, results in peers.items()}
        for engine, ours in runs.items():
            for peer, results in peers.items():
                same_priors = peer == "rstanarm" or "|" not in case.formula
                require_same_posterior(ours[0], results[0], f"{peer} on {case.name}", same_priors=same_priors)
            rate = statistics.median(result["ess"] / result["seconds"] for result in ours)
            figures = ", ".join(f"{name} {value:,.0f}/s" for name, value in ({"ours": rate} | best).items())
            yield kinds[engine], case.name, rate / max(best.values()), figures


def discrete() -> Iterator[Row]:
    kinds = {"auto": "Discrete ESS a second, default engine", "stan": "Discrete ESS a second, Stan"}
    return _effective_draws(cases.DISCRETE, kinds)


def hierarchical() -> Iterator[Row]:
    yield from _effective_draws(cases.GAUSSIAN_GROUPS, {"auto": "Gaussian hierarchical ESS a second"})
    yield from _effective_draws(cases.OTHER_GROUPS, {"auto": "Other hierarchical ESS a second"})
