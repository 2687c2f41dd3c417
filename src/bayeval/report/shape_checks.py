"""Whether the errors have the spread and the shape that the model assumes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import special

from bayeval.data.frames import describe_rows
from bayeval.evaluation.scored import ScoredRows
from bayeval.evaluation.summaries import is_covered
from bayeval.report import thresholds
from bayeval.report.evidence import Evidence
from bayeval.report.findings import WRONG, Check, Fault, Test
from bayeval.report.significance import Reference, centred, count_score, f_score
from bayeval.support.arrays import Floats

_OUTSIDE_99 = float(special.ndtri(0.995))
_HEAVY_KURTOSIS = 1.5


def shape_checks(evidence: Evidence, reference: Reference) -> Iterator[Check]:
    if not evidence.described.observed.binary:  # a 0/1 outcome has no spread or shape apart from its mean
        yield from (_spread(evidence, reference), _skew(reference), _extremes(evidence, reference))


def _spread(evidence: Evidence, reference: Reference) -> Check:
    def score(z: Floats) -> Floats:
        return f_score(np.mean(z**2, axis=-1), z.shape[-1], np.inf)

    ratio = np.sqrt(np.mean(evidence.residuals.values**2))
    if ratio < 1:
        kind, opening = "too wide", "The model is less sure than it could be"
    elif evidence.described.observed.discrete:
        kind, opening = "overdispersed", "The counts are overdispersed"
    else:
        kind, opening = "too narrow", "The model is too sure of itself"
    numbers = _spread_numbers(evidence.described)
    size = abs(np.log(ratio)) / np.log(thresholds.SPREAD_RATIO)
    test = Test(reference.p_value(score, two_sided=True), size, f"{opening}: {numbers}.", Fault(kind))
    return Check(WRONG, "spread", [test], f"The overall spread shows no clear fault: {numbers}.")


def _spread_numbers(scored: ScoredRows) -> str:
    rows, outer = scored.columns, list(scored.intervals.by_name)[-1]
    coverage = (
        f"{is_covered(rows, outer).mean():.0%} of outcomes fall in their {outer}% interval, "
        f"against {rows[f'expected_{outer}'].mean():.0%} expected"
    )
    expected = np.mean(rows["sd"] ** 2)
    if not 0 < expected < np.inf:
        return coverage
    ratio = np.sqrt(np.mean((scored.mean - scored.y) ** 2) / expected)
    return f"{coverage}, and the root mean square error is {ratio:.2f} times what the model expects"


def _moment(z: Floats, power: int) -> Floats:
    z = centred(z)
    squares = z * z
    return np.vecdot(squares, z if power == 3 else squares) / z.shape[-1] / squares.mean(axis=-1) ** (power / 2)


def _skewness_score(z: Floats) -> Floats:
    """D'Agostino (1970). Written out, since importing scipy.stats takes longer than most reports."""
    n = float(z.shape[-1])
    scaled = _moment(z, 3) * np.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    kurtosis = 3 * (n**2 + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    width = np.sqrt(2 * (kurtosis - 1)) - 1
    return np.arcsinh(scaled * np.sqrt((width - 1) / 2)) / np.sqrt(np.log(width) / 2)


def _kurtosis_score(z: Floats) -> Floats:
    """Anscombe and Glynn (1983)."""
    n = float(z.shape[-1])
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    standard = (_moment(z, 4) - 3 * (n - 1) / (n + 1)) / np.sqrt(variance)
    skew = 6 * (n**2 - 5 * n + 2) / ((n + 7) * (n + 9)) * np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    df = 6 + 8 / skew * (2 / skew + np.sqrt(1 + 4 / skew**2))
    ratio = (1 - 2 / df) / np.maximum(1 + standard * np.sqrt(2 / (df - 4)), 1e-6)
    return (1 - 2 / (9 * df) - np.cbrt(ratio)) / np.sqrt(2 / (9 * df))


def _median_score(z: Floats) -> Floats:
    """The mean's distance from the median (Miao, Gel and Gastwirth, 2006), which outliers on both sides hardly move."""
    gaps = z - np.median(z, axis=-1, keepdims=True)
    return gaps.mean(axis=-1) / np.abs(gaps).mean(axis=-1) * np.sqrt(z.shape[-1] / (np.pi / 2 * (np.pi / 2 - 1)))


def _skew(reference: Reference) -> Check:
    z = reference.residuals.values
    skew, p_value = float(_moment(z, 3)), reference.p_value(_skewness_score, two_sided=True)
    if _moment(z, 4) - 3 > _HEAVY_KURTOSIS:  # such tails make the skewness large by chance
        p_value = max(p_value, reference.p_value(lambda z: np.sign(skew) * _median_score(z)))
    kind, side = ("right skew", "above") if skew > 0 else ("left skew", "below")
    statement = (
        f"The errors are skewed: in the largest, the outcome is mostly {side} its prediction "
        f"(prediction minus outcome has a skewness of {-skew:.1f}, against 0)."
    )
    test = Test(p_value, np.log1p(abs(skew)) / np.log1p(thresholds.SKEWNESS), statement, Fault(kind))
    return Check(WRONG, "skew", [test], f"The errors show no clear skew (skewness {-skew:z.1f}).")


def _extremes(evidence: Evidence, reference: Reference) -> Check:
    def count(z: Floats) -> Floats:
        return count_score(np.sum(np.abs(z) > _OUTSIDE_99, axis=-1), z.shape[-1], 0.01)

    z = evidence.residuals.values
    kurtosis, outside, expected = float(_moment(z, 4) - 3), int(np.sum(np.abs(z) > _OUTSIDE_99)), len(z) / 100
    numbers = (
        f"about {outside:,} of {len(z):,} outcomes fall outside their 99% interval, against "
        f"{expected:,.{int(expected < 10)}f} expected (excess kurtosis {kurtosis:z.1f})"
    )
    by_shape, by_count = reference.p_value(_kurtosis_score, two_sided=True), reference.p_value(count)
    size = np.log1p(abs(kurtosis)) / np.log1p(thresholds.EXCESS_KURTOSIS)
    if kurtosis > 0 or by_count < by_shape:
        size = max(size * (kurtosis > 0), np.log(max(outside / expected, 1)) / np.log(thresholds.EXTREMES_RATIO))
        opening = "The errors have heavy tails" if kurtosis > 0 else "There are too many extremes"
        furthest = np.abs(z) >= np.sort(np.abs(z))[-min(max(outside, 1), 3)]
        statement = f"{opening}: {numbers}. Among the furthest out: {describe_rows(evidence.used.index, furthest)}."
        kind = "heavy tails"
    else:
        kind, statement = "light tails", f"The errors have lighter tails than the model assumes: {numbers}."
    test = Test(2 * min(by_shape, by_count), size, statement, Fault(kind))
    return Check(WRONG, "extremes", [test], f"Extremes show no clear fault: {numbers}.")
