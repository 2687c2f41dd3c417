"""Findings that need no test: the sampler, the priors, and what could not be checked."""

from __future__ import annotations

from collections.abc import Iterator

from bayeval.engines.prior_checks import prior_conflict
from bayeval.engines.problem import Problem
from bayeval.fitting.printout import all_clear
from bayeval.report import thresholds
from bayeval.report.evidence import Evidence
from bayeval.report.findings import NOTHING_TO_CHANGE, WRONG, Fault, Finding
from bayeval.report.model_facts import has_mean
from bayeval.support.errors import counted

FEWEST_ROWS = 20


def sampler_findings(evidence: Evidence) -> list[Finding]:
    """A sampler's trouble puts all else in doubt, so it is larger than any other problem."""
    model = evidence.model
    if model is None:
        return []
    if troubles := [*model.troubles, *evidence.refit_troubles]:
        return [
            Finding(WRONG, "sampler", "problem", trouble, "", size=float("inf"), fault=Fault("sampler"))
            for trouble in troubles
        ]
    if evidence.fit:
        return [Finding(WRONG, "sampler", "ok", all_clear(evidence.fit), NOTHING_TO_CHANGE)]
    if model.draws is None:
        return [_note("sampler", "No parameter draws came with the model.", "Check its sampler where it was fitted.")]
    statement = "R-hat is at most 1.01 and the effective sample size is enough."
    return [Finding(WRONG, "sampler", "ok", statement, NOTHING_TO_CHANGE)]


def prior_findings(evidence: Evidence) -> Iterator[Finding]:
    fit = evidence.fit
    if fit is None or fit.model.design.impropriety or not fit.model.rows.x.size:
        return
    conflict = prior_conflict(Problem.of(fit.model), fit.posterior)
    if conflict is None:
        statement = f"No prior holds a coefficient more than {thresholds.PRIOR_SHIFT} standard errors against the data."
        yield Finding(WRONG, "prior", "ok", statement, NOTHING_TO_CHANGE)
    else:
        size, fault = conflict.shift / thresholds.PRIOR_SHIFT, Fault("prior", conflict.arguments)
        yield Finding(WRONG, "prior", "problem", conflict.statement, "", size=size, fault=fault)


def limits_of_the_checks(evidence: Evidence) -> Iterator[Finding]:
    structure, fit, n_rows = evidence.structure, evidence.fit, len(evidence.residuals)
    if evidence.set_aside:
        statement = f"{counted(evidence.set_aside, 'row')} could not be judged, since no training row shared a level."
        yield _note("rare levels", statement, "Merge rare levels, or make the factor a group term.")
    if fit and not has_mean(fit):
        statement = f"With these tails, the mean of {fit.model.design.outcome.original_label} does not exist."
        yield _note("mean", statement, "Use medians and intervals, or family='gamma' or 'lognormal' for averages.")
    if n_rows >= FEWEST_ROWS and (structure.streaks or structure.alike):
        found = "run in streaks" if structure.streaks else "are alike within groups"
        statement = f"The other checks allow for errors that {found}, so these {n_rows:,} rows count as fewer."
        yield _note("dependence", statement, "They may find more once the model allows for that too.")
    if n_rows < FEWEST_ROWS:
        statement = f"{n_rows} rows are too few to test the assumptions; that takes {FEWEST_ROWS}."
        yield _note("assumptions", statement, "Judge them from the plots.")
    elif structure.ordering is None:
        statement = "Whether errors run in streaks over time was not tested."
        yield _note("autocorrelation", statement, "If the rows have an order, pass it as order=.")
    elif not (structure.common or structure.by_group):
        statement = f"{counted(len(structure.ordering.periods), 'period')} are too few to test for streaks."
        yield _note("autocorrelation", statement, "Judge that from the plot.")
    elif fit and fit.model.design.has_time_terms and evidence.residuals.are_fitted:
        statement = "Time terms give each period an effect of its own, which can hide a fault from these checks."
        yield _note("time terms", statement, "Trust the coverage out of sample more.")


def _note(check: str, statement: str, next_step: str) -> Finding:
    return Finding(WRONG, check, "note", statement, next_step)
