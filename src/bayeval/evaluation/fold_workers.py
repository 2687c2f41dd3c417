"""What is done for one fold, by a fit or by a user's function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from bayeval.engines.dispatch import sample
from bayeval.engines.health import Health
from bayeval.engines.rough import ROUGH
from bayeval.engines.settings import Sampling
from bayeval.evaluation.row_statistics import Columns, Intervals
from bayeval.evaluation.tail_densities import held_out_statistics
from bayeval.evaluation.totals import data_scale, total_statistics
from bayeval.fitting.recipes import Recipe
from bayeval.model.design import Rows
from bayeval.model.outcome import Outcome
from bayeval.model.specification import Model
from bayeval.prediction.blocks import Observed
from bayeval.prediction.from_arrays import ArrayPredictions, read_draws
from bayeval.prediction.from_fit import FitPredictions
from bayeval.support.arrays import Bools, Ints
from bayeval.support.errors import BayevalError, listing, shown
from bayeval.support.randomness import random_stream

Splitter = Callable[[Ints, Ints], tuple[Model, Rows]]  # from positions to the training model and the test rows

_FEWEST_GROUPED_ROWS_FOR_THREADS = 2000


@dataclass(frozen=True)
class FoldResult:
    columns: Columns
    observed: Observed
    unreliable: Bools  # the rows whose `elpd` cannot be trusted
    on_prior: Bools  # the rows with a level that no training row has
    health: Health | None = None
    untrained: list[str] = field(default_factory=list)  # those levels
    total: Columns | None = None  # of the sum of the rows, where it was asked for


class FoldWorker(Protocol):
    is_thread_safe: ClassVar[bool]

    @property
    def gains_from_threads(self) -> bool: ...

    def __call__(self, number: int, train: Ints, test: Ints) -> FoldResult: ...


@dataclass(frozen=True)
class SharedDesign:
    """Every fold keeps the levels, transforms and scaling of all rows. It holds numbers only."""

    model: Model

    def __call__(self, train: Ints, test: Ints) -> tuple[Model, Rows]:
        return self.model.on_rows(train), self.model.rows.take(test)


@dataclass(frozen=True)
class RelearntDesign:
    """Each fold is built from its training rows alone, as a forecast made at that time would be."""

    recipe: Recipe
    outcome: Outcome
    frame: pd.DataFrame  # the model's columns, so that a worker on another machine gets none of the user's others

    def __call__(self, train: Ints, test: Ints) -> tuple[Model, Rows]:
        try:
            model = self.recipe.build(self.frame.iloc[train], self.outcome)[0]
            later = self.frame.iloc[test]
            return model, model.design.encode(later, "the forecast period", outcome=True, allow_new_levels=True)
        except BayevalError as error:
            raise BayevalError(
                f"{error} A backtest learns only from earlier rows, as a forecast would. "
                "A larger initial= gives it more of them."
            ) from error


@dataclass(frozen=True)
class Refitter:
    is_thread_safe: ClassVar[bool] = True

    split: Splitter
    sampling: Sampling
    intervals: Intervals
    scale: str
    seeds: tuple[int, ...]
    total: bool = False

    @property
    def gains_from_threads(self) -> bool:
        """Small models with latent terms make many brief calls to NumPy, and would only queue for the interpreter."""
        if self.sampling.engine == "stan" or not isinstance(self.split, SharedDesign):
            return True
        rows = self.split.model.rows
        return not rows.term_rows or len(rows) >= _FEWEST_GROUPED_ROWS_FOR_THREADS

    def __call__(self, number: int, train: Ints, test: Ints) -> FoldResult:
        model, rows = self.split(train, test)
        on_prior, untrained = _untrained_levels(model.rows, rows)
        rng = random_stream(*self.seeds, number)
        try:
            posterior = sample(model, self.sampling, rng)
        except BayevalError as error:
            if untrained and model.coefficient_priors.is_flat.any():
                raise BayevalError(
                    f"No training row has the level {listing(untrained, quoted=False)}. {error}"
                ) from error
            raise
        mended_by = None if self.sampling.engine == ROUGH else model  # rough draws leave tail densities as they are
        source = FitPredictions(
            model.design, posterior, rows, int(rng.integers(2**63)), scale=self.scale, fitted_to=mended_by
        )
        columns, unreliable = held_out_statistics(source, self.intervals)
        total = None
        if self.total:
            paths = FitPredictions(model.design, posterior, rows, source.seed, scale=data_scale(model.design.outcome))
            total = total_statistics(paths, np.zeros(len(rows), dtype=np.intp), self.intervals)
        return FoldResult(columns, source.observed, unreliable, on_prior, posterior.health, untrained, total)


def _untrained_levels(training: Rows, test: Rows) -> tuple[Bools, list[str]]:
    """The test rows with a level that no training row has, and those levels."""
    on_prior, levels = np.zeros(len(test), dtype=bool), []
    for name, labels in test.factors.items():
        unseen = ~np.isin(labels.codes, training.factors[name].codes)
        on_prior |= unseen
        levels += [f"{shown(level)} of {name}" for level in labels.levels_of(unseen)]
    return on_prior, levels


@dataclass(frozen=True)
class FunctionCaller:
    is_thread_safe: ClassVar[bool] = False
    gains_from_threads: ClassVar[bool] = False

    function: Callable[[pd.DataFrame, pd.DataFrame], Any]
    frame: pd.DataFrame
    y: pd.Series
    classes: tuple[str, ...]
    intervals: Intervals
    total: bool = False

    def __call__(self, number: int, train: Ints, test: Ints) -> FoldResult:
        yrep = self.function(self.frame.iloc[train].copy(), self.frame.iloc[test].copy())
        source = ArrayPredictions(self.y.iloc[test], self.classes, read_draws(yrep, "yrep", len(test)), None)
        source.seed = number
        columns, unreliable = held_out_statistics(source, self.intervals)
        total = total_statistics(source, np.zeros(len(test), dtype=np.intp), self.intervals) if self.total else None
        return FoldResult(columns, source.observed, unreliable, on_prior=np.zeros(len(test), dtype=bool), total=total)


def level_troubles(results: Sequence[FoldResult], noun: str) -> list[str]:
    untrained = list(dict.fromkeys(level for result in results for level in result.untrained))
    if not untrained:
        return []
    return [
        f"The level {listing(untrained, quoted=False)} occurs in the test rows of a {noun} and in none of its "
        "training rows, so there its coefficient rests on its prior and the prediction is vague. "
        "Merge rare levels to avoid this."
    ]


def sampler_troubles(results: Sequence[FoldResult], noun: str) -> list[str]:
    troubled = {
        number: result.health for number, result in enumerate(results, 1) if result.health and result.health.troubles
    }
    if not troubled:
        return []
    worst = Health.worst(list(troubled.values()))
    return [f"In {noun} {listing(troubled, 10)} of {len(results)}: {' '.join(worst.troubles)}"]
