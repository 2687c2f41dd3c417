"""Whether simulated data has the real data's mean, zeros and range."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bayeval.model.families.zeros import WithZeros
from bayeval.report import thresholds
from bayeval.report.evidence import Evidence
from bayeval.report.findings import WRONG, Check, Fault, Test
from bayeval.report.residuals import Totals, log_scale
from bayeval.report.significance import Reference, tail_chance
from bayeval.report.wording import rounded
from bayeval.support.arrays import Floats

_SD_OF_A_ROOT = 0.5  # of a small count
_MANY = 20  # so that a count is about normal
_LEAST_SD_OF_A_COUNT = 1.0


def outcome_checks(evidence: Evidence, reference: Reference) -> Iterator[Check]:
    totals, fit = evidence.totals, evidence.fit
    if not evidence.residuals.are_fitted:
        yield _shift(evidence, reference)
    if totals is None or totals.y.min() < 0 or (fit and fit.model.family.support.has_classes):
        return
    is_discrete = bool(evidence.described.observed.discrete)
    if evidence.residuals.are_fitted and not is_discrete and (totals.outcome > 0).all():
        yield _mean(totals)
    if is_discrete or (totals.y == 0).any():
        yield _zeros(evidence, totals)
    if totals.below_zero.any() or (totals.y.max() <= 1 and totals.above_one.any() and not is_discrete):
        yield _range(totals)


def _shift(evidence: Evidence, reference: Reference) -> Check:
    """A fit centres the errors of its own rows, but not those of new ones."""
    z, scored = evidence.residuals.values, evidence.described
    p_value = reference.p_value(lambda z: z.mean(axis=-1) * np.sqrt(z.shape[-1]), two_sided=True)
    error = np.std(scored.y) / np.sqrt(len(z))
    predicted, observed = (rounded(values.mean(), 10 * error) for values in (scored.mean, scored.y))
    numbers = f"the mean prediction is {predicted} and the mean outcome {observed}"
    statement = f"New rows are mostly predicted too {'low' if z.mean() > 0 else 'high'}: {numbers}."
    test = Test(p_value, abs(z.mean()) / thresholds.SHIFT, statement, Fault("shift"))
    return Check(WRONG, "bias", [test], f"New rows are not clearly predicted too high or too low: {numbers}.")


def _mean(totals: Totals) -> Check:
    """Errors that are centred on a log scale need not be in the data's units."""
    observed, simulated = np.log(totals.y.sum()), np.log(totals.outcome)
    gap = float(np.median(simulated) - observed)
    p_value = 2 * tail_chance(-np.sign(gap) * observed, -np.sign(gap) * simulated, 1e-12)
    mean = totals.y.mean()
    numbers = f"data simulated from it has a mean of {rounded(mean * np.exp(gap))}, and the real data {rounded(mean)}"
    statement = f"The model's averages are too {'high' if gap > 0 else 'low'}: {numbers}."
    test = Test(p_value, abs(gap) / np.log(thresholds.MEAN_RATIO), statement, Fault("mean"))
    return Check(WRONG, "bias", [test], f"The model's average shows no clear bias: {numbers}.")


def _excess(observed: int, simulated: Floats, sign: int, n_rows: int) -> float:
    """The p-value of a count that is too large or, with a `sign` of -1, too small."""
    least_sd = _SD_OF_A_ROOT * np.sqrt(max(1 - simulated.mean() / n_rows, 1e-6))
    return tail_chance(sign * np.sqrt(observed + 3 / 8), sign * np.sqrt(simulated + 3 / 8), least_sd)


def _fit_bends_to_zeros(evidence: Evidence, totals: Totals) -> bool:
    """A model of counts bends its mean and dispersion to many zeros, unless it has a parameter for them."""
    if evidence.fit and isinstance(evidence.fit.model.family, WithZeros):
        return False
    are_many = _MANY <= totals.zeros.mean() <= len(totals.y) - _MANY
    return bool(evidence.described.observed.discrete and evidence.residuals.are_fitted and are_many)


def simulated_zeros(evidence: Evidence, totals: Totals) -> Floats:
    """In each simulated data set; where the fit bends to them, as if it had the real data's mean and dispersion."""
    if not _fit_bends_to_zeros(evidence, totals):
        return totals.zeros
    matched = []
    for simulated, real in ((totals.outcome, totals.y.sum()), (totals.logs, log_scale(totals.y).sum())):
        if np.quantile(simulated, 0.02) < real < np.quantile(simulated, 0.98):
            matched.append((simulated - real) / simulated.std())
    if not matched:
        return totals.zeros
    gaps = np.column_stack(matched)
    return totals.zeros - gaps @ np.linalg.lstsq(gaps - gaps.mean(axis=0), totals.zeros)[0]


def _zeros(evidence: Evidence, totals: Totals) -> Check:
    is_discrete = bool(evidence.described.observed.discrete)
    n_rows, zeros, expected = len(totals.y), int((totals.y == 0).sum()), totals.zeros.mean()
    sign = -1 if zeros < expected and is_discrete else 1
    numbers = f"{zeros:,} of {n_rows:,} outcomes are 0, and the model expects {expected:,.0f}"
    statement = f"There are too {'many' if sign > 0 else 'few'} zeros: {numbers}."
    size = max(sign * (zeros - expected), 0) / n_rows / thresholds.SHARE_OF_ROWS
    fault = Fault("many zeros" if sign > 0 else "few zeros")
    if _fit_bends_to_zeros(evidence, totals):
        p_value = tail_chance(sign * zeros, sign * simulated_zeros(evidence, totals), _LEAST_SD_OF_A_COUNT)
    else:
        p_value = _excess(zeros, totals.zeros, sign, n_rows)
    sides = 2 if is_discrete else 1
    test = Test(p_value * sides, size, statement, fault)
    return Check(WRONG, "zeros", [test], f"The number of zeros shows no clear fault: {numbers}.")


def _range(totals: Totals) -> Check:
    outside, where, n_rows = totals.below_zero, "below 0", len(totals.y)
    if totals.y.max() <= 1:
        outside, where = outside + totals.above_one, "below 0 or above 1"
    share = outside.mean() / n_rows
    percent = "under 0.1%" if share < 0.001 else f"{share:.{int(share < 0.1)}%}"
    numbers = f"{percent} of simulated outcomes are {where}, and none of the {n_rows:,} real ones"
    statement = f"The model predicts values outside the outcome's range: {numbers}."
    test = Test(_excess(0, outside, -1, n_rows), share / thresholds.SHARE_OF_ROWS, statement, Fault("range"))
    return Check(WRONG, "range", [test], f"Predictions do not clearly leave the outcome's range: {numbers}.")
