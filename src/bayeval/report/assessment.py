"""`evaluate` and its `Report`."""

from __future__ import annotations

import datetime
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayeval.evaluation.cross_validation import CrossValidation
from bayeval.prediction.resolve import AnyModel
from bayeval.report.findings import Finding
from bayeval.support.arguments import flag, probability
from bayeval.support.errors import shown

if TYPE_CHECKING:  # the rest of the package imports SciPy, so it waits until a report is made
    from bayeval.report.content import Content
    from bayeval.report.evidence import Evidence


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """Print it, show it in a notebook, or write it with `to_html`.

    `findings` has every `Finding`; `accuracy` and `groups` are the numbers of its two tables.
    """

    findings: tuple[Finding, ...]
    accuracy: pd.DataFrame
    groups: pd.DataFrame | None
    evidence: Evidence
    title: str
    date: datetime.date

    @property
    def problems(self) -> tuple[Finding, ...]:
        """The findings that raise an alarm, largest first."""
        return tuple(finding for finding in self.findings if finding.status == "problem")

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """One self-contained page, which is returned and, given a `path`, written there."""
        html = self._content().as_html(whole_page=True)
        if path is not None:
            Path(path).expanduser().write_text(html, encoding="utf-8")
        return html

    def _repr_html_(self) -> str:
        return self._content().as_html(whole_page=False)

    def __repr__(self) -> str:
        return self._content().as_text()

    def _content(self) -> Content:
        from bayeval.report.content import Content

        return Content(self.evidence, self.findings, self.accuracy, self.groups, self.title, self.date)


def evaluate(
    model: AnyModel | CrossValidation,
    data: Any = None,
    *,
    by: Any = None,
    order: Any = None,
    group: Any = None,
    cutoff: float | None = None,
    scale: str | None = None,
    title: str | None = None,
    allow_new_levels: bool = False,
) -> Report:
    """Find out how wrong, how accurate and how fair a model is.

    A fit is judged on rows that it has not seen: `data` if those are new, and otherwise by 10 folds, which roll forward
    in time if its errors run in streaks or it has time terms. If the model is right, all the tests together raise a
    false alarm in at most about one report in twenty.

    Args:
        model: A fit, a cross-validation whose folds to use, or a model from `from_arviz` or `from_cmdstanpy`.
        data: New rows to judge it on, or its own rows with more columns.
        by: The groups whose errors to compare: a column, a list of columns, or a label a row.
        order: The rows' order in time, to test for autocorrelation; by default the model's own time column, or a
            DatetimeIndex.
        group: Rows that belong together, such as one customer's. They are tested for clustering, and held out whole.
        cutoff: The probability at which a binary outcome is classed as a success; 0.5, or a cross-validation's own.
        scale: A transformed outcome, such as `log(y)`, is reported in the data's units unless this is `"model"`.
        title: Of the report.
        allow_new_levels: Groups in `data` that the fit has not seen are expected, and need no warning.
    """
    from bayeval.report import accuracy, fairness
    from bayeval.report.checks import run_checks
    from bayeval.report.evidence import Request, gather
    from bayeval.report.remedies import with_remedy

    usual = model.cutoff if isinstance(model, CrossValidation) else 0.5
    cutoff = usual if cutoff is None else probability("cutoff", cutoff, ends=True)
    if title is not None and not isinstance(title, str):
        raise TypeError(f"title must be text, not {shown(title)}.")
    evidence = gather(model, data, Request(order, group, scale, flag("allow_new_levels", allow_new_levels)))
    table = accuracy.accuracy_table(evidence, cutoff)
    groups = None if by is None else fairness.Groups.of(evidence, by, cutoff)
    findings = (
        *(with_remedy(finding, evidence) for finding in run_checks(evidence, groups)),
        *accuracy.accuracy_findings(evidence, table, cutoff),
        *([fairness.UNTESTED] if by is None else []),
    )
    title = title or f"Evaluation of a model of {evidence.judged.label}"
    return Report(findings, table, groups.table if groups else None, evidence, title, datetime.date.today())
