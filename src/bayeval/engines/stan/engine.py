"""The Stan engine: choosing the program for a model, and running it."""

from collections.abc import Callable

from bayeval.engines.contract import DeclinedError, Task
from bayeval.engines.draws import Draws
from bayeval.engines.laplace.modes import is_far_from_prior, sharing_the_mass
from bayeval.engines.laplace.outliers import RIVAL_OUTLIERS, RIVAL_OUTLIERS_REMEDY
from bayeval.engines.stan.programs import has_stan_file
from bayeval.engines.stan.regression import regression_job
from bayeval.engines.stan.runner import Job, run_job
from bayeval.engines.stan.toolchain import find_cmdstan, missing_cmdstan
from bayeval.engines.stan.weekday import weekday_job
from bayeval.support.errors import shown

_OWN_PROGRAMS: dict[str, Callable[[Task], Job]] = {"weekday_empirical": weekday_job, "weekday_flat": weekday_job}
_CHAINS_STAYED_APART = 1.02  # an R-hat


def sample_with_stan(task: Task) -> Draws:
    if find_cmdstan() is None:
        raise DeclinedError(missing_cmdstan(), remedy="Run be.install_cmdstan() once.")
    if not has_stan_file(task.problem.family):
        raise DeclinedError("its family has no Stan file", remedy="Use engine='numpy'.")
    program = task.problem.model.design.stan_program
    if program is not None:
        return run_job(_OWN_PROGRAMS[program](task), task.sampling, task.rng)
    modes = sharing_the_mass(task.modes)
    if len(modes) > task.sampling.chains:
        raise _conflict(task)
    draws = run_job(_general_job(task), task.sampling, task.rng)
    if len(modes) > 1 and draws.health.rhat > _CHAINS_STAYED_APART:
        raise _conflict(task)
    return draws


def _general_job(task: Task) -> Job:
    from bayeval.engines.stan.hierarchical import hierarchical_job  # they import scipy.sparse
    from bayeval.engines.stan.latent import latent_job

    design = task.problem.model.design
    if len(design.latent_terms) > len(design.groupings):
        return latent_job(task)
    return hierarchical_job(task) if design.groupings else regression_job(task)


def _conflict(task: Task) -> DeclinedError:
    """Each chain would stay in its mode, so that the draws would have the wrong weights."""
    if task.problem.family.has_heavy_tails and not is_far_from_prior(task.target, task.modes[0].latent):
        return DeclinedError(RIVAL_OUTLIERS, remedy=RIVAL_OUTLIERS_REMEDY)
    first, second = (task.problem.units.in_data_units(mode.latent, mode.theta)[:, 0] for mode in task.modes[:2])
    units = task.problem.units
    gaps = abs(task.modes[0].latent - task.modes[1].latent)[units.coefficients, 0]
    where = ""
    if len(gaps):
        position = int(gaps.argmax())
        name = task.problem.model.design.names[position]
        where = f" ({shown(name)} near {first[position]:.3g} or near {second[position]:.3g})"
    return DeclinedError(
        f"the prior and the data conflict: the posterior has separate modes{where} that share its mass, and Stan's "
        "chains cannot move between them",
        remedy="Use engine='numpy', which weighs the modes; or widen that prior, or centre a group slope's column.",
    )
