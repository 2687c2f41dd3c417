"""The rows of the table that need no peer: large inputs against NumPy's own cost, and growth. The data is simulated."""

import functools
import io
import os
import tempfile
import timeit
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import matplotlib
import numpy as np
import pandas as pd
from contestants import Options
from jobs import Row
from sklearn.naive_bayes import GaussianNB

import bayeval as be

matplotlib.use("agg")


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    first = timeit.timeit(work, number=1)
    return first if first > 3 else min(timeit.repeat(work, number=1, repeat=repeats))


def simulated(rows: int, groups: int = 10, predictors: int = 3) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, predictors))).add_prefix("x")
    group = np.arange(rows) % groups
    mean = 0.5 * data.x0 + 0.3 * rng.normal(size=groups)[group]
    return data.assign(
        y=rng.normal(mean),
        count=rng.poisson(np.exp(1 + mean)),
        hit=rng.logistic(mean) > 0,
        g=group,
        date=pd.Timestamp("2000-01-01") + pd.to_timedelta(np.arange(rows) * 7, unit="h"),
    )


def large(_: Options) -> Iterator[Row]:
    def draw_and_sort() -> None:
        rng = np.random.default_rng(0)
        for _ in range(100_000 // 25):
            rng.standard_normal((25, 4000)).sort(axis=1)

    fit = be.stan_glm("y ~ x0 + x1 + x2", simulated(100_000), seed=1)
    ours, floor = seconds(lambda: be.prediction_summary(fit)), seconds(draw_and_sort)
    figures = f"{ours:.2f} s, {floor:.2f} s"
    yield Row("Summary of 100,000 rows, over drawing and sorting", "simulated", ours / floor, figures)
    for function in (be.prediction_summary, be.scores, be.loo):
        alone = seconds(lambda function=function: function(fit), repeats=1)
        tracemalloc.start()
        function(fit)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        yield Row("Extra MB on 100,000 rows", function.__name__, peak, f"{alone:.1f} s")
        tracemalloc.stop()

    data = simulated(1_000_000, predictors=20).drop(columns=["count", "hit", "g", "date"])
    x = np.column_stack([np.ones(len(data)), data.drop(columns="y")])
    ours, floor = seconds(lambda: be.stan_glm("y ~ .", data)), seconds(lambda: np.linalg.lstsq(x, data.y))
    yield Row("Fit of 1,000,000 rows, over lstsq", "simulated", ours / floor, f"{ours:.2f} s, {floor:.2f} s")


def _public_calls(rows: int, draws: int, groups: int, folder: str) -> dict[str, Callable[[], object]]:
    """Every public function whose work depends on a size, with inputs of that size."""
    data, size = simulated(rows, groups), {"iter": draws // 2, "seed": 1}
    fitters = {
        "stan_glm": lambda: be.stan_glm("y ~ x0 + x1", data, **size),
        "stan_glm binomial": lambda: be.stan_glm("hit ~ x0", data, "binomial", **size),
        "stan_glm poisson": lambda: be.stan_glm("count ~ x0", data, "poisson", **size),
        "stan_glm neg_binomial_2": lambda: be.stan_glm("count ~ x0", data, "neg_binomial_2", **size),
        "stan_glm on Stan": lambda: be.stan_glm("hit ~ x0", data, "binomial", engine="stan", **size),
        "stan_glmer": lambda: be.stan_glmer("y ~ x0 + (1 | g)", data, **size),
        "stan_glmer poisson": lambda: be.stan_glmer("count ~ x0 + (1 | g)", data, "poisson", **size),
        "fit_weekday": lambda: be.fit_weekday(data, "y", "date", **size),
    }
    names = ("stan_glm", "stan_glm binomial", "stan_glm poisson", "stan_glmer", "fit_weekday")
    fit, binary, counts, grouped, weekly = (fitters[name]() for name in names)
    yrep, count_rep = be.posterior_predict(fit), be.posterior_predict(counts)
    cv, result, path = be.cv_kfold(fit), be.loo(fit), Path(folder) / f"{rows}-{draws}-{groups}"
    be.save(grouped, path)
    idata, classifier = be.to_arviz(fit), GaussianNB().fit(data[["x0"]], data.hit)
    arguments = {
        "tidy posterior_interval prior_summary rhat neff_ratio posterior_predict posterior_epred": (grouped,),
        "posterior_linpred log_lik prediction_table to_arviz mcmc_trace mcmc_hist mcmc_dens mcmc_acf": (grouped,),
        "mcmc_dens_overlay mcmc_violin mcmc_areas plot_observed_predicted plot_residuals pp_check": (grouped,),
        "update least_squares goodness_of_fit cv_kfold prediction_summary_cv loo plot_outcome ppc_pit_ecdf": (fit,),
        "classification_summary classification_summary_cv plot_reliability": (binary,),
        "weekday_means plot_weekday_profile cv_rolling": (weekly,),
        "ppc_dens_overlay ppc_ecdf_overlay ppc_intervals ppc_hist ppc_stat": (data.y, yrep),
        "ppc_bars ppc_rootogram": (data["count"], count_rep),
        "ppc_violin": (data.y, yrep, data.g),
        "naive_classification_summary naive_classification_summary_cv": (classifier, data, "hit"),
        "sample_mode plot_normal_likelihood": (data.y,),
        "plot_poisson_likelihood": (data["count"],),
        "plot_fitted_pair": (fit, grouped),
        "loo_compare": ({"a": result, "b": result},),
        "mcmc_intervals": (grouped, "b"),
        "plot_folds": (cv,),
        "plot_pareto_k": (result,),
        "from_arviz": (idata,),
        "save": (grouped, path),
        "load": (path,),
    }
    calls = {
        name: functools.partial(getattr(be, name), *given)
        for names, given in arguments.items()
        for name in names.split()
    }
    return calls | fitters | {
        "prediction_summary": lambda: be.prediction_summary(grouped, by="g"),
        "scores": lambda: be.scores(grouped, by="g"),
        "plot_predictive": lambda: be.plot_predictive(fit, row=0),
        "plot_fitted_lines": lambda: be.plot_fitted_lines(grouped, group="g"),
        "evaluate": lambda: be.evaluate(fit, by="g", order="date").to_html(),
    }  # fmt: skip


def _rendered(call: Callable[[], object]) -> None:
    from matplotlib import pyplot

    call()
    for number in pyplot.get_fignums():
        pyplot.figure(number).savefig(io.BytesIO())
    pyplot.close("all")


def growth(options: Options) -> Iterator[Row]:
    small = {"rows": 1000, "draws": 4000, "groups": 20}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=be.BayevalWarning):

        def times(sizes: dict[str, int]) -> dict[str, float]:
            calls = _public_calls(**sizes, folder=folder)
            chosen = {name: call for name, call in calls.items() if options.only in name}
            return {name: seconds(functools.partial(_rendered, call), repeats=2) for name, call in chosen.items()}

        before = times(small)
        for dimension, size in small.items():
            for name, after in times(small | {dimension: 10 * size}).items():
                yield Row(
                    f"Time for ten times the {dimension}",
                    name,
                    after / before[name],
                    f"{before[name]:.3g} s to {after:.3g} s",
                )


def first_compile(options: Options) -> Iterator[Row]:
    """The first fit of each kind with an empty cache, less the second."""
    data, stan = simulated(200), {"engine": "stan", "seed": 1}
    fits = {
        "Gaussian": lambda: be.stan_glm("y ~ x0", data, **stan),
        "logistic": lambda: be.stan_glm("hit ~ x0", data, "binomial", **stan),
        "hierarchical": lambda: be.stan_glmer("y ~ x0 + (1 | g)", data, **stan),
        "weekday": lambda: be.fit_weekday(data, "y", "date", **stan),
    }
    for name, fit in fits.items():
        if options.only in name:
            with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, BAYEVAL_CACHE=folder):
                first, second = timeit.repeat(fit, number=1, repeat=2)
            yield Row("Seconds for the first compile", name, first - second, "")
