"""From the `variables=` of `avg_comparisons` to the pairs of scenarios that it compares."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.effects.variables import Variable, variable_named, with_columns
from bayeval.support.arguments import finite_number
from bayeval.support.errors import BayevalError, listing, shown, suggestion

Value: TypeAlias = float | str | datetime  # a level is text


@dataclass(frozen=True)
class Scenario:
    """The data with one variable set to `value`, or raised by `rise`. Equal scenarios are predicted once."""

    variable: Variable | None = field(default=None, compare=False)
    description: str = "data"
    value: Value | None = None
    rise: float = 0.0

    @classmethod
    def at(cls, variable: Variable, value: Value) -> Scenario:
        return cls(variable, f"data with {variable.name} set to {columns.level_text(value)}", value)

    @classmethod
    def raised(cls, variable: Variable, rise: float) -> Scenario:
        return cls(variable, f"data with {variable.name} raised by {rise:g}", rise=rise)

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        variable = self.variable
        if variable is None:
            return frame
        if self.value is None:
            return variable.raised(frame, self.rise)
        if isinstance(self.value, str):
            return variable.at_level(frame, self.value)
        return with_columns(frame, {variable.name: self.value})


@dataclass(frozen=True)
class Contrast:
    variable: Variable
    before: Scenario
    after: Scenario

    def label(self, operator: str) -> str:
        if self.after.value is None:
            rise, unit = self.after.rise, self.variable.unit
            return f"{rise:+g} {unit}{'' if abs(rise) == 1 else 's'}" if unit else f"{rise:+g}"
        return f"{columns.level_text(self.after.value)} {operator} {columns.level_text(self.before.value)}"

    @property
    def has_derivative(self) -> bool:
        return self.after.value is None and not self.variable.is_time

    @property
    def unread(self) -> set[str]:
        """The columns that both sides overwrite."""
        return set() if self.after.value is None else set(self.variable.columns)


def _listed(variables: str | Iterable[str]) -> list[str]:
    if not np.iterable(variables) or isinstance(variables, pd.DataFrame):
        raise TypeError(
            f"variables must be a column's name or several of them, not {type(variables).__name__}. "
            "Pass the rows to average over by name, as data=."
        )
    names = [variables] if isinstance(variables, str) else list(dict.fromkeys(variables))
    if not names:
        raise BayevalError("variables is empty. Name a predictor, or leave variables out for all of them.")
    return names


def read_contrasts(known: dict[str, Variable], variables: str | Iterable[str] | None) -> list[Contrast]:
    if variables is None:
        variables = [name for name, variable in known.items() if variable.is_predictor]
        if not variables:
            raise BayevalError(
                f"The model has no predictor to compare by default. Name a column in variables= "
                f"({listing(known) or 'it has none'}), or use avg_predictions."
            )
    contrasts = []
    for name in _listed(variables):
        variable = variable_named(known, name, "variables")
        change = variables[name] if isinstance(variables, Mapping) else None
        contrasts += _usual_contrasts(variable) if change is None else [_stated_contrast(variable, change)]
    return contrasts


def _usual_contrasts(variable: Variable) -> list[Contrast]:
    if variable.levels:
        baseline, *others = (Scenario.at(variable, level) for level in variable.levels)
        return [Contrast(variable, baseline, other) for other in others]
    is_indicator = not variable.is_time and np.isin(columns.as_numbers(variable.fitted[variable.name]), (0, 1)).all()
    if is_indicator:  # it cannot rise to 2
        return [Contrast(variable, Scenario.at(variable, 0.0), Scenario.at(variable, 1.0))]
    return [Contrast(variable, Scenario(), Scenario.raised(variable, 1.0))]


def _stated_contrast(variable: Variable, change: Any) -> Contrast:
    argument = f"variables[{shown(variable.name)}]"
    if np.isscalar(change) and not isinstance(change, str) and not variable.levels:
        rise = finite_number(argument, change)
        if variable.timeline and not rise.is_integer():
            raise BayevalError(
                f"{argument} must be a whole number of periods ({variable.timeline.period}), not {rise:g}."
            )
        return Contrast(variable, Scenario(), Scenario.raised(variable, rise))
    if np.ndim(change) != 1 or len(change) != 2:
        raise BayevalError(
            f"{argument} must be two values, (from, to), or for a number the size of its rise, not {shown(change)}."
        )
    before, after = (Scenario.at(variable, _stated_value(variable, value, argument)) for value in change)
    return Contrast(variable, before, after)


def _stated_value(variable: Variable, value: object, argument: str) -> Value:
    if variable.clock:
        return variable.values(pd.Series([value], name=argument)).iloc[0]
    if not variable.levels:
        return finite_number(f"Each value in {argument}", int(value) if isinstance(value, bool | np.bool_) else value)
    level = variable.level_of(value)
    if level is None:
        raise BayevalError(
            f"{argument} has {shown(value)}, which the model was not fitted on. {suggestion(value, variable.levels)}"
        )
    return level
