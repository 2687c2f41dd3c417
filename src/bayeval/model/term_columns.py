"""The columns of some terms. We evaluate each factor, and formulaic codes the contrasts and interactions."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayeval.data.columns import Labels
from bayeval.model import syntax
from bayeval.model.bases import Basis, basis_columns, declared_width, is_basis
from bayeval.model.expressions import Evaluator
from bayeval.model.formula import Term, term_label
from bayeval.support import limits
from bayeval.support.arrays import Floats


@dataclass(frozen=True)
class TermMatrix:
    values: Floats
    names: tuple[str, ...]
    terms: tuple[str, ...]  # that each column came from
    factors: dict[str, Labels]


def term_matrix(terms: Sequence[Term], evaluator: Evaluator, reserved: Collection[str] = ()) -> TermMatrix:
    """A column that is called Intercept, or has one of the `reserved` names of parameters, keeps its backticks."""
    matrix = _matrix(terms, evaluator)
    first = int(() in terms)  # the intercept itself comes first
    names = [f"`{name}`" if name in ("Intercept", *reserved) else name for name in matrix.names[first:]]
    return replace(matrix, names=(*matrix.names[:first], *names))


def _matrix(terms: Sequence[Term], evaluator: Evaluator) -> TermMatrix:
    values, n_rows = _factor_values(terms, evaluator), len(evaluator.frame)
    if any(len(term) > 1 for term in terms) or not all(isinstance(value, np.ndarray) for value in values.values()):
        return _coded(terms, values, n_rows)
    # Plain numbers need no coding, and formulaic takes longer to import than a whole analysis of them.
    names = tuple(map(term_label, terms))
    columns = [values[name] if term else np.ones(n_rows) for name, term in zip(names, terms, strict=True)]
    return TermMatrix(np.reshape(columns, (len(terms), n_rows)).T, names, names, {})  # type: ignore[arg-type]


def _factor_values(terms: Sequence[Term], evaluator: Evaluator) -> dict[str, Floats | Basis | Labels]:
    """By label. The size is checked before any is computed, and again once their levels are known."""
    factors = {syntax.label(factor): factor for term in terms for factor in term}
    widths = {name: declared_width(factor) for name, factor in factors.items()}
    labelled = [[syntax.label(factor) for factor in term] for term in terms]

    def enforce_size() -> None:
        n_columns = sum(math.prod(widths[name] for name in term) for term in labelled)
        way_out = "Simplify the formula; a factor with many levels belongs in a group term, (1 | g)."
        limits.enforce(n_columns, limits.DESIGN_COLUMNS, "Columns in the design matrix", way_out)
        limits.enforce_matrix(len(evaluator.frame), n_columns, limits.DESIGN_CELLS, "the design matrix", way_out)

    enforce_size()
    values = {
        name: basis_columns(evaluator, factor) if is_basis(factor) else evaluator.factor(factor)
        for name, factor in factors.items()
    }
    widths |= {name: len(value.levels) for name, value in values.items() if isinstance(value, Labels)}
    enforce_size()
    return values


def _coded(terms: Sequence[Term], values: dict[str, Floats | Basis | Labels], n_rows: int) -> TermMatrix:
    """formulaic sees only numbered placeholders, so it never parses or runs any text of the user's."""
    from formulaic import ModelSpec, SimpleFormula
    from formulaic.parser import types

    texts: list[str] = []

    def placeholder(text: str) -> str:
        texts.append(text)
        return f"#{len(texts) - 1}#"

    placeholders = {label: placeholder(label) for label in values}
    looked_up = [
        [types.Factor(placeholders[syntax.label(factor)], eval_method="lookup") for factor in term] for term in terms
    ]
    formula = SimpleFormula([types.Term(term or [types.Factor("1", eval_method="literal")]) for term in looked_up])
    factors = {label: value for label, value in values.items() if isinstance(value, Labels)}
    categories = {
        label: pd.Series(pd.Categorical.from_codes(value.codes, [placeholder(level) for level in value.levels]))
        for label, value in factors.items()
    }
    context = {placeholders[label]: categories.get(label, value) for label, value in values.items()}
    with np.errstate(over="ignore"):
        matrix = ModelSpec(formula=formula, na_action="ignore").get_model_matrix(
            pd.DataFrame(index=range(n_rows)), context=context
        )

    def restored(name: str) -> str:
        return "".join(texts[int(part)] if position % 2 else part for position, part in enumerate(name.split("#")))

    origins = [
        term_label(term) for term, part in zip(terms, matrix.model_spec.structure, strict=True) for _ in part.columns
    ]
    return TermMatrix(matrix.to_numpy(dtype=float), tuple(map(restored, matrix.columns)), tuple(origins), factors)
