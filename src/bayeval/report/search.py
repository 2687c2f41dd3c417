"""The search behind `improve`: take the largest problem, try its remedies, keep the best, and look again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from bayeval.fitting.fit import Fit
from bayeval.model.families import FAMILIES
from bayeval.report.checks import run_checks
from bayeval.report.evidence import Evidence, Request, on_fitted_rows
from bayeval.report.findings import Finding
from bayeval.report.held_out import CrossValidated, Scheme, schemes_for
from bayeval.report.model_facts import has_mean
from bayeval.report.remedies import on_complete_rows, remedies_for
from bayeval.report.remedy_case import Remedy
from bayeval.report.trials import Comparison, compare, fitted, held_out
from bayeval.report.wording import arguments_code, call_code
from bayeval.support.errors import BayevalError

_FOLDS = 5
_ROLLING_FOLDS = 10  # their rows are far from independent, so it takes more of them to see a gain
_MOST_REMEDIES = 4  # for one problem
_MOST_TRIALS = 24


@dataclass(frozen=True)
class Step:
    problem: str
    fix: dict[str, Any]
    comparison: Comparison | None  # None if the fix was not fitted
    kept: bool = False
    reason: str = ""

    def as_row(self) -> dict[str, Any]:
        found = self.comparison or Comparison("", *[np.nan] * 4)
        return {
            "problem": self.problem,
            "change": arguments_code(self.fix),
            "measure": found.measure,
            "gain": found.gain,
            "se": found.se,
            "crps_gain": found.crps_gain,
            "kept": self.kept,
            "reason": self.reason,
        }


@dataclass
class Candidate:
    fit: Fit
    request: Request
    held_out: CrossValidated | None = None

    @cached_property
    def evidence(self) -> Evidence:
        return on_fitted_rows(self.fit, self.request)

    @cached_property
    def problems(self) -> list[Finding]:
        """Of its assumptions. Those of groups are the user's to act on, and a trial's short run is no fault of it."""
        findings = run_checks(self.evidence, None)
        return [finding for finding in findings if finding.status == "problem" and finding.check != "sampler"]

    def has(self, problem: Finding) -> bool:
        assert problem.fault is not None
        return any(
            own.check == problem.check and own.fault and own.fault.variables == problem.fault.variables
            for own in self.problems
        )


class Search:
    def __init__(self, fit: Fit, order: Any, group: Any, trial_done: Callable[[], object]) -> None:
        self.steps: list[Step] = []
        self.trial_done = trial_done
        self.current = Candidate(fit, Request(order, group))
        structure = self.current.evidence.structure
        self.scale = "original" if fit.model.design.outcome.has_original_scale else "model"
        # Values that came with every row of the user's frame are now those of the complete rows.
        if structure.ordering and order is not None:
            order = structure.ordering.column or structure.ordering.order
        if structure.clusters and group is not None:
            group = list(structure.clusters.columns) or structure.clusters.groups.codes
        self.current.fit, self.current.request = on_complete_rows(fit), Request(order, group)
        self.schemes: list[Scheme] = []
        self.tried = {call_code(self.current.fit)}

    def run(self) -> None:
        settled: set[object] = set()  # problems whose remedies have all been turned down
        while len(self.steps) < _MOST_TRIALS:
            waiting = [one for one in self.current.problems if one.fault not in settled]
            if not waiting:
                return
            problem = waiting[0]
            if problem.check in ("extremes", "unequal variance"):  # streaks can cause both
                problem = next((one for one in waiting if one.check == "autocorrelation"), problem)
            if not self._try_remedies(problem):
                settled.add(problem.fault)

    def _try_remedies(self, problem: Finding) -> bool:
        assert problem.fault is not None
        remedies = islice(remedies_for(problem.fault, self.current.evidence), _MOST_REMEDIES)
        trials = [trial for remedy in remedies if (trial := self._try(problem, remedy))]
        acceptable = [(step, candidate) for step, candidate in trials if step.kept]
        best = max(acceptable, key=lambda trial: _merit(trial[0], [step for step, _ in acceptable]), default=None)
        for step, _ in trials:
            is_beaten = step.kept and best is not None and step is not best[0]
            self.steps.append(replace(step, kept=False, reason="another fix did better") if is_beaten else step)
        if best is not None and best[1] is not None:
            self.current = best[1]
        return best is not None

    def _try(self, problem: Finding, remedy: Remedy) -> tuple[Step, Candidate | None] | None:
        if _is_slow_to_try(self.current.fit, remedy.fix):
            if any(step.fix == remedy.fix for step in self.steps):
                return None
            return Step(
                problem.check, remedy.fix, None, reason="not tried, since with time terms it takes minutes"
            ), None
        before = self._held_out()
        try:
            fit = fitted(self.current.fit, remedy.fix)
            if call_code(fit) in self.tried or not has_mean(fit):
                return None
            self.tried.add(call_code(fit))
            candidate = Candidate(fit, self.current.request)
            candidate.held_out = held_out(fit, self.schemes, self.scale)
            if candidate.held_out.scheme is not before.scheme:
                before = held_out(self.current.fit, [candidate.held_out.scheme], self.scale)
        except BayevalError as error:
            return Step(problem.check, remedy.fix, None, reason=f"could not be fitted: {error}"), None
        finally:
            self.trial_done()
        comparison = compare(before, candidate.held_out)
        if comparison.is_better:
            kept, reason = True, "predicts better"
        elif not comparison.is_no_worse:
            kept, reason = False, "predicts worse"
        else:
            kept = not candidate.has(problem)
            reason = "clears the problem at no cost" if kept else "no clear gain"
        return Step(problem.check, remedy.fix, comparison, kept, reason), candidate

    def _held_out(self) -> CrossValidated:
        """The current model's. Folds start to roll once streaks are seen, and then go on doing so."""
        current = self.current
        if not (self.schemes and self.schemes[0].is_rolling):
            schemes = schemes_for(current.fit, current.evidence.structure, _ROLLING_FOLDS)
            if schemes[0].is_rolling:
                self.schemes, current.held_out = schemes, None
            elif not self.schemes:
                self.schemes = schemes_for(current.fit, current.evidence.structure, _FOLDS)
        if current.held_out is None:
            current.held_out = held_out(current.fit, self.schemes, self.scale)
        return current.held_out


def _is_slow_to_try(fit: Fit, fix: dict[str, Any]) -> bool:
    """Noise that can itself be large in one period competes with that period's effect, which is hard to sample."""
    changes_noise = bool(fix.get("submodels")) or ("family" in fix and FAMILIES[fix["family"]].has_heavy_tails)
    return fit.model.design.has_time_terms and changes_noise


def _merit(step: Step, rivals: list[Step]) -> float:
    """By log score only if all the rivals have one."""
    assert step.comparison is not None
    have_log_scores = all(rival.comparison and rival.comparison.measure == "log score" for rival in rivals)
    return step.comparison.gain if have_log_scores else step.comparison.crps_gain
