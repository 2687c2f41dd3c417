"""What a formula says about labels: the order that C() gives them, and which ones == and %in% pick."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import columns, spelling
from bayeval.data.columns import Labels
from bayeval.model.syntax import Call, Node
from bayeval.support.arrays import Bools
from bayeval.support.errors import BayevalError, listing, shown, suggestion


def is_declared(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "C"


def states_baseline(node: Node) -> bool:
    """Whether this is a C() that says which level comes first."""
    return isinstance(node, Call) and is_declared(node) and len(node.arguments) + len(node.keywords) > 1


def as_texts(constant: Any) -> list[str]:
    """The labels that a constant or a list of them stands for."""
    return [columns.level_text(item) for item in (constant if isinstance(constant, tuple) else [constant])]


def declared_labels(column: pd.Series, base: Any, levels: Any) -> Labels:
    """The column's labels as they are, in the order of `levels` if given, and with any `base` first."""
    labels = columns.as_labels(column)
    order = list(range(len(labels.levels)))
    if levels is not None:
        ranks = spelling.find_labels(labels.levels, as_texts(levels))
        absent = [level for level, rank in zip(labels.levels, ranks, strict=True) if rank < 0]
        if absent:
            raise BayevalError(f"levels= leaves out {listing(absent)} of {shown(column.name)}. List all that occur.")
        order.sort(key=ranks.__getitem__)
    if base is not None:
        text = columns.level_text(base)
        (first,) = spelling.find_labels([text], labels.levels)
        if first < 0:
            raise BayevalError(
                f"base={shown(text)} is not a level of {shown(column.name)}. {suggestion(text, labels.levels)}"
            )
        order.sort(key=lambda code: code != first)
    return Labels(np.argsort(order)[labels.codes], tuple(labels.levels[code] for code in order))


def lookalikes(levels: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """The `levels` that are other spellings of the `wanted` labels, or slips for them."""
    alike = set(map(spelling.likeness, wanted))
    return [level for level in levels if spelling.likeness(level) in alike and level.strip() not in wanted]


def held_apart(levels: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Of `levels` that are meant as they are, those that stand beside a `wanted` one and only look like it."""
    return lookalikes(levels, [level.strip() for level in levels if level.strip() in wanted])


def has_label(labels: Labels, wanted: Sequence[str], apart: Sequence[str], name: object) -> Bools:
    """Which rows have the value of a `wanted` label, other than in one of the spellings held `apart`."""
    known, near = [*wanted, *apart], lookalikes(labels.levels, wanted)
    slips = [level for level, found in zip(near, spelling.find_labels(near, known), strict=True) if found < 0]
    if slips:
        raise BayevalError(
            f"{shown(name)} contains {listing(slips)}, which differs only in case, spaces or punctuation from "
            f"{listing(wanted)} in the formula. Respell one of them."
        )
    codes = labels.positions_in(known)
    return (codes >= 0) & (codes < len(wanted))


def require_present(labels: Labels, wanted: Sequence[str], name: object) -> None:
    values = set(map(spelling.value_of, labels.levels))
    for text, position in zip(wanted, spelling.find_labels(wanted, labels.levels), strict=True):
        if position < 0 and spelling.value_of(text) not in values:
            raise BayevalError(f"{shown(name)} is never {shown(text)}. {suggestion(text, labels.levels)}")
