"""y ~ Student-t(nu, eta, sigma): a Gaussian whose outliers do not drag the fit."""

import numpy as np

from bayeval.model.families.contract import SIGMA, Auxiliary, Family, FamilyParameter, weighted_total
from bayeval.model.families.even_noise import EvenNoise, quick_exp
from bayeval.model.families.rescalings import Shift
from bayeval.model.families.resistant_fits import NU, resistant_fits
from bayeval.model.families.supports import REALS
from bayeval.model.links import IDENTITY, Log
from bayeval.model.priors import gamma
from bayeval.support.arrays import Floats, log1p_in_place

_MOST_COLUMNS_SEARCHED = 300


class StudentT(Family):
    name, support, link, rescaling = "student_t", REALS, IDENTITY, Shift()
    parameters = (SIGMA, FamilyParameter("nu", gamma(2, 0.1), Log(floor=1.0), typical=7.0, vanishes_at=100.0))
    has_heavy_tails = True

    def log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        sigma, nu = auxiliary
        return -(nu + 1) / 2 * _penalty(y, eta, sigma, nu) - _log_normaliser(sigma, nu)

    def total_log_density(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        sigma, nu = auxiliary
        if nu.ndim > 1:
            return super().total_log_density(y, eta, auxiliary, trials)
        normalisers = weighted_total(np.ones_like(y), _log_normaliser(sigma, nu))
        return -(nu + 1) / 2 * _penalty(y, eta, sigma, nu).sum(axis=0) - normalisers

    def gradient(self, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        sigma, nu = auxiliary
        errors = y - eta
        return (nu + 1) * errors / (nu * sigma**2 + errors**2)

    def parameter_gradient(self, name: str, y: Floats, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        if name != SIGMA.name:
            return super().parameter_gradient(name, y, eta, auxiliary, trials)
        return (y - eta) * self.gradient(y, eta, auxiliary, trials) - 1

    def information(self, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        sigma, nu = auxiliary
        return np.broadcast_to((nu + 1) / ((nu + 3) * sigma**2), eta.shape)

    def simulate(self, rng: np.random.Generator, eta: Floats, auxiliary: Auxiliary, trials: Floats) -> Floats:
        sigma, nu = auxiliary
        return eta + sigma * rng.standard_t(nu, eta.shape)

    def simulate_evenly(
        self, noise: EvenNoise, eta: Floats, mean: Floats, auxiliary: Auxiliary, trials: Floats
    ) -> Floats:
        sigma, nu = auxiliary
        outcomes = quick_exp(-0.5 * noise.log_gamma(nu / 2))
        outcomes *= noise.normal()
        outcomes *= sigma
        outcomes += eta
        return outcomes

    def moments(self, eta: Floats, auxiliary: Auxiliary) -> tuple[Floats, Floats]:
        sigma, nu = auxiliary
        with np.errstate(divide="ignore"):
            return eta, np.broadcast_to(sigma**2 * nu / np.maximum(nu - 2, 0), eta.shape)

    def further_starts(self, x: Floats, errors: Floats, auxiliary: Auxiliary) -> tuple[Floats, Floats, Floats] | None:
        if not 0 < x.shape[1] < min(len(x), _MOST_COLUMNS_SEARCHED):
            return None
        shifts, scales = resistant_fits(x / auxiliary[0], (errors / auxiliary[0])[:, 0])
        return shifts, np.log(scales), self.parameters[1].link(np.full((1, 1), NU))

    def excess_kurtosis(self, auxiliary: Auxiliary) -> Floats:
        with np.errstate(divide="ignore"):
            return 6 / np.maximum(auxiliary[1] - 4, 0)


def _penalty(y: Floats, eta: Floats, sigma: Floats, nu: Floats) -> Floats:
    squares = y - eta
    squares *= squares
    squares *= 1 / (nu * sigma**2)
    return log1p_in_place(squares, nu.max(initial=0))


def _log_normaliser(sigma: Floats, nu: Floats) -> Floats:
    from scipy.special import betaln

    return betaln(0.5, nu / 2) + np.log(sigma * np.sqrt(nu))
