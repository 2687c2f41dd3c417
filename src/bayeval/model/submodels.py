"""Formulas for a family's other parameters, such as `submodels={"sigma": "~ x"}`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from bayeval.data.frames import require_columns
from bayeval.model import syntax
from bayeval.model.families import Family
from bayeval.model.formula import Formula, expand_formula
from bayeval.model.functions import check_functions
from bayeval.support.errors import BayevalError, listing, shown


@dataclass(frozen=True)
class Submodel:
    """A further linear predictor, on its parameter's link scale. Its first column is the intercept."""

    formula: Formula
    names: tuple[str, ...]

    @property
    def source(self) -> str:
        """As `submodels=` takes it, with any `.` written out."""
        return self.formula.source.removeprefix(f"{syntax.source(self.formula.outcome)} ")


def read_submodels(
    texts: Mapping[str, str] | None, family: Family, outcome: syntax.Node, frame: pd.DataFrame
) -> dict[str, Formula]:
    """By parameter, in the family's order."""
    if texts is None:
        return {}
    if not isinstance(texts, Mapping):
        raise TypeError(f"submodels must be a dict such as {{'sigma': '~ x'}}, not {shown(texts)}.")
    for name in texts:
        if name not in family.parameter_names:
            raise BayevalError(
                f"submodels names {shown(name)}, which is no parameter of family={shown(family.name)}. "
                f"It has {listing(family.parameter_names) or 'none besides the mean'}."
            )
    return {name: _read(name, texts[name], outcome, frame) for name in family.parameter_names if name in texts}


def _read(name: str, text: str, outcome: syntax.Node, frame: pd.DataFrame) -> Formula:
    left, right = syntax.parse_sides(text)
    check_functions(right)
    require_columns(frame, syntax.required_columns(right))
    formula = expand_formula(outcome, right, [str(column) for column in frame.columns])
    has_outcome = set(formula.predictor_names) & set(syntax.names_in(outcome))
    is_plain = () in formula.terms and not (formula.groups or formula.latent or formula.offsets)
    if left not in (None, syntax.Name(name)) or has_outcome or not is_plain:
        raise BayevalError(
            f"The submodel of {shown(name)} is {shown(text)}. Write it as '~ x + g': with its intercept, and without "
            "the outcome, offsets, group terms, time terms or s()."
        )
    return formula
