"""The public functions that return a `(draws, rows)` matrix."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from bayeval.data.frames import as_frame
from bayeval.data.missing import require_complete
from bayeval.fitting.fit import Fit, require_fit
from bayeval.model.design import Design, Rows
from bayeval.prediction.from_fit import FitPredictions
from bayeval.support.arguments import flag, optional_seed, whole_number
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, shown
from bayeval.support.randomness import KeyedNormals, fresh_seed

GroupChoice = bool | str | None


def posterior_predict(
    fit: Fit,
    newdata: Any = None,
    draws: int | None = None,
    *,
    data: Any = None,
    seed: int | None = None,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
    scale: str = "model",
) -> Floats:
    """Simulate outcomes as a `(draws, rows)` array, with columns in the row order of `newdata`.

    It includes observation noise, so it spreads wider than `posterior_epred`. Counts and classes are integers:
    ordered categories are coded from 0.

    Args:
        fit: The model.
        newdata: The rows to predict; the fit's own by default. A missing predictor is an error.
        draws: Use this many of the fit's draws, chosen at random, in place of all.
        data: Another name for `newdata`.
        seed: Makes the result repeatable; without it each call chooses its draws and its noise afresh.
        re_form: With group terms, the default uses each known group's effects and draws one for each unseen group.
            `False` is a typical group, with effects of 0. `"new"` treats every group as unseen. An
            unseen group's effects depend only on the fit (or `seed`) and its label.
        allow_new_levels: Unseen groups are expected, and need no warning.
        scale: `"original"` gives a transformed outcome, such as `log(y)`, in the data's units.
    """
    newdata = _either(newdata, data)
    source = fit_predictions(
        fit, newdata, draws, seed, re_form, scale, allow_new_levels=allow_new_levels, trials=True, afresh=True
    )
    return source.matrix(lambda block: block.outcomes(), np.int64 if source.family.discrete else float)


def posterior_epred(
    fit: Fit,
    newdata: Any = None,
    draws: int | None = None,
    *,
    data: Any = None,
    seed: int | None = None,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
    scale: str = "model",
) -> Floats:
    """The expected outcome under each draw; for a binomial, the probability. Arguments as in `posterior_predict`.

    Without a seed, every call uses the same `draws`, so two scenarios can be subtracted.
    With `scale="original"` it is the true mean, such as exp(mu + sigma^2 / 2) for `log(y)`.
    An ordinal fit gives each class's probability, as `(draws, rows, classes)`.
    """
    newdata = _either(newdata, data)
    source = fit_predictions(fit, newdata, draws, seed, re_form, scale, allow_new_levels=allow_new_levels)
    if source.observed.ordinal:
        return source.matrix(source.class_probabilities, layers=len(source.observed.classes))
    return source.matrix(lambda block: block.trial_means())


def posterior_linpred(
    fit: Fit,
    newdata: Any = None,
    draws: int | None = None,
    *,
    data: Any = None,
    seed: int | None = None,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
    transform: bool = False,
) -> Floats:
    """The linear predictor, offsets included. Arguments as in `posterior_predict`.

    `transform` applies the inverse link.
    """
    source = fit_predictions(fit, _either(newdata, data), draws, seed, re_form, allow_new_levels=allow_new_levels)
    if flag("transform", transform):
        return source.matrix(lambda block: source.family.link.inverse(block.linear_predictor()))
    return source.matrix(lambda block: block.linear_predictor())


def log_lik(
    fit: Fit,
    newdata: Any = None,
    draws: int | None = None,
    *,
    data: Any = None,
    seed: int | None = None,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
    scale: str = "model",
) -> Floats:
    """The log density of each row's outcome under each draw. Arguments as in `posterior_predict`.

    With `scale="original"` it includes the Jacobian of the outcome's transformation.
    """
    newdata = _either(newdata, data)
    source = fit_predictions(fit, newdata, draws, seed, re_form, scale, allow_new_levels=allow_new_levels, outcome=True)
    return source.matrix(lambda block: block.log_lik())


def _either(newdata: Any, data: Any) -> Any:
    if newdata is not None and data is not None:
        raise TypeError("newdata= and data= are two names for the rows to predict. Give one of them.")
    return data if newdata is None else newdata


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
    allow_new_levels: bool = False,
    outcome: bool = False,
    trials: bool = False,
    afresh: bool = False,
) -> FitPredictions:
    """`outcome` and `trials` say what `newdata` must hold. Without a seed, the fit's own gives all randomness.

    With `afresh`, it gives only the effects of unseen groups, and the choice of draws and the noise are new.
    """
    design, posterior, groups = require_fit(fit).model.design, fit.posterior, group_choice(re_form)
    seed, allow_new_levels = optional_seed(seed), flag("allow_new_levels", allow_new_levels)
    normals = KeyedNormals(fit.resolved_seed if seed is None else seed, len(posterior))
    if seed is None:
        seed = fresh_seed() if afresh else fit.resolved_seed
    frame = None if newdata is None else as_frame(newdata, "newdata", allow_empty=True)
    if frame is None:
        rows = _as_new_groups(design, fit.model.rows) if groups == "new" else fit.model.rows
    elif len(frame) == 0:
        rows = fit.model.rows.take(np.arange(0))
    else:
        require_complete(frame, design.outcome.columns if outcome else [], "newdata")
        known = groups == "known"
        rows = design.encode(
            frame, "newdata", outcome=outcome, trials=trials, known_groups=known, allow_new_levels=allow_new_levels
        )
    typical = groups == "typical"
    source = FitPredictions(design, posterior, rows, seed, scale=scale, typical_group=typical, normals=normals)
    if draws is None:
        return source
    if whole_number("draws", draws) > len(posterior):
        raise BayevalError(
            f"draws={draws} is more than the {len(posterior):,} that the fit has. Lower it, "
            "or refit with a higher iter."
        )
    return source.with_draws(int(draws), seed)


def _as_new_groups(design: Design, rows: Rows) -> Rows:
    groups = tuple(
        replace(group, codes=group.codes + len(grouping.levels), unseen=grouping.levels)
        for grouping, group in zip(design.groupings, rows.term_rows, strict=False)
    )
    return replace(rows, term_rows=groups + rows.term_rows[len(groups) :])
