"""What to do about each fault: changes to the model, likeliest first, or advice where none applies."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayeval.data.missing import incomplete_rows
from bayeval.data.row_values import UsedRows
from bayeval.fitting.fit import Fit
from bayeval.fitting.updating import revised
from bayeval.model import syntax
from bayeval.model.families import FAMILIES, GAUSSIAN, Family
from bayeval.model.priors import DEFAULT, Prior, normal
from bayeval.prediction.from_fit import observed_outcome
from bayeval.report.evidence import Evidence
from bayeval.report.findings import Fault, Finding
from bayeval.report.model_facts import PREDICTION, columns_inside, is_logarithm, quoted, term_of
from bayeval.report.wording import fix_code
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError

_PRIORS = ("prior", "prior_intercept", "prior_aux")
_SPREAD_PARAMETERS = ("sigma", "shape", "phi", "reciprocal_dispersion")
_FEWEST_VALUES_FOR_A_SMOOTH = 10
_MOST_CLASSES = 11
_SMALLEST_AMOUNT = 10  # whole numbers below this are too coarse for a density
_LARGEST_COUNT = 200  # whole numbers far above this are as well taken for amounts
_DAYS_FOR_A_YEARLY_SEASON = 550
_FEWEST_GROUPS_TO_POOL = 6


@dataclass(frozen=True)
class Remedy:
    description: str  # an instruction, without its full stop
    fix: dict[str, Any]


@dataclass(frozen=True)
class Case:
    fit: Fit
    evidence: Evidence
    variables: tuple[str, ...]

    @property
    def y(self) -> Floats:
        """The fitted outcome, in the data's units."""
        observed = observed_outcome(self.fit.model.design.outcome, self.fit.model.rows.y, None)
        if observed.original is None:
            return observed.y
        whole = np.round(observed.original)  # undoing a transformation leaves counts a hair off
        return whole if np.allclose(whole, observed.original, rtol=1e-12, atol=1e-12) else observed.original

    @property
    def terms(self) -> list[str]:
        """The fault's variables, as a formula spells them."""
        return [term_of(self.fit, name) for name in self.variables]

    @property
    def all_terms(self) -> list[str]:
        numbers = [name for name in self.evidence.numbers if not self.is_factor(name)]
        return [term_of(self.fit, name) for name in (*numbers, *self.evidence.factors)]

    def is_factor(self, name: str) -> bool:
        return name in columns_inside(self.fit, "C", "factor")


Source = Callable[[Case], Iterator[Remedy]]


def _adding(description: str, terms: str) -> Remedy:
    return Remedy(description, {"formula": f". ~ . {terms}"})


def _families(*names: str) -> Source:
    """Those of the named families that suit the outcome."""

    def remedies(case: Case) -> Iterator[Remedy]:
        outcome, y = case.fit.model.design.outcome, case.y
        if not outcome.has_original_scale or outcome.family.has_trials or outcome.family.support.has_classes:
            return
        suitable = [FAMILIES[name] for name in names if _suits(FAMILIES[name], outcome.family, y)]
        if any(name.endswith("gamma") for name in names) and _is_more_like_gamma(case):
            suitable.sort(key=lambda family: family.name.endswith("lognormal"))
        for family in suitable:
            is_same = outcome.transform is not None and family.name == "lognormal" and outcome.label.startswith("log(")
            if not is_same and (family.name != outcome.family.name or outcome.transform):
                yield Remedy(f"Use the {family.name} family", _other_outcome(case.fit, family, "{}"))

    return remedies


def _suits(family: Family, current: Family, y: Floats) -> bool:
    """It holds the outcome, has a use for its zeros, and gives up neither whole numbers nor a model of zeros."""
    models_zeros = "zero" in family.parameter_names
    if not family.support.contains(y).all() or (models_zeros and not 0 < np.mean(y == 0) < 1):
        return False
    if family.support.has_classes:
        return bool(np.ptp(y) < _MOST_CLASSES)
    if current.discrete:
        return family.discrete and set(current.parameter_names) <= set(family.parameter_names)
    if family.discrete and y.min() > 0 and np.median(y) > _LARGEST_COUNT:
        return False
    if not family.discrete and (y == np.round(y)).all() and np.median(y) < _SMALLEST_AMOUNT:
        return False
    return models_zeros or "zero" not in current.parameter_names


def _is_more_like_gamma(case: Case) -> bool:
    """Than lognormal, by each one's greatest likelihood about a least-squares fit of the log."""
    positive = case.y > 0
    if positive.sum() < 2:
        return False
    logs, x = np.log(case.y[positive]), np.column_stack([np.ones(len(positive)), case.fit.model.rows.x])[positive]
    errors = logs - x @ np.linalg.lstsq(x, logs)[0]
    gap = max(float(special.logsumexp(errors) - np.log(len(errors))), 1e-9)
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)  # within 1.5% of the best (Minka, 2002)
    as_gamma = shape * (np.log(shape) - gap - 1) - special.gammaln(shape)
    return bool(as_gamma > -0.5 * np.log(2 * np.pi * max(errors.var(), 1e-18)) - 0.5)


def _other_outcome(fit: Fit, family: Family, form: str) -> dict[str, Any]:
    """`form` says how to write the outcome's column. Stated priors go if the coefficients change their units."""
    outcome = fit.model.design.outcome
    label = form.format(quoted(outcome.original_label))
    fix: dict[str, Any] = {} if label == syntax.source(outcome.node) else {"formula": f"{label} ~ ."}
    keeps_units = not fix and family.link.name == outcome.family.link.name
    if family.name != outcome.family.name:
        fix["family"] = family.name
    if keeps_units:
        return fix
    stale = {"submodels": None} if "sigma" in fit.model.design.submodels else {}  # it is another sigma now
    return fix | stale | _default_priors(fit, _PRIORS)


def _default_priors(fit: Fit, arguments: tuple[str, ...]) -> dict[str, Any]:
    stated = {name: getattr(fit.recipe, name) for name in arguments if name in fit.recipe.PRIOR_ARGUMENTS}
    return {name: DEFAULT for name, prior in stated.items() if prior is not DEFAULT}


def _square_root(case: Case) -> Iterator[Remedy]:
    outcome = case.fit.model.design.outcome
    if outcome.family.is_location_scale and outcome.has_original_scale and case.y.min() >= 0:
        yield Remedy("Model the outcome's square root", _other_outcome(case.fit, GAUSSIAN, "sqrt({})"))


def _untransformed(case: Case) -> Iterator[Remedy]:
    outcome = case.fit.model.design.outcome
    is_plain_amount = not outcome.family.discrete and "zero" not in outcome.family.parameter_names
    if outcome.has_original_scale and is_plain_amount and (outcome.transform or not outcome.family.is_location_scale):
        yield Remedy("Model the outcome as it is, with normal errors", _other_outcome(case.fit, GAUSSIAN, "{}"))


def _heavy_tails(case: Case) -> Iterator[Remedy]:
    """Never of a logarithm, which would leave the outcome without a mean."""
    outcome = case.fit.model.design.outcome
    if outcome.family.has_normal_noise and not is_logarithm(outcome):
        yield Remedy("Allow for outliers with Student-t errors", {"family": "student_t"})


def _spread_model(case: Case) -> Iterator[Remedy]:
    fit, fix = case.fit, {}
    name = next((name for name in fit.model.family.parameter_names if name in _SPREAD_PARAMETERS), None)
    if name is None:
        wider = next(_families("neg_binomial_2", "zero_inflated_neg_binomial_2")(case), None)
        if wider is None:
            return
        name, fix = "reciprocal_dispersion", wider.fix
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


def _sigma_sets_the_mean(fit: Fit) -> bool:
    """As exp(sigma^2 / 2), so that a sigma that curves upwards makes predictions explode just beyond the data."""
    family = fit.model.family
    return "sigma" in family.parameter_names and (
        is_logarithm(fit.model.design.outcome) or not family.is_location_scale
    )


def _spread_is_curved(x: Floats, z: Floats) -> bool:
    sizes, line = np.log(np.abs(z) + 0.1), (x - x.mean()) / x.std()
    straight, curved = (np.var(sizes - np.polyval(np.polyfit(line, sizes, degree), line)) for degree in (1, 2))
    return bool(len(z) * (straight - curved) > 4 * curved)


def _curves(case: Case) -> Iterator[Remedy]:
    (name,), (term,) = case.variables, case.terms
    x = case.evidence.numbers[name]
    if name in columns_inside(case.fit, "s") or case.is_factor(name):
        return
    if len(np.unique(x)) >= _FEWEST_VALUES_FOR_A_SMOOTH:
        yield _adding(f"Let the effect of {name} bend", f"+ s({term})")
    has_few_values = len(np.unique(x)) < 2 * _FEWEST_VALUES_FOR_A_SMOOTH  # else a square runs wild beyond the data
    if has_few_values and name not in columns_inside(case.fit, "poly", "bs", "ns", "I"):
        yield _adding(f"Add the square of {name}", f"- {term} + poly({term}, 2)")
    if x.min() > 0 and x.max() > 5 * x.min() and name not in columns_inside(case.fit, "log"):
        yield _adding(f"Use the log of {name}", f"- {term} + log({term})")
    if len(np.unique(x)) < _FEWEST_VALUES_FOR_A_SMOOTH:
        yield _adding(f"Give each value of {name} its own effect", f"- {term} + C({term})")


def _interaction(case: Case) -> Iterator[Remedy]:
    yield _adding(f"Let the effect of {' depend on '.join(case.variables)}", f"+ {':'.join(case.terms)}")


def _all_interactions(case: Case) -> Iterator[Remedy]:
    if 2 <= len(terms := case.all_terms) <= 5:
        yield _adding("Add the predictors' interactions", f"+ ({' + '.join(terms)})^2")


def _other_link(case: Case) -> Iterator[Remedy]:
    if case.fit.model.family.link.name == "logit":
        yield Remedy("Use a link that is not symmetric", {"link": "cloglog"})


def _time_terms(*, in_groups: bool = False, levels: bool = True) -> Source:
    def remedies(case: Case) -> Iterator[Remedy]:
        ordering, clusters = case.evidence.structure.ordering, case.evidence.structure.clusters
        if ordering is None or ordering.column is None or (in_groups and not (clusters and clusters.columns)):
            return
        time = quoted(ordering.column)
        inside = f"{time} | {':'.join(map(quoted, clusters.columns))}" if in_groups and clusters else time
        yield _adding("Let errors carry over from one period to the next", f"+ ar({inside})")
        if not levels:
            return
        yield _adding("Let the level drift", f"+ rw({inside})")
        yield _adding("Let the level drift, and errors carry over", f"+ rw({inside}) + ar({inside})")
        dates = ordering.dates
        days = 0 if dates is None else (dates.max() - dates.min()).days
        if not in_groups and _DAYS_FOR_A_YEARLY_SEASON <= days <= 10 * len(ordering.periods):  # weekly or finer
            terms = f"+ season({time}, k=3) + rw({time}) + ar({time})"
            yield _adding("Add a yearly season, let the level drift, and errors carry over", terms)

    return remedies


def _calendar_term(case: Case) -> Iterator[Remedy]:
    ordering = case.evidence.structure.ordering
    if ordering and ordering.column and (cycle := ordering.cycle):
        time = quoted(ordering.column)
        term = f"{cycle.function}({time})" if cycle.function else f"season({time}, period=1, k=6)"
        yield _adding(f"Give each {cycle.name} its own effect", f"+ {term}")


def _group_term(case: Case) -> Iterator[Remedy]:
    clusters = case.evidence.structure.clusters
    if clusters and clusters.columns:
        factor = ":".join(map(quoted, clusters.columns))
        if not case.variables:
            yield _adding(f"Give each {clusters.name} its own level", f"+ (1 | {factor})")
            return
        has_level = any(term.columns == clusters.columns for term in case.fit.model.design.groupings)
        terms = f"+ ({'0 + ' * has_level}{case.terms[0]} | {factor})"
        if has_level and f"(1 | {factor})" in case.fit.formula:
            terms = f"- (1 | {factor}) + ({case.terms[0]} | {factor})"
        yield _adding(f"Give each {clusters.name} its own slope", terms)


def _group_levels(case: Case) -> Iterator[Remedy]:
    names, frame = case.variables, case.evidence.used.selected
    if not names or (
        len(names) == 1 and names[0] in case.fit.model.design.columns and names[0] not in case.evidence.numbers
    ):
        return
    description = f"If {', '.join(names)} may be used to predict, give each of its groups its own level"
    if len(frame[list(names)].drop_duplicates()) >= _FEWEST_GROUPS_TO_POOL:
        yield _adding(description, f"+ (1 | {':'.join(map(quoted, names))})")
    else:
        yield _adding(description, f"+ {' * '.join(_as_factor(frame, name) for name in names)}")


def _group_spread(case: Case) -> Iterator[Remedy]:
    frame = case.evidence.used.selected
    if case.variables:
        term = " * ".join(_as_factor(frame, name) for name in case.variables)
        yield from _spread_model(replace(case, variables=(term,)))


def _as_factor(frame: pd.DataFrame, name: str) -> str:
    is_number = pd.api.types.is_numeric_dtype(frame[name]) and not pd.api.types.is_bool_dtype(frame[name])
    return f"C({quoted(name)})" if is_number else quoted(name)


def _wider_priors(case: Case) -> Iterator[Remedy]:
    if fix := _default_priors(case.fit, case.variables):
        yield Remedy("If the prior was not meant to be so firm, use the default, which follows the data's units", fix)
    else:
        yield Remedy("Use a wider prior", dict.fromkeys(case.variables, normal(0, 100, autoscale=True)))


def _noise_prior(case: Case) -> Iterator[Remedy]:
    if fix := _default_priors(case.fit, ("prior_aux",)):
        yield Remedy("Check that prior_aux= is in the data's units, or use the default", fix)


def _longer_run(case: Case) -> Iterator[Remedy]:
    if not case.fit.model.design.impropriety:
        yield Remedy("Settle this before reading the rest. Run longer", {"iter": max(4 * case.fit.sampling.iter, 2000)})


_AMOUNTS = ("lognormal", "gamma", "hurdle_lognormal", "hurdle_gamma")
_COUNTS = ("neg_binomial_2", "zero_inflated_neg_binomial_2")
_SKEWED = _families(*_AMOUNTS, *_COUNTS, "beta")

# For each kind of fault: where remedies come from, and the advice where none of them applies.
_REMEDIES: dict[str, tuple[tuple[Source, ...], str]] = {
    "sampler": ((_longer_run,), "Settle this before reading the rest."),
    "prior": ((_wider_priors,), "Check that the prior is in the data's units, or give a wider one."),
    "overdispersed": ((_noise_prior, _families(*_COUNTS)), "Look for a missing predictor or group term."),
    "too narrow": ((_noise_prior,), "Look for a missing predictor, or for new rows unlike the fitted ones."),
    "too wide": ((_noise_prior, _families("ordinal")), "Read the intervals as wider than they need be."),
    "right skew": ((_SKEWED, _square_root), "Look for a missing predictor, and expect the large misses to be high."),
    "left skew": (
        (_families("beta", "ordinal", "gamma", "hurdle_gamma", *_COUNTS), _untransformed, _square_root, _heavy_tails),
        "Look for a missing predictor or an upper limit, and expect the large misses to be low.",
    ),
    "heavy tails": (
        (_heavy_tails, _SKEWED),
        "Check those rows for mistakes, or for something that the predictors leave out.",
    ),
    "light tails": ((_families("ordinal", "beta"),), "Look for a missing predictor that splits the rows into groups."),
    "many zeros": (
        (_families("hurdle_lognormal", "hurdle_gamma"), _families("zero_inflated_poisson", *_COUNTS[::-1])),
        "Look for what makes some rows 0 whatever their predictors.",
    ),
    "few zeros": ((), "If rows with 0 could not be recorded, model the count less one."),
    "range": (
        (_families("beta", "ordinal", *_AMOUNTS, *_COUNTS), _square_root),
        "Use a family that keeps to the range, or cut the predictions off at its ends.",
    ),
    "mean": (
        (_families("gamma", "hurdle_gamma", *_COUNTS),),
        "Use the medians of its predictions, and not their means or totals.",
    ),
    "shift": ((), "Find out what sets the new rows apart, and refit with some of them."),
    "curve": ((_curves,), "Look for a sudden change there, or for a missing predictor."),
    "curved prediction": (
        (_SKEWED, _square_root, _untransformed, _all_interactions, _other_link),
        "Look for a missing curve or interaction.",
    ),
    "interaction": ((_interaction,), "Let the effect of one depend on the other."),
    "unequal variance": ((_spread_model, _SKEWED), "Read the intervals as too narrow where the errors are largest."),
    "streaks": ((_time_terms(),), "With the order as a column of dates or whole numbers, add ar() or rw() of it."),
    "streaks in groups": ((_time_terms(in_groups=True),), "Give each group its own path, as in ar(time | group)."),
    "alternation": ((_time_terms(levels=False),), "If the outcome is a difference, model the series itself."),
    "cycle": ((_calendar_term,), "Add a predictor for the place in that cycle."),
    "clustering": ((_group_term,), "Give each group its own level, as in (1 | group)."),
    "group slopes": ((_group_term,), "Give each group its own slope, as in (x | group)."),
    "group bias": ((_group_levels,), "Look for what sets this group apart, and add that to the model."),
    "group coverage": ((_group_spread,), "Do not rely on the intervals for this group until the model allows for it."),
}


def on_complete_rows(fit: Fit) -> Fit:
    """So that a revision has no rows to drop, or to warn of."""
    return replace(fit, used=UsedRows.all_of(fit.used.selected, is_partial=fit.used.is_partial))


def remedies_for(fault: Fault, evidence: Evidence) -> Iterator[Remedy]:
    """Those that change the model, and give one that can be built on the same rows."""
    if evidence.fit is None:
        return
    fit = on_complete_rows(evidence.fit)
    for source in _REMEDIES[fault.kind][0]:
        for remedy in source(Case(fit, evidence, fault.variables)):
            fix = remedy.fix | _prior_for_present_terms(fit, remedy.fix)
            if fix and _is_a_revision(fit, fix):
                yield replace(remedy, fix=fix)


def _prior_for_present_terms(fit: Fit, fix: dict[str, Any]) -> dict[str, Any]:
    """One prior for all coefficients is in the units of those that the user had in mind, and not of any new ones."""
    prior, design = fit.recipe.prior, fit.model.design
    is_in_units = isinstance(prior, Prior) and prior.distribution != "flat" and not prior.autoscale
    if not is_in_units or "formula" not in fix or "prior" in fix:
        return {}
    try:
        names = revised(fit, **fix, prior=DEFAULT)[2].design.names
    except BayevalError:
        return {}
    if set(names) <= set(design.names):
        return {}
    stated = list(zip(design.names, fit.model.stated_priors.coefficients, strict=True))[design.has_intercept :]
    return {"prior": {name: own for name, own in stated if name in names} or DEFAULT}


def _is_a_revision(fit: Fit, fix: dict[str, Any]) -> bool:
    added = [
        syntax.parse_sides(text)[1] for text in (fix.get("formula", "~ 1"), *(fix.get("submodels") or {}).values())
    ]
    present = [name for name in syntax.names_in(*added) if name in fit.used.frame.columns]
    if incomplete_rows(fit.used.frame, present, "data").any():
        return False
    try:
        model = revised(fit, **fix)[2]
    except BayevalError:
        return False
    return fix.keys() != {"formula"} or (model.parameters.names, model.design.outcome.label) != (
        fit.model.parameters.names,
        fit.model.design.outcome.label,
    )


def with_remedy(finding: Finding, evidence: Evidence) -> Finding:
    if finding.fault is None:
        return finding
    remedy = next(remedies_for(finding.fault, evidence), None)
    if remedy is None:
        return replace(finding, next_step=_REMEDIES[finding.fault.kind][1])
    return replace(finding, next_step=f"{remedy.description}: {fix_code(remedy.fix)}", fix=remedy.fix)
