"""Climbing to one mode: Newton steps in `latent`, and in `theta` on its marginal density, by turns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeval.engines.laplace.approximation import Approximation
from bayeval.engines.laplace.conditional import Conditional
from bayeval.engines.laplace.expansion import Expansion
from bayeval.engines.laplace.target import Target
from bayeval.support.arrays import Floats, Ints
from bayeval.support.workers import stop_if_cancelled

WEAK_PRECISION = 1e-3  # in standard units: just enough to settle collinear columns

_GAP = 2e-3  # of the differences in theta
_LEAST_CURVATURE = 0.1
_LONGEST_STEP = 2.0
_SMALL_GAIN = 0.005
_MOST_CLIMBED_JOINTLY = 40
_ROUNDS_BY_TURNS = 6  # after which a climb that could go on jointly does
_JOINT_CELLS = 2**18
_JOINT_GAP = 0.1  # in sds


@dataclass(frozen=True, eq=False)
class Mode:
    approximation: Approximation
    latent: Floats  # a column, like `theta`
    theta: Floats
    spread: Floats  # times standard normals, it has the covariance of `theta` without its mixing variables
    height: float  # the log marginal density of `theta`
    joint_spread: Floats | None = None  # likewise for `latent` and `theta` together, where that was worked out

    @property
    def conditional(self) -> Conditional:
        precision = self.approximation.priors.precision(self.theta)[0]
        return self.approximation.exactly_given(self.theta, precision)[0]

    @property
    def whole_spread(self) -> Floats:
        """Of `latent` and `theta`, in a model without latent terms. Failing better, it takes them as independent."""
        if self.joint_spread is not None:
            return self.joint_spread
        size = len(self.latent)
        spread = np.zeros((size + len(self.theta),) * 2)
        spread[:size, :size], spread[size:, size:] = self.conditional.inner.spread(np.eye(size)), self.spread
        return spread

    def variances(self, positions: Ints) -> Floats:
        """Of some coefficients."""
        if self.joint_spread is None:
            return self.conditional.variances(positions)
        return (self.joint_spread[positions] ** 2).sum(axis=1)

    @property
    def log_mass(self) -> float:
        return self.height + float(np.linalg.slogdet(self.spread)[1])


def near_the_data(target: Target) -> tuple[Floats, Floats]:
    """A start that the coefficients' priors have no say in: weighted least squares on the link scale."""
    likelihood, theta = target.likelihood, target.priors.starting_theta()[:, None]
    eta = likelihood.family.rough_eta(likelihood.y, likelihood.trials)
    origin = np.zeros((target.units.n_latent, 1))
    precision = target.priors.precision(theta)[0]
    np.minimum(precision.fixed, WEAK_PRECISION, out=precision.fixed)
    latent = (
        Approximation(Expansion.around(target, origin, theta, eta)).exactly_given(theta, precision)[0].place(origin)
    )
    latent[target.units.coefficients.stop : target.units.n_fixed] = 0.0  # a perfect fit says nothing of the submodels
    latent = np.nan_to_num(latent)
    theta[target.priors.mixing] = target.priors.likeliest_mixing(latent)
    return latent, theta


def climb(target: Target, latent: Floats, theta: Floats, *, held: int | None = None, rounds: int = 100) -> Mode:
    """`held` is a coordinate of `theta` that stays as it is."""
    priors, n_theta = target.priors, target.units.n_theta
    free = np.flatnonzero(np.arange(n_theta) != held)
    free_mixing = np.arange(n_theta, len(theta)) != held
    spread, zeros = np.eye(n_theta), np.zeros_like(latent)
    is_exact = target.problem.is_quadratic
    approximation = Approximation(Expansion.around(target, latent, theta))

    def newton_step(latent: Floats, theta: Floats) -> tuple[Floats, float]:
        mean = approximation.exactly_given(theta, priors.precision(theta)[0])[0].place(zeros)
        return _uphill(lambda trial: target.log_density(trial, theta)[0], latent, mean - latent)

    is_joint = held is None and _needs_joint_steps(target)
    for _ in range(min(rounds, _ROUNDS_BY_TURNS) if is_joint else rounds):
        stop_if_cancelled()
        latent, gain = newton_step(latent, theta)
        if len(free) and (is_exact or gain < 5 + len(latent) / 2):  # else the expansion cannot be trusted this far
            theta, theta_gain, spread[np.ix_(free, free)] = climb_theta(
                approximation.log_marginal, theta, free, 20 if is_exact else 2
            )
            if target.problem.term_rows and theta_gain > _SMALL_GAIN:
                latent = newton_step(latent, theta)[0]
            gain = theta_gain + (0.0 if is_exact and not len(priors.heavy) else gain)
        theta = theta.copy()
        theta[priors.mixing][free_mixing] = priors.likeliest_mixing(latent)[free_mixing]
        if gain < _SMALL_GAIN * max(len(latent) / 20, 1):
            is_joint = False
            break
        approximation = Approximation(Expansion.around(target, latent, theta))
    mode = Mode(approximation, latent, theta, spread, float(approximation.log_marginal(theta)[0]))
    return _climb_jointly(target, mode, rounds) if is_joint else mode


def _needs_joint_steps(target: Target) -> bool:
    """Steps by turns crawl along a ridge between the family's parameters and the coefficients."""
    problem, units = target.problem, target.units
    if not (problem.family.has_ridges and units.n_theta) or problem.term_rows or len(target.priors.heavy):
        return False
    # With few rows for each parameter, the joint peak lies away from the mass.
    n_rows = problem.trials[problem.family.telling_rows(problem.y)].sum()
    return bool(units.n_latent + units.n_theta <= min(_MOST_CLIMBED_JOINTLY, n_rows / 5))


def _climb_jointly(target: Target, mode: Mode, rounds: int) -> Mode:
    """Newton steps in all parameters, each in the coordinates that the one before made standard normal."""
    size, point, root = len(mode.latent), np.vstack([mode.latent, mode.theta]), mode.whole_spread
    origin, block = np.zeros_like(point), max(_JOINT_CELLS // max(len(target.problem.y), 1), 1)

    def density(standard: Floats) -> Floats:
        parts = np.split(point + root @ standard, range(block, standard.shape[1], block), axis=1)
        return np.concatenate([target.log_density(part[:size], part[size:]) for part in parts])

    for _ in range(rounds):
        stop_if_cancelled()
        height, slope, curvature = _differences(density, origin, np.arange(len(point)), _JOINT_GAP)
        values, axes = np.linalg.eigh(curvature)
        values = np.maximum(np.abs(values), _LEAST_CURVATURE)
        step = (axes @ (slope @ axes / values))[:, None]
        step /= max(np.abs(root @ step).max() / _LONGEST_STEP, 1.0)
        step, gain = _uphill(lambda trial: density(trial)[0], origin, step, height)
        point, root = point + root @ step, root @ axes / np.sqrt(values)
        if (gain < 10 * _SMALL_GAIN and values.min() > _LEAST_CURVATURE) or not gain > 0:
            break
    latent, theta = point[:size], point[size:]
    approximation = Approximation(Expansion.around(target, latent, theta))
    spread = np.linalg.qr(root[size:].T).R.T
    return Mode(approximation, latent, theta, spread, float(approximation.log_marginal(theta)[0]), root)


def climb_theta(
    log_density: Callable[[Floats], Floats],
    theta: Floats,
    free: Ints,
    steps: int,
    until: Callable[[Floats], bool] | None = None,
) -> tuple[Floats, float, Floats]:
    """Bounded Newton steps. Gives the point, the gain, and a root of the covariance."""
    total = 0.0
    for _ in range(steps):
        height, slope, curvature = _differences(log_density, theta, free)
        values, axes = np.linalg.eigh(curvature)
        values = np.maximum(np.abs(values), _LEAST_CURVATURE)
        along = np.clip(slope @ axes / values, -_LONGEST_STEP, _LONGEST_STEP)
        step = np.zeros_like(theta)
        step[free, 0] = axes @ along
        if along**2 @ values < 2 * _SMALL_GAIN:
            break
        theta, gain = _uphill(lambda trial: log_density(trial)[0], theta, step, height)
        total += gain
        if gain < _SMALL_GAIN or (until is not None and until(theta)):
            break
    return theta, total, axes / np.sqrt(values)


def _uphill(
    density: Callable[[Floats], float], point: Floats, step: Floats, height: float | None = None
) -> tuple[Floats, float]:
    """Take `step`, halved until it goes uphill. Gives the new point and the gain."""
    height = density(point) if height is None else height
    for _ in range(40):
        reached = density(point + step)
        if reached >= height - 1e-9 and np.isfinite(reached):
            return point + step, reached - height
        step = step / 2
    return point, 0.0


def _differences(
    density: Callable[[Floats], Floats], theta: Floats, free: Ints, gap: float = _GAP
) -> tuple[float, Floats, Floats]:
    """The value, the gradient and minus the Hessian, from one batch of points."""
    size = len(free)
    first, second = np.triu_indices(size, 1)
    unit = np.eye(size)
    offsets = np.hstack([np.zeros((size, 1)), unit, -unit, unit[:, first] + unit[:, second]])
    points = np.repeat(theta, offsets.shape[1], axis=1)
    points[free] += gap * offsets
    heights = density(points)
    if not np.isfinite(heights).all():
        return float(heights[0]), np.zeros(size), unit
    above, below, pairs = np.split(heights[1:] - heights[0], [size, 2 * size])
    curvature = np.diag(-above - below)
    curvature[first, second] = curvature[second, first] = above[first] + above[second] - pairs
    return float(heights[0]), (above - below) / (2 * gap), curvature / gap**2
