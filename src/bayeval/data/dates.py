"""Dates as people write them. Text is read only when it has exactly one reading."""

from __future__ import annotations

import re

import pandas as pd

from bayeval.data.columns import column_kind, level_text
from bayeval.data.spelling import normal_form
from bayeval.support.errors import BayevalError, listing, shown

_TIME_OF_DAY = re.compile(r"(?:[T ]|, )\s*(\d{1,2}:\d{2}.*)$")
_DAY_NAME = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+", re.IGNORECASE)
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b", re.IGNORECASE)
_FORMATS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d", "%Y%m%d"),
    *(pattern.replace("M", month) for month in ("%b", "%B") for pattern in ("%d M %Y", "M %d %Y", "%Y M %d")),
    *(pattern.replace("M", month) for month in ("%b", "%B") for pattern in ("%d M %y", "M %d %y")),
)


def read_dates(column: pd.Series, known_format: str | None = None) -> tuple[pd.Series, str | None]:
    """The local calendar dates of a complete column, and the format that text was read with.

    `known_format`, from an earlier reading, settles text that would be ambiguous by itself.
    """
    if pd.api.types.is_datetime64_any_dtype(column.dtype) and not isinstance(column.dtype, pd.ArrowDtype):
        return column.dt.tz_localize(None), None
    codes, values = pd.factorize(column)
    texts = pd.Series([normal_form(level_text(value)) for value in values], dtype=object)
    days = texts.str.replace(_TIME_OF_DAY, "", regex=True).str.replace(_DAY_NAME, "", regex=True)
    days = days.str.replace(_ORDINAL, "", regex=True).str.replace(r"[\s,./-]+", " ", regex=True).str.strip()
    attempts = {pattern: _parse(days, pattern) for pattern in _FORMATS}
    readings = {pattern: dates for pattern, dates in attempts.items() if dates.notna().all()}
    if not readings:
        unread = texts[min(attempts.values(), key=lambda dates: dates.isna().sum()).isna()]
        raise BayevalError(
            f"Column {shown(column.name)} cannot be read as dates in one format, "
            f"because of {listing(unread.iloc[:3])}. "
            "Fix those values, or convert the column with pandas.to_datetime(column, format=...)."
        )
    pattern = known_format if known_format in readings else next(iter(readings))
    assert pattern is not None
    dates = readings[pattern]
    rivals = [other for other in readings.values() if (other != dates).any()]
    if rivals and pattern != known_format:
        row = int((rivals[0] != dates).argmax())
        raise BayevalError(
            f"The dates in column {shown(column.name)} are ambiguous: {shown(texts[row])} may be "
            f"{dates[row]:%d %B %Y} or {rivals[0][row]:%d %B %Y}. "
            "Say which with pandas.to_datetime(column, format=...)."
        )
    return pd.Series((dates + _times_of_day(texts)).to_numpy()[codes], index=column.index, name=column.name), pattern


def _parse(days: pd.Series, pattern: str) -> pd.Series:
    dates = pd.to_datetime(days, format=pattern, errors="coerce")
    return dates.where(days.str.len() == 8) if pattern == "%Y%m%d" else dates  # else 2011111 has two readings


def _times_of_day(texts: pd.Series) -> pd.Series:
    clock = texts.str.extract(_TIME_OF_DAY)[0].fillna("0:00").astype(str)
    parts = clock.str.extract(r"(\d+):(\d+)(?::(\d+(?:\.\d+)?))?\s*([AaPp](?=\.?[Mm]))?")
    hours = parts[0].astype(float)
    hours = hours.where(parts[3].isna(), hours % 12 + 12 * parts[3].isin(["P", "p"]))
    return pd.to_timedelta(3600 * hours + 60 * parts[1].astype(float) + parts[2].astype(float).fillna(0), unit="s")


def read_order(column: pd.Series) -> pd.Series:
    """A complete column in a form that sorts in time: text is read as dates, since it sorts by spelling."""
    kind = column_kind(column)
    if kind == "category" and not column.cat.ordered:
        return read_order(column.astype(column.cat.categories.dtype))
    return read_dates(column)[0] if kind == "text" else column
