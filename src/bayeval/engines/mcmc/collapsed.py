"""Moves of `theta` with the paths integrated out, where the noise is normal with a precision for each row.

That is so under a submodel for sigma, and for Student-t noise once each row has a gamma variable that multiplies its
precision. No one quadratic suits all chains then, since they disagree about how much each row counts.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayeval.engines.laplace.approximation import Approximation
from bayeval.engines.laplace.regions import Regions
from bayeval.engines.laplace.roots import Root
from bayeval.engines.laplace.target import Target, finite_or_lowest
from bayeval.engines.mcmc.by_chain import choose
from bayeval.engines.mcmc.kernels import Frame, State
from bayeval.engines.mcmc.mixture import Mixture
from bayeval.model.families.counts import log_gamma
from bayeval.support.arrays import Floats, column_dots

_SWEEPS_UNDER_HEAVY_TAILS = 3  # for each move of the inner block, which is dearer and needs fewer
_STEPS_A_SWEEP, _NOISE_STEPS = 2, 3
_RANGE_OF_SLOPE_STEPS = 6.0
# A root of the covariance of log sigma and 1 / nu that one known residual gives, at a typical nu.
_NOISE_SPREAD = np.array([[1.3, 0.0], [-0.5, 0.9]])


def move_without_paths(
    regions: Regions, proposal: Mixture, state: State, rng: np.random.Generator, repeats: int
) -> tuple[State, Floats]:
    """Also gives each chain's mean chance of accepting a step."""
    (approximation,), theta, latent = regions.approximations, state.frame.theta, state.position.latent
    target = approximation.expansion.target
    chances: list[Floats] = []
    has_heavy_tails = target.problem.family.has_heavy_tails
    for _ in range(repeats * (_SWEEPS_UNDER_HEAVY_TAILS if has_heavy_tails else 1)):
        if has_heavy_tails:
            theta = _moved_given_residuals(target, rng, theta, latent)
        chains = Collapsed(approximation, proposal, rng, theta, latent)
        chances += map(chains.move, rng.uniform(0.2, 1.8, (_STEPS_A_SWEEP, theta.shape[1])))
        chains.move_slopes()
        theta, latent = chains.point.theta, chains.draw_latent()
    return State.of(target, Frame.at(target, regions, theta, proposal), latent), np.mean(chances, axis=0)


def _moved_given_residuals(target: Target, rng: np.random.Generator, theta: Floats, latent: Floats) -> Floats:
    """Random-walk steps in log sigma and 1 / nu. The residuals leave nu freer than the gamma variables do."""

    def log_density(theta: Floats) -> Floats:
        log_jacobian = 2 * np.logaddexp(0, theta[1]) - theta[1]
        return target.log_likelihood(latent, theta) + target.priors.log_density(theta) + log_jacobian

    height, n_chains = log_density(theta), theta.shape[1]
    for _ in range(_NOISE_STEPS):
        lengths = rng.uniform(0.5, 2, n_chains) / np.sqrt(len(target.problem.y))
        steps, proposed = lengths * (_NOISE_SPREAD @ rng.standard_normal((2, n_chains))), theta.copy()
        proposed[0] += steps[0]
        proposed[1] = np.log(1 / (1 / (1 + np.exp(theta[1])) + steps[1]) - 1)
        reached = log_density(proposed)
        accepted = -rng.standard_exponential(n_chains) < reached - height
        theta, height = np.where(accepted, proposed, theta), np.where(accepted, reached, height)
    return theta


@dataclass
class _Point:
    BY_CHAIN: ClassVar = ("theta", "standard_inner", "inner", "paths", "whitened_mean", "log_weight")
    theta: Floats
    standard_inner: Floats
    inner: Floats
    paths: Root
    whitened_mean: Floats  # of the paths
    log_weight: Floats  # the log density, less that of the proposal


class Collapsed:
    """It holds the inner block and the rows' gamma variables in standard units, so that they move with `theta`."""

    def __init__(
        self,
        approximation: Approximation,
        proposal: Mixture,
        rng: np.random.Generator,
        theta: Floats,
        latent: Floats,
    ) -> None:
        self.approximation, self.proposal, self.rng = approximation, proposal, rng
        self.target, expansion = approximation.expansion.target, approximation.expansion
        assert self.target.weighted_rows is not None
        self.rows = self.target.weighted_rows
        mean, root = approximation.inner_given(theta)
        self._origin = expansion.origin[: expansion.n_inner]
        self._slopes = slice(self.target.units.coefficients.stop, self.target.units.n_fixed)
        standard_inner = root.standardise(latent[: expansion.n_inner] - self._origin - mean)
        standard_inner /= self._widening(theta)
        self._standard_mixing = self._draw_mixing(theta, latent) if self.target.problem.family.has_heavy_tails else None
        self.point = self._at(theta.copy(), standard_inner)

    def move(self, length: Floats) -> Floats:
        """A Metropolis step of `length`, or over 1 a fresh draw. Gives the chance of accepting it."""
        theta, size = self.point.theta.copy(), self.proposal.size
        stepped = self.proposal.step_from(self.rng, theta[:size], np.minimum(length, 1))
        theta[:size] = np.where(length > 1, self.proposal.draw(self.rng, len(length)), stepped)
        return self._try(self._at(theta, self.point.standard_inner.copy()))

    def move_slopes(self) -> None:
        """Of the submodels, by a random walk. Given the paths they are held several times more tightly."""
        standard = self.point.standard_inner.copy()
        slopes = standard[self._slopes]
        if len(slopes):
            lengths = 2 * _RANGE_OF_SLOPE_STEPS ** self.rng.random(slopes.shape[1]) / np.sqrt(len(slopes))
            slopes += lengths * self.rng.standard_normal(slopes.shape)
            self._try(self._at(self.point.theta.copy(), standard))

    def _widening(self, theta: Floats) -> Floats:
        """The approximation narrows the whole inner block as the noise shrinks, which does not suit the slopes."""
        factors = np.ones((len(self._origin), theta.shape[1]))
        if self.target.problem.submodel_x:
            factors[self._slopes] = np.sqrt(self.approximation.expansion.weight(theta))
        return factors

    def _try(self, proposed: _Point) -> Floats:
        gain = finite_or_lowest(proposed.log_weight - self.point.log_weight)
        self.point = choose(self.point, proposed, -self.rng.standard_exponential(len(gain)) < gain)
        return np.exp(np.fmin(gain, 0))

    def draw_latent(self) -> Floats:
        point = self.point
        standard = point.whitened_mean + self.rng.standard_normal(point.whitened_mean.shape)
        return np.concatenate([point.inner, point.paths.spread(standard)])

    def _draw_mixing(self, theta: Floats, latent: Floats) -> Floats:
        likelihood = self.target.likelihood
        at = likelihood.predictors(latent, theta)
        sigma, nu = likelihood.auxiliary(at)
        mixing = self.rng.chisquare(nu + 1, at.eta.shape) / (nu + ((likelihood.y - at.eta) / sigma) ** 2)
        centre, spread = _log_gamma_moments(nu / 2)
        return (np.log(mixing) - centre) / spread

    def _at(self, theta: Floats, standard_inner: Floats) -> _Point:
        likelihood, priors, size = self.target.likelihood, self.target.priors, len(self._origin)
        precision, density = priors.precision(theta)
        mean, root = self.approximation.inner_given(theta)
        latent = np.zeros((self.target.units.n_latent, theta.shape[1]))
        widening = self._widening(theta)
        latent[:size] = self._origin + mean + root.spread(widening * standard_inner)
        density += np.log(widening).sum(axis=0)
        deviations, first_path = latent[:size] - priors.location[:size], self.approximation.first_outer
        density += root.log_determinant - column_dots(deviations, precision.first(first_path).times(deviations)) / 2

        at = likelihood.predictors(latent, theta)
        sigma, *tails = likelihood.auxiliary(at)
        log_weights = np.broadcast_to(-2 * np.log(sigma), at.eta.shape)
        if self._standard_mixing is not None:
            log_mixing, mixing_density = _placed_mixing(self._standard_mixing, tails[0] / 2)
            log_weights, density = log_weights + log_mixing, density + mixing_density
        weights, errors = np.exp(log_weights), likelihood.y - at.eta
        paths, whitened_mean, squares = self.rows.fitted(weights, errors, precision.terms[first_path:])
        density += (log_weights.sum(axis=0) - squares) / 2 + paths.log_determinant
        density -= self.proposal.log_density(theta[: self.proposal.size])
        return _Point(theta, standard_inner, latent[:size], paths, whitened_mean, finite_or_lowest(density))


def _log_gamma_moments(shape: Floats) -> tuple[Floats, Floats]:
    """Roughly the mean and sd of the log of a gamma variable whose mean is 1. They only set coordinates."""
    return -1 / (2 * shape) - 1 / (12 * shape**2), np.sqrt(1 / shape + 1 / (2 * shape**2) + 1 / (6 * shape**3))


def _placed_mixing(standard: Floats, shape: Floats) -> tuple[Floats, Floats]:
    """The logs of the gamma variables, and the log density of their `standard` values."""
    centre, spread = _log_gamma_moments(shape)
    logs = centre + spread * standard
    densities = shape * (logs - np.exp(logs)) + (shape * np.log(shape) - log_gamma(shape) + np.log(spread))
    return logs, densities.sum(axis=0)
