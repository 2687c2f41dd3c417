"""Integrating out a Gaussian's paths, or drawing them, for thousands of `theta` at once.

LAPACK factors one band at a time, and spends most of it between columns. Here the band's L D L' is worked out effect by
effect, each step on all `theta` and series together, and a stretch at a time so that it stays in the cache.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from bayeval.engines.laplace.band import BandBlock, prior_values
from bayeval.model.latent import Precision
from bayeval.support.arrays import Floats

_FEWEST_EFFECTS = 150
_WIDEST_BAND = 24
_STRETCH = 12  # so few pivots can also be multiplied without overflow
_STEP_CELLS = 2**14
_FEWEST_POINTS, _MOST_POINTS = 32, 2048
_MOST_STORED_CELLS = 2**22  # small enough that the allocator reuses the memory


class Sweep:
    """Arrays are (effects of a series, series, chains). `inner` is the inner block, from the origin."""

    def __init__(self, block: BandBlock) -> None:
        self.block, self.n_series = block, block.n_series
        n_templates, _, self.width = block.templates.shape
        self.length = len(block.order) // self.n_series
        self._order = block.order.reshape(self.n_series, self.length).T.ravel()
        templates = block.templates.reshape(n_templates, -1, self.length, self.width).transpose(2, 3, 1, 0)
        self._n_bands = templates.shape[2]
        self._templates = np.concatenate([templates, np.zeros((self.width - 1, *templates.shape[1:]))])
        columns = block.with_score[self._order]
        padding = sparse.csr_array(((self.width - 1) * self.n_series, columns.shape[1]))
        self._columns = (
            sparse.vstack([columns, padding], format="csr")
            if sparse.issparse(columns)
            else np.vstack([columns, padding.toarray()])
        )

    @classmethod
    def if_quicker(cls, block: object) -> Sweep | None:
        if not isinstance(block, BandBlock):
            return None
        return cls(block) if len(block.order) >= _FEWEST_EFFECTS and block.templates.shape[2] <= _WIDEST_BAND else None

    @property
    def points_at_once(self) -> int:
        return max(min(_STEP_CELLS // self.n_series, _MOST_POINTS), _FEWEST_POINTS)

    @property
    def draws_at_once(self) -> int:
        stored = max(len(self._order), self.length * self.width * self._n_bands // 2)
        return max(min(self.points_at_once, _MOST_STORED_CELLS // stored), _FEWEST_POINTS)

    def log_integral(self, weight: Floats, priors: Sequence[Precision], inner: Floats) -> Floats:
        """Of the exponential of the paths' quadratic, up to a constant. It is NaN where rounding would decide."""
        total = np.where(self.block.is_lost(weight, priors), np.nan, 0.0)
        for _, band, solved in self._eliminated(weight, priors, inner):
            total += np.einsum("esc,esc->c", solved, solved / band[:, 0])
            total -= np.log(band[:, 0].prod(axis=0)).sum(axis=0) * (self.n_series // self._n_bands)
        return total / 2

    def draw(
        self, weight: Floats, priors: Sequence[Precision], inner: Floats, rng: np.random.Generator, out: Floats
    ) -> None:
        """Into the (effects, chains) `out`."""
        stretches = []
        for start, band, solved in self._eliminated(weight, priors, inner):
            paths: Floats = rng.standard_normal(solved.shape)
            paths *= np.sqrt(band[:, 0])
            paths += solved
            paths /= band[:, 0]
            rows = self._order[start * self.n_series : (start + len(paths)) * self.n_series]
            out[rows] = paths.reshape(len(rows), -1)
            stretches.append((rows, band[:, 1:] / band[:, :1]))
        later = deque([np.zeros_like(paths[0])] * (self.width - 1), maxlen=self.width - 1)
        for rows, below in reversed(stretches):
            paths = out[rows].reshape(len(below), self.n_series, -1)
            for effect, multipliers in zip(paths[::-1], below[::-1], strict=True):
                for multiplier, other in zip(multipliers, later, strict=True):
                    effect -= multiplier * other
                later.appendleft(effect)
            out[rows] = paths.reshape(len(rows), -1)

    def _eliminated(
        self, weight: Floats, priors: Sequence[Precision], inner: Floats
    ) -> Iterator[tuple[int, Floats, Floats]]:
        """For each stretch: its start, the band of L D, and the score with L solved for."""
        values, coefficients = np.vstack([weight, prior_values(priors)]), np.vstack([-weight * inner, weight])
        width, n_chains = self.width, len(weight)
        unfinished: tuple[Floats, Floats] | None = None
        for start in range(0, self.length, _STRETCH):
            size = min(_STRETCH, self.length - start)
            stop = start + size + width - 1
            band = self._templates[start:stop].reshape(-1, len(values)) @ values
            score = self._columns[start * self.n_series : stop * self.n_series] @ coefficients
            entries, scores = list(band.reshape(-1, self._n_bands, n_chains)), score.reshape(stop - start, -1, n_chains)
            band = band.reshape(stop - start, width, -1, n_chains)
            if unfinished is not None:
                band[: width - 1], scores[: width - 1] = unfinished
            _eliminate(entries, list(scores), width)
            unfinished = band[size:], scores[size:]
            yield start, band[:size], scores[:size]


def _eliminate(entries: list[Floats], scores: list[Floats], width: int) -> None:
    """In place, all effects but the last `width` - 1. Entry by entry, since broadcasting costs more than a call."""
    for effect in range(len(scores) - width + 1):
        first = effect * width
        for depth in range(1, width):
            multiplier = entries[first + depth] / entries[first]
            scores[effect + depth] -= multiplier * scores[effect]
            for entry in range(first + depth, first + width):
                entries[entry + depth * (width - 1)] -= multiplier * entries[entry]
