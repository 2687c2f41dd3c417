"""The share of variance that a model explains (Gelman, Goodrich, Gabry and Vehtari, 2019), in and out of sample."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from bayeval.data.frames import describe_rows
from bayeval.evaluation.leave_one_out import FEWEST_DRAWS
from bayeval.evaluation.scoring import bayesian_r2_by_draw
from bayeval.evaluation.time_guards import refuse_time_terms, warn_of_own_effects
from bayeval.fitting.fit import Fit, require_fit
from bayeval.fitting.named_draws import draws_index
from bayeval.prediction.from_fit import FitBlock, FitPredictions
from bayeval.prediction.matrices import GroupChoice
from bayeval.prediction.resolve import observations, resolve
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, warn
from bayeval.support.importance import smooth_weights
from bayeval.support.randomness import BOOTSTRAP, random_stream

_BOOTSTRAP_CELLS = 2**18


def bayes_R2(fit: Fit, *, re_form: GroupChoice = None, scale: str = "model") -> pd.Series:
    """For each draw, the variance of the rows' expected outcomes over that plus their mean residual variance.

    The residual variance is the family's own, such as sigma² or p (1 - p). `re_form=False` leaves group effects out,
    and `scale="original"` takes a transformed outcome in the data's units.
    """
    source = _observed_rows(fit, scale, re_form)
    if source.design.has_time_terms:
        warn_of_own_effects()
    _at_least_two_rows(source)
    return _by_draw(fit, bayesian_r2_by_draw(source), "bayes_R2")


def loo_R2(fit: Fit, *, scale: str = "model") -> pd.Series:
    """One minus the variance of the errors of `loo_predict` over that of the outcome, within -1 and 1.

    There is a value a draw, from the Bayesian bootstrap over rows. Unlike `bayes_R2` it falls when a model overfits.
    """
    predicted = loo_predict(fit, scale=scale).to_numpy()
    source = _observed_rows(fit, scale)
    n_rows, n_draws, y = _at_least_two_rows(source), source.n_draws, source.observed.y
    if not np.ptp(y):
        raise BayevalError(f"The outcome is {y[0]:g} in every row, so there is no variance to explain. Use be.scores.")
    if not np.isfinite(predicted).all():
        return _by_draw(fit, np.full(n_draws, np.nan), "loo_R2")
    centred = np.array([values - values.mean() for values in (y - predicted, y)])
    powers = np.vstack([np.ones(n_rows), centred, centred**2])
    rng, step = random_stream(fit.resolved_seed, BOOTSTRAP), max(_BOOTSTRAP_CELLS // n_draws, 1)
    sums = np.zeros((len(powers), n_draws))
    for start in range(0, n_rows, step):
        part = powers[:, start : start + step]
        sums += part @ rng.standard_exponential((part.shape[1], n_draws))
    means, mean_squares = sums[1:3] / sums[0], sums[3:] / sums[0]
    of_errors, of_outcome = mean_squares - means**2
    return _by_draw(fit, np.clip(1 - of_errors / of_outcome, -1, 1), "loo_R2")


def loo_predict(fit: Fit, *, scale: str = "model") -> pd.Series:
    """Each row's predictive mean had the model not seen that row, by Pareto-smoothed importance sampling.

    It warns of rows for which that cannot be trusted. `scale="original"` gives a transformed outcome in the data's
    units.
    """
    if require_fit(fit).model.prior_only:
        raise BayevalError("Leaving a row out needs a posterior. Refit with be.update(fit, prior_PD=False).")
    refuse_time_terms(fit.model.design, "Leaving one row out")
    if len(fit.posterior) < FEWEST_DRAWS:
        raise BayevalError(f"Leaving a row out needs at least {FEWEST_DRAWS} draws. Refit with a higher iter.")
    modelled, rescaled = _observed_rows(fit, "model"), _observed_rows(fit, scale)
    index = observations(fit)[1].index

    def leave_out(block: FitBlock) -> Floats:
        log_weights, pareto_k = smooth_weights(-block.log_lik())
        weights = np.exp(log_weights)
        return np.array([np.vecdot(weights, rescaled.block(block.rows).means()) / weights.sum(axis=1), pareto_k])

    means, pareto_k = np.hstack(list(modelled.map_blocks(leave_out)))
    threshold = min(1 - 1 / math.log10(len(fit.posterior)), 0.7)
    if (pareto_k > threshold).any():
        warn(
            f"Pareto k exceeds {threshold:.2g} in {describe_rows(index, pareto_k > threshold)} (worst "
            f"{pareto_k.max():.2f}), whose leave-one-out predictions may be too close to their outcomes. "
            "cv_kfold refits the model, and its .pointwise has each row's held-out mean."
        )
    return pd.Series(means, index, name="loo_predict")


def _observed_rows(fit: Fit, scale: str, re_form: GroupChoice = None) -> FitPredictions:
    source = resolve(require_fit(fit), scale=scale, re_form=re_form).predictions
    assert isinstance(source, FitPredictions)
    return source


def _at_least_two_rows(source: FitPredictions) -> int:
    if len(source) < 2:
        raise BayevalError("R2 compares variances over rows, and the fit has one row. Fit it to more.")
    return len(source)


def _by_draw(fit: Fit, values: Floats, name: str) -> pd.Series:
    return pd.Series(values, draws_index(fit.posterior.chains, len(values)), name=name)
