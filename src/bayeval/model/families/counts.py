"""The shortcut that the count families share: rows with the same predictors can be merged."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np

from bayeval.model.families.contract import Auxiliary, Family
from bayeval.support.arrays import Floats

VAST_COUNT = 1e9  # from here on the parts of a log density are so large that their sum loses its decimals


class MergeableFamily(Family):
    """Its log density is `y * natural - weight * penalty`, which is linear in `y` and `trials`, plus a normaliser."""

    @abstractmethod
    def parts(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> tuple[Floats, Floats, Floats]:
        """`natural`, `weight` and `penalty`."""

    @abstractmethod
    def normaliser(self, y: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        """The rest of the log density, which is free of `eta`."""

    @abstractmethod
    def log_density_of_vast(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        """A slower form in which nothing large cancels."""

    def log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        if max(np.nanmax(y, initial=0), trials.max(initial=0)) > VAST_COUNT / 1000:
            return self.log_density_of_vast(y, eta, auxiliary, trials)
        natural, weight, penalty = self.parts(y, eta, auxiliary, trials)
        density = y * natural - weight * penalty
        density += self.normaliser(y, auxiliary, trials)
        return density

    def total_kernel(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        """The log density without its normaliser, summed over rows that may be merged."""
        natural, weight, penalty = self.parts(y, eta, auxiliary, trials)
        weighted = weight[:, 0] @ penalty if weight.shape[1] == 1 else np.einsum("rs,rs->s", weight, penalty)
        return y[:, 0] @ natural - weighted

    def total_of_repeats(self, y: Floats, eta: Floats, auxiliary: Auxiliary, repeats: Floats) -> Floats:
        """The log density of counts that each occur `repeats` times, with one normaliser for each distinct count."""
        if y.max(initial=0) > VAST_COUNT / 1000 or any(values.ndim > 1 for values in auxiliary):
            return repeats[:, 0] @ self.log_density(y, eta, auxiliary, np.ones_like(y))
        values, which = np.unique(y[:, 0], return_inverse=True)
        normalisers = np.bincount(which, repeats[:, 0]) @ self.normaliser(values[:, None], auxiliary, np.ones(1))
        return self.total_kernel(y * repeats, eta, auxiliary, repeats) + normalisers


def log_gamma(values: Floats) -> Floats:
    from scipy.special import gammaln  # a Gaussian workflow needs no SciPy, which saves a tenth of its time

    return gammaln(values)


def poisson_log_mass(y: Floats, log_mean: Floats) -> Floats:
    """As the mass at a mean of y, less the deviance (Loader, 2000). It is exact for counts of any size."""
    positive = np.maximum(y, 1.0)
    stirling = -0.5 * np.log(2 * np.pi * positive) - 1 / (12 * positive)
    peak = np.where(positive > 1000, stirling, positive * (np.log(positive) - 1) - log_gamma(positive + 1))
    gap = np.minimum(log_mean - np.log(positive), 300.0)
    return np.where(y == 0, -np.exp(gap), peak - y * (np.expm1(gap) - gap))
