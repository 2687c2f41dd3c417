"""Which entries of the inner block's precision are stored for each chain.

Usually all are. But where pupils lie within schools, the schools stay independent of each other once the pupils are
eliminated. A school's row then holds only the head, which is all that comes before the schools, and its own effects.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeval.engines.laplace.roots import NestedRoot, Root, StackedRoot
from bayeval.engines.problem import Problem
from bayeval.support.arrays import Floats, Ints
from bayeval.support.caching import cached

LARGEST_DENSE_INNER = 2500
_FEWEST_NESTED_LEVELS = 12


@dataclass(frozen=True)
class Layout:
    n_head: int
    n_levels: int = 1  # of the term that follows the head
    n_effects: int = 0

    @classmethod
    def of(cls, problem: Problem) -> Layout:
        units, terms = problem.units, problem.model.design.latent_terms
        size = units.effects[units.outer_terms[0]].start if terms else units.n_fixed
        if len(terms) < 2 or problem.model.design.has_time_terms or size > LARGEST_DENSE_INNER:
            return cls(size)
        middle, outer = units.term_order[-2:]
        (n_levels, n_effects), n_head = terms[middle].shape, units.effects[middle].start
        codes, outer_codes = problem.term_rows[middle].codes, problem.term_rows[outer].codes
        parents = np.zeros(terms[outer].shape[0], dtype=np.intp)
        parents[outer_codes] = codes
        if n_head and n_levels >= _FEWEST_NESTED_LEVELS and (parents[outer_codes] == codes).all():
            return cls(n_head, n_levels, n_effects)
        return cls(size)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_head + self.n_levels * self.n_effects, self.n_head + self.n_effects

    def positions(self, columns: Ints) -> Ints:
        """Where in its row each column is stored. One past the last column stays one past the last."""
        return np.where(columns < self.n_head, columns, self.n_head + (columns - self.n_head) // self.n_levels)

    def stored(self, square: Floats) -> Floats:
        """From a whole matrix, which may have one more row and column, and further axes."""
        if not self.n_effects:
            return square
        rows = np.arange(len(square))[:, None]
        return square[rows, self._columns[: len(square), : self.shape[1] + len(square) - self.shape[0]]]

    def root(self, rows: Floats) -> Root:
        return NestedRoot(rows, self.n_head) if self.n_effects else StackedRoot(rows)

    @cached
    def _columns(self) -> Ints:
        """The inverse of `positions` in each row. What the head's rows get past the head is never read."""
        size = self.shape[0]
        levels = (np.arange(size + 1)[:, None] - self.n_head) % self.n_levels
        own = self.n_head + levels + self.n_levels * np.arange(self.n_effects)
        return np.hstack([np.tile(np.arange(self.n_head), (size + 1, 1)), own, np.full((size + 1, 1), size)])
