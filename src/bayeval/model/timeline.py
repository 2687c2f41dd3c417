"""The periods of a time column, numbered from 0 at the first fitted one. Gaps count."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.clocks import DAY, SECOND, Clock, spells_dates
from bayeval.data.columns import as_numbers, column_kind
from bayeval.data.frames import describe_rows
from bayeval.model.periods import (
    Period,
    day_of_month,
    midnight_margin,
    on_day_of_month,
    recognised_period,
    stated_period,
)
from bayeval.support import limits
from bayeval.support.arrays import Ints
from bayeval.support.errors import BayevalError, listing, shown

_A_MONDAY = np.datetime64("1970-01-05")
_FEW_PERIODS = 2000  # so many are never suspect
_MOST_PERIODS_PER_TIME = 20
_FARTHEST_REACH = 10  # of a prediction, or of a gap, in fitted spans
_STRAY_YEARS = 50


@dataclass(frozen=True)
class Timeline:
    column: str
    length: Period
    clock: Clock | None  # None for numbers
    origin: float = 0  # where period 0 begins, in the period's unit
    first: float = 0  # the first fitted time, in that unit
    time_of_day: int = 0  # of that time
    day_of_month: int = 1
    margin: int = 0  # added to a time before its day is taken
    n_periods: int = 0  # fitted

    @classmethod
    def learn(cls, column: pd.Series, period: object = None) -> Timeline:
        if column_kind(column) == "category":
            column = column.astype(column.cat.categories.dtype)
        if column.nunique() < 2:
            raise BayevalError(f"Column {shown(column.name)} has a single time. A time term needs at least 3.")
        has_dates = column_kind(column) != "number" or spells_dates(column)
        timeline = cls._of_dates(column, period) if has_dates else cls._of_numbers(column, period)
        periods = np.unique(timeline._numbered(column, "data"))
        timeline._check_span(periods, is_stated=period is not None)
        return replace(timeline, n_periods=int(periods[-1]) + 1)

    @classmethod
    def _of_numbers(cls, column: pd.Series, period: object) -> Timeline:
        values, name = as_numbers(column), shown(column.name)
        if not np.isfinite(values).all():
            raise BayevalError(f"Column {name} has an infinite time. Fix or drop that row.")
        if period is None and (values % 1).any():
            raise BayevalError(
                f"Column {name} must hold dates or whole numbers, but has {values[values % 1 != 0][0]:g}. "
                "Give the length of a period, as in period=0.25."
            )
        looks_monthly = np.all((values > 180_000) & (values < 230_000) & (values % 100 >= 1) & (values % 100 <= 12))
        if period is None and looks_monthly and np.ptp(values) > 12:
            raise BayevalError(
                f"Column {name} looks like years and months, such as {values[0]:.0f}, which as numbers jump at each "
                "new year. Convert it with pandas.to_datetime(column, format='%Y%m'), or write period=1."
            )
        length = stated_period(1 if period is None else period, has_dates=False)
        return cls(str(column.name), length, None, float(values.min()), float(values.min()))

    @classmethod
    def _of_dates(cls, column: pd.Series, period: object) -> Timeline:
        clock = Clock.of(column)
        local = clock.local(column)
        instants = local if clock.zone is None else clock.instants(column)
        length = recognised_period(local, instants) if period is None else stated_period(period, has_dates=True)
        margin, earliest = midnight_margin(local), int(instants.argmin())
        timeline = cls(
            str(column.name),
            length,
            clock,
            time_of_day=0 if margin else int(local[earliest] % DAY),
            day_of_month=day_of_month((local + margin) // DAY) or 1,
            margin=margin,
        )
        first = int(timeline._counts(column, "data").min())
        since_start = 0  # a stated period is the calendar's own: weeks from Monday, hours from the hour
        if period is not None and length.unit in ("tick", "month"):
            since_start = int((local[earliest] if length.unit == "tick" else first) % length.step)
        elif period is not None and length.unit == "day" and length.step % 7 == 0:
            since_start = (first - int(_A_MONDAY.astype(np.int64))) % 7
        return replace(timeline, origin=first - since_start, first=first)

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Timeline:
        clock = None if stored["clock"] is None else Clock(**stored["clock"])
        return replace(cls(**stored), length=Period(**stored["length"]), clock=clock)

    def __str__(self) -> str:
        first, last = self.labels(np.array([0, self.n_periods - 1]))
        return f"{self.column} from {first} to {last}, in {self.n_periods:,} periods ({self.period})"

    @property
    def period(self) -> str:
        return str(self.length)

    @property
    def has_dates(self) -> bool:
        return self.clock is not None

    @property
    def reach(self) -> int:
        """How many periods a prediction may lie outside the fitted ones."""
        return max(_FARTHEST_REACH * self.n_periods, _FEW_PERIODS)

    def periods(self, column: pd.Series, argument: str = "data") -> Ints:
        """The period that holds each time. Those before the fitted ones are negative."""
        periods = self._numbered(column, argument)
        too_far = (periods < -self.reach) | (periods >= self.n_periods + self.reach)
        if too_far.any():
            first, last = self.labels(np.array([0, self.n_periods - 1]))
            raise BayevalError(
                f"{shown(self.column)} is {listing(column[too_far].iloc[:1])} in "
                f"{describe_rows(column.index, too_far)} of {argument}: over {self.reach:,} periods ({self.period}) "
                f"from the fitted {first} to {last}. Check it for a slip, or refit with a longer period=."
            )
        return periods

    def times(self, periods: Ints) -> pd.Index:
        """A time in each period, placed as the fitted ones are."""
        if self.clock is None:
            numbers = self.first + self.length.step * np.asarray(periods)
            return pd.Index(numbers if (numbers % 1).any() else numbers.astype(np.int64), name=self.column)
        counts = int(self.first) + int(self.length.step) * np.asarray(periods, dtype=np.int64)
        if self.length.unit == "tick":
            return self.clock.from_instants(counts).rename(self.column)
        if self.length.unit == "business day":
            counts = np.busday_offset(_A_MONDAY, counts).astype(np.int64)
        elif self.length.unit == "month":
            counts = on_day_of_month(counts, self.day_of_month)
        return self.clock.from_local(counts * DAY + self.time_of_day).rename(self.column)

    def following(self, count: int) -> pd.Index:
        return self.times(self.n_periods + np.arange(count))

    def labels(self, periods: Ints) -> list[str]:
        times = self.times(periods)
        if self.clock is None:
            return [f"{time:.15g}" for time in times]
        if self.length.unit != "tick":
            return list(np.datetime_as_string(times.tz_localize(None).to_numpy(), "D"))
        return [time.isoformat(timespec="auto" if self.length.step % (60 * SECOND) else "minutes") for time in times]

    def _numbered(self, column: pd.Series, argument: str) -> Ints:
        if self.clock is not None:
            return (self._counts(column, argument) - int(self.origin)) // int(self.length.step)
        if column_kind(column) == "category":
            column = column.astype(column.cat.categories.dtype)
        steps = (as_numbers(column) - self.origin) / self.length.step
        return np.floor(np.clip(steps, -1e15, 1e15) + 1e-6).astype(np.int64)  # 0.3 / 0.1 is just under 3

    def _counts(self, column: pd.Series, argument: str) -> Ints:
        """In the period's unit."""
        assert self.clock is not None
        if self.length.unit == "tick":
            return self.clock.instants(column)
        days = ((self.clock.local(column) + self.margin) // DAY).astype("datetime64[D]")
        if self.length.unit != "business day":
            return (days.astype("datetime64[M]") if self.length.unit == "month" else days).astype(np.int64)
        is_weekend = ~np.is_busday(days)
        if is_weekend.any():
            raise BayevalError(
                f"{shown(self.column)} is at a weekend in {describe_rows(column.index, is_weekend)} of {argument}, but "
                "the model's period is a business day. Drop those rows, or fit the time terms with period='day'."
            )
        return np.busday_count(_A_MONDAY, days)

    def _check_span(self, periods: Ints, *, is_stated: bool) -> None:
        """`periods` are those that have rows, in order."""
        name, n_periods = shown(self.column), int(periods[-1]) + 1
        example = "period='day'" if self.length.unit == "tick" else "period='month'" if self.clock else "period=10"
        if len(periods) > 1:
            at = int(np.diff(periods).argmax())
            gap, ends = int(periods[at + 1] - periods[at]), periods[at : at + 2]
            is_stray = not is_stated and gap > max(_FARTHEST_REACH * (n_periods - gap), _FEW_PERIODS)
            if self.has_dates and gap > (n_periods - gap) / 2 and gap > _MOST_PERIODS_PER_TIME:
                before, after = self.times(ends).year
                is_stray |= after - before > _STRAY_YEARS
            if is_stray:
                before, after = self.labels(ends)
                raise BayevalError(
                    f"Column {name} jumps from {before} to {after}, a gap of {gap:,} periods ({self.period}). Mend "
                    f"the mistyped time or, if it is right, give the time term a longer period, as in {example}."
                )
        if not is_stated and n_periods > max(_MOST_PERIODS_PER_TIME * len(periods), _FEW_PERIODS):
            raise BayevalError(
                f"The {len(periods):,} different times in {name} would need {n_periods:,} periods ({self.period}). "
                f"Say what a period is, as in rw({self.column}, {example}); rows in one period share its effect."
            )
        limits.enforce(n_periods, limits.PERIODS, f"Periods ({self.period}) in {name}", f"Use fewer, as by {example}.")
