"""The design of a model given by a formula."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.clocks import Clock
from bayeval.data.frames import require_columns
from bayeval.model import syntax
from bayeval.model.called_terms import CalledTerm
from bayeval.model.design import Design, Grouping, Rows, TermRows
from bayeval.model.expressions import Evaluator, Learnt
from bayeval.model.families import Family
from bayeval.model.formula import Formula, expand_formula, term_label
from bayeval.model.functions import check_functions
from bayeval.model.group_levels import check_groupings, learn_groups, match_groups
from bayeval.model.outcome import Outcome
from bayeval.model.submodels import Submodel
from bayeval.model.term_columns import TermMatrix, term_matrix
from bayeval.model.term_kinds import CALLED_TERMS, restore_term, store_term
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, listing


def read_formula(text: str, frame: pd.DataFrame) -> tuple[Formula, list[str]]:
    """The formula, and the columns of `frame` that it uses."""
    outcome, right = syntax.parse_sides(text)
    sides = [right] if outcome is None else [outcome, right]
    for side in sides:
        check_functions(side)
    mentioned = syntax.names_in(*sides)
    require_columns(frame, syntax.required_columns(*sides))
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
    outcomes = [name for name in syntax.names_in(formula.outcome) if name in frame.columns]
    return formula, list(dict.fromkeys([*outcomes, *predictors, *groups]))


@dataclass(frozen=True)
class FormulaDesign(Design):
    formula: Formula
    variables: tuple[str, ...]
    learnt: Learnt

    @classmethod
    def learn(
        cls, formula: Formula, outcome: Outcome, frame: pd.DataFrame, submodel_formulas: dict[str, Formula]
    ) -> tuple[FormulaDesign, Rows]:
        """The design of `frame`, whose used columns are complete, and its rows."""
        y, trials = outcome.read(frame)
        evaluator = Evaluator(frame, Learnt(), learning=True)
        fixed = _fixed_columns(formula, evaluator, outcome.family)
        groupings, groups = [], []
        for term in formula.groups:
            effects = term_matrix(term.effects, evaluator)
            codes, levels = learn_groups(term, frame)
            groupings.append(Grouping(term.columns, effects.names, levels))
            groups.append(TermRows(codes, effects.values))
        check_groupings(groupings)
        called = [CALLED_TERMS[call.function].learn(call, formula, evaluator) for call in formula.latent]
        groups += [term.rows(evaluator) for term in called]
        matrices = {name: term_matrix(part.terms, evaluator) for name, part in submodel_formulas.items()}
        submodels = {name: Submodel(submodel_formulas[name], matrix.names) for name, matrix in matrices.items()}
        mentioned = (name for part in (formula, *submodel_formulas.values()) for name in part.predictor_names)
        variables = tuple(name for name in dict.fromkeys(mentioned) if name in frame.columns)
        design = cls(
            outcome,
            fixed.names,
            fixed.terms,
            (*groupings, *called),
            formula,
            variables,
            evaluator.learnt,
            submodels=submodels,
        )
        submodel_x = {name: matrix.values for name, matrix in matrices.items()}
        offset = _offset(formula, evaluator)
        return design, Rows(frame.index, fixed.values, offset, y, trials, tuple(groups), fixed.factors, submodel_x)

    @property
    def predictor_columns(self) -> list[str]:
        return list(self.variables)

    @property
    def seasons(self) -> list[dict[int, int]]:
        seasons = []
        for term in self.formula.terms:
            state = self.learnt.transforms.get(syntax.source(term[0]), {}) if len(term) == 1 else {}
            if "wave_numbers" in state:  # a saved season without them was fitted under the usual prior
                seasons.append(dict(enumerate(state["wave_numbers"], self.terms.index(term_label(term)))))
        return seasons

    def time_order(self, frame: pd.DataFrame) -> pd.Series | None:
        """By the time terms' column, or else by the one column of dates."""
        if self.timeline is not None:
            name, clock = self.timeline.column, self.timeline.clock
        elif len(self.learnt.dates) == 1:
            (name,) = self.learnt.dates
            clock = Clock(**self.learnt.dates[name]["clock"])
        else:
            return None
        if clock is None:
            return pd.to_numeric(frame[name].astype(object))
        return pd.Series(clock.from_instants(clock.instants(frame[name])), frame.index, name=name)

    def predictors(self, frame: pd.DataFrame, argument: str, *, known_groups: bool) -> Rows:
        evaluator = Evaluator(frame[self.predictor_columns], self.learnt, argument=argument)
        fixed = _fixed_columns(self.formula, evaluator, self.outcome.family)
        groups = []
        for grouping, term in zip(self.groupings, self.formula.groups, strict=True):
            codes, unseen = match_groups(grouping, frame, argument, known_groups=known_groups)
            groups.append(TermRows(codes, term_matrix(term.effects, evaluator).values, unseen))
        groups += [term.rows(evaluator) for term in self.latent_terms if isinstance(term, CalledTerm)]
        offset = _offset(self.formula, evaluator)
        submodel_x = {name: term_matrix(part.formula.terms, evaluator).values for name, part in self.submodels.items()}
        return Rows.of_predictors(
            frame.index,
            fixed.values,
            offset=offset,
            term_rows=tuple(groups),
            factors=fixed.factors,
            submodel_x=submodel_x,
        )

    def stored(self) -> dict[str, Any]:
        return {
            "formula": self.formula.source,
            "outcome": self.outcome.stored(),
            "names": self.names,
            "terms": self.terms,
            "latent": [store_term(term) for term in self.latent_terms],
            "submodels": {
                name: {"formula": part.formula.source, "names": part.names} for name, part in self.submodels.items()
            },
            "variables": self.variables,
            "learnt": asdict(self.learnt),
        }

    @classmethod
    def restore(cls, stored: dict[str, Any], family: Family) -> FormulaDesign:
        formula = expand_formula(*syntax.parse_sides(stored["formula"]), [])
        latent = tuple(map(restore_term, stored["latent"]))
        outcome = Outcome.restore(stored["outcome"], formula.outcome, family)
        names, terms, variables = (tuple(stored[key]) for key in ("names", "terms", "variables"))
        submodels = {
            name: Submodel(expand_formula(*syntax.parse_sides(part["formula"]), []), tuple(part["names"]))
            for name, part in stored.get("submodels", {}).items()
        }
        return cls(outcome, names, terms, latent, formula, variables, Learnt(**stored["learnt"]), submodels=submodels)

    @property
    def baseline_formula(self) -> str:
        """The same outcome and offsets with an intercept alone."""
        return replace(self.formula, terms=((),), groups=(), latent=()).source


def _fixed_columns(formula: Formula, evaluator: Evaluator, family: Family) -> TermMatrix:
    """Cutpoints stand in for the intercept: factors are coded as if it were there, and its column is left out."""
    if not family.support.has_classes:
        return term_matrix(formula.terms, evaluator, family.parameter_names)
    matrix = term_matrix([(), *filter(None, formula.terms)], evaluator, family.parameter_names)
    return replace(matrix, values=matrix.values[:, 1:], names=matrix.names[1:], terms=matrix.terms[1:])


def _offset(formula: Formula, evaluator: Evaluator) -> Floats:
    return sum((evaluator.numbers(node) for node in formula.offsets), np.zeros(len(evaluator.frame)))
