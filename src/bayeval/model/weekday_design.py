"""The design of the weekday models: an intercept and an effect for each day."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.data.columns import Labels
from bayeval.data.dates import read_dates
from bayeval.data.frames import describe_rows
from bayeval.data.spelling import normal_form
from bayeval.model.date_functions import DAYS
from bayeval.model.design import Design, Rows
from bayeval.model.families import GAUSSIAN
from bayeval.model.outcome import Outcome
from bayeval.model.syntax import Name
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError, listing, shown

_LONG_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_IMPROPER = (
    "The posterior is improper: the data cannot tell the Intercept from the seven day effects, since adding any amount "
    "to the Intercept and taking it from every effect changes no prediction. The chains wander along that direction, "
    "so those eight estimates mean nothing. Each day's mean (be.weekday_means), sigma and all predictions are still "
    "right. For estimates that mean something, use prior='empirical', which makes one day the baseline."
)

DaySource = str | tuple[str, ...] | None  # a column, seven indicator columns, or the index


def day_number(name: object) -> int:
    """0 for Monday, in any case and shortened to two letters or more; -1 if it is no day."""
    text = normal_form(str(name)).rstrip(".").casefold()
    return next((number for number, day in enumerate(_LONG_DAYS) if len(text) >= 2 and day.startswith(text)), -1)


def day_source(day: str | Sequence[str] | None) -> DaySource:
    if day is None or isinstance(day, str):
        return day
    if np.ndim(day) != 1 or len(day) != 7:
        raise BayevalError("day must name one column of dates or weekday names, or list seven indicator columns.")
    return tuple(day)


def source_columns(source: DaySource) -> list[str]:
    return [] if source is None else [source] if isinstance(source, str) else list(source)


@dataclass(frozen=True)
class WeekdayDesign(Design):
    source: DaySource
    first_day: int
    date_format: str | None = None

    @classmethod
    def learn(
        cls, frame: pd.DataFrame, y: str, source: DaySource, first_day: str, *, every_day: bool
    ) -> tuple[WeekdayDesign, Rows]:
        """With `every_day` the first day has an effect too, which the data cannot tell from the intercept."""
        first = day_number(first_day)
        if first < 0:
            raise BayevalError(f"first_day must be a weekday, one of {listing(DAYS, 7)}, not {shown(first_day)}.")
        names = ("Intercept", *(DAYS[(first + step) % 7] for step in range(0 if every_day else 1, 7)))
        design = cls(Outcome(Name(y), GAUSSIAN), names, names, (), source, first)
        _, _, date_format = design._read(frame, "data")
        design = replace(design, date_format=date_format)
        rows = design.encode(frame, "data", outcome=True)
        absent = [day for number, day in enumerate(DAYS) if number not in rows.factors["weekday"].codes]
        if absent:
            raise BayevalError(
                f"The data has no rows for {listing(absent, 7)}, and a weekday model needs all seven days. For a "
                "shorter week, fit be.stan_glm('y ~ day', data) with a column of day names."
            )
        return design, rows

    @property
    def predictor_columns(self) -> list[str]:
        return source_columns(self.source)

    @property
    def reads_index(self) -> bool:
        return self.source is None

    @property
    def has_baseline(self) -> bool:
        return len(self.names) == 7

    @property
    def stan_program(self) -> str:
        return "weekday_empirical" if self.has_baseline else "weekday_flat"

    @property
    def impropriety(self) -> str | None:
        return None if self.has_baseline else _IMPROPER

    @property
    def baseline_names(self) -> dict[int, str]:
        return {1: DAYS[self.first_day]} if self.has_baseline else {}

    @property
    def remark(self) -> str:
        return "empirical priors" if self.has_baseline else "flat priors"

    @property
    def week(self) -> Floats:
        """The row of the design matrix for each day, Monday to Sunday."""
        return np.array([[name in ("Intercept", day) for name in self.names] for day in DAYS], dtype=float)

    def predictors(self, frame: pd.DataFrame, argument: str, *, known_groups: bool) -> Rows:
        days = self._read(frame, argument)[0]
        return Rows.of_predictors(frame.index, self.week[days], factors={"weekday": Labels(days, DAYS)})

    def time_order(self, frame: pd.DataFrame) -> pd.Series | None:
        return self._read(frame, "data")[1]

    def stored(self) -> dict[str, Any]:
        return {
            "y": self.outcome.label,
            "names": self.names,
            "source": self.source,
            "first_day": self.first_day,
            "date_format": self.date_format,
        }

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> WeekdayDesign:
        outcome, names = Outcome(Name(stored["y"]), GAUSSIAN), tuple(stored["names"])
        return cls(outcome, names, names, (), day_source(stored["source"]), stored["first_day"], stored["date_format"])

    def _read(self, frame: pd.DataFrame, argument: str) -> tuple[Ints, pd.Series | None, str | None]:
        """Each row's weekday, and the dates and their text format where there are any."""
        if isinstance(self.source, tuple):
            return self._from_indicators(frame, self.source), None, None
        column = index_dates(frame, argument) if self.source is None else frame[self.source]
        if self.source is None and column.hasnans:
            raise BayevalError(f"The index of {argument} has {column.isna().sum()} missing dates. Drop those rows.")
        codes, values = pd.factorize(column)
        if pd.api.types.is_numeric_dtype(pd.Series(list(values[:50]))) and np.max(np.asarray(values)) < 1e7:
            raise BayevalError(
                f"Column {shown(column.name)} holds bare numbers ({listing(values[:3])}), which are ambiguous: 0 is "
                "Monday in pandas but Sunday elsewhere, and others count from 1. Give dates, or map them to day names."
            )
        named = np.array([day_number(value) for value in values[:100]], dtype=np.intp)
        if (named >= 0).any():
            if (named < 0).any() or len(values) > 100:
                raise BayevalError(
                    f"Column {shown(column.name)} has weekday names, but also {listing(values[:100][named < 0][:3])}. "
                    f"Use English names, short or long, such as {listing(DAYS, 7)}."
                )
            return named[codes], None, None
        dates, date_format = read_dates(column, self.date_format)
        return dates.dt.day_of_week.to_numpy(dtype=np.intp), dates, date_format

    def _from_indicators(self, frame: pd.DataFrame, names: tuple[str, ...]) -> Ints:
        named = [max(map(day_number, re.split(r"[\W_\d]+", str(name)))) for name in names]  # as in day_Friday
        if set(named) == set(range(7)) and named != [(self.first_day + step) % 7 for step in range(7)]:
            raise BayevalError(
                f"The indicator columns must run through the week from first_day={shown(DAYS[self.first_day])}, "
                f"but are {listing(names, 7)}. Reorder them, or change first_day."
            )
        indicators = np.column_stack([columns.as_numbers(frame[name]) for name in names])
        invalid = ~np.isin(indicators, (0, 1)).all(axis=1) | (indicators.sum(axis=1) != 1)
        if invalid.any():
            raise BayevalError(
                f"The seven indicator columns must be 0 or 1 and sum to 1 in each row, but do not in "
                f"{describe_rows(frame.index, invalid)}. Mark exactly one day a row."
            )
        return (indicators.argmax(axis=1) + self.first_day) % 7


def index_dates(frame: pd.DataFrame, argument: str) -> pd.Series:
    index = frame.index
    if isinstance(index, pd.PeriodIndex) and index.freqstr == "D":
        index = index.to_timestamp()
    if not isinstance(index, pd.DatetimeIndex):
        raise BayevalError(
            f"{argument} has no DatetimeIndex to take the weekdays from. Give it one, or fit with day= naming a column "
            "of dates or weekday names."
        )
    return index.to_series(name="date")
