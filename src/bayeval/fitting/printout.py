"""What `print(fit)` and the notebook show."""

import textwrap
from dataclasses import replace

import pandas as pd

from bayeval.engines.health import Health
from bayeval.fitting.fit import Fit
from bayeval.fitting.tables import tidy
from bayeval.model.weekday_design import WeekdayDesign
from bayeval.support.display import Section, to_precision
from bayeval.support.errors import counted, shown


def describe(fit: Fit) -> list[Section]:
    model = fit.model
    numbers = tidy(fit)
    table = pd.DataFrame(
        [[to_precision(value, row[1]) for value in row] for row in numbers.to_numpy()],
        numbers.index.rename(None),
        ["median", "mad_sd", "2.5%", "97.5%"],
    )
    table["prior"] = pd.Series(_prior_texts(fit), dtype=object).reindex(table.index).fillna("")
    notes = [f"Group terms have the prior {model.stated_priors.covariance}."] if model.design.groupings else []
    if model.design.has_intercept and model.scaling.centres.any():
        notes.insert(0, "The Intercept's prior applies with the predictors at their means.")
    notes += [f"Warning: {trouble}" for trouble in fit.troubles] or [all_clear(fit)]
    return ["\n".join(heading(fit)), table, "\n".join(textwrap.fill(note, 110) for note in notes)]


def heading(fit: Fit) -> list[str]:
    model, design = fit.model, fit.model.design
    dropped = len(fit.used.frame) - fit.nobs
    lines = [
        f"formula: {fit.formula}",
        f"family:  {fit.family} ({model.family.link} link)",
        f"rows:    {fit.nobs:,}" + (f" ({dropped:,} more dropped for missing values)" if dropped else ""),
        f"draws:   {len(fit.posterior):,} in {counted(fit.posterior.chains, 'chain')} from the "
        f"{'prior alone (prior_PD)' if model.prior_only else 'posterior'}, by the {fit.engine} engine",
    ]
    if design.outcome.is_binary:
        lines[1] += f"; success is {shown(design.outcome.labels[1]) if design.outcome.labels else 1}"
    if isinstance(design, WeekdayDesign):
        lines[0] += " (empirical priors)" if design.is_identified else " (flat priors)"
    if design.groupings:
        sizes = {term.name: len(term.levels) for term in design.groupings}
        lines.insert(3, f"groups:  {', '.join(f'{name} ({size:,})' for name, size in sizes.items())}")
    return lines


def _prior_texts(fit: Fit) -> dict[str, str]:
    """After autoscaling."""
    model, table = fit.model, fit.model.coefficient_priors
    priors = {
        name: replace(prior, location=location, scale=scale, autoscale=False)
        for name, prior, location, scale in zip(
            model.design.names, model.stated_priors.coefficients, table.location, table.scale, strict=True
        )
    }
    if model.auxiliary_prior:
        priors[str(model.family.auxiliary)] = model.auxiliary_prior
    return {name: repr(prior).replace("location=", "").replace("scale=", "") for name, prior in priors.items()}


def all_clear(fit: Fit) -> str:
    if fit.engine == "numpy" and (fit.model.prior_only or not fit.model.family.discrete):
        return f"The {len(fit.posterior):,} draws are exact and independent."
    health = fit.posterior.health
    if health.rhat_of is None:  # the engine needed only a bound
        health = Health.of(fit.posterior.convergence, fit.model.parameters.names, health.chains)
    divergences = ", no divergences" if fit.engine == "stan" else ""
    return f"The chains agree: R-hat at most {health.rhat:.3f}, ESS at least {health.ess:,.0f}{divergences}."
