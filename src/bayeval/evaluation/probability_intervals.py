"""How sure a binary model is of each row's probability. The predictive intervals of a 0/1 outcome do not say."""

from __future__ import annotations

import numpy as np

from bayeval.evaluation.row_statistics import Columns, Intervals, columns_by_block, sorted_quantile
from bayeval.prediction.blocks import Block, Predictions


def probability_intervals(source: Predictions[Block], intervals: Intervals) -> Columns:
    """Columns such as `prob_lower_95`, for a model that gives its probabilities."""

    def ends(block: Block) -> Columns:
        probabilities = block.means()
        assert probabilities is not None
        ordered = np.sort(probabilities, axis=1)
        return {f"prob_{name}": sorted_quantile(ordered, share) for name, share in intervals.ends.items()}

    return columns_by_block(source, ends)
