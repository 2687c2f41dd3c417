"""What the model says: its average effects and its priors, as tables of text."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeval.effects.averages import avg_slopes
from bayeval.effects.variables import model_variables
from bayeval.fitting.fit import Fit
from bayeval.fitting.prior_listing import prior_summary
from bayeval.model.priors import DIRICHLET, beta
from bayeval.report.model_facts import columns_inside, columns_of_time_terms
from bayeval.report.wording import rounded
from bayeval.support.errors import BayevalError, counted
from bayeval.support.randomness import random_stream

_MOST_ROWS = 1000  # to average over
_MOST_LEVELS = 12
_MOST_VARIABLES = 12
_MOST_PRIORS = 30


@dataclass(frozen=True)
class Summary:
    effects: pd.DataFrame | None
    effects_note: str
    priors: pd.DataFrame
    priors_note: str


def summary_of(fit: Fit, scale: str) -> Summary:
    priors = prior_summary(fit)
    note = _priors_note(fit)
    is_cutpoint = priors["distribution"] == repr(DIRICHLET)
    priors = priors[~is_cutpoint]
    if len(priors) > _MOST_PRIORS:
        note += f" These are {_MOST_PRIORS} of {len(priors):,}; prior_summary has them all."
        priors = pd.concat([priors.head(_MOST_PRIORS - 5), priors.tail(5)])
    texts = {name: _prior_text(row) for name, row in priors.iterrows()}
    if is_cutpoint.any():
        texts["cutpoints"] = "uniform over the class probabilities"
    return Summary(*_effects(fit, scale), pd.Series(texts, name="prior").rename_axis("parameter").to_frame(), note)


def _priors_note(fit: Fit) -> str:
    model = fit.model
    note = "What the model assumed before it saw the data."
    if not model.family.is_location_scale:
        note += f" The formula's coefficients are on the {model.family.link.name} scale."
    if model.design.has_intercept and model.scaling.centres.any():
        note += " The Intercept's prior applies with the predictors at their means."
    return note


def _effects(fit: Fit, scale: str) -> tuple[pd.DataFrame | None, str]:
    times = [*columns_of_time_terms(fit), *columns_inside(fit, "season")]
    predictors = [variable for variable in model_variables(fit).values() if variable.is_predictor]
    names = [
        variable.name for variable in predictors if len(variable.levels) <= _MOST_LEVELS and variable.name not in times
    ]
    names = names[:_MOST_VARIABLES]
    if not names:
        return None, "The model has no predictor whose effect a short table can show."
    rows = fit.used.selected
    if len(rows) > _MOST_ROWS:
        rows = rows.iloc[np.sort(random_stream(0).choice(len(rows), _MOST_ROWS, replace=False))]
    try:
        effects = avg_slopes(fit, names, rows, scale=scale)
    except BayevalError as error:
        return None, f"Its average effects cannot be given. {error}"
    table, classes = effects.table, fit.model.family.classes
    if classes:  # the ends tell the direction, and a row for each class would fill a page
        table = table[table.index.get_level_values("class").isin([classes[0], classes[-1]])]
    labels = [_effect_label(*key) for key in table.index]
    cells = [_effect_cells(*row) for row in table[["estimate", "conf_low", "conf_high"]].to_numpy()]
    note = (
        f"{effects.description.replace('Average slope of', 'The average change in')}, as one predictor changes and the "
        "others stay as they are. These are associations, and not proof of cause."
    )
    if len(classes) > 2:
        note += " Only the lowest and the highest class are listed; avg_slopes has them all."
    if len(predictors) > len(names):
        note += f" The table leaves out {counted(len(predictors) - len(names), 'predictor')}."
    return pd.DataFrame(cells, pd.Index(labels, name="predictor"), ["change", "95% interval"]), note


def _effect_label(term: str, contrast: str, *classes: object) -> str:
    change = "per unit" if contrast == "dY/dX" else contrast.replace(" - ", " against ")
    return " ".join([f"{term}: {change}", *(f"({label})" for label in classes)])


def _effect_cells(estimate: float, low: float, high: float) -> list[str]:
    middle, start, end = (rounded(value, high - low) for value in (estimate, low, high))
    return [middle, f"{start} to {end}"]


def _prior_text(row: pd.Series) -> str:
    if not np.isnan(row["adjusted_rate"]):
        return f"{row['distribution']}, with rate {row['adjusted_rate']:.2g}"
    if row["distribution"] == repr(beta(1, 1)):
        return "uniform from 0 to 1"
    if np.isnan(row["adjusted_scale"]):
        return str(row["distribution"])
    scale = row["adjusted_scale"]
    df = "" if np.isnan(row["df"]) else f", {row['df']:g} df"
    centre = rounded(row["location"], scale) if row["location"] else "0"
    kind = "its log is normal" if row["distribution"] == "lognormal" else row["distribution"]
    return f"{kind} around {centre}, with scale {rounded(scale, scale)}{df}"
