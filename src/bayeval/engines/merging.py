"""Merging rows with the same predictors, in a family whose likelihood needs only their totals."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bayeval.model.design import Rows
from bayeval.model.families import Family
from bayeval.model.families.counts import VAST_COUNT, MergeableFamily


def can_merge(family: Family, rows: Rows) -> bool:
    if not isinstance(family, MergeableFamily) or rows.submodel_x:
        return False
    return bool(rows.y.sum() + rows.trials.sum() < VAST_COUNT)


def merged(rows: Rows) -> Rows:
    """`y` and `trials` are sums, and rows with no trials are gone."""
    if not len(rows):
        return rows
    keys = [rows.offset, *rows.x.T, *(key for group in rows.term_rows for key in (group.codes, *group.z.T))]
    order = np.lexsort(keys)
    is_first = np.zeros(len(rows), dtype=bool)
    is_first[0] = True
    for key in keys:
        is_first[1:] |= np.diff(key[order]) != 0
    starts = np.flatnonzero(is_first)
    y, trials = np.add.reduceat(rows.y[order], starts), np.add.reduceat(rows.trials[order], starts)
    observed = trials > 0
    return replace(rows.take(order[starts[observed]]), y=y[observed], trials=trials[observed])
