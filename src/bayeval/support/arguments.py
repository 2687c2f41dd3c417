"""Checks of scalar arguments. Each returns the value in its plain Python type."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np

from bayeval.support.errors import BayevalError, listing, shown


def whole_number(name: str, value: object, least: int = 1) -> int:
    """Accepts whole floats too, since R code writes `iter = 1e4`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        whole = isinstance(value, Integral) or float(value).is_integer()
        if whole and not value < least:
            return int(value)  # type: ignore[call-overload]
    raise BayevalError(f"{name} must be a whole number of at least {least}, not {shown(value)}.")


def optional_seed(value: object) -> int | None:
    return None if value is None else whole_number("seed", value, least=0)


def finite_number(name: str, value: object) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        return float(value)
    raise BayevalError(f"{name} must be a finite number, not {shown(value)}.")


def positive_number(name: str, value: object) -> float:
    number = finite_number(name, value)
    if number <= 0:
        raise BayevalError(f"{name} must be above 0, not {shown(value)}.")
    return number


def probability(name: str, value: object, *, ends: bool = False) -> float:
    number = finite_number(name, value)
    if not (0 <= number <= 1 if ends else 0 < number < 1):
        raise BayevalError(f"{name} must lie between 0 and 1, as in 0.95 for 95%, not {shown(value)}.")
    return number


def flag(name: str, value: object) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise BayevalError(f"{name} must be True or False, not {shown(value)}.")


def one_of(name: str, value: object, options: Collection[str]) -> str:
    if isinstance(value, str) and value in options:
        return value
    raise BayevalError(f"{name} must be one of {listing(options, 20)}, not {shown(value)}.")
