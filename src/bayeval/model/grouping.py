"""Group terms such as `(x | g)`, with rstanarm's decov prior.

`theta` is the log sds, then the inverse tanh of the partial correlations, row by row of the lower triangle.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayeval.model.latent import EffectSource, LatentTerm, RepeatedBlocks, TermRows
from bayeval.support.arrays import Floats, Ints
from bayeval.support.caching import cached
from bayeval.support.randomness import KeyedNormals

if TYPE_CHECKING:
    from bayeval.model.prior_table import StatedPriors


@dataclass(frozen=True)
class Grouping(LatentTerm):
    """The `effects` that vary, with correlations, over the `levels` of some `columns`."""

    KIND = "groups"

    columns: tuple[str, ...]
    effects: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        return cls(tuple(stored["columns"]), tuple(stored["effects"]), tuple(map(tuple, stored["levels"])))

    @property
    def label(self) -> str:
        effects = [effect for effect in self.effects if effect != "Intercept"]
        return f"({' + '.join(['1' if 'Intercept' in self.effects else '0', *effects])} | {self.name})"

    @property
    def grouped_by(self) -> tuple[str, ...]:
        return self.columns

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.levels), len(self.effects)

    @property
    def effect_names(self) -> list[str]:
        return [f"b[{effect}|{self.name}:{':'.join(level)}]" for level in self.levels for effect in self.effects]

    @property
    def hyperparameter_names(self) -> list[str]:
        sds = [f"sd({effect}|{self.name})" for effect in self.effects]
        return sds + [f"cor({first},{second}|{self.name})" for first, second in combinations(self.effects, 2)]

    @property
    def n_sds(self) -> int:
        return len(self.effects)

    def reported(self, theta: Floats) -> Floats:
        if self.n_sds == 1:
            return np.exp(theta)
        root = self._correlation_root(theta)
        correlations = np.einsum("aks,bks->abs", root, root)[np.triu_indices(self.n_sds, 1)]
        return np.vstack([np.exp(theta[: self.n_sds]), np.clip(correlations, -1, 1)])

    def unconstrained(self, reported: Floats) -> Floats:
        nearly = _correlation_matrices(reported, self.n_sds) + 1e-12 * np.eye(self.n_sds)  # a correlation may be 1
        root = np.linalg.cholesky(nearly).transpose(1, 2, 0)
        beyond = [np.linalg.norm(root[row, column + 1 :], axis=0) for row, column in self._pairs]
        partials = [np.arcsinh(root[pair] / length) for pair, length in zip(self._pairs, beyond, strict=True)]
        return np.vstack([np.log(reported[: self.n_sds]), *partials])

    def log_jacobian(self, theta: Floats) -> Floats:
        return theta[: self.n_sds].sum(axis=0) + self._lkj(theta, regularization=1.0)

    def precision(self, theta: Floats) -> RepeatedBlocks:
        width, n_levels = self.n_sds, len(self.levels)
        if width == 1:
            return RepeatedBlocks(np.exp(-2 * theta)[None], n_levels, -2 * n_levels * theta[0])
        root = self._correlation_root(theta) * np.exp(theta[:width, None])
        inverse = np.zeros_like(root)
        for row in range(width):
            inverse[row, row] = 1 / root[row, row]
            inverse[row, :row] = -np.einsum("ks,kbs->bs", root[row, :row], inverse[:row, :row]) * inverse[row, row]
        log_determinant = 2 * n_levels * np.log(np.einsum("aas->as", inverse)).sum(axis=0)
        return RepeatedBlocks(np.einsum("kas,kbs->abs", inverse, inverse), n_levels, log_determinant)

    def log_prior(self, theta: Floats, priors: StatedPriors, dispersion: Floats) -> Floats:
        prior, width = priors.covariance, self.n_sds
        log_trace = np.logaddexp.reduce(2 * theta[:width], axis=0)
        log_tau = 0.5 * log_trace - np.log(prior.scale * width**0.5 * dispersion)
        density = prior.shape * log_tau - np.exp(log_tau)
        if width == 1:
            return density
        shares = prior.concentration * (2 * theta[:width].sum(axis=0) - width * log_trace)
        return density + shares + self._lkj(theta, prior.regularization)

    def draw_prior(self, rng: np.random.Generator, priors: StatedPriors, dispersion: Floats) -> tuple[Floats, Floats]:
        prior, width, size = priors.covariance, self.n_sds, len(dispersion)
        typical_sd = rng.gamma(prior.shape, size=size) * prior.scale * dispersion
        sds = typical_sd * np.sqrt(width * rng.dirichlet(np.full(width, prior.concentration), size).T)
        partials = [2 * rng.beta(shape, shape, size) - 1 for shape in self._beta_shapes(prior.regularization)]
        with np.errstate(divide="ignore"):  # a vague prior can give an sd of 0 or a correlation of 1
            theta = np.vstack([np.log(sds), *np.arctanh(partials)])
        root = self._correlation_root(theta) * sds[:, None]
        effects = np.einsum("abs,bjs->ajs", root, rng.standard_normal((width, len(self.levels), size)))
        return theta, effects.reshape(-1, size)

    def prior_texts(self, priors: StatedPriors) -> dict[str, str]:
        return {f"covariance({','.join(self.effects)}|{self.name})": repr(priors.covariance)}

    def starting_theta(self, rows: TermRows) -> Floats:
        """Each effect moves the linear predictor by about 1."""
        theta = np.zeros(len(self.hyperparameter_names))
        theta[: self.n_sds] = -0.5 * np.log(np.maximum(np.mean(rows.z**2, axis=0), 1e-12))
        return theta

    def other_starts(self, rows: TermRows) -> list[Floats]:
        """With a slope on an uncentred predictor, lines that fan out from its mean need a correlation near -1."""
        products = rows.z.T @ rows.z / len(rows.z)
        sizes = np.sqrt(np.diag(products)) + 1e-12
        overlaps = products / np.outer(sizes, sizes)
        if np.abs(np.tril(overlaps, -1)).max() < 0.7:
            return []
        covariance = np.linalg.inv(overlaps + 1e-10 * np.eye(self.n_sds))
        sds = np.sqrt(np.diag(covariance))
        correlations = (covariance / np.outer(sds, sds))[np.triu_indices(self.n_sds, 1)]
        return [self.unconstrained(np.r_[size * sds / sizes, correlations][:, None])[:, 0] for size in (1.0, 0.25)]

    def effect_source(self, known: Floats, reported: Floats, rows: TermRows, normals: KeyedNormals) -> EffectSource:
        return _GroupEffects(self, known, reported, rows.unseen, normals)

    @property
    def _pairs(self) -> list[tuple[int, int]]:
        return [(row, column) for row in range(self.n_sds) for column in range(row)]

    def _beta_shapes(self, regularization: float) -> Floats:
        """Under LKJ the partial correlations are independent betas (Lewandowski, Kurowicka and Joe, 2009)."""
        return np.array([regularization + (self.n_sds - 2 - column) / 2 for _, column in self._pairs])

    def _lkj(self, theta: Floats, regularization: float) -> Floats:
        return -2 * self._beta_shapes(regularization) @ np.log(np.cosh(theta[self.n_sds :]))

    def _correlation_root(self, theta: Floats) -> Floats:
        """The Cholesky factor of the correlations, as (effects, effects, draws)."""
        root = np.zeros((self.n_sds, self.n_sds, theta.shape[1]))
        remaining = np.ones((self.n_sds, theta.shape[1]))
        for (row, column), partial in zip(self._pairs, theta[self.n_sds :], strict=True):
            root[row, column] = np.tanh(partial) * remaining[row]
            remaining[row] /= np.cosh(partial)
        np.einsum("aas->as", root)[:] = remaining
        return root


def _correlation_matrices(reported: Floats, width: int) -> Floats:
    """(draws, effects, effects)."""
    matrices = np.tile(np.eye(width), (reported.shape[1], 1, 1))
    rows, columns = np.triu_indices(width, 1)
    matrices[:, rows, columns] = matrices[:, columns, rows] = reported[width:].T
    return matrices


@dataclass
class _GroupEffects(EffectSource):
    term: Grouping
    known: Floats
    reported: Floats
    unseen: tuple[tuple[str, ...], ...]
    normals: KeyedNormals

    @cached
    def spread(self) -> Floats:
        """(draws, effects, effects) matrices that turn standard normals into the effects of a new group."""
        width = self.term.n_sds
        variances, axes = np.linalg.eigh(_correlation_matrices(self.reported, width))  # safe at a correlation of 1
        return self.reported[:width].T[:, :, None] * axes * np.sqrt(np.maximum(variances, 0))[:, None, :]

    def __call__(self, codes: Ints) -> Floats:
        term, n_known = self.term, len(self.known)
        effects = self.known[np.minimum(codes, n_known - 1)]
        for code in np.unique(codes[codes >= n_known]):
            number = int(code) - n_known
            key = (term.columns, term.effects, self.unseen[number] if self.unseen else number)
            effects[codes == code] = np.einsum("sab,bs->as", self.spread, self.normals.draw(key, term.n_sds))
        return effects
