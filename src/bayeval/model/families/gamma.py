"""Positive amounts with mean exp(eta) and variance mean^2 / shape."""

import numpy as np

from bayeval.model.families.contract import TINY, Auxiliary, Family, FamilyParameter
from bayeval.model.families.counts import log_gamma
from bayeval.model.families.even_noise import EvenNoise
from bayeval.model.families.rescalings import Ratio
from bayeval.model.families.supports import POSITIVES
from bayeval.model.links import LOG
from bayeval.model.priors import lognormal
from bayeval.support.arrays import Floats


class Gamma(Family):
    name, support, link, rescaling = "gamma", POSITIVES, LOG, Ratio()
    parameters = (FamilyParameter("shape", lognormal(2, 3), typical=3.0),)

    def log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        (shape,) = auxiliary
        density = _deviance(y, eta)
        density *= -shape
        density += _log_peak(shape)
        density -= np.log(y)
        return density

    def total_log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        (shape,) = auxiliary
        if shape.ndim > 1:
            return super().total_log_density(y, eta, auxiliary, trials)
        return len(y) * _log_peak(shape) - shape * _deviance(y, eta).sum(axis=0) - np.log(y).sum()

    def gradient(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        ratios = LOG.inverse(np.log(y) - eta)
        ratios -= 1
        ratios *= auxiliary[0]
        return ratios

    def parameter_gradient(self, name: str, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        from scipy.special import digamma

        (shape,) = auxiliary
        return shape * (np.log(shape) - digamma(shape) - _deviance(y, eta))

    def information(self, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        return np.broadcast_to(auxiliary[0], eta.shape)

    def simulate(self, rng: np.random.Generator, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        (shape,) = auxiliary
        return np.maximum(rng.standard_gamma(shape, eta.shape) / shape * LOG.inverse(eta), TINY)

    def simulate_evenly(
        self, noise: EvenNoise, eta: Floats, mean: Floats, auxiliary: Auxiliary, trials: Floats
    ) -> Floats:
        outcomes = noise.gamma(auxiliary[0])
        outcomes *= mean
        return np.maximum(outcomes, TINY, out=outcomes)

    def moments(self, eta: Floats, auxiliary: Auxiliary) -> tuple[Floats, Floats]:
        mean = LOG.inverse(eta)
        return mean, mean**2 / auxiliary[0]


def _deviance(y: Floats, eta: Floats) -> Floats:
    """r - 1 - log(r), for the ratio r of the outcome to its mean."""
    log_ratios = np.log(y) - eta
    deviance = LOG.inverse(log_ratios)
    deviance -= 1
    deviance -= log_ratios
    return deviance


def _log_peak(shape: Floats) -> Floats:
    """The log density of log(y) at the mean. For a large shape, Stirling's series keeps its decimals."""
    stirling = np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape)
    return np.where(shape > 1000, stirling, shape * (np.log(shape) - 1) - log_gamma(shape))
