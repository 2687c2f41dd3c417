"""The two weekday models on Stan, from each day's count and mean."""

import numpy as np

from bayeval.engines.contract import Task
from bayeval.engines.convergence import convergence_table
from bayeval.engines.draws import Draws
from bayeval.engines.health import Health
from bayeval.engines.stan.runner import Job, Output, Tuning
from bayeval.model.date_functions import DAYS
from bayeval.model.weekday_design import WeekdayDesign
from bayeval.support.errors import BayevalError, listing


def weekday_job(task: Task) -> Job:
    problem, design = task.problem, task.problem.model.design
    assert isinstance(design, WeekdayDesign)
    days = (problem.model.rows.factors["weekday"].codes - design.first_day) % 7
    counts = np.bincount(days, minlength=7)
    means = np.bincount(days, problem.y, minlength=7) / np.maximum(counts, 1)
    within = float(np.sum((problem.y - means[days]) ** 2))
    if not design.has_baseline and (counts.min() == 0 or len(days) < 9 or within < 1e-20):
        absent = [DAYS[(design.first_day + day) % 7] for day in np.flatnonzero(counts == 0)]
        cause = f"there are no rows for {listing(absent, 7)}" if absent else "there are too few differing rows"
        raise BayevalError(
            f"With flat priors the day means and sigma are not determined, since {cause}. Use prior='empirical'."
        )

    def read(output: Output) -> Draws:
        found, parameters = output.variables, problem.model.parameters
        values = problem.units.in_data_units(
            np.hstack([found["intercept"], found["effect"]]).T, np.log(found["sigma"]).T
        )
        if design.has_baseline:
            return output.draws(parameters, values)
        # The chains are meant to wander, so judge them on what the data does determine.
        table = convergence_table(np.vstack([design.week @ values[:-1], values[-1]]), output.chains)
        names = [*(f"the mean of {day}" for day in DAYS), "sigma"]
        return Draws(
            parameters,
            values,
            "stan",
            Health.of(table, names, output.chains, output.divergences),
            divergent=output.divergent,
        )

    tuning = Tuning(300, "diag_e") if design.has_baseline else Tuning(100)
    data = {"days": counts, "day_mean": means, "within_ss": within}
    return Job(design.stan_program, data, ("intercept", "effect", "sigma"), read, tuning)
