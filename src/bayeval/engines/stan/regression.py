"""Models without latent terms on Stan, sampled in coordinates whitened at the mode."""

import numpy as np

from bayeval.engines.contract import Task
from bayeval.engines.draws import Draws
from bayeval.engines.laplace.modes import sharing_the_mass
from bayeval.engines.stan.program_data import prior_data, program_variant, row_data, start_at
from bayeval.engines.stan.runner import Job, Output, Tuning


def regression_job(task: Task) -> Job:
    problem, modes = task.problem, sharing_the_mass(task.modes)
    data = prior_data(problem, modes[0], modes[0].conditional.inner.spread(np.eye(problem.units.n_fixed)))
    if problem.is_quadratic:
        program, factor = "normal_regression", problem.factor
        data |= {"N": len(problem.y), "R": factor[:-1, :-1], "Qty": factor[:-1, -1], "rss": factor[-1, -1] ** 2}
    else:
        program = program_variant("glm", problem)
        data |= row_data(problem)

    def read(output: Output) -> Draws:
        values = problem.units.in_data_units(output.variables["beta"].T, output.variables["linked"].T)
        return output.draws(problem.model.parameters, values)

    if len(modes) == 1:
        return Job(program, data, ("beta", "linked"), read, Tuning(100))
    starts = [start_at(mode, data) for mode in modes]
    return Job(program, data, ("beta", "linked"), read, Tuning(1000, "diag_e", 0.95), starts)
