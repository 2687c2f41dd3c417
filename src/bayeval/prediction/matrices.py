"""The public functions that return a `(draws, rows)` matrix."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from bayeval.data.frames import as_frame
from bayeval.data.missing import require_complete
from bayeval.fitting.fit import Fit, require_fit
from bayeval.prediction.from_fit import FitPredictions
from bayeval.support.arguments import flag, optional_seed, whole_number
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, shown
from bayeval.support.randomness import fresh_seed

GroupChoice = bool | str | None


def posterior_predict(
    fit: Fit,
    newdata: Any = None,
    draws: int | None = None,
    *,
    seed: int | None = None,
    re_form: GroupChoice = None,
    scale: str = "model",
) -> Floats:
    """Simulate outcomes as a `(draws, rows)` array, with columns in the row order of `newdata`.

    It includes observation noise, so it spreads wider than `posterior_epred`. Counts and classes are integers.

    Args:
        fit: The model.
        newdata: The rows to predict; the fit's own by default. A missing predictor is an error.
        draws: Use this many of the fit's draws, chosen at random, in place of all.
        seed: Makes the result repeatable; without it each call draws afresh.
        re_form: With group terms, the default uses each known group's effects and draws one for each unseen group.
            `False` is a typical group, with effects of 0. `"new"` treats every group as unseen.
        scale: `"original"` gives a transformed outcome, such as `log(y)`, in the data's units.
    """
    needs_trials = require_fit(fit).model.design.outcome.is_paired
    source = fit_predictions(fit, newdata, draws, seed, re_form, scale, outcome=needs_trials)
    return source.matrix(lambda block: block.outcomes(), np.int64 if source.family.discrete else float)


def posterior_epred(
    fit: Fit,
    newdata: Any = None,
    draws: int | None = None,
    *,
    seed: int | None = None,
    re_form: GroupChoice = None,
    scale: str = "model",
) -> Floats:
    """The expected outcome under each draw; for a binomial, the probability. Arguments as in `posterior_predict`.

    With `scale="original"` it is the true mean, such as exp(mu + sigma^2 / 2) for `log(y)`.
    """
    return fit_predictions(fit, newdata, draws, seed, re_form, scale).matrix(lambda block: block.trial_means())


def posterior_linpred(
    fit: Fit,
    newdata: Any = None,
    draws: int | None = None,
    *,
    seed: int | None = None,
    re_form: GroupChoice = None,
    transform: bool = False,
) -> Floats:
    """The linear predictor, offsets included. Arguments as in `posterior_predict`.

    `transform` applies the inverse link.
    """
    if flag("transform", transform):
        return posterior_epred(fit, newdata, draws, seed=seed, re_form=re_form)
    return fit_predictions(fit, newdata, draws, seed, re_form).matrix(lambda block: block.linear_predictor())


def log_lik(
    fit: Fit,
    newdata: Any = None,
    draws: int | None = None,
    *,
    seed: int | None = None,
    re_form: GroupChoice = None,
    scale: str = "model",
) -> Floats:
    """The log density of each row's outcome under each draw. Arguments as in `posterior_predict`.

    With `scale="original"` it includes the Jacobian of the outcome's transformation.
    """
    return fit_predictions(fit, newdata, draws, seed, re_form, scale, outcome=True).matrix(
        lambda block: block.log_lik()
    )


def group_choice(re_form: GroupChoice) -> str:
    """One of "known", "typical" and "new"."""
    if re_form is None or isinstance(re_form, bool | np.bool_):
        return "known" if re_form is None or re_form else "typical"
    if re_form == "new":
        return "new"
    raise BayevalError(
        f"re_form must be None (each row's group), False (a typical group) or 'new', not {shown(re_form)}."
    )


def fit_predictions(
    fit: Fit,
    newdata: Any = None,
    draws: int | None = None,
    seed: int | None = None,
    re_form: GroupChoice = None,
    scale: str = "model",
    *,
    outcome: bool = False,
) -> FitPredictions:
    design, posterior, groups = require_fit(fit).model.design, fit.posterior, group_choice(re_form)
    seed = optional_seed(seed)
    seed = fresh_seed() if seed is None else seed
    if newdata is None:
        rows = fit.model.rows
        if groups == "new":
            sizes = (len(term.levels) for term in design.groupings)
            rows = replace(
                rows, groups=tuple(replace(g, codes=g.codes + n) for g, n in zip(rows.groups, sizes, strict=True))
            )
    else:
        frame = as_frame(newdata, "newdata")
        require_complete(frame, design.outcome.columns if outcome else [], "newdata")
        rows = design.encode(frame, "newdata", outcome=outcome, known_groups=groups == "known")
    source = FitPredictions(design, posterior, rows, seed, scale=scale, typical_group=groups == "typical")
    if draws is None:
        return source
    if whole_number("draws", draws) > len(posterior):
        raise BayevalError(
            f"draws={draws} is more than the {len(posterior):,} that the fit has. Lower it, "
            "or refit with a higher iter."
        )
    return source.with_draws(int(draws), seed)
