"""The time terms as the outer block. Taken period by period, their precision is a narrow band."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dtbsv
from scipy.linalg.lapack import dpbtrf, dtbtrs

from bayeval.engines.laplace.columns import Matrix
from bayeval.engines.laplace.outer import OuterBlock
from bayeval.engines.laplace.roots import Root
from bayeval.model.latent import LatentTerm, Precision, Tridiagonal
from bayeval.support import limits
from bayeval.support.arrays import Floats, Ints
from bayeval.support.caching import cached

_MOST_PRECISION_RATIO = 1e9  # past it rounding decides the density; an sd's share of the mass there is about 1e-4


def band_order(terms: Sequence[LatentTerm]) -> Ints:
    """Their effects by series and then by time; or by time first, where one term's series cut across another's."""
    series, times = map(np.concatenate, zip(*(term.effect_times() for term in terms), strict=True))
    are_alike = len({term.grouped_by for term in terms}) == 1
    return np.lexsort((times, series) if are_alike else (series, times))


class BandBlock(OuterBlock["BandRoot"]):
    """Its precision is a weighted sum of `templates`: the information, and the pattern of each of the priors' values.

    They are (templates, effects, diagonals), with the effects in `order` and each one's entries from the diagonal down.
    """

    def __init__(
        self,
        terms: Sequence[LatentTerm],
        priors: Sequence[Precision],
        information: Matrix,
        coupling: Matrix,
        score: Floats,
        *,
        is_exact: bool,
    ) -> None:
        super().__init__(coupling, score)
        self.order, self.is_exact = band_order(terms), is_exact
        self.places = np.argsort(self.order)
        entries = sparse.coo_array(information)
        parts = [(entries.row, entries.col, np.zeros(entries.nnz, dtype=np.intp), entries.data)]
        start, n_templates = 0, 1
        for term, prior in zip(terms, priors, strict=True):
            assert isinstance(prior, Tridiagonal)
            rows, columns, kinds = prior.pattern()
            parts.append((rows + start, columns + start, kinds + n_templates, np.ones(len(rows))))
            start, n_templates = start + term.size, n_templates + len(prior.values)
        rows, columns, templates, values = map(np.concatenate, zip(*parts, strict=True))
        columns = self.places[columns]
        depths = self.places[rows] - columns
        kept = (depths >= 0) & (values != 0)
        width = int(depths[kept].max()) + 1
        way_out = "Give all time terms the same series, as in rw(t | g) + ar(t | g), or use fewer."
        limits.enforce_matrix(start, width, limits.BAND_CELLS, "the time terms' precision", way_out)
        self.templates = np.zeros((n_templates, start, width))
        self.templates[templates[kept], columns[kept], depths[kept]] = values[kept]
        self._typical_information = float(self.templates[0, :, 0].mean())

    @property
    def cells(self) -> int:
        return self.templates[0].size

    def root(self, weight: Floats, priors: Sequence[Precision]) -> BandRoot:
        values = [prior.values for prior in priors if isinstance(prior, Tridiagonal)]
        bands = np.vstack([weight, *values]).T @ self.templates.reshape(len(self.templates), -1)
        root = BandRoot(bands.reshape(-1, *self.templates.shape[1:]), self.order, self.places)
        if self.is_exact:
            precisions = np.array([weight * self._typical_information, *(own[1] for own in values)])
            noise_is_lost = precisions[0] > _MOST_PRECISION_RATIO * precisions.min(axis=0)
            path_is_lost = precisions.max(axis=0) > _MOST_PRECISION_RATIO**1.4 * precisions.min(axis=0)
            root.log_determinant[noise_is_lost | path_is_lost] = np.nan
        return root

    def reductions(self, root: BandRoot) -> Floats:
        return np.stack([self._reduction(band) for band in root.bands], axis=-1)

    def reduction(self, root: BandRoot) -> Matrix:
        return self.reductions(root)[:-1, :-1, 0]

    def diagonal_reductions(self, root: BandRoot) -> Floats:
        return np.einsum("aas->as", self.reductions(root))[:-1]

    def _reduction(self, band: Floats) -> Floats:
        whitened = dtbtrs(band.T, self._columns, uplo="L")[0]
        return whitened.T @ whitened

    @cached
    def _columns(self) -> Floats:
        coupling = self.coupling.toarray() if sparse.issparse(self.coupling) else self.coupling
        return np.asfortranarray(np.hstack([coupling, self.score])[self.order])


class BandRoot(Root):
    """Of (chains, effects, diagonals) `bands`, which it overwrites. Its standard normals are in the band's order.

    Each chain has its own calls, since in one long band a chain that failed would spoil the next.
    """

    BY_CHAIN: ClassVar = ("factors", "log_determinant")

    def __init__(self, bands: Floats, order: Ints, places: Ints) -> None:
        self.order, self.places = order, places
        for band in bands:
            if dpbtrf(band.T, lower=1, overwrite_ab=1)[1]:
                band[:] = np.nan
        self.factors = np.moveaxis(bands, 0, -1)
        self.log_determinant = -np.log(bands[:, :, 0]).sum(axis=1)

    @property
    def bands(self) -> Floats:
        return np.moveaxis(self.factors, -1, 0)

    def spread(self, standard: Floats) -> Floats:
        return self._solved(standard, transposed=True)[self.places]

    def gather(self, gradient: Floats) -> Floats:
        return self._solved(gradient[self.order], transposed=False)

    def standardise(self, deviations: Floats) -> Floats:
        ordered = deviations[self.order]
        standard = self.factors[:, 0] * ordered
        for depth in range(1, self.factors.shape[1]):
            standard[:-depth] += self.factors[:-depth, depth] * ordered[depth:]
        return standard

    def _solved(self, vectors: Floats, *, transposed: bool) -> Floats:
        solved, depth = vectors.T.copy(), self.factors.shape[1] - 1
        for band, vector in zip(self.bands, solved, strict=True):
            dtbsv(depth, band.T, vector, lower=1, trans=transposed, overwrite_x=1)
        return solved.T
