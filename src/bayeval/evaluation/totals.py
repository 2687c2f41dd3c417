"""The predictive distribution of a sum of rows. Each draw is one path through them, so their errors add up rightly."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayeval.evaluation.row_statistics import Columns, Intervals, row_statistics
from bayeval.model.outcome import Outcome
from bayeval.prediction.blocks import Block, Predictions
from bayeval.prediction.from_arrays import ArrayPredictions
from bayeval.support import limits
from bayeval.support.arrays import Bools, Floats, Ints
from bayeval.support.errors import BayevalError, shown


def data_scale(outcome: Outcome) -> str:
    """The `scale=` that gives the data's units, where there is one. A sum of logs is no total."""
    return "original" if outcome.has_original_scale else "model"


def total_statistics(source: Predictions[Block], groups: Ints, intervals: Intervals) -> Columns:
    """The columns of `prediction_table` for the sum of each group's rows. Groups are numbered from 0."""
    classes, lowest = source.observed.classes, source.observed.lowest
    if source.observed.ordinal and classes != tuple(map(str, range(lowest, lowest + len(classes)))):
        raise BayevalError(
            f"The classes of {shown(source.observed.label)} are no numbers, and so have no total. Leave total= out."
        )
    count = int(groups.max()) + 1
    limits.enforce_matrix(count, source.n_draws, limits.DRAWS_CELLS, "the totals' draws", "Ask for fewer totals.")

    def describe(block: Block) -> tuple[Ints, Floats, Floats, Bools]:
        outcomes, means = block.outcomes(), block.means()
        return groups[block.rows], outcomes, (outcomes if means is None else means).mean(axis=1), block.lacks_variance()

    draws, mean, lacks_variance = np.zeros((count, source.n_draws)), np.zeros(count), np.zeros(count, dtype=bool)
    for own, outcomes, means, lacks in source.map_blocks(describe):
        for group in np.unique(own):
            draws[group] += outcomes[own == group].sum(axis=0)
        mean += np.bincount(own, means, count)
        lacks_variance[own[lacks]] = True
    observed = pd.Series(np.bincount(groups, source.observed.y), name=source.observed.label)
    found = row_statistics(ArrayPredictions(observed, (), draws.T, None), intervals)
    return found | {"mean": mean, "sd": np.where(lacks_variance, np.inf, found["sd"])}
