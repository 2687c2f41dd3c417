"""One change of variables for a posterior with several modes: each region of `theta` uses its nearest mode's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayeval.engines.laplace.approximation import Approximation
from bayeval.engines.laplace.climb import Mode
from bayeval.engines.laplace.conditional import Conditional
from bayeval.engines.laplace.priors import LatentPrecision
from bayeval.engines.laplace.quantile_warp import QuantileWarp
from bayeval.engines.laplace.skew import Skew
from bayeval.engines.laplace.warp import Warp
from bayeval.support.arrays import Floats, Ints, column_dots

_MIXING_SD = 1.3  # about that of the log of a mixing variable


@dataclass(frozen=True)
class Regions:
    axes: Ints  # the coordinates of `theta` that tell them apart: all but the mixing variables that they share
    centres: list[Floats]
    spreads: list[Floats]
    shares: Floats  # of the mass, by Laplace's method
    approximations: list[Approximation]
    quantile_warp: QuantileWarp | None = None
    skew: Skew | None = None

    @classmethod
    def of(cls, modes: Sequence[Mode]) -> Regions:
        n_theta, thetas = len(modes[0].spread), np.hstack([mode.theta for mode in modes])
        axes = np.flatnonzero((np.arange(len(thetas)) < n_theta) | (np.ptp(thetas, axis=1) > 3))
        spreads: list[Floats] = [_MIXING_SD * np.eye(len(axes)) for _ in modes]
        for spread, mode in zip(spreads, modes, strict=True):
            spread[:n_theta, :n_theta] = mode.spread
        shares = np.exp([mode.log_mass - modes[0].log_mass for mode in modes])
        centres = [mode.theta[axes] for mode in modes]
        return cls(axes, centres, spreads, shares / shares.sum(), [mode.approximation for mode in modes])

    def locate(self, theta: Floats) -> Ints:
        if len(self.centres) == 1:
            return np.zeros(theta.shape[1], dtype=np.intp)
        gaps = [
            np.linalg.solve(spread, theta[self.axes] - at)
            for at, spread in zip(self.centres, self.spreads, strict=True)
        ]
        return np.argmin([column_dots(gap, gap) for gap in gaps], axis=0)

    def warps(self, theta: Floats) -> list[Warp]:
        skew = None if self.skew is None else self.skew.at(theta)
        return [warp for warp in (skew, self.quantile_warp) if warp is not None]

    def given(self, theta: Floats, precision: LatentPrecision) -> Conditional | Patchwork:
        conditionals = [approximation.given(theta, precision) for approximation in self.approximations]
        return conditionals[0] if len(conditionals) == 1 else Patchwork(conditionals, self.locate(theta))


@dataclass
class Patchwork:
    """Acts as each chain's own region's `Conditional`."""

    BY_CHAIN: ClassVar = ("conditionals", "region")
    conditionals: list[Conditional]
    region: Ints

    @property
    def log_jacobian(self) -> Floats:
        return self._own(lambda conditional: conditional.log_jacobian)

    def place(self, standard: Floats) -> Floats:
        return self._own(lambda conditional: conditional.place(standard))

    def standardise(self, latent: Floats) -> Floats:
        return self._own(lambda conditional: conditional.standardise(latent))

    def gather(self, gradient: Floats) -> Floats:
        return self._own(lambda conditional: conditional.gather(gradient))

    def _own(self, compute: Callable[[Conditional], Floats]) -> Floats:
        return np.choose(self.region, [compute(conditional) for conditional in self.conditionals])
