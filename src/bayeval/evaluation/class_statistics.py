"""The row statistics of an ordinal outcome. They follow exactly from its class probabilities, with no simulation."""

from __future__ import annotations

import numpy as np

from bayeval.prediction.blocks import Observed
from bayeval.support.arrays import Floats

Columns = dict[str, Floats]


def probability_columns(observed: Observed) -> list[str]:
    return [f"prob[{label}]" for label in observed.classes]


def describe_classes(chances: Floats, observed: Observed, ends: dict[str, float]) -> Columns:
    """`chances` is (classes, rows), and `ends` names the quantiles wanted."""
    values = _values(chances, observed)
    cumulative = chances.cumsum(axis=0)[:-1]
    found = {name: values[0] + (cumulative < share).sum(axis=0) for name, share in {"median": 0.5, **ends}.items()}
    distances = np.abs(values - found["median"])
    within = np.array([(chances * (distances <= reach)).sum(axis=0) for reach in range(len(chances))])
    mean = (chances * values).sum(axis=0)
    sd = np.sqrt((chances * (values - mean) ** 2).sum(axis=0))
    found |= {"mad": (within < 0.5).sum(axis=0).astype(float), "mean": mean, "sd": sd}
    return found | dict(zip(probability_columns(observed), chances, strict=True))


def score_classes(
    chances: Floats, observed: Observed, y: Floats, jitter: Floats, found: Columns, intervals: list[str]
) -> Columns:
    """`crps` is the ranked probability score."""
    values = _values(chances, observed)

    def chance_of(condition: np.ndarray) -> Floats:
        return (chances * condition).sum(axis=0)

    crps = ((chances.cumsum(axis=0) - (y <= values))[:-1] ** 2).sum(axis=0)
    scores = {"crps": crps, "pit": chance_of(values < y) + jitter * chance_of(values == y)}
    for name in intervals:
        scores[f"expected_{name}"] = chance_of((found[f"lower_{name}"] <= values) & (values <= found[f"upper_{name}"]))
    return scores


def _values(chances: Floats, observed: Observed) -> Floats:
    return observed.lowest + np.arange(len(chances), dtype=float)[:, None]
