"""The functions that a formula may call, and their options. No others exist."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from bayeval.model import date_functions, factor_levels, syntax
from bayeval.model.syntax import Call, Constant, Node
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, shown

ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    name: getattr(np, name) for name in ("log", "log1p", "log2", "log10", "exp", "sqrt", "abs", "sin", "cos")
}
LATENT_FUNCTIONS: dict[str, dict[str, Any]] = {"rw": {"period": None}, "ar": {"period": None}, "s": {"k": None}}
BASES = ("poly", "bs", "season")
# Each function's options after its first argument, in positional order, with their defaults.
OPTIONS: dict[str, dict[str, Any]] = {
    **{name: {} for name in (*ELEMENTWISE, "I", "center", *date_functions.DATE_FACTORS)},
    "C": {"base": None, "levels": None},
    "scale": {"center": True, "scale": True},
    "poly": {"degree": 1, "raw": False},
    "bs": {"df": None, "knots": None, "degree": 3},
    "season": {"period": 365.25, "k": None},
    **LATENT_FUNCTIONS,
}
STATEFUL = ("scale", "center", *BASES, *date_functions.DATE_FACTORS)


def check_functions(node: Node) -> None:
    """Refuse any call outside the documented list, before anything is evaluated."""
    for part in syntax.walk(node):
        if isinstance(part, Call) and part.function not in (*OPTIONS, "offset", "cbind"):
            raise BayevalError(
                f"A formula cannot call {shown(part.function)}. Make a column with that value first; to subtract a "
                f"mean, use center(x). The functions are {', '.join(OPTIONS)}, factor, as.factor, relevel, c, "
                "offset and cbind."
            )


def bind(node: Call) -> tuple[Node, dict[str, Any]]:
    """A call's first argument, and its options as Python values."""
    defaults = OPTIONS[node.function]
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
