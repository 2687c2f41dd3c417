"""How wrong is the model? Tests of its assumptions, on quantile residuals."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import special, stats

from bayeval.evaluation.summaries import is_covered
from bayeval.fitting.fit import Fit
from bayeval.fitting.printout import all_clear
from bayeval.report.evidence import PREDICTION, Evidence
from bayeval.report.findings import WRONG, Check, Finding, Test
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import counted

FEWEST_ROWS = 20


def sampler_findings(evidence: Evidence) -> list[Finding]:
    troubles = [*evidence.model.troubles, *evidence.refit_troubles]
    if troubles:
        return [
            Finding(WRONG, "sampler", "problem", trouble, "Settle this before reading the rest.")
            for trouble in troubles
        ]
    if not isinstance(evidence.model, Fit):
        known = evidence.model.draws is not None
        statement = (
            "R-hat is at most 1.01 and the effective sample size is enough."
            if known
            else "No parameter draws came with the model."
        )
        return [
            Finding(
                WRONG,
                "sampler",
                "ok" if known else "note",
                statement,
                "Nothing to change." if known else "Check its sampler where it was fitted.",
            )
        ]
    return [Finding(WRONG, "sampler", "ok", all_clear(evidence.model), "Nothing to change.")]


def assumption_checks(evidence: Evidence) -> Iterator[Check]:
    if len(evidence.pit) < FEWEST_ROWS:
        return
    if not evidence.judged.observed.binary:  # a 0/1 outcome has no spread or shape apart from its mean
        yield from (_spread(evidence), _skew(evidence), _extremes(evidence))
        yield from _unequal_spread(evidence)
    yield from _curvature(evidence)
    if evidence.order is not None and evidence.periods.max() >= FEWEST_ROWS // 2:
        yield _autocorrelation(evidence, evidence.order.name)


def untested(evidence: Evidence) -> Iterator[Finding]:
    if evidence.set_aside:
        statement = f"{counted(evidence.set_aside, 'row')} could not be judged, since no training row shared a level."
        yield Finding(WRONG, "rare levels", "note", statement, "Merge rare levels, or make the factor a group term.")
    if len(evidence.pit) < FEWEST_ROWS:
        yield Finding(
            WRONG,
            "assumptions",
            "note",
            f"{len(evidence.pit)} rows are too few to test the assumptions; that takes {FEWEST_ROWS}.",
            "Judge them from the plots.",
        )
    elif evidence.order is None:
        yield Finding(
            WRONG,
            "autocorrelation",
            "note",
            "Whether errors run in streaks over time was not tested.",
            "If the rows have an order, pass it as order=.",
        )
    elif evidence.periods.max() < FEWEST_ROWS // 2:
        yield Finding(
            WRONG,
            "autocorrelation",
            "note",
            f"{evidence.periods.max() + 1} periods are too few to test for streaks.",
            "Judge that from the plot.",
        )


def two_sided(score: float) -> float:
    return float(2 * special.ndtr(-abs(score)))


def _is_counts(evidence: Evidence) -> bool:
    return bool(evidence.judged.observed.discrete)


def _spread(evidence: Evidence) -> Check:
    z, rows = evidence.residuals, evidence.judged.columns
    above = special.chdtrc(len(z), z @ z)
    ratio = np.sqrt(np.mean(z**2))
    numbers = (
        f"errors are {ratio:.2f} times the size that the model expects, and {is_covered(rows, '95').mean():.1%} of "
        f"outcomes fall in their 95% interval against {rows['expected_95'].mean():.1%} expected"
    )
    if ratio < 1:
        problem, remedy = (
            f"The model is less sure than it could be: {numbers}.",
            "Look for a few outliers that inflate the noise, or a prior that forces it up.",
        )
    elif _is_counts(evidence):
        problem, remedy = (
            f"The counts are overdispersed: {numbers}.",
            "Add a missing predictor or group term; in place of a Poisson, use family='neg_binomial_2'.",
        )
    else:
        problem, remedy = (
            f"The model is too sure of itself: {numbers}.",
            "Look for a missing predictor, a prior that forces the noise down, or new rows unlike the fitted ones.",
        )
    return Check(
        WRONG, "spread", [Test(2 * min(above, 1 - above), problem, remedy)], f"The spread is about right: {numbers}."
    )


def _skew(evidence: Evidence) -> Check:
    skew = stats.skew(evidence.residuals)
    side = "above" if skew > 0 else "below"
    problem = f"The errors are skewed (skewness {skew:.2f}, against 0): large misses fall mostly {side} the prediction."
    remedy = "Look for a missing predictor" + (
        "." if _is_counts(evidence) or skew < 0 else "; if the outcome is positive and untransformed, model log(y)."
    )
    return Check(
        WRONG,
        "skew",
        [Test(stats.skewtest(evidence.residuals).pvalue, problem, remedy)],
        f"The errors show no clear skew (skewness {skew:.2f}).",
    )


def _extremes(evidence: Evidence) -> Check:
    z = evidence.residuals
    kurtosis, outside = stats.kurtosis(z), int((np.abs(evidence.pit - 0.5) > 0.495).sum())
    numbers = (
        f"{outside:,} of {len(z):,} outcomes fall outside their 99% interval, against {len(z) / 100:.1f} expected "
        f"(excess kurtosis {kurtosis:.2f})"
    )
    by_shape, by_count = stats.kurtosistest(z).pvalue, special.bdtrc(outside - 1, len(z), 0.01)
    if kurtosis > 0 or by_count < by_shape:
        problem = f"{'The errors have heavy tails' if kurtosis > 0 else 'There are too many extremes'}: {numbers}."
        remedy = "Check the rows with the largest error_scaled in prediction_table for mistakes or a missing predictor."
    else:
        problem = f"The errors have lighter tails than the model assumes: {numbers}."
        remedy = "Look for a missing predictor that splits the rows into groups."
    test = Test(2 * min(by_shape, by_count), problem, remedy)
    return Check(WRONG, "extremes", [test], f"Extremes are about as common as the model expects: {numbers}.")


def _trend(x: Floats, values: Floats, *, line: bool = True) -> tuple[float, float]:
    """The p-value of a quadratic in `x`, or of its curve alone, and the share of variance that it explains."""
    standard = (x - x.mean()) / x.std()
    basis = np.vander(standard, 3)
    if not line:
        basis = np.column_stack([basis[:, 0] - standard * np.mean(standard**3), basis[:, 2]])
    solution, _, rank, _ = np.linalg.lstsq(basis, values)
    return _f_test(basis @ solution, values, int(rank))


def _differences(codes: Ints, values: Floats) -> tuple[float, float]:
    codes = np.unique(codes, return_inverse=True)[1]
    return _f_test((np.bincount(codes, values) / np.bincount(codes))[codes], values, int(codes.max()) + 1)


def _f_test(fitted: Floats, values: Floats, rank: int) -> tuple[float, float]:
    share, spare = min(float(fitted.var() / values.var()), 1 - 1e-12), len(values) - rank
    return (
        float(special.fdtrc(rank - 1, spare, share / (1 - share) * spare / (rank - 1))) if spare and rank > 1 else 1.0
    ), share


def _varying(evidence: Evidence, least: int) -> dict[str, Floats]:
    return {name: x for name, x in evidence.predictors.items() if len(np.unique(x)) >= least}


def _curvature(evidence: Evidence) -> Iterator[Check]:
    trends = {name: _trend(x, evidence.residuals, line=name != PREDICTION) for name, x in _varying(evidence, 3).items()}
    if trends:
        name = min(trends, key=lambda name: trends[name][0])
        p_value, share = trends[name]
        problem = (
            f"The model misses a curve: a quadratic in {name} explains {share:.1%} of the variation in its errors."
        )
        remedy = (
            "Try interactions, or transform the outcome."
            if name == PREDICTION
            else f"Try poly({name}, 2) or bs({name}, df=5), and compare with loo_compare."
        )
        clear = (
            f"The errors show no clear curve in any predictor (the clearest, in {name}, "
            f"explains {share:.1%} of their variation)."
        )
        yield Check(WRONG, "curvature", [Test(p_value * len(trends), problem, remedy)], clear)


def _unequal_spread(evidence: Evidence) -> Iterator[Check]:
    sizes = np.abs(evidence.residuals)
    even = np.sqrt(sizes)  # close to normal, which the F test assumes
    numeric = _varying(evidence, 2)
    p_values = {name: _trend(x, even)[0] for name, x in numeric.items()}
    p_values |= {name: _differences(codes, even)[0] for name, codes in evidence.factors.items()}
    if p_values:
        name = min(p_values, key=p_values.__getitem__)
        parts = (
            evidence.factors[name]
            if name in evidence.factors
            else np.searchsorted(np.quantile(numeric[name], [1 / 3, 2 / 3]), numeric[name])
        )
        counts = np.bincount(parts)
        typical = np.bincount(parts, sizes)[counts > 0] / counts[counts > 0]
        numbers = f"{typical.max() / typical.min():.1f} times as large in one part of {name} as in another"
        remedy = (
            "Add what explains it, or read the intervals as too narrow there."
            if _is_counts(evidence)
            else "Try log(y) or sqrt(y), or read the intervals as too narrow there."
        )
        problem = f"The variance is unequal: for what the model expects, errors are {numbers}."
        yield Check(
            WRONG,
            "unequal variance",
            [Test(p_values[name] * len(p_values), problem, remedy)],
            f"The errors show no clear change in size (they are {numbers}).",
        )


def _autocorrelation(evidence: Evidence, name: object) -> Check:
    periods, z = evidence.periods, evidence.residuals
    series = np.bincount(periods, z - z.mean()) / np.sqrt(np.bincount(periods))
    lag_one = float(series[1:] @ series[:-1] / (series @ series))
    problem = (
        f"The errors are autocorrelated: each has a correlation of {lag_one:.2f} with the one before it in {name}."
    )
    remedy = (
        "Random folds and the standard errors here flatter such a model. Judge it with cv_rolling, "
        "and add a trend or seasonal terms."
    )
    test = Test(two_sided((lag_one + 1 / len(series)) * np.sqrt(len(series))), problem, remedy)
    return Check(
        WRONG,
        "autocorrelation",
        [test],
        f"The errors show no clear streaks over {name} (lag-1 correlation {lag_one:.2f}).",
    )
