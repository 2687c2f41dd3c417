"""Finding every mode that has mass.

Each mode is another way to explain the same rows. Where a prior and the data conflict, the posterior can side with
either: more noise or a larger group sd explains the data away, and a Student-t prior can yield in its tail. With no
conflict, the noise, heavy tails, extra zeros and each latent term can stand in for one another. The search climbs
from a start for each of these.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayeval.engines.laplace.climb import WEAK_PRECISION, Mode, climb, climb_theta, near_the_data
from bayeval.engines.laplace.normal_noise import mode_by_normal_noise
from bayeval.engines.laplace.outliers import have_valley_between, past_far_predictors, past_other_outliers
from bayeval.engines.laplace.tails import across_each_tail
from bayeval.engines.laplace.target import Target
from bayeval.engines.propriety import require_noise_besides_outliers, require_noise_within_groups
from bayeval.support.arrays import Floats
from bayeval.support.errors import EngineError

NEGLIGIBLE_LOG_MASS = 14.0

_MOST_MODES = 16
_WALK_STEP, _LONGEST_WALK = 0.6, 25.0

Start = tuple[Floats, Floats]


def find_modes(target: Target, start: Start | None = None) -> list[Mode]:
    """Heaviest first, without repeats or negligible ones. `start` is the mode of a like posterior."""
    with np.errstate(all="ignore"):  # far points overflow, and then count as lowest
        if target.problem.has_other_noise_in_time:
            return [mode_by_normal_noise(target)]
        start = start or near_the_data(target)
        modes = [climb(target, *start)]
        require_noise_within_groups(target, modes[0])
        _add_new(target, modes, past_other_outliers(target, modes[0]))
        _add_new(target, modes, past_far_predictors(target, modes[0]))
        _add_new(target, modes, _with_the_family_or_a_term_alone(target, start))
        require_noise_besides_outliers(target, modes[0])
        in_conflict = bool(len(start[1])) and (
            is_far_from_prior(target, start[0]) or is_far_from_prior(target, modes[0].latent)
        )
        _add_new(target, modes, _other_ways_to_explain_the_spread(target, modes[0]))
        if in_conflict:
            data_side = without_priors(target, *start)
            _add_new(target, modes, iter([(data_side.latent, data_side.theta)]))
            searched: list[Mode] = []
            _search_tails(target, modes, searched)
            _add_new(target, modes, _along_each_scale(target, modes[0]))
            _search_tails(target, modes, searched)
    return modes


def sharing_the_mass(modes: list[Mode]) -> list[Mode]:
    """Those that would have a draw or more in thousands."""
    return [mode for mode in modes if mode.log_mass > modes[0].log_mass - 8]


def apart_in_theta(modes: list[Mode]) -> list[Mode]:
    """Without those whose `theta` is a heavier one's."""
    return [mode for number, mode in enumerate(modes) if all(_are_apart(mode, other) for other in modes[:number])]


def is_far_from_prior(target: Target, latent: Floats) -> bool:
    """A second mode gains no more than the priors' penalty, so with a small one there is no valley to cross."""
    return bool(np.maximum(target.priors.penalties(latent) - 2, 0).sum() > 1)


def without_priors(target: Target, latent: Floats, theta: Floats) -> Mode:
    """The mode under vague priors on the coefficients, centred at `latent`. Its `theta` suits `target` too."""
    table, n_fixed = target.problem.priors, target.units.n_fixed
    scale = np.maximum(table.scale, WEAK_PRECISION**-0.5)
    vague = replace(table, location=latent[:n_fixed, 0], scale=scale, df=np.full(n_fixed, np.inf))
    mode = climb(Target(replace(target.problem, priors=vague)), latent, theta[: target.units.n_theta])
    return replace(mode, theta=np.vstack([mode.theta, target.priors.likeliest_mixing(mode.latent)]))


def _add_new(target: Target, modes: list[Mode], starts: Iterator[Start]) -> None:
    for start in starts:
        mode = climb(target, *start)
        alike = [other for other in modes if not (_are_apart(mode, other) or have_valley_between(mode, other))]
        # A climb can stall on a plateau, so a far heavier point takes its place.
        if np.isfinite(mode.log_mass) and all(mode.log_mass > other.log_mass + 2 for other in alike):
            modes[:] = [*(other for other in modes if other not in alike), mode]
            modes.sort(key=lambda mode: -mode.log_mass)
            modes[:] = [mode for mode in modes if mode.log_mass > modes[0].log_mass - NEGLIGIBLE_LOG_MASS]
        if len(modes) > _MOST_MODES:
            raise EngineError(
                f"The priors conflict with the data, and the posterior has over {_MOST_MODES} separate modes, which "
                "cannot be weighed. Widen the coefficients' priors, or leave them at their defaults."
            )


def _search_tails(target: Target, modes: list[Mode], searched: list[Mode]) -> None:
    """From every mode that has mass, since each coefficient may side with its prior or with the data."""
    while len(target.priors.heavy) and (waiting := [mode for mode in modes if mode not in searched]):
        searched.append(waiting[0])
        _add_new(target, modes, across_each_tail(target, waiting[0]))


def _are_apart(first: Mode, second: Mode) -> bool:
    size = len(first.spread)
    gap = (first.theta - second.theta)[:, 0]
    distances = [np.linalg.norm(np.linalg.solve(mode.spread, gap[:size])) for mode in (first, second)]
    return bool(max(distances) > 2 or np.abs(gap[size:]).max(initial=0) > 3)


def _other_ways_to_explain_the_spread(target: Target, mode: Mode) -> Iterator[Start]:
    """From each term's own other starts, and from its sds near 0, where the noise or another term may do its job."""
    if target.problem.is_quadratic and all(term.timeline for term in target.priors.terms):
        return  # the sampler tries every way for time terms to share the spread
    terms, has_rival = target.priors.terms, target.units.n_auxiliary + len(target.priors.terms) > 1
    starts = [
        (place, start)
        for term, place, rows in zip(
            terms, target.units.hyperparameters, target.problem.model.rows.term_rows, strict=True
        )
        for start in term.other_starts(rows)
    ]
    if mode.approximation.is_stacked and (has_rival or starts):
        starts += [(place, mode.theta[place, 0] - 3) for place in target.units.sds]

    def is_back(theta: Floats) -> bool:
        return not _are_apart(replace(mode, theta=theta), mode)

    for place, start in starts:
        theta = mode.theta.copy()
        theta[place, 0] = start
        theta = climb_theta(mode.approximation.log_marginal, theta, np.arange(target.units.n_theta), 20, is_back)[0]
        if not is_back(theta):
            yield mode.latent, theta


def _with_the_family_or_a_term_alone(target: Target, start: Start) -> Iterator[Start]:
    """A group of zeros or of outliers can be put down to the family's `zero` or `nu`, or to its own effect."""
    for axis, parameter in enumerate(target.problem.family.parameters):
        if parameter.vanishes_at is None or not target.priors.terms:
            continue
        theta = start[1].copy()
        theta[axis] = parameter.link(np.array(parameter.vanishes_at))
        settled = climb(target, start[0], theta, held=axis, rounds=8)
        yield settled.latent, settled.theta
        for place, effects in zip(target.units.sds, target.units.effects, strict=True):
            latent, theta = start[0].copy(), start[1].copy()
            latent[effects], theta[place] = 0.0, theta[place] - 4
            settled = climb(target, latent, theta, held=place.start, rounds=8)
            yield settled.latent, settled.theta


def _along_each_scale(target: Target, mode: Mode) -> Iterator[Start]:
    """Walk along each of the family's parameters and each sd, and give the peaks on the way."""
    for axis in [*range(target.units.n_auxiliary), *target.units.sd_axes]:
        for step in (_WALK_STEP, -_WALK_STEP):
            here, is_rising, best = mode, False, mode.height
            while abs(here.theta[axis, 0] - mode.theta[axis, 0]) < _LONGEST_WALK:
                theta = here.theta.copy()
                theta[axis] += step
                there = climb(target, here.latent, theta, held=axis, rounds=4)
                if is_rising and not there.height > here.height:
                    yield here.latent, here.theta
                is_falling = not _ceiling(target, there) > _ceiling(target, here)
                here, is_rising, best = there, there.height > here.height, max(best, there.height)
                if is_falling and not is_rising and not _ceiling(target, here) > best - NEGLIGIBLE_LOG_MASS:
                    break
                if step < 0 and axis >= target.units.n_auxiliary and _has_no_say(mode, here, axis):
                    break


def _ceiling(target: Target, mode: Mode) -> float:
    """Its height if the coefficients' priors cost nothing. Once that is falling, no higher peak lies ahead."""
    return mode.height + float(target.priors.penalties(mode.latent).sum())


def _has_no_say(start: Mode, here: Mode, axis: int) -> bool:
    """Whether an sd has fallen so far below the noise that only its prior still changes."""
    return bool(here.theta[axis, 0] < min(start.theta[axis, 0] - 3, here.theta[: len(here.spread)].max() - 10))
