"""Finding an ordinal outcome's classes and their order, which is never guessed from text."""

from __future__ import annotations

import pandas as pd

from bayeval.data import columns
from bayeval.data.spelling import normal_form
from bayeval.support.errors import BayevalError, listing, shown

MOST_CLASSES = 50


def stated_order(column: pd.Series) -> tuple[str, ...] | None:
    """The categories of an ordered column, those without rows included."""
    if columns.column_kind(column) == "bool":
        return "False", "True"
    if columns.column_kind(column) == "category" and column.cat.ordered:
        return tuple(columns.level_text(level) for level in column.cat.categories)
    return None


def refuse_unordered(column: pd.Series) -> BayevalError:
    if columns.column_kind(column) == "text":
        columns.refuse_numbers_as_text(column, "")
    name, found = shown(column.name), [columns.level_text(value) for value in column.unique()]
    return BayevalError(
        f"family='ordinal' needs the order of the classes, and {name} has none: it holds {listing(found)}. List them "
        f"from lowest to highest, as in data[{name}] = pd.Categorical(data[{name}], [lowest, ..., highest], "
        "ordered=True)."
    )


def require_usable(name: str, count: int, labels: tuple[str, ...] = ()) -> None:
    if count < 2:
        raise BayevalError(f"The outcome {shown(name)} has a single class, so there is nothing to model. Check it.")
    if count > MOST_CLASSES:
        raise BayevalError(
            f"The outcome {shown(name)} spans {count:,} classes, and family='ordinal' takes at most {MOST_CLASSES}. "
            "Check it for a code such as 99 for no answer, merge classes with pd.cut, or use a family for numbers."
        )
    if len(set(map(normal_form, labels))) < len(labels):
        raise BayevalError(
            f"Two classes of {shown(name)} read the same, among {listing(labels)}. Merge or rename them."
        )
