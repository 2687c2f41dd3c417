"""Fitting again with some arguments changed."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

import pandas as pd

from bayeval.data.frames import GIVEN_COLUMNS, as_frame
from bayeval.data.row_values import UsedRows
from bayeval.engines.settings import Sampling
from bayeval.fitting.calls import sampled
from bayeval.fitting.fit import Fit, require_fit
from bayeval.fitting.recipes import Recipe, Regression, Weekday
from bayeval.fitting.row_arguments import as_text
from bayeval.model.formula import updated_formula
from bayeval.model.priors import DEFAULT, decov
from bayeval.model.specification import Model
from bayeval.model.syntax import Name, parse_sides, required_columns, source
from bayeval.model.weekday_design import day_source, index_dates
from bayeval.support.errors import BayevalError, shown, suggestion

_ONLY_WITH_FORMULA = {field.name for field in fields(Regression)} - {field.name for field in fields(Weekday)}


def update(fit: Fit, formula: str | None = None, **changes: Any) -> Fit:
    """Fit afresh with some arguments changed and every other kept.

    In `formula`, `.` stands for what was on that side, so `". ~ . + x"` adds a term. It may add or remove group terms.
    Another `family` comes with its default link, and drops the submodels and `prior_aux` that it has no use for.

    A weekday model with dates takes a formula and the other arguments of `stan_glm` too. It is then the regression
    `y ~ weekday(date)`, with the default priors.
    """
    refresh = changes.pop("refresh", None)
    return sampled(*revised(fit, formula, **changes), refresh)


def revised(fit: Fit, formula: str | None = None, **changes: Any) -> tuple[Recipe, Sampling, Model, UsedRows]:
    """All that `update` does before it samples."""
    recipe = require_fit(fit).recipe
    frame = as_frame(changes["data"]).copy() if "data" in changes else fit.used.as_given
    if formula is not None:
        changes["formula"] = formula
    if isinstance(recipe, Weekday) and changes.keys() & _ONLY_WITH_FORMULA:
        recipe, frame = _as_regression(fit, recipe, frame)
    sampling = vars(fit.sampling)
    accepted = [*vars(recipe), *sampling, "data", "refresh"]
    if unknown := [name for name in changes if name not in accepted]:
        raise TypeError(
            f"update() has no argument {shown(unknown[0])} for this fit. {suggestion(unknown[0], accepted)}"
        )
    settings = Sampling.checked(**{name: changes.get(name, value) for name, value in sampling.items()})
    texts, frame = as_text({name: changes[name] for name in GIVEN_COLUMNS if name in changes}, frame)
    after = _changed(fit, recipe, changes | texts, frame)
    if changes.keys() <= {*sampling, *fit.recipe.PRIOR_ARGUMENTS}:  # the same design, even from an older release
        return after, settings, after.model_of(fit.model.design, fit.model.rows), fit.used
    model, used = after.build_on(frame, fit.model.design.outcome)
    is_partial = fit.used.is_partial and "data" not in changes
    return after, settings, model, replace(used, is_partial=is_partial)


def _changed(fit: Fit, recipe: Recipe, changes: dict[str, Any], frame: pd.DataFrame) -> Recipe:
    stated = {name: changes[name] for name in vars(recipe) if name in changes}
    if isinstance(recipe, Weekday):
        stated["day"] = day_source(stated.get("day", recipe.day))
        return replace(recipe, **stated)
    if "formula" in stated:
        if "data" not in changes:
            names = required_columns(*filter(None, parse_sides(stated["formula"])))
            fit.used.require_kept([name for name in names if name not in frame.columns])
        stated["formula"] = updated_formula(recipe.formula, stated["formula"])
        recipe = recipe.without_priors_of_dropped_terms(fit.model.design, stated["formula"], frame)
    if "family" in stated:
        recipe = recipe.for_family(stated["family"])
    return replace(recipe, **stated)


def _as_regression(fit: Fit, weekday: Weekday, frame: pd.DataFrame) -> tuple[Regression, pd.DataFrame]:
    """With the dates as a column, if they were the index."""
    if fit.model.design.time_order(fit.used.selected) is None:
        raise BayevalError(
            "A weekday model without dates has no formula to update. Fit it with day= naming a column of dates, or use "
            "be.stan_glm."
        )
    column = weekday.day
    if not isinstance(column, str):
        column = str(frame.index.name or "date")
        frame = frame.assign(**{column: index_dates(frame, "data").array})
    formula = f"{source(Name(weekday.y))} ~ weekday({source(Name(column))})"
    return Regression(formula, "gaussian", DEFAULT, DEFAULT, DEFAULT, decov(), prior_PD=False), frame
