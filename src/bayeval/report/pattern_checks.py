"""Whether the errors' mean or size changes with the model's own variables."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from bayeval.report import thresholds
from bayeval.report.evidence import Evidence
from bayeval.report.findings import WRONG, Check, Fault, Test
from bayeval.report.model_facts import PREDICTION
from bayeval.report.significance import Partition, Pattern, Reference, can_compare
from bayeval.report.wording import rounded
from bayeval.support.arrays import Bools, Floats

_BINS = 8
_MOST_PAIRS = 28
_MOST_LEVELS_CROSSED = 8
_FEWEST_IN_A_PART = 5
_NEARLY = 0.8  # as large as the prediction's fault: then the variable gets the blame


def pattern_checks(evidence: Evidence, reference: Reference) -> Iterator[Check]:
    numbers = {name: x for name, x in evidence.numbers.items() if np.ptp(x)}
    if len({*numbers, *evidence.factors}) != 1 and np.ptp(evidence.residuals.predicted):
        numbers[PREDICTION] = evidence.residuals.predicted
    yield from _curvature(evidence, reference, numbers)
    if not evidence.described.observed.binary:
        yield from _unequal_spread(evidence, reference, numbers)


def _standard(x: Floats) -> Floats:
    return (x - x.mean()) / x.std()


def _beyond(columns: Floats, others: Floats) -> Floats:
    """What is left of `columns` once a constant and the `others` are fitted."""
    others = np.column_stack([np.ones(len(columns)), others])
    return columns - others @ np.linalg.lstsq(others.T @ others, others.T @ columns)[0]


def _part_of(name: str, x: Floats, rows: Bools) -> str:
    if name == PREDICTION:
        below, above = np.mean(x < x[rows].min()), np.mean(x > x[rows].max())
        return f"for {'the lowest' if not below else 'middling' if above else 'the highest'} predictions"
    low, high = (rounded(end, float(np.ptp(x)) / 10) for end in (x[rows].min(), x[rows].max()))
    return f"where {name} is {low}" + (f" to {high}" if high != low else "")


def _curves(numbers: dict[str, Floats]) -> Iterator[tuple[Fault, Pattern | Partition]]:
    for name, x in numbers.items():
        if ((x > x.min()) & (x < x.max())).any():
            line = _standard(x)[:, None]
            if name == PREDICTION:  # an external model's has seen the row, which tilts the line
                yield Fault("curved prediction", (name,)), Pattern(_beyond(line**2, line))
                continue
            yield Fault("curve", (name,)), Pattern(np.hstack([line, line**2]))
            if can_compare(bins := Partition.by_quantile(x, _BINS)):
                yield Fault("curve", (name,)), bins


def _interactions(evidence: Evidence, numbers: dict[str, Floats]) -> Iterator[tuple[Fault, Pattern]]:
    variables = {name: _standard(x)[:, None] for name, x in numbers.items() if name != PREDICTION}
    for name, factor in evidence.factors.items():
        if 2 <= len(levels := np.unique(factor.codes)) <= _MOST_LEVELS_CROSSED:
            variables[name] = (factor.codes[:, None] == levels[1:]).astype(float)
    for (first, one), (second, other) in islice(combinations(variables.items(), 2), _MOST_PAIRS):
        if one.shape[1] * other.shape[1] <= min(_MOST_LEVELS_CROSSED, len(one) / 10):
            products = (one[:, :, None] * other[:, None]).reshape(len(one), -1)
            yield Fault("interaction", (first, second)), Pattern(_beyond(products, np.hstack([one, other])))


def _curvature(evidence: Evidence, reference: Reference, numbers: dict[str, Floats]) -> Iterator[Check]:
    z = evidence.residuals.values
    curves, crossings = (
        [(fault, reference.p_value(pattern.score), pattern.share(z)) for fault, pattern in patterns]
        for patterns in (_curves(numbers), _interactions(evidence, numbers))
    )
    if not curves and not crossings:
        return
    kinds = [kind for kind in (curves, crossings) if kind]
    found = [(fault, p_value * len(kind) * len(kinds), share) for kind in kinds for fault, p_value, share in kind]
    tests: dict[Fault, Test] = {}
    for fault, p_value, share in sorted(found, key=lambda result: result[1], reverse=True):
        statement = _curve_statement(fault, share, z, numbers) if p_value < 1 else ""
        tests[fault] = Test(p_value, np.sqrt(share) / thresholds.CURVE, statement, fault)  # the clearer of two stays
    clearest = min(tests.values(), key=lambda test: test.p_value)
    share = (clearest.size * thresholds.CURVE) ** 2
    all_clear = (
        f"The errors show no clear curve or interaction (the clearest, in {' and '.join(clearest.fault.variables)}, "
        f"explains {share:.1%} of their variation)."
    )
    yield Check(WRONG, "curvature", list(tests.values()), all_clear, echoes=_echoes)


def _echoes(test: Test, other: Test) -> bool:
    """A fault in one variable also shows in the prediction, and more faintly in variables that go with it."""
    return other.size > (_NEARLY if PREDICTION in test.fault.variables else 2) * test.size


def _curve_statement(fault: Fault, share: float, z: Floats, numbers: dict[str, Floats]) -> str:
    explains = f"which explains {share:.{int(share < 0.1)}%} of the variation in its errors"
    if fault.kind == "interaction":
        return f"The model misses an interaction of {' and '.join(fault.variables)}, {explains}."
    (name,) = fault.variables
    bins = Partition.by_quantile(numbers[name], _BINS)
    shifts = bins.sums(z - z.mean()) / np.sqrt(bins.sizes)
    worst = int(np.abs(shifts).argmax())
    place = _part_of(name, numbers[name], bins.codes == worst)
    side = "low" if shifts[worst] > 0 else "high"
    return f"The model misses a curve in {name}, {explains}. It predicts too {side} {place}."


def _unequal_spread(evidence: Evidence, reference: Reference, numbers: dict[str, Floats]) -> Iterator[Check]:
    patterns: dict[str, Pattern | Partition] = {
        name: Pattern(np.vander(_ranks(x), 3)[:, :2]) for name, x in numbers.items()
    }
    patterns |= {
        name: levels for name, factor in evidence.factors.items() if can_compare(levels := Partition(factor.codes))
    }
    if not patterns:
        return

    def scores(z: Floats) -> Floats:
        roots = np.sqrt(np.abs(z - np.median(z, axis=-1, keepdims=True)))  # close to normal, as an F test assumes
        return np.stack([pattern.score(roots) for pattern in patterns.values()], axis=-1)

    z, p_values = evidence.residuals.values, reference.p_values(scores, two_sided=False) * len(patterns)
    tests, contrasts = [], []
    for name, p_value in zip(patterns, p_values, strict=True):
        ratio, contrast = _contrast(evidence, name, numbers.get(name), np.abs(z - np.median(z)))
        size = np.log(ratio) / np.log(thresholds.UNEQUAL_RATIO)
        statement = f"The variance is unequal: for what the model expects, typical errors are {contrast}."
        tests.append(Test(p_value, size, statement, Fault("unequal variance", (name,))))
        contrasts.append(contrast)
    all_clear = f"The errors show no clear change in size (at the clearest they are {contrasts[p_values.argmin()]})."
    yield Check(WRONG, "unequal variance", tests, all_clear, echoes=_echoes)


def _ranks(x: Floats) -> Floats:
    """From -1/2 to 1/2, with ties sharing one."""
    _, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(x) - 0.5)[codes]


def _contrast(evidence: Evidence, name: str, x: Floats | None, sizes: Floats) -> tuple[float, str]:
    """Between the thirds of a number, or the levels of a factor, with the largest and the smallest errors."""
    factor = evidence.factors.get(name)
    parts = Partition(factor.codes) if factor is not None else Partition.by_quantile(np.asarray(x), 3)
    typical = np.maximum(parts.means(sizes), 1e-12)
    if (parts.sizes >= _FEWEST_IN_A_PART).sum() >= 2:
        typical[parts.sizes < _FEWEST_IN_A_PART] = np.nan
    largest, smallest = int(np.nanargmax(typical)), int(np.nanargmin(typical))
    first, second = (
        f"where {name} is {factor.levels[parts.labels[part]]}"
        if factor is not None
        else _part_of(name, np.asarray(x), parts.codes == part)
        for part in (largest, smallest)
    )
    ratio = float(typical[largest] / typical[smallest])
    return ratio, f"{ratio:.1f} times as large {first} as {second}"
