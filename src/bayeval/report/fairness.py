"""How fair is the model? Its error and coverage in each group."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayeval.evaluation.scored import ScoredRows
from bayeval.evaluation.scoring import score_group
from bayeval.evaluation.summaries import accuracy_rates, confusion_counts
from bayeval.fitting.named_draws import label_text
from bayeval.report import thresholds
from bayeval.report.evidence import Evidence
from bayeval.report.findings import FAIR, Check, Fault, Finding, Test
from bayeval.report.significance import Partition, Reference, count_score
from bayeval.report.structure import columns_named
from bayeval.report.wording import rounded
from bayeval.support.arrays import Floats
from bayeval.support.errors import counted

UNTESTED = Finding(
    FAIR,
    "groups",
    "note",
    "No groups were compared.",
    "Pass by= with the groups that the results could affect differently.",
)

_OUTSIDE_95 = float(special.ndtri(0.975))


@dataclass(frozen=True)
class Groups:
    partition: Partition  # of the rows that the checks are of
    labels: pd.Index
    columns: tuple[str, ...]  # where a formula can name them
    table: pd.DataFrame  # a row a group: its size, then each measure followed by its standard error

    @classmethod
    def of(cls, evidence: Evidence, by: Any, cutoff: float) -> Groups:
        codes, labels = evidence.used.groups(by, "by")
        scored = evidence.described
        present = codes[scored.used.kept[evidence.used.kept]]
        table = _table(scored, present, cutoff)
        return cls(Partition(codes), labels, columns_named(evidence.used, by), table.set_axis(labels[table.index]))

    @property
    def name(self) -> str:
        return ", ".join(map(str, self.labels.names))


def largest_groups(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """Those rows of a `Groups.table`, in its order."""
    by_size = np.argsort(-table["rows"].to_numpy(), kind="stable")
    return table.iloc[np.sort(by_size[:most])]


def _table(scored: ScoredRows, codes: Any, cutoff: float) -> pd.DataFrame:
    numbers, groups = scored.split(codes)
    coverages = [f"coverage_{name}" for name in scored.intervals.by_name]
    wanted = ("bias", "brier") if scored.observed.binary else ("bias", "crps", *coverages)
    rows = []
    for positions, columns in groups:
        scores = score_group(scored, positions, columns)
        row: dict[str, float] = {"rows": len(positions)}
        for name in wanted:
            row[name], row[f"{name}_se"], expected = scores[name]
            if name in coverages:
                row[f"{name}_expected"] = expected
        if scored.observed.binary:
            counts = confusion_counts(columns, scored.observed, cutoff)
            cases = (*counts.sum(axis=1)[::-1], counts.sum())
            for (name, rate), size in zip(accuracy_rates(counts, scored.observed).items(), cases, strict=True):
                row |= {name: rate, f"{name}_se": np.sqrt(rate * (1 - rate) / max(size, 1))}
        rows.append(row)
    return pd.DataFrame(rows, numbers)


def group_checks(evidence: Evidence, groups: Groups, reference: Reference) -> Iterator[Check]:
    rows = groups.table.reindex(groups.labels).to_dict("records")
    names = [f"{groups.name} = {label_text(label)}" for label in groups.labels]
    yield _bias(evidence, groups, reference, names, rows)
    if not evidence.described.observed.binary:
        yield _coverage(evidence, groups, reference, names, rows)


def _bias(evidence: Evidence, groups: Groups, reference: Reference, names: list[str], rows: list[Any]) -> Check:
    partition, is_binary = groups.partition, evidence.described.observed.binary

    def scores(z: Floats) -> Floats:
        """Over the widest of three spreads, so that too much of it is not taken for bias."""
        within = partition.means(partition.within(z) ** 2)
        variance = 1.0 if is_binary else np.maximum(np.maximum(within, z.var(axis=-1, keepdims=True)), 1.0)
        return partition.sums(z) / np.sqrt(partition.sizes * variance)

    shifts = partition.means(evidence.residuals.values)
    p_values = reference.p_values(scores, two_sided=True, always=is_binary) * len(names)
    sizes = np.abs(shifts) / thresholds.SHIFT
    if is_binary:
        sizes = np.fmax(sizes, _odds_sizes(evidence, partition))
    tests = []
    for name, row, shift, p_value, size in zip(names, rows, shifts, p_values, sizes, strict=True):
        error = row["bias_se"]
        details = f"se {rounded(error, error)}, " if error > 0 else ""
        statement = (
            f"{name} is {'over' if row['bias'] > 0 else 'under'}-predicted, by {rounded(abs(row['bias']), error)} "
            f"on average ({details}{counted(int(np.nan_to_num(row['rows'])), 'row')})."
        )
        agrees = shift * row["bias"] < 0  # unless most rows lean one way, and a few large errors the other
        tests.append(Test(p_value if agrees else 1.0, size, statement, Fault("group bias", groups.columns)))
    bias = groups.table["bias"].abs().max()
    largest = rounded(bias, bias)
    all_clear = f"No group of {groups.name} is clearly predicted too high or too low (the largest bias is {largest})."
    return Check(FAIR, "group bias", tests, all_clear)


def _odds_sizes(evidence: Evidence, partition: Partition) -> Floats:
    """Of a rare outcome, whose errors are small even where its chance is twice what the model says."""
    scored = evidence.in_sample if evidence.set_aside and evidence.in_sample else evidence.described
    observed, predicted = (
        special.logit((partition.sums(values) + 0.5) / (partition.sizes + 1)) for values in (scored.y, scored.mean)
    )
    return np.abs(observed - predicted) / np.log(thresholds.ODDS_RATIO)


def _coverage(evidence: Evidence, groups: Groups, reference: Reference, names: list[str], rows: list[Any]) -> Check:
    partition, outer = groups.partition, list(evidence.described.intervals.by_name)[-1]

    def misses(z: Floats) -> Floats:
        return partition.sums((np.abs(z) > _OUTSIDE_95).astype(float))

    p_values = reference.p_values(lambda z: count_score(misses(z), partition.sizes, 0.05), two_sided=False)
    ratios = np.maximum(misses(evidence.residuals.values) / (0.05 * partition.sizes), 1.0)
    tests = []
    for name, row, p_value, ratio in zip(names, rows, p_values * len(names), ratios, strict=True):
        held, expected = row[f"coverage_{outer}"], row[f"coverage_{outer}_expected"]
        statement = (
            f"For {name} the {outer}% intervals hold only {held:.0%} of outcomes, against {expected:.0%} expected."
        )
        size = np.log(ratio) / np.log(thresholds.MISSES_RATIO)
        tests.append(
            Test(p_value if held < expected else 1.0, size, statement, Fault("group coverage", groups.columns))
        )
    lowest = groups.table[f"coverage_{outer}"].min()
    all_clear = f"No group's {outer}% intervals clearly hold too few outcomes (the lowest share is {lowest:.0%})."
    return Check(FAIR, "group coverage", tests, all_clear)
