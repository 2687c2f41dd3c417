"""How accurate is the model? Its scores in and out of sample, beside a baseline."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayeval.evaluation.dependence import Independent
from bayeval.evaluation.scored import ScoredRows
from bayeval.evaluation.scoring import score_table
from bayeval.evaluation.summaries import accuracy_rates, confusion_counts, summarise_predictions
from bayeval.evaluation.tail_densities import tail_troubles
from bayeval.report import thresholds
from bayeval.report.evidence import Evidence
from bayeval.report.findings import ACCURATE, Finding
from bayeval.report.wording import rounded
from bayeval.support.errors import counted

_MEANINGS = {
    "mae": "typical error (median)",
    "mae_scaled": "typical error over the predictive MAD; near 1 if the spread is right",
    "sensitivity": "share of successes classed rightly",
    "specificity": "share of failures classed rightly",
    "overall_accuracy": "share of all rows classed rightly",
    "crps": "error of the whole predictive distribution; lower is better",
    "log_score": "mean log predictive density; higher is better",
    "bias": "mean of prediction minus outcome",
    "r2": "1 - squared error over the outcome's variance",
    "brier": "mean squared error of the probability; lower is better",
    "auc": "chance that a success is ranked above a failure",
}
_INTERVAL_MEANINGS = {"width": "mean width of the {}% interval", "coverage": "share of outcomes in their {}% interval"}
_CLEAR_GAIN = 2.0  # standard errors
_CLEAR_GAIN_IF_DEPENDENT = 2.5  # their own estimate then rests on as few as ten folds or groups


def meaning(measure: str) -> str:
    kind, _, percent = measure.partition("_")
    return _MEANINGS.get(measure) or _INTERVAL_MEANINGS[kind].format(percent)


def accuracy_table(evidence: Evidence, cutoff: float) -> pd.DataFrame:
    """A row a measure; for each way of scoring, its `estimate`, `se` and `expected`."""
    baseline = evidence.baseline.scored if evidence.baseline else None
    scored = {"in sample": evidence.in_sample, "out of sample": evidence.out_of_sample, "baseline": baseline}
    tables = {name: _measures(rows, cutoff) for name, rows in scored.items() if rows}
    if "baseline" in tables:  # it would rank rows only by the noise between folds
        tables["baseline"] = tables["baseline"].drop("auc", errors="ignore")
    return pd.concat(tables, axis=1).rename_axis("measure")


def _measures(scored: ScoredRows, cutoff: float) -> pd.DataFrame:
    scores = score_table(scored)
    if scored.observed.binary:
        summary = accuracy_rates(confusion_counts(scored.columns, scored.observed, cutoff), scored.observed)
        scores = scores[~scores.index.str.startswith(("width", "coverage", "crps"))]
    else:
        both = summarise_predictions(scored.columns, scored.intervals, stable=True)
        summary = {name: value for name, value in both.items() if not name.startswith("within")}  # that is coverage
    if scored.observed.ordinal:
        counts = confusion_counts(scored.columns, scored.observed, cutoff)
        summary = {
            "overall_accuracy": accuracy_rates(counts, scored.observed)["overall_accuracy"],
            "mae": summary["mae"],
        }
    return pd.concat([pd.Series(summary).to_frame("estimate"), scores])


def accuracy_findings(evidence: Evidence, table: pd.DataFrame, cutoff: float) -> Iterator[Finding]:
    yield _error(evidence, table, cutoff)
    for statement in tail_troubles(evidence.judged.used.index, evidence.judged.unreliable):
        yield Finding(ACCURATE, "log score", "note", statement, "No other measure depends on it.")
    if evidence.folds_flatter:
        statement = "Errors run in streaks, so these folds let each of the rows be predicted from its own future."
        yield Finding(ACCURATE, "folds", "note", statement, "Judge it with cv_rolling.")
    yield _against_baseline(evidence)


def _typical_miss(rows: ScoredRows, median_error: float) -> str:
    """Where most rows are 0 and are predicted so, the median error is 0, which says nothing of the others."""
    errors = np.abs(rows.y - rows.columns["median"])
    if median_error or not errors.any():
        return f"typically misses by {_two_digits(median_error)}"
    others = _two_digits(float(np.median(errors[errors > 0])))
    return f"is exactly right for {np.mean(errors == 0):.0%} of rows, and typically misses the others by {others}"


def _error(evidence: Evidence, table: pd.DataFrame, cutoff: float) -> Finding:
    judged = table["out of sample" if evidence.out_of_sample else "in sample"]["estimate"]
    place = f"Out of sample ({evidence.method})" if evidence.out_of_sample else "On the rows that it was fitted to"
    if evidence.judged.observed.binary:
        rates = judged[["sensitivity", "specificity"]].set_axis(["successes", "failures"]).dropna()
        parts = [f"{rate:.0%} of {kind}" for kind, rate in rates.items()]
        statement = (
            f"{place}, a cutoff of {cutoff:g} classes {judged['overall_accuracy']:.0%} of rows rightly: "
            f"{' and '.join(parts)}."
        )
        advice = "Move the cutoff if one kind of mistake costs more than the other."
    elif evidence.judged.observed.ordinal:
        statement = (
            f"{place}, the likeliest class of {evidence.judged.label} is the right one for "
            f"{judged['overall_accuracy']:.0%} of rows."
        )
        advice = "In the table, errors and widths count classes."
    else:
        outer = list(evidence.judged.intervals.by_name)[-1]
        statement = (
            f"{place}, a prediction of {evidence.judged.label} {_typical_miss(evidence.judged, judged['mae'])}. "
            f"Its {outer}% intervals are on average {_two_digits(judged[f'width_{outer}'])} wide, "
            f"and hold {judged[f'coverage_{outer}']:.0%} of outcomes."
        )
        advice = "Decide whether that is close enough for its use."
    if (horizons := evidence.judged.horizons) is not None:
        advice += (
            f" These predictions look up to {counted(int(horizons.max()), 'period')} ahead; cv_rolling takes others."
        )
    return Finding(ACCURATE, "error", "note", statement, advice)


def _two_digits(value: float) -> str:
    return rounded(value, value).removesuffix(".0")


def _against_baseline(evidence: Evidence) -> Finding:
    baseline, judged = evidence.baseline, evidence.judged
    if baseline is None and evidence.out_of_sample:
        statement = "The cross-validation of a function has no baseline."
        return Finding(ACCURATE, "baseline", "note", statement, "Compare it with a rival by scores({...}).")
    if baseline is None:
        statement = (
            "A model fitted elsewhere cannot be refitted here, so these figures flatter it and have no baseline."
        )
        return Finding(ACCURATE, "baseline", "note", statement, "Use loo, or cv_kfold with a function that refits it.")
    errors, theirs = judged.columns["crps"], baseline.scored.columns["crps"]
    if not (np.isfinite(errors).all() and np.isfinite(theirs).all() and theirs.any()):
        statement = f"The model's error (CRPS) cannot be compared with that of {baseline.name}."
        return Finding(ACCURATE, "baseline", "note", statement, "Compare their typical errors in the table.")
    gain, se = np.divide(judged.dependence.total(theirs - errors), theirs.sum())
    score = "Brier score" if judged.observed.binary else "CRPS"
    numbers = f"its error ({score}) is {_percent(abs(gain))} {'lower' if gain > 0 else 'higher'}"
    numbers += f" (se {_percent(se)})" if se > 0 else ""
    clear = (_CLEAR_GAIN if judged.dependence == Independent() else _CLEAR_GAIN_IF_DEPENDENT) * se
    if gain > clear and gain > thresholds.GAIN:
        statement = f"The model beats {baseline.name}: {numbers}."
        return Finding(ACCURATE, "baseline", "ok", statement, "Compare it with rivals by loo_compare.")
    verdict = "worse than" if gain < -clear else "hardly better than" if gain > clear else "not clearly better than"
    statement = f"The model is {verdict} {baseline.name}: {numbers}."
    return Finding(ACCURATE, "baseline", "note", statement, "Look for better predictors, or use the baseline.")


def _percent(share: float) -> str:
    return f"{share:.{int(share < 0.095)}%}"
