"""A model fitted elsewhere."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.columns import as_numbers, column_kind, is_missing
from bayeval.data.frames import as_frame, get_column
from bayeval.data.row_values import UsedRows
from bayeval.engines.convergence import convergence_table
from bayeval.engines.health import Health
from bayeval.prediction.from_arrays import ArrayPredictions, read_draws, read_outcome
from bayeval.support.arrays import Floats
from bayeval.support.display import Printable, Section
from bayeval.support.errors import BayevalError, shown


@dataclass(frozen=True, repr=False, eq=False)
class ExternalModel(Printable):
    """A model fitted elsewhere, as its draws for the rows that it saw. It cannot predict others, or be refitted."""

    predictions: ArrayPredictions
    used: UsedRows
    variables: dict[str, Floats] = field(default_factory=dict)  # of the posterior, each (chain, draw, ...)
    divergences: int = 0

    @classmethod
    def of(cls, y: Any, yrep: Any, log_lik: Any, data: Any = None, **posterior: Any) -> ExternalModel:
        if isinstance(y, str):
            if data is None:
                raise BayevalError(f"y={shown(y)} names a column, so pass data= too, or give y's values.")
            y = get_column(as_frame(data), y)
        outcome, classes = (None, ()) if y is None else read_outcome(y)
        n_rows = None if outcome is None else len(outcome)
        yrep = None if yrep is None else read_draws(yrep, "yrep", n_rows)
        log_lik = None if log_lik is None else read_draws(log_lik, "log_lik", n_rows if yrep is None else yrep.shape[1])
        if yrep is not None and log_lik is not None and yrep.shape != log_lik.shape:
            raise BayevalError(
                f"yrep has shape {yrep.shape} and log_lik {log_lik.shape}. Give both for the same draws."
            )
        if outcome is None:
            outcome = pd.Series(np.full((log_lik if yrep is None else yrep).shape[1], np.nan), name="y")
        used = UsedRows.all_of(pd.DataFrame(index=outcome.index), is_partial=True)
        return cls(ArrayPredictions(outcome, classes, yrep, log_lik), used, **posterior).described_by(data)

    def described_by(self, data: Any) -> ExternalModel:
        """With `data`, which has the same rows, to take the index and columns such as `by=` from."""
        if data is None:
            return self
        frame, observed = as_frame(data), self.predictions.observed
        if len(frame) != len(observed.y):
            raise BayevalError(
                f"data has {len(frame):,} rows and the draws are for {len(observed.y):,}. A model fitted elsewhere "
                "cannot predict new rows: pass the rows that it was fitted on, in their order."
            )
        predictions = (
            _matched_to(self.predictions, frame[observed.label]) if observed.label in frame else self.predictions
        )
        return replace(self, predictions=predictions, used=UsedRows.all_of(frame.copy()))

    @property
    def y(self) -> pd.Series:
        """The observed outcome."""
        observed = self.predictions.observed
        return pd.Series(observed.y, self.used.index, name=observed.label, copy=True)

    @property
    def nobs(self) -> int:
        """The number of rows."""
        return len(self.predictions)

    @cached_property
    def draws(self) -> pd.DataFrame | None:
        """A column for each scalar of the posterior, indexed by `(chain, draw)`; `None` if it did not come along."""
        numeric = self._numeric_variables
        if not numeric:
            return None
        chains, length = next(iter(numeric.values())).shape[:2]
        index = pd.MultiIndex.from_product([range(chains), range(length)], names=["chain", "draw"])
        table = np.hstack([values.reshape(chains * length, -1) for values in numeric.values()], dtype=float)
        return pd.DataFrame(table, index, _scalar_names(numeric), copy=False)

    @property
    def main_parameters(self) -> list[str]:
        """The columns of `draws`, without the variables that have a value for every row unless there are no others."""
        numeric = self._numeric_variables
        few = {name: values for name, values in numeric.items() if values[0, 0].size != self.nobs}
        return _scalar_names(few or numeric)

    @property
    def _numeric_variables(self) -> dict[str, Floats]:
        return {name: values for name, values in self.variables.items() if values.dtype.kind in "biuf" and values.size}

    @property
    def troubles(self) -> list[str]:
        """A sentence for each thing that is wrong with the draws, of any parameter that came along."""
        return list(self._health.troubles)

    @cached_property
    def _health(self) -> Health:
        draws = pd.DataFrame() if self.draws is None else self.draws
        varying = draws.loc[:, np.isfinite(draws).all() & (draws.max() > draws.min())]
        if varying.columns.empty:
            return Health(chains=1, ess=np.inf, divergences=self.divergences)
        chains = len(draws.index.unique("chain"))
        table = convergence_table(varying.to_numpy().T, chains)
        return Health.of(table, list(varying.columns), chains, self.divergences)

    def _sections(self) -> list[Section]:
        source = self.predictions
        parts = [
            name
            for name, matrix in (("predictive draws", source.yrep), ("log-likelihood", source.log_lik))
            if matrix is not None
        ]
        return [
            f"A model of {source.observed.label} fitted elsewhere: {self.nobs:,} rows, {source.n_draws:,} draws, "
            f"with {' and '.join(parts)}"
        ]


def _scalar_names(variables: dict[str, Floats]) -> list[str]:
    return [
        f"{name}[{','.join(map(str, place))}]" if place else name
        for name, values in variables.items()
        for place in np.ndindex(values.shape[2:])
    ]


def _matched_to(source: ArrayPredictions, column: pd.Series) -> ArrayPredictions:
    """Refuse the outcome's column in another order, and take from it the labels that 0 and 1 stand for."""
    y = source.observed.y
    if np.isnan(y).any() or is_missing(column).any():
        return source
    if source.observed.binary and column_kind(column) != "number" and column.nunique() == len(np.unique(y)) == 2:
        failures, successes = (column[y == value].unique() for value in (0, 1))
        if len(failures) == len(successes) == 1:
            classes = str(failures[0]), str(successes[0])
            return ArrayPredictions(pd.Series(y, name=column.name), classes, source.yrep, source.log_lik)
    elif (
        column_kind(column) != "number"
        or np.allclose(as_numbers(column), y, atol=0)
        or not np.allclose(np.sort(as_numbers(column)), np.sort(y), atol=0)
    ):
        return source  # the same, or a transformation that cannot be checked
    raise BayevalError(
        f"Column {shown(column.name)} of data is in another order than the model's outcome. Pass the rows in the order "
        "in which they were fitted."
    )
