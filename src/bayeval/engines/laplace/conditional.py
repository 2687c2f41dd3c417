"""The normal distribution that `latent` nearly has given `theta`, as a change of variables from a standard normal.

Whatever is approximate here only decides how close to standard normal the new variables are.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayeval.engines.laplace.expansion import Expansion
from bayeval.engines.laplace.roots import Root
from bayeval.support.arrays import Floats, Ints


@dataclass
class Conditional:
    """For each of several values of `theta`. The inner block is placed first, and the outer one given it."""

    BY_CHAIN: ClassVar = ("weight", "inner_mean", "inner", "outer")
    expansion: Expansion
    weight: Floats
    inner_mean: Floats  # from the origin
    inner: Root
    outer: Root | None

    @property
    def log_jacobian(self) -> Floats:
        return self.inner.log_determinant + (0.0 if self.outer is None else self.outer.log_determinant)

    def place(self, standard: Floats) -> Floats:
        size = len(self.inner_mean)
        inner = self.inner_mean + self.inner.spread(standard[:size])
        if self.outer is None:
            return inner + self.expansion.origin
        whitened = self.whitened_outer_mean(inner)
        whitened += standard[size:]
        return np.concatenate([inner + self.expansion.origin[:size], self.outer.spread(whitened)])

    def standardise(self, latent: Floats) -> Floats:
        """The inverse of `place`."""
        size = len(self.inner_mean)
        inner = latent[:size] - self.expansion.origin[:size]
        standard = self.inner.standardise(inner - self.inner_mean)
        if self.outer is None:
            return standard
        return np.concatenate([standard, self.outer.standardise(latent[size:]) - self.whitened_outer_mean(inner)])

    def gather(self, gradient: Floats) -> Floats:
        """A gradient in `latent`, as one in the standard normal variables."""
        size, block = len(self.inner_mean), self.expansion.outer
        if self.outer is None or block is None:
            return self.inner.gather(gradient)
        outer = self.outer.gather(gradient[size:])
        inner = gradient[:size] - self.weight * (block.coupling_transposed @ self.outer.spread(outer))
        return np.concatenate([self.inner.gather(inner), outer])

    def variances(self, positions: Ints) -> Floats:
        """Of some of the inner block's variables, at a single `theta`."""
        picks = np.arange(len(self.inner_mean))[:, None] == positions
        return (self.inner.gather(picks.astype(float)) ** 2).sum(axis=0)

    def whitened_outer_mean(self, inner: Floats) -> Floats:
        block = self.expansion.outer
        assert block is not None
        assert self.outer is not None
        score = block.coupling @ (inner * -self.weight)
        score += block.score * self.weight
        return self.outer.gather(score)
