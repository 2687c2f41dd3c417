"""Square roots of covariance matrices, got from precision matrices. Vectors are (size, chains).

With P = L L' and W the inverse of L, `spread` is W' z, which has covariance P^-1 if z is standard normal; `gather` is
its transpose W g, which carries a gradient back to z; and `standardise` undoes `spread`. A matrix that is not positive
definite gives NaN.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from bayeval.engines.laplace.columns import Matrix
from bayeval.support.arrays import Floats, Ints

_LARGEST_WITHOUT_LAPACK = 14


def inverse_cholesky(matrices: Floats) -> Floats:
    """W for each of the (size, size, ...) `matrices`."""
    size = len(matrices)
    if size > _LARGEST_WITHOUT_LAPACK:
        stack = np.moveaxis(matrices.reshape(size, size, -1), -1, 0)
        return np.moveaxis(np.array([_by_lapack(matrix) for matrix in stack]), 0, -1).reshape(matrices.shape)
    if size == 1:
        return 1 / np.sqrt(matrices)
    # Gaussian elimination on all the matrices at once, since each alone is too small to pay for a call.
    rest, inverse = matrices.copy(), np.zeros_like(matrices)
    for row in range(size):
        inverse[row, row] = pivot = 1 / np.sqrt(rest[row, row])
        inverse[row, :row] *= pivot
        column = rest[row + 1 :, row] * pivot
        rest[row + 1 :, row + 1 :] -= column[:, None] * column
        inverse[row + 1 :, : row + 1] -= column[:, None] * inverse[row, : row + 1]
    return inverse


def _by_lapack(matrix: Floats) -> Floats:
    from scipy.linalg.lapack import dpotrf, dtrtri

    factor, failed = dpotrf(matrix, lower=True)
    return np.full(matrix.shape, np.nan) if failed else dtrtri(factor, lower=True, overwrite_c=True)[0]


class Root(ABC):
    BY_CHAIN: ClassVar[tuple[str, ...]] = ()
    log_determinant: Floats  # of W

    @abstractmethod
    def spread(self, standard: Floats) -> Floats: ...

    @abstractmethod
    def gather(self, gradient: Floats) -> Floats: ...

    @abstractmethod
    def standardise(self, deviations: Floats) -> Floats: ...

    def solve(self, gradient: Floats) -> Floats:
        return self.spread(self.gather(gradient))


class StackedRoot(Root):
    """Of a (size, size, chains) stack: a matrix for each chain."""

    BY_CHAIN = ("precision", "inverse", "log_determinant")

    def __init__(self, precision: Floats) -> None:
        self.precision, self.inverse = precision, inverse_cholesky(precision)
        self.log_determinant = np.log(np.einsum("aas->as", self.inverse)).sum(axis=0)

    def spread(self, standard: Floats) -> Floats:
        return np.einsum("bas,bs->as", self.inverse, standard)

    def gather(self, gradient: Floats) -> Floats:
        return np.einsum("abs,bs->as", self.inverse, gradient)

    def standardise(self, deviations: Floats) -> Floats:
        return self.gather(np.einsum("abs,bs->as", self.precision, deviations))


class BlockRoot(Root):
    """Of (effects, effects, kinds, chains) precision matrices, where `kinds` says which each level has."""

    BY_CHAIN: ClassVar = ("precision", "inverse", "log_determinant")

    def __init__(self, precision: Floats, kinds: Ints | None, counts: Floats) -> None:
        self.precision, self.kinds = precision, kinds
        self.inverse = inverse_cholesky(precision)
        self.log_determinant = counts @ np.log(np.einsum("aajs->ajs", self.inverse).prod(axis=0))

    def by_level(self, by_kind: Floats) -> Floats:
        return by_kind if self.kinds is None else by_kind.take(self.kinds, axis=2)

    def covariances(self) -> Floats:
        return np.einsum("kajs,kbjs->abjs", self.inverse, self.inverse)

    def entries(self) -> tuple[Ints, Ints, Floats]:
        """The rows, columns and values of W."""
        inverse = self.by_level(self.inverse)
        first, second, level = np.indices(inverse.shape[:3]).reshape(3, -1)
        n_levels = inverse.shape[2]
        return first * n_levels + level, second * n_levels + level, inverse.reshape(len(level), -1)

    def spread(self, standard: Floats) -> Floats:
        return self._apply("bajs,bjs->ajs", self.inverse, standard)

    def gather(self, gradient: Floats) -> Floats:
        return self._apply("abjs,bjs->ajs", self.inverse, gradient)

    def standardise(self, deviations: Floats) -> Floats:
        return self.gather(self._apply("abjs,bjs->ajs", self.precision, deviations))

    def _apply(self, subscripts: str, by_kind: Floats, vectors: Floats) -> Floats:
        matrices = self.by_level(by_kind)
        if len(matrices) == 1:
            return matrices[0, 0] * vectors
        return np.einsum(subscripts, matrices, vectors.reshape(*matrices.shape[1:3], -1)).reshape(len(vectors), -1)


class NestedRoot(Root):
    """A dense head, and a tail of levels that are independent given it, from a `Layout`'s rows."""

    BY_CHAIN = ("head", "tail", "coupling", "log_determinant")

    def __init__(self, rows: Floats, n_head: int) -> None:
        width, n_chains = rows.shape[1] - n_head, rows.shape[2]
        blocks = rows[n_head:, n_head:].reshape(width, -1, width, n_chains).swapaxes(1, 2)
        self.tail = BlockRoot(blocks, None, np.ones(blocks.shape[2]))
        coupling = rows[n_head:, :n_head].reshape(*blocks.shape[::2], n_head, n_chains)
        self.coupling = np.einsum("abjs,bjhs->ajhs", self.tail.inverse, coupling).reshape(-1, n_head, n_chains)
        self.head = StackedRoot(rows[:n_head, :n_head] - np.einsum("ths,tks->hks", self.coupling, self.coupling))
        self.log_determinant = self.head.log_determinant + self.tail.log_determinant

    def spread(self, standard: Floats) -> Floats:
        head, tail = self._parts(standard)
        head = self.head.spread(head)
        return np.concatenate([head, self.tail.spread(tail - np.einsum("ths,hs->ts", self.coupling, head))])

    def gather(self, gradient: Floats) -> Floats:
        head, tail = self._parts(gradient)
        tail = self.tail.gather(tail)
        return np.concatenate([self.head.gather(head - np.einsum("ths,ts->hs", self.coupling, tail)), tail])

    def standardise(self, deviations: Floats) -> Floats:
        head, tail = self._parts(deviations)
        tail = self.tail.standardise(tail) + np.einsum("ths,hs->ts", self.coupling, head)
        return np.concatenate([self.head.standardise(head), tail])

    def _parts(self, vectors: Floats) -> tuple[Floats, Floats]:
        return vectors[: self.coupling.shape[1]], vectors[self.coupling.shape[1] :]


class DenseRoot(Root):
    """Of one matrix that all chains share."""

    def __init__(self, precision: Floats) -> None:
        self.precision, self.inverse = precision, inverse_cholesky(precision)
        self.log_determinant = np.log(np.diag(self.inverse)).sum(keepdims=True)

    def spread(self, standard: Floats) -> Floats:
        return self.inverse.T @ standard

    def gather(self, gradient: Floats) -> Floats:
        return self.inverse @ gradient

    def standardise(self, deviations: Floats) -> Floats:
        return self.gather(self.precision @ deviations)


class SparseRoot(Root):
    """Of one sparse matrix whose last block is nearly diagonal, so that eliminating from the end keeps it sparse."""

    def __init__(self, precision: Matrix) -> None:
        from scipy.sparse import csr_array
        from scipy.sparse.linalg import splu

        self.precision = precision
        backwards = precision.tocsr()[::-1][:, ::-1].tocsc()
        self._factors = splu(backwards, permc_spec="NATURAL", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
        pivots = self._factors.U.diagonal()
        order = self._factors.perm_c[::-1]
        self._lower = (csr_array(self._factors.L) * np.sqrt(pivots)).tocsr()[order]
        self.log_determinant = -0.5 * np.log(pivots).sum(keepdims=True)

    def solve(self, gradient: Floats) -> Floats:
        return self._factors.solve(gradient[::-1])[::-1]

    def spread(self, standard: Floats) -> Floats:
        return self.solve(self._lower @ standard)

    def gather(self, gradient: Floats) -> Floats:
        return self._lower.T @ self.solve(gradient)

    def standardise(self, deviations: Floats) -> Floats:
        return self._lower.T @ deviations


def shared_root(precision: Matrix) -> DenseRoot | SparseRoot:
    return DenseRoot(precision) if isinstance(precision, np.ndarray) else SparseRoot(precision)


class RescaledRoot(Root):
    """One shared root, with each variable's spread multiplied by a factor of each chain's own."""

    BY_CHAIN = ("factors", "log_determinant")

    def __init__(self, shared: Root, factors: Floats) -> None:
        self.shared, self.factors = shared, factors
        self.log_determinant = shared.log_determinant + np.log(factors).sum(axis=0)

    def spread(self, standard: Floats) -> Floats:
        return self.factors * self.shared.spread(standard)

    def gather(self, gradient: Floats) -> Floats:
        return self.shared.gather(self.factors * gradient)

    def standardise(self, deviations: Floats) -> Floats:
        return self.shared.standardise(deviations / self.factors)


class JoinedRoot(Root):
    """A head, and a tail given the head, whose mean falls by `drift` times the head, rescaled like its variance."""

    BY_CHAIN = ("head", "tail", "log_determinant")

    def __init__(self, head: Root, tail: RescaledRoot, drift: Floats) -> None:
        self.head, self.tail, self.drift = head, tail, drift
        self.log_determinant = head.log_determinant + tail.log_determinant

    def spread(self, standard: Floats) -> Floats:
        size = self.drift.shape[1]
        head = self.head.spread(standard[:size])
        return np.concatenate([head, self.tail.spread(standard[size:]) - self._share * (self.drift @ head)])

    def gather(self, gradient: Floats) -> Floats:
        head, tail = np.split(gradient, [self.drift.shape[1]])
        return np.concatenate([self.head.gather(head - self.drift.T @ (self._share * tail)), self.tail.gather(tail)])

    def standardise(self, deviations: Floats) -> Floats:
        head, tail = np.split(deviations, [self.drift.shape[1]])
        return np.concatenate(
            [self.head.standardise(head), self.tail.standardise(tail + self._share * (self.drift @ head))]
        )

    @property
    def _share(self) -> Floats:
        return np.minimum(self.tail.factors, 1.0) ** 2
