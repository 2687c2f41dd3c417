"""The outer block: the many effects that are cheap to eliminate, since each is tied to few of the others.

What they take from the precision of the rest, the inner block, is the `reduction`: with the coupling C, its score h as
a last column, and its own precision P, that is [C h]' P^-1 [C h].
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
from scipy import sparse

from bayeval.engines.laplace.columns import Matrix
from bayeval.engines.laplace.layout import Layout
from bayeval.engines.laplace.roots import BlockRoot, Root
from bayeval.model.latent import Precision, RepeatedBlocks
from bayeval.support.arrays import Floats, Ints
from bayeval.support.caching import cached

_MOST_PRODUCT_CELLS = 20_000_000
_MOST_DENSE_CELLS = 200_000


OwnRoot = TypeVar("OwnRoot", bound=Root)


class OuterBlock(ABC, Generic[OwnRoot]):
    can_reduce_many = True  # whether `reductions` needs only modest memory
    solved_cells = 0  # of the columns that it solves for, for each chain

    def __init__(self, coupling: Matrix, score: Floats) -> None:
        self.coupling, self.coupling_transposed, self.score = coupling, coupling.T, score

    @property
    @abstractmethod
    def cells(self) -> int:
        """In one chain's root."""

    @abstractmethod
    def root(self, weight: Floats, priors: Sequence[Precision]) -> OwnRoot:
        """Of P: `weight` times the information, plus the precision of each term's prior."""

    @abstractmethod
    def reductions(self, root: OwnRoot) -> Floats:
        """As the inner block's `Layout` stores them, with the score as one more row and column, and chains last."""

    @abstractmethod
    def reduction(self, root: OwnRoot) -> Matrix:
        """Without the score, for a single chain. It may be sparse if the coupling is."""

    @abstractmethod
    def diagonal_reductions(self, root: OwnRoot) -> Floats:
        """(inner, chains)."""


class LevelBlock(OuterBlock[BlockRoot]):
    """One term whose levels are independent given everything else."""

    def __init__(self, blocks: Floats, coupling: Matrix, score: Floats, layout: Layout, *, has_repeats: bool) -> None:
        """`blocks` is each level's information, as (effects, effects, levels). Equal ones are factored once."""
        super().__init__(coupling, score)
        self.blocks, self.layout = blocks, layout
        self.width, _, self.n_levels = blocks.shape
        self.distinct, self.kinds = blocks, None
        self.counts = np.ones(self.n_levels)
        if has_repeats:
            rows = np.ascontiguousarray(blocks.reshape(-1, self.n_levels).T)
            as_bytes = rows.view(f"V{rows.strides[0]}")[:, 0]
            _, first, self.kinds, counts = np.unique(
                as_bytes, return_index=True, return_inverse=True, return_counts=True
            )
            self.distinct, self.counts = blocks[:, :, first], counts.astype(float)
        self.can_reduce_many = self._product_cells() <= _MOST_PRODUCT_CELLS

    @property
    def cells(self) -> int:
        return self.distinct.size

    def root(self, weight: Floats, priors: Sequence[Precision]) -> BlockRoot:
        (prior,) = priors
        assert isinstance(prior, RepeatedBlocks)
        return BlockRoot(self.distinct[..., None] * weight + prior.block[:, :, None], self.kinds, self.counts)

    def _product_cells(self) -> int:
        n_columns = self.coupling.shape[1] + 1
        cells = self.distinct.size * n_columns**2
        if sparse.issparse(self.coupling):
            by_level = np.diff(self.coupling.indptr).reshape(self.width, -1).sum(axis=0) + self.width
            cells = min(cells, int(by_level @ by_level))
        return cells

    def reductions(self, root: BlockRoot) -> Floats:
        size, covariances = self.coupling.shape[1] + 1, root.covariances()
        return (self._products @ covariances.reshape(self.distinct.size, -1)).reshape(
            size, self.layout.shape[1] + 1, -1
        )

    def reduction(self, root: BlockRoot) -> Matrix:
        if not sparse.issparse(self.coupling):
            whitened = root.gather(self.coupling)
            return whitened.T @ whitened
        rows, columns, values = root.entries()
        whitened = sparse.csr_array((values[:, 0], (rows, columns))) @ self.coupling
        return whitened.T @ whitened

    def diagonal_reductions(self, root: BlockRoot) -> Floats:
        return self._squares @ root.by_level(root.covariances()).reshape(self.blocks.size, -1)

    @cached
    def _squares(self) -> Matrix:
        by_effect = [
            self.coupling[effect * self.n_levels : (effect + 1) * self.n_levels] for effect in range(self.width)
        ]
        stack = sparse.vstack if sparse.issparse(self.coupling) else np.vstack
        return stack([first * second for first in by_effect for second in by_effect]).T

    @cached
    def _products(self) -> Matrix:
        """Each kind of level's outer products of [C h], so that the reductions of all chains are one product."""
        width, size, n_kinds = self.width, self.coupling.shape[1] + 1, len(self.counts)
        if not sparse.issparse(self.coupling) and self.blocks.size * size**2 <= _MOST_DENSE_CELLS:
            rows = np.hstack([self.coupling, self.score]).reshape(width, self.n_levels, size)
            products = np.einsum("ajk,bjl->jklab", rows, rows)
            if self.kinds is not None:
                products = np.add.reduceat(products[np.argsort(self.kinds)], _starts(self.counts))
            return self.layout.stored(np.moveaxis(products, 0, -1)).reshape(-1, self.distinct.size)
        entries = sparse.hstack([sparse.coo_array(self.coupling), sparse.coo_array(self.score)], format="coo")
        effect, level = np.divmod(entries.row.astype(np.intp), self.n_levels)
        kind = level if self.kinds is None else self.kinds[level]
        column = effect * size + entries.col
        used, compact = np.unique(kind * width * size + column, return_inverse=True)
        by_kind = sparse.csr_array((entries.data, (compact, level)), (len(used), self.n_levels))
        summed = (by_kind @ sparse.csr_array((entries.data, (level, column)), (self.n_levels, width * size))).tocoo()
        kind, first_effect, first = np.unravel_index(used[summed.row], (n_kinds, width, size))
        second_effect, second = np.divmod(summed.col, size)
        n_stored = self.layout.shape[1] + 1
        places = (
            first * n_stored + self.layout.positions(second),
            (first_effect * width + second_effect) * n_kinds + kind,
        )
        return dense_if_quicker(sparse.csr_array((summed.data, places), (size * n_stored, self.distinct.size)))


def _starts(counts: Floats) -> Ints:
    return (np.cumsum(counts) - counts).astype(np.intp)


def dense_if_quicker(matrix: Matrix) -> Matrix:
    cells = matrix.shape[0] * matrix.shape[1]
    return matrix.toarray() if cells < 8 * matrix.nnz + 5000 else matrix
