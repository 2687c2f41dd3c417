"""A report's words and tables, and the HTML that shows them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeval.fitting.fit import Fit
from bayeval.fitting.named_draws import label_text
from bayeval.fitting.printout import heading
from bayeval.report import figures
from bayeval.report.accuracy import MEANINGS
from bayeval.report.evidence import Evidence
from bayeval.report.findings import ACCURATE, FAIR, FALSE_ALARM_RATE, OPEN_QUESTIONS, WRONG, Finding
from bayeval.support.display import number_text
from bayeval.support.errors import counted

_STATUS_ORDER = ("problem", "ok", "note")


@dataclass(frozen=True)
class Content:
    evidence: Evidence
    findings: tuple[Finding, ...]
    accuracy: pd.DataFrame
    groups: pd.DataFrame | None

    @property
    def title(self) -> str:
        return f"Evaluation of a model of {self.evidence.judged.observed.label}"

    @property
    def facts(self) -> list[str]:
        model = self.evidence.model
        facts = heading(model) if isinstance(model, Fit) else [f"rows:    {model.nobs:,}, in a model fitted elsewhere"]
        return [*facts, f"checked: {counted(len(self.evidence.pit), 'row')}, {self.evidence.method}"]

    @property
    def verdict(self) -> str:
        problems = [finding for finding in self.findings if finding.status == "problem"]
        if not problems:
            return "No check found a problem. That does not prove the model right."
        return (
            f"{counted(len(problems), 'problem')} found: "
            f"{', '.join(dict.fromkeys(finding.check for finding in problems))}."
        )

    @property
    def table_note(self) -> str:
        observed = self.evidence.judged.observed
        brackets = (
            " Intervals of counts hold more than their name says: in brackets is the share that the model expects."
        )
        return "± is one standard error." + brackets * bool(observed.discrete and not observed.binary)

    def findings_on(self, question: str) -> list[Finding]:
        found = [finding for finding in self.findings if finding.question == question]
        return found if question == ACCURATE else sorted(found, key=lambda finding: _STATUS_ORDER.index(finding.status))

    @property
    def accuracy_text(self) -> pd.DataFrame:
        ways = self.accuracy.columns.unique(0)
        table = pd.DataFrame(
            {way: [_cell(*row) for row in self.accuracy[way].to_numpy()] for way in ways}, self.accuracy.index
        )
        return table.assign(meaning=[MEANINGS[name] for name in table.index]).rename_axis(None)

    @property
    def groups_text(self) -> pd.DataFrame | None:
        groups = self.groups
        if groups is None:
            return None
        table = {"rows": [f"{count:,}" for count in groups["rows"]]}
        for name in filter(MEANINGS.__contains__, groups.columns):
            table[name] = [
                _cell(*row) for row in groups.reindex(columns=[name, f"{name}_se", f"{name}_expected"]).to_numpy()
            ]
        index = pd.Index([label_text(label) for label in groups.index], name=", ".join(map(str, groups.index.names)))
        return pd.DataFrame(table, index)


def _cell(estimate: float, se: float, expected: float) -> str:
    if np.isnan(estimate):
        return "-"
    decimals = max(1 - int(np.floor(np.log10(se))), 0) if se > 1e-6 else None
    text = number_text(estimate) if decimals is None else f"{estimate:z.{decimals}f} ± {se:.{decimals}f}"
    is_nominal = np.isnan(expected) or np.isclose(expected, (0.5, 0.95)).any()
    return text if is_nominal else f"{text} ({expected:.2f})"


def render(content: Content, *, whole_page: bool) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayeval.report", "."),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    images = {
        WRONG: list(figures.wrongness_images(content.evidence)),
        ACCURATE: list(figures.accuracy_images(content.evidence)),
        FAIR: list(figures.group_images(content.groups)),
    }
    return environment.get_template("report.html.jinja").render(
        content=content,
        whole_page=whole_page,
        images=images,
        tables={WRONG: None, ACCURATE: content.accuracy_text, FAIR: content.groups_text},
        questions=OPEN_QUESTIONS,
        one_in=round(1 / FALSE_ALARM_RATE),
    )
