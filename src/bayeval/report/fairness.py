"""How fair is the model? Its error and coverage in each group."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayeval.evaluation.scored import group_positions
from bayeval.evaluation.scoring import score_group
from bayeval.evaluation.summaries import accuracy_rates, confusion_counts
from bayeval.fitting.named_draws import label_text
from bayeval.report.evidence import Evidence
from bayeval.report.findings import FAIR, Check, Finding, Test
from bayeval.report.wrongness import two_sided
from bayeval.support.display import number_text

UNTESTED = Finding(
    FAIR,
    "groups",
    "note",
    "No groups were compared.",
    "Pass by= with the groups that the results could affect differently.",
)


def group_table(evidence: Evidence, by: Any, cutoff: float) -> pd.DataFrame:
    """A row a group: its size, then each measure followed by its standard error."""
    judged = evidence.judged
    labels, groups = judged.split(by)
    wanted = ("bias", "brier") if judged.observed.binary else ("bias", "crps", "coverage_50", "coverage_95")
    rows = []
    for positions, columns in groups:
        scores = score_group(replace(judged, in_sample=None), positions, columns)
        row: dict[str, float] = {"rows": len(positions)}
        for name in wanted:
            row[name], row[f"{name}_se"], expected = scores[name]
            if name.startswith("coverage"):
                row[f"{name}_expected"] = expected
        if judged.observed.binary:
            counts = confusion_counts(columns, cutoff)
            cases = (*counts.sum(axis=1)[::-1], counts.sum())
            for (name, rate), size in zip(accuracy_rates(counts).items(), cases, strict=True):
                row |= {name: rate, f"{name}_se": np.sqrt(rate * (1 - rate) / max(size, 1))}
        rows.append(row)
    return pd.DataFrame(rows, labels)


def group_checks(evidence: Evidence, by: Any, table: pd.DataFrame) -> Iterator[Check]:
    codes, labels = evidence.judged.used.groups(by, "by")
    column = ", ".join(map(str, labels.names))
    z, binary = evidence.residuals, evidence.judged.observed.binary
    spread = max(float(np.sqrt(np.mean(z**2))), 1.0)  # so that too much spread everywhere is not blamed on groups
    biases, coverages = [], []
    for label, rows, (_, group) in zip(labels, group_positions(codes), table.iterrows(), strict=True):
        name = f"{column} = {label_text(label)}"
        p_value = _binary_bias(evidence, rows) if binary else two_sided(z[rows].sum() / np.sqrt(len(rows)) / spread)
        if not binary and z[rows].sum() * group["bias"] > 0:  # most rows lean one way, and a few large errors the other
            p_value = 1.0
        se = f"se {number_text(group['bias_se'])}, " if len(rows) > 1 else ""
        direction = "over" if group["bias"] > 0 else "under"
        problem = (
            f"{name} is {direction}-predicted, "
            f"by {number_text(abs(group['bias']))} on average ({se}{len(rows):,} rows)."
        )
        biases.append(
            Test(p_value * len(labels), problem, f"Add {column} to the model, or whatever sets its groups apart.")
        )
        if not binary:
            misses = int((np.abs(evidence.pit[rows] - 0.5) > 0.475).sum())
            problem = (
                f"For {name} the 95% intervals hold only {group['coverage_95']:.1%} of outcomes, "
                f"against {group['coverage_95_expected']:.1%} expected."
            )
            too_many = special.bdtrc(misses - 1, len(rows), 0.05)
            coverages.append(
                Test(
                    too_many * len(labels),
                    problem,
                    "Do not rely on the intervals for this group until the model allows for it.",
                )
            )
    largest = number_text(table["bias"].abs().max())
    yield Check(
        FAIR,
        "group bias",
        biases,
        f"No group of {column} is clearly predicted too high or too low (the largest mean error is {largest}).",
    )
    if coverages:
        lowest = table["coverage_95"].min()
        yield Check(
            FAIR,
            "group coverage",
            coverages,
            f"No group's 95% intervals clearly hold too few outcomes (the lowest share is {lowest:.1%}).",
        )


def _binary_bias(evidence: Evidence, rows: Any) -> float:
    """The successes against their expected number. The binomial's tails are wider than those of unequal chances."""
    columns = evidence.judged.columns
    successes, chance = int(columns["y"][rows].sum()), float(columns["mean"][rows].mean())
    variance = float((columns["sd"][rows] ** 2).sum())
    if variance >= 10:
        return two_sided((successes - chance * len(rows)) / np.sqrt(variance))
    return 2 * min(special.bdtr(successes, len(rows), chance), special.bdtrc(successes - 1, len(rows), chance))
