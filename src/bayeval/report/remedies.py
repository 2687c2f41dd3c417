"""What to do about each fault: changes to the model, likeliest first, or advice where none applies."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bayeval.data.missing import incomplete_rows
from bayeval.data.row_values import UsedRows
from bayeval.fitting.fit import Fit
from bayeval.fitting.updating import revised
from bayeval.model import syntax
from bayeval.model.priors import DEFAULT, Prior, normal
from bayeval.report.evidence import Evidence
from bayeval.report.findings import Fault, Finding
from bayeval.report.outcome_remedies import against_skew, families, heavy_tails, other_link, square_root, untransformed
from bayeval.report.remedy_case import Case, Remedy, Source, default_priors
from bayeval.report.spread_remedies import group_spread, lacks_dispersion, row_effects, row_effects_advice, spread_model
from bayeval.report.term_remedies import (
    all_interactions,
    calendar_term,
    curves,
    group_levels,
    group_term,
    interaction,
    time_terms,
)
from bayeval.report.wording import fix_code
from bayeval.support.errors import BayevalError


def _wider_priors(case: Case) -> Iterator[Remedy]:
    if fix := default_priors(case.fit, case.variables):
        yield Remedy("If the prior was not meant to be so firm, use the default, which follows the data's units", fix)
    else:
        yield Remedy("Use a wider prior", dict.fromkeys(case.variables, normal(0, 100, autoscale=True)))


def _noise_prior(case: Case) -> Iterator[Remedy]:
    if fix := default_priors(case.fit, ("prior_aux",)):
        yield Remedy("Check that prior_aux= is in the data's units, or use the default", fix)


def _longer_run(case: Case) -> Iterator[Remedy]:
    if not case.fit.model.design.impropriety:
        yield Remedy("Settle this before reading the rest. Run longer", {"iter": max(4 * case.fit.sampling.iter, 2000)})


_AMOUNTS = ("lognormal", "gamma", "hurdle_lognormal", "hurdle_gamma")
_COUNTS = ("neg_binomial_2", "zero_inflated_neg_binomial_2")
_SKEWED = families(*_AMOUNTS, *_COUNTS, "beta")
_LESS_SKEWED = families("beta", "ordinal", "gamma", "hurdle_gamma", *_COUNTS)

# For each kind of fault: where remedies come from, and the advice where none of them applies.
_REMEDIES: dict[str, tuple[tuple[Source, ...], str]] = {
    "sampler": ((_longer_run,), "Settle this before reading the rest."),
    "prior": ((_wider_priors,), "Check that the prior is in the data's units, or give a wider one."),
    "overdispersed": ((_noise_prior, families(*_COUNTS), row_effects), "Look for a missing predictor or group term."),
    "too narrow": ((_noise_prior,), "Look for a missing predictor, or for new rows unlike the fitted ones."),
    "too wide": ((_noise_prior, families("ordinal")), "Read the intervals as wider than they need be."),
    "right skew": (
        (against_skew("right", _SKEWED, square_root),),
        "Look for a missing predictor, and expect the large misses to be high.",
    ),
    "left skew": (
        (against_skew("left", _LESS_SKEWED, untransformed, square_root), heavy_tails),
        "Look for a missing predictor or an upper limit, and expect the large misses to be low.",
    ),
    "heavy tails": (
        (heavy_tails, _SKEWED, row_effects),
        "Check those rows for mistakes, or for something that the predictors leave out.",
    ),
    "light tails": ((families("ordinal", "beta"),), "Look for a missing predictor that splits the rows into groups."),
    "many zeros": (
        (families("hurdle_lognormal", "hurdle_gamma"), families("zero_inflated_poisson", *_COUNTS[::-1])),
        "Look for what makes some rows 0 whatever their predictors.",
    ),
    "few zeros": ((), "If rows with 0 could not be recorded, model the count less one."),
    "range": (
        (families("beta", "ordinal", *_AMOUNTS, *_COUNTS), square_root),
        "Use a family that keeps to the range, or cut the predictions off at its ends.",
    ),
    "mean": (
        (families("gamma", "hurdle_gamma", *_COUNTS),),
        "Use the medians of its predictions, and not their means or totals.",
    ),
    "shift": ((), "Find out what sets the new rows apart, and refit with some of them."),
    "curve": ((curves,), "Look for a sudden change there, or for a missing predictor."),
    "curved prediction": (
        (_SKEWED, square_root, untransformed, all_interactions, other_link),
        "Look for a missing curve or interaction.",
    ),
    "interaction": ((interaction,), "Let the effect of one depend on the other."),
    "unequal variance": ((spread_model, _SKEWED), "Read the intervals as too narrow where the errors are largest."),
    "streaks": ((time_terms(),), "With the order as a column of dates or whole numbers, add ar() or rw() of it."),
    "streaks in groups": ((time_terms(in_groups=True),), "Give each group its own path, as in ar(time | group)."),
    "alternation": ((time_terms(levels=False),), "If the outcome is a difference, model the series itself."),
    "cycle": ((calendar_term,), "Add a predictor for the place in that cycle."),
    "clustering": ((group_term,), "Give each group its own level, as in (1 | group)."),
    "group slopes": ((group_term,), "Give each group its own slope, as in (x | group)."),
    "group bias": ((group_levels,), "Look for what sets this group apart, and add that to the model."),
    "group coverage": ((group_spread,), "Do not rely on the intervals for this group until the model allows for it."),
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
    formulas = [fix.get("formula", "~ 1"), *(fix.get("submodels") or {}).values()]
    added = [syntax.parse_sides(text)[1] for text in formulas]
    present = [name for name in syntax.names_in(*added) if name in fit.used.frame.columns]
    if incomplete_rows(fit.used.frame, present, "data").any():
        return False
    try:
        model = revised(fit, **fix)[2]
    except BayevalError:
        return False
    has_same_parameters = model.parameters.names == fit.model.parameters.names
    has_same_outcome = model.design.outcome.label == fit.model.design.outcome.label
    return not (fix.keys() == {"formula"} and has_same_parameters and has_same_outcome)


def with_remedy(finding: Finding, evidence: Evidence) -> Finding:
    if finding.fault is None:
        return finding
    remedy = next(remedies_for(finding.fault, evidence), None)
    if remedy is None:
        sources, advice = _REMEDIES[finding.fault.kind]
        if row_effects in sources and evidence.fit and lacks_dispersion(evidence.fit):
            advice = row_effects_advice(evidence.fit)
        return replace(finding, next_step=advice)
    return replace(finding, next_step=f"{remedy.description}: {fix_code(remedy.fix)}", fix=remedy.fix)
