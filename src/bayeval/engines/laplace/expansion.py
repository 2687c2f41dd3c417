"""The log-likelihood to second order in `latent`, with the expected information as its curvature.

Under other values of the family's parameters, the whole quadratic is multiplied by one `weight`. For a Gaussian that
is exact.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeval.engines.laplace.columns import Matrix
from bayeval.engines.laplace.layout import LARGEST_DENSE_INNER
from bayeval.engines.laplace.likelihood import Predictors
from bayeval.engines.laplace.target import Target
from bayeval.support.arrays import Floats
from bayeval.support.randomness import random_stream

if TYPE_CHECKING:
    from bayeval.engines.laplace.outer import OuterBlock

_TYPICAL_ROWS = 24
_SIMULATED_CELLS = 4000


@dataclass(frozen=True)
class Expansion:
    target: Target
    theta: Floats  # where it was made, as a column, like `centre`
    centre: Floats
    origin: Floats  # the centre with all effects at 0, where no large terms cancel however small an sd is
    score: Floats  # the quadratic's gradient at the origin
    drop: float  # how far it falls from the centre to the origin
    inner: Matrix  # the information of all but the outer block
    outer: OuterBlock[Any] | None
    typical_eta: Floats
    typical_y: Floats

    @classmethod
    def around(cls, target: Target, latent: Floats, theta: Floats, eta: Floats | None = None) -> Expansion:
        """At one point, or averaged over several. `eta` stands in for the linear predictor of `latent`."""
        likelihood, units = target.likelihood, target.units
        centre, mean_theta = latent.mean(axis=1, keepdims=True), theta.mean(axis=1, keepdims=True)
        if target.problem.is_quadratic:  # every point gives the same quadratic, and each costs a column of all rows
            latent, theta = centre, mean_theta
        at = likelihood.predictors(latent, theta)
        if eta is not None:
            at = Predictors(eta, theta, at.submodels)
        origin = centre.copy()
        origin[units.n_fixed :] = 0.0

        in_eta, in_submodels = likelihood.row_gradients(at)
        information = likelihood.family.curvature(likelihood.y, at.eta, likelihood.auxiliary(at), likelihood.trials)
        if target.problem.model.design.has_time_terms and units.n_auxiliary and len(information):
            # The noise can then all but vanish, and the points where it does would decide the average.
            totals = information.sum(axis=0)
            evening = np.exp(np.log(totals).mean()) / totals
            information, in_eta = information * evening, in_eta * evening
        gradient, mean_eta = in_eta.mean(axis=1, keepdims=True), at.eta.mean(axis=1, keepdims=True)
        if target.problem.has_other_noise_in_time:
            information = _as_a_scale_mixture(information, in_eta, likelihood.y - at.eta)
            gradient = information * (likelihood.y - mean_eta)
        elif target.problem.model.design.has_time_terms and not likelihood.family.discrete and latent.shape[1] > 1:
            information = information.mean(axis=1, keepdims=True)
            gradient = information * (likelihood.family.rough_eta(likelihood.y, likelihood.trials) - mean_eta)
        information = information.mean(axis=1)
        gap = mean_eta - likelihood.predictors(origin, mean_theta).eta
        score = likelihood.in_latent(
            gradient + information[:, None] * gap,
            {name: by_point.mean(axis=1, keepdims=True) for name, by_point in in_submodels.items()},
        )
        drop = float(np.sum(gap * (gradient + information[:, None] * gap / 2)))

        fixed = np.zeros((units.n_fixed, units.n_fixed))
        fixed[units.coefficients, units.coefficients] = likelihood.fixed.information(information)
        for name, x in target.problem.submodel_x.items():
            fixed[units.slopes[name], units.slopes[name]] = _submodel_information(target, at, name) * (x.T @ x)
        inner, outer = (fixed, None) if likelihood.effects is None else _blocks(target, fixed, information, score)
        typical = np.flatnonzero(likelihood.family.telling_rows(target.problem.y))
        typical = typical[:: max(len(typical) // _TYPICAL_ROWS, 1)]
        return cls(
            target, mean_theta, centre, origin, score, drop, inner, outer, mean_eta[typical], likelihood.y[typical]
        )

    @property
    def n_inner(self) -> int:
        return self.inner.shape[0]

    def weight(self, theta: Floats) -> Floats:
        """The information under each `theta`, over that under the expansion's own."""
        family = self.target.problem.family
        if not family.parameters or not len(self.typical_eta):
            return np.ones(theta.shape[1])
        both = np.hstack([self.theta[: len(family.parameters)], theta[: len(family.parameters)]])
        auxiliary = [parameter.link.inverse(row) for parameter, row in zip(family.parameters, both, strict=True)]
        eta = np.broadcast_to(self.typical_eta, (len(self.typical_eta), both.shape[1]))
        totals = family.curvature(self.typical_y, eta, auxiliary, np.ones((1, 1))).sum(axis=0)
        return totals[1:] / totals[0]


def _as_a_scale_mixture(information: Floats, gradients: Floats, errors: Floats) -> Floats:
    """The information shared out by each row's pull towards its outcome, as a column.

    The quadratic then peaks at the outcomes, which the effects must follow ever more closely as the noise shrinks.
    """
    pulls = np.divide(gradients, errors * information, out=np.ones_like(errors), where=errors * information != 0).mean(
        axis=1
    )
    return (information.mean(axis=1) * pulls / pulls.mean())[:, None]


def _submodel_information(target: Target, at: Predictors, name: str) -> float:
    """The mean square of the gradient, over outcomes simulated from the model."""
    likelihood, family = target.likelihood, target.problem.family
    if not len(at.eta):
        return 0.0
    rows = np.linspace(0, len(at.eta) - 1, _SIMULATED_CELLS // at.eta.shape[1] + 1).astype(np.intp)
    some = Predictors(at.eta[rows], at.theta, {key: values[rows] for key, values in at.submodels.items()})
    auxiliary, trials = likelihood.auxiliary(some), likelihood.trials[rows]
    y = family.simulate(random_stream(0), some.eta, auxiliary, trials)
    squares = family.parameter_gradient(name, y, some.eta, auxiliary, trials) ** 2
    return np.nan if np.isnan(squares).all() else float(np.nanmean(squares))  # nanmean would warn


def _blocks(target: Target, fixed: Floats, information: Floats, score: Floats) -> tuple[Matrix, OuterBlock[Any]]:
    """The information of a model with latent terms, cut into the inner block and the outer one."""
    from scipy import sparse

    from bayeval.engines.laplace.outer import dense_if_quicker

    units, effects = target.units, target.likelihood.effects
    n_inner = units.effects[units.outer_terms[0]].start
    n_others = n_inner - units.n_fixed
    with_fixed = np.zeros((effects.shape[1], units.n_fixed))
    with_fixed[:, units.coefficients] = target.likelihood.fixed.crossed_with(effects, information)
    inner, coupling = fixed, with_fixed[n_others:]
    if n_others:
        with_others = (effects.T @ (effects[:, :n_others] * information[:, None])).tocsr()
        coupling = dense_if_quicker(sparse.hstack([sparse.csr_array(coupling), with_others[n_others:]], format="csr"))
        corner = with_fixed[:n_others]
        if n_inner <= LARGEST_DENSE_INNER:
            inner = np.block([[fixed, corner.T], [corner, with_others[:n_others].toarray()]])
        else:
            inner = sparse.block_array([[fixed, corner.T], [corner, with_others[:n_others]]], format="csr")
    return inner, _outer_block(target, information, coupling, score[n_inner:])


def _outer_block(target: Target, information: Floats, coupling: Matrix, score: Floats) -> OuterBlock[Any]:
    from bayeval.engines.laplace.band import BandBlock
    from bayeval.engines.laplace.outer import LevelBlock

    problem, numbers = target.problem, target.units.outer_terms
    terms = [target.priors.terms[number] for number in numbers]
    if terms[0].timeline is not None:
        columns = target.likelihood.effects[:, -len(score) :]
        crossed = columns.T @ (columns * information[:, None])
        return BandBlock(terms, crossed, coupling, score, is_exact=problem.is_quadratic)
    rows, (n_levels, width) = problem.term_rows[numbers[0]], terms[0].shape
    blocks = np.empty((width, width, n_levels))
    for first, second in zip(*np.tril_indices(width), strict=True):
        products = information * rows.z[:, first] * rows.z[:, second]
        blocks[first, second] = blocks[second, first] = np.bincount(rows.codes, products, n_levels)
    return LevelBlock(blocks, coupling, score, target.layout, has_repeats=problem.is_quadratic)
