"""`weights=`, `offset=` and `subset=`. A recipe holds each as text, so values for each row become a column first."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.data.frames import GIVEN_COLUMNS, describe_rows, get_column, require_columns
from bayeval.data.missing import incomplete_rows, select_rows
from bayeval.data.row_values import UsedRows
from bayeval.model import syntax
from bayeval.model.expressions import Evaluator, Learnt
from bayeval.model.functions import check_functions
from bayeval.support.arrays import Bools, Floats
from bayeval.support.errors import BayevalError, listing, shown


def as_text(given: Mapping[str, Any], frame: pd.DataFrame) -> tuple[dict[str, str | None], pd.DataFrame]:
    """The arguments as a recipe holds them, and `frame` with a column for each that gave values."""
    texts: dict[str, str | None] = {}
    for argument, value in given.items():
        if not (value is None or isinstance(value, str)):
            if np.ndim(value) == 0:
                raise BayevalError(f"{argument} must name a column or give a value for each row, not {shown(value)}.")
            values = UsedRows.all_of(frame).values(value, argument, complete=False)
            value = GIVEN_COLUMNS[argument]
            frame = frame.assign(**{value: values.array})
        is_name = argument != "weights" and value in frame.columns
        texts[argument] = syntax.source(syntax.Name(value)) if value and is_name else value
    return texts, frame


def columns_in(expression: str | None) -> list[str]:
    return [] if expression is None else syntax.required_columns(syntax.parse_expression(expression))


def rows_not_excluded(frame: pd.DataFrame, subset: str) -> Bools:
    """Rows that miss a value of the condition stay, to be dropped and counted with the other incomplete ones."""
    try:
        condition, names = syntax.parse_expression(subset), columns_in(subset)
    except BayevalError as error:
        raise BayevalError(
            f"subset={shown(subset)} cannot be read. Write it as in a formula, such as \"age >= 18 & arm == 'new'\", "
            "with &, | and ! for and, or and not; or pass a mask."
        ) from error
    check_functions(condition)
    require_columns(frame, names, "The data for subset=")
    known = ~incomplete_rows(frame, names)
    values = Evaluator(select_rows(frame[names], known), Learnt(), learning=True).series(condition)
    if columns.column_kind(values) not in ("bool", "number") or not np.isin(columns.as_numbers(values), (0, 1)).all():
        raise BayevalError(
            f"subset must be true or false in each row, as in subset='age >= 18', but gives {listing(values[:3])}. "
            "To choose rows by their position, pass data.iloc[positions] as the data."
        )
    stays = ~known
    stays[known] = columns.as_numbers(values) == 1
    if not stays.any():
        raise BayevalError(f"subset={shown(subset)} is true in no row. Check the condition.")
    return stays


def read_frequencies(frame: pd.DataFrame, name: str, chosen: Bools) -> Floats:
    """How often each row counts: 0 unless it is `chosen`, and NaN where that is missing."""
    counts = np.where(chosen, columns.as_numbers(get_column(frame, name, "The data for weights=")), 0.0)
    invalid = ~np.isnan(counts) & (np.isinf(counts) | (counts < 0) | (counts != np.round(counts)))
    if invalid.any():
        raise BayevalError(
            f"weights are frequencies, so they must be whole numbers from 0 up, but {shown(name)} is "
            f"{listing(counts[invalid][:3].tolist())} in {describe_rows(frame.index, invalid)}. For survey weights, "
            "fit without them and use be.avg_predictions(fit, weights=...). For rows of unequal precision, model the "
            "spread, as in submodels={'sigma': '~ log(n)'}."
        )
    if (counts == 0).all():
        raise BayevalError(f"weights={shown(name)} is 0 in every row, which leaves none. Check that column.")
    return counts
