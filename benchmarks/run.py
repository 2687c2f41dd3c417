"""Time bayeval beside its peers and at scale, and print the table of docs/performance.md."""

import argparse

import at_scale
import pandas as pd
import side_by_side

PARTS = {
    "chapter": side_by_side.chapter,
    "cv": side_by_side.cross_validation,
    "discrete": side_by_side.discrete,
    "hierarchical": side_by_side.hierarchical,
    "large": at_scale.large,
    "growth": at_scale.growth,
    "compile": at_scale.first_compile,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
parts = parser.parse_args().parts or list(PARTS)
if unknown := set(parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")

rows = []
for part in parts:
    for work, case, value, figures in PARTS[part]():
        print(f"{work:52} {case:34} {value:7.2f}  {figures}", flush=True)
        is_speed_up = part in ("chapter", "cv", "discrete", "hierarchical")
        rows.append({"work": work, "case": case, "value": value, "badness": -value if is_speed_up else value})

print("\n| Work | Median | Worst | Worst case |\n| --- | --- | --- | --- |")
for work, table in pd.DataFrame(rows).groupby("work", sort=False):
    worst = table.loc[table.badness.idxmax()]
    print(f"| {work} | {table.value.median():.3g} | {worst.value:.3g} | {worst.case} |")
