"""Predictions of one of our own fits. Every engine's draws go through this one implementation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from statistics import NormalDist

import numpy as np

from bayeval.engines.draws import Draws
from bayeval.model.design import Design, Rows
from bayeval.model.outcome import Outcome, Transform
from bayeval.prediction.blocks import Observed, Predictions
from bayeval.support.arguments import one_of
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError, shown
from bayeval.support.randomness import EVEN_NOISE, OUTCOMES, KeyedNormals, random_stream


@lru_cache(maxsize=2)
def _normal_quantiles(count: int) -> Floats:
    return np.array(list(map(NormalDist().inv_cdf, ((np.arange(count) + 0.5) / count).tolist())))


def requested_transform(outcome: Outcome, scale: str) -> Transform | None:
    """What turns the modelled outcome into the scale asked for."""
    if one_of("scale", scale, ("model", "original")) == "model":
        return None
    if not outcome.has_original_scale:
        raise BayevalError(
            f"scale='original' undoes log, log1p, log2, log10 or sqrt of a column, not {shown(outcome.label)}. "
            "Leave scale out."
        )
    return outcome.transform


def observed_outcome(outcome: Outcome, y: Floats, undo: Transform | None) -> Observed:
    observed = Observed(y, outcome.label, outcome.family.discrete, outcome.is_binary, outcome.labels)
    if outcome.transform is None:
        return observed
    original = outcome.transform.invert(y)
    if undo:
        return replace(observed, y=original, label=outcome.original_label)
    with np.errstate(divide="ignore"):
        return replace(observed, original=original, log_jacobian=outcome.transform.log_slope(y))


class FitPredictions(Predictions["FitBlock"]):
    has_density = True

    def __init__(
        self,
        design: Design,
        posterior: Draws,
        rows: Rows,
        seed: int,
        *,
        scale: str = "model",
        typical_group: bool = False,
        normals: KeyedNormals | None = None,
    ) -> None:
        """`seed` gives the noise. `normals` give the effects of unseen groups, and by default follow `seed` too."""
        self.normals = normals or KeyedNormals(seed, len(posterior))
        self.design, self.posterior, self.rows, self.seed, self.scale = design, posterior, rows, seed, scale
        self.family = design.outcome.family
        self.undo = requested_transform(design.outcome, scale)
        self.observed = observed_outcome(design.outcome, rows.y, self.undo)
        self.n_draws = len(posterior)
        self.groups = () if typical_group else rows.groups
        self.auxiliary = posterior.auxiliary

    def block(self, rows: slice) -> FitBlock:
        return FitBlock(self, rows)

    def take(self, positions: Ints) -> FitPredictions:
        return self._like(self.posterior, self.rows.take(positions), self.seed, self.normals)

    def with_draws(self, count: int, seed: int) -> FitPredictions:
        chosen = self._choose_draws(count, seed)
        posterior = replace(self.posterior, values=self.posterior.values[:, chosen], known_convergence=None)
        return self._like(posterior, self.rows, seed, self.normals.of_draws(chosen))

    def _like(self, posterior: Draws, rows: Rows, seed: int, normals: KeyedNormals) -> FitPredictions:
        return FitPredictions(
            self.design, posterior, rows, seed, scale=self.scale, typical_group=not self.groups, normals=normals
        )

    @cached_property
    def even_noise(self) -> Floats:
        """A view whose rows are all the rotations of one shuffle."""
        shuffled = random_stream(self.seed, EVEN_NOISE).permutation(_normal_quantiles(self.n_draws))
        return np.lib.stride_tricks.sliding_window_view(np.tile(shuffled, 2), self.n_draws)

    @cached_property
    def _spreads(self) -> list[Floats]:
        return [self.posterior.group_spread(term) for term in range(len(self.groups))]

    def effects(self, term: int, codes: Ints) -> Floats:
        """(rows, effects, draws). An unseen group's depend on its label, and not on which rows come with it."""
        known, grouping = self.posterior.group_effects(term), self.design.groupings[term]
        labels = self.groups[term].unseen
        effects = known[np.minimum(codes, len(known) - 1)]
        for code in np.unique(codes[codes >= len(known)]):
            number = int(code) - len(known)
            key = (grouping.columns, grouping.effects, labels[number] if labels else number)
            standard = self.normals.draw(key, len(grouping.effects))
            effects[codes == code] = np.einsum("sab,bs->as", self._spreads[term], standard)
        return effects


@dataclass
class FitBlock:
    source: FitPredictions
    rows: slice

    @property
    def trials(self) -> Floats:
        return self.source.rows.trials[self.rows, None]

    def linear_predictor(self) -> Floats:
        if "_eta" not in vars(self):  # not a cached_property, whose lock in Python 3.11 would serialise the threads
            source, rows = self.source, self.rows
            self._eta = source.rows.x[rows] @ source.posterior.coefficients
            if source.rows.offset[rows].any():
                self._eta += source.rows.offset[rows, None]
            for term, group in enumerate(source.groups):
                self._eta += np.einsum("ra,ras->rs", group.z[rows], source.effects(term, group.codes[rows]))
        return self._eta

    def trial_means(self) -> Floats:
        """For a binomial, the probability of success."""
        source, eta = self.source, self.linear_predictor()
        with np.errstate(over="ignore"):
            return source.undo.mean(eta, source.auxiliary) if source.undo else source.family.inverse_link(eta)

    def means(self) -> Floats:
        return self.trial_means() * self.trials if self.source.design.outcome.is_paired else self.trial_means()

    def variances(self) -> Floats:
        source = self.source
        if source.undo:
            return source.undo.variance(self.linear_predictor(), source.auxiliary)
        return source.family.variance(self.trial_means(), source.auxiliary) * self.trials

    def outcomes(self) -> Floats:
        source, eta, step = self.source, self.linear_predictor(), self.source.stream_rows
        outcomes = np.empty_like(eta)
        for start in range(0, len(eta), step):
            rng, run = random_stream(source.seed, OUTCOMES, self.rows.start + start), slice(start, start + step)
            outcomes[run] = source.family.simulate(rng, eta[run], source.auxiliary, self.trials[run])
        return self._rescaled(outcomes)

    def even_outcomes(self) -> Floats:
        """Normal noise is a shuffled set of evenly spaced quantiles: quicker than random, and far more precise."""
        source = self.source
        if source.family.discrete:
            return self.outcomes()
        outcomes = source.even_noise[np.arange(self.rows.start, self.rows.stop) % source.n_draws]
        outcomes *= source.auxiliary
        outcomes += self.linear_predictor()
        return self._rescaled(outcomes)

    def _rescaled(self, outcomes: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return self.source.undo.invert(outcomes) if self.source.undo else outcomes

    def log_lik(self) -> Floats:
        source, y = self.source, self.source.rows.y[self.rows, None]
        density = source.family.log_density(y, self.linear_predictor(), source.auxiliary, self.trials)
        if source.undo:
            with np.errstate(divide="ignore"):
                density += source.undo.log_slope(y)
        return density
