"""Rows with missing values: finding, refusing or dropping them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayeval.data.columns import is_missing
from bayeval.data.frames import describe_rows, require_columns
from bayeval.support.arrays import Bools
from bayeval.support.errors import BayevalError, counted, listing, shown, warn


def incomplete_rows(frame: pd.DataFrame, names: Sequence[str], argument: str = "data") -> Bools:
    require_columns(frame, names, argument)
    missing = np.zeros(len(frame), dtype=bool)
    for name in names:
        missing |= is_missing(frame[name])
    return missing


def require_complete(frame: pd.DataFrame, names: Sequence[str], argument: str) -> None:
    for name in names:
        missing = incomplete_rows(frame, [name], argument)
        if missing.any():
            raise BayevalError(
                f"Column {shown(name)} of {argument} is missing in {describe_rows(frame.index, missing)}. "
                "Fill those values in or drop the rows."
            )


def complete_rows(frame: pd.DataFrame, names: Sequence[str], *, dated: bool = False, action: str = "Dropped") -> Bools:
    """Which rows have all of `names`, and if `dated` a date in the index, with one warning that counts the others."""
    undated = frame.index.isna() if dated and isinstance(frame.index, pd.DatetimeIndex) else np.zeros(len(frame), bool)
    missing = incomplete_rows(frame, names) | undated
    if missing.any():
        incomplete = [name for name in names if is_missing(frame[name]).any()]
        culprits = listing([*incomplete, "the index"] if undated.any() else incomplete)
        if missing.all():
            raise BayevalError(
                f"No rows are left: each has a missing value in {culprits}. Fill in or leave out such columns."
            )
        warn(
            f"{action} {counted(int(missing.sum()), 'row')} of {len(frame):,} with missing values in {culprits} "
            f"({describe_rows(frame.index, missing)})."
        )
    return ~missing


def select_rows(frame: pd.DataFrame, kept: Bools) -> pd.DataFrame:
    return frame if kept.all() else frame[kept]
