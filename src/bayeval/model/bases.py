"""The functions that turn one variable into several columns: `poly`, `bs` and `season`."""

from __future__ import annotations

from typing import Any, TypeGuard

import numpy as np

from bayeval.data import columns
from bayeval.data.clocks import DAY, spells_dates
from bayeval.data.frames import describe_rows
from bayeval.model import date_functions, syntax
from bayeval.model.expressions import Evaluator
from bayeval.model.functions import BASES, bind
from bayeval.model.syntax import Call, Name, Node
from bayeval.support import limits
from bayeval.support.arguments import flag, positive_number, whole_number
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, shown

Basis = dict[str, Floats]  # the columns of poly(), bs() or season()


def is_basis(node: Node) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.function in BASES


def basis_columns(evaluator: Evaluator, node: Call) -> Basis:
    if node.function == "season":
        return _season(evaluator, node)
    argument, options = bind(node)
    values = evaluator.numbers(argument)
    degree = int(options["degree"])
    with np.errstate(all="ignore"):
        if node.function == "poly":
            basis = _polynomial(evaluator, node, values, degree, raw=flag("raw", options["raw"]))
        else:
            basis = _spline(evaluator, node, values, degree, options["df"], options["knots"])
    return {str(number): evaluator.finite(node, column) for number, column in enumerate(basis, start=1)}


def _season(evaluator: Evaluator, node: Call) -> Basis:
    argument, options = bind(node)
    if isinstance(argument, Name) and (evaluator.is_date(argument) or _must_be_date(evaluator, argument)):
        # Days since 1970, so that a phase does not depend on the first row.
        times: Floats = evaluator.times_of(argument) / DAY
    else:
        times = evaluator.numbers(argument)
    period, state = positive_number("period of season()", options["period"]), evaluator.state_of(node)
    if not state:
        evaluator.require_distinct(node, times, 3)
        harmonics = None if options["k"] is None else int(options["k"])
        state["waves"] = date_functions.distinct_waves(syntax.source(node), times, period, harmonics)
        state["wave_numbers"] = list(map(date_functions.wave_number, state["waves"]))
    return date_functions.waves(times, period, state["waves"])


def _must_be_date(evaluator: Evaluator, node: Name) -> bool:
    """Where only a time makes sense, labels and numbers like 20240131 are dates too."""
    column = evaluator.series(node)
    return evaluator.learning and (columns.column_kind(column) != "number" or spells_dates(column))


def _polynomial(evaluator: Evaluator, node: Call, values: Floats, degree: int, *, raw: bool) -> list[Floats]:
    from formulaic.transforms import poly

    evaluator.require_distinct(node, values, degree + 1)
    state = evaluator.state_of(node)
    recurrence = {name: dict(enumerate(numbers)) for name, numbers in state.items()}
    basis = np.asarray(poly(values, degree, raw=raw, _state=recurrence))
    if not state:  # formulaic keys its state by integers, which JSON would turn into text
        state.update({name: [float(item[key]) for key in sorted(item)] for name, item in recurrence.items()})
    return list(basis.T)


def _spline(evaluator: Evaluator, node: Call, values: Floats, degree: int, df: Any, knots: Any) -> list[Floats]:
    from formulaic.transforms import basis_spline

    evaluator.require_distinct(node, values, 2)
    state = evaluator.state_of(node)
    low, high = state.get("lower_bound", values.min()), state.get("upper_bound", values.max())
    outside = (values < low) | (values > high)
    if outside.any():
        raise BayevalError(
            f"{shown(syntax.source(node))} was fitted on the range {low:g} to {high:g}, and "
            f"{describe_rows(evaluator.frame.index, outside)} of {evaluator.argument} lies outside it. "
            "A spline says nothing there: drop those rows, or use poly()."
        )
    knots = (knots,) if isinstance(knots, float) else knots
    if knots is not None and (
        df is not None or not isinstance(knots, tuple) or not all(_is_between(knot, low, high) for knot in knots)
    ):
        raise BayevalError(f"bs() takes either df= or knots=[...], a list of numbers between {low:g} and {high:g}.")
    if df is not None and not state:
        knots = _spread_knots(values, int(df) - degree)
    return list(basis_spline(values, knots=sorted(knots or ()), degree=degree, _state=state).values())


def _is_between(knot: object, low: float, high: float) -> bool:
    return isinstance(knot, float) and low < knot < high


def _spread_knots(values: Floats, count: int) -> list[float]:
    """At even quantiles: of the distinct values, where ties would put two knots together or one on a boundary."""
    shares = np.linspace(0, 1, count + 2)
    knots = np.quantile(values, shares)
    if (np.diff(knots) == 0).any():
        knots = np.quantile(np.unique(values), shares)
    return [float(knot) for knot in knots[1:-1]]


def declared_width(node: Node) -> int:
    """The columns that a basis asks for, whose sizes are checked here; 1 for any other factor."""
    if not is_basis(node):
        return 1
    options = bind(node)[1]
    if node.function == "season":
        harmonics = date_functions.DEFAULT_HARMONICS if options["k"] is None else options["k"]
        width = 2 * whole_number("k of season()", harmonics)
    else:
        width = whole_number(f"The degree of {node.function}()", options["degree"])
    if options.get("df") is not None:
        width = whole_number("df of bs()", options["df"], least=width)
    elif options.get("knots") is not None:
        width += np.size(options["knots"])
    limits.enforce(width, limits.BASIS_COLUMNS, f"Columns of {node.function}()", "Use fewer.")
    return width
