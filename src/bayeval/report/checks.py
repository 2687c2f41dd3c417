"""All the checks together: from evidence to findings, largest problem first."""

from __future__ import annotations

from typing import Any

from bayeval.fitting.fit import Fit
from bayeval.report.dependence_checks import dependence_checks
from bayeval.report.evidence import Evidence, Request, on_fitted_rows, with_observations
from bayeval.report.fairness import Groups, group_checks
from bayeval.report.findings import Check, Finding, decide
from bayeval.report.fitting_checks import FEWEST_ROWS, limits_of_the_checks, prior_findings, sampler_findings
from bayeval.report.outcome_checks import outcome_checks
from bayeval.report.pattern_checks import pattern_checks
from bayeval.report.remedies import with_remedy
from bayeval.report.shape_checks import shape_checks
from bayeval.report.structure import errs_alike

_FEWEST_GROUPS_AS_CLUSTERS = 8


def run_checks(evidence: Evidence, groups: Groups | None) -> list[Finding]:
    """Problems come first, largest first. They have no `next_step` or `fix` yet."""
    findings = [
        *sampler_findings(evidence),
        *prior_findings(evidence),
        *decide(_tests(evidence, groups)),
        *limits_of_the_checks(evidence),
    ]
    return sorted(findings, key=lambda finding: -finding.size if finding.status == "problem" else 0.0)


def problems_of(fit: Fit, by: Any = None, order: Any = None, group: Any = None) -> list[Finding]:
    """Those of `evaluate`, without its cross-validation, which takes most of its time and finds none of them."""
    evidence = on_fitted_rows(with_observations(fit, "evaluate"), Request(order, group))
    findings = run_checks(evidence, None if by is None else Groups.of(evidence, by, cutoff=0.5))
    return [with_remedy(finding, evidence) for finding in findings if finding.status == "problem"]


def _tests(evidence: Evidence, groups: Groups | None) -> list[Check]:
    structure, residuals = evidence.structure, evidence.residuals
    reference = structure.reference(residuals)
    checks = list(group_checks(evidence, groups, reference)) if groups else []
    if len(residuals) < FEWEST_ROWS:
        return checks
    if groups and len(groups.partition) >= _FEWEST_GROUPS_AS_CLUSTERS and errs_alike(reference, groups.partition):
        reference = structure.reference(residuals, alike=(*structure.alike, groups.partition))
    return [
        *shape_checks(evidence, reference),
        *outcome_checks(evidence, reference),
        *pattern_checks(evidence, reference),
        *dependence_checks(evidence),
        *checks,
    ]
