"""Direct draws from the priors, for `prior_PD=True`."""

import numpy as np

from bayeval.engines.contract import DeclinedError, Task
from bayeval.engines.draws import Draws
from bayeval.engines.health import Health
from bayeval.engines.laplace.priors import Priors
from bayeval.model.scalar_priors import draw_scalar


def sample_priors(task: Task) -> Draws:
    problem, rng, size = task.problem, task.rng, task.sampling.n_draws
    model, units = problem.model, problem.units
    if not model.prior_only:
        raise DeclinedError("the posterior is wanted")
    latent, theta = np.empty((units.n_latent, size)), np.empty((units.n_theta, size))
    latent[: units.n_fixed] = problem.priors.draw(rng, size).T
    family, priors = problem.family, problem.auxiliary_priors
    if family.has_joint_prior:
        auxiliary, latent[0] = family.draw_joint_prior(rng, size)
        for number, parameter in enumerate(family.parameters):
            theta[number] = parameter.link(auxiliary[number])
    else:
        for number, (parameter, prior) in enumerate(zip(family.parameters, priors, strict=True)):
            theta[number] = draw_scalar(parameter, prior, rng, size)
    dispersion = Priors(problem).dispersion(theta)
    for term, place, effects in zip(model.design.latent_terms, units.hyperparameters, units.effects, strict=True):
        theta[place], latent[effects] = term.draw_prior(rng, units.term_priors(), dispersion)
    health = Health(task.sampling.chains, ess=size, is_independent=True)
    return Draws(model.parameters, units.in_data_units(latent, theta), "numpy", health)
