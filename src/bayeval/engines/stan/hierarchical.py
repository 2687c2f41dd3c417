"""Models with group terms on Stan: the data of `stan/hierarchical.stan`, and reading its draws."""

from typing import Any

import numpy as np
from scipy import sparse

from bayeval.engines.draws import Draws
from bayeval.engines.problem import GroupDraws, Problem
from bayeval.engines.settings import Sampling
from bayeval.engines.stan.group_mode import GroupMode, Sparse, Term, solve
from bayeval.engines.stan.program_data import count_data, prior_data
from bayeval.engines.stan.runner import Job, Output, Tuning, run_job
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, shown


def sample_hierarchical(problem: Problem, sampling: Sampling, rng: np.random.Generator) -> Draws:
    mode = GroupMode(problem)
    terms = mode.terms
    if not problem.family.discrete:
        _require_noise(problem, mode)
    data = prior_data(problem) | count_data(problem) | vars(problem.model.stated_priors.covariance)
    data |= {
        "T": len(terms),
        "p": [term.n_effects for term in terms],
        "J": [term.n_levels for term in terms],
        "Q": len(mode.point) - problem.n_coefficients,
        "pairs": sum(_pairs(term) for term in terms),
    }
    data |= _likelihood_data(problem, mode) | _approximation_data(problem, mode)

    def read(output: Output) -> Draws:
        found = output.variables
        sds = _split(found["sds"], [term.n_effects for term in terms])
        correlations = _split(found["correlations"], [_pairs(term) for term in terms])
        effects = _split(found["effects"], [term.n_effects * term.n_levels for term in terms])
        groups = {
            term.number: GroupDraws(
                sd, correlation, effect.reshape(term.n_effects, term.n_levels, -1).transpose(1, 0, 2)
            )
            for term, sd, correlation, effect in zip(terms, sds, correlations, effects, strict=True)
        }
        values = problem.in_data_units(found["beta"], found["aux"][:, 0], [groups[number] for number in sorted(groups)])
        return Draws.from_chains(
            problem.model.parameters, values, "stan", output.chains, output.divergences, output.treedepth_hits
        )

    starts = []
    if problem.priors.has_heavy_tails:  # they can make a second mode at the prior's location
        other = GroupMode(problem, from_prior=True).point[: problem.n_coefficients]
        z_beta = np.linalg.solve(data["beta_spread"], other - data["beta_centre"])
        starts = [{"z_beta": np.zeros_like(z_beta)}, {"z_beta": z_beta}] if np.linalg.norm(z_beta) > 2 else []
    tuning = Tuning(225, "diag_e", 0.95 if data["pairs"] else 0.85)
    variables = ("beta", "aux", "sds", "correlations", "effects")
    return run_job(Job("hierarchical", data, variables, read, tuning, starts), sampling, rng)


def _require_noise(problem: Problem, mode: GroupMode) -> None:
    """With rows to spare, a perfect fit would send sigma to 0."""
    if len(problem.y) <= mode.matrix.shape[1]:
        return
    products = (mode.matrix.T @ mode.matrix).tocsr()
    solution = solve(products + sparse.diags_array(1e-10 * products.diagonal() + 1e-30), mode.matrix.T @ problem.y)
    if np.std(problem.y - mode.matrix @ solution) < 1e-8:
        raise BayevalError(
            f"The predictors and groups reproduce the outcome {shown(problem.model.design.outcome.label)} exactly, so "
            "sigma would be 0. If it is constant within groups, keep one row a group and use be.stan_glm."
        )


def _pairs(term: Term) -> int:
    return term.n_effects * (term.n_effects - 1) // 2


def _split(draws: Floats, sizes: list[int]) -> list[Floats]:
    return np.split(draws.T, np.cumsum(sizes)[:-1])


def _compressed(name: str, matrix: Sparse) -> dict[str, Any]:
    rows = sparse.csr_array(matrix)
    rows.sort_indices()
    return {
        f"{name}_size": rows.nnz,
        f"{name}_w": rows.data,
        f"{name}_v": rows.indices + 1,
        f"{name}_u": rows.indptr + 1,
    }


def _likelihood_data(problem: Problem, mode: GroupMode) -> dict[str, Any]:
    size = problem.n_coefficients
    if problem.family.discrete:
        return {"n_gaussian": 0} | _compressed("sparse", mode.matrix[:, size:])
    residual = problem.y - problem.x @ mode.point[:size]
    columns = sparse.hstack([sparse.csr_array(residual[:, None]), mode.matrix], format="csr")
    return {"n_gaussian": len(residual)} | _compressed("sparse", columns.T @ columns)


def _approximation_data(problem: Problem, mode: GroupMode) -> dict[str, Any]:
    """The last term is placed given all else; each other one given the coefficients, with the rest averaged out."""
    size, (*others, last) = problem.n_coefficients, mode.terms
    information, centre = mode.information, mode.point[:size]
    precision = (information + mode.penalty).tocsr()
    coupling = information[size:, :size].toarray()
    drift = solve(precision[size:, size:], coupling) if size else coupling  # of the effects' mode as coefficients move
    marginal = precision[:size, :size].toarray() - coupling.T @ drift
    variances, axes = np.linalg.eigh(marginal)

    last_blocks = last.blocks(information)
    last_uncertainty = last.from_blocks(np.linalg.inv(last_blocks + np.linalg.inv(mode.covariances[-1])))
    link = information[last.place, : last.place.start]
    without_last = information[: last.place.start, : last.place.start] - link.T @ last_uncertainty @ link

    blocks, pulls, slopes = [], [], []
    for term, covariance in zip(others, mode.covariances, strict=False):
        blocks.append(_without_negative_curvature(term.blocks(without_last)))
        own = term.from_blocks(blocks[-1] + np.linalg.inv(covariance))
        pulls.append(own @ mode.point[term.place])
        slopes.append(own @ drift[term.place.start - size : term.place.stop - size])
    blocks.append(last_blocks)
    slopes.append(link[:, :size].toarray())
    pulls.append(mode.pull[last.place] - slopes[-1] @ centre)

    unit = mode.noise_variance  # Stan divides by the current sigma squared
    curvatures = unit * np.concatenate([block.transpose(1, 2, 0).ravel() for block in blocks])
    return _compressed("link", unit * link[:, size:]) | {
        "H_size": len(curvatures),
        "H": curvatures,
        "pull_at_centre": unit * np.concatenate(pulls),
        "pull_slope": unit * np.vstack(slopes),
        "beta_centre": centre,
        "beta_spread": axes / np.sqrt(np.maximum(variances, 1e-14 * variances.max(initial=0))),
        "log_aux_centre": mode.log_auxiliary,
        "log_aux_spread": mode.log_auxiliary_sd,
        "log_sd_centre": np.concatenate([0.5 * np.log(np.diag(covariance)) for covariance in mode.covariances]),
        "log_sd_spread": 1 / np.sqrt(1 + 2 * np.concatenate(mode.informed_levels)),
    }


def _without_negative_curvature(blocks: Floats) -> Floats:
    values, axes = np.linalg.eigh(blocks)
    return (axes * np.maximum(values, 0)[:, None, :]) @ axes.transpose(0, 2, 1)
