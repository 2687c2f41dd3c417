"""Priors as users state them."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.support.arguments import finite_number, flag, positive_number
from bayeval.support.errors import BayevalError

Numbers = float | Sequence[float] | np.ndarray[Any, Any]
Stated = float | tuple[float, ...]

MAGNITUDE = 1e50  # of data and priors: the square of a ratio of two such numbers must not overflow


class Default(enum.Enum):
    """Marks an omitted prior, since `None` means a flat one."""

    DEFAULT = "default"

    def __repr__(self) -> str:
        return "default"


DEFAULT = Default.DEFAULT


@dataclass(frozen=True, repr=False)
class Prior:
    """A prior, as made by `normal`, `student_t`, `cauchy`, `exponential`, `gamma`, `lognormal`, `beta` or `flat`."""

    distribution: str
    location: Stated = 0.0
    scale: Stated = 1.0
    df: Stated = 1.0  # or a gamma's shape, or a beta's `a`, whose `b` is the scale
    autoscale: bool = False

    def __repr__(self) -> str:
        if self.distribution == "flat":
            return "flat()"
        if self == DIRICHLET:
            return "dirichlet(1)"
        parts = [f"{name}={_number_text(value)}" for name, value in self._arguments().items()]
        if self.autoscale:
            parts.append("autoscale=True")
        return f"{self.distribution}({', '.join(parts)})"

    def _arguments(self) -> dict[str, Stated]:
        """As the function that makes it names them."""
        match self.distribution:
            case "exponential":
                return {"rate": 1 / float(np.ravel(self.scale)[0])}
            case "gamma":
                return {"shape": self.df, "rate": 1 / float(np.ravel(self.scale)[0])}
            case "beta":
                return {"a": self.df, "b": self.scale}
            case "student_t":
                return {"df": self.df, "location": self.location, "scale": self.scale}
        return {"location": self.location, "scale": self.scale}


DIRICHLET = Prior("dirichlet")  # of all cutpoints together: uniform class probabilities
FOR_SCALARS_ONLY = ("exponential", "gamma", "lognormal", "beta")


@dataclass(frozen=True, repr=False)
class CovariancePrior:
    """The prior on group terms, as made by `decov`."""

    regularization: float
    concentration: float
    shape: float
    scale: float

    def __repr__(self) -> str:
        return f"decov({', '.join(f'{name}={value:g}' for name, value in vars(self).items())})"


OnePrior = Prior | Default | None
PriorsByName = OnePrior | Mapping[str, Prior | None]


def normal(location: Numbers = 0, scale: Numbers = 2.5, autoscale: bool = False) -> Prior:
    """A normal prior. `location` and `scale` are numbers, or vectors with one value a coefficient.

    `autoscale` multiplies the scale by sd(y) in a Gaussian model, and divides a coefficient's by its column's sd.
    """
    return _location_scale("normal", 1.0, location, scale, autoscale)


def student_t(df: Numbers = 1, location: Numbers = 0, scale: Numbers = 2.5, autoscale: bool = False) -> Prior:
    """A Student-t prior."""
    return _location_scale("student_t", df, location, scale, autoscale)


def cauchy(location: Numbers = 0, scale: Numbers = 2.5, autoscale: bool = False) -> Prior:
    """A Cauchy prior."""
    return _location_scale("cauchy", 1.0, location, scale, autoscale)


def exponential(rate: float = 1, autoscale: bool = False) -> Prior:
    """An exponential prior with mean `1 / rate`, for `prior_aux`."""
    return Prior(
        "exponential",
        scale=1 / positive_number("rate", _stated("rate", rate, positive_number)),
        autoscale=flag("autoscale", autoscale),
    )


def gamma(shape: float, rate: float) -> Prior:
    """A gamma prior with mean `shape / rate`, for `prior_aux`."""
    return replace(exponential(rate), distribution="gamma", df=positive_number("shape", shape))


def lognormal(location: float = 0, scale: float = 1) -> Prior:
    """A prior for `prior_aux`, under which the parameter's log is normal(`location`, `scale`)."""
    return Prior("lognormal", finite_number("location", location), positive_number("scale", scale))


def beta(a: float, b: float) -> Prior:
    """A beta prior with mean `a / (a + b)`, for the chance `zero` in `prior_aux`."""
    return Prior("beta", scale=positive_number("b", b), df=positive_number("a", a))


def flat() -> Prior:
    """No prior: a constant density, like R's `NULL`. The data alone must then determine the parameter."""
    return Prior("flat")


def decov(regularization: float = 1, concentration: float = 1, shape: float = 1, scale: float = 1) -> CovariancePrior:
    """The prior on the covariance of each group term.

    A term with p effects has total variance p (tau * scale * d)^2, where tau ~ Gamma(`shape`, 1) and d is the
    auxiliary parameter, or 1. A symmetric Dirichlet(`concentration`) shares that out among the effects, and their
    correlations are LKJ(`regularization`).
    """
    values = {"regularization": regularization, "concentration": concentration, "shape": shape, "scale": scale}
    return CovariancePrior(**{name: positive_number(name, value) for name, value in values.items()})


DEFAULT_COVARIANCE = decov()


def _location_scale(distribution: str, df: Numbers, location: Numbers, scale: Numbers, autoscale: bool) -> Prior:
    return Prior(
        distribution,
        _stated("location", location, finite_number),
        _stated("scale", scale, positive_number),
        _stated("df", df, positive_number),
        flag("autoscale", autoscale),
    )


def _stated(name: str, value: Any, check: Any) -> Stated:
    if isinstance(value, Mapping) or (isinstance(value, pd.Series) and value.index.inferred_type == "string"):
        raise BayevalError(
            f"{name} goes by position, not by label. For priors by name, write prior={{'x': be.normal(0, 1)}}."
        )
    if np.ndim(value) == 0:
        number = check(name, value.item() if isinstance(value, np.ndarray) else value)
        if abs(number) > MAGNITUDE or (check is positive_number and number < 1 / MAGNITUDE):
            raise BayevalError(f"{name}={number:g} is too extreme to compute with. For no prior at all use be.flat().")
        return number
    return tuple(check(name, _stated(name, item, check)) for item in value)


def _number_text(value: Stated) -> str:
    return f"[{', '.join(f'{item:.6g}' for item in value)}]" if isinstance(value, tuple) else f"{value:.6g}"
