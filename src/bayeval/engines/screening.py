"""Finding the few parameters, among thousands, whose chains are likely to be the worst."""

import numpy as np

from bayeval.support.arrays import Floats, Ints

_KEPT = 5
_BLOCK_CELLS = 2**16


def slowest_rows(values: Floats, parts: int, always: slice) -> Ints:
    """The rows whose location or spread differs most between `parts` of the draws, or between many short batches."""
    n_rows, n_draws = values.shape
    if n_rows <= 3 * _KEPT + len(values[always]) or n_draws < 64 * parts:
        return np.arange(n_rows)
    scores, step = np.empty((3, n_rows)), max(_BLOCK_CELLS // n_draws, 1)
    for start in range(0, n_rows, step):
        block = values[start : start + step, : n_draws - n_draws % (8 * parts)]
        deviations = (block - block.mean(axis=1, keepdims=True)).reshape(len(block), 8 * parts, -1)
        means, sizes = deviations.mean(axis=2), np.abs(deviations, out=deviations).mean(axis=2)
        by_part = [batches.reshape(len(block), parts, 8).mean(axis=2) for batches in (means, sizes)]
        scores[:, start : start + step] = [batches.std(axis=1) for batches in (*by_part, means)]
        scores[:, start : start + step] /= sizes.mean(axis=1) + 1e-300
    return np.union1d(np.argsort(-scores)[:, :_KEPT], np.arange(n_rows)[always])
