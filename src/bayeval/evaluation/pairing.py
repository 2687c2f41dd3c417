"""Which row of one result is which row of another.

An index may have been reset or may repeat, and a sorted 0/1 outcome fits many orders. So labels, positions and contents
each only propose an order, which the outcome and the columns that both data sets have must then bear out.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping

import numpy as np
import pandas as pd

from bayeval.evaluation.scored import ScoredRows
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError, shown

SharedColumns = dict[Hashable, tuple[pd.Series, pd.Series]]


def paired(results: Mapping[str, ScoredRows]) -> dict[str, ScoredRows]:
    """The results with their rows in one order. They must have the same outcome, in the same units and rows."""
    reference = max(results, key=lambda name: _how_well_described(results[name]))
    found = {}
    for name, result in results.items():
        order = matching_order(results[reference], result)
        if order is None:
            raise _mismatch(results[reference], result, f"{shown(reference)} and {shown(name)}")
        found[name] = result.reordered(order)
    return found


def matching_order(first: ScoredRows, second: ScoredRows) -> Ints | None:
    """The positions in `second` of the rows of `first`, if it has exactly those."""
    if len(first) != len(second):
        return None
    as_given = np.arange(len(first))
    same_data = np.array_equal(first.used.kept, second.used.kept) and first.used.frame.equals(second.used.frame)
    if same_data and _outcomes_agree(first, second, as_given):
        return as_given
    shared = _shared_columns(first, second)
    for order in _proposed_orders(first, second, shared):
        if _outcomes_agree(first, second, order) and _columns_agree(first.y, shared, order):
            return order
    return None


def knows_outcome(result: ScoredRows) -> bool:
    return not np.isnan(result.y).all()


def have_same_values(first: ScoredRows, second: ScoredRows) -> bool:
    """Whether the outcomes are the same in some order."""
    return len(first) == len(second) and _are_close(np.sort(first.y), np.sort(second.y))


def _how_well_described(result: ScoredRows) -> tuple[bool, bool]:
    return knows_outcome(result), not result.used.frame.columns.empty


def _mismatch(first: ScoredRows, second: ScoredRows, both: str) -> BayevalError:
    remedy = "Fit both to the same rows; missing values in a predictor of only one are the usual cause."
    if len(first) != len(second):
        return BayevalError(f"{both} were scored on different rows ({len(first):,} and {len(second):,}). {remedy}")
    if have_same_values(first, second):
        return BayevalError(
            f"{both} were scored on different rows, or in a row order that neither their index nor their columns "
            f"can match. {remedy} If the rows are the same, give both data sets a column that numbers them."
        )
    return BayevalError(
        f"{both} have different outcomes ({shown(first.label)} and {shown(second.label)}), or different rows. "
        "Fit both to the same outcome on the same rows."
    )


def _proposed_orders(first: ScoredRows, second: ScoredRows, shared: SharedColumns) -> Iterator[Ints]:
    one, other = first.used.index, second.used.index
    is_numbering = [index.equals(pd.RangeIndex(len(index))) for index in (one, other)]
    is_bare = [result.used.frame.columns.empty for result in (first, second)]
    if one.equals(other) or np.logical_and(is_numbering, is_bare).any():  # bare arrays have no labels
        yield np.arange(len(one))
    else:
        in_both = one.to_flat_index().isin(other.to_flat_index())
        if in_both.all() and one.is_unique:
            yield other.get_indexer(one)
        if in_both.all() or not in_both.any() or any(is_numbering):  # else the labels tell of different rows
            yield np.arange(len(one))
    by_contents = _order_by_contents(first, second, shared)
    if by_contents is not None:
        yield by_contents


def _order_by_contents(first: ScoredRows, second: ScoredRows, shared: SharedColumns) -> Ints | None:
    """Sorts both by the outcome and by the columns that hold the same values."""
    keys = {name: (_hashes(one), _hashes(other)) for name, (one, other) in shared.items()}
    keys = {name: pair for name, pair in keys.items() if np.array_equal(np.sort(pair[0]), np.sort(pair[1]))}
    one = np.array([_ranks(first.y), *(pair[0] for pair in keys.values())])
    other = np.array([_ranks(second.y), *(pair[1] for pair in keys.values())])
    order = np.empty(len(first), dtype=np.intp)
    order[np.lexsort(one)] = np.lexsort(other)
    # Rows that tie may be swapped only if one of the models cannot tell them apart either.
    may_swap = any(result.design and set(result.design.columns) <= set(keys) for result in (first, second))
    has_ties = pd.DataFrame(one.T).duplicated().any()
    return order if np.array_equal(one, other[:, order]) and (may_swap or not has_ties) else None


def _outcomes_agree(first: ScoredRows, second: ScoredRows, order: Ints) -> bool:
    if not (knows_outcome(first) and knows_outcome(second)):
        return True
    may_flip = first.observed.binary and second.observed.binary and first.label == second.label
    return _are_close(first.y, second.y[order]) or (may_flip and _are_close(first.y, 1 - second.y[order]))


def _are_close(y: Floats, other: Floats) -> bool:
    if np.isnan(y).all():
        return False
    if np.array_equal(y.astype(np.float32), other) or np.array_equal(other.astype(np.float32), y):
        return True  # a model from elsewhere may have kept y in single precision
    return not (np.abs(y - other) > 1e-6 * np.nanstd(y) + 1e-13 * np.abs(y)).any()


def _columns_agree(y: Floats, shared: SharedColumns, order: Ints) -> bool:
    """A column may have been recoded, or changed in rows that the outcome and the unchanged columns single out."""
    unchanged, changed = [], np.zeros(len(y), dtype=bool)
    for one, column in shared.values():
        other = column.iloc[order].reset_index(drop=True)
        present = (one.notna() & other.notna()).to_numpy()
        differs = np.zeros(len(y), dtype=bool) if one.equals(other) else present & (_hashes(one) != _hashes(other))
        if not differs.any():
            unchanged.append(one)
        elif not _is_recoding(one[present], other[present]):
            changed |= differs
    if not changed.any():
        return True
    identities = pd.DataFrame(np.transpose([_ranks(y), *map(_hashes, unchanged)]))
    return not identities.duplicated(keep=False)[changed].any()


def _is_recoding(one: pd.Series, other: pd.Series) -> bool:
    """Numbers that keep their order, or levels that are renamed or merged."""
    if pd.api.types.is_numeric_dtype(one) and pd.api.types.is_numeric_dtype(other):
        numbers, recoded = one.to_numpy(float), other.to_numpy(float)
        if any((np.diff(values[np.lexsort([values, numbers])]) >= 0).all() for values in (recoded, -recoded)):
            return True
    pairs = pd.DataFrame({"one": _hashes(one), "other": _hashes(other)}).drop_duplicates()
    n_levels = pairs.nunique()
    return bool(len(pairs) == n_levels.max() and n_levels.min() <= len(one) / 2)


def _shared_columns(first: ScoredRows, second: ScoredRows) -> SharedColumns:
    one, other = (result.used.selected.reset_index(drop=True) for result in (first, second))
    single = set(other.columns.drop_duplicates(keep=False))
    return {name: (one[name], other[name]) for name in one.columns.drop_duplicates(keep=False) if name in single}


def _ranks(y: Floats) -> np.ndarray:
    return np.unique(y, return_inverse=True)[1].astype(np.uint64)


def _hashes(column: pd.Series) -> np.ndarray:
    """Equal for equal values, whatever the column holds."""
    if pd.api.types.is_numeric_dtype(column):
        return pd.util.hash_array(column.to_numpy(float, na_value=np.nan))
    return pd.util.hash_array(np.array([str(value) for value in column], dtype=object))
