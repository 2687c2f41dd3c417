"""Two steps of warm-up for many small groups, where each effect is a little unlike its normal approximation."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bayeval.engines.laplace.climb import climb_theta
from bayeval.engines.laplace.regions import Regions
from bayeval.engines.laplace.skew import Skew
from bayeval.engines.laplace.target import Target
from bayeval.engines.mcmc.kernels import Force, Frame, Position
from bayeval.engines.mcmc.lockstep import Team
from bayeval.engines.mcmc.mixture import Mixture
from bayeval.engines.mcmc.proposals import theta_proposal
from bayeval.support.arrays import Floats

_SKEW_STEPS = 2
_NUDGE = 0.01


def with_skew(force: Force, regions: Regions, theta: Floats, latent: Floats) -> Regions:
    """With a `Skew` that is fitted to these draws from the posterior."""
    skew = Skew.none(len(latent), regions.axes, theta)
    for _ in range(_SKEW_STEPS):
        regions = replace(regions, skew=skew)
        frame = Frame.at(force.target, regions, theta)
        z = frame.standardise(latent)
        forces = [force(frame, z)]
        for axis in skew.axes:
            nudged = theta.copy()
            nudged[axis] += _NUDGE
            forces.append((force(Frame.at(force.target, regions, nudged), z) - forces[0]) / _NUDGE)
        skew = skew.refined(z, np.array(forces))
    return replace(regions, skew=skew)


@np.errstate(all="ignore")
def catch_up(target: Target, regions: Regions, teams: list[Team]) -> Mixture | None:
    """Shift all chains' `theta` to where their z is likeliest, which is a step of EM, and give a proposal there.

    The mode can be biased by many sds, which the chains would be slow to cross. A short way is left to them.
    """
    first = teams[0]
    standard = [Frame.at(target, regions, team.theta).standardise(team.latent) for team in teams]

    def mean_density(shifts: Floats) -> Floats:
        frames = (Frame.at(target, regions, first.theta + shift[:, None]) for shift in shifts.T)
        totals = (frame.log_weight + Position.at(target, frame, standard[0]).log_density for frame in frames)
        return np.array([total.mean() for total in totals])

    shift, gain, spread = climb_theta(mean_density, np.zeros((len(first.theta), 1)), regions.axes, 2)
    if not gain > 1:
        return None
    for team, z in zip(teams, standard, strict=True):
        team.theta = team.theta + shift
        team.latent = Frame.at(target, regions, team.theta).place(z)[0]
    centre = first.theta[regions.axes].mean(axis=1, keepdims=True)
    return theta_proposal(replace(regions, centres=[centre], spreads=[1.5 * spread]))
