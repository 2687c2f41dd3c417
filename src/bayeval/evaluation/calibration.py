"""PIT values, and the band that they should stay within."""

from __future__ import annotations

from typing import Any

import numpy as np

from bayeval.data.row_values import UsedRows
from bayeval.evaluation.leave_one_out import FEWEST_DRAWS
from bayeval.evaluation.row_statistics import Intervals, pit_jitter, randomised_pit, row_statistics
from bayeval.evaluation.scored import HeldOut, score_rows
from bayeval.fitting.fit import Fit
from bayeval.prediction.blocks import Block
from bayeval.prediction.resolve import resolve
from bayeval.support.arrays import Floats
from bayeval.support.importance import smooth_weights
from bayeval.support.randomness import random_stream

_BAND_SIMULATIONS = 2000


def pit_values(model: object, data: Any = None, **arrays: Any) -> tuple[Floats, UsedRows, str]:
    """Each outcome's place in its predictive distribution, out of sample where possible, and how it was got."""
    if isinstance(model, HeldOut):
        scored = score_rows(model, data, **arrays)
        return scored.columns["pit"], scored.used, "out of fold"
    resolved = resolve(model, data, **arrays)
    source = resolved.predictions
    prior_only = isinstance(model, Fit) and model.model.prior_only
    if (
        not (resolved.in_sample and source.has_density and source.n_draws >= FEWEST_DRAWS)
        or prior_only
        or resolved.saw_own_effects
    ):
        how = "" if model is None else "in sample" if resolved.in_sample else "new data"
        how = "in sample: each row saw its own effect" if resolved.saw_own_effects else how
        return row_statistics(source, Intervals(), scores=True)["pit"], resolved.used, how
    jitter = pit_jitter(source)

    def leave_one_out(block: Block) -> Floats:
        log_weights = smooth_weights(-block.log_lik())[0]
        weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
        weights *= source.n_draws / weights.sum(axis=1, keepdims=True)
        errors = block.outcomes() - source.observed.y[block.rows, None]
        return randomised_pit(
            np.vecdot(weights, errors < 0), np.vecdot(weights, errors == 0), jitter[block.rows], source.n_draws
        )

    return np.concatenate(list(source.map_blocks(leave_one_out))), resolved.used, "leave one out"


def uniform_ecdf_band(n_values: int, prob: float) -> tuple[Floats, Floats, Floats]:
    """Points, and limits that a uniform sample's ECDF stays within at all of them at once with probability `prob`.

    The pointwise level is found by simulation (Säilynoja, Bürkner and Vehtari, 2022).
    """
    from scipy.stats import binom

    cells = max(min(n_values, 100), 2)
    points = np.arange(1, cells) / cells
    counts = random_stream(0).multinomial(n_values, np.full(cells, 1 / cells), _BAND_SIMULATIONS).cumsum(axis=1)[:, :-1]
    extremes = np.minimum(binom.cdf(counts, n_values, points), binom.sf(counts - 1, n_values, points)).min(axis=1)
    level = np.quantile(extremes, 1 - prob)
    return points, binom.ppf(level, n_values, points) / n_values, binom.isf(level, n_values, points) / n_values
