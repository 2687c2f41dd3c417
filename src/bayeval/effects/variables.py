"""A model's variables as a user thinks of them: columns that are numbers or factors, whatever terms they are in."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.data.clocks import DAY, Clock
from bayeval.data.columns import Labels
from bayeval.fitting.fit import Fit
from bayeval.model import syntax
from bayeval.model.date_functions import DATE_FACTORS, DAYS
from bayeval.model.design import Rows
from bayeval.model.formula_design import FormulaDesign
from bayeval.model.timeline import Timeline
from bayeval.model.weekday_design import WeekdayDesign
from bayeval.support.errors import BayevalError, shown, suggestion

_TIME_TERMS = {"rw", "ar"}
_CALENDAR = {*DATE_FACTORS, "season", *_TIME_TERMS}


@dataclass(frozen=True)
class Variable:
    name: str
    columns: tuple[str, ...]  # its own name, except for a weekday read from indicator columns or, with none, the index
    labels: Labels | None  # of the fitted rows, with the baseline first; None for a number
    fitted: pd.DataFrame
    is_predictor: bool  # not only an offset, a grouping column or a place in the calendar
    clock: Clock | None = None  # for dates
    timeline: Timeline | None = None  # for the column of a time term

    @property
    def is_time(self) -> bool:
        """Time moves in whole days or periods, so it has no derivative."""
        return self.labels is None and (self.clock is not None or self.timeline is not None)

    @property
    def unit(self) -> str:
        """Of a rise."""
        return "period" if self.timeline else "day" if self.clock else ""

    def values(self, column: pd.Series) -> pd.Series:
        """Of a variable that is no factor: numbers, or local dates and times."""
        found = self.clock.local(column).astype("datetime64[us]") if self.clock else columns.as_numbers(column)
        return pd.Series(found, name=self.name)

    def raised(self, frame: pd.DataFrame, rise: float) -> pd.DataFrame:
        column = frame[self.name]
        if self.timeline:
            later = self.timeline.times(self.timeline.periods(column) + int(rise))
        elif self.clock:
            later = self.clock.from_local(self.clock.local(column) + round(rise * DAY))
        else:
            later = columns.as_numbers(column) + rise
        return with_columns(frame, {self.name: later})

    @property
    def levels(self) -> tuple[str, ...]:
        return self.labels.levels if self.labels else ()

    def example(self, level: str) -> int:
        """The position of a fitted row that has `level`."""
        assert self.labels is not None
        return int(np.argmax(self.labels.codes == self.levels.index(level)))

    def at_level(self, frame: pd.DataFrame, level: str) -> pd.DataFrame:
        """`frame` with `level` in every row. It is copied from a fitted row, so it has the dtype that the fit saw."""
        examples = self.fitted.iloc[np.full(len(frame), self.example(level))]
        if not self.columns:
            return frame.set_axis(examples.index)
        return with_columns(frame, {name: examples[name].array for name in self.columns})

    def level_of(self, value: object) -> str | None:
        position = columns.as_labels(pd.Series([value])).positions_in(self.levels)[0]
        return None if position < 0 else self.levels[position]


def with_columns(frame: pd.DataFrame, values: dict[str, object]) -> pd.DataFrame:
    changed = frame.copy(deep=False)
    for name, column in values.items():
        changed[name] = column
    return changed


def model_variables(fit: Fit) -> dict[str, Variable]:
    design = fit.model.design
    names = list(dict.fromkeys([*design.predictor_columns, *design.group_columns]))
    fitted = fit.used.frame.loc[fit.used.kept, names]
    if isinstance(design, WeekdayDesign):
        days = (fit.model.rows.factors["weekday"].codes - design.first_day) % 7
        week = DAYS[design.first_day :] + DAYS[: design.first_day]
        name = design.source if isinstance(design.source, str) else "weekday"
        return {name: Variable(name, tuple(names), Labels(days, week), fitted, is_predictor=True)}
    assert isinstance(design, FormulaDesign)
    return {name: _formula_variable(design, fit.model.rows, fitted, name) for name in names}


def _formula_variable(design: FormulaDesign, rows: Rows, fitted: pd.DataFrame, name: str) -> Variable:
    uses = _uses(design, name)
    if len(uses) == 1 and uses <= DATE_FACTORS.keys():  # then the date stands for nothing but its weekday or month
        labels = rows.factors.get(syntax.label(syntax.Call(min(uses), (syntax.Name(name),), ())))
        if labels:
            return Variable(name, (name,), labels, fitted, is_predictor=True)
    timeline = design.timeline if design.timeline and design.timeline.column == name else None
    if name in design.learnt.dates:
        clock = Clock(**design.learnt.dates[name]["clock"])
        return Variable(name, (name,), None, fitted, not uses & _CALENDAR, clock, timeline)
    is_predictor = bool(uses - _TIME_TERMS)
    if timeline:
        return Variable(name, (name,), None, fitted, is_predictor, timeline.clock, timeline)
    return Variable(name, (name,), _labels(design, fitted[name]), fitted, is_predictor)


def _uses(design: FormulaDesign, name: str) -> set[str]:
    """The functions that hold the column, such as "log" or "rw", and "" where it stands bare. Offsets do not count."""
    factors: list[syntax.Node] = list(design.formula.latent)
    for formula in (design.formula, *(submodel.formula for submodel in design.submodels.values())):
        terms = [*formula.terms, *(term for group in formula.groups for term in group.effects)]
        factors += [factor for term in terms for factor in term]
    using = (factor for factor in factors if name in syntax.names_in(factor))
    return {factor.function if isinstance(factor, syntax.Call) else "" for factor in using}


def variable_named(variables: dict[str, Variable], name: object, argument: str) -> Variable:
    if not isinstance(name, str) or name not in variables:
        raise BayevalError(
            f"{argument} names {shown(name)}, which is not a column that the model predicts from. Name the column "
            f"itself, such as 'x' for log(x). {suggestion(name, variables)}"
        )
    return variables[name]


def _labels(design: FormulaDesign, column: pd.Series) -> Labels | None:
    declared = [levels for source, levels in design.learnt.levels.items() if _is_factor_of(source, column.name)]
    is_number = columns.column_kind(column) == "number" and column.name in design.predictor_columns
    is_number &= column.name not in design.series_columns
    if is_number and not declared:
        return None
    labels = columns.as_labels(column)
    for levels in declared:
        codes = labels.positions_in(levels)
        if (codes >= 0).all():
            return Labels(codes, tuple(levels))
    return labels


def _is_factor_of(source: str, name: str) -> bool:
    """Whether the factor `source` is the column itself, as in `C(x, base=2)`, and not derived, as in `I(x > 2)`."""
    node = syntax.parse_expression(source)
    while isinstance(node, syntax.Call):
        node = node.arguments[0]
    return node == syntax.Name(name)
