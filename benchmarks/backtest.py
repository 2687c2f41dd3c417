"""The accuracy of forecasts 28 days ahead, beside Prophet, ETS, ARIMA and the seasonal naive method."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from contestants import Options, run_peer
from daily_series import HORIZON, as_frame, has_season, origins
from jobs import Row

import bayeval as be

PEERS = ("Prophet", "ETS", "ARIMA", "seasonal naive")


def our_paths(data: pd.DataFrame, origin: int) -> np.ndarray:
    formula = f"y ~ weekday(date) + {'season(date) + ' * has_season(origin)}rw(date) + ar(date)"
    fit = be.stan_glm(formula, data[:origin], seed=1)
    return be.posterior_predict(fit, data[origin : origin + HORIZON], seed=1)


def peer_paths(peer: str, name: str, data: pd.DataFrame, options: Options) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(csv := Path(folder) / "data.csv", index=False)
        windows = [(origin, has_season(origin)) for origin in origins(len(data))]
        job = {"task": "backtest", "case": name, "formula": peer, "iter": None, "cores": None}
        runs = run_peer("forecasters", job | {"csv": str(csv), "horizon": HORIZON, "windows": windows}, options).runs
    return [np.array(result["paths"]) for result in runs]


def accuracy(data: pd.DataFrame, paths: list[np.ndarray]) -> dict[str, float]:
    """The CRPS of days, and how many days and totals the 95% intervals hold."""
    truths = [data.y.to_numpy()[origin : origin + HORIZON] for origin in origins(len(data))]
    days = be.scores(y=np.concatenate(truths), yrep=np.hstack(paths)).estimate
    totals = be.scores(y=np.sum(truths, axis=1), yrep=np.sum(paths, axis=2).T).estimate
    return {"crps": days.crps, "days": days.coverage_95, "totals": totals.coverage_95, "origins": len(truths)}


def backtest(work: str, series: dict[str, Callable[[], pd.Series]], options: Options) -> Iterator[Row]:
    found = {}
    for name in (name for name in series if options.only.lower() in name.lower()):
        data = as_frame(series[name]())
        paths = {"bayeval": [our_paths(data, origin) for origin in origins(len(data))]}
        paths |= {peer: peer_paths(peer, name, data, options) for peer in PEERS}
        found |= {(method, name): accuracy(data, draws) for method, draws in paths.items()}
        crps = {method: found[method, name]["crps"] for method in paths}
        figures = ", ".join(f"{method} {value:.4g}" for method, value in crps.items())
        yield Row(f"{work}: CRPS over the best peer's", name, crps["bayeval"] / min(map(crps.get, PEERS)), figures)
    if found:
        print(summary(pd.DataFrame(found).T).to_string(float_format="{:.3f}".format))


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """A row a method. CRPS is the geometric mean over the series, as a multiple of ours."""
    log_crps = np.log(table.crps).groupby(level=0, sort=False).mean()
    held = table[["days", "totals"]].mul(table.origins, axis=0).groupby(level=0, sort=False).sum()
    shares = held.div(table.origins.groupby(level=0).sum(), axis=0).add_suffix(" within 95%")
    return pd.concat([np.exp(log_crps - log_crps["bayeval"]), shares], axis=1)
