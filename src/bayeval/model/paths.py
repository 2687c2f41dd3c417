"""Time terms: `rw(t)` and `ar(t)`, with one path or one for each series, as in `rw(t | store)`.

Either is a chain in which an effect is `persistence` times the last one plus a normal step. Effects run through the
periods of one series and then the next. `theta` begins with the log sd of a step.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayeval.model import syntax
from bayeval.model.called_terms import CalledTerm
from bayeval.model.expressions import Evaluator
from bayeval.model.formula import Formula, GroupTerm, path_columns
from bayeval.model.functions import bind
from bayeval.model.group_levels import learn_groups, match_groups
from bayeval.model.grouping import Grouping
from bayeval.model.latent import EffectSource, TermRows, Tridiagonal
from bayeval.model.priors import Prior, exponential, normal
from bayeval.model.syntax import Call, Name
from bayeval.model.timeline import Timeline
from bayeval.support import limits
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError, counted, shown
from bayeval.support.randomness import KeyedNormals

_ONE_SERIES = Grouping((), (), ((),))
_CODES_PER_SERIES = 2**23  # for periods that have no fitted effect: more than any timeline reaches either way


@dataclass(frozen=True)
class Path(CalledTerm):
    source: str  # as the formula has it
    time: Timeline
    series: Grouping
    scope: str  # what follows the bar in its parameters' names
    starts_at_zero: bool = False  # then the first period has no effect

    @classmethod
    def learn(cls, call: Call, formula: Formula, evaluator: Evaluator) -> Self:
        column, by = path_columns(call)
        time, series = Timeline.learn(evaluator.frame[column], bind(call)[1]["period"]), _ONE_SERIES
        if time.n_periods < 3:
            raise BayevalError(
                f"{shown(syntax.source(call))} needs at least 3 periods, but the data has "
                f"{counted(time.n_periods, 'period')} ({time.period}). Remove the term, or use a shorter period=."
            )
        if by.columns:
            series = Grouping(by.columns, (), learn_groups(by, evaluator.frame)[1])
        way_out = "Use fewer series, or a longer period=."
        limits.enforce(time.n_periods * len(series.levels), limits.PATH_EFFECTS, "Periods of all series", way_out)
        alike = [other for other in formula.latent if other.function == call.function]
        is_shared = sum(path_columns(other)[0] == column for other in alike) > 1
        return cls(syntax.source(call), time, series, ":".join([column, *(by.columns if is_shared else ())]))

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        return replace(cls(**stored), time=Timeline.restore(stored["time"]), series=Grouping.restore(stored["series"]))

    @property
    def label(self) -> str:
        return self.source

    @property
    def timeline(self) -> Timeline:
        return self.time

    @property
    def grouped_by(self) -> tuple[str, ...]:
        return self.series.columns

    @property
    def length(self) -> int:
        """The effects of one series."""
        return self.time.n_periods - self.starts_at_zero

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.series.levels) * self.length, 1

    @property
    def effect_names(self) -> list[str]:
        times = self.time.labels(np.arange(int(self.starts_at_zero), self.time.n_periods))
        columns = ":".join([self.time.column, *self.series.columns])
        series = ["".join(f":{label}" for label in level) for level in self.series.levels]
        return [f"b[{self.KIND}|{columns}:{time}{labels}]" for labels in series for time in times]

    def effect_times(self) -> tuple[Ints, Floats]:
        series, position = np.divmod(np.arange(self.size), self.length)
        return series, (position + self.starts_at_zero + 1) / self.time.n_periods

    def rows(self, evaluator: Evaluator) -> TermRows:
        frame, argument = evaluator.frame, evaluator.argument
        periods = self.time.periods(frame[self.time.column], argument)
        series: Ints = np.zeros(len(frame), dtype=np.intp)
        unseen: tuple[tuple[str, ...], ...] = ()
        if self.series.columns:
            series, unseen = match_groups(self.series, frame, argument, known_groups=True)
        is_fitted = (series < len(self.series.levels)) & (periods >= 0) & (periods < self.time.n_periods)
        fitted_codes = series * self.length + np.maximum(periods - self.starts_at_zero, 0)
        other_codes = self.size + series * _CODES_PER_SERIES + _CODES_PER_SERIES // 2 + periods
        has_effect = periods != 0 if self.starts_at_zero else np.ones(len(frame))
        return TermRows(np.where(is_fitted, fitted_codes, other_codes), has_effect.astype(float)[:, None], unseen)

    def starting_theta(self, rows: TermRows) -> Floats:
        """Small steps that last, which the noise cannot stand in for."""
        theta = np.full(len(self.hyperparameter_names), 0.7)
        theta[: self.n_sds] = -1.0
        return theta

    @abstractmethod
    def dynamics(self, reported: Floats) -> tuple[Floats, Floats, Floats]:
        """The sd of the first period's effect, the persistence, and the sd of a step."""

    def draw_effects(self, rng: np.random.Generator, reported: Floats) -> Floats:
        start_sd, persistence, step_sd = self.dynamics(reported)
        normals = rng.standard_normal((self.time.n_periods, len(self.series.levels), reported.shape[1]))
        paths = _continued(start_sd * normals[0], normals[1:], persistence, step_sd)
        return paths[int(self.starts_at_zero) :].transpose(1, 0, 2).reshape(self.size, -1)

    def effect_source(self, known: Floats, reported: Floats, rows: TermRows, normals: KeyedNormals) -> EffectSource:
        codes = np.unique(rows.codes[rows.codes >= self.size])
        series, periods = np.divmod(codes - self.size, _CODES_PER_SERIES)
        periods -= _CODES_PER_SERIES // 2
        fitted, labels = known.reshape(-1, self.length, known.shape[-1]), self.series.levels + rows.unseen
        others = np.empty((len(codes), known.shape[-1]))
        for number in np.unique(series).tolist():
            path = fitted[number] if number < len(fitted) else None
            others[series == number] = self._outside(path, labels[number], periods[series == number], reported, normals)
        return _PathEffects(known, codes, others)

    def unfitted_moments(self, code: int, known: Floats, reported: Floats) -> tuple[Floats, Floats]:
        """By draw, the mean and variance of the effect with a `code` past the (effects, draws) `known` ones."""
        start_sd, persistence, step_sd = self.dynamics(reported)
        series, period = divmod(code - self.size, _CODES_PER_SERIES)
        period -= _CODES_PER_SERIES // 2
        end, variance, distance = 0 * start_sd, 0 * start_sd, abs(period)
        if series >= len(self.series.levels):
            variance = start_sd**2
        elif period > 0:
            end, distance = known[(series + 1) * self.length - 1], period - self.time.n_periods + 1
        elif not self.starts_at_zero:
            end = known[series * self.length]
        for _ in range(distance):
            variance = persistence**2 * variance + step_sd**2
        return persistence**distance * end, variance

    def _outside(
        self, fitted: Floats | None, label: tuple[str, ...], periods: Ints, reported: Floats, normals: KeyedNormals
    ) -> Floats:
        """One series' effects at `periods` that it has no draws for. Steps are keyed by their distance from an end."""
        start_sd, persistence, step_sd = self.dynamics(reported)
        key = (self.KIND, self.time.column, self.series.columns, label)
        if fitted is None:
            first = last = start_sd * normals.draw((*key, "start"), 1)[0]
            last_period = 0
        else:
            first, last = 0 * start_sd if self.starts_at_zero else fitted[0], fitted[-1]
            last_period = self.time.n_periods - 1
        effects = np.empty((len(periods), len(last)))
        for direction, end, distances in (("later", last, periods - last_period), ("earlier", first, -periods)):
            wanted = distances >= 0
            if wanted.any():
                steps = normals.draw((*key, direction), int(distances.max()))
                effects[wanted] = _continued(end, steps, persistence, step_sd)[distances[wanted]]
        return effects


def _continued(start: Floats, normals: Floats, persistence: Floats, step_sd: Floats) -> Floats:
    """`start`, and an effect for each row of `normals`. Either kind of path looks the same backwards."""
    path = np.concatenate([start[None], normals * step_sd])
    for period in range(1, len(path)):
        path[period] += persistence * path[period - 1]
    return path


@dataclass
class _PathEffects(EffectSource):
    known: Floats
    other_codes: Ints  # sorted
    others: Floats

    def __call__(self, codes: Ints) -> Floats:
        effects, is_other = self.known[np.minimum(codes, len(self.known) - 1)], codes >= len(self.known)
        effects[is_other, 0] = self.others[np.searchsorted(self.other_codes, codes[is_other])]
        return effects


@dataclass(frozen=True)
class RandomWalk(Path):
    """It starts at 0, unless its series need a level of their own."""

    KIND = "rw"
    step_rate: float = 1.0  # of the default prior on a step's sd

    @classmethod
    def learn(cls, call: Call, formula: Formula, evaluator: Evaluator) -> Self:
        walk = super().learn(call, formula, evaluator)
        by = path_columns(call)[1]
        starts_at_zero = not by.columns or _has_levels(formula, by, evaluator)
        return replace(walk, starts_at_zero=starts_at_zero, step_rate=walk.time.n_periods**0.5)

    @property
    def default_priors(self) -> dict[str, Prior]:
        """Steps add up, so it is their sum over all periods that is expected to be like the outcome's sd."""
        return super().default_priors | {self.hyperparameter_names[0]: exponential(self.step_rate, autoscale=True)}

    @property
    def hyperparameter_names(self) -> list[str]:
        return [f"sd(rw|{self.scope})", *(() if self.starts_at_zero else [f"sd(rw_start|{self.series.name})"])]

    @property
    def n_sds(self) -> int:
        return 1 if self.starts_at_zero else 2

    def dynamics(self, reported: Floats) -> tuple[Floats, Floats, Floats]:
        return 0 * reported[0] if self.starts_at_zero else reported[1], np.ones_like(reported[0]), reported[0]

    def precision(self, theta: Floats) -> Tridiagonal:
        log_start, n_series = theta[-1], len(self.series.levels)  # from 0, the first effect is one step
        step = np.exp(-2 * theta[0])
        values = np.array([np.exp(-2 * log_start) + step, 2 * step, step, -step])
        return Tridiagonal(values, n_series, self.length, -2 * n_series * (log_start + (self.length - 1) * theta[0]))


def _has_levels(formula: Formula, by: GroupTerm, evaluator: Evaluator) -> bool:
    """Whether another term gives each series an intercept."""
    if any(set(group.columns) == set(by.columns) and () in group.effects for group in formula.groups):
        return True
    factors = [term for term in formula.terms if all(syntax.source(part) in evaluator.learnt.levels for part in term)]
    whole = [term for term in factors if all(isinstance(part, Name) or _is_declared_column(part) for part in term)]
    return any(set(syntax.names_in(*term)) == set(by.columns) for term in whole)


def _is_declared_column(node: syntax.Node) -> bool:
    return isinstance(node, Call) and node.function == "C" and isinstance(node.arguments[0], Name)


class Autoregression(Path):
    """The sd that is reported is the stationary one. `theta` has that of a step, which stays put as rho nears 1."""

    KIND = "ar"

    @property
    def hyperparameter_names(self) -> list[str]:
        return [f"sd(ar|{self.scope})", f"rho(ar|{self.scope})"]

    @property
    def n_sds(self) -> int:
        return 1

    @property
    def priors_for_classes(self) -> dict[str, Prior]:
        """One class a period cannot tell fleeting effects from the link's noise. Scaled up together with them, the
        coefficients fill more of their priors, so under a long tail both would grow severalfold with no evidence.
        """
        return {self.hyperparameter_names[0]: normal(0, 0.5)}

    def reported(self, theta: Floats) -> Floats:
        return np.array([np.exp(theta[0]) * np.cosh(theta[1]), np.tanh(theta[1])])

    def unconstrained(self, reported: Floats) -> Floats:
        return np.array([np.log(self.dynamics(reported)[2]), np.arctanh(reported[1])])

    def log_jacobian(self, theta: Floats) -> Floats:
        return theta[0] - np.log(np.cosh(theta[1]))

    def dynamics(self, reported: Floats) -> tuple[Floats, Floats, Floats]:
        sd, rho = reported
        return sd, rho, sd * np.sqrt((1 - rho) * (1 + rho))

    def precision(self, theta: Floats) -> Tridiagonal:
        step, rho, n_series = np.exp(-2 * theta[0]), np.tanh(theta[1]), len(self.series.levels)
        values = np.array([step, (1 + rho**2) * step, step, -rho * step])
        return Tridiagonal(
            values, n_series, self.length, -2 * n_series * (self.length * theta[0] + np.log(np.cosh(theta[1])))
        )
