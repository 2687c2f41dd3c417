"""Sensitivity to the prior and the likelihood, by power-scaling (Kallioinen, Paananen, Bürkner and Vehtari, 2024)."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayeval.engines.laplace.priors import log_prior_of_draws
from bayeval.evaluation.leave_one_out import FEWEST_DRAWS
from bayeval.fitting.fit import Fit, require_fit
from bayeval.fitting.named_draws import Names, select_columns
from bayeval.prediction.matrices import fit_predictions
from bayeval.support.arguments import positive_number
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError
from bayeval.support.importance import smooth_weights

NO_PROBLEM = "-"
CONFLICT = "potential prior-data conflict"
STRONG_PRIOR = "potential strong prior / weak likelihood"

_POWERS = (0.99, 1.01)


def prior_sensitivity(fit: Fit, pars: Names = None, *, threshold: float = 0.05) -> pd.DataFrame:
    """How far each parameter's posterior moves when the `prior`, or the `likelihood`, is raised to a power near 1.

    Nothing is refitted. The `diagnosis` is `"-"` where the prior's figure is under `threshold`. Otherwise it is a
    potential conflict if the data pull too, and a strong prior or weak likelihood if they do not. All priors are
    scaled together, so one may move other parameters than its own. Groups' own effects are left out unless `pars`
    names them, and their normal distribution is not counted as a prior. The data reach a group sd only through those
    effects, so its `likelihood` is low even in a conflict.
    """
    model, posterior = require_fit(fit).model, fit.posterior
    threshold = positive_number("threshold", threshold)
    if model.prior_only:
        raise BayevalError("prior_sensitivity needs a posterior. Refit with be.update(fit, prior_PD=False).")
    if model.design.impropriety:
        raise BayevalError("This fit has no priors to scale, and its posterior is improper. See fit.troubles.")
    if len(posterior) < FEWEST_DRAWS:
        raise BayevalError(f"prior_sensitivity needs at least {FEWEST_DRAWS} draws. Refit with a higher iter.")
    draws = fit.draws.iloc[:, : model.parameters.effects.start] if pars is None else select_columns(fit.draws, pars)
    values = draws.to_numpy().T
    log_likelihood = np.asarray(sum(fit_predictions(fit).map_blocks(lambda block: block.log_lik().sum(axis=0))))
    prior = _sensitivity(values, log_prior_of_draws(model, posterior.values))
    likelihood = _sensitivity(values, log_likelihood)
    diagnosis = np.select([prior < threshold, likelihood < threshold], [NO_PROBLEM, STRONG_PRIOR], CONFLICT)
    table = {"prior": prior, "likelihood": likelihood, "diagnosis": diagnosis}
    return pd.DataFrame(table, draws.columns.rename("parameter"))


def _sensitivity(values: Floats, log_density: Floats) -> Floats:
    """For each row of `values`, the cumulative Jensen-Shannon distance moved for each doubling of the power."""
    from arviz_stats.base import array_stats

    lower, upper = np.exp(smooth_weights(np.outer(np.subtract(_POWERS, 1), log_density))[0])
    return np.array(
        [array_stats.power_scale_sense(draws[None], lower[None], upper[None], *_POWERS) for draws in values],
        dtype=float,
    )
