"""Simulated paths from each origin of a daily series, by Prophet, ETS, ARIMA or the seasonal naive method."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from prophet import Prophet
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

PATHS = 1000
job = json.loads(Path(sys.argv[1]).read_text())
data, horizon, rng = pd.read_csv(job["csv"], parse_dates=["date"]), job["horizon"], np.random.default_rng(0)


def prophet(y, dates, season):
    model = Prophet(yearly_seasonality=season, weekly_seasonality=True, uncertainty_samples=PATHS)
    model.fit(pd.DataFrame({"ds": dates[: len(y)], "y": y}))
    return model.predictive_samples(pd.DataFrame({"ds": dates[len(y) :]}))["yhat"].T


def ets(y, dates, season):
    """Additive, with a weekly season, and a damped trend or none by AICc."""
    trends = ({}, {"trend": "add", "damped_trend": True})
    fits = [ETSModel(y, seasonal="add", seasonal_periods=7, **trend).fit(disp=False) for trend in trends]
    best = min(fits, key=lambda fit: fit.aicc)
    return best.simulate(horizon, anchor="end", repetitions=PATHS, rng=rng).to_numpy().T


def arima(y, dates, season):
    """A regression on our calendar columns, with ARIMA(p, 1, 1) errors for the p up to 2 that has the best AICc."""
    angles = 2 * np.pi / 365.25 * np.outer(np.arange(len(dates)), np.arange(1, 11 if season else 1))
    x = np.column_stack([np.eye(7)[dates.dt.day_of_week][:, 1:], np.sin(angles), np.cos(angles)])
    fits = [ARIMA(y, x[: len(y)], order=(p, 1, 1)).fit(gls=True) for p in range(3)]
    best = min(fits, key=lambda fit: fit.aicc)
    return best.simulate(horizon, anchor="end", repetitions=PATHS, exog=x[len(y) :], rng=rng).to_numpy().T


def seasonal_naive(y, dates, season):
    """Each weekday is a random walk."""
    steps = rng.normal(0, np.sqrt(np.mean(y.diff(7) ** 2)), (PATHS, horizon // 7, 7))
    return (y.to_numpy()[-7:] + steps.cumsum(axis=1)).reshape(PATHS, horizon)


def paths(origin, season):
    y = data.y[:origin]
    method = {"Prophet": prophet, "ETS": ets, "ARIMA": arima, "seasonal naive": seasonal_naive}[job["formula"]]
    found = method(y / y.std(), data.date[: origin + horizon], season)  # the optimisers prefer a unit scale
    return {"paths": (found * y.std()).round(2).tolist()}


warnings.simplefilter("ignore")
np.random.seed(0)  # noqa: NPY002  Prophet draws from the global stream
Path(sys.argv[2]).write_text(json.dumps([paths(*window) for window in job["windows"]]))
