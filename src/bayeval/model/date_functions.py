"""What a formula makes of dates: `weekday`, `month` and `season`."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayeval.data.clocks import DAY
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError, shown

DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
DEFAULT_HARMONICS = 10


def weekday(local: Ints) -> pd.Categorical:
    return pd.Categorical.from_codes((local // DAY + 3) % 7, DAYS)  # 1970 began on a Thursday


def month(local: Ints) -> pd.Categorical:
    return pd.Categorical.from_codes(local.astype("datetime64[us]").astype("datetime64[M]").astype(int) % 12, _MONTHS)


DATE_FACTORS = {"weekday": weekday, "month": month}


def waves(times: Floats, period: float, names: list[str]) -> dict[str, Floats]:
    """For `names` such as "sin1" and "cos2"."""
    angles = 2 * np.pi * (times % period) / period
    return {name: (np.sin if name[:3] == "sin" else np.cos)(wave_number(name) * angles) for name in names}


def wave_number(name: str) -> int:
    return int(name[3:])


def distinct_waves(source: str, times: Floats, period: float, harmonics: int | None) -> list[str]:
    """The names of the waves. One that is quicker than two of the data's steps would repeat a slower one."""
    gaps = np.diff(np.unique(times))
    per_cycle = round(period / gaps[gaps <= 1.5 * gaps.min()].mean())
    most = per_cycle // 2
    if most < (harmonics or 1):
        way_out = f"Use k={most} or less." if most else "Give period= in the column's units, which for dates are days."
        raise BayevalError(f"{shown(source)} has more waves than {per_cycle} times in a cycle can show. {way_out}")
    harmonics = harmonics or min(DEFAULT_HARMONICS, most)
    names = [f"{wave}{number}" for number in range(1, harmonics + 1) for wave in ("sin", "cos")]
    if 2 * harmonics == per_cycle:  # the last pair only alternates, so that one of them is enough
        last = waves(times, period, names[-2:])
        names.remove(min(last, key=lambda name: last[name].var()))
    return names
