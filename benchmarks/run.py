"""Time bayeval beside its peers and at scale, and print the table of docs/performance.md."""

import argparse
from functools import partial

import at_scale
import cases
import daily_series
import families
import pandas as pd
import sweep
from backtest import backtest
from contestants import Options
from point_estimates import beside
from side_by_side import chapter, cross_validation, effective_draws
from time_terms import beside_sarimax, by_family

PARTS = {
    "chapter": chapter,
    "cv": partial(cross_validation, "10-fold cross-validation", cases.CROSS_VALIDATION),
    "discrete": partial(effective_draws, "Discrete", cases.DISCRETE),
    "families-continuous": partial(families.effective_draws, families.CONTINUOUS),
    "families-classes": partial(families.effective_draws, families.CLASSES),
    "families-zeros": partial(families.effective_draws, families.WITH_ZEROS),
    "groups-gaussian": partial(effective_draws, "Gaussian hierarchical", cases.GAUSSIAN_GROUPS),
    "groups-other": partial(effective_draws, "Other hierarchical", cases.OTHER_GROUPS),
    "groups-untuned": partial(effective_draws, "Untuned hierarchical", cases.UNTUNED_GROUPS),
    "cv-gaussian": partial(cross_validation, "Gaussian hierarchical, 10 folds", cases.GAUSSIAN_GROUPS),
    "cv-other": partial(cross_validation, "Other hierarchical, 10 folds", cases.OTHER_GROUPS),
    "cv-untuned": partial(cross_validation, "Untuned hierarchical, 10 folds", cases.UNTUNED_GROUPS),
    "lme4-logistic": partial(beside, "lme4", "Large logistic hierarchical", cases.LOGISTIC_BESIDE_LME4),
    "lme4-gaussian": partial(beside, "lme4", "Large Gaussian hierarchical", cases.GAUSSIAN_BESIDE_LME4),
    "statsmodels": partial(beside, "statsmodels", "Wide logistic", cases.BESIDE_STATSMODELS),
    "time": beside_sarimax,
    "time-families": by_family,
    "backtest": partial(backtest, "Forecasts", daily_series.REPORTED),
    "backtest-tuning": partial(backtest, "Forecasts of the tuning series", daily_series.TUNING),
    "large": at_scale.large,
    "summaries": sweep.beside_gaussian,
    "evaluate": sweep.evaluate_over_its_folds,
    "growth": sweep.growth,
    "compile": at_scale.first_compile,
}
# These take hours, so they run only when they are named.
SWEEPS = {f"sweep-{name}": partial(sweep.every_call, size) for name, size in sweep.SIZES.items()}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS | SWEEPS)}; by default all but sweeps")
parser.add_argument("--only", default="", metavar="TEXT", help="run the cases whose name has this in it")
parser.add_argument("--reuse-peers", action="store_true", help="take the peers' figures from their last run here")
arguments = parser.parse_args()
parts = arguments.parts or list(PARTS)
if unknown := set(parts) - set(PARTS | SWEEPS):
    parser.error(f"no such part: {', '.join(unknown)}")

rows = []
for part in parts:
    for row in (PARTS | SWEEPS)[part](Options(arguments.only, arguments.reuse_peers)):
        print(f"{row.work:56} {row.case:34} {row.value:7.2f}  {row.figures}", flush=True)
        rows.append(row)
if not rows:
    parser.error(f"no case of these parts has {arguments.only!r} in its name")

print("\n| Work | Cases | Median | Worst | Worst case |\n| --- | --- | --- | --- | --- |")
for work, table in pd.DataFrame(rows).groupby("work", sort=False):
    worst = table.sort_values("value", ascending=bool(table.higher_is_better.all())).iloc[0]
    print(f"| {work} | {table.value.count()} | {table.value.median():.3g} | {worst.value:.3g} | {worst.case} |")
