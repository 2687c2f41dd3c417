"""A model's variables as a user thinks of them: columns that are numbers or factors, whatever terms they are in."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.data.columns import Labels
from bayeval.fitting.fit import Fit
from bayeval.model import syntax
from bayeval.model.formula_design import FormulaDesign
from bayeval.model.weekday_design import DAYS, WeekdayDesign
from bayeval.support.errors import BayevalError, shown, suggestion


@dataclass(frozen=True)
class Variable:
    name: str
    columns: tuple[str, ...]  # its own name, except for a weekday read from indicator columns or, with none, the index
    labels: Labels | None  # of the fitted rows, with the baseline first; None for a number
    fitted: pd.DataFrame
    is_predictor: bool  # not only an offset or a grouping column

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
    formula = design.formula
    in_terms = replace(formula, offsets=()).predictor_names
    in_terms += [name for submodel in design.submodels.values() for name in submodel.formula.predictor_names]
    only_offsets = set(syntax.names_in(*formula.offsets)) - set(in_terms)
    predictors = set(design.predictor_columns) - only_offsets - _only_times(design)
    return {name: Variable(name, (name,), _labels(design, fitted[name]), fitted, name in predictors) for name in names}


def _only_times(design: FormulaDesign) -> set[str]:
    """Dates, and the columns that only place a row on a time term's path: they have no one effect."""
    smooths = tuple(call for call in design.formula.latent if call.function == "s")
    elsewhere = replace(design.formula, latent=smooths).predictor_names
    return set(design.date_columns) | (set(design.formula.predictor_names) - set(elsewhere))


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
