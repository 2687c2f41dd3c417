"""Remedies that let the spread grow or vary: a submodel, or an effect for each row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayeval.fitting.fit import Fit
from bayeval.model.families import FAMILIES, Family
from bayeval.model.families.contract import SIGMA
from bayeval.model.links import LOG
from bayeval.report.model_facts import PREDICTION, as_factor, is_logarithm, quoted
from bayeval.report.outcome_remedies import families
from bayeval.report.remedy_case import Case, Remedy, adding
from bayeval.support.arrays import Floats


def spread_model(case: Case) -> Iterator[Remedy]:
    fit, fix = case.fit, {}
    name = _spread_parameter(fit.model.family)
    if name is None:
        wider = next(families("neg_binomial_2", "zero_inflated_neg_binomial_2")(case), None)
        if wider is None:
            return
        name, fix = _spread_parameter(FAMILIES[wider.fix["family"]]), wider.fix
        assert name is not None
    submodels = {key: part.source for key, part in fit.model.design.submodels.items()}
    present = [term.strip() for term in submodels.get(name, "~").removeprefix("~").split(" + ") if term.strip()]
    terms = case.all_terms if case.variables == (PREDICTION,) else case.terms
    choices = [terms]
    if len(case.variables) == 1 and (x := case.evidence.numbers.get(case.variables[0])) is not None:
        if case.is_factor(case.variables[0]):
            choices = [[f"C({terms[0]})"]]
        elif len(np.unique(x)) > 2 and not _sigma_sets_the_mean(fit):
            choices.append([f"poly({terms[0]}, 2)"])
            choices = choices[::-1] if _spread_is_curved(x, case.evidence.residuals.values) else choices
    for added in choices:
        if added and not set(added) <= set(present):
            kept = [term for term in present if term not in terms and term not in added]
            text = f"~ {' + '.join([*kept, *added])}"
            yield Remedy(f"Let the spread depend on {', '.join(terms)}", fix | {"submodels": submodels | {name: text}})


def _spread_parameter(family: Family) -> str | None:
    """The first that can be any positive number: a scale, a shape or a precision."""
    return next((parameter.name for parameter in family.parameters if parameter.link == LOG), None)


def _sigma_sets_the_mean(fit: Fit) -> bool:
    """As exp(sigma^2 / 2), so that a sigma that curves upwards makes predictions explode just beyond the data."""
    family = fit.model.family
    return SIGMA in family.parameters and (is_logarithm(fit.model.design.outcome) or not family.is_location_scale)


def _spread_is_curved(x: Floats, z: Floats) -> bool:
    sizes, line = np.log(np.abs(z) + 0.1), (x - x.mean()) / x.std()
    straight, curved = (np.var(sizes - np.polyval(np.polyfit(line, sizes, degree), line)) for degree in (1, 2))
    return bool(len(z) * (straight - curved) > 4 * curved)


def group_spread(case: Case) -> Iterator[Remedy]:
    frame = case.evidence.used.selected
    if case.variables:
        term = " * ".join(as_factor(frame, name) for name in case.variables)
        yield from spread_model(replace(case, variables=(term,)))


def lacks_dispersion(fit: Fit) -> bool:
    """No family lets successes out of several trials spread more widely. An effect for each row does."""
    design = fit.model.design
    return design.outcome.is_paired and all(len(term.levels) < fit.nobs for term in design.groupings)


def row_effects(case: Case) -> Iterator[Remedy]:
    """Where `group=` names a column that tells the rows apart."""
    clusters = case.evidence.structure.clusters
    if lacks_dispersion(case.fit) and clusters and clusters.columns and len(clusters.groups) == len(case.evidence.used):
        yield adding("Give each row its own effect", f"+ (1 | {':'.join(map(quoted, clusters.columns))})")


def row_effects_advice(fit: Fit) -> str:
    """It needs a new column, which a fix never adds: new rows that reused its numbers would get fitted effects."""
    name = "row"
    while name in fit.used.frame.columns:
        name += "_"
    code = f'be.update(fit, ". ~ . + (1 | {name})", data=fit.data.assign({name}=range(fit.nobs)))'
    return f'Number the rows and give each its own effect, then predict other rows with re_form="new": {code}'
