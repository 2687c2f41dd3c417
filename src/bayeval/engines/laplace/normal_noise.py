"""Where to start when time terms sit beside noise that is not normal, or whose spread has a submodel.

Every row then has effects to itself, so at the mode of `latent` the residuals are too small to say anything of the
noise, and a climb from there drives its scale to 0. With normal noise the marginal density is exact.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bayeval.engines.laplace.approximation import Approximation
from bayeval.engines.laplace.climb import Mode, climb, near_the_data
from bayeval.engines.laplace.expansion import Expansion
from bayeval.engines.laplace.target import Target
from bayeval.engines.problem import Problem
from bayeval.model.families import family_named

_OTHER_SPREAD = 0.6  # of the family's other parameters, on their link scales


def mode_by_normal_noise(target: Target) -> Mode:
    problem, units, model = target.problem, target.units, target.problem.model
    design = replace(model.design, outcome=replace(model.design.outcome, family=family_named("gaussian")), submodels={})
    priors = replace(model.stated_priors, auxiliary=model.stated_priors.auxiliary[:1])
    rows = replace(model.rows, submodel_x={})
    twin_model = replace(model, design=design, rows=rows, stated_priors=priors)
    twin_units = Problem.of(twin_model, rows.take(np.arange(0))).units
    fixed = replace(
        problem.priors, **{name: values[units.coefficients] for name, values in vars(problem.priors).items()}
    )
    twin = Target(
        replace(
            problem,
            model=twin_model,
            units=twin_units,
            priors=fixed,
            auxiliary_priors=problem.auxiliary_priors[:1],
            submodel_x={},
        )
    )
    found = climb(twin, *near_the_data(twin))

    shared = np.r_[0, units.n_auxiliary : units.n_theta]
    theta, spread = target.priors.starting_theta()[:, None], _OTHER_SPREAD * np.eye(units.n_theta)
    theta[shared], spread[np.ix_(shared, shared)] = found.theta[: len(shared)], found.spread
    n_slopes = units.n_fixed - units.coefficients.stop
    latent = np.insert(found.latent, [units.coefficients.stop] * n_slopes, 0.0, axis=0)
    theta[target.priors.mixing] = target.priors.likeliest_mixing(latent)
    approximation = Approximation(Expansion.around(target, latent, theta))
    return Mode(approximation, latent, theta, spread, float(approximation.log_marginal(theta)[0]))
