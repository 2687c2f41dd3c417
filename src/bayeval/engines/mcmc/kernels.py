"""The moves of many chains in lock-step. Each chain is a column.

A chain holds `theta` and z, where `latent` is the conditional's `place` of z. So z is nearly standard normal and nearly
independent of `theta`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayeval.engines.laplace.conditional import Conditional
from bayeval.engines.laplace.priors import LatentPrecision
from bayeval.engines.laplace.regions import Patchwork, Regions
from bayeval.engines.laplace.target import Target, finite_or_lowest
from bayeval.engines.laplace.warp import Warp
from bayeval.engines.mcmc.by_chain import choose, some_chains
from bayeval.engines.mcmc.mixture import Mixture
from bayeval.support.arrays import Floats, column_dots

_STRONGEST_FORCE = 20.0  # any function of the position keeps the moves exact, and a bounded one cannot explode
_BATCH_CELLS = 2**17
FAILED_ENERGY = 1000.0  # Stan's definition of a divergence


@dataclass
class Frame:
    """All that depends on `theta` alone."""

    BY_CHAIN: ClassVar = ("theta", "precision", "conditional", "log_weight")
    theta: Floats
    precision: LatentPrecision
    conditional: Conditional | Patchwork
    warp: Warp | None
    log_weight: Floats  # its part of the log density, less that of the proposal

    @classmethod
    def at(cls, target: Target, regions: Regions, theta: Floats, proposal: Mixture | None = None) -> Frame:
        precision, log_weight = target.priors.precision(theta)
        conditional = regions.given(theta, precision)
        log_weight += conditional.log_jacobian + target.likelihood.normaliser(theta)
        if proposal is not None:
            log_weight -= proposal.log_density(theta[regions.axes])
        return cls(theta, precision, conditional, regions.warp, log_weight)

    def standardise(self, latent: Floats) -> Floats:
        z = self.conditional.standardise(latent)
        return z if self.warp is None else self.warp.invert(z)


@dataclass
class Position:
    BY_CHAIN: ClassVar = ("z", "latent", "force", "log_density")
    z: Floats
    latent: Floats
    force: Floats  # the gradient of what the log density has besides the standard normal
    log_density: Floats

    @classmethod
    def at(cls, target: Target, frame: Frame, z: Floats, *, with_density: bool = True) -> Position:
        warped = None if frame.warp is None else frame.warp.apply(z)
        latent = frame.conditional.place(z if warped is None else warped.values)
        predictors = target.likelihood.predictors(latent, frame.theta)
        deviations = latent - target.priors.location
        prior_gradient = frame.precision.times(deviations)
        density = np.empty(0)
        if with_density:
            density = target.likelihood.kernel(predictors) - column_dots(deviations, prior_gradient) / 2
        gradient = target.likelihood.gradient(predictors)
        gradient -= prior_gradient
        force = frame.conditional.gather(gradient)
        if warped is not None:
            warped.carry_back(force)
            density += warped.log_jacobian if with_density else 0.0
        force += z
        return cls(z, latent, force.clip(-_STRONGEST_FORCE, _STRONGEST_FORCE, out=force), finite_or_lowest(density))


@dataclass
class State:
    frame: Frame
    position: Position

    @classmethod
    def of(cls, target: Target, frame: Frame, latent: Floats) -> State:
        return cls(frame, Position.at(target, frame, frame.standardise(latent)))


def rotate(target: Target, state: State, rng: np.random.Generator, angle: Floats, steps: int) -> Floats:
    """A Hamiltonian move of z, whose normal part is rotated exactly by `angle` a step. Gives the change in energy."""
    start = end = state.position
    momentum = rng.standard_normal(start.z.shape)
    energy = column_dots(momentum, momentum) / 2 - start.log_density
    cosine, sine, kick = np.cos(angle), np.sin(angle), np.tan(angle / 2)  # that kick is exact for a constant force
    for step in range(steps):
        momentum += (2 * kick if step else kick) * end.force
        z = cosine * end.z + sine * momentum
        momentum *= cosine
        momentum -= sine * end.z
        end = Position.at(target, state.frame, z, with_density=step == steps - 1)
    momentum += kick * end.force
    change = np.fmin(column_dots(momentum, momentum) / 2 - end.log_density - energy, np.inf)  # NaN is a failure too
    state.position = choose(start, end, rng.standard_exponential(len(change)) > change)
    return change


def fresh_frames(
    target: Target, regions: Regions, rng: np.random.Generator, proposal: Mixture, n_chains: int, count: int
) -> Iterator[Frame]:
    """Proposals that do not depend on where the chains are, and so can be factored for many moves at once."""
    at_once = max(
        _BATCH_CELLS // (n_chains * (regions.approximations[0].expansion.n_inner ** 2 + target.units.n_latent)), 1
    )
    for start in range(0, count, at_once):
        size = min(at_once, count - start) * n_chains
        frames = Frame.at(target, regions, proposal.draw(rng, size), proposal)
        for first in range(0, size, n_chains):
            yield some_chains(frames, slice(first, first + n_chains))


def nearby_frame(
    target: Target, regions: Regions, state: State, rng: np.random.Generator, proposal: Mixture, length: Floats
) -> Frame:
    """A step of `length` from each chain's `theta`, where 1 is a fresh draw. Mixing variables may stay as they are."""
    theta = state.frame.theta.copy()
    theta[regions.axes] = proposal.step_from(rng, theta[regions.axes], length)
    return Frame.at(target, regions, theta, proposal)


def move_theta(target: Target, state: State, rng: np.random.Generator, frame: Frame) -> Floats:
    """A Metropolis move to `frame`, with z held. Gives the chance of accepting it."""
    position = Position.at(target, frame, state.position.z.copy())
    gain = (
        finite_or_lowest(frame.log_weight + position.log_density) - state.frame.log_weight - state.position.log_density
    )
    accepted = -rng.standard_exponential(len(gain)) < gain
    state.frame, state.position = choose(state.frame, frame, accepted), choose(state.position, position, accepted)
    return np.exp(np.fmin(gain, 0))


def redraw_mixing(
    target: Target, regions: Regions, state: State, rng: np.random.Generator, proposal: Mixture | None
) -> State:
    """A Gibbs move of the Student-t priors' mixing variables, with `latent` held."""
    theta = state.frame.theta.copy()
    theta[target.priors.mixing] = target.priors.draw_mixing(rng, state.position.latent)
    return State.of(target, Frame.at(target, regions, theta, proposal), state.position.latent)
