"""Predictions that some other model made, given as `y`, `yrep` and `log_lik`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.data.frames import describe_rows
from bayeval.model.families import BINOMIAL
from bayeval.model.outcome import Outcome
from bayeval.model.syntax import Name
from bayeval.prediction.blocks import Observed, Predictions
from bayeval.support.arrays import Bools, Floats
from bayeval.support.errors import BayevalError, listing
from bayeval.support.randomness import OUTCOMES, random_stream


def read_outcome(y: Any, argument: str = "y", *, labels: bool = True) -> tuple[pd.Series, tuple[str, ...]]:
    """`y` as numbers, and the two labels that 0 and 1 stand for if it had any. Missing values stay."""
    if np.ndim(y) == 2 and np.shape(y)[1] == 1:
        y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else np.asarray(y)[:, 0]
    if np.ndim(y) != 1 or len(y) == 0:
        raise BayevalError(f"{argument} must be one value a row, not something of shape {np.shape(y)}.")
    column = y if isinstance(y, pd.Series) else pd.Series(np.asarray(y), name=getattr(y, "name", None))
    column = column.rename(column.name if isinstance(column.name, str) and column.name else argument)
    present = ~columns.is_missing(column)
    given = column[present]
    if columns.column_kind(given) == "category" and pd.api.types.is_numeric_dtype(given.cat.categories):
        given = given.astype(float)
    values = np.full(len(column), np.nan)
    classes: tuple[str, ...] = ()
    is_text = columns.column_kind(given) in ("text", "category")
    if labels and is_text and present.any() and len(columns.as_checked_labels(given).levels) <= 2:
        outcome = Outcome.learn(Name(column.name), BINOMIAL, given.to_frame())
        values[present], classes = outcome.read(given.to_frame())[0], outcome.labels
    else:
        values[present] = columns.as_numbers(given)
    if np.isinf(values).any():
        raise BayevalError(
            f"{argument} is infinite in {describe_rows(column.index, np.isinf(values))}. Fix or drop those rows."
        )
    return pd.Series(values, column.index, name=column.name), classes


def read_draws(values: Any, name: str, n_rows: int | None) -> Floats:
    """A (draws, rows) matrix, without copying a numeric one. (chains, draws, rows) is taken too."""
    try:
        matrix = np.asarray(values)
        matrix = matrix if matrix.dtype.kind in "biuf" else matrix.astype(float)
    except (TypeError, ValueError) as error:
        raise BayevalError(f"{name} must be a (draws, rows) array of numbers: {error}") from error
    shapes = f"{name} has shape {matrix.shape}" + ("" if n_rows is None else f" and y has shape ({n_rows},)")
    if matrix.ndim not in (2, 3) or matrix.size == 0 or n_rows not in (None, matrix.shape[-1]):
        advice = (
            f"Transpose it with {name}.T"
            if matrix.ndim == 2 and len(matrix) == n_rows
            else "Give one column for each value of y"
        )
        raise BayevalError(f"{shapes}, but {name} must be (draws, rows). {advice}.")
    matrix = matrix.reshape(-1, matrix.shape[-1])
    low, high = matrix.min(axis=0), matrix.max(axis=0)
    broken = ~np.isfinite(high) | (np.isnan(low) if name == "log_lik" else ~np.isfinite(low))
    if broken.any():
        place = describe_rows(pd.RangeIndex(len(broken)), broken)
        raise BayevalError(
            f"{shapes}, and {name} has NaN or infinite values for {place}. Fix the model or drop those rows."
        )
    return matrix


class ArrayPredictions(Predictions["ArrayBlock"]):
    seed = 0

    def __init__(self, y: pd.Series, classes: tuple[str, ...], yrep: Floats | None, log_lik: Floats | None) -> None:
        self._y, self.yrep, self.log_lik = y, yrep, log_lik
        self.has_density = log_lik is not None
        self.n_draws = next(len(matrix) for matrix in (yrep, log_lik) if matrix is not None)
        values = y.to_numpy()
        known = values[~np.isnan(values)]
        whole = bool((known == np.round(known)).all())
        discrete = False if not whole else None if yrep is None else bool((yrep[:20] == np.round(yrep[:20])).all())
        binary = yrep is not None and bool(np.isin(known, (0, 1)).all() and yrep.min() >= 0 and yrep.max() <= 1)
        if classes and yrep is not None and not binary:
            raise BayevalError(
                f"y has the labels {listing(classes)}, so yrep must be 0 for the first and 1 for the second."
            )
        # Fractions for a 0/1 outcome are its means: the chances of success, from which outcomes can be simulated.
        self.holds_chances = binary and len(known) > 0 and not discrete
        self.observed = Observed(values, str(y.name), self.holds_chances or discrete, binary, classes)

    def block(self, rows: slice) -> ArrayBlock:
        return ArrayBlock(self, rows)

    def only(self, kept: Bools) -> ArrayPredictions:
        yrep, log_lik = (None if matrix is None else matrix[:, kept] for matrix in (self.yrep, self.log_lik))
        return ArrayPredictions(self._y[kept], self.observed.classes, yrep, log_lik)

    def with_draws(self, count: int, seed: int) -> ArrayPredictions:
        yrep = None if self.yrep is None else self.yrep[self._choose_draws(count, seed)]
        return ArrayPredictions(self._y, self.observed.classes, yrep, self.log_lik if yrep is None else None)


@dataclass
class ArrayBlock:
    source: ArrayPredictions
    rows: slice

    def outcomes(self) -> Floats:
        if self.source.yrep is None:
            raise BayevalError(
                "This needs posterior predictive draws, and the model has only a log-likelihood. Give it yrep too."
            )
        chances = self.means()
        if chances is None:
            return self._of(self.source.yrep)
        streams = (random_stream(self.source.seed, OUTCOMES, row) for row in range(self.rows.start, self.rows.stop))
        return (np.array([rng.random(self.source.n_draws) for rng in streams]) < chances).astype(float)

    even_outcomes = outcomes

    def log_lik(self) -> Floats:
        if self.source.log_lik is None:
            raise BayevalError(
                "This needs the pointwise log-likelihood, and the model has only predictive draws. Give it log_lik too."
            )
        return self._of(self.source.log_lik)

    def lacks_variance(self) -> Bools:
        return np.zeros(self.rows.stop - self.rows.start, dtype=bool)

    def means(self) -> Floats | None:
        yrep = self.source.yrep
        return self._of(yrep) if yrep is not None and self.source.holds_chances else None

    def _of(self, matrix: Floats) -> Floats:
        return np.array(matrix[:, self.rows].T, dtype=float, order="C")
