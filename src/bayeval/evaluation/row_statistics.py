"""Everything that summaries and scores need of each row's predictive distribution, from one pass over the blocks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeval.evaluation.class_statistics import describe_classes, score_classes
from bayeval.prediction.blocks import Block, Predictions
from bayeval.support.arguments import probability
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError
from bayeval.support.randomness import PIT_TIES, random_stream

Columns = dict[str, Floats]
EFFECTIVE_DRAWS = "effective_draws"


@dataclass(frozen=True)
class Intervals:
    inner: float = 0.5
    outer: float = 0.95

    @classmethod
    def checked(cls, inner: float, outer: float, inner_name: str = "prob_inner") -> Intervals:
        intervals = cls(probability(inner_name, inner), probability("prob_outer", outer))
        if intervals.inner >= intervals.outer:
            raise BayevalError(f"{inner_name} ({inner}) must be below prob_outer ({outer}).")
        return intervals

    @property
    def by_name(self) -> dict[str, float]:
        """Such as {"50": 0.5, "95": 0.95}."""
        return {f"{100 * prob:.10g}": prob for prob in (self.inner, self.outer)}

    @property
    def ends(self) -> dict[str, float]:
        """The columns of interval ends, lowest first, with their quantiles."""
        lower = {f"lower_{name}": (1 - prob) / 2 for name, prob in reversed(self.by_name.items())}
        return lower | {f"upper_{name}": (1 + prob) / 2 for name, prob in self.by_name.items()}


def row_statistics(
    source: Predictions[Block], intervals: Intervals, *, scores: bool = False, effective_draws: bool = False
) -> Columns:
    """The columns of `prediction_table`; with `scores` also `crps`, `pit`, `expected_*` and any `elpd`.

    `effective_draws` adds the number of draws that carry each `elpd`.
    """
    y = source.observed.y
    jitter = pit_jitter(source) if scores else y
    has_ties = bool(source.observed.discrete) or source.observed.mass_at_zero

    def describe_ordinal(block: Block) -> Columns:
        chances, rows = source.mean_class_probabilities(block), block.rows
        found = describe_classes(chances, source.observed, intervals.ends)
        if scores:
            found |= score_classes(chances, source.observed, y[rows], jitter[rows], found, list(intervals.by_name))
            found |= _average_density(block.log_lik())
        return found

    def describe(block: Block) -> Columns:
        if source.observed.ordinal:
            return describe_ordinal(block)
        means, rows = block.means(), block.rows
        if source.observed.binary and means is not None:
            found = _describe_binary(means.mean(axis=1), y[rows], jitter[rows], intervals, scores)
            if scores and source.has_density:
                found |= _binary_density(block, means, y[rows])
            return found
        ordered = _sorted(block.even_outcomes(), bool(source.observed.discrete))
        found = _describe_sorted(ordered, intervals)
        if means is not None:
            found["mean"] = means.mean(axis=1)  # free of the simulation's noise
        found["sd"][block.lacks_variance()] = np.inf
        if scores:
            found |= _score_sorted(ordered, y[rows], jitter[rows], found, intervals, has_ties)
            found["crps"][np.isinf(found["mean"])] = np.inf
            if source.has_density:
                found |= _average_density(block.log_lik())
        return found

    found = columns_by_block(source, describe)
    if not effective_draws:
        found.pop(EFFECTIVE_DRAWS, None)
    error = y - found["median"]
    spread = np.where(found["mad"] > 0, found["mad"], found["sd"])
    table = {name: found.pop(name) for name in ("median", "mad", "mean", "sd", *intervals.ends)}
    return table | {"y": y, "error": error, "error_scaled": scaled(error, spread)} | found


def predictive_means(source: Predictions[Block]) -> Floats:
    def mean(block: Block) -> Floats:
        means = block.means()
        return (block.outcomes() if means is None else means).mean(axis=1)

    return np.concatenate(list(source.map_blocks(mean)))


def pit_jitter(source: Predictions[Block]) -> Floats:
    return random_stream(source.seed, PIT_TIES).random(len(source))


def randomised_pit(below: Floats, ties: Floats | int, jitter: Floats, n_draws: int) -> Floats:
    """The outcome's rank among the draws, with ties broken at random. It is exactly uniform if the model is right."""
    return (below + jitter * (ties + 1)) / (n_draws + 1)


def columns_by_block(source: Predictions[Block], describe: Callable[[Block], Columns]) -> Columns:
    if len(source) == 0:  # the columns still need their names
        return describe(source.block(slice(0, 0)))
    return concatenate(list(source.map_blocks(describe)))


def concatenate(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def scaled(error: Floats, spread: Floats) -> Floats:
    """Where every draw is the same, a hit counts as 0 and a miss as infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(error == 0, 0.0, error / spread)


def sorted_quantile(ordered: Floats, share: float) -> Floats:
    position = share * (ordered.shape[1] - 1)
    below = ordered[:, int(position)]
    return below + position % 1 * (ordered[:, int(np.ceil(position))] - below)


def _sorted(outcomes: Floats, discrete: bool) -> Floats:
    """It may overwrite them. Counts that single precision holds exactly are sorted in it, in a quarter of the time."""
    if discrete and outcomes.dtype != np.float32:
        with np.errstate(over="ignore"):
            single = outcomes.astype(np.float32)
        outcomes = single if (single == outcomes).all() else outcomes
    outcomes.sort(axis=1)
    return outcomes.astype(float, copy=False)


def _describe_sorted(ordered: Floats, intervals: Intervals) -> Columns:
    size = ordered.shape[1]
    with np.errstate(invalid="ignore", over="ignore"):  # draws from a vague prior can be infinite
        found = {name: sorted_quantile(ordered, share) for name, share in {"median": 0.5, **intervals.ends}.items()}
        centred = ordered - found["median"][:, None]
        shift = centred.mean(axis=1)
        variance = (np.vecdot(centred, centred) - size * shift**2) / max(size - 1, 1)
        sd = np.sqrt(np.maximum(variance, 0))
        return found | {"mad": _median_size(centred), "mean": found["median"] + shift, "sd": sd}


def _median_size(ordered: Floats) -> Floats:
    """The median absolute value of each row.

    The k values nearest 0 are a run of neighbours. It starts at the first value that is nearer than the one k later.
    """
    size, rows = ordered.shape[1], np.arange(len(ordered))
    k = (size + 1) // 2
    start = (ordered[:, : size - k] + ordered[:, k:] < 0).sum(axis=1, dtype=np.int32)
    kth = np.maximum(-ordered[rows, start], ordered[rows, start + k - 1])
    if size % 2:
        return kth
    before = np.where(start > 0, -ordered[rows, start - 1], np.inf)
    after = np.where(start + k < size, ordered[rows, (start + k) % size], np.inf)
    return (kth + np.minimum(before, after)) / 2


def _score_sorted(
    ordered: Floats, y: Floats, jitter: Floats, found: Columns, intervals: Intervals, has_ties: bool
) -> Columns:
    size = ordered.shape[1]
    if has_ties:
        lows, highs = ([y, *(found[f"{end}_{name}"] for name in intervals.by_name)] for end in ("lower", "upper"))
        first, past = np.split(_count_below(ordered, np.vstack([lows, np.nextafter(highs, np.inf)])), 2)
        below, ties, shares = first[0], past[0] - first[0], (past - first)[1:] / size
    else:
        below, ties = np.sum(ordered < y[:, None], axis=1, dtype=np.int32), 0
        shares = np.outer(list(intervals.by_name.values()), np.ones(len(y)))
    expected = {f"expected_{name}": share for name, share in zip(intervals.by_name, shares, strict=True)}
    errors = np.subtract(ordered, y[:, None], out=ordered)
    half_mean_gap = errors @ ((2 * np.arange(size) + 1 - size) / size**2)
    crps = np.abs(errors, out=errors).mean(axis=1) - half_mean_gap
    return {"crps": crps, "pit": randomised_pit(below, ties, jitter, size)} | expected


def _count_below(ordered: Floats, limits: Floats) -> Ints:
    """For (limits, rows) `limits`, by bisecting all rows together."""
    (n_rows, size), values = ordered.shape, ordered.ravel()
    starts = size * np.arange(n_rows)
    positions = np.tile(starts, (len(limits), 1))
    while size > 1:
        positions += size // 2 * (values[positions + size // 2] < limits)
        size -= size // 2
    return positions - starts + (values[positions] < limits)


def _describe_binary(success: Floats, y: Floats, jitter: Floats, intervals: Intervals, scores: bool) -> Columns:
    """The probability of success says it all, so nothing is simulated."""
    failure = 1 - success
    found = {name: (failure < share).astype(float) for name, share in {"median": 0.5, **intervals.ends}.items()}
    found |= {"mad": np.zeros(len(y)), "mean": success, "sd": np.sqrt(success * failure)}
    if not scores:
        return found
    found |= {"crps": (success - y) ** 2, "pit": np.where(y == 1, failure + jitter * success, jitter * failure)}
    for name in intervals.by_name:
        found[f"expected_{name}"] = (1 - found[f"lower_{name}"]) * failure + found[f"upper_{name}"] * success
    return found


def _binary_density(block: Block, successes: Floats, y: Floats) -> Columns:
    """From the probabilities, which is quicker than from their logs, unless rounding would show."""
    n_draws, total, squares = successes.shape[1], successes.sum(axis=1), np.vecdot(successes, successes)
    squares = np.where(y == 1, squares, n_draws - 2 * total + squares)
    total = np.where(y == 1, total, n_draws - total)
    if total.min() <= 1e-6 * n_draws:
        return _average_density(block.log_lik())
    return {"elpd": np.log(total / n_draws), EFFECTIVE_DRAWS: total**2 / squares}


def _average_density(log_lik: Floats) -> Columns:
    """The log of each row's mean density, and Kish's effective number of its terms. It overwrites `log_lik`."""
    peak = log_lik.max(axis=1)
    peak[~np.isfinite(peak)] = 0.0
    log_lik -= peak[:, None]
    densities = np.exp(log_lik, out=log_lik)
    total = densities.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        elpd = np.log(total / densities.shape[1]) + peak
        return {"elpd": elpd, EFFECTIVE_DRAWS: total**2 / np.vecdot(densities, densities)}
