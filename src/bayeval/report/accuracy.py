"""How accurate is the model? Its scores in and out of sample, beside a model with no predictors."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayeval.evaluation.scored import ScoredRows
from bayeval.evaluation.scoring import score_table
from bayeval.evaluation.summaries import accuracy_rates, confusion_counts, summarise_predictions
from bayeval.evaluation.tail_densities import tail_troubles
from bayeval.report.evidence import Evidence
from bayeval.report.findings import ACCURATE, Finding
from bayeval.support.display import number_text

MEANINGS = {
    "mae": "typical error (median)",
    "mae_scaled": "typical error over the predictive MAD; near 1 if the spread is right",
    "sensitivity": "share of successes classed rightly",
    "specificity": "share of failures classed rightly",
    "overall_accuracy": "share of all rows classed rightly",
    "crps": "error of the whole predictive distribution; lower is better",
    "log_score": "mean log predictive density; higher is better",
    "bias": "mean of prediction minus outcome",
    "width_50": "mean width of the 50% interval",
    "width_95": "mean width of the 95% interval",
    "coverage_50": "share of outcomes in their 50% interval",
    "coverage_95": "share of outcomes in their 95% interval",
    "r2": "share of the variation explained",
    "brier": "mean squared error of the probability; lower is better",
    "auc": "chance that a success is ranked above a failure",
}


def accuracy_table(evidence: Evidence, cutoff: float) -> pd.DataFrame:
    """A row a measure; for each way of scoring, its `estimate`, `se` and `expected`."""
    scored = {"in sample": evidence.in_sample, "out of sample": evidence.out_of_sample, "baseline": evidence.baseline}
    tables = {name: _measures(rows, cutoff) for name, rows in scored.items() if rows}
    if "baseline" in tables:  # it would rank rows only by the noise between folds
        tables["baseline"] = tables["baseline"].drop("auc", errors="ignore")
    return pd.concat(tables, axis=1).rename_axis("measure")


def _measures(scored: ScoredRows, cutoff: float) -> pd.DataFrame:
    scores = score_table(scored)
    if scored.observed.binary:
        summary = accuracy_rates(confusion_counts(scored.columns, cutoff))
        scores = scores[~scores.index.str.startswith(("width", "coverage", "crps"))]
    else:
        both = summarise_predictions(scored.columns, scored.intervals, stable=True)
        summary = {name: value for name, value in both.items() if not name.startswith("within")}  # that is coverage
    return pd.concat([pd.Series(summary).to_frame("estimate"), scores])


def accuracy_findings(evidence: Evidence, table: pd.DataFrame, cutoff: float) -> Iterator[Finding]:
    estimates, observed = table.xs("estimate", axis=1, level=1), evidence.judged.observed
    judged = estimates["out of sample" if evidence.out_of_sample else "in sample"]
    place = f"Out of sample ({evidence.method})" if evidence.out_of_sample else "On the rows that it was fitted to"
    if observed.binary:
        rates = judged[["sensitivity", "specificity"]].set_axis(["successes", "failures"]).dropna()
        parts = [f"{rate:.1%} of {kind}" for kind, rate in rates.items()]
        statement = (
            f"{place}, a cutoff of {cutoff:g} classes {judged['overall_accuracy']:.1%} of rows rightly: "
            f"{' and '.join(parts)}."
        )
        yield Finding(
            ACCURATE, "error", "note", statement, "Move the cutoff if one kind of mistake costs more than the other."
        )
    else:
        statement = (
            f"{place}, a prediction of {observed.label} typically misses by {number_text(judged['mae'])}, "
            f"and a 95% interval is on average {number_text(judged['width_95'])} wide."
        )
        yield Finding(ACCURATE, "error", "note", statement, "Decide whether that is close enough for its use.")
    for statement in tail_troubles(evidence.judged.used.index, evidence.judged.unreliable):
        yield Finding(ACCURATE, "log score", "note", statement, "No other measure depends on it.")
    if evidence.baseline is None:
        statement = (
            "A model fitted elsewhere cannot be refitted here, so these figures flatter it and have no baseline."
        )
        yield Finding(ACCURATE, "baseline", "note", statement, "Use loo, or cv_kfold with a function that refits it.")
        return
    model, baseline = evidence.judged.columns["crps"], evidence.baseline.columns["crps"]
    gain, se = np.divide(evidence.judged.dependence.total(baseline - model), baseline.sum())
    score = "Brier score" if observed.binary else "CRPS"
    numbers = f"its error ({score}) is {abs(gain):.1%} {'lower' if gain > 0 else 'higher'}" + (
        f" (se {se:.1%})" if se > 0 else ""
    )
    if gain > 2 * se:
        yield Finding(
            ACCURATE,
            "baseline",
            "ok",
            f"The model beats a baseline with no predictors: {numbers}.",
            "Compare it with rivals by loo_compare.",
        )
    else:
        verdict = "worse than" if gain < -2 * se else "not clearly better than"
        statement = f"The model is {verdict} a baseline with no predictors: {numbers}."
        yield Finding(ACCURATE, "baseline", "note", statement, "Look for better predictors, or use the baseline.")
