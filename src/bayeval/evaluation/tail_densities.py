"""The density of a held-out row is an average over draws. Far in the tail a few draws carry it, and it is too low."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayeval.data.frames import describe_rows
from bayeval.evaluation.row_statistics import EFFECTIVE_DRAWS, Columns, Intervals, row_statistics
from bayeval.prediction.blocks import Block, Predictions
from bayeval.support.arrays import Bools
from bayeval.support.errors import counted

_FEWEST_EFFECTIVE_DRAWS = 100  # the log density then has a Monte Carlo error of 0.1
_SMALLEST_SHARE = 0.1  # so that a short run does not put every row in doubt


def held_out_statistics(source: Predictions[Block], intervals: Intervals) -> tuple[Columns, Bools]:
    """The scored `row_statistics` of rows that the model has not seen, and the rows whose `elpd` cannot be trusted."""
    columns = row_statistics(source, intervals, scores=True, effective_draws=True)
    if not source.has_density:
        return columns, np.zeros(len(source), dtype=bool)
    effective = columns.pop(EFFECTIVE_DRAWS)
    doubtful = effective < min(_FEWEST_EFFECTIVE_DRAWS, _SMALLEST_SHARE * source.n_draws)
    if doubtful.any():
        worst_first = np.argsort(effective, kind="stable")[: doubtful.sum()]
        densities = source.tail_log_densities(worst_first)
        mended = worst_first[~np.isnan(densities)]
        columns["elpd"][mended], doubtful[mended] = densities[~np.isnan(densities)], False
    return columns, doubtful


def tail_troubles(index: pd.Index, unreliable: Bools | None) -> list[str]:
    if unreliable is None or not unreliable.any():
        return []
    return [
        f"The log density of {counted(int(unreliable.sum()), 'row')} of {len(index):,} "
        f"({describe_rows(index, unreliable)}) rests on a few draws, so elpd and log_score may be too low. "
        "Check those rows for outliers or mistakes, raise iter, or compare crps."
    ]
