"""Finding the few parameters, among thousands, whose chains are likely to be the worst."""

import functools

import numpy as np

from bayeval.support.arrays import Floats, Ints
from bayeval.support.workers import map_in_threads

_KEPT = 5
_BLOCK_CELLS = 2**18


def slowest_rows(values: Floats, parts: int, always: slice) -> Ints:
    """The rows whose location or spread differs most between `parts` of the draws, or between many short batches."""
    n_rows, n_draws = values.shape
    if n_rows <= 3 * _KEPT + len(values[always]) or n_draws < 64 * parts:
        return np.arange(n_rows)
    step = max(_BLOCK_CELLS // n_draws, 1)
    blocks = [values[start : start + step, : n_draws - n_draws % (8 * parts)] for start in range(0, n_rows, step)]
    scores = np.hstack(list(map_in_threads(functools.partial(_unevenness, parts=parts), blocks)))
    return np.union1d(np.argsort(-scores)[:, :_KEPT], np.arange(n_rows)[always])


def _unevenness(block: Floats, parts: int) -> Floats:
    deviations = (block - block.mean(axis=1, keepdims=True)).reshape(len(block), 8 * parts, -1)
    averaging = np.full(deviations.shape[2], 1 / deviations.shape[2])
    means, sizes = deviations @ averaging, np.abs(deviations, out=deviations) @ averaging
    by_part = [batches.reshape(len(block), parts, 8).mean(axis=2) for batches in (means, sizes)]
    return np.array([batches.std(axis=1) for batches in (*by_part, means)]) / (sizes.mean(axis=1) + 1e-300)
