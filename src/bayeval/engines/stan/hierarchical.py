"""Models with group terms on Stan: the data of `stan/hierarchical.stan`, and reading its draws."""

from typing import Any

import numpy as np
from scipy import sparse

from bayeval.engines.contract import Task
from bayeval.engines.draws import Draws
from bayeval.engines.laplace.climb import Mode
from bayeval.engines.laplace.columns import Matrix
from bayeval.engines.laplace.modes import sharing_the_mass
from bayeval.engines.problem import Problem
from bayeval.engines.stan.program_data import prior_data, program_variant, row_data, start_at
from bayeval.engines.stan.quadratic import Quadratic
from bayeval.engines.stan.runner import Job, Output, Tuning
from bayeval.support.arrays import Floats


def hierarchical_job(task: Task) -> Job:
    problem, units, modes = task.problem, task.problem.units, sharing_the_mass(task.modes)
    mode, quadratic = modes[0], Quadratic(task.target, modes[0])
    terms = quadratic.terms
    positions = [np.arange(units.n_theta)[units.hyperparameters[term.number]] for term in terms]
    sds = np.concatenate([own[: term.n_effects] for own, term in zip(positions, terms, strict=True)])
    partials = np.concatenate([own[term.n_effects :] for own, term in zip(positions, terms, strict=True)])
    data = row_data(problem) | decov_data(problem)
    data |= {
        "is_quadratic": int(problem.is_quadratic),
        "T": len(terms),
        "p": [term.n_effects for term in terms],
        "J": [term.n_levels for term in terms],
        "Q": units.n_latent - units.n_fixed,
        "pairs": len(partials),
        "log_sd_centre": mode.theta[sds, 0],
        "log_sd_spread": np.minimum(np.linalg.norm(mode.spread[sds], axis=1), 1.0),
    }
    data |= _likelihood_data(problem, mode, quadratic) | _approximation_data(problem, mode, quadratic)

    def read(output: Output) -> Draws:
        found = {name: values.T for name, values in output.variables.items()}
        theta = np.empty((units.n_theta, found["sds"].shape[1]))
        theta[: units.n_auxiliary], theta[sds], theta[partials] = (
            found["linked"],
            np.log(found["sds"]),
            found["z_partial"],
        )
        return output.draws(
            problem.model.parameters, units.in_data_units(np.vstack([found["beta"], found["effects"]]), theta)
        )

    def start(other: Mode) -> dict[str, Any]:
        z_sd = (other.theta[sds, 0] - data["log_sd_centre"]) / data["log_sd_spread"]
        return start_at(other, data) | {"z_sd": z_sd, "z_partial": other.theta[partials, 0]}

    tuning = Tuning(225, "diag_e", 0.95 if len(partials) else 0.85)
    starts = [start(other) for other in modes] if len(modes) > 1 else []
    variables = ("beta", "linked", "sds", "z_partial", "effects")
    return Job(program_variant("hierarchical", problem), data, variables, read, tuning, starts)


def decov_data(problem: Problem) -> dict[str, Any]:
    scales_decov = [parameter.scales_group_terms for parameter in problem.family.parameters]
    dispersion = scales_decov.index(True) + 1 if any(scales_decov) else 0
    return vars(problem.model.stated_priors.covariance) | {"dispersion": dispersion}


def compressed(name: str, matrix: Matrix) -> dict[str, Any]:
    rows = sparse.csr_array(matrix)
    rows.sort_indices()
    return {
        f"{name}_size": rows.nnz,
        f"{name}_w": rows.data,
        f"{name}_v": rows.indices + 1,
        f"{name}_u": rows.indptr + 1,
    }


def _likelihood_data(problem: Problem, mode: Mode, quadratic: Quadratic) -> dict[str, Any]:
    size = problem.units.n_fixed
    if not problem.is_quadratic:
        return {"n_gaussian": 0} | compressed("sparse", quadratic.columns[:, size:])
    residual = problem.y - problem.x @ mode.latent[:size, 0]
    columns = sparse.hstack([sparse.csr_array(residual[:, None]), quadratic.columns], format="csr")
    return {"n_gaussian": len(residual)} | compressed("sparse", columns.T @ columns)


def _approximation_data(problem: Problem, mode: Mode, quadratic: Quadratic) -> dict[str, Any]:
    """The last term is placed given all else; each other one given the coefficients, with the rest averaged out."""
    size, (*others, last) = problem.units.n_fixed, quadratic.terms
    information, latent = quadratic.information, mode.latent[:, 0]
    drift, beta_spread = quadratic.drift_and_spread()

    last_blocks = last.blocks(information)
    last_uncertainty = last.from_blocks(np.linalg.inv(last_blocks + last.precision))
    link = information[last.place, : last.place.start]
    without_last = information[: last.place.start, : last.place.start] - link.T @ last_uncertainty @ link

    blocks, scores, slopes = [], [], []
    for term in others:
        blocks.append(without_negative_curvature(term.blocks(without_last)))
        own = term.from_blocks(blocks[-1] + term.precision)
        scores.append(own @ latent[term.place])
        slopes.append(own @ drift[term.place.start - size : term.place.stop - size])
    blocks.append(last_blocks)
    slopes.append(link[:, :size].toarray())
    scores.append(quadratic.score_at_zero[last.place] - slopes[-1] @ latent[:size])

    unit = np.exp(2 * mode.theta[0, 0]) if problem.is_quadratic else 1.0  # Stan divides by the current sigma squared
    curvatures = unit * np.concatenate([block.transpose(1, 2, 0).ravel() for block in blocks])
    data = prior_data(problem, mode, beta_spread) | compressed("link", unit * link[:, size:])
    return data | {
        "H_size": len(curvatures),
        "H": curvatures,
        "score_at_centre": unit * np.concatenate(scores),
        "score_slope": unit * np.vstack(slopes),
    }


def without_negative_curvature(blocks: Floats) -> Floats:
    values, axes = np.linalg.eigh(blocks)
    return (axes * np.maximum(values, 0)[:, None, :]) @ axes.transpose(0, 2, 1)
