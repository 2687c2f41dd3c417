"""The design of a model given by a formula."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.data.columns import Labels
from bayeval.data.frames import require_columns
from bayeval.data.missing import require_complete
from bayeval.model import syntax
from bayeval.model.design import Design, Grouping, GroupRows, Rows
from bayeval.model.expressions import Evaluator, Learnt, check_functions
from bayeval.model.families import Family
from bayeval.model.formula import Formula, expand_formula
from bayeval.model.outcome import Outcome
from bayeval.model.term_columns import term_matrix
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError, listing, shown


def read_formula(text: str, frame: pd.DataFrame) -> tuple[Formula, list[str]]:
    """The formula, and the columns of `frame` that it uses."""
    outcome, right = syntax.parse_sides(text)
    sides = [right] if outcome is None else [outcome, right]
    for side in sides:
        check_functions(side)
    mentioned = syntax.names_in(*sides)
    require_columns(frame, [name for name in mentioned if name != "pi"])
    formula = expand_formula(outcome, right, [str(column) for column in frame.columns])
    groups = [column for group in formula.groups for column in group.columns]
    predictors = [name for name in formula.predictor_names if name != "pi" or name in frame.columns]
    unnamed = [
        name
        for name in predictors
        if name not in mentioned and (name.startswith("Unnamed: ") or name not in frame.columns)
    ]
    if unnamed:
        raise BayevalError(
            f"The . in the formula would include {listing(unnamed)}, which has no name of its own: often row numbers "
            "saved with a file. Drop or rename it, or read the file with index_col=0."
        )
    return formula, list(dict.fromkeys([*syntax.names_in(formula.outcome), *predictors, *groups]))


@dataclass(frozen=True)
class FormulaDesign(Design):
    formula: Formula
    variables: tuple[str, ...]
    learnt: Learnt

    @classmethod
    def learn(cls, formula: Formula, outcome: Outcome, frame: pd.DataFrame) -> tuple[FormulaDesign, Rows]:
        """The design of `frame`, whose used columns are complete, and its rows."""
        y, trials = outcome.read(frame)
        evaluator = Evaluator(frame, Learnt(), learning=True)
        fixed = term_matrix(formula.terms, evaluator)
        groupings, groups = [], []
        for term in formula.groups:
            effects = term_matrix(term.effects, evaluator)
            codes, levels = _combinations([columns.as_checked_labels(frame[name]) for name in term.columns])
            groupings.append(Grouping(term.columns, effects.names, levels))
            groups.append(GroupRows(codes, effects.values))
        _check_groupings(groupings)
        variables = tuple(name for name in formula.predictor_names if name in frame.columns)
        design = cls(outcome, fixed.names, fixed.terms, tuple(groupings), formula, variables, evaluator.learnt)
        offset = _offset(formula, evaluator)
        return design, Rows(frame.index, fixed.values, offset, y, trials, tuple(groups), fixed.factors)

    @property
    def predictor_columns(self) -> list[str]:
        return list(self.variables)

    def predictors(self, frame: pd.DataFrame, argument: str, *, known_groups: bool) -> Rows:
        evaluator = Evaluator(frame[self.predictor_columns], self.learnt, argument=argument)
        fixed = term_matrix(self.formula.terms, evaluator)
        groups = tuple(
            GroupRows(
                _group_codes(grouping, frame, argument, known_groups), term_matrix(term.effects, evaluator).values
            )
            for grouping, term in zip(self.groupings, self.formula.groups, strict=True)
        )
        offset = _offset(self.formula, evaluator)
        return Rows.of_predictors(frame.index, fixed.values, offset=offset, groups=groups, factors=fixed.factors)

    def stored(self) -> dict[str, Any]:
        return {
            "formula": self.formula.source,
            "labels": self.outcome.labels,
            "names": self.names,
            "terms": self.terms,
            "groupings": [asdict(grouping) for grouping in self.groupings],
            "variables": self.variables,
            "learnt": asdict(self.learnt),
        }

    @classmethod
    def restore(cls, stored: dict[str, Any], family: Family) -> FormulaDesign:
        formula = expand_formula(*syntax.parse_sides(stored["formula"]), [])
        groupings = tuple(
            Grouping(tuple(item["columns"]), tuple(item["effects"]), tuple(map(tuple, item["levels"])))
            for item in stored["groupings"]
        )
        outcome = Outcome(formula.outcome, family, tuple(stored["labels"]))
        names, terms, variables = (tuple(stored[key]) for key in ("names", "terms", "variables"))
        return cls(outcome, names, terms, groupings, formula, variables, Learnt(**stored["learnt"]))

    @property
    def baseline_formula(self) -> str:
        """The same outcome and offsets with an intercept alone."""
        return replace(self.formula, terms=((),), groups=()).source


def _offset(formula: Formula, evaluator: Evaluator) -> Floats:
    return sum((evaluator.numbers(node) for node in formula.offsets), np.zeros(len(evaluator.frame)))


def _combinations(parts: list[Labels]) -> tuple[Ints, tuple[tuple[str, ...], ...]]:
    """Number the combinations of levels that occur."""
    codes = np.zeros(len(parts[0].codes), dtype=np.intp)
    for part in parts:
        _, first_rows, codes = np.unique(codes * len(part.levels) + part.codes, return_index=True, return_inverse=True)
    return codes, tuple(tuple(part.levels[part.codes[row]] for part in parts) for row in first_rows)


def _check_groupings(groupings: list[Grouping]) -> None:
    for grouping in groupings:
        if len(grouping.levels) < 2:
            raise BayevalError(
                f"The group {shown(grouping.name)} has a single level. Remove its term from the formula."
            )
    counts = Counter((effect, grouping.name) for grouping in groupings for effect in grouping.effects)
    for (effect, name), count in counts.items():
        if count > 1:
            raise BayevalError(
                f"{shown(effect)} varies by {shown(name)} in {count} terms. Keep one; (x | g) already includes "
                "the intercept, and (0 + x | g) leaves it out."
            )


def _group_codes(grouping: Grouping, frame: pd.DataFrame, argument: str, known_groups: bool) -> Ints:
    n_known = len(grouping.levels)
    if not known_groups and not set(grouping.columns) <= set(frame.columns):
        return n_known + np.arange(len(frame))  # without labels, each row is a group of its own
    require_complete(frame, grouping.columns, argument)
    parts = []
    for position, name in enumerate(grouping.columns):
        fitted = {level[position] for level in grouping.levels}
        parts.append(_respelt(frame[name], fitted) if known_groups else columns.as_labels(frame[name]))
    codes, levels = _combinations(parts)
    numbers = {level: code for code, level in enumerate(grouping.levels)} if known_groups else {}
    unseen = sorted({level for level in levels if level not in numbers})
    numbers |= {level: n_known + number for number, level in enumerate(unseen)}
    return np.array([numbers[level] for level in levels], dtype=np.intp)[codes]


def _respelt(column: pd.Series, fitted: set[str]) -> Labels:
    """The labels in their fitted spelling. A slip of case, or 7 for "007", must not pass for an unseen group."""

    def loosely(level: str) -> str:
        return level.casefold().removesuffix(".0").lstrip("0")

    labels = columns.as_labels(column)
    levels = tuple(level if level in fitted else level.strip() for level in labels.levels)
    alike = {loosely(level): level for level in fitted}
    slips = [level for level in levels if level not in fitted and loosely(level) in alike]
    if slips and columns.column_kind(column) != "category":
        raise BayevalError(
            f"Column {shown(column.name)} contains {shown(slips[0])}, which differs only in case or zeros from the "
            f"fitted group {shown(alike[loosely(slips[0])])}. Respell it, "
            "or give the column a category dtype if it is new."
        )
    return Labels(labels.codes, levels)
