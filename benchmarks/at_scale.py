"""Large inputs against NumPy's own cost, and the first compile. The data is simulated."""

import os
import tempfile
import timeit
import tracemalloc
from collections.abc import Callable, Iterator
from unittest import mock

import numpy as np
import pandas as pd
from contestants import Options
from jobs import Row

import bayeval as be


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

    data = simulated(1_000_000, predictors=20).drop(columns=["hit", "g", "date"])
    x = np.column_stack([np.ones(len(data)), data.drop(columns="y")])
    ours, floor = seconds(lambda: be.stan_glm("y ~ .", data)), seconds(lambda: np.linalg.lstsq(x, data.y))
    yield Row("Fit of 1,000,000 rows, over lstsq", "simulated", ours / floor, f"{ours:.2f} s, {floor:.2f} s")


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
