"""The weekly pattern of a daily series under flat priors, empirical priors and least squares; then a forecast.

Without arguments it runs on simulated milk sales that have the statistics of a published study.
"""

import argparse
import csv
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot

import bayeval as be


def simulated_milk_sales() -> pd.DataFrame:
    """1277 simulated days from a Wednesday, with exactly the study's day means and residual RMSE."""
    means = np.array([7635.17, 7295.26, 6983.79, 6470.02, 5789.92, 5820.88, 8866.10])
    dates = pd.date_range("2020-01-01", periods=1277)
    noise = pd.Series(np.random.default_rng(1277).normal(size=len(dates)))
    noise -= noise.groupby(dates.day_of_week).transform("mean")
    return pd.DataFrame({"date": dates, "sales": means[dates.day_of_week] + 1117.01 * noise / noise.std(ddof=0)})


def run_study(data: pd.DataFrame, y: str, day: str, output: Path) -> None:
    empirical = be.fit_weekday(data, y, day, seed=1)
    models = {"empirical": empirical}
    try:
        with warnings.catch_warnings(action="ignore", category=be.BayevalWarning):  # its printout says the same
            models["flat"] = be.update(empirical, prior="flat")
    except be.EngineError as error:
        print(f"Leaving out the flat model. {error}\n")
    twins = {name: be.least_squares(fit) for name, fit in models.items()}
    everything = models | {"least squares": twins.get("flat", twins["empirical"])}

    print(*models.values(), sep="\n\n")
    tables = {
        "Estimates side by side": be.tidy(everything).drop(columns=["conf_low", "conf_high"], level=1),
        "Each day's mean": pd.DataFrame({name: be.weekday_means(model).estimate for name, model in everything.items()}),
        "Goodness of fit": be.goodness_of_fit(everything),
    }
    for title, table in tables.items():
        print(f"\n{title}\n{table.to_string(float_format='{:.6g}'.format)}")

    output.mkdir(parents=True, exist_ok=True)

    def save(name: str, panels: object) -> None:
        np.ravel(panels)[0].figure.savefig(output / f"{name}.png", dpi=120)
        pyplot.close("all")

    save("outcome", be.plot_outcome(empirical))
    save("profile", be.plot_weekday_profile(everything))
    save("fitted_pair", be.plot_fitted_pair(dict(list(everything.items())[:2])))
    for name, fit in models.items():
        save(f"{name}_observed_predicted", be.plot_observed_predicted(fit))
        save(f"{name}_density_check", be.pp_check(fit))
        save(f"{name}_ecdf_check", be.pp_check(fit, "ecdf_overlay"))
        save(f"{name}_trace", be.mcmc_trace(fit))
        save(f"{name}_chain_densities", be.mcmc_dens_overlay(fit, reference=twins[name]))
        save(f"{name}_chain_violins", be.mcmc_violin(fit, reference=twins[name]))

    quoted = "`" + day.replace("`", "``") + "`"  # so that any name can stand in a formula
    try:
        drifting = be.update(empirical, f". ~ . + rw({quoted}) + ar({quoted})")
    except be.BayevalError as error:
        print(f"\nLeaving out the forecast. {error}")
    else:
        print(f"\nThe total of the next 28 days, from {drifting.formula}")
        print(be.forecast(drifting, 28, total=True).to_string(float_format="{:.6g}".format))
        save("components", be.plot_components(drifting))
        save("forecast", be.plot_forecast(drifting, 28))
    print(f"\nFigures are in {output}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", default="milk", help="milk (simulated), bikeshare, or a CSV file")
    parser.add_argument("--y", help="the outcome's column: sales, or rides for bikeshare")
    parser.add_argument("--day", default="date", help="the column of dates or weekday names")
    parser.add_argument("--output", default="output/weekday", type=Path, help="the folder for figures")
    parser.add_argument("--encoding", default="utf-8-sig", help="of the file, such as cp1252 or utf-16")
    parser.add_argument("--decimal", default=".", help="the file's decimal mark")
    arguments = parser.parse_args()
    source = arguments.source
    reading = {"encoding": arguments.encoding, "decimal": arguments.decimal, "skipinitialspace": True}
    try:
        built_in = {"milk": simulated_milk_sales, "bikeshare": be.datasets.bikeshare}
        series = built_in[source]() if source in built_in else pd.read_csv(source, sep=None, engine="python", **reading)
        print("Simulated milk sales" if source == "milk" else source, end="\n\n")
        run_study(
            series, arguments.y or ("rides" if source == "bikeshare" else "sales"), arguments.day, arguments.output
        )
    except UnicodeDecodeError as error:
        sys.exit(f"{source}: {error}. Give the file's encoding, as in --encoding cp1252 or --encoding utf-16.")
    except (OSError, ValueError, LookupError, csv.Error) as error:
        sys.exit(f"{source}: {error}")
