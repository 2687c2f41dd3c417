"""Models with time terms or smooths on Stan: the data of `stan/latent.stan`, and reading its draws."""

from typing import Any

import numpy as np
from scipy import sparse

from bayeval.engines.contract import DeclinedError, Task
from bayeval.engines.draws import Draws
from bayeval.engines.laplace.band import band_order, band_templates
from bayeval.engines.laplace.climb import Mode
from bayeval.engines.laplace.modes import sharing_the_mass
from bayeval.engines.stan.hierarchical import compressed, decov_data, without_negative_curvature
from bayeval.engines.stan.program_data import prior_data, program_variant, row_data, scalar_prior_data, start_at
from bayeval.engines.stan.quadratic import Quadratic, Term, solve
from bayeval.engines.stan.runner import Job, Output, Tuning
from bayeval.model.grouping import Grouping
from bayeval.model.latent import LatentTerm
from bayeval.model.paths import Autoregression, RandomWalk
from bayeval.model.smooths import Smooth
from bayeval.support.arrays import Floats, Ints


def latent_job(task: Task) -> Job:
    problem, units, modes = task.problem, task.problem.units, sharing_the_mass(task.modes)
    mode, quadratic, every = modes[0], Quadratic(task.target, modes[0]), problem.model.design.latent_terms
    numbers = sorted(units.term_order, key=lambda number: every[number].timeline is not None)
    terms = [every[number] for number in numbers]
    effects = np.concatenate([np.arange(units.n_latent)[units.effects[number]] for number in numbers])
    n_in_time = sum(term.size for term in terms if term.timeline is not None)
    others, in_time = np.split(effects, [len(effects) - n_in_time])
    hyperparameters = slice(units.n_auxiliary, units.n_theta)
    kinds, widths, counts = np.transpose([_kind_and_shape(term) for term in terms])

    data = row_data(problem, always_rows=True) | decov_data(problem) | _term_priors(task, terms)
    data |= {
        "has_scale": int(problem.family.is_location_scale),
        "T": len(terms),
        "kind": kinds,
        "p": widths,
        "J": counts,
        "M": units.n_theta - units.n_auxiliary,
        "first": [units.hyperparameters[number].start - units.n_auxiliary + 1 for number in numbers],
        "theta_centre": mode.theta[hyperparameters, 0],
        "theta_spread": np.minimum(np.linalg.norm(mode.spread[hyperparameters], axis=1), 1.0),
        "Q": len(others),
        "R": len(in_time),
    }
    data |= compressed("sparse", quadratic.columns[:, effects])
    data |= _band_data(quadratic, terms, np.r_[: units.n_fixed, others], in_time)
    data |= _approximation_data(task, mode, quadratic, in_time)

    def read(output: Output) -> Draws:
        found = {name: values.T for name, values in output.variables.items()}
        latent = np.empty((units.n_latent, found["theta"].shape[1]))
        latent[: units.n_fixed], latent[effects] = found["beta"], found["effects"]
        values = units.in_data_units(latent, np.vstack([found["linked"], found["theta"]]))
        return output.draws(problem.model.parameters, values)

    def start(other: Mode) -> dict[str, Any]:
        z_theta = (other.theta[hyperparameters, 0] - data["theta_centre"]) / data["theta_spread"]
        return start_at(other, data) | {"z_theta": z_theta}

    starts = [start(other) for other in modes] if len(modes) > 1 else []
    variables = ("beta", "linked", "theta", "effects")
    return Job(program_variant("latent", problem), data, variables, read, Tuning(400, "diag_e", 0.95), starts)


def _kind_and_shape(term: LatentTerm) -> tuple[int, int, int]:
    """The program's `kind`, `p` and `J`."""
    if isinstance(term, Grouping):
        return 1, term.shape[1], term.shape[0]
    if isinstance(term, Smooth):
        return 2, 1, term.size
    if isinstance(term, RandomWalk):
        return 3 if term.starts_at_zero else 4, term.length, len(term.series.levels)
    if isinstance(term, Autoregression):
        return 5, term.length, len(term.series.levels)
    raise DeclinedError(f"its Stan program has no term like {term.label}", remedy="Use engine='numpy'.")


def _term_priors(task: Task, terms: list[LatentTerm]) -> dict[str, Any]:
    priors = task.problem.units.term_priors().hyperparameters
    sds = [priors[name] for term in terms for name in list(term.default_priors)[: term.n_sds]]
    rhos = [priors[name] for term in terms for name in list(term.default_priors)[term.n_sds :]]
    return {"n_sds": len(sds), "n_rhos": len(rhos)} | scalar_prior_data("sd", sds) | scalar_prior_data("rho", rhos)


def _band_data(quadratic: Quadratic, terms: list[LatentTerm], rest: Ints, in_time: Ints) -> dict[str, Any]:
    paths = [term for term in terms if term.timeline is not None]
    order: Ints = np.arange(0)
    templates: Floats = np.zeros((1, 0, 0))
    if paths:
        order = band_order(paths)[0]
        templates = band_templates(paths, quadratic.information[in_time][:, in_time], np.argsort(order))
    score = sparse.csr_array(quadratic.score_at_zero[in_time[order], None])
    link = sparse.hstack([score, -quadratic.information[in_time[order]][:, rest]])
    data = {"place": np.argsort(order) + 1, "W": templates.shape[2], "n_templates": len(templates)}
    return data | compressed("templates", templates.reshape(len(templates), -1).T) | compressed("link", link)


def _approximation_data(task: Task, mode: Mode, quadratic: Quadratic, in_time: Ints) -> dict[str, Any]:
    """Each group term and smooth is placed given the coefficients, with the time terms averaged out."""
    size, latent = task.problem.units.n_fixed, mode.latent[:, 0]
    drift, beta_spread = quadratic.drift_and_spread()
    curvatures: list[Floats] = [np.empty(0)]
    scores, slopes = [np.empty(0)], [np.empty((0, size))]
    for term in quadratic.terms:
        if not isinstance(task.target.priors.terms[term.number], Grouping):  # its effects are like separate levels
            term = Term(term.number, term.n_effects, 1, term.place, term.precision[:1, :1])
        blocks = without_negative_curvature(_blocks_without_time(quadratic, term, in_time))
        own = term.from_blocks(blocks + term.precision)
        curvatures.append(blocks.transpose(1, 2, 0).ravel())
        scores.append(own @ latent[term.place])
        slopes.append(own @ drift[term.place.start - size : term.place.stop - size])
    return prior_data(task.problem, mode, beta_spread) | {
        "H_size": sum(map(len, curvatures)),
        "H": np.concatenate(curvatures),
        "score_at_centre": np.concatenate(scores),
        "score_slope": np.vstack(slopes),
    }


def _blocks_without_time(quadratic: Quadratic, term: Term, in_time: Ints) -> Floats:
    blocks = term.blocks(quadratic.information)
    if not len(in_time):
        return blocks
    link = quadratic.information[in_time][:, term.place].toarray()
    solved = solve(quadratic.precision[in_time][:, in_time], link)
    shape = len(link), term.n_effects, term.n_levels
    return blocks - np.einsum("taj,tbj->jab", link.reshape(shape), solved.reshape(shape))
