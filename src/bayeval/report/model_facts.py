"""What the report needs to know of a fit's formula, and how a formula would name things."""

from __future__ import annotations

import pandas as pd

from bayeval.data import columns
from bayeval.data.row_values import UsedRows
from bayeval.fitting.fit import Fit
from bayeval.fitting.recipes import Weekday
from bayeval.model import syntax
from bayeval.model.outcome import Outcome
from bayeval.support.arrays import Floats

PREDICTION = "the prediction"


def quoted(column: str) -> str:
    return syntax.source(syntax.Name(column))


def columns_inside(fit: Fit, *functions: str) -> list[str]:
    """The columns that the formula passes to any of those functions."""
    calls = (node for node in syntax.walk(syntax.parse_sides(fit.formula)[1]) if isinstance(node, syntax.Call))
    return syntax.names_in(*(call for call in calls if call.function in functions))


def columns_of_time_terms(fit: Fit) -> list[str]:
    """Their times, and the columns that tell their series apart."""
    design = fit.model.design
    return [*(term.timeline.column for term in design.latent_terms if term.timeline), *design.series_columns]


def weekday_column(fit: Fit) -> str | None:
    """What `update` calls the dates of a weekday model."""
    if not isinstance(fit.recipe, Weekday):
        return None
    return fit.recipe.day if isinstance(fit.recipe.day, str) else str(fit.used.frame.index.name or "date")


def term_of(fit: Fit, variable: str) -> str:
    """One of the report's `numbers` or `factors`, as a formula spells it."""
    if dates := weekday_column(fit):
        return f"weekday({quoted(dates)})"
    return quoted(variable) if variable in fit.model.design.columns else variable


def numbers_of(fit: Fit, used: UsedRows) -> dict[str, Floats]:
    """The model's numeric columns, on those rows."""
    frame, times = used.selected, columns_of_time_terms(fit)
    names = [] if weekday_column(fit) else fit.model.design.predictor_columns
    return {
        name: columns.as_numbers(frame[name])
        for name in names
        if columns.column_kind(frame[name]) == "number" and name not in times
    }


def has_mean(fit: Fit) -> bool:
    """In the data's units. The exponential of noise with heavier tails than a normal's has none."""
    outcome = fit.model.design.outcome
    return outcome.family.has_normal_noise or not is_logarithm(outcome)


def is_logarithm(outcome: Outcome) -> bool:
    return outcome.transform is not None and outcome.label.startswith("log")


def natural_scale(fit: Fit) -> str:
    """The data's units, where scores exist in them."""
    return "original" if fit.model.design.outcome.has_original_scale and has_mean(fit) else "model"


def as_factor(frame: pd.DataFrame, name: str) -> str:
    is_number = pd.api.types.is_numeric_dtype(frame[name]) and not pd.api.types.is_bool_dtype(frame[name])
    return f"C({quoted(name)})" if is_number else quoted(name)
