"""Evaluating the expressions of a formula on a frame. Only the functions listed here exist."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.data.clocks import DAY, Clock, holds_dates, spells_dates
from bayeval.data.columns import Labels
from bayeval.data.frames import describe_rows
from bayeval.data.matching import fitted_positions
from bayeval.model import date_functions, factor_levels, syntax
from bayeval.model.syntax import Call, Chain, Constant, Name, Node, Prefix
from bayeval.support import limits
from bayeval.support.arguments import flag, positive_number, whole_number
from bayeval.support.arrays import Bools, Floats, Ints
from bayeval.support.errors import BayevalError, listing, shown

Basis = dict[str, Floats]  # the columns of poly(), bs() or season()

_ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    name: getattr(np, name) for name in ("log", "log1p", "log2", "log10", "exp", "sqrt", "abs", "sin", "cos")
}
_ARITHMETIC: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%": np.mod,
    "%%": np.mod,
    "//": np.floor_divide,
    "%/%": np.floor_divide,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}
LATENT_FUNCTIONS: dict[str, dict[str, Any]] = {"rw": {"period": None}, "ar": {"period": None}, "s": {"k": None}}
_BASES = ("poly", "bs", "season")
# Each function's options after its first argument, in positional order, with their defaults.
_OPTIONS: dict[str, dict[str, Any]] = {
    **{name: {} for name in (*_ELEMENTWISE, "I", "center", *date_functions.DATE_FACTORS)},
    "C": {"base": None, "levels": None},
    "scale": {"center": True, "scale": True},
    "poly": {"degree": 1, "raw": False},
    "bs": {"df": None, "knots": None, "degree": 3},
    "season": {"period": 365.25, "k": None},
    **LATENT_FUNCTIONS,
}
STATEFUL = ("scale", "center", *_BASES, *date_functions.DATE_FACTORS)


def check_functions(node: Node) -> None:
    """Refuse any call outside the documented list, before anything is evaluated."""
    for part in syntax.walk(node):
        if isinstance(part, Call) and part.function not in (*_OPTIONS, "offset", "cbind"):
            raise BayevalError(
                f"A formula cannot call {shown(part.function)}. Make a column with that value first; to subtract a "
                f"mean, use center(x). The functions are {', '.join(_OPTIONS)}, factor, as.factor, relevel, c, "
                "offset and cbind."
            )


@dataclass(frozen=True)
class Learnt:
    """What evaluation takes from the fitted rows and applies to all later ones, by expression. It is plain JSON."""

    levels: dict[str, list[str]] = field(default_factory=dict)
    transforms: dict[str, dict[str, Any]] = field(default_factory=dict)
    dates: dict[str, dict[str, Any]] = field(default_factory=dict)  # by column: its `Clock`, and its first time


class Evaluator:
    """Evaluates on `frame`, whose used columns are complete. While `learning` it fills `learnt` in."""

    def __init__(self, frame: pd.DataFrame, learnt: Learnt, *, learning: bool = False, argument: str = "data") -> None:
        self.frame = frame
        self.learnt = learnt
        self.learning = learning
        self.argument = argument
        self._local_times: dict[str, Ints] = {}

    def factor(self, node: Node) -> Floats | Basis | Labels:
        """One factor of a term, ready for the design matrix."""
        key = syntax.source(node)
        if key in self.learnt.levels:
            return self._known_labels(node, self.learnt.levels[key])
        if isinstance(node, Call) and node.function in _BASES:
            return self._season(node) if node.function == "season" else self._basis(node)
        if not self.learning or self._is_date(node):
            return self.numbers(node)
        value = self.series(node)
        if isinstance(node, Call) and node.function == "C":
            labels = factor_levels.declared_labels(value, **bind(node)[1])
        elif columns.column_kind(value) != "number":
            labels = columns.as_predictor_labels(value)
        else:
            return self._finite(node, columns.as_numbers(value))
        if len(labels.levels) < 2:
            raise BayevalError(
                f"{shown(syntax.label(node))} is constant, with the single level {listing(labels.levels)}, so it has "
                "no effect to estimate. Remove it from the formula."
            )
        self.learnt.levels[key] = list(labels.levels)
        return labels

    def numbers(self, node: Node) -> Floats:
        """Dates are the days since the first fitted one."""
        if isinstance(node, Name) and self._is_date(node):
            return (self._times(node) - self.learnt.dates[node.text]["first"]) / DAY
        return self._finite(node, columns.as_numbers(self.series(node)))

    def series(self, node: Node) -> pd.Series:
        """The value of an expression in its own dtype, one a row."""
        with np.errstate(all="ignore"):  # `_finite` names the rows at fault
            value = self._evaluate(node)
        if isinstance(value, pd.Series):
            return value
        return pd.Series(np.broadcast_to(value, len(self.frame)), name=syntax.label(node), copy=False)

    def _is_date(self, node: Node) -> bool:
        if not isinstance(node, Name) or node.text not in self.frame.columns:
            return False
        return node.text in self.learnt.dates or (self.learning and holds_dates(self.frame[node.text]))

    def _times(self, node: Name) -> Ints:
        """The local times of a column of dates."""
        name, column = node.text, self.frame[node.text]
        if name not in self._local_times:
            clock = Clock(**self.learnt.dates[name]["clock"]) if name in self.learnt.dates else Clock.of(column)
            self._local_times[name] = times = clock.local(column)
            self.learnt.dates.setdefault(name, {"clock": asdict(clock), "first": int(times.min())})
        return self._local_times[name]

    def _evaluate(self, node: Node) -> Any:
        match node:
            case Name("pi") if "pi" not in self.frame.columns:
                return np.pi
            case Name(name):
                return self.frame[name]
            case Constant(float(number) | bool(number)):
                return number
            case Prefix("!", operand):
                return self.numbers(operand) == 0
            case Prefix(sign, operand):
                return self.numbers(operand) * (-1 if sign == "-" else 1)
            case Chain(Constant(str(text)), (("==" | "!=" as test, other),)) | Chain(
                other, (("==" | "!=" as test, Constant(str(text))),)
            ):
                return self._is_among(node, other, text) == (test == "==")
            case Chain(Name() as dates, (("<" | "<=" | ">" | ">=" as test, Constant(str(text))),)) if self._is_date(
                dates
            ):
                stated = pd.Series([text], name=syntax.source(node))
                return _ARITHMETIC[test](self._times(dates), Clock().local(stated))
            case Chain(first, (*before, ("%in%", Constant(members)))):
                return self._is_among(node, Chain(first, tuple(before)) if before else first, members)
            case Chain(first, rest) if all(operator in _ARITHMETIC for operator, _ in rest):
                value = self.numbers(first)
                for operator, operand in rest:
                    value = _ARITHMETIC[operator](np.asarray(value, dtype=float), self.numbers(operand))
                return value
            case Call(function) if function in _OPTIONS and function not in (*_BASES, *LATENT_FUNCTIONS):
                return self._call(node)
        raise BayevalError(
            f"{shown(syntax.source(node))} cannot be used inside an expression or in that place. "
            "Make it a term of its own, or compute the value as a column first."
        )

    def _call(self, node: Call) -> Any:
        argument, options = bind(node)
        if node.function in ("I", "C"):
            return self._evaluate(argument)
        if node.function in date_functions.DATE_FACTORS:
            if not isinstance(argument, Name):
                raise BayevalError(
                    f"{shown(syntax.source(node))} needs a column of dates, as in {node.function}(date)."
                )
            labels = date_functions.DATE_FACTORS[node.function](self._times(argument))
            return pd.Series(labels, self.frame.index, name=syntax.label(node))
        values = self.numbers(argument)
        if node.function in _ELEMENTWISE:
            return _ELEMENTWISE[node.function](values)
        state = self._state(node)
        if not state:
            state["centre"] = float(values.mean()) if flag("center", options.get("center", True)) else 0.0
            state["spread"] = 1.0
            if flag("scale", options.get("scale", False)):
                self._require_distinct(node, values, 2)
                state["spread"] = float(np.sqrt(np.sum((values - state["centre"]) ** 2) / (len(values) - 1)))
        return (values - state["centre"]) / state["spread"]

    def _state(self, node: Call) -> dict[str, Any]:
        key = syntax.source(node)
        return self.learnt.transforms.setdefault(key, {}) if self.learning else self.learnt.transforms[key]

    def _is_among(self, test: Node, node: Node, members: Any) -> Bools:
        """For `test`, which compares `node` with a constant or a list of them."""
        column, wanted, key = self.series(node), factor_levels.as_texts(members), syntax.source(test)
        kind = columns.column_kind(column)
        if kind in ("number", "bool") and np.asarray(members).dtype.kind != "U":
            return np.isin(self.numbers(node), members)
        as_they_are = kind == "category" or factor_levels.is_declared(node)
        labels = columns.as_checked_labels(column) if self.learning and not as_they_are else columns.as_labels(column)
        apart = factor_levels.held_apart(labels.levels, wanted) if as_they_are else []
        if self.learning:
            factor_levels.require_present(labels, wanted, column.name)
            if apart:  # later rows may come as plain text
                self.learnt.transforms[key] = {"apart": apart}
        apart = self.learnt.transforms.get(key, {}).get("apart", apart)
        return factor_levels.has_label(labels, wanted, apart, column.name)

    def _finite(self, node: Node, values: Floats) -> Floats:
        finite = np.isfinite(values)
        if not finite.all():
            cause = "Fix or drop those rows"
            if isinstance(node, Call) and node.function.startswith(("log", "sqrt")):
                cause = "log needs values above 0 (log1p allows 0), sqrt at least 0. Fix or drop those rows"
            raise BayevalError(
                f"{shown(syntax.label(node))} is infinite or undefined in {describe_rows(self.frame.index, ~finite)} "
                f"of {self.argument}. {cause}."
            )
        return values

    def _known_labels(self, node: Node, known: list[str]) -> Labels:
        labels = columns.as_labels(self.series(node))
        codes = np.array(fitted_positions(labels.levels, known, syntax.label(node)), dtype=np.intp)[labels.codes]
        if (codes < 0).any():
            raise BayevalError(
                f"{shown(syntax.label(node))} in {self.argument} contains "
                f"{listing(labels.levels_of(codes < 0))}, which "
                f"the model was not fitted on. Recode it as one of {listing(known, 20)}, or refit with such rows."
            )
        return Labels(codes, tuple(known))

    def _require_distinct(self, node: Call, values: Floats, least: int) -> None:
        found = len(pd.unique(values))
        if self.learning and found < least:
            raise BayevalError(
                f"{shown(syntax.source(node))} needs at least {least} different values, but there "
                f"{'is 1: the column is constant' if found == 1 else f'are {found}'}. Use a simpler term."
            )

    def _basis(self, node: Call) -> Basis:
        argument, options = bind(node)
        values = self.numbers(argument)
        degree = int(options["degree"])
        with np.errstate(all="ignore"):
            if node.function == "poly":
                basis = self._polynomial(node, values, degree, raw=flag("raw", options["raw"]))
            else:
                basis = self._spline(node, values, degree, options["df"], options["knots"])
        return {str(number): self._finite(node, column) for number, column in enumerate(basis, start=1)}

    def _season(self, node: Call) -> Basis:
        argument, options = bind(node)
        if isinstance(argument, Name) and (self._is_date(argument) or self._must_be_date(argument)):
            times: Floats = self._times(argument) / DAY  # since 1970, so that a phase does not depend on the first row
        else:
            times = self.numbers(argument)
        period, state = positive_number("period of season()", options["period"]), self._state(node)
        if not state:
            self._require_distinct(node, times, 3)
            harmonics = None if options["k"] is None else int(options["k"])
            state["waves"] = date_functions.distinct_waves(syntax.source(node), times, period, harmonics)
        return date_functions.waves(times, period, state["waves"])

    def _must_be_date(self, node: Name) -> bool:
        """Where only a time makes sense, labels and numbers like 20240131 are dates too."""
        column = self.series(node)
        return self.learning and (columns.column_kind(column) != "number" or spells_dates(column))

    def _polynomial(self, node: Call, values: Floats, degree: int, *, raw: bool) -> list[Floats]:
        from formulaic.transforms import poly

        self._require_distinct(node, values, degree + 1)
        state = self._state(node)
        recurrence = {name: dict(enumerate(numbers)) for name, numbers in state.items()}
        basis = np.asarray(poly(values, degree, raw=raw, _state=recurrence))
        if not state:  # formulaic keys its state by integers, which JSON would turn into text
            state.update({name: [float(item[key]) for key in sorted(item)] for name, item in recurrence.items()})
        return list(basis.T)

    def _spline(self, node: Call, values: Floats, degree: int, df: Any, knots: Any) -> list[Floats]:
        from formulaic.transforms import basis_spline

        self._require_distinct(node, values, 2)
        state = self._state(node)
        low, high = state.get("lower_bound", values.min()), state.get("upper_bound", values.max())
        outside = (values < low) | (values > high)
        if outside.any():
            raise BayevalError(
                f"{shown(syntax.source(node))} was fitted on the range {low:g} to {high:g}, and "
                f"{describe_rows(self.frame.index, outside)} of {self.argument} lies outside it. "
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
    if not isinstance(node, Call) or node.function not in _BASES:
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


def bind(node: Call) -> tuple[Node, dict[str, Any]]:
    """A call's first argument, and its options as Python values."""
    defaults = _OPTIONS[node.function]
    given = [*zip(defaults, node.arguments[1:], strict=False), *node.keywords]
    values = {name: value.value for name, value in given if isinstance(value, Constant) and name in defaults}
    if not node.arguments or len(values) != len(node.arguments) - 1 + len(node.keywords):
        usage = ", ".join(["x", *(f"{name}=" for name in defaults)])
        raise BayevalError(
            f"{shown(syntax.source(node))} does not match {node.function}({usage}), with constant options."
        )
    return node.arguments[0], defaults | values


def stated_levels(node: Node) -> tuple[str, ...] | None:
    """All that a C() lists as its `levels`, those without rows included."""
    levels = bind(node)[1]["levels"] if isinstance(node, Call) and node.function == "C" else None
    return None if levels is None else tuple(factor_levels.as_texts(levels))
