"""What a report says, and how its false alarms are kept rare."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

FALSE_ALARM_RATE = 0.05  # for all the tests of one report together

WRONG, ACCURATE, FAIR = "How wrong", "How accurate", "How fair"

# Of fairness, which no statistic answers.
OPEN_QUESTIONS = (
    "How were the data collected, and who or what was left out?",
    "By whom, and for what purpose?",
    "Whom might the results, or the collecting of the data, affect, and what does a wrong prediction cost them?",
    "What biases might be built into the outcome, the predictors or the priors?",
)


@dataclass(frozen=True)
class Finding:
    """One sentence with its number, and what to do next. `status` is `"problem"`, `"ok"` or `"note"`."""

    question: str
    check: str
    status: str
    statement: str
    next_step: str
    p_value: float = float("nan")

    def __str__(self) -> str:
        return f"{self.statement} {self.next_step}"


@dataclass(frozen=True)
class Test:
    """A finding that waits to learn how many others share the false-alarm rate."""

    p_value: float  # already multiplied by the number of comparisons within its check
    problem: str
    remedy: str


@dataclass(frozen=True)
class Check:
    question: str
    name: str
    tests: Sequence[Test]
    all_clear: str


def decide(checks: Sequence[Check]) -> list[Finding]:
    """Each check gets an equal share of the rate (Bonferroni), which holds however the checks are related."""
    findings = []
    for check in checks:
        failed = [test for test in check.tests if test.p_value < FALSE_ALARM_RATE / len(checks)]
        findings += [
            Finding(check.question, check.name, "problem", test.problem, test.remedy, test.p_value) for test in failed
        ]
        if not failed:
            smallest = min([1.0, *(test.p_value for test in check.tests)])
            findings.append(Finding(check.question, check.name, "ok", check.all_clear, "Nothing to change.", smallest))
    return findings
