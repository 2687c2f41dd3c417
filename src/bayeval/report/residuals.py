"""Residuals whose distribution under a right model is known, exactly or from replicates."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from bayeval.evaluation.row_statistics import randomised_pit
from bayeval.prediction.blocks import Block, Predictions
from bayeval.prediction.from_fit import FitBlock, FitPredictions
from bayeval.support.arrays import Floats
from bayeval.support.randomness import REPORT, random_stream

_ONE_DRAW, _TIES, _COINS = range(3)
_CELLS = 2_000_000  # of a matrix of simulations, where the rows allow it
_CELLS_RANKED = 300_000  # any number of simulations gives an exact rank, and more of them tell extremes apart
_DRAWS_FOR_NEW_ROWS = 1000
_DATA_SETS = 100


@dataclass(frozen=True)
class Residuals:
    """Quantile residuals (Dunn and Smyth, 1996), which are above 0 where the outcome is above its prediction.

    A binary outcome's would be mostly noise, so it gets its errors over their root mean square under the model.
    """

    values: Floats
    predicted: Floats  # rises with the prediction, and owes nothing to the row's own error
    are_fitted: bool  # the model has seen these rows or others like them, so their mean is near 0
    replicates: Floats | None = None  # (replicates, rows), unless the values are independent standard normals

    def __len__(self) -> int:
        return len(self.values)


def replicate_count(n_rows: int) -> int:
    return int(np.clip(_CELLS // n_rows, 40, 400))


def of_fitted_rows(source: FitPredictions) -> Residuals:
    """At one posterior draw, which is distributed as the true parameters are (Yuan and Johnson, 2012)."""
    rng, y = random_stream(source.seed, REPORT, _ONE_DRAW), source.rows.y
    draw = int(rng.integers(source.n_draws))

    def repeated(times: int) -> FitPredictions:
        values = source.posterior.values[:, np.full(times, draw)]
        posterior = replace(source.posterior, values=values, known_convergence=None)
        return FitPredictions(source.design, posterior, source.rows, int(rng.integers(2**63)))

    once = repeated(1).block(slice(0, len(y)))
    predicted = once.linear_predictor()[:, 0]
    if source.family.has_normal_noise:
        return Residuals((y - predicted) / np.ravel(once.auxiliary[0]), predicted, are_fitted=True)
    if source.observed.binary:
        return of_chances(y, once.means()[:, 0], predicted, source.seed)
    simulations, jitter = repeated(int(np.clip(_CELLS_RANKED // len(y), 250, 2000))), rng.random(len(y))

    def pit(block: FitBlock) -> Floats:
        outcomes, own = block.outcomes(), y[block.rows, None]
        below, ties = np.count_nonzero(outcomes < own, axis=1), np.count_nonzero(outcomes == own, axis=1)
        return randomised_pit(below, ties, jitter[block.rows], simulations.n_draws)

    return of_pit(np.concatenate(list(simulations.map_blocks(pit))), predicted)


def of_pit(pit: Floats, predicted: Floats) -> Residuals:
    return Residuals(_normal_scores(pit), predicted, are_fitted=True)


def of_chances(y: Floats, chances: Floats, predicted: Floats, seed: int) -> Residuals:
    coins = random_stream(seed, REPORT, _COINS).random((replicate_count(len(y)), len(y))) < chances
    errors = _binary_errors(np.vstack([y, coins]), chances)
    return Residuals(errors[0], predicted, True, errors[1:])


def of_new_rows(source: FitPredictions) -> Residuals:
    """New rows share the error in the parameters, as do the rows of one simulated data set, which stands in for them.

    The outcome and the simulations are ranked together, so under a right model nothing tells them apart.
    """
    thinned, y = thin(source, _DRAWS_FOR_NEW_ROWS), source.observed.y
    kept = np.unique(np.linspace(0, thinned.n_draws, replicate_count(len(y)) + 1).astype(np.intp))  # 0 is the outcome

    def describe(block: FitBlock) -> Floats:
        """For each row its prediction, its chance of success, then what stands for the outcome and each replicate."""
        values = np.column_stack([y[block.rows], block.outcomes()])
        predicted = block.linear_predictor().mean(axis=1)
        if source.observed.binary:
            return np.column_stack([predicted, block.means().mean(axis=1), values[:, kept]])
        rng = random_stream(source.seed, REPORT, _TIES, block.rows.start)
        ranks = _ranks(values, bool(source.observed.discrete), rng)[:, kept]
        pit = (ranks + rng.random(ranks.shape)) / values.shape[1]
        return np.column_stack([predicted, np.zeros(len(values)), _normal_scores(pit)])

    table = np.concatenate(list(thinned.map_blocks(describe))).T
    values = _binary_errors(table[2:], table[1]) if source.observed.binary else np.ascontiguousarray(table[2:])
    return Residuals(values[0], table[0].copy(), False, values[1:])


def thin(source: FitPredictions, most: int) -> FitPredictions:
    return source if source.n_draws <= most else source.with_draws(most, source.seed)


def _ranks(values: Floats, discrete: bool, rng: np.random.Generator) -> Floats:
    """Within each row, with ties broken at random. A continuous outcome can tie only at 0."""
    if discrete:
        values = values + rng.random(values.shape)
    elif (zeros := values == 0).any():
        values = np.where(zeros, np.finfo(float).tiny * rng.random(values.shape), values)
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, np.argsort(values, axis=1), np.arange(values.shape[1]), axis=1)
    return ranks


def _normal_scores(pit: Floats) -> Floats:
    return ndtri(np.clip(pit, 1e-12, 1 - 1e-12))


def _binary_errors(outcomes: Floats, chances: Floats) -> Floats:
    return (outcomes - chances) / np.sqrt(max(float(np.mean(chances * (1 - chances))), 1e-12))


def log_scale(counts: Floats) -> Floats:
    return np.log(np.abs(counts) + 3)


@dataclass(frozen=True)
class Totals:
    """Sums over the rows of whole simulated data sets, in the data's units: one value a data set."""

    y: Floats  # the real outcomes
    outcome: Floats
    logs: Floats  # of `log_scale`, which with the total stands for what a fit of counts matches
    zeros: Floats
    below_zero: Floats
    above_one: Floats

    @classmethod
    def of(cls, source: Predictions[Block]) -> Totals:
        y = source.observed.y
        count = min(replicate_count(len(y)), _DATA_SETS, source.n_draws)
        rounds = not source.observed.discrete and np.allclose(
            y, np.round(y), rtol=1e-12
        )  # counts, modelled as continuous

        def sums(block: Block) -> Floats:
            outcomes = block.outcomes()
            zeros = outcomes < 0.5 if rounds else outcomes == 0
            parts = (outcomes, log_scale(outcomes), zeros, outcomes < 0, outcomes > 1)
            return np.array([part.sum(axis=0) for part in parts], dtype=float)

        return cls(y, *sum(source.with_draws(count, source.seed).map_blocks(sums), np.zeros((5, count))))
