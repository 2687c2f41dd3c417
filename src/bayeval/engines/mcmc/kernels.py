"""The moves of many chains in lock-step. Each chain is a column.

A chain holds `theta` and z, where `latent` is the conditional's `place` of z. So z is nearly standard normal and nearly
independent of `theta`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayeval.engines.laplace.conditional import Conditional
from bayeval.engines.laplace.priors import LatentPrecision
from bayeval.engines.laplace.regions import Patchwork, Regions
from bayeval.engines.laplace.target import Target, finite_or_lowest
from bayeval.engines.mcmc.mixture import Mixture
from bayeval.support.arrays import Bools, Floats, column_dots

_STRONGEST_FORCE = 20.0  # any function of the position keeps the moves exact, and a bounded one cannot explode
FAILED_ENERGY = 1000.0  # Stan's definition of a divergence


@dataclass
class Frame:
    """All that depends on `theta` alone."""

    BY_CHAIN: ClassVar = ("theta", "precision", "conditional", "log_density")
    theta: Floats
    precision: LatentPrecision
    conditional: Conditional | Patchwork
    log_density: Floats

    @classmethod
    def at(cls, target: Target, regions: Regions, theta: Floats) -> Frame:
        precision, density = target.priors.precision(theta)
        conditional = regions.given(theta, precision)
        return cls(
            theta, precision, conditional, density + conditional.log_jacobian + target.likelihood.normaliser(theta)
        )


@dataclass
class Position:
    BY_CHAIN: ClassVar = ("z", "latent", "force", "log_density")
    z: Floats
    latent: Floats
    force: Floats  # the gradient of what the log density has besides the standard normal
    log_density: Floats  # to be added to the frame's

    @classmethod
    def at(cls, target: Target, frame: Frame, z: Floats, *, with_density: bool = True) -> Position:
        latent = frame.conditional.place(z)
        predictors = target.likelihood.predictors(latent, frame.theta)
        deviations = latent - target.priors.location
        prior_gradient = frame.precision.times(deviations)
        density = np.empty(0)
        if with_density:
            density = target.likelihood.kernel(predictors) - column_dots(deviations, prior_gradient) / 2
        gradient = target.likelihood.gradient(predictors)
        gradient -= prior_gradient
        force = frame.conditional.gather(gradient)
        force += z
        return cls(z, latent, force.clip(-_STRONGEST_FORCE, _STRONGEST_FORCE, out=force), finite_or_lowest(density))


@dataclass
class State:
    BY_CHAIN: ClassVar = ("frame", "position")
    frame: Frame
    position: Position

    @classmethod
    def of(cls, target: Target, regions: Regions, theta: Floats, latent: Floats) -> State:
        frame = Frame.at(target, regions, theta)
        return cls(frame, Position.at(target, frame, frame.conditional.standardise(latent)))

    @property
    def log_density(self) -> Floats:
        return finite_or_lowest(self.frame.log_density + self.position.log_density)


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
    change = np.nan_to_num(column_dots(momentum, momentum) / 2 - end.log_density - energy, nan=np.inf, posinf=np.inf)
    _adopt(start, end, rng.standard_exponential(len(change)) > change)
    return change


def move_theta(
    target: Target, regions: Regions, state: State, rng: np.random.Generator, proposal: Mixture, length: Floats | None
) -> Floats:
    """A Metropolis move with z held: a fresh proposal, or a step of `length`. Gives the chance of accepting it."""
    theta, old = state.frame.theta.copy(), state.frame.theta[regions.axes]
    new = proposal.draw(rng, old.shape[1]) if length is None else proposal.step_from(rng, old, length)
    theta[regions.axes] = new
    frame = Frame.at(target, regions, theta)
    moved = State(frame, Position.at(target, frame, state.position.z))
    proposed, present = proposal.log_density(np.hstack([new, old])).reshape(2, -1)
    gain = np.nan_to_num(moved.log_density - proposed - state.log_density + present, nan=-np.inf, neginf=-np.inf)
    _adopt(state, moved, -rng.standard_exponential(len(gain)) < gain)
    return np.exp(np.minimum(gain, 0))


def redraw_mixing(target: Target, regions: Regions, state: State, rng: np.random.Generator) -> State:
    """A Gibbs move of the Student-t priors' mixing variables, with `latent` held."""
    theta = state.frame.theta.copy()
    theta[target.priors.mixing] = target.priors.draw_mixing(rng, state.position.latent)
    return State.of(target, regions, theta, state.position.latent)


def _adopt(old: Any, new: Any, chains: Bools) -> None:
    """Overwrite those chains' columns, in every array that `BY_CHAIN` leads to."""
    if isinstance(old, np.ndarray):
        np.copyto(old, new, where=chains)
    elif isinstance(old, list):
        for part, new_part in zip(old, new, strict=True):
            _adopt(part, new_part, chains)
    elif old is not None:
        for name in old.BY_CHAIN:
            _adopt(getattr(old, name), getattr(new, name), chains)
