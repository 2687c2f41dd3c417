"""Remedies that change the outcome's distribution: another family, link or transformation."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from scipy import special

from bayeval.fitting.fit import Fit
from bayeval.fitting.updating import revised
from bayeval.model import syntax
from bayeval.model.families import FAMILIES, GAUSSIAN, Family
from bayeval.model.families.contract import SIGMA
from bayeval.model.families.lognormal import Lognormal
from bayeval.model.families.zeros import WithZeros
from bayeval.model.links import CLOGLOG, LOG, LOGIT
from bayeval.model.outcome import Outcome
from bayeval.report.model_facts import is_logarithm, quoted
from bayeval.report.remedy_case import Case, Remedy, Source, default_priors
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError

_PRIORS = ("prior", "prior_intercept", "prior_aux")
_MOST_CLASSES = 11
_SMALLEST_AMOUNT = 10  # whole numbers below this are too coarse for a density
_LARGEST_COUNT = 200  # whole numbers far above this are as well taken for amounts


def families(*names: str) -> Source:
    """Those of the named families that suit the outcome."""

    def remedies(case: Case) -> Iterator[Remedy]:
        outcome, y = case.fit.model.design.outcome, case.y
        if not outcome.has_original_scale or outcome.family.has_trials or outcome.family.support.has_classes:
            return
        suitable = [FAMILIES[name] for name in names if _suits(FAMILIES[name], outcome.family, y)]
        if any(map(_is_lognormal, suitable)) and _is_more_like_gamma(case):
            suitable.sort(key=_is_lognormal)
        for family in suitable:
            if not _is_same_model(outcome, family):
                yield Remedy(f"Use the {family.name} family", _other_outcome(case.fit, family, "{}"))

    return remedies


def _is_lognormal(family: Family) -> bool:
    """Apart from any zeros."""
    return isinstance(family.base if isinstance(family, WithZeros) else family, Lognormal)


def _is_same_model(outcome: Outcome, family: Family) -> bool:
    if outcome.transform is None:
        return family.name == outcome.family.name
    return isinstance(family, Lognormal) and outcome.label.startswith("log(")


def _suits(family: Family, current: Family, y: Floats) -> bool:
    """It holds the outcome, has a use for its zeros, and gives up neither whole numbers nor a model of zeros."""
    models_zeros = isinstance(family, WithZeros)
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
    return models_zeros or not isinstance(current, WithZeros)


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
    stale = {"submodels": None} if SIGMA.name in fit.model.design.submodels else {}  # it is another sigma now
    return fix | stale | default_priors(fit, _PRIORS)


def against_skew(side: Literal["left", "right"], *sources: Source) -> Source:
    """Their remedies, but for those that would skew the errors further to that side."""

    def remedies(case: Case) -> Iterator[Remedy]:
        before = _symmetric_power(case.fit.model.design.outcome)
        for remedy in (remedy for source in sources for remedy in source(case)):
            try:
                after = _symmetric_power(revised(case.fit, **remedy.fix)[2].design.outcome)
            except BayevalError:
                continue
            if before is None or after is None or (after <= before if side == "right" else after >= before):
                yield remedy

    return remedies


def _symmetric_power(outcome: Outcome) -> float | None:
    """The Box-Cox power of the outcome that the model takes to be about symmetric; None if that depends on the mean."""
    family = outcome.family
    if is_logarithm(outcome) or _is_lognormal(family):
        return 0.0
    if family.is_location_scale:
        return 1.0 if outcome.transform is None else 1 / 2
    return 1 / 3 if family.link == LOG and not family.discrete else None  # a gamma's (Wilson and Hilferty, 1931)


def square_root(case: Case) -> Iterator[Remedy]:
    outcome = case.fit.model.design.outcome
    if outcome.family.is_location_scale and outcome.has_original_scale and case.y.min() >= 0:
        yield Remedy("Model the outcome's square root", _other_outcome(case.fit, GAUSSIAN, "sqrt({})"))


def untransformed(case: Case) -> Iterator[Remedy]:
    outcome = case.fit.model.design.outcome
    is_plain_amount = not outcome.family.discrete and not isinstance(outcome.family, WithZeros)
    if outcome.has_original_scale and is_plain_amount and (outcome.transform or not outcome.family.is_location_scale):
        yield Remedy("Model the outcome as it is, with normal errors", _other_outcome(case.fit, GAUSSIAN, "{}"))


def heavy_tails(case: Case) -> Iterator[Remedy]:
    """Never of a logarithm, which would leave the outcome without a mean."""
    outcome = case.fit.model.design.outcome
    if outcome.family.has_normal_noise and not is_logarithm(outcome):
        yield Remedy("Allow for outliers with Student-t errors", {"family": "student_t"})


def other_link(case: Case) -> Iterator[Remedy]:
    if case.fit.model.family.link == LOGIT:
        yield Remedy("Use a link that is not symmetric", {"link": CLOGLOG.name})
