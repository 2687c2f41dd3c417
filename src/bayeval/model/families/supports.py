"""The values that an outcome can take, and what to tell a user whose outcome has others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeval.support.arrays import Bools, Floats

MEAN_CAP = 1e15  # simulated counts stay exact as floats and far from overflowing as integers

_ANY_NUMBER = "Fix those rows, or use family='gaussian' or 'student_t', which take any number."


@dataclass(frozen=True)
class Support:
    needs: str  # completes "The family needs ..."
    contains: Callable[[Floats], Bools]
    fault: Callable[[Floats], tuple[str, str]]  # given a refused outcome: what those rows are, and the way out
    discrete: bool = False
    has_trials: bool = False
    has_classes: bool = False  # ordered ones, parted by cutpoints that stand in for an intercept
    has_mass_at_zero: bool = False  # and a density elsewhere


def _is_count(y: Floats) -> Bools:
    return (y >= 0) & (y == np.round(y)) & (y <= MEAN_CAP)


def _not_counts(y: Floats) -> tuple[str, str]:
    if (y > MEAN_CAP).any():
        return (
            f"above {MEAN_CAP:g}",
            "Fix those rows, or model amounts of that size with family='gamma' or 'lognormal'.",
        )
    return "negative or fractional", "Fix those rows; for a rate, model the count with offset(log(exposure))."


def _not_positive(y: Floats) -> tuple[str, str]:
    if (y < 0).any():
        return "zero or negative", _ANY_NUMBER
    remedy = "For amounts that can be zero, use family='hurdle_gamma' or 'hurdle_lognormal'"
    return "zero", remedy + ("; for counts, 'neg_binomial_2'." if _is_count(y).all() else ".")


def _negative(y: Floats) -> tuple[str, str]:
    return "negative", _ANY_NUMBER


def _not_shares(y: Floats) -> tuple[str, str]:
    if y.min() < 0 or y.max() > 100:
        return "outside that range", "Divide it by its upper limit; if it has none, use family='gamma' or 'gaussian'."
    if y.max() > 1:
        return "outside that range", "If these are percentages, divide them by 100."
    if np.isin(y, (0, 1)).all():
        return "exactly 0 or 1", "For a yes or no outcome, use family='binomial'."
    return "exactly 0 or 1", (
        "If the shares come from counts, use cbind(successes, failures) with family='binomial'. If they are rounded, "
        "move them just inside, as in (y * (n - 1) + 0.5) / n for n rows."
    )


def _not_whole(y: Floats) -> tuple[str, str]:
    return "fractional", "Make its values classes with pd.Categorical(column, ordered=True), or use family='gaussian'."


_COUNTS = "counts, whole numbers from 0 to 1e15"

REALS = Support("finite numbers", np.isfinite, lambda y: ("not finite", "Fix those rows."))
POSITIVES = Support("numbers above 0", lambda y: y > 0, _not_positive)
AMOUNTS = Support("numbers of 0 or more", lambda y: y >= 0, _negative, has_mass_at_zero=True)
SHARES = Support("numbers strictly between 0 and 1", lambda y: (y > 0) & (y < 1), _not_shares)
COUNTS = Support(_COUNTS, _is_count, _not_counts, discrete=True)
SUCCESSES = Support(_COUNTS, _is_count, _not_counts, discrete=True, has_trials=True)
CLASSES = Support(
    "ordered categories or whole numbers", lambda y: _is_count(np.abs(y)), _not_whole, discrete=True, has_classes=True
)
