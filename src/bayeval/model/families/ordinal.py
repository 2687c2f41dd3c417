"""Ordered classes: P(y <= k) = F(cut_k - eta), where F is the inverse link."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from bayeval.model.families.contract import Auxiliary, Family, FamilyParameter, weighted_total
from bayeval.model.families.supports import CLASSES
from bayeval.model.links import IDENTITY, LOG, ROUNDED_CHANCE, ProbabilityLink
from bayeval.model.priors import DIRICHLET
from bayeval.support.arrays import Bools, Floats

GUIDE_SD = 2.5  # of the normal that stands in for the intercept's prior in the engines' approximations


class Ordinal(Family):
    """The outcome runs from `lowest` in steps of 1. As registered it has no classes: a fit's outcome gives them."""

    name, support, counts_repeats = "ordinal", CLASSES, True
    link: ProbabilityLink

    def __init__(self, link: ProbabilityLink, classes: tuple[str, ...] = (), lowest: int = 0) -> None:
        self.link, self.classes, self.lowest = link, classes, lowest
        names = [f"cut[{below}|{above}]" for below, above in pairwise(classes)]
        self.parameters = tuple(FamilyParameter(name, DIRICHLET, IDENTITY) for name in names)

    def cuts(self, auxiliary: Auxiliary) -> Floats:
        """(cutpoints, draws)."""
        return np.array(auxiliary)

    def _edges(self, auxiliary: Auxiliary) -> Floats:
        cuts = self.cuts(auxiliary)
        far = np.full((1, cuts.shape[1]), np.inf)
        return np.vstack([-far, cuts, far])

    def _bounds(self, y: Floats, eta: Floats, auxiliary: Auxiliary) -> tuple[Floats, Floats]:
        """Between which the noise fell."""
        edges, codes = self._edges(auxiliary), (y[:, 0] - self.lowest).astype(np.intp)
        return edges[codes] - eta, edges[codes + 1] - eta

    def probabilities(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        """(classes, rows, draws)."""
        edges, chances = self._edges(auxiliary), np.ones((len(self.classes), *eta.shape))
        for code, below in enumerate(self.link.below_each(edges[1:-1], eta)):
            chances[code] = below
        for code in range(len(chances) - 1, 0, -1):
            chances[code] -= chances[code - 1]
        for own, (lower, upper) in zip(chances, pairwise(edges), strict=True):
            if (rows := own.min(axis=1) < ROUNDED_CHANCE).any():
                own[rows] = self.link.between(lower - eta[rows], upper - eta[rows])
        return chances

    def mean_probabilities(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        cumulative = [below.mean(axis=1) for below in self.link.below_each(self.cuts(auxiliary), eta)]
        chances = np.diff(cumulative, axis=0, prepend=0.0, append=1.0)
        is_rounded = chances.min(axis=0) < ROUNDED_CHANCE
        if is_rounded.any():
            chances[:, is_rounded] = super().mean_probabilities(eta[is_rounded], auxiliary)
        return chances

    def log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return self.link.log_between(*self._bounds(y, eta, auxiliary))

    def total_log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return weighted_total(trials, self.log_density(y, eta, auxiliary, trials))

    def gradient(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        gradient = self.link.mean_score(*self._bounds(y, eta, auxiliary))
        gradient *= trials
        return gradient

    def information(self, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        bounds = self._edges(auxiliary)[:, None] - eta
        chances, slopes = np.diff(self.link.inverse(bounds), axis=0), np.diff(self.link.slope(bounds), axis=0)
        return trials * (slopes**2 / np.maximum(chances, 1e-15)).sum(axis=0)

    def simulate(self, rng: np.random.Generator, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        noisy, outcomes = eta + self.link.noise(rng, eta.shape), np.full(eta.shape, float(self.lowest))
        for cut in self.cuts(auxiliary):
            outcomes += noisy > cut
        return outcomes

    def mean(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        cuts = self.cuts(auxiliary)
        return self.lowest + len(cuts) - sum(self.link.below_each(cuts, eta), np.zeros(eta.shape))

    def moments(self, eta: Floats, auxiliary: Auxiliary) -> tuple[Floats, Floats]:
        """From the number of cutpoints above the outcome."""
        cuts, mean, square = self.cuts(auxiliary), np.zeros(eta.shape), np.zeros(eta.shape)
        for code, below in enumerate(self.link.below_each(cuts[::-1], eta)):
            mean += below
            below *= 2 * code + 1
            square += below
        return self.lowest + len(cuts) - mean, np.maximum(square - mean**2, 0)

    def at_ends(self, y: Floats, trials: Floats) -> tuple[Bools, Bools]:
        return y == self.lowest, y == self.lowest + len(self.classes) - 1


class AnchoredOrdinal(Ordinal):
    """As the engines sample it: with an intercept in `eta`, and the gaps between the cutpoints as its parameters.

    An intercept can move together with group effects, which cutpoints could not. The cutpoints' weighted mean is
    held at 0, with weights that leave the intercept nearly independent of the gaps.
    """

    has_joint_prior = has_ridges = True

    def __init__(self, reported: Ordinal, y: Floats) -> None:
        super().__init__(reported.link, reported.classes, reported.lowest)
        counts = np.bincount((y - self.lowest).astype(np.intp), minlength=len(self.classes)) + 1.0
        shares = counts / counts.sum()
        cuts = self.link(np.cumsum(shares)[:-1])
        scores = self.link.mean_score(np.r_[-np.inf, cuts], np.r_[cuts, np.inf])
        weights = self.link.slope(cuts) * np.diff(scores)
        self.weights, self._usual_cuts = weights / weights.sum(), cuts
        self.parameters = tuple(
            FamilyParameter(f"gap[{label}]", DIRICHLET, LOG, typical=gap)
            for label, gap in zip(self.classes[1:-1], np.diff(cuts), strict=True)
        )

    def cuts(self, auxiliary: Auxiliary) -> Floats:
        if not len(auxiliary):
            return np.zeros((1, 1))
        from_first = np.cumsum([np.zeros_like(auxiliary[0]), *auxiliary], axis=0)
        return from_first - self.weights @ from_first

    def gaps_and_intercept(self, cuts: Floats) -> tuple[Floats, Floats]:
        """Given the cutpoints of a model without an intercept."""
        return np.diff(cuts, axis=0), -self.weights @ cuts

    def joint_log_prior(self, intercept: Floats, auxiliary: Auxiliary) -> Floats:
        """Uniform class probabilities have the density of the link's slope at each cutpoint. The guide is undone."""
        return self.link.log_jacobian(self.cuts(auxiliary) - intercept).sum(axis=0) + (intercept / GUIDE_SD) ** 2 / 2

    def draw_joint_prior(self, rng: np.random.Generator, size: int) -> tuple[Floats, Floats]:
        return self.gaps_and_intercept(self.link(np.sort(rng.random((len(self.weights), size)), axis=0)))

    def rough_eta(self, y: Floats, trials: Floats) -> Floats:
        return np.full(y.shape, -self.weights @ self._usual_cuts)

    @property
    def stan_constants(self) -> Floats:
        return np.r_[self.lowest, GUIDE_SD, self.weights]
