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
    return {name: (np.sin if name[:3] == "sin" else np.cos)(int(name[3:]) * angles) for name in names}


def distinct_waves(source: str, times: Floats, period: float, harmonics: int | None) -> list[str]:
    """The names of the waves. One that is quicker than two of the data's steps would repeat a slower one."""
    per_cycle = _times_per_cycle(times, period)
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


def wave_prior_scales(times: Floats, period: float, names: list[str]) -> list[float]:
    """The share of the outcome's sd that each wave is expected to have.

    Seasons are mostly smooth, so it falls with the square of the wave's number, but no lower than in a pattern of
    pure noise. Under vague priors, the quick waves would repeat one year's accidents in every forecast.
    """
    least = _times_per_cycle(times, period) ** -0.5
    return [max(int(name[3:]) ** -2.0, least) for name in names]


def _times_per_cycle(times: Floats, period: float) -> int:
    gaps = np.diff(np.unique(times))
    return round(period / gaps[gaps <= 1.5 * gaps.min()].mean())
