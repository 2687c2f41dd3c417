"""From the arguments that evaluation functions share (`model`, `data`, `y=`, `yrep=`, ...) to `Predictions`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.frames import as_frame
from bayeval.data.missing import complete_rows, select_rows
from bayeval.data.row_values import UsedRows
from bayeval.fitting.fit import Fit
from bayeval.fitting.row_arguments import read_frequencies
from bayeval.model.design import Design, Rows
from bayeval.model.specification import Model
from bayeval.prediction.blocks import Block, Predictions
from bayeval.prediction.external import ExternalModel
from bayeval.prediction.from_fit import FitPredictions
from bayeval.prediction.matrices import GroupChoice, fit_predictions, group_choice
from bayeval.support.arguments import flag, one_of
from bayeval.support.arrays import Ints
from bayeval.support.errors import BayevalError

AnyModel = Fit | ExternalModel


@dataclass(frozen=True)
class Resolved:
    predictions: Predictions[Block]
    used: UsedRows
    in_sample: bool
    design: Design | None = None  # where the model is one of ours
    saw_own_effects: bool = False  # fitted rows of a model with time terms are among these


def resolve(
    model: object,
    data: Any = None,
    *,
    y: Any = None,
    yrep: Any = None,
    log_lik: Any = None,
    scale: str | None = None,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
    scoring: bool = True,
    allow_empty: bool = False,
) -> Resolved:
    """Incomplete rows are dropped with a warning.

    Unless `scoring`, those that miss only the outcome stay, as do those with no trials.
    """
    scale = "model" if scale is None else scale
    arrays = any(given is not None for given in (y, yrep, log_lik))
    if arrays == (model is not None):
        raise TypeError("Give either a model, or its draws as y= with yrep= or log_lik=.")
    if isinstance(model, Fit):
        frame = None if data is None else as_frame(data, allow_empty=allow_empty)
        return _resolve_fit(model, frame, scale, re_form, scoring, flag("allow_new_levels", allow_new_levels))
    if arrays:
        if (yrep is None and log_lik is None) or (y is None and scoring):
            raise TypeError("y= and yrep= go together: the observed outcome, and (draws, rows) simulations of it.")
        external = ExternalModel.of(y, yrep, log_lik, data)
    elif isinstance(model, ExternalModel):
        external = model.described_by(data)
    else:
        raise TypeError(
            f"model must be a Fit, or come from be.from_arviz or be.from_cmdstanpy, not {type(model).__name__}. "
            "Pass arrays by name, as y= and yrep=."
        )
    if one_of("scale", scale, ("model", "original")) == "original" or group_choice(re_form) != "known":
        raise BayevalError(
            "scale= and re_form= need a fit of bayeval's own. Draws from elsewhere are used as they are."
        )
    if not scoring or not np.isnan(external.predictions.observed.y).any():
        return Resolved(external.predictions, external.used, in_sample=not arrays)
    kept = complete_rows(external.y.to_frame(), [external.predictions.observed.label])
    return Resolved(external.predictions.only(kept), external.used.only(kept), in_sample=not arrays)


def observations(fit: Fit) -> tuple[Model, UsedRows]:
    """The fit's model and rows, without any that have no trials. A fit from an old file may hold some."""
    has_trials = fit.model.rows.trials > 0
    if has_trials.all():
        return fit.model, fit.used
    return fit.model.on_rows(np.flatnonzero(has_trials)), fit.used.only(has_trials)


def rows_of(
    fit: Fit, data: Any, *, scoring: bool = True, known_groups: bool = True, allow_new_levels: bool = False
) -> tuple[Rows, UsedRows]:
    design = fit.model.design
    if data is None:
        model, used = observations(fit) if scoring else (fit.model, fit.used)
        return model.rows, used
    frame = as_frame(data, allow_empty=not scoring)
    if len(frame) == 0:
        return fit.model.rows.take(np.arange(0)), UsedRows.all_of(frame)
    needed = [*design.predictor_columns, *(design.group_columns if known_groups else ())]
    needed += design.outcome.columns if scoring else design.outcome.trial_columns
    weights = fit.recipe.weights if scoring and fit.recipe.weights in frame.columns else None
    needed += [] if weights is None else [weights]
    action = "Dropped" if scoring else "Made no prediction for"
    kept = complete_rows(frame, list(dict.fromkeys(needed)), dated=design.reads_index, action=action)
    if scoring:
        kept[kept] = design.outcome.observed_rows(select_rows(frame, kept))
    used = UsedRows(frame, kept)
    if weights is not None:
        used = UsedRows.repeated(frame, read_frequencies(frame, weights, kept), weights)
    rows = design.encode(
        used.selected, "data", outcome=True, known_groups=known_groups, allow_new_levels=allow_new_levels
    )
    return rows, used


def is_own_data(fit: Fit, rows: Rows) -> bool:
    """Whether these are the fitted rows, in any order."""
    own = observations(fit)[0].rows
    return rows is own or (
        len(rows) == len(own) and np.array_equal(np.sort(fingerprints(rows)), np.sort(fingerprints(own)))
    )


def fingerprints(rows: Rows) -> Ints:
    """A number for each row that depends on all that the model sees of it."""
    groups = (part for group in rows.term_rows for part in (group.codes, group.z))
    table = pd.DataFrame(
        np.column_stack([rows.y, rows.trials, rows.offset, rows.x, *groups, *rows.submodel_x.values()])
    )
    return pd.util.hash_pandas_object(table, index=False).to_numpy().view(np.intp)


def _resolve_fit(
    fit: Fit, data: Any, scale: str, re_form: GroupChoice, scoring: bool, allow_new_levels: bool
) -> Resolved:
    groups, design = group_choice(re_form), fit.model.design
    as_fitted = groups == "known" or not design.groupings
    rows, used = rows_of(fit, data, scoring=scoring, known_groups=groups == "known", allow_new_levels=allow_new_levels)
    if data is None:
        source = fit_predictions(fit, seed=fit.resolved_seed, re_form=re_form, scale=scale)
        if len(rows) < len(source):
            source = source.take(np.flatnonzero(used.kept[fit.used.kept]))
        return Resolved(source, used, as_fitted, design, design.has_time_terms)
    source = FitPredictions(
        design,
        fit.posterior,
        rows,
        fit.resolved_seed,
        scale=scale,
        typical_group=groups == "typical",
        fitted_to=fit.model,
    )
    saw_own_effects = design.has_time_terms and bool(np.isin(fingerprints(rows), fingerprints(fit.model.rows)).any())
    return Resolved(source, used, as_fitted and is_own_data(fit, rows), design, saw_own_effects)
