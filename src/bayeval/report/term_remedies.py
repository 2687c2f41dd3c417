"""Remedies that add terms to the formula."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bayeval.model import syntax
from bayeval.report.model_facts import as_factor, columns_inside, quoted
from bayeval.report.remedy_case import Case, Remedy, Source, adding

_FEWEST_VALUES_FOR_A_SMOOTH = 10
_DAYS_FOR_A_YEARLY_SEASON = 550
_FEWEST_GROUPS_TO_POOL = 6


def curves(case: Case) -> Iterator[Remedy]:
    (name,), (term,) = case.variables, case.terms
    x = case.evidence.numbers[name]
    if name in columns_inside(case.fit, "s") or case.is_factor(name):
        return
    if len(np.unique(x)) >= _FEWEST_VALUES_FOR_A_SMOOTH:
        yield adding(f"Let the effect of {name} bend", f"+ s({term})")
    has_few_values = len(np.unique(x)) < 2 * _FEWEST_VALUES_FOR_A_SMOOTH  # else a square runs wild beyond the data
    if has_few_values and name not in columns_inside(case.fit, "poly", "bs", "I"):
        yield adding(f"Add the square of {name}", f"- {term} + poly({term}, 2)")
    if x.min() > 0 and x.max() > 5 * x.min() and name not in columns_inside(case.fit, "log"):
        yield adding(f"Use the log of {name}", f"- {term} + log({term})")
    if len(np.unique(x)) < _FEWEST_VALUES_FOR_A_SMOOTH:
        yield adding(f"Give each value of {name} its own effect", f"- {term} + C({term})")


def interaction(case: Case) -> Iterator[Remedy]:
    yield adding(f"Let the effect of {' depend on '.join(case.variables)}", f"+ {':'.join(case.terms)}")


def all_interactions(case: Case) -> Iterator[Remedy]:
    if 2 <= len(terms := case.all_terms) <= 5:
        yield adding("Add the predictors' interactions", f"+ ({' + '.join(terms)})^2")


def time_terms(*, in_groups: bool = False, levels: bool = True) -> Source:
    def remedies(case: Case) -> Iterator[Remedy]:
        ordering, clusters = case.evidence.structure.ordering, case.evidence.structure.clusters
        if ordering is None or ordering.column is None or (in_groups and not (clusters and clusters.columns)):
            return
        time = quoted(ordering.column)
        inside = f"{time} | {':'.join(map(quoted, clusters.columns))}" if in_groups and clusters else time
        yield adding("Let errors carry over from one period to the next", f"+ ar({inside})")
        if not levels:
            return
        yield adding("Let the level drift", f"+ rw({inside})")
        yield adding("Let the level drift, and errors carry over", f"+ rw({inside}) + ar({inside})")
        dates = ordering.dates
        days = 0 if dates is None else (dates.max() - dates.min()).days
        if not in_groups and _DAYS_FOR_A_YEARLY_SEASON <= days <= 10 * len(ordering.periods):  # weekly or finer
            terms = f"+ season({time}, k=3) + rw({time}) + ar({time})"
            yield adding("Add a yearly season, let the level drift, and errors carry over", terms)

    return remedies


def calendar_term(case: Case) -> Iterator[Remedy]:
    ordering = case.evidence.structure.ordering
    if ordering and ordering.column and (cycle := ordering.cycle):
        time = quoted(ordering.column)
        term = f"{cycle.function}({time})" if cycle.function else f"season({time}, period=1, k=6)"
        yield adding(f"Give each {cycle.name} its own effect", f"+ {term}")


def group_term(case: Case) -> Iterator[Remedy]:
    clusters = case.evidence.structure.clusters
    if clusters and clusters.columns:
        factor = ":".join(map(quoted, clusters.columns))
        if not case.variables:
            yield adding(f"Give each {clusters.name} its own level", f"+ (1 | {factor})")
            return
        has_level = any(term.columns == clusters.columns for term in case.fit.model.design.groupings)
        if not has_level:
            terms = f"+ ({case.terms[0]} | {factor})"
        elif f"(1 | {factor})" in syntax.source(syntax.parse_sides(case.fit.formula)[1]):  # however it was spaced
            terms = f"- (1 | {factor}) + ({case.terms[0]} | {factor})"
        else:
            terms = f"+ (0 + {case.terms[0]} | {factor})"
        yield adding(f"Give each {clusters.name} its own slope", terms)


def group_levels(case: Case) -> Iterator[Remedy]:
    names, frame = case.variables, case.evidence.used.selected
    if not names or (
        len(names) == 1 and names[0] in case.fit.model.design.columns and names[0] not in case.evidence.numbers
    ):
        return
    description = f"If {', '.join(names)} may be used to predict, give each of its groups its own level"
    if len(frame[list(names)].drop_duplicates()) >= _FEWEST_GROUPS_TO_POOL:
        yield adding(description, f"+ (1 | {':'.join(map(quoted, names))})")
    else:
        yield adding(description, f"+ {' * '.join(as_factor(frame, name) for name in names)}")
