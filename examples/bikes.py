"""Chapter 10 of Bayes Rules!: how well does temperature predict bike rides?"""

import argparse
import csv
import sys
from pathlib import Path

import pandas as pd

import bayeval as be


def evaluate_chapter(bikes: pd.DataFrame, engine: str, output: Path) -> None:
    fit = be.stan_glm(
        "rides ~ temp_feel",
        bikes,
        prior_intercept=be.normal(5000, 1000),
        prior=be.normal(100, 40),
        prior_aux=be.exponential(0.0008),
        chains=4,
        iter=10_000,
        seed=84735,
        engine=engine,
    )
    day = {"temp_feel": [75], "rides": [6228]}
    print(fit)
    print("\nA 75 °F day, against the 6228 rides of 2012-10-22")
    print(be.prediction_table(fit, day).round(2).to_string(index=False))
    print("\nAll days, in sample")
    print(be.prediction_summary(fit).round(3).to_string(index=False))
    print(f"\n{be.cv_kfold(fit, k=10)}")

    figures = {
        "one_simulated_data_set": be.pp_check(fit, nreps=1),
        "density_check": be.pp_check(fit, nreps=50),
        "one_day": be.plot_predictive(fit, day),
        "intervals": be.ppc_intervals(fit, x="temp_feel", prob=0.5, prob_outer=0.95),
    }
    output.mkdir(parents=True, exist_ok=True)
    for name, axes in figures.items():
        axes.figure.savefig(output / f"{name}.png", dpi=150)
    print(f"\nFigures are in {output}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "csv", nargs="?", help="a file with columns rides and temp_feel (°F); the shipped data by default"
    )
    parser.add_argument("--engine", default="auto", choices=["auto", "numpy", "stan"])
    parser.add_argument("--output", default="output/bikes", type=Path, help="the folder for figures")
    parser.add_argument("--encoding", default="utf-8-sig", help="of the file, such as cp1252 or utf-16")
    parser.add_argument("--decimal", default=".", help="the file's decimal mark")
    arguments = parser.parse_args()
    reading = {"encoding": arguments.encoding, "decimal": arguments.decimal, "skipinitialspace": True}
    try:
        bikes = (
            pd.read_csv(arguments.csv, sep=None, engine="python", **reading)
            if arguments.csv
            else be.datasets.bikeshare()
        )
        evaluate_chapter(bikes, arguments.engine, arguments.output)
    except UnicodeDecodeError as error:
        sys.exit(f"{arguments.csv}: {error}. Give the file's encoding, as in --encoding cp1252 or --encoding utf-16.")
    except (OSError, ValueError, LookupError, csv.Error) as error:
        sys.exit(f"{arguments.csv or 'error'}: {error}")
