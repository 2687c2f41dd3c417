"""The one view of a model that evaluation has: (rows, draws) arrays, a block of rows at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from bayeval.support import limits
from bayeval.support.arrays import Bools, Floats, Ints
from bayeval.support.randomness import CHOICE_OF_DRAWS, random_stream
from bayeval.support.workers import map_in_threads, progress

Result = TypeVar("Result")

_STREAM_CELLS = 2**15  # each run of rows this large has its own random stream, so cutting blocks changes nothing
STREAMS_PER_BLOCK = 4  # a block then fits a core's cache


@dataclass(frozen=True)
class Observed:
    """The outcome that predictions are held against."""

    y: Floats  # NaN where it is not known
    label: str = "y"
    discrete: bool | None = False  # None where nothing says
    binary: bool = False
    classes: tuple[str, ...] = ()  # the labels of 0 and 1, or of ordered classes
    original: Floats | None = None  # y in the data's units, if it is transformed
    log_jacobian: Floats | None = None  # turns a log density of y into one of `original`
    ordinal: bool = False
    lowest: int = 0  # the value of the first class
    mass_at_zero: bool = False  # though it is not discrete


class Block(Protocol):
    rows: slice

    def outcomes(self) -> Floats:
        """Simulated outcomes, in a new array that the caller may overwrite."""

    def even_outcomes(self) -> Floats:
        """Like `outcomes`, for describing each row alone. They may be stratified, and so not independent."""

    def log_lik(self) -> Floats: ...

    def lacks_variance(self) -> Bools:
        """The rows whose predictive variance is known not to exist."""

    def means(self) -> Floats | None:
        """The expected outcome under each draw, where the model says what it is."""


AnyBlock = TypeVar("AnyBlock", bound=Block, covariant=True)


class Predictions(ABC, Generic[AnyBlock]):
    observed: Observed
    n_draws: int
    seed: int
    has_density: bool

    def __len__(self) -> int:
        return len(self.observed.y)

    @abstractmethod
    def block(self, rows: slice) -> AnyBlock: ...

    @abstractmethod
    def with_draws(self, count: int, seed: int) -> Predictions[AnyBlock]:
        """The same rows under `count` of the draws, and with other noise."""

    def mean_class_probabilities(self, block: Any) -> Floats:
        """(classes, rows), where the outcome is ordinal."""
        raise NotImplementedError

    def tail_log_densities(self, positions: Ints) -> Floats:
        """For held-out rows whose density too few draws carry, worst first. NaN where nothing better is possible."""
        return np.full(len(positions), np.nan)

    def _choose_draws(self, count: int, seed: int) -> Ints:
        return np.sort(random_stream(seed, CHOICE_OF_DRAWS).choice(self.n_draws, count, replace=False))

    @property
    def stream_rows(self) -> int:
        return max(_STREAM_CELLS // self.n_draws, 1)

    def map_blocks(self, work: Callable[[AnyBlock], Result]) -> Iterator[Result]:
        step = self.stream_rows * STREAMS_PER_BLOCK
        starts = range(0, len(self), step)
        with progress("Predicting", len(starts)) as step_done:
            for result in map_in_threads(
                lambda start: work(self.block(slice(start, min(start + step, len(self))))), starts
            ):
                step_done()
                yield result

    def matrix(self, values: Callable[[AnyBlock], Floats], dtype: type = float, layers: int | None = None) -> Floats:
        """All blocks as one (draws, rows) array; or (draws, rows, layers), where `values` has that many layers."""
        way_out = "Ask for fewer with draws=, or use prediction_table, which needs no such matrix."
        limits.enforce_matrix(self.n_draws, len(self) * (layers or 1), limits.DRAWS_CELLS, "the draws matrix", way_out)
        whole: Floats = np.empty((*([layers] if layers else []), len(self), self.n_draws), dtype)

        def fill(block: Any) -> None:
            whole[..., block.rows, :] = values(block)

        for _ in self.map_blocks(fill):
            pass
        return whole.T
