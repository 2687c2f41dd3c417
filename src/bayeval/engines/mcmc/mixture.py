"""A mixture of Student-t distributions, as a proposal that can be fitted to a posterior. Points are (size, count).

A share of it always has 3 degrees of freedom, with tails heavier than the posterior's, so that weights are bounded.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from bayeval.support.arrays import Floats, Ints, column_dots
from bayeval.support.caching import cached

_SAFE_DF = 3.0
_MODES_SHARE = 0.04  # stays with the modes for good, so that fitting cannot lose one
_MOST_EXTRA_COMPONENTS = 10
_POINTS_PER_FITTED_NUMBER = 12
_BLOCK_CELLS = 2**16


class Coordinates(Protocol):
    """In which a posterior is easier to cover."""

    def from_theta(self, theta: Floats) -> tuple[Floats, Floats]:
        """With the log Jacobian."""

    def to_theta(self, points: Floats) -> Floats:
        """A point past an edge has a NaN."""


@dataclass(frozen=True)
class Component:
    share: float
    centre: Floats  # a column
    spread: Floats

    @cached
    def inverse(self) -> Floats:
        return np.linalg.inv(self.spread)

    @cached
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.spread)[1])

    def standardise(self, points: Floats) -> Floats:
        return self.inverse @ (points - self.centre)

    def normal_log_density(self, points: Floats) -> Floats:
        standard = self.standardise(points)
        return math.log(self.share) - self.log_volume - column_dots(standard, standard) / 2

    def moved_to(self, points: Floats, weights: Floats) -> Component:
        """Match the weighted moments, but keep the present shape by the share of the change that is sampling noise."""
        size, share = len(points), max(float(weights.sum()), 1e-4)
        weights = weights / share
        standard = self.standardise(points)
        shift = standard @ weights
        deviations = standard - shift[:, None]
        unit = np.eye(size)
        doubt = min(2 * (weights @ weights) + 1 - weights.sum(), 1.0)  # as if two more points had the present spread
        covariance = (1 - doubt) * (deviations * weights) @ deviations.T + doubt * unit
        variance = np.trace(covariance) / size
        noise = size**2 * variance**2 * (weights @ weights)
        keep = np.clip(noise / max(np.sum((covariance - variance * unit) ** 2), 1e-300), 0.01, 1.0)
        root = np.linalg.cholesky(keep * variance * unit + (1 - keep) * covariance)
        return Component(share, self.centre + self.spread @ shift[:, None], self.spread @ root)

    def in_chart(self, chart: Coordinates) -> Component:
        centre = chart.from_theta(self.centre)[0]
        return Component(self.share, centre, (chart.from_theta(self.centre + 1e-4 * self.spread)[0] - centre) / 1e-4)

    def halves(self, rng: np.random.Generator) -> list[Component]:
        direction = rng.standard_normal(self.centre.shape)
        step = 0.6 * self.spread @ direction / np.linalg.norm(direction)
        return [Component(self.share / 2, self.centre + side, self.spread) for side in (step, -step)]


@dataclass(frozen=True)
class Mixture:
    body: tuple[Component, ...]
    df: float
    safe_share: float
    modes: tuple[Component, ...] = ()  # where it started, once the body has moved
    chart: Coordinates | None = None  # the components' coordinates, where they are not those of the points

    @classmethod
    def at(cls, modes: Sequence[Component], df: float, chart: Coordinates | None = None) -> Mixture:
        """A light mode gets more than its share, since that is only an estimate."""
        shares = np.array([mode.share for mode in modes])
        shares = 0.8 * shares / shares.sum() + 0.2 / len(modes)
        modes = modes if chart is None else [mode.in_chart(chart) for mode in modes]
        body = tuple(replace(mode, share=share) for mode, share in zip(modes, shares, strict=True))
        return cls(body, df, 0.1, chart=chart)

    @property
    def centre(self) -> Floats:
        return self._uncharted(np.sum([part.share * part.centre for part in self.body], axis=0))[:, 0]

    def _charted(self, points: Floats) -> tuple[Floats, Floats | float]:
        return (points, 0.0) if self.chart is None else self.chart.from_theta(points)

    def _uncharted(self, points: Floats) -> Floats:
        return points if self.chart is None else self.chart.to_theta(points)

    @property
    def size(self) -> int:
        return len(self.body[0].centre)

    @cached
    def _table(self) -> _Table:
        rest = 1 - _MODES_SHARE * bool(self.modes)
        parts = [(rest * (1 - self.safe_share), self.df, component) for component in self.body]
        parts += [(rest * self.safe_share, _SAFE_DF, component) for component in self.body]
        parts += [(_MODES_SHARE, _SAFE_DF, component) for component in self.modes]
        return _Table(parts)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Within the chart's edges, which changes the density only by a constant."""
        points = self._draw(rng, count)
        while self.chart is not None and (outside := np.isnan(points).any(axis=0)).any():
            points[:, outside] = self._draw(rng, int(outside.sum()))
        return points

    def _draw(self, rng: np.random.Generator, count: int) -> Floats:
        table = self._table
        chosen = np.searchsorted(table.cumulative, rng.random(count))
        df = table.df[chosen, 0]
        standard = rng.standard_normal((self.size, count)) * np.sqrt(df / rng.chisquare(df))
        return self._uncharted(table.placed(chosen, standard))

    def log_density(self, points: Floats) -> Floats:
        points, log_jacobian = self._charted(points)
        table, densities = self._table, []
        for block in np.array_split(points, 1 + len(table.df) * points.size // _BLOCK_CELLS, axis=1):
            parts = table.log_parts(block)[0]
            peak = parts.max(axis=0)
            parts -= peak
            densities.append(peak + np.log(np.exp(parts, out=parts).sum(axis=0)))
        return np.concatenate(densities) + log_jacobian

    def step_from(self, rng: np.random.Generator, points: Floats, length: Floats) -> Floats:
        """A Crank-Nicolson step, which leaves the mixture unchanged, and so is accepted as a fresh draw would be."""
        table, columns = self._table, np.arange(points.shape[1])
        parts, standard = table.log_parts(self._charted(points)[0])
        chosen = np.argmax(parts + rng.gumbel(size=parts.shape), axis=0)
        standard, df = standard[chosen, :, columns].T, table.df[chosen, 0]
        scale = np.sqrt((df + column_dots(standard, standard)) / rng.chisquare(df + self.size))
        moved = np.sqrt(1 - length**2) * standard + length * scale * rng.standard_normal(points.shape)
        return self._uncharted(table.placed(chosen, moved))

    def fitted_to(self, rng: np.random.Generator, points: Floats, weights: Floats, effective: float) -> Mixture:
        """By EM, with as many components as `effective` points can support. The `weights` sum to 1."""
        modes, body, points = self.modes or self.body, list(self.body), self._charted(points)[0]
        supported = effective / (_POINTS_PER_FITTED_NUMBER * self.size * (self.size + 3) / 2)
        if len(body) == 1:
            body = [body[0].moved_to(points, weights)]
        while len(body) < min(int(supported), len(modes) + _MOST_EXTRA_COMPONENTS, 2 * len(self.body) + 1):
            body.sort(key=lambda component: component.share)
            body += body.pop().halves(rng)
        for _ in range(6 if len(body) > 1 else 0):
            parts = np.array([component.normal_log_density(points) for component in body])
            parts = np.exp(parts - parts.max(axis=0))
            parts *= weights / parts.sum(axis=0)
            body = [component.moved_to(points, own) for component, own in zip(body, parts, strict=True)]
        total = sum(component.share for component in body)
        body = [replace(component, share=component.share / total) for component in body]
        return Mixture(tuple(body), 10.0 + 2 * self.size, 0.12, modes, self.chart)


class _Table:
    """Components side by side, each with its own degrees of freedom."""

    def __init__(self, parts: list[tuple[float, float, Component]]) -> None:
        self.components = [component for _, _, component in parts]
        shares = np.array([factor * component.share for factor, _, component in parts])
        self.cumulative = np.r_[np.cumsum(shares)[:-1], np.inf]
        self.df = np.array([[df] for _, df, _ in parts])
        self.centres = np.array([component.centre for component in self.components])
        self.spreads = np.array([component.spread for component in self.components])
        self.inverses = np.array([component.inverse for component in self.components])
        size = self.centres.shape[1]
        constants = [
            math.lgamma((df + size) / 2) - math.lgamma(df / 2) - size / 2 * math.log(df) - component.log_volume
            for _, df, component in parts
        ]
        self.constants = (np.log(shares) + constants)[:, None]

    def log_parts(self, points: Floats) -> tuple[Floats, Floats]:
        """Each component's share times its density, as logs, and the points in its standard units."""
        standard = self.inverses @ (points - self.centres)
        squares = np.einsum("kis,kis->ks", standard, standard)
        return self.constants - (self.df + len(points)) / 2 * np.log1p(squares / self.df), standard

    def placed(self, chosen: Ints, standard: Floats) -> Floats:
        if len(self.components) > len(standard):  # then a matrix for each point is less than a point for each matrix
            spreads = self.spreads.transpose(1, 2, 0).take(chosen, axis=2)
            return self.centres[..., 0].T.take(chosen, axis=1) + np.einsum("abs,bs->as", spreads, standard)
        candidates = self.centres + self.spreads @ standard
        return np.ascontiguousarray(candidates[chosen, :, np.arange(len(chosen))].T)
