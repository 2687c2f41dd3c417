"""The cost of time terms on simulated series: beside the point estimate of statsmodels' SARIMAX, and by family."""

import statistics
import timeit
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from contestants import Options
from jobs import Row
from scipy.signal import lfilter
from simulated_models import FAMILIES, Size
from statsmodels.tsa.statespace.sarimax import SARIMAX
from threadpoolctl import threadpool_limits

import bayeval as be

ONE = "y ~ weekday(date) + season(date) + rw(date) + ar(date)"
MANY = "y ~ weekday(date) + season(date) + rw(date | store) + ar(date | store)"


def simulated_stores(stores: int, days: int) -> pd.DataFrame:
    rng, dates = np.random.default_rng(0), pd.date_range("2021-01-01", periods=days)
    steps, shocks, noise = rng.normal(size=(3, stores, days))
    calendar = (dates.weekday.to_numpy() > 4) + 2 * np.sin(2 * np.pi * np.arange(days) / 365.25)
    y = rng.normal(10, 2, (stores, 1)) + calendar + 0.1 * steps.cumsum(axis=1) + lfilter([0.8], [1, -0.6], shocks)
    store = np.repeat(np.arange(stores), days)
    return pd.DataFrame({"store": store, "date": np.tile(dates, stores), "y": (y + 0.7 * noise).ravel()})


def _seconds(work: Callable[[], object], repeats: int) -> list[float]:
    return timeit.repeat(work, number=1, repeat=repeats)


def beside_sarimax(options: Options) -> Iterator[Row]:
    """Our median run beside its best, with BLAS on one thread or on all."""
    one = simulated_stores(1, 3 * 365)
    columns = be.stan_glm(ONE, one, seed=1).model.rows.x[:, 1:]

    def sarimax(threads: int | None) -> float:
        with warnings.catch_warnings(action="ignore"), threadpool_limits(threads):
            return min(_seconds(lambda: SARIMAX(one.y.to_numpy(), columns, order=(1, 1, 1)).fit(disp=False), 3))

    cases = [("three years of days", ONE, one), ("100 series of a year", MANY, simulated_stores(100, 365))]
    for name, formula, data in cases:
        if options.only in name:
            theirs = min(sarimax(1), sarimax(None))
            ours = statistics.median(_seconds(partial(be.stan_glm, formula, data), 3))
            yield Row(f"Time terms, {name}, over SARIMAX", name, ours / theirs, f"{ours:.3g} s, {theirs:.3g} s")


def by_family(options: Options) -> Iterator[Row]:
    """A year of days in each family, with its usual link."""
    size, formula, seconds = Size(365), "y ~ x0 + x1 + rw(date) + ar(date)", {}
    gaussian, *others = (replace(model, formula=formula) for model in FAMILIES if model.name == model.family.name)
    for model in [gaussian, *(model for model in others if options.only in model.name)]:
        (seconds[model.name],) = _seconds(partial(model.fit, model.data(size), size), 1)
        ratio = seconds[model.name] / seconds[gaussian.name]
        yield Row("Time terms, over the Gaussian's time", model.name, ratio, f"{seconds[model.name]:.3g} s")
