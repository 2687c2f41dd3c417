"""How an outcome's units are taken out, so that neither default priors nor the engines depend on them.

The linear predictor of the rescaled outcome is `(eta - shift) / unit`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from bayeval.support.arrays import Floats


class Rescaling(ABC):
    @abstractmethod
    def centre(self, y: Floats, offset: Floats) -> float:
        """A typical linear predictor, less the offset."""

    def unit(self, y: Floats) -> float:
        return 1.0

    @abstractmethod
    def apply(self, y: Floats, offset: Floats, centre: float, unit: float) -> tuple[Floats, float]:
        """The rescaled outcome, and the log Jacobian of all rows together."""


class Shift(Rescaling):
    """For an outcome that is `eta` plus noise."""

    def centre(self, y: Floats, offset: Floats) -> float:
        return float(np.mean(y - offset))

    def unit(self, y: Floats) -> float:
        return float(y.std(ddof=1))

    def apply(self, y: Floats, offset: Floats, centre: float, unit: float) -> tuple[Floats, float]:
        return (y - offset - centre) / unit, float(-len(y) * np.log(unit))


class Ratio(Rescaling):
    """For an outcome that is exp(`eta`) times noise with a mean of 1, or else zero."""

    def centre(self, y: Floats, offset: Floats) -> float:
        return float(np.log(np.mean((y * np.exp(-offset))[y > 0])))

    def apply(self, y: Floats, offset: Floats, centre: float, unit: float) -> tuple[Floats, float]:
        return y * np.exp(-offset - centre), float(-np.sum((offset + centre)[y > 0]))


class Power(Rescaling):
    """For an outcome whose log is `eta` plus noise, or else zero."""

    def centre(self, y: Floats, offset: Floats) -> float:
        return float(np.mean(np.log(y[y > 0]) - offset[y > 0]))

    def unit(self, y: Floats) -> float:
        return float(np.log(y[y > 0]).std(ddof=1))

    def apply(self, y: Floats, offset: Floats, centre: float, unit: float) -> tuple[Floats, float]:
        logs, log_jacobian = LogShift().apply(y[y > 0], offset[y > 0], centre, unit)
        rescaled = np.zeros(len(y))
        rescaled[y > 0] = np.exp(logs)
        return rescaled, log_jacobian + float(logs.sum())


class LogShift(Power):
    """The log of `Power`'s result, for an outcome that is never zero."""

    def apply(self, y: Floats, offset: Floats, centre: float, unit: float) -> tuple[Floats, float]:
        logs = np.log(y)
        rescaled, log_jacobian = Shift().apply(logs, offset, centre, unit)
        return rescaled, log_jacobian - float(logs.sum())
