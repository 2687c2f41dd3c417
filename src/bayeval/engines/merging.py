"""Merging rows with the same predictors, in a family whose likelihood needs only their totals."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bayeval.model.design import Rows
from bayeval.model.families import Family
from bayeval.model.families.counts import VAST_COUNT, MergeableFamily
from bayeval.support.arrays import Floats


def can_merge(family: Family, rows: Rows) -> bool:
    if not isinstance(family, MergeableFamily) or rows.submodel_x:
        return False
    return bool(rows.y.sum() + rows.trials.sum() < VAST_COUNT)


def merged(rows: Rows) -> Rows:
    """`y` and `trials` are sums, and rows with no trials are gone."""
    return _summed(rows, ()) if len(rows) else rows


def without_repeats(rows: Rows) -> Rows:
    """`trials` says how often each row occurred."""
    if not len(rows):
        return rows
    summed = _summed(rows, (rows.y,))
    return replace(summed, y=np.round(summed.y / summed.trials))


def _summed(rows: Rows, further_keys: tuple[Floats, ...]) -> Rows:
    keys = [
        rows.offset,
        *rows.x.T,
        *(key for group in rows.term_rows for key in (group.codes, *group.z.T)),
    ]
    keys += further_keys  # last, so that the rows end up sorted by them
    order = np.lexsort(keys)
    is_first = np.zeros(len(rows), dtype=bool)
    is_first[0] = True
    for key in keys:
        is_first[1:] |= np.diff(key[order]) != 0
    starts = np.flatnonzero(is_first)
    y, trials = np.add.reduceat(rows.y[order], starts), np.add.reduceat(rows.trials[order], starts)
    observed = trials > 0
    return replace(rows.take(order[starts[observed]]), y=y[observed], trials=trials[observed])
