"""What a report says, which departures count as problems, and how false alarms are kept rare."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

FALSE_ALARM_RATE = 0.05  # for all the tests of one report together

WRONG, ACCURATE, FAIR = "How wrong", "How accurate", "How fair"
NOTHING_TO_CHANGE = "Nothing to change."

# Of fairness, which no statistic answers.
OPEN_QUESTIONS = (
    "How were the data collected, and who or what was left out?",
    "By whom, and for what purpose?",
    "Whom might the results, or the collecting of the data, affect, and what does a wrong prediction cost them?",
    "What biases might be built into the outcome, the predictors or the priors?",
)

_MOST_FINDINGS_OF_A_CHECK = 5


@dataclass(frozen=True)
class Fault:
    """What went wrong, in the detail that choosing a remedy and a figure takes."""

    kind: str
    variables: tuple[str, ...] = ()


@dataclass(frozen=True)
class Finding:
    """One sentence with its number, and what to do next. `status` is `"problem"`, `"ok"` or `"note"`.

    `size` is the departure as a multiple of the smallest that matters, so a problem's is at least 1. `fix` holds
    arguments for `be.update(fit, **fix)`, or is None.
    """

    question: str
    check: str
    status: str
    statement: str
    next_step: str
    # Not compared, since from Python 3.13 a NaN would make a finding differ from its copy.
    p_value: float = field(default=float("nan"), compare=False)
    size: float = field(default=float("nan"), compare=False)
    fix: dict[str, Any] | None = field(default=None, hash=False)
    fault: Fault | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"{self.statement} {self.next_step}"


@dataclass(frozen=True)
class Test:
    """A finding that waits to learn how many others share the false-alarm rate."""

    p_value: float  # already multiplied by the number of comparisons within its check
    size: float
    statement: str
    fault: Fault


@dataclass(frozen=True)
class Check:
    question: str
    name: str
    tests: Sequence[Test]
    all_clear: str
    echoes: Callable[[Test, Test], bool] = lambda test, other: False  # whether a test only repeats another


def decide(checks: Sequence[Check]) -> list[Finding]:
    """Each check gets an equal share of the rate (Bonferroni), which holds however the checks are related.

    A problem's `next_step` is left for its remedy.
    """
    return [finding for check in checks for finding in _findings_of(check, FALSE_ALARM_RATE / len(checks))]


def _findings_of(check: Check, level: float) -> list[Finding]:
    def finding(test: Test, status: str, statement: str, next_step: str, fault: Fault | None = None) -> Finding:
        p_value, size = float(min(test.p_value, 1.0)), float(test.size)
        return Finding(check.question, check.name, status, statement, next_step, p_value, size, fault=fault)

    clear = sorted((test for test in check.tests if test.p_value < level), key=lambda test: -test.size)
    if not clear:
        return [finding(min(check.tests, key=lambda test: test.p_value), "ok", check.all_clear, NOTHING_TO_CHANGE)]
    large = [test for test in clear if test.size >= 1]
    if not large:
        return [finding(clear[0], "note", clear[0].statement, "That is clear in this much data, but small.")]
    large = [test for test in large if not any(check.echoes(test, other) for other in large if other is not test)]
    findings = [finding(test, "problem", test.statement, "", test.fault) for test in large[:_MOST_FINDINGS_OF_A_CHECK]]
    if len(large) > len(findings):
        statement = f"{len(large) - len(findings):,} smaller problems of {check.name} are not listed."
        findings.append(Finding(check.question, check.name, "note", statement, "Settle the larger ones first."))
    return findings
