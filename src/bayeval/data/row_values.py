"""Arguments such as `by=`, `group=` and `order=`, which give one value for each row that a result covers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.data.frames import describe_rows, get_column
from bayeval.data.missing import select_rows
from bayeval.support import limits
from bayeval.support.arrays import Bools, Floats, Ints
from bayeval.support.errors import BayevalError, shown


@dataclass(frozen=True)
class Frequencies:
    """A frame as the user gave it, and how often each of its rows counts."""

    frame: pd.DataFrame
    counts: Ints

    @property
    def positions(self) -> Ints:
        """Of the repeated rows. One that does not count stays once, as any dropped row does."""
        return np.repeat(np.arange(len(self.counts)), np.maximum(self.counts, 1))


@dataclass(frozen=True)
class UsedRows:
    """The rows of a user's frame that a result covers."""

    frame: pd.DataFrame
    kept: Bools
    is_partial: bool = False  # the frame has only some of the user's columns, or none
    frequencies: Frequencies | None = None  # where `frame` holds repeated rows

    @classmethod
    def all_of(cls, frame: pd.DataFrame, *, is_partial: bool = False) -> UsedRows:
        return cls(frame, np.ones(len(frame), dtype=bool), is_partial)

    @classmethod
    def repeated(cls, frame: pd.DataFrame, counts: Floats | Ints, column: str, *, is_partial: bool = False) -> UsedRows:
        """Each row `counts` times. Its frequency in `column` becomes 1, so that no later call repeats it again."""
        way_out = (
            "weights= are frequencies; for survey weights use be.avg_predictions(fit, weights=...). "
            "For counts of a binary outcome, write cbind(successes, failures) in place of them."
        )
        total = int(counts.sum(dtype=float))
        limits.enforce(total, limits.REPEATED_ROWS, "Rows once they are repeated", way_out)
        limits.enforce_matrix(total, frame.shape[1], limits.DESIGN_CELLS, "the repeated rows", "Drop unused columns.")
        frequencies = Frequencies(frame, counts.astype(np.intp))
        positions = frequencies.positions
        return cls(frame.iloc[positions].assign(**{column: 1}), counts[positions] > 0, is_partial, frequencies)

    @property
    def as_given(self) -> pd.DataFrame:
        """The frame before any row was repeated."""
        return self.frame if self.frequencies is None else self.frequencies.frame

    @property
    def counts(self) -> Bools | Ints:
        """How often each row of `as_given` is used."""
        if self.frequencies is None:
            return self.kept
        return np.bincount(self.frequencies.positions[self.kept], minlength=len(self.as_given))

    def __len__(self) -> int:
        return int(self.kept.sum())

    @property
    def index(self) -> pd.Index:
        return self.frame.index if self.kept.all() else self.frame.index[self.kept]

    @property
    def selected(self) -> pd.DataFrame:
        """It may be the frame itself, so never write to it."""
        return select_rows(self.frame, self.kept)

    def copy(self) -> pd.DataFrame:
        return self.selected.copy()

    def only(self, chosen: Bools) -> UsedRows:
        kept = self.kept.copy()
        kept[kept] = chosen
        return replace(self, kept=kept)

    def values(self, given: Any, argument: str, *, complete: bool = True) -> pd.Series:
        """`given` is a column's name, or a value for each row, whether or not it counts the dropped rows."""
        values = self._named(given, argument) if np.ndim(given) == 0 else self._listed(given, argument)
        if len(values) != len(self):
            values = values[self.kept]
        values = values.set_axis(self.index)
        if complete and (missing := columns.is_missing(values)).any():
            raise BayevalError(
                f"{argument}={shown(values.name)} is missing in {describe_rows(values.index, missing)}. "
                "Fill those values in or drop the rows."
            )
        return values

    def _named(self, name: Any, argument: str) -> pd.Series:
        if name not in self.frame.columns and name in self.frame.index.names:
            return self.frame.index.get_level_values(name).to_series(name=name)
        self.require_kept([name])
        return get_column(self.frame, name, f"The data for {argument}=")

    def require_kept(self, names: list[str]) -> None:
        absent = [name for name in names if name not in self.frame.columns]
        if absent and self.is_partial:
            raise BayevalError(
                f"{shown(absent[0])} is not among the columns that this model holds. Pass data= with that column; "
                "a saved fit has only the model's columns and those named in keep=."
            )

    def _listed(self, given: Any, argument: str) -> pd.Series:
        if self.frequencies and np.shape(given) == (len(self.as_given),) != (len(self),):
            values = UsedRows.all_of(self.as_given)._listed(given, argument)
            return values.iloc[self.frequencies.positions]
        if np.ndim(given) != 1 or len(given) not in (len(self), len(self.frame)):
            raise BayevalError(
                f"{argument} must be a column name or one value for each of the {len(self):,} rows, "
                f"but has shape {np.shape(given)}."
            )
        if not isinstance(given, pd.Series):
            return pd.Series(given, name=argument)
        index = self.index if len(given) == len(self) else self.frame.index
        same_labels = given.index.is_unique and index.is_unique and given.index.isin(index).all()
        aligned = given.reindex(index) if same_labels and not self.frame.columns.empty else given
        return aligned.rename(argument if given.name is None else given.name)

    def groups(self, given: Any, argument: str, whole: object = "") -> tuple[Ints, pd.Index]:
        """Each row's group number, and the groups in order. A list of column names gives their combinations.

        If nothing is `given`, all rows are one group, labelled `whole`.
        """
        if given is None:
            return np.zeros(len(self), dtype=np.intp), pd.Index([whole])
        sources = given if self._lists_columns(given) else [given]
        parts = [_tidied(self.values(source, argument, complete=False)) for source in sources]
        grouped = parts[0].groupby(parts if len(parts) > 1 else parts[0], observed=True, dropna=False)
        return grouped.ngroup().to_numpy(dtype=np.intp), grouped.size().index

    def _lists_columns(self, given: Any) -> bool:
        """And not a label for each row."""
        if not (isinstance(given, list | tuple) and 0 < len(given) < len(self)):
            return False
        return all(isinstance(name, str) for name in given) and (self.is_partial or given[0] in self.frame.columns)


def _tidied(values: pd.Series) -> pd.Series:
    """Text as a model would read it, on a plain index. Missing values stay, as a group of their own."""
    values = values.reset_index(drop=True)
    if columns.column_kind(values) != "text":
        return values
    present = ~columns.is_missing(values)
    labels = columns.as_checked_labels(values[present])
    tidied = pd.Series(np.nan, index=values.index, dtype=object, name=values.name)
    tidied[present] = np.array(labels.levels, dtype=object)[labels.codes]
    return tidied
