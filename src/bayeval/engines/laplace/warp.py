"""A further change of variables, one variable at a time, for a posterior that is far from normal given `theta`."""

from __future__ import annotations

from typing import Protocol

from bayeval.support.arrays import Floats


class Warped(Protocol):
    """What a warp made of some points."""

    @property
    def values(self) -> Floats: ...

    @property
    def log_jacobian(self) -> Floats: ...

    def carry_back(self, gradient: Floats) -> None:
        """In place, from a gradient in `values` to one in z, with that of the log Jacobian."""


class Warp(Protocol):
    def apply(self, z: Floats) -> Warped: ...

    def invert(self, values: Floats) -> Floats: ...
