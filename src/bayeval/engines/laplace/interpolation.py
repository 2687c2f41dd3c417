"""The inner block's normal distribution at any `theta`, interpolated between a few exact ones.

Under time terms an exact one costs a pass over all periods for every coefficient. The distribution only sets a change
of variables, so a rough one costs efficiency and never accuracy.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayeval.engines.laplace.approximation import Approximation
from bayeval.engines.laplace.chart import Chart
from bayeval.engines.laplace.conditional import Conditional
from bayeval.engines.laplace.priors import LatentPrecision
from bayeval.engines.laplace.roots import Root, StackedRoot
from bayeval.support.arrays import Floats, column_dots

_LEAST_SAVING = 3000  # cells of the columns that need not be solved for, at each `theta`
_SMALL_SD = 0.003  # a step matters long after it is small, since it adds up, but in the end it does not
_SMOOTHING = 1e-4


def is_worth_interpolating(approximation: Approximation) -> bool:
    expansion, priors = approximation.expansion, approximation.priors
    if expansion.outer is None or not approximation.is_stacked or len(priors.heavy):
        return False
    if expansion.target.weighted_rows is not None:  # then most moves need nothing of the outer block
        return True
    return expansion.outer.solved_cells - 2 * len(expansion.outer.score) > _LEAST_SAVING


def quickest(exact: Approximation, theta: Floats) -> Approximation:
    """For use where `theta` is typical."""
    return Interpolated.between(exact, theta) if is_worth_interpolating(exact) else exact


class Interpolated(Approximation):
    """`given` is a cubic radial spline. What is called exact in `Approximation` still is."""

    def __init__(self, exact: Approximation, reference: Floats, theta: Floats, values: Floats) -> None:
        super().__init__(exact.expansion)
        self.reference, self.anchors, self.values = reference, theta, values
        problem = exact.expansion.target.problem
        chart = Chart.of(problem)
        assert chart is not None
        self._chart = chart
        points = self._coordinates(theta)
        self._centre, self._unit = points.mean(axis=1, keepdims=True), points.std(axis=1, keepdims=True) + 1e-9
        standard = (points - self._centre) / self._unit
        self._ends = standard.min(axis=1, keepdims=True) - 1, standard.max(axis=1, keepdims=True) + 1
        self._curved = slice(int(bool(chart.sharing) and problem.is_quadratic), None)  # the overall scale acts linearly
        self._knots = standard[self._curved]
        features, count = self._features(theta), theta.shape[1]
        system = np.block([[features.T], [features[count:], np.zeros((len(theta) + 1,) * 2)]])
        system += np.diag(np.r_[np.full(count, _SMOOTHING), np.full(len(theta) + 1, -1e-9)])
        self._weights = np.linalg.solve(system, np.vstack([values.T, np.zeros((len(theta) + 1, len(values)))])).T

    @classmethod
    def between(cls, exact: Approximation, theta: Floats) -> Interpolated:
        reference = _exact_inner(exact, exact.expansion.theta)[1][..., 0]
        return cls(exact, reference, *_anchored(exact, reference, np.hstack([exact.expansion.theta, theta])))

    def also_at(self, theta: Floats) -> Interpolated:
        theta, values = _anchored(self, self.reference, theta)
        return Interpolated(self, self.reference, np.hstack([self.anchors, theta]), np.hstack([self.values, values]))

    def given(self, theta: Floats, precision: LatentPrecision) -> Conditional:
        expansion, weight = self.expansion, self.expansion.weight(theta)
        assert expansion.outer is not None
        outer = expansion.outer.root(weight, precision.terms[self.first_outer :])
        return Conditional(expansion, weight, *self.inner_given(theta), outer)

    def inner_given(self, theta: Floats) -> tuple[Floats, Root]:
        values, size = self._weights @ self._features(theta), self.expansion.n_inner
        standard_mean, log_scales, below = np.split(values, [size, 2 * size])
        root = RelativeRoot(self.reference, log_scales, below.reshape(size, size, theta.shape[1]))
        return root.spread(standard_mean), root

    def _coordinates(self, theta: Floats) -> Floats:
        points, sds = self._chart.from_theta(theta)[0], [*self._chart.shares, *self._chart.sds]
        points[sds] = np.log(points[sds] + _SMALL_SD)
        return points

    def _features(self, theta: Floats) -> Floats:
        standard = np.clip((self._coordinates(theta) - self._centre) / self._unit, *self._ends)
        knots, curved = self._knots, standard[self._curved]
        squares = np.abs(column_dots(knots, knots)[:, None] + column_dots(curved, curved) - 2 * knots.T @ curved)
        return np.vstack([squares * np.sqrt(squares), np.ones(theta.shape[1]), standard])


def _exact_inner(exact: Approximation, theta: Floats) -> tuple[Floats, Floats]:
    """Its mean in its own standard units, and the W of its root: NaN where rounding decides.

    In those units an error does no more harm where a term's sd is next to 0.
    """
    conditional = exact.exactly_given(theta, exact.priors.precision(theta)[0])[0]
    assert isinstance(conditional.inner, StackedRoot)
    mean = conditional.inner.standardise(conditional.inner_mean)
    return mean + 0 * conditional.log_jacobian, conditional.inner.inverse


def _anchored(exact: Approximation, reference: Floats, theta: Floats) -> tuple[Floats, Floats]:
    """The distinct `theta` that can be computed with, and there the mean and the parts of a `RelativeRoot`."""
    theta, step, undo, parts = np.unique(theta, axis=1), exact.points_at_once, np.linalg.inv(reference), []
    for start in range(0, theta.shape[1], step):
        mean, inverse = _exact_inner(exact, theta[:, start : start + step])
        relative = np.einsum("aks,kb->abs", inverse, undo, optimize=True)
        scales = np.einsum("aas->as", relative)
        below = relative / scales[:, None] * np.tri(len(mean), k=-1)[..., None]
        parts.append(np.vstack([mean, np.log(scales), below.reshape(len(mean) ** 2, mean.shape[1])]))
    values = np.hstack(parts)
    is_finite = np.isfinite(values).all(axis=0)
    return theta[:, is_finite], values[:, is_finite]


@dataclass
class RelativeRoot(Root):
    """W is diag(exp(`log_scales`)) (I + `below`) times the `reference` W, which takes out what is nearly collinear."""

    BY_CHAIN: ClassVar = ("log_scales", "below", "log_determinant")
    reference: Floats
    log_scales: Floats
    below: Floats  # (size, size, chains), and 0 from the diagonal up

    def __post_init__(self) -> None:
        self.log_determinant = self.log_scales.sum(axis=0) + np.log(np.diag(self.reference)).sum()

    def spread(self, standard: Floats) -> Floats:
        scaled = np.exp(self.log_scales) * standard
        return self.reference.T @ (scaled + np.einsum("bas,bs->as", self.below, scaled))

    def gather(self, gradient: Floats) -> Floats:
        whitened = self.reference @ gradient
        return np.exp(self.log_scales) * (whitened + np.einsum("abs,bs->as", self.below, whitened))

    def standardise(self, deviations: Floats) -> Floats:
        scaled = np.linalg.solve(self.reference.T, deviations)
        for row in reversed(range(len(scaled))):
            scaled[:row] -= self.below[row, :row] * scaled[row]
        return scaled / np.exp(self.log_scales)
