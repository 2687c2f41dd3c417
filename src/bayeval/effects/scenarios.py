"""From the `variables=` of `avg_comparisons` to the pairs of scenarios that it compares."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.effects.variables import Variable, variable_named, with_columns
from bayeval.support.arguments import finite_number
from bayeval.support.errors import BayevalError, shown, suggestion


@dataclass(frozen=True)
class Scenario:
    """The data with one variable set to `value`, or raised by `rise`. Equal scenarios are predicted once."""

    variable: Variable | None = field(default=None, compare=False)
    description: str = "data"
    value: float | str | None = None
    rise: float = 0.0

    @classmethod
    def at(cls, variable: Variable, value: float | str) -> Scenario:
        return cls(variable, f"data with {variable.name} set to {columns.level_text(value)}", value)

    @classmethod
    def raised(cls, variable: Variable, rise: float) -> Scenario:
        return cls(variable, f"data with {variable.name} raised by {rise:g}", rise=rise)

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        variable = self.variable
        if variable is None:
            return frame
        if self.value is None:
            return with_columns(frame, {variable.name: columns.as_numbers(frame[variable.name]) + self.rise})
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
            return f"{self.after.rise:+g}"
        return f"{columns.level_text(self.after.value)} {operator} {columns.level_text(self.before.value)}"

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
            raise BayevalError("The model has no predictor to compare. For its average outcome use avg_predictions.")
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
    if np.isin(columns.as_numbers(variable.fitted[variable.name]), (0, 1)).all():  # an indicator cannot rise to 2
        return [Contrast(variable, Scenario.at(variable, 0.0), Scenario.at(variable, 1.0))]
    return [Contrast(variable, Scenario(), Scenario.raised(variable, 1.0))]


def _stated_contrast(variable: Variable, change: Any) -> Contrast:
    argument = f"variables[{shown(variable.name)}]"
    if np.isscalar(change) and not isinstance(change, str) and not variable.levels:
        return Contrast(variable, Scenario(), Scenario.raised(variable, finite_number(argument, change)))
    if np.ndim(change) != 1 or len(change) != 2:
        raise BayevalError(
            f"{argument} must be two values, (from, to), or for a number the size of its rise, not {shown(change)}."
        )
    before, after = (Scenario.at(variable, _stated_value(variable, value, argument)) for value in change)
    return Contrast(variable, before, after)


def _stated_value(variable: Variable, value: object, argument: str) -> float | str:
    if not variable.levels:
        return finite_number(f"Each value in {argument}", int(value) if isinstance(value, bool | np.bool_) else value)
    level = variable.level_of(value)
    if level is None:
        raise BayevalError(
            f"{argument} has {shown(value)}, which the model was not fitted on. {suggestion(value, variable.levels)}"
        )
    return level
