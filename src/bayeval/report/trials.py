"""Trying a fix: fitting it, and comparing its predictions with the current model's on the same held-out rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeval.engines.dispatch import sample
from bayeval.engines.rough import roughly
from bayeval.evaluation.scored import ScoredRows
from bayeval.fitting.fit import Fit
from bayeval.fitting.recipes import Regression
from bayeval.fitting.updating import revised
from bayeval.model.formula_design import FormulaDesign
from bayeval.report.held_out import CrossValidated, Scheme, cross_validate
from bayeval.support.randomness import random_stream

CLEAR_GAIN = 2.0  # standard errors
ALLOWED_LOSS = 1.0  # standard errors, for a fix that clears its problem
_MOST_CRPS_LOST = 0.05  # whatever its standard error, which a few wild predictions make as large as the loss


@dataclass(frozen=True)
class Comparison:
    """Gains are a row's, and above 0 where the new model is the better."""

    measure: str
    gain: float
    se: float
    crps_gain: float  # as a share of the old CRPS
    crps_se: float

    @property
    def harms_crps(self) -> bool:
        return not self.crps_gain > -min(CLEAR_GAIN * self.crps_se, _MOST_CRPS_LOST)

    @property
    def is_better(self) -> bool:
        return self.gain > CLEAR_GAIN * self.se and not self.harms_crps

    @property
    def is_no_worse(self) -> bool:
        return self.gain >= -ALLOWED_LOSS * self.se and not self.harms_crps


def compare(old: CrossValidated, new: CrossValidated) -> Comparison:
    judged = ~(old.on_prior | new.on_prior)
    before, after = (found.scored.only(judged) if judged.sum() > 1 else found.scored for found in (old, new))
    average = before.dependence.average
    with np.errstate(invalid="ignore"):
        crps = average(before.columns["crps"] - after.columns["crps"])
        share, share_se = np.divide(crps, before.columns["crps"].mean())
    if not np.isfinite(before.columns["crps"]).all() and np.isfinite(after.columns["crps"]).all():
        crps, share, share_se = (np.inf, 0.0), 1.0, 0.0  # the old model has no mean
    if not _have_comparable_densities(before, after):
        return Comparison("CRPS", *crps, share, share_se)
    return Comparison("log score", *average(after.columns["elpd"] - before.columns["elpd"]), share, share_se)


def _have_comparable_densities(first: ScoredRows, second: ScoredRows) -> bool:
    """A probability cannot be compared with a density, and a density can be made as high as one likes at a tie."""
    forms = {scored.design.outcome.node for scored in (first, second) if scored.design}
    one, other = ((scored.observed.discrete, scored.observed.mass_at_zero) for scored in (first, second))
    has_unmodelled_zeros = not any(one) and (first.y == 0).sum() > 1 and len(forms) > 1
    are_finite = all(np.isfinite(scored.columns["elpd"]).all() for scored in (first, second))
    return one == other and are_finite and not has_unmodelled_zeros


def held_out(fit: Fit, schemes: list[Scheme], scale: str) -> CrossValidated:
    """With rough draws, which are enough for averages over rows and never wait for a compiler."""
    if fit.model.design.impropriety:  # which only Stan can sample
        return cross_validate(fit, schemes, scale)
    rough = replace(fit, sampling=roughly(fit.sampling), posterior=replace(fit.posterior, engine="numpy"))
    return cross_validate(rough, schemes, scale)


def fitted(fit: Fit, fix: dict[str, Any]) -> Fit:
    """`update`, without its warnings and with rough draws."""
    recipe, sampling, model, used = revised(fit, **fix)
    if isinstance(recipe, Regression) and " - " in recipe.formula and recipe.offset is None:
        assert isinstance(model.design, FormulaDesign)
        recipe = replace(recipe, formula=model.design.formula.source)  # without the terms that were taken out
    posterior = sample(model, roughly(sampling), random_stream(fit.resolved_seed))
    return Fit(recipe.settled(model), sampling, model, used, posterior, fit.resolved_seed)
