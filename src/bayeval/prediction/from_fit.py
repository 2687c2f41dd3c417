"""Predictions of one of our own fits. Every engine's draws go through this one implementation."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bayeval.engines.draws import Draws
from bayeval.engines.held_out import held_out_log_densities, most_held_out_rows
from bayeval.model.design import Design, Rows
from bayeval.model.families.even_noise import EvenNoise, Shuffles
from bayeval.model.latent import EffectSource
from bayeval.model.outcome import Outcome, Transform
from bayeval.model.paths import Path
from bayeval.model.specification import Model
from bayeval.prediction.blocks import Observed, Predictions
from bayeval.prediction.future_densities import integrated_log_density
from bayeval.prediction.original_scale import original_mean, original_variance
from bayeval.support.arguments import one_of
from bayeval.support.arrays import Bools, Floats, Ints
from bayeval.support.caching import cached
from bayeval.support.errors import BayevalError, shown
from bayeval.support.randomness import OUTCOMES, TAIL_DENSITIES, KeyedNormals, random_stream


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
    support = outcome.family.support
    observed = Observed(
        y,
        outcome.label,
        support.discrete,
        outcome.is_binary,
        outcome.labels,
        ordinal=support.has_classes,
        lowest=outcome.lowest,
        mass_at_zero=support.has_mass_at_zero,
    )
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
        fitted_to: Model | None = None,
    ) -> None:
        """`seed` gives the noise. `normals` give the effects of unseen groups, and by default follow `seed` too.

        `fitted_to` is the model that `posterior` is of, where `rows` are held out from it.
        """
        self.fitted_to = fitted_to
        self.normals = normals or KeyedNormals(seed, len(posterior))
        self.design, self.posterior, self.rows, self.seed, self.scale = design, posterior, rows, seed, scale
        self.family = design.outcome.family
        self.undo = requested_transform(design.outcome, scale)
        self.observed = observed_outcome(design.outcome, rows.y, self.undo)
        self.n_draws = len(posterior)
        self.typical_group = typical_group and bool(design.groupings)

    def block(self, rows: slice) -> FitBlock:
        return FitBlock(self, rows)

    def class_probabilities(self, block: FitBlock) -> Floats:
        return self.family.probabilities(block.linear_predictor(), block.auxiliary)

    def mean_class_probabilities(self, block: FitBlock) -> Floats:
        return self.family.mean_probabilities(block.linear_predictor(), block.auxiliary)

    def tail_log_densities(self, positions: Ints) -> Floats:
        densities, rows = np.full(len(positions), np.nan), self.rows.take(positions)
        is_possible = np.full(len(rows), self.fitted_to is not None and not self.typical_group)
        for term, group in zip(self.design.latent_terms, rows.term_rows, strict=True):
            is_possible &= group.codes < term.shape[0]
        rng = random_stream(self.seed, TAIL_DENSITIES)
        if self.fitted_to is not None and is_possible.any():
            chosen = np.flatnonzero(is_possible)[: most_held_out_rows(self.fitted_to)]
            densities[chosen] = held_out_log_densities(self.fitted_to, self.posterior, rows.take(chosen), rng)
        if self.design.has_time_terms and not is_possible.all():
            others = self.take(positions[~is_possible])
            blocks = (others.block(slice(row, row + 1)) for row in range(len(others)))
            densities[~is_possible] = [block.future_log_density(rng) for block in blocks]
        with np.errstate(divide="ignore"):
            return densities + self.undo.log_slope(rows.y) if self.undo else densities

    def take(self, positions: Ints) -> FitPredictions:
        return self._like(self.posterior, self.rows.take(positions), self.seed, self.normals)

    def with_draws(self, count: int, seed: int) -> FitPredictions:
        chosen = self._choose_draws(count, seed)
        posterior = replace(self.posterior, values=self.posterior.values[:, chosen], known_convergence=None)
        return self._like(posterior, self.rows, seed, self.normals.of_draws(chosen))

    def _like(self, posterior: Draws, rows: Rows, seed: int, normals: KeyedNormals) -> FitPredictions:
        return FitPredictions(
            self.design, posterior, rows, seed, scale=self.scale, typical_group=self.typical_group, normals=normals
        )

    @cached
    def shuffles(self) -> Shuffles:
        return Shuffles(self.seed, self.n_draws)

    @cached
    def effect_sources(self) -> dict[int, EffectSource]:
        """By the latent term's position. A typical group has no effects."""
        values, terms, sources = self.posterior.values, self.design.latent_terms, {}
        for number in range(len(self.design.groupings) if self.typical_group else 0, len(terms)):
            term, place, rows = terms[number], self.posterior.parameters.terms[number], self.rows.term_rows[number]
            known = values[place.effects].reshape(*term.shape, self.n_draws)
            sources[number] = term.effect_source(known, values[place.hyperparameters], rows, self.normals)
        return sources


@dataclass
class FitBlock:
    source: FitPredictions
    rows: slice

    @property
    def trials(self) -> Floats:
        return self.source.rows.trials[self.rows, None]

    def linear_predictor(self) -> Floats:
        return self._eta

    @cached
    def _eta(self) -> Floats:
        source, rows = self.source, self.rows
        eta = source.rows.x[rows] @ source.posterior.coefficients
        if source.rows.offset[rows].any():
            eta += source.rows.offset[rows, None]
        for number in source.effect_sources:
            eta += self.contribution(number)
        return eta

    def contribution(self, number: int) -> Floats:
        """What the latent term at that position adds to the linear predictor."""
        term_rows = self.source.rows.term_rows[number]
        effects = self.source.effect_sources[number](term_rows.codes[self.rows])
        return np.einsum("ra,ras->rs", term_rows.z[self.rows], effects)

    @cached
    def auxiliary(self) -> list[Floats]:
        """The family's parameters: each by draw or, under a submodel, (rows, draws)."""
        source, auxiliary = self.source, []
        for parameter, place in zip(source.family.parameters, source.posterior.parameters.family, strict=True):
            values, x = source.posterior.values[place], source.rows.submodel_x.get(parameter.name)
            auxiliary.append(values[0] if x is None else parameter.link.inverse(x[self.rows] @ values))
        return auxiliary

    def trial_means(self) -> Floats:
        """For a binomial, the probability of success."""
        family, undo = self.source.family, self.source.undo
        if undo:
            return original_mean(undo, family, self._eta, self.auxiliary)
        return self._model_means

    @cached
    def _model_means(self) -> Floats:
        return self.source.family.mean(self._eta, self.auxiliary)

    def expectations(self) -> Floats:
        """(quantities, rows, draws): each class's probability for an ordinal outcome, and otherwise `trial_means`."""
        return self.source.class_probabilities(self) if self.source.observed.ordinal else self.trial_means()[None]

    def means(self) -> Floats:
        return self.trial_means() * self.trials if self.source.design.outcome.is_paired else self.trial_means()

    def moments(self) -> tuple[Floats, Floats]:
        """The `means`, and the variances."""
        source = self.source
        if source.undo:
            return self.means(), original_variance(source.undo, source.family, self._eta, self.auxiliary)
        mean, variance = source.family.moments(self._eta, self.auxiliary)
        return (mean * self.trials, variance * self.trials) if source.design.outcome.is_paired else (mean, variance)

    def lacks_variance(self) -> Bools:
        if not self.source.family.has_heavy_tails:
            return np.zeros(len(self._eta), dtype=bool)
        return np.isinf(self.moments()[1].max(axis=1))

    def outcomes(self) -> Floats:
        source, eta, step = self.source, self.linear_predictor(), self.source.stream_rows
        outcomes = np.empty_like(eta)
        for start in range(0, len(eta), step):
            rng, run = random_stream(source.seed, OUTCOMES, self.rows.start + start), slice(start, start + step)
            auxiliary = [values if values.ndim == 1 else values[run] for values in self.auxiliary]
            outcomes[run] = source.family.simulate(rng, eta[run], auxiliary, self.trials[run])
        return self._rescaled(outcomes)

    def even_outcomes(self) -> Floats:
        family, noise = self.source.family, EvenNoise(self.source.shuffles, self.rows)
        if not family.can_simulate_evenly:
            return self.outcomes()
        return self._rescaled(family.simulate_evenly(noise, self._eta, self._model_means, self.auxiliary, self.trials))

    def _rescaled(self, outcomes: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return self.source.undo.invert(outcomes) if self.source.undo else outcomes

    def future_log_density(self, rng: np.random.Generator) -> float:
        """Of a block of one row, on the model's scale. NaN unless its period or its series is new to the fit."""
        source, values = self.source, self.source.posterior.values
        mean, variance = self._eta.copy(), np.zeros(self._eta.shape)
        for number, term in enumerate(source.design.latent_terms):
            own, place = source.rows.term_rows[number], source.posterior.parameters.terms[number]
            if isinstance(term, Path) and (code := int(own.codes[self.rows][0])) >= term.size:
                expected, spread = term.unfitted_moments(code, values[place.effects], values[place.hyperparameters])
                mean += expected - self.contribution(number)
                variance += spread
        if not variance.all():
            return np.nan
        y = source.rows.y[self.rows, None]
        return integrated_log_density(source.family, y, self.trials, mean, np.sqrt(variance), self.auxiliary, rng)

    def log_lik(self) -> Floats:
        source, y = self.source, self.source.rows.y[self.rows, None]
        density = source.family.log_density(y, self.linear_predictor(), self.auxiliary, self.trials)
        if source.undo:
            with np.errstate(divide="ignore"):
                density += source.undo.log_slope(y)
        return density
