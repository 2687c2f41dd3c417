"""`improve` and its `Improvement`."""

from __future__ import annotations

import textwrap
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from bayeval.data.frames import GIVEN_COLUMNS
from bayeval.fitting.calls import sampled
from bayeval.fitting.fit import Fit, require_fit
from bayeval.model.weekday_design import index_dates
from bayeval.report.assessment import Report, evaluate
from bayeval.report.wording import as_code, call_code, with_error
from bayeval.support.display import Printable, Section
from bayeval.support.errors import counted
from bayeval.support.workers import progress

_STEP_COLUMNS = ["problem", "change", "measure", "gain", "se", "crps_gain", "kept", "reason"]


@dataclass(frozen=True, repr=False, eq=False)
class Improvement(Printable):
    """The best `fit` that was found, its `report`, and `steps`, which has a row for each fix that was tried.

    A step's `gain` is a row's, out of sample, in its `measure`, over the model of that moment; `se` is its standard
    error. `crps_gain` is the share by which CRPS fell.
    """

    fit: Fit
    steps: pd.DataFrame
    code: str  # the call that gives `fit`, from the frame `data`, or from the first fit's own
    method: str  # the folds that the steps were judged on
    arguments: dict[str, Any]  # for `evaluate`

    @cached_property
    def report(self) -> Report:
        """Of `fit`. Its cross-validation runs when it is first asked for."""
        return evaluate(self.fit, **self.arguments)

    def _sections(self) -> list[Section]:
        from bayeval.report.checks import problems_of

        problems = ", ".join(dict.fromkeys(problem.check for problem in problems_of(self.fit, **self.arguments)))
        left = f"Still there: {problems}. See .report." if problems else "No check finds a problem in it."
        if self.steps.empty:
            return [f"No fix applies, so the fit comes back as it is. {left}", self.code]
        lines = [f"Kept {int(self.steps.kept.sum())} of {counted(len(self.steps), 'change')}, judged on {self.method}."]
        for step in self.steps.to_dict("records"):
            lines.append(f"  {'kept' if step['kept'] else '':5}{step['problem']}: {step['change']}")
            gain = f"{step['measure']} gain {with_error(step['gain'], step['se'])}, CRPS {-step['crps_gain']:+z.1%}: "
            lines.append(f"{'':9}{gain if step['measure'] else ''}{step['reason']}")
        if not self.steps.kept.any():
            return ["\n".join(lines), f"The fit comes back as it is. {left}", self.code]
        caution = "Gains on the folds that chose them are a little optimistic, so confirm them on new rows."
        return ["\n".join(lines), self.code, textwrap.fill(f"{left} {caution}", 110)]


def improve(fit: Fit, by: Any = None, order: Any = None, group: Any = None) -> Improvement:
    """Try the fixes of each problem that `evaluate` finds, largest first, and keep those that hold up out of sample.

    A fix is kept if it gains more than two standard errors, or clears its problem and loses at most one. Models are
    compared in the data's units and on the same rows: by log score where that is comparable, and otherwise by CRPS,
    which may never get clearly worse. A fit with no problems comes back as it is.

    Args:
        fit: The model to start from.
        by: Groups to compare in the final report. They never become a term.
        order: As in `evaluate`. Given as a column, it may become a time term.
        group: As in `evaluate`. Given as a column, it may become a group term.
    """
    from bayeval.report.evidence import with_observations
    from bayeval.report.search import Search

    start = with_observations(require_fit(fit), "improve")
    if by is not None:
        start.used.groups(by, "by")  # so that a mistake shows before the search
    with progress("Trying fixes") as trial_done:
        search = Search(start, order, group, trial_done)
        search.run()
    best = fit
    if any(step.kept for step in search.steps):
        best = _refitted(fit, search.current.fit)
    steps = pd.DataFrame([step.as_row() for step in search.steps], columns=_STEP_COLUMNS).astype({"kept": bool})
    method = search.current.held_out.scheme.method if search.current.held_out else ""
    return Improvement(best, steps, _code(fit, best), method, deepcopy({"by": by, "order": order, "group": group}))


def _refitted(fit: Fit, trial: Fit) -> Fit:
    """The trial's model, with the user's frame and sampling. Rows are dropped as before, so that is not said again."""
    columns = _added_columns(fit, trial)
    used = replace(fit.used, frame=fit.used.frame.assign(**columns)) if columns else fit.used
    return sampled(trial.recipe, fit.sampling, trial.model, used, None)


def _added_columns(fit: Fit, revision: Fit) -> dict[str, Any]:
    """The dates of a weekday model that took them from its index, and that now has a formula."""
    names = revision.used.frame.columns.difference(fit.used.frame.columns)
    return {name: index_dates(fit.used.frame, "data").array for name in names}


def _code(fit: Fit, best: Fit) -> str:
    if set(GIVEN_COLUMNS.values()) & set(fit.used.frame.columns):  # the user's frame lacks what was given as values
        return call_code(best, "fit.data")
    added = [f"data.assign(**{{{as_code(name)}: data.index}})" for name in _added_columns(fit, best)]
    return call_code(best, *added)
