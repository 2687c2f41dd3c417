"""What `print(fit)` and the notebook show."""

import textwrap
from typing import Protocol

import pandas as pd

from bayeval.data.row_values import UsedRows
from bayeval.engines.draws import Draws
from bayeval.engines.health import Health
from bayeval.engines.prior_checks import prior_cautions
from bayeval.engines.problem import Problem
from bayeval.fitting.estimates import summarise, with_baselines
from bayeval.fitting.recipes import Recipe
from bayeval.model.links import Log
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
    numbers = with_baselines(numbers, model.design)
    table = pd.DataFrame(
        [[to_precision(value, row[1]) for value in row] for row in numbers.to_numpy()],
        numbers.index,
        ["median", "mad_sd", "2.5%", "97.5%"],
    )
    table["prior"] = pd.Series(_prior_texts(fit), dtype=object).reindex(table.index).fillna("")
    notes = _prior_notes(model)
    notes += [f"Warning: {trouble}" for trouble in fit.troubles] or [all_clear(fit)]
    notes += [f"Warning: {caution}" for caution in prior_cautions(Problem.of(model), fit.posterior)]
    return ["\n".join(heading(fit)), table, "\n".join(textwrap.fill(note, 110) for note in notes)]


def _prior_notes(model: Model) -> list[str]:
    notes = []
    if model.family.classes:
        notes.append("The cutpoints' prior makes the class probabilities uniform at the predictors' means.")
    if model.design.has_intercept and model.scaling.centres.any():
        notes.append("The Intercept's prior applies with the predictors at their means.")
    if model.design.groupings:
        notes.append(f"Group terms have the prior {model.stated_priors.covariance}.")
    for parameter in model.family.parameters:
        if (name := parameter.name) in model.design.submodels:
            floor = parameter.link.floor if isinstance(parameter.link, Log) else 0
            what = f"{parameter.link.name}({name} - {floor:g})" if floor else f"{parameter.link.name}({name})"
            notes.append(f"The {name}_ coefficients are of {what}, whose prior applies at their predictors' means.")
    return notes


def heading(fit: Fitted) -> list[str]:
    model, design = fit.model, fit.model.design
    formula = fit.formula + "".join(f" ({remark})" for remark in (design.remark, fit.recipe.formula_remark) if remark)
    formula += "".join(f"; {name} {submodel.source}" for name, submodel in design.submodels.items())
    family = repr(model.family)
    if design.outcome.is_binary:
        family += f"; success is {shown(design.outcome.labels[1]) if design.outcome.labels else 1}"
    if model.family.classes:
        family += f"; classes {' < '.join(model.family.classes)}"
    lines = [
        f"formula: {formula}",
        f"family:  {family}",
        f"rows:    {len(model.rows):,}{fit.recipe.row_remark(fit.used)}",
    ]
    timelines = dict.fromkeys(term.timeline for term in design.latent_terms)
    lines += [f"time:    {timeline}" for timeline in timelines if timeline is not None]
    if design.groupings:
        sizes = {term.name: len(term.levels) for term in design.groupings}
        lines.append(f"groups:  {', '.join(f'{name} ({size:,})' for name, size in sizes.items())}")
    draws = f"{len(fit.posterior):,} in {counted(fit.posterior.chains, 'chain')}"
    source = "prior alone (prior_PD)" if model.prior_only else "posterior"
    return [*lines, f"draws:   {draws} from the {source}, by the {fit.posterior.engine} engine"]


def _prior_texts(fit: Fitted) -> dict[str, str]:
    """After autoscaling."""
    model = fit.model
    priors = {name: adjusted for name, (_, adjusted) in model.priors_by_name().items()}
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
