"""y ~ Student-t(nu, eta, sigma): a Gaussian whose outliers do not drag the fit."""

import numpy as np

from bayeval.model.families.contract import REALS, SIGMA, Auxiliary, Family, FamilyParameter
from bayeval.model.links import IDENTITY, Log
from bayeval.model.priors import gamma
from bayeval.support.arrays import Floats


class StudentT(Family):
    name, support, link = "student_t", REALS, IDENTITY
    parameters = (SIGMA, FamilyParameter("nu", gamma(2, 0.1), Log(floor=1.0), typical=7.0))

    def log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        from scipy.special import betaln

        sigma, nu = auxiliary
        density = (y - eta) ** 2
        density *= 1 / (nu * sigma**2)
        np.log1p(density, out=density)
        density *= -(nu + 1) / 2
        density -= betaln(0.5, nu / 2) + np.log(sigma * np.sqrt(nu))
        return density

    def gradient(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        sigma, nu = auxiliary
        errors = y - eta
        return (nu + 1) * errors / (nu * sigma**2 + errors**2)

    def information(self, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        sigma, nu = auxiliary
        return np.broadcast_to((nu + 1) / ((nu + 3) * sigma**2), eta.shape)

    def simulate(self, rng: np.random.Generator, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        sigma, nu = auxiliary
        return eta + sigma * rng.standard_t(nu, eta.shape)

    def variance(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        sigma, nu = auxiliary
        with np.errstate(divide="ignore"):
            return np.broadcast_to(sigma**2 * nu / np.maximum(nu - 2, 0), eta.shape)

    def excess_kurtosis(self, auxiliary: Auxiliary) -> Floats:
        with np.errstate(divide="ignore"):
            return 6 / np.maximum(auxiliary[1] - 4, 0)
