"""A column of dates, however it is typed, as times on one clock. Times are whole microseconds since 1970."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeval.data.columns import column_kind, level_text, mostly_match
from bayeval.data.dates import read_dates
from bayeval.support.arrays import Ints
from bayeval.support.errors import BayevalError, listing, shown

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR

_MONTH_NAME = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_FULL_DATE = re.compile(
    rf"(?:[a-z]+,?\s+)?(?:\d{{1,4}}([-/.])\d{{1,2}}\1\d{{1,4}}|\d{{1,2}}\w*[ -]{_MONTH_NAME},?[ -]\d{{2,4}}"
    rf"|{_MONTH_NAME} \d{{1,2}}\w*,? \d{{4}})(?:,?[ T].*)?",
    re.IGNORECASE,
)
_YEAR_AND_MONTH = re.compile(r"\d{4}[-/]\d{1,2}")
_MONTH_AND_YEAR = re.compile(rf"{_MONTH_NAME}[ -]\d{{4}}", re.IGNORECASE)
_QUARTER = re.compile(r"\d{4}[ -]?Q[1-4]")
_UTC_OFFSET = re.compile(r":\d\d(?:\.\d+)? ?(?:Z|UTC|([-+])(\d\d):?(\d\d)?)$")


def holds_dates(column: pd.Series) -> bool:
    """Whether it has a dtype of dates, or is text that is mostly whole dates. Categories are meant as labels."""
    kind = column_kind(column)
    if kind == "date":
        return not _are_durations(column)
    return kind == "text" and mostly_match(_FULL_DATE, [str(text).strip() for text in column.iloc[:200]])


def spells_dates(column: pd.Series) -> bool:
    """Whether numbers are dates written as 20240131."""
    values = column.to_numpy(dtype=float)
    return bool(np.all((values > 18e6) & (values < 23e6) & (values % 10_000 < 1232) & (values % 100 < 32)))


def _are_durations(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in ("timedelta64", "timedelta", "time")


@dataclass(frozen=True)
class Clock:
    """How the fitted column was read, so that later ones are read alike."""

    text_format: str | None = None
    zone: str | None = None

    @classmethod
    def of(cls, column: pd.Series) -> Clock:
        column = _readable(column)
        local, text_format = read_dates(column)
        offsets = _utc_offsets(column)
        if offsets is None:
            return cls(text_format)
        if (zone := _zone_name(column)) is not None:
            return cls(text_format, zone)
        minutes = int(offsets[_ticks(local).argmax()]) // (60 * SECOND)
        return cls(text_format, f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}")

    def local(self, column: pd.Series) -> Ints:
        """What the clocks showed, which goes back an hour in autumn."""
        column = _readable(column)
        if self.zone is not None and self.zone[0] not in "+-" and _zone_name(column) is not None:
            column = column.dt.tz_convert(self.zone)
        return _ticks(read_dates(column, self.text_format)[0])

    def instants(self, column: pd.Series) -> Ints:
        """In UTC, where the fitted column had a zone. Times without one are taken to be in that zone."""
        column = _readable(column)
        local = read_dates(column, self.text_format)[0]
        if self.zone is None:
            return _ticks(local)
        offsets = _utc_offsets(column)
        if offsets is None:
            return _ticks(self.from_local(_ticks(local)).tz_convert(None))
        return _ticks(local) - offsets

    def from_local(self, ticks: Ints) -> pd.DatetimeIndex:
        times = pd.DatetimeIndex(ticks.astype("datetime64[us]"))
        return times.tz_localize(self.zone, ambiguous=np.ones(len(times), dtype=bool), nonexistent="shift_forward")

    def from_instants(self, ticks: Ints) -> pd.DatetimeIndex:
        times = pd.DatetimeIndex(ticks.astype("datetime64[us]"))
        return times if self.zone is None else times.tz_localize("UTC").tz_convert(self.zone)


def _ticks(times: pd.Series | pd.Index) -> Ints:
    return np.asarray(times.to_numpy("datetime64[us]")).astype(np.int64)


def _readable(column: pd.Series) -> pd.Series:
    """For `read_dates`, which needs a day: a month or a quarter is its first."""
    if column_kind(column) == "category":
        column = column.astype(column.cat.categories.dtype)
    if pd.api.types.infer_dtype(column) == "period":
        return column.astype(pd.PeriodDtype(column.iloc[0].freq)).dt.to_timestamp()
    kind = column_kind(column)
    if kind == "bool" or _are_durations(column) or (kind == "number" and not spells_dates(column)):
        raise BayevalError(
            f"Column {shown(column.name)} must hold dates here, but has values such as {listing(column.iloc[:1])}. "
            "Convert it with pandas.to_datetime."
        )
    if kind != "text":
        return column
    first, texts = str(column.iloc[0]).strip(), column.astype(str).str.strip()
    if _YEAR_AND_MONTH.fullmatch(first):
        return texts + "-01"
    if _QUARTER.fullmatch(first):
        return texts.str[:4] + texts.str[-1].map({"1": "-01-01", "2": "-04-01", "3": "-07-01", "4": "-10-01"})
    return "1 " + texts if _MONTH_AND_YEAR.fullmatch(first) else column


def _zone_name(column: pd.Series) -> str | None:
    """Where the dtype has a zone that can be found again by its name."""
    zone = getattr(column.dtype, "tz", None) or getattr(getattr(column.dtype, "pyarrow_dtype", None), "tz", None)
    return str(zone) if zone is not None and re.fullmatch(r"[A-Za-z][\w/+-]*", str(zone)) else None


def _utc_offsets(column: pd.Series) -> Ints | None:
    """Where every value states one."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return _ticks(column.dt.tz_localize(None)) - _ticks(column.dt.tz_convert(None))
    if not _UTC_OFFSET.search(level_text(column.iloc[0]).strip()):
        return None
    codes, values = pd.factorize(column)
    offsets = []
    for value in values:
        found = _UTC_OFFSET.search(level_text(value).strip())
        if found is None:
            return None
        sign, hours, minutes = found.groups("0")
        offsets.append((-1 if sign == "-" else 1) * (60 * int(hours) + int(minutes)) * 60 * SECOND)
    return np.array(offsets, dtype=np.int64)[codes]
