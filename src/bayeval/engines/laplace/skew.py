"""A warp for the effects of many small groups: each gets a shift, a scale and a skew, all linear in `theta`.

A group of four failures has a wall on one side and its prior on the other. Each such effect is only a little skewed,
but hundreds together need short steps, and hold `theta` where it is. The warp is fitted so that the force on z
vanishes, along with the change of that force with `theta`.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from bayeval.support.arrays import Floats, Ints, sum_of_logs

_BEND = 4.0  # the skew is quadratic within the root of this, and straight beyond
_TYPICAL_ROOT = 2.2  # taken off, so that a skew moves the mean little
_SMALLEST_SCALE, _LARGEST_SKEW = 0.2, 0.85  # the skew as a share of the scale, which keeps the warp increasing
_FARTHEST = 0.7  # from the centre of `theta`, past which the warp stays as it is
_RIDGE = 0.02


@dataclass(frozen=True)
class Skew:
    axes: Ints  # of `theta`
    centre: Floats  # a column
    coefficients: Floats  # (shift, scale and skew; variables; 1 + axes)

    @classmethod
    def none(cls, n_latent: int, axes: Ints, theta: Floats) -> Skew:
        """The identity, ready to be refined where `theta` is typical."""
        coefficients = np.zeros((3, n_latent, 1 + len(axes)))
        coefficients[1, :, 0] = 1.0
        return cls(axes, theta[axes].mean(axis=1)[:, None], coefficients)

    def at(self, theta: Floats) -> SkewWarp:
        gaps = np.clip(theta[self.axes] - self.centre, -_FARTHEST, _FARTHEST)
        shift, scale, skew = self.coefficients @ np.vstack([np.ones(theta.shape[1]), gaps])
        np.maximum(scale, _SMALLEST_SCALE, out=scale)
        largest = _LARGEST_SKEW * scale
        np.maximum(np.minimum(skew, largest, out=skew), -largest, out=skew)
        shift -= _TYPICAL_ROOT * skew
        return SkewWarp(shift, scale, skew)

    def refined(self, z: Floats, forces: Floats) -> Skew:
        """One step of least squares. `forces` is the force at each z, then its slope along each axis.

        Adding a small v(z) to a standard normal z adds (v' - z v)' to the force.
        """
        root = np.sqrt(_BEND + z**2)
        by_skew = _BEND / root**3 - z**2 / root - root + _TYPICAL_ROOT
        features = np.stack([-np.ones_like(z), -2 * z, by_skew], axis=1)  # (variables, 3, points)
        gram = features @ features.mT + _RIDGE * z.shape[1] * np.eye(3)
        change = np.linalg.solve(gram, features @ forces.transpose(1, 2, 0))
        return replace(self, coefficients=self.coefficients - change.swapaxes(0, 1))


@dataclass
class SkewWarp:
    """shift + scale z + skew sqrt(bend + z^2), with each as (variables, chains)."""

    BY_CHAIN: ClassVar = ("shift", "scale", "skew")
    shift: Floats
    scale: Floats
    skew: Floats

    def apply(self, z: Floats) -> _Skewed:
        root = np.sqrt(_BEND + z * z)
        values = self.shift + self.scale * z + self.skew * root
        bent = self.skew / root
        return _Skewed(values, self.scale + bent * z, bent, root)

    def invert(self, values: Floats) -> Floats:
        gap, squares = values - self.shift, self.scale**2 - self.skew**2
        return (self.scale * gap - self.skew * np.sqrt(gap**2 + _BEND * squares)) / squares


@dataclass(frozen=True)
class _Skewed:
    values: Floats
    slopes: Floats
    bent: Floats  # the skew over the root
    root: Floats

    @property
    def log_jacobian(self) -> Floats:
        return sum_of_logs(self.slopes, np.ones(len(self.slopes)))

    def carry_back(self, gradient: Floats) -> None:
        gradient *= self.slopes
        gradient += _BEND * self.bent / (self.root * self.root * self.slopes)
