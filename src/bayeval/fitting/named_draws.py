"""Draws of named quantities, from a fit or from anything else that has them, and choosing among them by name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd

from bayeval.data.columns import level_text
from bayeval.support.errors import BayevalError, shown, suggestion


class HasDraws(Protocol):
    @property
    def draws(self) -> pd.DataFrame | None: ...


Drawn: TypeAlias = HasDraws | pd.DataFrame | pd.Series | np.ndarray[Any, Any]
Names: TypeAlias = str | Sequence[str] | None


def draws_table(source: Drawn) -> pd.DataFrame:
    """A row a draw, and a column a quantity."""
    if isinstance(source, pd.DataFrame | pd.Series) or (isinstance(source, np.ndarray) and source.ndim in (1, 2)):
        table = pd.DataFrame(source)
    else:
        table = getattr(source, "draws", None)
    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            "This needs parameter draws: a Fit, effects such as those of be.avg_comparisons, or a table like "
            f"fit.draws, not {type(source).__name__} without any."
        )
    if table.empty:
        raise BayevalError(f"The table of draws is empty, with shape {table.shape}. Check the filter that made it.")
    return table


def draws_index(chains: int, n_draws: int) -> pd.MultiIndex:
    return pd.MultiIndex.from_product([range(chains), range(n_draws // chains)], names=["chain", "draw"])


def label_text(label: object) -> str:
    return ", ".join(map(level_text, label)) if isinstance(label, tuple) else level_text(label)


def select_columns(table: pd.DataFrame, pars: Names) -> pd.DataFrame:
    """The columns that `pars` asks for, in its order; all of them for None."""
    if pars is None:
        return table
    names = [label_text(label) for label in table.columns]
    chosen = []
    for wanted in pars if np.iterable(pars) and not isinstance(pars, str) else [pars]:
        found = _matches(label_text(wanted), names)
        if not found:
            raise BayevalError(f"pars names {shown(wanted)}, which is no parameter. {suggestion(wanted, names)}")
        chosen += found
    if not chosen:
        raise BayevalError("pars is empty. Name a parameter, or leave pars out.")
    return table.iloc[:, list(dict.fromkeys(chosen))]


def _matches(wanted: str, names: list[str]) -> list[int]:
    """The name itself; or else the parts of a term, such as `"b"`, `"sd"` or `"season"`; or else all that start so."""
    if wanted not in names and wanted == "(Intercept)":
        wanted = "Intercept"
    exact = [place for place, name in enumerate(names) if name == wanted]
    parts = [place for place, name in enumerate(names) if name.startswith((f"{wanted}[", f"{wanted}(", f"{wanted}, "))]
    return exact or parts or [place for place, name in enumerate(names) if wanted and name.startswith(wanted)]
