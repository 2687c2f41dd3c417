"""The time terms as the outer block. Taken period by period, their precision is a narrow band."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpbtrf, dtbtrs

from bayeval.engines.laplace.columns import Matrix
from bayeval.engines.laplace.outer import OuterBlock
from bayeval.engines.laplace.roots import Root
from bayeval.model.latent import LatentTerm, Precision, Tridiagonal
from bayeval.support import limits
from bayeval.support.arrays import Bools, Floats, Ints, column_dots

_MOST_SERIES_TOGETHER = 50
_MOST_PRECISION_RATIO = 1e9  # past it rounding decides the density; an sd's share of the mass there is about 1e-4


def band_order(terms: Sequence[LatentTerm]) -> tuple[Ints, int]:
    """Their effects by series and then by time, and the number of series.

    Where one term's series cut across another's, all are one series, taken by time first.
    """
    series, times = map(np.concatenate, zip(*(term.effect_times() for term in terms), strict=True))
    if len({term.grouped_by for term in terms}) > 1:
        return np.lexsort((series, times)), 1
    return np.lexsort((times, series)), int(series.max()) + 1


def band_templates(terms: Sequence[LatentTerm], information: Matrix, places: Ints) -> Floats:
    """The information, then the pattern of each of the priors' values, as (templates, effects, diagonals).

    Effects are at their `places`, each with its entries from the diagonal down.
    """
    entries = sparse.coo_array(information)
    parts = [(entries.row, entries.col, np.zeros(entries.nnz, dtype=np.intp), entries.data)]
    start, n_templates = 0, 1
    for term in terms:
        prior = term.precision(np.zeros((len(term.hyperparameter_names), 1)))
        assert isinstance(prior, Tridiagonal)
        rows, columns, kinds = prior.pattern()
        parts.append((rows + start, columns + start, kinds + n_templates, np.ones(len(rows))))
        start, n_templates = start + term.size, n_templates + len(prior.values)
    rows, columns, templates, values = map(np.concatenate, zip(*parts, strict=True))
    columns = places[columns]
    depths = places[rows] - columns
    kept = (depths >= 0) & (values != 0)
    width = int(depths[kept].max()) + 1
    way_out = "Give all time terms the same series, as in rw(t | g) + ar(t | g), or use fewer."
    limits.enforce_matrix(start, width, limits.BAND_CELLS, "the time terms' precision", way_out)
    bands = np.zeros((n_templates, start, width))
    bands[templates[kept], columns[kept], depths[kept]] = values[kept]
    return bands


def prior_values(priors: Sequence[Precision]) -> Floats:
    """What multiplies each template but the first, as (templates, chains)."""
    return np.vstack([prior.values for prior in priors if isinstance(prior, Tridiagonal)])


class BandBlock(OuterBlock["BandRoot"]):
    """Its precision is a weighted sum of `templates`."""

    def __init__(
        self,
        terms: Sequence[LatentTerm],
        information: Matrix,
        coupling: Matrix,
        score: Floats,
        *,
        is_exact: bool,
    ) -> None:
        super().__init__(coupling, score)
        (self.order, self.n_series), self.is_exact = band_order(terms), is_exact
        self.places = np.argsort(self.order)
        self.templates = band_templates(terms, information, self.places)
        n_templates, _, width = self.templates.shape
        self._typical_information = float(self.templates[0, :, 0].mean())

        by_series = self.templates.reshape(n_templates, self.n_series, -1, width)
        share_a_band = bool((by_series == by_series[:, :1]).all())
        if share_a_band:
            self.templates = by_series[:, 0].copy()
        self._columns = _DistinctColumns(self.with_score[self.order], self.n_series, share_a_band=share_a_band)
        self.solved_cells = sum(own.size for _, own in self._columns.stretches)

    @property
    def with_score(self) -> Matrix:
        if sparse.issparse(self.coupling):
            return sparse.hstack([self.coupling, sparse.csr_array(self.score)], format="csr")
        return np.hstack([self.coupling, self.score])

    @property
    def cells(self) -> int:
        return max(self.templates[0].size, len(self.order))

    def root(self, weight: Floats, priors: Sequence[Precision]) -> BandRoot:
        bands = np.vstack([weight, prior_values(priors)]).T @ self.templates.reshape(len(self.templates), -1)
        root = BandRoot(bands.reshape(-1, *self.templates.shape[1:]), self.order, self.places)
        if self.is_exact:
            root.log_determinant[self.is_lost(weight, priors)] = np.nan
        return root

    def is_lost(self, weight: Floats, priors: Sequence[Precision]) -> Bools:
        return _is_lost(weight * self._typical_information, priors)

    def reductions(self, root: BandRoot) -> Floats:
        size = self.coupling.shape[1] + 1
        reductions = np.empty((size * size, len(root.log_determinant)))
        for chain, band in enumerate(root.bands):
            whitened = (dtbtrs(band[stretch].T, columns, uplo="L")[0] for stretch, columns in self._columns.stretches)
            reductions[:, chain] = self._columns.sums @ np.concatenate([(own.T @ own).ravel() for own in whitened])
        return reductions.reshape(size, size, -1)

    def reduction(self, root: BandRoot) -> Matrix:
        return self.reductions(root)[:-1, :-1, 0]

    def diagonal_reductions(self, root: BandRoot) -> Floats:
        return np.einsum("aas->as", self.reductions(root))[:-1]


class WeightedRows:
    """The paths' precision where each chain has its own weight for each row. `columns` are the rows' in the paths."""

    def __init__(self, terms: Sequence[LatentTerm], columns: Matrix) -> None:
        self.order, self.columns_transposed = band_order(terms)[0], columns.T
        self.places = np.argsort(self.order)
        self.templates = band_templates(terms, columns.T @ columns, self.places)[1:]
        _, size, width = self.templates.shape
        ordered = columns.T.tocsr()[self.order]
        padded = sparse.vstack([ordered, sparse.csr_array((width, columns.shape[0]))], format="csr")
        by_depth = sparse.vstack([ordered * padded[depth : depth + size] for depth in range(width)], format="csr")
        self._products = by_depth[np.arange(size * width).reshape(width, size).T.ravel()]

    def fitted(self, weights: Floats, errors: Floats, priors: Sequence[Precision]) -> tuple[BandRoot, Floats, Floats]:
        """Their root, their whitened mean, and the weighted squares of the `errors` that they leave, with their own."""
        values = prior_values(priors)
        bands = values.T @ self.templates.reshape(len(values), -1)
        bands += (self._products @ weights).T
        root = BandRoot(bands.reshape(-1, *self.templates.shape[1:]), self.order, self.places)
        root.log_determinant[_is_lost(weights.mean(axis=0), priors)] = np.nan
        weighted = weights * errors
        whitened = root.gather(self.columns_transposed @ weighted)
        return root, whitened, column_dots(weighted, errors) - column_dots(whitened, whitened)


def _is_lost(information: Floats, priors: Sequence[Precision]) -> Bools:
    """Whether rounding would decide the marginal density, since the noise or a path is next to nothing."""
    precisions = np.array([information, *(prior.values[1] for prior in priors if isinstance(prior, Tridiagonal))])
    ratios = precisions / precisions.min(axis=0)
    return (ratios[0] > _MOST_PRECISION_RATIO) | (ratios.max(axis=0) > _MOST_PRECISION_RATIO**1.4)


class _DistinctColumns:
    """[C h] cut by series, less the columns that are 0 there or that repeat another under the same band."""

    def __init__(self, columns: Matrix, n_series: int, *, share_a_band: bool) -> None:
        length, size = columns.shape[0] // n_series, columns.shape[1]
        together = _MOST_SERIES_TOGETHER if share_a_band else 1
        self.stretches: list[tuple[slice, Floats]] = []  # of the band, with their columns
        targets, sources, n_products = [], [], 0
        for first in range(0, n_series, together):
            positions: dict[bytes, int] = {}
            found = []
            for series in range(first, min(first + together, n_series)):
                own = columns[series * length : (series + 1) * length]
                own = own.toarray() if sparse.issparse(own) else own
                used = np.flatnonzero(own.any(axis=0) | (np.arange(size) == size - 1))
                found.append(
                    (used, np.array([positions.setdefault(own[:, at].tobytes(), len(positions)) for at in used]))
                )
            for used, distinct in found:
                targets.append((used[:, None] * size + used).ravel())
                sources.append((n_products + distinct[:, None] * len(positions) + distinct).ravel())
            start = 0 if share_a_band else first * length
            values = np.frombuffer(b"".join(positions)).reshape(-1, length).T
            self.stretches.append((slice(start, start + length), values))
            n_products += len(positions) ** 2
        places = np.concatenate(targets), np.concatenate(sources)
        self.sums = sparse.csr_array((np.ones(len(places[0])), places), (size**2, n_products))  # of their products


class BandRoot(Root):
    """Of (chains, effects, diagonals) `bands`, which it overwrites. Its standard normals are in the band's order.

    A band that is shorter than `order` is that of each series. Each chain has its own calls, since in one long band a
    chain that failed would spoil the next.
    """

    BY_CHAIN: ClassVar = ("factors", "log_determinant")

    def __init__(self, bands: Floats, order: Ints, places: Ints) -> None:
        self.order, self.places = order, places
        for band in bands:
            if dpbtrf(band.T, lower=1, overwrite_ab=1)[1]:
                band[:] = np.nan
        self.factors = np.moveaxis(bands, 0, -1)
        self.log_determinant = -np.log(bands[:, :, 0]).sum(axis=1) * (len(order) // bands.shape[1])

    @property
    def bands(self) -> Floats:
        return np.moveaxis(self.factors, -1, 0)

    def spread(self, standard: Floats) -> Floats:
        return self._solved(standard.T.copy(), "T").take(self.places, axis=1).T

    def gather(self, gradient: Floats) -> Floats:
        return self._solved(gradient.T.take(self.order, axis=1), "N").T

    def standardise(self, deviations: Floats) -> Floats:
        ordered = deviations[self.order].reshape(-1, len(self.factors), deviations.shape[1])
        standard = self.factors[:, 0] * ordered
        for depth in range(1, self.factors.shape[1]):
            standard[:, :-depth] += self.factors[:-depth, depth] * ordered[:, depth:]
        return standard.reshape(deviations.shape)

    def _solved(self, vectors: Floats, transpose: str) -> Floats:
        """In place, for (chains, effects)."""
        for band, vector in zip(self.bands, vectors, strict=True):
            dtbtrs(band.T, vector.reshape(-1, len(band)).T, uplo="L", trans=transpose, overwrite_b=1)
        return vectors
