"""Exact, independent draws for a Gaussian likelihood with normal or flat priors on the coefficients.

The coefficients integrate out, leaving a one-dimensional density for sigma. That is tabulated and inverted, so it
may be wide or have two modes; the coefficients given sigma are then normal.
"""

import numpy as np

from bayeval.engines.contract import DeclinedError, Task
from bayeval.engines.draws import Draws
from bayeval.engines.health import Health
from bayeval.model.scalar_priors import scalar_log_density
from bayeval.support.arrays import Floats, triangular_factor
from bayeval.support.quadrature import quantiles_of_density

_TOLERANCE = 1e-4  # error allowed in the tabulated log density


def sample_exactly(task: Task) -> Draws:
    problem, sampling, rng = task.problem, task.sampling, task.rng
    if (
        not problem.is_quadratic
        or problem.term_rows
        or problem.priors.has_heavy_tails
        or problem.model.design.impropriety
    ):
        raise DeclinedError("its posterior has no closed form")
    priors, (sigma_prior,) = problem.priors, problem.auxiliary_priors
    order = np.argsort(~priors.is_flat, kind="stable")
    n_flat = int(priors.is_flat.sum())
    flat, proper = order[:n_flat], order[n_flat:]
    factor = triangular_factor(problem.factor[:, [*order, -1]])
    top, block, outcome = factor[:n_flat], factor[n_flat:-1, n_flat:-1], factor[n_flat:-1, -1]
    location, scale = priors.location[proper], priors.scale[proper]

    # In the basis `axes`, the standardised coefficients are independent given sigma.
    left, strength, axes = _accurate_svd(block * scale)
    misfit, squared_strength = left.T @ (outcome - block @ location), strength[:, None] ** 2
    spare_rows, residual = len(problem.y) - len(order), factor[-1, -1] ** 2

    def log_marginal(log_sigma: Floats) -> Floats:
        variance = np.exp(2 * log_sigma)
        total = variance + squared_strength
        evidence = -0.5 * (np.log(total).sum(axis=0) + misfit**2 @ (1 / total) + residual / variance)
        return evidence - (spare_rows - 1) * log_sigma + scalar_log_density(sigma_prior, np.exp(log_sigma))

    landmarks = np.abs(np.r_[1.0, np.linalg.norm(misfit), residual**0.5, sigma_prior.location, sigma_prior.scale])
    landmarks = np.log(landmarks[landmarks > 0])  # the density's features are there, or at least 0.5 wide
    grid = np.union1d(np.arange(landmarks.min() - 40, landmarks.max() + 40, 0.25), landmarks)
    sigma = np.exp(quantiles_of_density(log_marginal, grid, rng.random(sampling.n_draws), _TOLERANCE))

    noise = np.multiply(rng.standard_normal((sampling.n_draws, len(order))).T, sigma, order="C")
    root = np.sqrt(sigma**2 + squared_strength)
    along_axes = ((strength * misfit)[:, None] / root + noise[n_flat:]) / root
    coefficients = np.empty_like(noise)
    coefficients[proper] = location[:, None] + (axes * scale).T @ along_axes
    if n_flat:
        unexplained = top[:, -1:] - top[:, n_flat:-1] @ coefficients[proper] + noise[:n_flat]
        coefficients[flat] = np.linalg.solve(top[:, :n_flat], unexplained)
    values = problem.units.in_data_units(coefficients, np.log(sigma)[None])
    return Draws(
        problem.model.parameters, values, "numpy", Health(sampling.chains, ess=sampling.n_draws, is_independent=True)
    )


def _accurate_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """Where prior scales differ vastly the usual SVD loses the small columns, and Jacobi's does not."""
    sizes = np.linalg.norm(matrix, axis=0)
    if not sizes.any() or sizes.max() < 1e5 * sizes[sizes > 0].min():
        return np.linalg.svd(matrix)
    from scipy.linalg.lapack import dgejsv

    values, left, right, (numerator, denominator, *_), *_ = dgejsv(matrix, joba=0, jobr=0)
    return left, values * (numerator / denominator), right.T
