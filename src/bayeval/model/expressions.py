"""Evaluating the expressions of a formula on a frame."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.data.clocks import DAY, Clock, holds_dates
from bayeval.data.columns import Labels
from bayeval.data.frames import describe_rows
from bayeval.data.matching import fitted_positions
from bayeval.model import date_functions, factor_levels, syntax
from bayeval.model.functions import BASES, ELEMENTWISE, LATENT_FUNCTIONS, OPTIONS, bind
from bayeval.model.syntax import Call, Chain, Constant, Name, Node, Prefix
from bayeval.support.arguments import flag
from bayeval.support.arrays import Bools, Floats, Ints
from bayeval.support.errors import BayevalError, listing, shown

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

    def factor(self, node: Node) -> Floats | Labels:
        """One factor of a term, other than a basis, ready for the design matrix."""
        key = syntax.source(node)
        if key in self.learnt.levels:
            return self._known_labels(node, self.learnt.levels[key])
        if not self.learning or self.is_date(node):
            return self.numbers(node)
        value = self.series(node)
        if isinstance(node, Call) and node.function == "C":
            labels = factor_levels.declared_labels(value, **bind(node)[1])
        elif columns.column_kind(value) != "number":
            labels = columns.as_predictor_labels(value)
        else:
            return self.finite(node, columns.as_numbers(value))
        if len(labels.levels) < 2:
            raise BayevalError(
                f"{shown(syntax.label(node))} is constant, with the single level {listing(labels.levels)}, so it has "
                "no effect to estimate. Remove it from the formula."
            )
        self.learnt.levels[key] = list(labels.levels)
        return labels

    def numbers(self, node: Node) -> Floats:
        """Dates are the days since the first fitted one."""
        if isinstance(node, Name) and self.is_date(node):
            return (self.times_of(node) - self.learnt.dates[node.text]["first"]) / DAY
        return self.finite(node, columns.as_numbers(self.series(node)))

    def series(self, node: Node) -> pd.Series:
        """The value of an expression in its own dtype, one a row."""
        with np.errstate(all="ignore"):  # `finite` names the rows at fault
            value = self._evaluate(node)
        if isinstance(value, pd.Series):
            return value
        return pd.Series(np.broadcast_to(value, len(self.frame)), name=syntax.label(node), copy=False)

    def is_date(self, node: Node) -> bool:
        if not isinstance(node, Name) or node.text not in self.frame.columns:
            return False
        return node.text in self.learnt.dates or (self.learning and holds_dates(self.frame[node.text]))

    def times_of(self, node: Name) -> Ints:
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
            case Chain(Name() as dates, (("<" | "<=" | ">" | ">=" as test, Constant(str(text))),)) if self.is_date(
                dates
            ):
                stated = pd.Series([text], name=syntax.source(node))
                return _ARITHMETIC[test](self.times_of(dates), Clock().local(stated))
            case Chain(first, (*before, ("%in%", Constant(members)))):
                return self._is_among(node, Chain(first, tuple(before)) if before else first, members)
            case Chain(first, rest) if all(operator in _ARITHMETIC for operator, _ in rest):
                value = self.numbers(first)
                for operator, operand in rest:
                    value = _ARITHMETIC[operator](np.asarray(value, dtype=float), self.numbers(operand))
                return value
            case Call(function) if function in OPTIONS and function not in (*BASES, *LATENT_FUNCTIONS):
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
            labels = date_functions.DATE_FACTORS[node.function](self.times_of(argument))
            return pd.Series(labels, self.frame.index, name=syntax.label(node))
        values = self.numbers(argument)
        if node.function in ELEMENTWISE:
            return ELEMENTWISE[node.function](values)
        state = self.state_of(node)
        if not state:
            state["centre"] = float(values.mean()) if flag("center", options.get("center", True)) else 0.0
            state["spread"] = 1.0
            if flag("scale", options.get("scale", False)):
                self.require_distinct(node, values, 2)
                state["spread"] = float(np.sqrt(np.sum((values - state["centre"]) ** 2) / (len(values) - 1)))
        return (values - state["centre"]) / state["spread"]

    def state_of(self, node: Call) -> dict[str, Any]:
        """What the call took from the fitted rows. The first time it is empty, and the caller fills it in."""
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

    def finite(self, node: Node, values: Floats) -> Floats:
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

    def require_distinct(self, node: Call, values: Floats, least: int) -> None:
        found = len(pd.unique(values))
        if self.learning and found < least:
            raise BayevalError(
                f"{shown(syntax.source(node))} needs at least {least} different values, but there "
                f"{'is 1: the column is constant' if found == 1 else f'are {found}'}. Use a simpler term."
            )
