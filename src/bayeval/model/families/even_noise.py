"""Noise for describing each row's predictive distribution alone: evenly spaced quantiles, shuffled among the draws.

It is several times as quick as random noise, and more precise. Every row takes another rotation of the shuffle, so
that the errors of rows average out, and a row's noise depends on its position alone. Gammas and counts come from
expansions of their quantiles, whose distribution functions are right to 0.001; 4,000 random draws are right to 0.008.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import count
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from bayeval.support.arrays import Floats
from bayeval.support.randomness import EVEN_NOISE, random_stream

Table = Callable[[int], Floats]  # from a number of draws to values, on the last axis, at that many even quantiles
Small = NDArray[np.uint8]  # counts that stop at `_SMALL_COUNTS`

_SMALL_COUNTS = 6  # below this the expansion of a count's quantile is poor
_LARGEST_SINGLE_COUNT = 100_000


class Shuffles:
    """What all the rows of one prediction share. Each `layer` is another shuffle."""

    def __init__(self, seed: int, n_draws: int) -> None:
        self.seed, self.n_draws = seed, n_draws
        self._tables: dict[tuple[Table, int], Floats] = {}

    def rotations(self, table: Table, layer: int, rows: slice) -> Floats:
        """A read-only (..., rows, draws) view. Layers turn at different rates, so each row pairs them anew."""
        if (table, layer) not in self._tables:
            key = (EVEN_NOISE, layer) if layer else (EVEN_NOISE,)
            order = random_stream(self.seed, *key).permutation(self.n_draws)
            self._tables[table, layer] = np.tile(table(self.n_draws).take(order, axis=-1), 2)
        values, step, n_rows = self._tables[table, layer], layer + 1, rows.stop - rows.start
        start = rows.start * step % self.n_draws
        stop = start + n_rows * step + self.n_draws
        fits = stop <= values.shape[-1]
        strip = values[..., start:] if fits else values.take(np.arange(start, stop) % self.n_draws, axis=-1)
        strides = (*strip.strides[:-1], step * strip.itemsize, strip.itemsize)
        shape = (*strip.shape[:-1], n_rows, self.n_draws)
        return np.lib.stride_tricks.as_strided(strip, shape, strides, writeable=False)


class EvenNoise:
    """Each call gives (rows, draws) values that are independent of those of earlier calls, as a generator's are.

    Deviations are worked out in single precision, which is twice as quick, and added to their centres in double.
    """

    def __init__(self, shuffles: Shuffles, rows: slice) -> None:
        self._shuffles, self._rows, self._layers = shuffles, rows, count()

    def _next(self, *tables: Table) -> list[Floats]:
        layer = next(self._layers)
        return [self._shuffles.rotations(table, layer, self._rows) for table in tables]

    def uniform(self) -> Floats:
        return self._next(_shares)[0]

    def normal(self) -> Floats:
        return self._next(_normal_quantiles)[0]

    def log_gamma(self, shape: Floats) -> Floats:
        """The log of a gamma with a mean of 1. A gamma is one of the next shape, times a uniform to the 1 / shape."""
        (terms,), (log_uniform,) = self._next(_log_gamma_terms), self._next(_log_shares)
        inverse = 1 / (np.minimum(shape, 1e30).astype(np.float32) + 1e-30)
        logs = _power_series(terms, np.sqrt(inverse / (1 + inverse)))
        logs += log_uniform * inverse
        logs += np.log(1 + inverse)
        return logs

    def gamma(self, shape: Floats) -> Floats:
        """With a mean of 1."""
        return quick_exp(self.log_gamma(shape))

    def poisson(self, mean: Floats) -> Floats:
        """The number of events of a unit-rate process before the time `mean`."""
        arrivals, (z, constant, *terms) = self._next(_arrival_times, _poisson_terms)
        single = mean.astype(np.float32)
        small = np.add.reduce((arrivals < single).view(np.uint8), axis=0, dtype=np.uint8)
        sd = np.sqrt(single + 1e-6)
        deviations = _power_series(terms, 1 / sd)
        deviations += constant
        sd *= z
        deviations += sd
        return _small_or_expanded(small, mean, deviations)

    def binomial(self, trials: Floats, chance: Floats) -> Floats:
        """It counts the rarer side, whose quantile is expanded about the normal one in powers of 1 / sd."""
        shares, (z, constant, constant_by_p, first, first_by_pq, second) = self._next(_single_shares, _binomial_terms)
        mean = np.minimum(chance, 1 - chance)
        p, n = mean.astype(np.float32), trials.astype(np.float32)
        mean *= trials
        q = 1 - p
        pq = p * q
        sd = np.sqrt(n * pq + 1e-6)
        deviations = _power_series([first + pq * first_by_pq, (q - p) * (2 + pq) * second], 1 / sd)
        deviations += sd * z + constant + p * constant_by_p
        counts = _small_or_expanded(_small_binomial(shares, n, p), mean, deviations)
        if trials.max(initial=0) > _LARGEST_SINGLE_COUNT:
            counts, n = counts.astype(float), trials
        np.minimum(counts, n, out=counts)
        counts -= (chance > 0.5) * n
        return np.abs(counts, out=counts)


def quick_exp(logs: Floats) -> Floats:
    """In single precision, but for the rows whose spread that would lose, or whose values it cannot hold."""
    lowest, highest = logs.min(axis=1), logs.max(axis=1)
    needs_double = (highest - lowest < 0.01) | (np.maximum(-lowest, highest) > 80)
    with np.errstate(over="ignore"):
        values = np.exp(logs, dtype=np.float32).astype(float)
        values[needs_double] = np.exp(logs[needs_double], dtype=float)
    return values


def _power_series(terms: Floats | list[Floats], x: Floats) -> Floats:
    """The first term times x, plus the second times x squared, and so on."""
    total = terms[-1] * x
    for term in terms[-2::-1]:
        total += term
        total *= x
    return total


def _small_or_expanded(small: Small, mean: Floats, deviations: Floats) -> Floats:
    """The small count, or where that has stopped, the whole part of the mean plus the deviation.

    They are in single precision where that holds them all.
    """

    def joined(small: Small, expanded: Floats) -> Floats:
        np.floor(expanded, out=expanded)
        expanded *= small == _SMALL_COUNTS  # quicker than np.where
        return np.maximum(expanded, small, out=expanded)

    single = mean.astype(np.float32)
    needs_double = single.max(axis=1) > _LARGEST_SINGLE_COUNT
    single += deviations
    counts = joined(small, single)
    if needs_double.any():
        counts = counts.astype(float)
        counts[needs_double] = joined(small[needs_double], mean[needs_double] + deviations[needs_double])
    return counts


def _small_binomial(shares: Floats, trials: Floats, chance: Floats) -> Small:
    """By adding up the masses of 0, 1, 2... until they pass `shares`."""
    rest, mean = (1 - 1e-7) - chance, np.minimum(trials * chance, 50)  # beyond which no count is small
    mass = np.exp(mean * np.log(rest) / (1 - rest))  # rest ** trials, even where `rest` is rounded
    odds, left = mean / rest, shares - mass
    counts: Small = (left > 0).view(np.uint8)
    for number in range(1, _SMALL_COUNTS):
        mass *= odds
        mass *= (trials + 1 - number) / (number * np.maximum(trials, 1))
        left -= mass
        counts += (left > 0).view(np.uint8)
    return counts


def _shares(n_draws: int) -> Floats:
    return (np.arange(n_draws) + 0.5) / n_draws


def _single_shares(n_draws: int) -> Floats:
    return _shares(n_draws).astype(np.float32)


def _log_shares(n_draws: int) -> Floats:
    return np.log(_shares(n_draws)).astype(np.float32)


@lru_cache(maxsize=2)
def _normal_quantiles(n_draws: int) -> Floats:
    return np.array(list(map(NormalDist().inv_cdf, _shares(n_draws).tolist())))


@lru_cache(maxsize=2)
def _log_gamma_terms(n_draws: int) -> Floats:
    """The Cornish-Fisher expansion of the log of a gamma with a mean of 1, in powers of its sd."""
    z = _normal_quantiles(n_draws)
    terms = [
        z,
        -(z**2 + 2) / 6,
        (z**3 + 5 * z) / 36,
        -(6 * z**4 + 59 * z**2 + 58) / 1620,
        (9 * z**5 + 232 * z**3 + 599 * z) / 38880,
    ]
    return np.array(terms, dtype=np.float32)


@lru_cache(maxsize=2)
def _arrival_times(n_draws: int) -> Floats:
    """The k-th event comes at a gamma of shape k. They are in falling order, so that the counts rise."""
    shapes = np.arange(1.0, _SMALL_COUNTS + 1)[:, None]
    times = shapes * np.exp(_power_series(_log_gamma_terms(n_draws), shapes**-0.5))
    times[0] = -np.log1p(-_shares(n_draws))
    return times[:, ::-1].astype(np.float32)


@lru_cache(maxsize=2)
def _poisson_terms(n_draws: int) -> Floats:
    """A binomial's, as its chance falls to 0: for the sd, 1, and the first two powers of 1 / sd."""
    z, constant, _, first, _, second = _binomial_terms(n_draws)
    return np.array([z, constant, first, 2 * second])


@lru_cache(maxsize=2)
def _binomial_terms(n_draws: int) -> Floats:
    z = _normal_quantiles(n_draws)
    first, first_by_pq = -(z**3 + 2 * z) / 72, (7 * z - z**3) / 36
    second = (3 * z**4 + 7 * z**2 - 16) / 1620
    return np.array([z, (2 + z**2) / 6, (1 - z**2) / 3, first, first_by_pq, second], dtype=np.float32)
