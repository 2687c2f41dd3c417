"""The length of a time term's period: as stated by `period=`, or recognised from the times."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from bayeval.data.clocks import DAY, HOUR, SECOND
from bayeval.support.arrays import Ints
from bayeval.support.errors import BayevalError, shown

_FEWEST_BUSINESS_DAYS = 10  # before it is believed that weekends never occur


@dataclass(frozen=True)
class Period:
    unit: str  # "number", "tick" (a microsecond), "day", "business day" or "month"
    step: float  # in that unit

    def __str__(self) -> str:
        if self.unit == "number":
            return f"{self.step:g}"
        for name, named in _NAMED.items():
            if named.unit == self.unit and self.step % named.step == 0:
                return name if self.step == named.step else f"{self.step // named.step:g} {name}s"
        return f"{self.step / SECOND:g} seconds"


_NAMED = {  # coarsest first
    "year": Period("month", 12),
    "quarter": Period("month", 3),
    "month": Period("month", 1),
    "week": Period("day", 7),
    "business day": Period("business day", 1),
    "day": Period("day", 1),
    "hour": Period("tick", HOUR),
    "minute": Period("tick", 60 * SECOND),
    "second": Period("tick", SECOND),
}
_PANDAS_NAMES = {
    spelling: name
    for name, spellings in zip(_NAMED, ("y ys ye", "q qs qe", "m ms me", "w", "b", "d", "h", "min", "s"), strict=True)
    for spelling in spellings.split()
}


def stated_period(stated: object, *, has_dates: bool) -> Period:
    """A number is in the column's own units or, for dates, in days."""
    if isinstance(stated, float | int) and not isinstance(stated, bool) and stated > 0:
        if not has_dates:
            return Period("number", stated)
        if stated % 1 == 0:
            return Period("day", int(stated))
    found = re.fullmatch(r"([1-9]\d{0,3})? ?([a-z ]+)", str(stated).strip().lower())
    if found and has_dates:
        named = _NAMED.get(_PANDAS_NAMES.get(found[2], found[2].removesuffix("s")))
        if named is not None:
            return Period(named.unit, named.step * int(found[1] or 1))
    wanted = f"one of {', '.join(map(repr, _NAMED))}, or a multiple such as '15 minutes'"
    raise BayevalError(
        f"period={shown(stated)} must be {wanted if has_dates else 'a number above 0, as the times are'}."
    )


def recognised_period(local: Ints, instants: Ints) -> Period:
    """The coarsest calendar unit that holds all the times."""
    if not is_one_time_of_day(local):
        return Period("tick", int(np.gcd.reduce(np.diff(np.unique(instants)))))
    days = np.unique((local + midnight_margin(local)) // DAY)
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]").astype(np.int64)
    if day_of_month(days) is not None:
        common = np.gcd.reduce(np.diff(months))
        return Period("month", next(step for step in (12, 3, 1) if common % step == 0))
    if not (np.diff(days) % 7).any():
        return _NAMED["week"]
    is_business = len(days) >= _FEWEST_BUSINESS_DAYS and np.is_busday(dates).all()
    return _NAMED["business day" if is_business else "day"]


def is_one_time_of_day(local: Ints) -> bool:
    """But for a change of the clocks, which moves a daily time by an hour when it is kept in UTC."""
    times = np.unique(local % DAY)
    if len(times) == 2 and times[1] - times[0] in (HOUR, DAY - HOUR):
        return bool(np.diff(np.unique(local)).min() >= DAY - HOUR)
    return len(times) == 1


def midnight_margin(local: Ints) -> int:
    """An hour, where a change of the clocks moves a daily time back across midnight."""
    return HOUR if np.ptp(local % DAY) == DAY - HOUR and is_one_time_of_day(local) else 0


def on_day_of_month(months: Ints, day: int) -> Ints:
    """That day of each month, or its last if it is too short. Months and days count from 1970."""
    with_next = np.array([months, months + 1]).astype("datetime64[M]")
    starts, next_starts = with_next.astype("datetime64[D]").astype(np.int64)
    return np.minimum(starts + day, next_starts) - 1


def day_of_month(days: Ints) -> int | None:
    """The one that all `days` fall on, if any: 31 for the last. The first or last business day counts too."""
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]").astype(np.int64)
    starts, ends = (on_day_of_month(months, day).astype("datetime64[D]") for day in (1, 31))
    latest = int((dates - starts).astype(np.int64).max()) + 1
    if len(np.unique(months)) < len(np.unique(days)):
        return None
    if np.all(dates >= np.busday_offset(ends, 0, roll="backward")):
        return 31
    if np.all(days == on_day_of_month(months, latest)):
        return latest
    return 1 if np.all(dates <= np.busday_offset(starts, 0, roll="forward")) else None
