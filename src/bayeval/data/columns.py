"""Reading one column as numbers or as labels, whatever its dtype, and refusing what is ambiguous."""

from __future__ import annotations

import datetime
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import spelling
from bayeval.support.arrays import Bools, Floats, Ints
from bayeval.support.errors import BayevalError, listing, shown

_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal"}
_DATE_KINDS = {"datetime64", "datetime", "date", "period", "timedelta64", "timedelta", "time"}
_CURRENCY = "[$\u20ac\u00a3\u00a5\u20b9]"
_NUMBER_TEXT = re.compile(
    rf"['(]?[-+\u2212<>]?\s*{_CURRENCY}?\s*[-+\u2212]?[.,]?\d[\d\s.,'\u2019_]*(?:[eE][-+]?\d+)?\s*(?:%|{_CURRENCY})?[)-]?"
)
_DATE_TEXT = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?:[ T].*)?")
_RANGE_TEXT = re.compile(r"\d+\+|[<>]=? ?\d+|\d+ ?- ?\d+")
_MISSING_MARKS = {"NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A"}
_MOST_UNREPEATED_LEVELS = 30
_MOST_BANDS = 12


@dataclass(frozen=True)
class Labels:
    """A categorical column. Levels are text so that they match across dtypes and survive saving."""

    codes: Ints
    levels: tuple[str, ...]

    def positions_in(self, known: Sequence[str]) -> Ints:
        """Each row's position among `known` levels, matched by value, or -1."""
        return np.array(spelling.find_labels(self.levels, known), dtype=np.intp)[self.codes]

    def levels_of(self, rows: Bools) -> list[str]:
        return [self.levels[code] for code in np.unique(self.codes[rows])]


def level_text(value: object) -> str:
    """One spelling whatever the dtype: 7.0 is "7", since a missing value turns integers into floats."""
    if type(value) is str:
        return value
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else str(value)


def column_kind(column: pd.Series) -> str:
    """One of "number", "bool", "category", "date" and "text"."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    inferred = pd.api.types.infer_dtype(column, skipna=True)
    if inferred in _NUMBER_KINDS:
        return "number"
    if inferred in _DATE_KINDS:
        return "date"
    return "bool" if inferred == "boolean" else "text"


def is_missing(column: pd.Series) -> Bools:
    """Blank text counts, as an empty cell does."""
    kind = column_kind(column)
    if kind == "number":
        return np.isnan(as_numbers(column))
    if kind != "text":
        return column.isna().to_numpy(dtype=bool)
    codes, values = _factorize(column)
    return np.array([*(not spelling.normal_form(str(value)) for value in values), True])[codes]


def as_numbers(column: pd.Series) -> Floats:
    kind = column_kind(column)
    if kind in ("number", "bool") or column.isna().all():
        plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
        return np.asarray(column, dtype=float) if plain else column.to_numpy(dtype=float, na_value=np.nan)
    if kind == "date":
        raise _dates_error(column)
    if kind == "text":
        refuse_numbers_as_text(column, "")
    raise BayevalError(
        f"Column {shown(column.name)} must hold numbers here, but holds {'categories' if kind == 'category' else kind} "
        f"such as {listing(column.dropna().unique()[:3])}. Convert it with pandas.to_numeric."
    )


def as_labels(column: pd.Series) -> Labels:
    """The levels that occur, in category order or else sorted. The column has no missing values."""
    if column_kind(column) == "category":
        used, codes = np.unique(column.cat.codes.to_numpy(), return_inverse=True)
        return _merged(codes, [level_text(value) for value in column.cat.categories[used]])
    codes, values = _factorize(column)
    keys = values if all(isinstance(value, Real) for value in values) else list(map(str, values))
    order = sorted(range(len(values)), key=keys.__getitem__)
    return _merged(np.argsort(order)[codes], [level_text(values[code]) for code in order])


def as_checked_labels(column: pd.Series) -> Labels:
    """`as_labels`, but text that the user has not vouched for has one level for each value, however it is typed."""
    labels = as_labels(column)
    if column_kind(column) != "text":
        return labels
    values = [spelling.value_of(level) for level in labels.levels]
    names: dict[str, str] = {}
    for value, level in zip(values, labels.levels, strict=True):
        if names.get(value) != value:  # of several spellings, the normal one is best
            names[value] = spelling.tidy(level)
    position = {value: code for code, value in enumerate(sorted(names))}
    levels = tuple(names[value] for value in position)
    _refuse_slips(column, levels)
    _refuse_padded_marks(column, labels.levels)
    return Labels(np.array([position[value] for value in values], dtype=np.intp)[labels.codes], levels)


def _refuse_slips(column: pd.Series, levels: Sequence[str]) -> None:
    alike = defaultdict(list)
    for level in levels:
        alike[spelling.likeness(level)].append(level)
    clashes = [level for group in alike.values() if len(group) > 1 for level in group]
    if clashes:
        raise BayevalError(
            f"Column {shown(column.name)} has levels that differ only in case, spaces or punctuation: "
            f"{listing(clashes, 6)}. Merge them with .str.lower() or .replace(). {_levels_advice(column)}"
        )


def _refuse_padded_marks(column: pd.Series, levels: Sequence[str]) -> None:
    marks = [level for level in levels if level != level.strip() and level.strip() in _MISSING_MARKS]
    if marks:
        raise BayevalError(
            f"Column {shown(column.name)} contains {listing(marks)}, which looks like a missing value with spaces "
            f"around it. Read the file with skipinitialspace=True or na_values=. {_levels_advice(column)}"
        )


def as_predictor_labels(column: pd.Series) -> Labels:
    """`as_checked_labels`, refusing text that would silently become a level for every number, date or row."""
    kind = column_kind(column)
    if kind == "bool":
        return Labels(as_numbers(column).astype(np.intp), ("False", "True"))
    if kind == "date":
        raise _dates_error(column)
    if kind == "text":
        refuse_numbers_as_text(column, _levels_advice(column))
    labels = as_checked_labels(column)
    if kind == "text" and len(labels.levels) > max(_MOST_UNREPEATED_LEVELS, len(column) / 2):
        raise BayevalError(
            f"Column {shown(column.name)} is text with {len(labels.levels):,} different values in {len(column):,} rows "
            f"({listing(labels.levels[:3])}), like an identifier, a date or numbers with units. Leave it out or "
            f"convert it, for example with pandas.to_numeric. {_levels_advice(column)}"
        )
    return labels


def factorize(column: pd.Series) -> tuple[Ints, Any]:
    """`pandas.factorize`, whose older versions compare Python strings only up to their first NUL."""
    if column.dtype != object and getattr(column.dtype, "storage", None) != "python":
        return pd.factorize(column)  # type: ignore[no-any-return]
    padded = np.concatenate([column.to_numpy(dtype=object), np.array([None])])  # None makes it compare objects
    codes, values = pd.factorize(padded)
    return codes[:-1], values


def _factorize(column: pd.Series) -> tuple[Ints, list[Any]]:
    try:
        codes, values = factorize(column)
    except TypeError as error:
        raise BayevalError(f"Column {shown(column.name)} holds lists or the like. Give one value a cell.") from error
    if values.dtype == np.float32:
        return codes, list(values.to_numpy())  # as a Python float, 0.1 would gain digits
    return codes, values.tolist()


def _merged(codes: Ints, texts: list[str]) -> Labels:
    """Values that read the same, such as 1 and "1", are one level."""
    position = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return Labels(np.array([position[text] for text in texts], dtype=np.intp)[codes], tuple(position))


def _is_missing_mark(text: str) -> bool:
    return text in _MISSING_MARKS or not any(map(str.isalnum, text))


def _levels_advice(column: pd.Series) -> str:
    return f"If they are meant as separate levels, write C({column.name}) or give the column a category dtype."


def _dates_error(column: pd.Series) -> BayevalError:
    return BayevalError(
        f"Column {shown(column.name)} holds dates or times, such as {listing(column.dropna().iloc[:1])}. Leave it out, "
        "or make a column of numbers from it: for dates, (dates - dates.min()).dt.days after pandas.to_datetime."
    )


def mostly_match(pattern: re.Pattern[str], texts: Sequence[str]) -> bool:
    return sum(pattern.fullmatch(text) is not None for text in texts) > len(texts) / 2


def refuse_numbers_as_text(column: pd.Series, other_way: str) -> None:
    texts = [spelling.normal_form(str(value)) for value in _factorize(column)[1][:2000]]
    if mostly_match(_DATE_TEXT, texts):
        raise _dates_error(column)
    meaningful = [text for text in texts if not _is_missing_mark(text)]
    if not mostly_match(_NUMBER_TEXT, meaningful):
        return
    distinct = column.dropna().drop_duplicates().astype(str)
    culprits = distinct[pd.to_numeric(distinct, errors="coerce").isna()]
    if other_way and len(texts) <= _MOST_BANDS and len(culprits) and all(map(_RANGE_TEXT.fullmatch, culprits)):
        return  # bands, such as 0, 1, 2, 3+
    raise BayevalError(
        f"Column {shown(column.name)} looks like numbers but is text, with values such as "
        f"{listing((culprits if len(culprits) else distinct).iloc[:3])}. Read the file with decimal=, thousands= or "
        f"na_values=, or remove the symbols and convert with pandas.to_numeric. {other_way}".strip()
    )
