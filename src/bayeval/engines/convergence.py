"""Rank-normalised split R-hat and effective sample sizes (Vehtari and others, 2021), for many parameters at once.

Series are (parameters, iterations, chains) arrays, so that a lag is one long dot product however short the chains are.
"""

import functools
from statistics import NormalDist

import numpy as np

from bayeval.support.arrays import Bools, Floats, Ints
from bayeval.support.workers import map_in_threads

_BLOCK_CELLS = 160_000
_TAIL_SHARES = (0.05, 0.95)
_FEW_LAGS = (10, 48)  # enough for chains that mix well; the others get every lag, by FFT


def convergence_table(values: Floats, chains: int) -> Floats:
    """R-hat, bulk ESS and tail ESS, as columns, for each row of (parameters, draws) `values`, chain after chain.

    They are those of R's posterior package, except that a constant has as many effective draws as it has draws.
    A row with a missing value gives NaN, as do chains that are too short.
    """
    if not len(values) or values.shape[1] < 4 * chains:
        return np.full((len(values), 3), np.nan)
    size = max(1, _BLOCK_CELLS // values.shape[1])
    blocks = [values[start : start + size] for start in range(0, len(values), size)]
    return np.vstack(list(map_in_threads(functools.partial(_block_table, chains=chains), blocks)))


@np.errstate(all="ignore")
def _block_table(values: Floats, chains: int) -> Floats:
    series = _split_chains(np.asarray(values, dtype=float), chains)
    ordered, order = _sorted(series.reshape(len(series), -1))
    every_draw = ordered if series.size == values.size else np.sort(values)  # splitting drops a chain's middle draw
    last = every_draw.shape[1] - 1

    bulk = _Chains(_normal_scores(ordered, order).reshape(series.shape))

    median = (every_draw[:, last // 2] + every_draw[:, (last + 1) // 2]) / 2
    distances = np.abs(ordered - median[:, None])
    by_distance = _flat_positions(distances.argsort(kind="stable"))  # two sorted runs, which a stable sort only merges
    folded = _Chains(_normal_scores(distances.take(by_distance), order.take(by_distance)).reshape(series.shape))

    quantiles = [every_draw[:, int(share * last), None, None] for share in _TAIL_SHARES]
    lower, upper = (_Chains((series <= quantile).astype(float)) for quantile in quantiles)

    table = np.column_stack([np.fmax(bulk.rhat(), folded.rhat()), bulk.ess(), np.minimum(lower.ess(), upper.ess())])
    table[ordered[:, 0] == ordered[:, -1], 0] = np.nan
    table[np.isnan(every_draw[:, -1])] = np.nan
    return table


def _split_chains(values: Floats, chains: int) -> Floats:
    by_chain = values.reshape(len(values), chains, -1).transpose(0, 2, 1)
    half = by_chain.shape[1] // 2
    series = np.empty((len(values), half, 2 * chains))
    series[..., :chains], series[..., chains:] = by_chain[:, :half], by_chain[:, -half:]
    return series


def _sorted(rows: Floats) -> tuple[Floats, Ints]:
    """Each row in order, and the flat positions that its values came from.

    A sort takes a third of the time of an argsort, so each value carries its column in its last bits.
    """
    last_bits = (1 << rows.shape[1].bit_length()) - 1
    keys = rows.view(np.int64) & ~last_bits
    keys |= np.arange(rows.shape[1])
    keys.view(float).sort()
    keys &= last_bits
    order = _flat_positions(keys)
    if np.isfinite(rows.sum()):  # else those bits may be lost
        ordered = rows.take(order)
        if (ordered[:, 1:] >= ordered[:, :-1]).all():  # unless values differ in those bits alone
            return ordered, order
    order = _flat_positions(rows.argsort())
    return rows.take(order), order


def _flat_positions(columns: Ints) -> Ints:
    """Column numbers, row by row, as positions in the flattened array."""
    columns += np.arange(0, columns.size, columns.shape[1])[:, None]
    return columns


@functools.lru_cache(maxsize=8)
def _scores_by_half_rank(size: int) -> Floats:
    """The normal scores of ranks 1, 1.5, 2, ..., `size`."""
    shares = (np.arange(2, size + 1) / 2 - 3 / 8) / (size + 1 / 4)
    below_middle = np.array([NormalDist().inv_cdf(share) for share in shares.tolist()])
    return np.concatenate([below_middle, [0.0], -below_middle[::-1]])


def _normal_scores(ordered: Floats, positions: Ints) -> Floats:
    """The scores of each row of sorted values, put back at their flat `positions`. Ties share their average rank."""
    size = ordered.shape[1]
    table = _scores_by_half_rank(size)
    sorted_scores = np.tile(table[::2], len(ordered))

    equals_next = np.zeros(ordered.shape, dtype=bool)
    np.equal(ordered[:, :-1], ordered[:, 1:], out=equals_next[:, :-1])
    tied = np.flatnonzero(equals_next)
    if len(tied):
        first = tied[np.diff(tied, prepend=-2) > 1]
        last = tied[np.diff(tied, append=ordered.size + 1) > 1] + 1
        shared = table[first % size + last % size]
        sorted_scores[tied] = np.repeat(shared, last - first)
        sorted_scores[last] = shared

    scores = np.empty(ordered.size)
    scores[positions.ravel()] = sorted_scores
    return scores


class _Chains:
    """The variances within and between the chains of a series, which it centres in place."""

    def __init__(self, series: Floats) -> None:
        _, self.length, self.chains = series.shape
        self.draws = self.length * self.chains
        means = np.ones(self.length) @ series / self.length
        series -= means[:, None, :]
        self.centred = series.reshape(len(series), self.draws)
        spread = np.vecdot(self.centred, self.centred) / self.draws
        self.within = spread * self.length / (self.length - 1)
        self.total = spread + means.var(axis=1, ddof=1)

    def rhat(self) -> Floats:
        return np.sqrt(self.total / self.within)

    def ess(self) -> Floats:
        if self.length < 3:
            return np.full(len(self.total), np.nan)
        pairs = max(1, (self.length - 2) // 2)  # the last lags rest on too few draws
        times = np.ones(len(self.total))
        rows = np.flatnonzero(self.total > 0)
        for lags in [*(few for few in _FEW_LAGS if few < 2 * pairs), 2 * pairs]:
            if not len(rows):
                break
            covariances = self._autocovariances(rows, lags)
            correlations = 1 - (self.within[rows, None] - covariances) / self.total[rows, None]
            times[rows], ended = _autocorrelation_times(correlations)
            rows = rows[~ended]
        return self.draws / np.maximum(times, 1 / np.log10(self.draws))

    def _autocovariances(self, rows: Ints, lags: int) -> Floats:
        """(rows, lags), averaged over the chains."""
        centred = self.centred if len(rows) == len(self.centred) else self.centred[rows]
        if lags <= max(_FEW_LAGS):
            shifts = range(0, lags * self.chains, self.chains)
            products = [np.vecdot(centred[:, shift:], centred[:, : self.draws - shift]) for shift in shifts]
            return np.column_stack(products) / self.draws
        padded = 1 << (2 * self.length - 1).bit_length()
        spectra = np.fft.rfft(centred.reshape(len(rows), self.length, self.chains).transpose(0, 2, 1), padded)
        power = (spectra.real**2 + spectra.imag**2).sum(axis=1)
        return np.fft.irfft(power, padded)[:, :lags] / self.draws


def _autocorrelation_times(correlations: Floats) -> tuple[Floats, Bools]:
    """Geyer's initial monotone sum over pairs of lags, and whether it ended within the lags given."""
    correlations[:, 0] = 1
    even = correlations[:, ::2]
    pairs = even + correlations[:, 1::2]
    ended = np.count_nonzero(pairs <= 0, axis=1) > 0
    end = np.where(ended, (pairs <= 0).argmax(axis=1), pairs.shape[1] - 1)

    before_end = np.arange(pairs.shape[1]) < end[:, None]
    total = np.sum(np.minimum.accumulate(pairs, axis=1), axis=1, where=before_end)
    # Half of the next pair steadies the estimate for antithetic chains.
    rows = np.arange(len(pairs))
    next_even = np.where(pairs[rows, end] < 0, np.maximum(even[rows, end], 0), even[rows, end])
    return np.where(end > 0, 2 * total - 1 + next_even, 2.0), ended
