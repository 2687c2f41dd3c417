"""`evaluate` and its `Report`."""

from __future__ import annotations

import os
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bayeval.prediction.resolve import AnyModel
from bayeval.report import accuracy, page
from bayeval.report.evidence import Evidence, gather
from bayeval.report.findings import ACCURATE, FAIR, OPEN_QUESTIONS, WRONG, Finding, decide
from bayeval.support.arguments import flag, probability
from bayeval.support.display import table_text


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """Print it, show it in a notebook, or write it with `to_html`.

    `findings` has every `Finding`; `accuracy` and `groups` are the numbers of its two tables.
    """

    findings: tuple[Finding, ...]
    accuracy: pd.DataFrame
    groups: pd.DataFrame | None
    evidence: Evidence

    @property
    def problems(self) -> tuple[Finding, ...]:
        """The findings that raise an alarm."""
        return tuple(finding for finding in self.findings if finding.status == "problem")

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """One self-contained page, which is returned and, given a `path`, written there."""
        html = page.render(self._content(), whole_page=True)
        if path is not None:
            Path(path).expanduser().write_text(html, encoding="utf-8")
        return html

    def _repr_html_(self) -> str:
        return page.render(self._content(), whole_page=False)

    def _content(self) -> page.Content:
        return page.Content(self.evidence, self.findings, self.accuracy, self.groups)

    def __repr__(self) -> str:
        content = self._content()
        tables = {ACCURATE: content.accuracy_text.drop(columns="meaning"), FAIR: content.groups_text}
        lines = [content.title, *content.facts, content.verdict]
        for question in (WRONG, ACCURATE, FAIR):
            lines += ["", f"{question} is the model?"]
            for finding in content.findings_on(question):
                text = finding.statement if finding.status == "ok" else str(finding)
                lines.append(
                    textwrap.fill(
                        text,
                        110,
                        initial_indent=f"  {finding.status:9}",
                        subsequent_indent=" " * 11,
                        break_on_hyphens=False,
                    )
                )
            if (table := tables.get(question)) is not None:
                lines += ["", textwrap.indent(f"{table_text(table)}\n{content.table_note}", "  ")]
        return "\n".join(
            [*lines, "", "  No statistic answers these:", *(f"  - {question}" for question in OPEN_QUESTIONS)]
        )


def evaluate(
    model: AnyModel,
    data: Any = None,
    *,
    by: Any = None,
    order: Any = None,
    cutoff: float = 0.5,
    allow_new_levels: bool = False,
) -> Report:
    """Find out how wrong, how accurate and how fair a model is.

    A fit is judged on rows that it has not seen: `data` if those are new, and otherwise by 10-fold cross-validation.
    If the model is right, all the tests together raise a false alarm in at most about one report in twenty.

    Args:
        model: A fit, or a model from `from_arviz` or `from_cmdstanpy`.
        data: New rows to judge it on, or its own rows with more columns.
        by: The groups whose errors to compare: a column, a list of columns, or a label a row.
        order: The rows' order in time, to test for autocorrelation; by default a weekday model's dates, or a
            DatetimeIndex.
        cutoff: The probability at which a binary outcome is classed as a success.
        allow_new_levels: Groups in `data` that the fit has not seen are expected, and need no warning.
    """
    from bayeval.report import fairness, wrongness  # they import scipy.stats

    cutoff = probability("cutoff", cutoff, ends=True)
    evidence = gather(model, data, order, flag("allow_new_levels", allow_new_levels))
    table = accuracy.accuracy_table(evidence, cutoff)
    groups = None if by is None else fairness.group_table(evidence, by, cutoff)
    group_checks = [] if groups is None else fairness.group_checks(evidence, by, groups)
    findings = (
        *wrongness.sampler_findings(evidence),
        *decide([*wrongness.assumption_checks(evidence), *group_checks]),
        *wrongness.untested(evidence),
        *accuracy.accuracy_findings(evidence, table, cutoff),
        *([fairness.UNTESTED] if by is None else []),
    )
    return Report(findings, table, groups, evidence)
