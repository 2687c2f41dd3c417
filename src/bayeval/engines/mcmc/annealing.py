"""Fitting a proposal to the `theta` of time terms, whose posterior can have several thin branches.

The mixture is fitted to the density raised to a power that rises to 1, so that it finds the branches while they are
wide. Every point that was ever evaluated counts in each fit.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayeval.engines.laplace.chart import Chart
from bayeval.engines.mcmc.mixture import Component, Mixture
from bayeval.support.arrays import Floats

_POWERS = (0.12, 0.25, 0.5, 0.75, 0.9)
_MOST_ROUNDS_AT_FULL_POWER = 4
_POINTS_PER_AXIS = 100
_FEW_ANCHORS, _MANY_ANCHORS = 12, 36
_GOOD_EFFICIENCY = 0.72
_MOST_COMPONENTS, _NEW_COMPONENTS = 24, 5
_POINTS_PER_NUMBER = 2.0  # effective ones, for each number that a component fits
_FITTED_POINTS = 1500
_DEFENDING_SHARE, _SCOUTING_SHARE = 0.14, 0.08
_SMALL_STEP, _LASTING_ANGLE = 0.12, 1.35
_MARGIN = 1.1  # on the fitted spreads, since a proposal that is too narrow does the more harm


@dataclass(frozen=True)
class _Round:
    points: Floats  # in the chart, like the densities
    log_target: Floats
    log_proposal: Floats

    def weights(self, power: float) -> Floats:
        """They sum to their effective number. The very largest are cut, so that one point cannot take over."""
        log_weights = np.nan_to_num(power * self.log_target - self.log_proposal, nan=-np.inf, neginf=-np.inf)
        weights = np.exp(log_weights - log_weights.max())
        weights = np.minimum(weights, np.sqrt(len(weights)) * weights.mean())
        return np.nan_to_num(weights * weights.sum() / (weights @ weights))


class Annealing:
    """`weigh` turns `theta` into points, which begin with it, and gives their log density.

    Where that rests on an interpolation, `anchor` makes it exact at some `theta`.
    """

    def __init__(
        self,
        weigh: Callable[[Floats], tuple[Floats, Floats]],
        anchor: Callable[[Floats], object],
        start: Mixture,
        rng: np.random.Generator,
    ) -> None:
        assert isinstance(start.chart, Chart)
        self.weigh, self.anchor, self.chart, self.rng = weigh, anchor, start.chart, rng
        modes = tuple(replace(mode, share=0.5 * mode.share) for mode in start.body)
        widened = [replace(mode, spread=mode.spread / np.sqrt(_POWERS[0])) for mode in modes]
        anywhere = _anywhere(self.chart, start.body[0])
        self.proposal = Mixture((*widened, anywhere), 12.0, 0.15, (*modes, anywhere), self.chart)
        self.fitted = list(self.proposal.body)
        self.rounds: list[_Round] = []

    def run(self) -> None:
        count = _POINTS_PER_AXIS * self.proposal.size
        for power in (*_POWERS, *[1.0] * _MOST_ROUNDS_AT_FULL_POWER):
            self.propose(count, is_refitted=True)
            self.refit(power)
            if power == 1 and self.rounds[-1].weights(power).sum() > _GOOD_EFFICIENCY * count:
                break

    def propose(self, count: int, *, is_refitted: bool = False) -> tuple[Floats, Floats]:
        """Points, and their log weights. Those since the last that `is_refitted` can be joined."""
        theta = self.proposal.draw(self.rng, count)
        if is_refitted:
            is_usual = 0 < len(self.rounds) <= len(_POWERS)  # a later round means that the weights were uneven
            self.anchor(theta[:, : _FEW_ANCHORS if is_usual else _MANY_ANCHORS])
        points, log_target = self.weigh(theta)
        (charted, log_jacobian), log_proposal = self.chart.from_theta(theta), self.proposal.log_density(theta)
        self.rounds.append(_Round(charted, log_target - log_jacobian, log_proposal - log_jacobian))
        return points, np.nan_to_num(log_target - log_proposal, nan=-np.inf, neginf=-np.inf)

    def refit(self, power: float = 1.0) -> None:
        points = np.hstack([one.points for one in self.rounds])
        weights = np.concatenate([one.weights(power) for one in self.rounds])
        effective = float(weights.sum())
        if not effective > 0:
            return
        chances = np.minimum(weights * _FITTED_POINTS / effective, 1.0)
        kept = self.rng.random(len(weights)) < chances
        points, weights = points[:, kept], weights[kept] / chances[kept]
        weights /= weights.sum()
        self.fitted = _refitted(_grown(self.fitted, self.rounds[-1], power, effective), points, weights)
        body = [*self.fitted, *_defences(self.chart, points, weights)]
        if power < 1 and (scout := _in_place_of_the_walk(self.chart, points, weights)):
            body = [*(replace(part, share=(1 - scout.share) * part.share) for part in body), scout]
        self.proposal = replace(self.proposal, body=tuple(body))


def fitted_to_chains(proposal: Mixture, theta: Floats, effective: float) -> Mixture:
    """The same fit to draws from the posterior itself, which are worth `effective` independent ones."""
    chart, count = proposal.chart, theta.shape[1]
    assert isinstance(chart, Chart)
    points, log_jacobian = chart.from_theta(theta)
    weights, drawn = (
        np.full(count, 1 / count),
        _Round(points, np.zeros(count), proposal.log_density(theta) - log_jacobian),
    )
    fitted = _refitted(_grown(list(proposal.body), drawn, 1.0, effective), points, weights)
    return Mixture((*fitted, *_defences(chart, points, weights)), 10.0, 0.15, proposal.modes or proposal.body, chart)


def _anywhere(chart: Chart, mode: Component) -> Component:
    """Over all correlations, and all ways to share the spread."""
    centre, sds = mode.centre.copy(), 2 * np.linalg.norm(mode.spread, axis=1)
    centre[chart.correlations], sds[chart.correlations] = 0.3, 1.0
    centre[chart.shares], sds[chart.shares] = 1 / (len(chart.shares) + 1), 0.3
    return Component(0.5, centre, np.diag(sds))


def _defences(chart: Chart, points: Floats, weights: Floats) -> list[Component]:
    """Wide components, for what the others miss.

    The data says nothing of the correlation of a term that vanishes, and one near 1 can stand in for a random walk.
    """
    centre = points @ weights
    sds = 1.3 * np.sqrt((points - centre[:, None]) ** 2 @ weights) + 1e-9
    parts = [(centre, sds)]
    for correlation in chart.correlations:
        step = correlation - 1  # of the same term
        is_small = points[step] < _SMALL_STEP * (1 if chart.sharing else centre[step] + 2 * sds[step])
        if weights[is_small].sum() > 0.003:
            own_centre, own_sds = centre.copy(), sds.copy()
            own_centre[step] = own_sds[step] = np.average(points[step, is_small], weights=weights[is_small])
            own_centre[correlation], own_sds[correlation] = 0.0, 1.1
            parts.append((own_centre, own_sds))
        is_lasting = points[correlation] > _LASTING_ANGLE
        if weights[is_lasting].sum() > 0.003:
            own_centre = np.average(points[:, is_lasting], axis=1, weights=weights[is_lasting])
            own_sds = sds.copy()
            own_sds[correlation] = np.pi / 2 - _LASTING_ANGLE
            parts.append((own_centre, own_sds))
    return [Component(_DEFENDING_SHARE / len(parts), at[:, None], np.diag(spread)) for at, spread in parts]


def _in_place_of_the_walk(chart: Chart, points: Floats, weights: Floats) -> Component | None:
    """Where the autoregression takes the walk's steps, a branch too thin to be found by chance."""
    if len(chart.shares) != 2 or len(chart.correlations) != 1:
        return None
    (correlation,), centre = chart.correlations, points @ weights
    (walk,), step = set(chart.shares) - {correlation - 1}, correlation - 1
    sds = np.sqrt((points - centre[:, None]) ** 2 @ weights) + 1e-9
    share = np.clip(centre[walk] / (1 - centre[step]), 1e-3, 0.9)
    centre[[walk, step, correlation]] = 0.2 * share, 1.1 * share, 1.3
    sds[[walk, step, correlation]] = 0.2 * share, 0.25 * share, 0.1
    return Component(_SCOUTING_SHARE, centre[:, None], np.diag(sds))


def _grown(body: list[Component], latest: _Round, power: float, effective: float) -> list[Component]:
    """With new components in place of the lightest, where the latest points found the proposal wanting."""
    size = len(latest.points)
    wanted = int(np.clip(effective / (_POINTS_PER_NUMBER * size * (size + 3) / 2), 3, _MOST_COMPONENTS))
    body = sorted(body, key=lambda part: -part.share)[: max(wanted - 3, 2)]
    heaviest = latest.points[:, np.argsort(latest.log_proposal - power * latest.log_target)]
    for point in heaviest.T[: min(wanted - len(body), _NEW_COMPONENTS), :, None]:
        nearest = max(body, key=lambda part: part.normal_log_density(point)[0])
        body.append(Component(0.3 / wanted, point, nearest.spread))
    return body


def _refitted(body: list[Component], points: Floats, weights: Floats) -> list[Component]:
    """By EM. A light component gets more than its share, since that is only an estimate."""
    for _ in range(4):
        parts = np.array([part.normal_log_density(points) for part in body])
        parts = np.exp(parts - parts.max(axis=0))
        parts *= weights / parts.sum(axis=0)
        body = [part.moved_to(points, own) for part, own in zip(body, parts, strict=True)]
    shares = np.array([part.share for part in body])
    shares = (1 - _DEFENDING_SHARE) * (0.9 * shares / shares.sum() + 0.1 / len(body))
    return [Component(share, part.centre, _MARGIN * part.spread) for share, part in zip(shares, body, strict=True)]
