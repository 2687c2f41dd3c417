"""The moves of many chains in lock-step. Each chain is a column.

A chain holds `theta` and z, where `latent` is the conditional's `place` of z. So z is nearly standard normal and nearly
independent of `theta`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayeval.engines.laplace.conditional import Conditional
from bayeval.engines.laplace.likelihood import Likelihood
from bayeval.engines.laplace.priors import LatentPrecision
from bayeval.engines.laplace.regions import Patchwork, Regions
from bayeval.engines.laplace.target import Target, finite_or_lowest
from bayeval.engines.laplace.warp import Warp, Warped
from bayeval.engines.mcmc.by_chain import choose, some_chains
from bayeval.engines.mcmc.mixture import Mixture
from bayeval.support.arrays import Floats, column_dots

_STRONGEST_FORCE = 20.0
_HARMLESS_ROUNDING = 1e-4  # of the squared length of the force
_BATCH_CELLS = 2**17
FAILED_ENERGY = 1000.0  # Stan's definition of a divergence


@dataclass
class Frame:
    """All that depends on `theta` alone."""

    BY_CHAIN: ClassVar = ("theta", "precision", "conditional", "warps", "log_weight")
    theta: Floats
    precision: LatentPrecision
    conditional: Conditional | Patchwork
    warps: list[Warp]  # applied to z in turn, before the conditional
    log_weight: Floats  # its part of the log density, less that of the proposal

    @classmethod
    def at(cls, target: Target, regions: Regions, theta: Floats, proposal: Mixture | None = None) -> Frame:
        precision, log_weight = target.priors.precision(theta)
        conditional = regions.given(theta, precision)
        log_weight += conditional.log_jacobian + target.likelihood.normaliser(theta)
        if proposal is not None:
            log_weight -= proposal.log_density(theta[regions.axes])
        return cls(theta, precision, conditional, regions.warps(theta), log_weight)

    def place(self, z: Floats) -> tuple[Floats, list[Warped]]:
        """`latent`, and what each warp made of z on the way."""
        stages: list[Warped] = []
        for warp in self.warps:
            stages.append(warp.apply(z))
            z = stages[-1].values
        return self.conditional.place(z), stages

    def standardise(self, latent: Floats) -> Floats:
        z = self.conditional.standardise(latent)
        for warp in reversed(self.warps):
            z = warp.invert(z)
        return z


@dataclass
class Position:
    BY_CHAIN: ClassVar = ("z", "latent", "log_density")
    z: Floats
    latent: Floats
    log_density: Floats

    @classmethod
    def at(cls, target: Target, frame: Frame, z: Floats) -> Position:
        latent, stages = frame.place(z)
        deviations = latent - target.priors.location
        density = target.log_likelihood(latent, frame.theta, normalised=False)
        density -= column_dots(deviations, frame.precision.times(deviations)) / 2
        return cls(z, latent, finite_or_lowest(density + sum(stage.log_jacobian for stage in stages)))


@dataclass
class State:
    frame: Frame
    position: Position

    @classmethod
    def of(cls, target: Target, frame: Frame, latent: Floats) -> State:
        return cls(frame, Position.at(target, frame, frame.standardise(latent)))


@dataclass(frozen=True)
class Force:
    """The gradient in z of what the log density has besides the standard normal.

    It only steers: any function of the position keeps the moves exact. So it is bounded, which stops a trajectory from
    exploding, and its `likelihood` may be in single precision, which is several times quicker.
    """

    target: Target
    likelihood: Likelihood

    @classmethod
    def quickest(cls, target: Target, frame: Frame, z: Floats) -> Force:
        """In single precision, unless at these typical points its rounding would cost acceptances."""
        double, single = cls(target, target.likelihood), cls(target, Likelihood(target.problem, np.float32))
        errors = single(frame, z) - double(frame, z)
        return single if np.median(column_dots(errors, errors)) < _HARMLESS_ROUNDING else double

    def __call__(self, frame: Frame, z: Floats) -> Floats:
        latent, stages = frame.place(z)
        gradient = frame.precision.times(self.target.priors.location - latent)
        gradient += self.likelihood.gradient(self.likelihood.predictors(latent, frame.theta))
        force = frame.conditional.gather(gradient)
        for stage in reversed(stages):
            stage.carry_back(force)
        force += z
        return np.fmin(np.fmax(force, -_STRONGEST_FORCE, out=force), _STRONGEST_FORCE, out=force)


def rotate(force: Force, state: State, rng: np.random.Generator, angle: Floats, steps: int) -> Floats:
    """A Hamiltonian move of z, whose normal part is rotated exactly by `angle` a step. Gives the change in energy.

    Each kick comes in the middle of its step, so the ends need no gradient (Casas, Sanz-Serna and Shaw, 2022).
    """
    start = state.position
    z, momentum = start.z, rng.standard_normal(start.z.shape)
    energy = column_dots(momentum, momentum) / 2 - start.log_density
    kick = 2 * np.sin(angle / 2)  # exact for a constant force
    for step in range(steps):
        z = _turned(z, momentum, angle if step else angle / 2)
        momentum += kick * force(state.frame, z)
    end = Position.at(force.target, state.frame, _turned(z, momentum, angle / 2))
    change = np.fmin(column_dots(momentum, momentum) / 2 - end.log_density - energy, np.inf)  # NaN is a failure too
    state.position = choose(start, end, rng.standard_exponential(len(change)) > change)
    return change


def _turned(z: Floats, momentum: Floats, angle: Floats) -> Floats:
    """The new z. The momentum turns in place."""
    cosine, sine = np.cos(angle), np.sin(angle)
    turned = cosine * z + sine * momentum
    momentum *= cosine
    momentum -= sine * z
    return turned


def fresh_frames(
    target: Target, regions: Regions, rng: np.random.Generator, proposal: Mixture, n_chains: int, count: int
) -> Iterator[Frame]:
    """Proposals that do not depend on where the chains are, and so can be factored for many moves at once."""
    at_once = max(_BATCH_CELLS // (n_chains * (math.prod(target.layout.shape) + target.units.n_latent)), 1)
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
