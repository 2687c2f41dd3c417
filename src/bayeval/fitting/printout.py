"""What `print(fit)` and the notebook show."""

import textwrap
from dataclasses import replace
from typing import Protocol

import numpy as np
import pandas as pd

from bayeval.data.row_values import UsedRows
from bayeval.engines.draws import Draws
from bayeval.engines.health import Health
from bayeval.engines.prior_checks import prior_cautions
from bayeval.engines.problem import Problem
from bayeval.fitting.estimates import summarise
from bayeval.fitting.recipes import Recipe
from bayeval.model.priors import Prior
from bayeval.model.specification import Model
from bayeval.support.display import Section, to_precision
from bayeval.support.errors import counted, shown

_MOST_DIAGNOSED_FOR_PRINTING = 5000


class Fitted(Protocol):
    """What is printed of a `Fit`."""

    @property
    def model(self) -> Model: ...
    @property
    def posterior(self) -> Draws: ...
    @property
    def recipe(self) -> Recipe: ...
    @property
    def used(self) -> UsedRows: ...
    @property
    def formula(self) -> str: ...
    @property
    def troubles(self) -> list[str]: ...


def describe(fit: Fitted) -> list[Section]:
    model = fit.model
    listed = slice(model.parameters.effects.start)
    numbers = summarise(fit.posterior.values[listed], pd.Index(model.parameters.names[listed]), 0.95)
    for position, baseline in model.design.baseline_names.items():
        numbers = numbers.reindex(numbers.index.insert(position, baseline), fill_value=0.0)
    table = pd.DataFrame(
        [[to_precision(value, row[1]) for value in row] for row in numbers.to_numpy()],
        numbers.index,
        ["median", "mad_sd", "2.5%", "97.5%"],
    )
    table["prior"] = pd.Series(_prior_texts(fit), dtype=object).reindex(table.index).fillna("")
    notes = [f"Group terms have the prior {model.stated_priors.covariance}."] if model.design.groupings else []
    if model.design.has_intercept and model.scaling.centres.any():
        notes.insert(0, "The Intercept's prior applies with the predictors at their means.")
    links = {parameter.name: parameter.link for parameter in model.family.parameters}
    for name in model.design.submodels:
        floor = links[name].inverse(np.array([-np.inf]))[0].round()
        what = f"{links[name].name}({name}{f' - {floor:g}' if floor else ''})"
        notes.append(f"The {name}_ coefficients are of {what}, whose prior applies at their predictors' means.")
    if model.family.classes:
        notes.insert(0, "The cutpoints' prior makes the class probabilities uniform at the predictors' means.")
    notes += [f"Warning: {trouble}" for trouble in fit.troubles] or [all_clear(fit)]
    notes += [f"Warning: {caution}" for caution in prior_cautions(Problem.of(model), fit.posterior)]
    return ["\n".join(heading(fit)), table, "\n".join(textwrap.fill(note, 110) for note in notes)]


def heading(fit: Fitted) -> list[str]:
    model, design = fit.model, fit.model.design
    lines = [
        f"formula: {fit.formula}",
        f"family:  {model.family.name} ({model.family.link.name} link)",
        f"rows:    {len(model.rows):,}{fit.recipe.row_remark(fit.used)}",
        f"draws:   {len(fit.posterior):,} in {counted(fit.posterior.chains, 'chain')} from the "
        f"{'prior alone (prior_PD)' if model.prior_only else 'posterior'}, by the {fit.posterior.engine} engine",
    ]
    if design.outcome.is_binary:
        lines[1] += f"; success is {shown(design.outcome.labels[1]) if design.outcome.labels else 1}"
    if model.family.classes:
        lines[1] += f"; classes {' < '.join(model.family.classes)}"
    lines[0] += "".join(f" ({remark})" for remark in (design.remark, fit.recipe.formula_remark) if remark)
    lines[0] += "".join(f"; {name} {submodel.source}" for name, submodel in design.submodels.items())
    if design.groupings:
        sizes = {term.name: len(term.levels) for term in design.groupings}
        lines.insert(3, f"groups:  {', '.join(f'{name} ({size:,})' for name, size in sizes.items())}")
    timelines = dict.fromkeys(term.timeline for term in design.latent_terms)
    lines[3:3] = [f"time:    {timeline}" for timeline in timelines if timeline is not None]
    return lines


def _prior_texts(fit: Fitted) -> dict[str, str]:
    """After autoscaling."""
    model, table = fit.model, fit.model.coefficient_priors
    priors = {
        name: replace(prior, location=location, scale=scale, autoscale=False)
        for name, prior, location, scale in zip(
            model.design.names, model.stated_priors.coefficients, table.location, table.scale, strict=True
        )
    }
    priors |= zip(model.family.parameter_names, model.auxiliary_priors, strict=True)
    priors |= model.hyperparameter_priors
    for name, submodel in model.design.submodels.items():
        slopes = zip(submodel.names[1:], model.scaling.submodels[name].sds[1:], strict=True)
        priors |= {f"{name}_{column}": Prior("normal", 0.0, 1 / sd) for column, sd in slopes}
    texts = {name: repr(prior).replace("location=", "").replace("scale=", "") for name, prior in priors.items()}
    return texts | {f"{name}_Intercept": f"{name} ~ {texts[name]}" for name in model.design.submodels}


def all_clear(fit: Fitted) -> str:
    health, names = fit.posterior.health, fit.model.parameters.names
    if health.is_independent:
        return f"The {len(fit.posterior):,} draws are exact and independent."
    failures = ", no divergences" if fit.posterior.engine == "stan" else ""
    if health.trajectories:
        failures = f", {health.failed_trajectories:,} of {health.trajectories:,} trajectories failed"
    if len(names) <= _MOST_DIAGNOSED_FOR_PRINTING:  # the engine may have needed only a bound, or the likely worst
        health = Health.of(fit.posterior.convergence, names, health.chains)
    return f"The chains agree: R-hat at most {health.rhat:.3f}, ESS at least {health.ess:,.0f}{failures}."
