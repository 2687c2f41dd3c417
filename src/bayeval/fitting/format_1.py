"""Turning a file of format version 1 into one of version 2 that means exactly the same.

The file fixes the fit's rows, knots and meaning of success. What is left is to pin down the formula and the labels
wherever they would be read differently today.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.fitting.stored_frame import Arrays, restore_frame, store_frame
from bayeval.model import syntax
from bayeval.model.expressions import Evaluator, Learnt
from bayeval.model.formula import Formula, expand_formula
from bayeval.model.syntax import Call, Chain, Constant, Name, Node
from bayeval.support.arrays import Bools
from bayeval.support.errors import BayevalError


def upgrade(manifest: dict[str, Any], arrays: Arrays) -> None:
    """Rewrite both in place."""
    manifest["version"] = 2
    manifest["resolved_seed"] = manifest.pop("entropy")
    manifest["health"]["treedepth_hits"] = manifest["health"].pop("deepest")
    manifest["health"]["is_independent"] = _has_exact_draws(manifest)
    if manifest["kind"] == "weekday":
        return
    design = manifest["design"]
    design["latent"] = [{"kind": "groups"} | grouping for grouping in design.pop("groupings")]
    design["outcome"] = {"labels": design.pop("labels"), "constants": [], "transforms": {}}
    if not _still_means(manifest["arguments"]["formula"], design["formula"]):
        manifest["arguments"]["formula"] = design["formula"]
    _keep_levels_apart(manifest, arrays)


def _has_exact_draws(manifest: dict[str, Any]) -> bool:
    arguments = manifest["arguments"]
    exact = manifest["kind"] == "weekday" or arguments["family"] == "gaussian" or arguments["prior_PD"]
    return bool(manifest["engine"] == "numpy" and exact)


def _expanded(formula: str) -> Formula:
    return expand_formula(*syntax.parse_sides(formula), [])


def _still_means(typed: str, written_out: str) -> bool:
    """Version 1 overlooked the - 1 in g * (x - 1), and the C in (1 | C(g)). Its written-out formula has neither."""
    try:
        return _expanded(typed) == _expanded(written_out)
    except BayevalError:
        return False


def _keep_levels_apart(manifest: dict[str, Any], arrays: Arrays) -> None:
    """Version 1 told labels apart by spelling. Today a category does, so such columns become one."""
    design, used = manifest["design"], arrays["used_rows"].astype(bool)
    outcome, right = syntax.parse_sides(design["formula"])
    assert outcome is not None
    frame = restore_frame(manifest["data"], arrays)
    undeclared = _names_outside_c(outcome, right)
    affected = [
        name
        for name in syntax.names_in(outcome, right)
        if name in frame.columns and _is_read_differently(frame[name][used], declared=name not in undeclared)
    ]
    if not affected:
        return
    for name in affected:
        frame[name] = _as_category(frame[name])
    manifest["data"] = store_frame(frame, arrays)
    for side, state in ((outcome, design["outcome"]), (right, design["learnt"])):
        evaluator = Evaluator(frame[used], Learnt(transforms=state["transforms"]), learning=True)
        for node in syntax.walk(side):
            if _compares_with_text(node) and set(affected).intersection(syntax.names_in(node)):
                evaluator.series(node)  # which notes the spellings that do not count as that text


def _names_outside_c(*sides: Node) -> set[str]:
    uses: Counter[str] = Counter()
    for node in (node for side in sides for node in syntax.walk(side)):
        match node:
            case Name(name):
                uses[name] += 1
            case Call("C", (Name(name), *_)):
                uses[name] -= 1
    return set(+uses)


def _is_read_differently(column: pd.Series, *, declared: bool) -> bool:
    if columns.column_kind(column) != "text":
        return False
    if columns.is_missing(column).any():  # a label of invisible characters
        return True
    if declared:
        return False
    then = sorted(level.strip() for level in columns.as_labels(column).levels)
    try:
        return list(columns.as_checked_labels(column).levels) != then
    except BayevalError:
        return True


def _as_category(column: pd.Series) -> pd.Categorical:
    """With the levels that version 1 gave it: sorted, without outer spaces, and none for blank text."""
    present: Bools = column.notna().to_numpy()
    labels = columns.as_labels(column[present])
    levels = sorted({level.strip() for level in labels.levels} - {""})
    position = {level: code for code, level in enumerate(levels)}
    codes = np.full(len(column), -1)
    codes[present] = np.array([position.get(level.strip(), -1) for level in labels.levels])[labels.codes]
    return pd.Categorical.from_codes(codes, levels)


def _compares_with_text(node: Node) -> bool:
    if not isinstance(node, Chain):
        return False
    return any(isinstance(side, Constant) and isinstance(side.value, str) for side in (node.first, node.rest[0][1]))
