"""The rows of the table that set a whole posterior with time terms beside the point estimate of statsmodels' SARIMAX.

The series are simulated. Times are seconds of CPU on one core, after a first small fit has done the importing.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from contestants import Options
from jobs import Row

ONE = "y ~ weekday(date) + season(date) + rw(date) + ar(date)"
MANY = "y ~ weekday(date) + season(date) + rw(date | store) + ar(date | store)"


def simulated_stores(stores: int, days: int) -> pd.DataFrame:
    from scipy.signal import lfilter

    rng, dates = np.random.default_rng(0), pd.date_range("2021-01-01", periods=days)
    steps, shocks, noise = rng.normal(size=(3, stores, days))
    calendar = (dates.weekday.to_numpy() > 4) + 2 * np.sin(2 * np.pi * np.arange(days) / 365.25)
    y = rng.normal(10, 2, (stores, 1)) + calendar + 0.1 * steps.cumsum(axis=1) + lfilter([0.8], [1, -0.6], shocks)
    store = np.repeat(np.arange(stores), days)
    return pd.DataFrame({"store": store, "date": np.tile(dates, stores), "y": (y + 0.7 * noise).ravel()})


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def beside_sarimax(options: Options) -> Iterator[Row]:
    from statsmodels.tsa.statespace.sarimax import SARIMAX
    from threadpoolctl import threadpool_limits

    import bayeval as be

    one = simulated_stores(1, 3 * 365)
    columns = be.stan_glm(ONE, one, prior_PD=True, seed=1).model.rows.x[:, 1:]
    be.stan_glm("y ~ rw(date)", one[:50], seed=1)
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        theirs = _timed(lambda: SARIMAX(one.y.to_numpy(), columns, order=(1, 1, 1)).fit(disp=False))[0]
    cases = [("three years of days", ONE, one, 1), ("100 series of a year", MANY, simulated_stores(100, 365), 20)]
    for name, formula, data, allowed in cases:
        if options.only in name:
            seconds, fit = _timed(lambda: be.stan_glm(formula, data, seed=1, cores=1))  # noqa: B023
            figures = f"ours {seconds:.3g} s (ESS {fit.posterior.health.ess:,.0f}), SARIMAX {theirs:.3g} s"
            yield Row(f"Time terms, time over {allowed} SARIMAX fits", name, seconds / (allowed * theirs), figures)
