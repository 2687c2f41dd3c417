"""A report's words and tables, as text or as a page."""

from __future__ import annotations

import datetime
import re
import textwrap
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeval.fitting.named_draws import label_text
from bayeval.fitting.printout import heading
from bayeval.report.accuracy import meaning
from bayeval.report.evidence import Evidence
from bayeval.report.fairness import largest_groups
from bayeval.report.findings import ACCURATE, FAIR, FALSE_ALARM_RATE, OPEN_QUESTIONS, WRONG, Fault, Finding
from bayeval.report.wording import with_error
from bayeval.support.display import table_text
from bayeval.support.errors import counted

_STATUS_ORDER = ("problem", "ok", "note")
_FAULTS_IN_TITLES = ("interaction", "cycle", "group slopes")  # which the name of their check does not suggest
_WIDTH = 110
_MOST_GROUPS_LISTED = 60
_GROUP_MEASURES = (
    "Bias is the mean of prediction minus outcome, CRPS the error of the whole prediction, and coverage the share of "
    "outcomes inside their interval."
)
_GROUP_MEASURES_IF_BINARY = "Bias is the mean of probability minus outcome, and the Brier score the mean of its square."


@dataclass(frozen=True)
class Card:
    """On the page, the problems that share a fault, and so a remedy and a figure."""

    title: str
    statements: list[str]
    advice: str
    code: str
    fault: Fault | None

    @classmethod
    def of(cls, problems: list[Finding]) -> Card:
        first = problems[0]
        title = first.check.capitalize()
        if first.fault and first.fault.kind in _FAULTS_IN_TITLES:
            title += f": {first.fault.kind}"
        return cls(title, [problem.statement for problem in problems], *_advice_and_code(first), first.fault)


@dataclass(frozen=True)
class Content:
    evidence: Evidence
    findings: tuple[Finding, ...]
    accuracy: pd.DataFrame
    groups: pd.DataFrame | None
    title: str
    date: datetime.date

    @property
    def facts(self) -> list[str]:
        evidence, model = self.evidence, self.evidence.model
        facts = heading(evidence.fit) if evidence.fit else []
        if model is not None and not facts:
            facts = [f"rows:    {model.nobs:,}, in a model fitted elsewhere"]
        return [*facts, f"checked: {counted(len(evidence.judged), 'row')}, {evidence.method}"]

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "problem"]

    @property
    def cards(self) -> list[Card]:
        by_fault = defaultdict(list)
        for problem in self.problems:
            by_fault[problem.fault].append(problem)
        return list(map(Card.of, by_fault.values()))

    @property
    def verdict(self) -> dict[str, str]:
        """A line for each question."""
        return {WRONG: self._how_wrong, ACCURATE: self._how_accurate, FAIR: self._how_fair}

    @property
    def _how_wrong(self) -> str:
        wrong = [problem for problem in self.problems if problem.question == WRONG]
        if len(wrong) > 1:
            return _largest_of(wrong)
        if wrong:
            return f"One problem was found. {wrong[0].statement}"
        if any(finding.check == "assumptions" for finding in self.findings):
            return "There are too few rows to tell."
        return "No check found a problem. That does not prove the model right."

    @property
    def _how_accurate(self) -> str:
        """The opening of the two findings that every report has."""
        error, baseline = (next(one for one in self.findings if one.check == name) for name in ("error", "baseline"))
        opening = error.statement.replace(f" ({self.evidence.method})", "").partition(". Its ")[0].removesuffix(".")
        return f"{opening}. {baseline.statement.partition(': its error')[0].removesuffix('.')}."

    @property
    def _how_fair(self) -> str:
        unfair = [problem for problem in self.problems if problem.question == FAIR]
        if len(unfair) > 1:
            return _largest_of(unfair)
        if unfair:
            return unfair[0].statement
        if self.groups is None:
            return "No groups were compared."
        return f"No group of {self.group_name} is clearly predicted worse by enough to matter."

    @property
    def group_name(self) -> str:
        return "" if self.groups is None else ", ".join(map(str, self.groups.index.names))

    def table_note(self, question: str) -> str:
        evidence, observed = self.evidence, self.evidence.judged.observed
        notes = ["± is one standard error."]
        if observed.discrete and not observed.binary:
            notes.append(
                "Intervals of whole numbers hold more than their name says: in brackets is the share expected."
            )
        elif observed.mass_at_zero:
            notes.append("Intervals that reach 0 hold more than their name says: in brackets is the share expected.")
        if question == FAIR:
            notes.append(_GROUP_MEASURES_IF_BINARY if observed.binary else _GROUP_MEASURES)
        if question == FAIR and evidence.out_of_sample and evidence.described is evidence.in_sample:
            notes.append("These are in sample, since the folds do not test every row.")
        if question == FAIR and self.groups is not None and len(self.groups) > _MOST_GROUPS_LISTED:
            notes.append(f"These are the {_MOST_GROUPS_LISTED} largest of {len(self.groups):,} groups.")
        return " ".join(notes)

    def findings_on(self, question: str) -> list[Finding]:
        found = [finding for finding in self.findings if finding.question == question]
        return found if question == ACCURATE else sorted(found, key=lambda finding: _STATUS_ORDER.index(finding.status))

    @property
    def accuracy_text(self) -> pd.DataFrame:
        measures = self.accuracy.index
        table = pd.DataFrame(
            {
                way: [_cell(name, *row) for name, row in zip(measures, self.accuracy[way].to_numpy(), strict=True)]
                for way in self.accuracy.columns.unique(0)
            },
            measures,
        )
        return table.assign(meaning=list(map(meaning, measures))).rename_axis(None)

    @property
    def groups_text(self) -> pd.DataFrame | None:
        if self.groups is None:
            return None
        groups = largest_groups(self.groups, _MOST_GROUPS_LISTED)
        table = {"rows": [f"{count:,}" for count in groups["rows"]]}
        for name in (name for name in groups.columns if f"{name}_se" in groups):
            numbers = groups.reindex(columns=[name, f"{name}_se", f"{name}_expected"]).to_numpy()
            table[name] = [_cell(name, *row) for row in numbers]
        return pd.DataFrame(table, pd.Index([label_text(label) for label in groups.index], name=self.group_name))

    def as_text(self) -> str:
        tables = {ACCURATE: self.accuracy_text.drop(columns="meaning"), FAIR: self.groups_text}
        lines = [self.title, *self.facts]
        if self.problems:
            checks = ", ".join(dict.fromkeys(finding.check for finding in self.problems))
            lines.append(f"{counted(len(self.problems), 'problem')} found: {checks}.")
        else:
            lines.append(self.verdict[WRONG])
        for question in (WRONG, ACCURATE, FAIR):
            lines += ["", f"{question} is the model?"]
            for finding in self.findings_on(question):
                advice, code = _advice_and_code(finding)
                text = finding.statement if finding.status == "ok" else f"{finding.statement} {advice}"
                first, rest = f"  {finding.status:9}", " " * 11
                lines += textwrap.wrap(
                    text, _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
                )
                lines += [" " * 13 + code] if code else []
            if (table := tables.get(question)) is not None:
                note = textwrap.fill(self.table_note(question), _WIDTH - 2)
                lines += ["", textwrap.indent(f"{table_text(table)}\n{note}", "  ")]
        questions = [f"  - {question}" for question in OPEN_QUESTIONS]
        return "\n".join([*lines, "", "  No statistic answers these:", *questions])

    def as_html(self, *, whole_page: bool) -> str:
        import jinja2

        from bayeval.report import figures, model_summary

        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("bayeval.report", "."),
            autoescape=True,
            trim_blocks=True,
            undefined=jinja2.StrictUndefined,
        )
        fit, cards = self.evidence.fit, self.cards
        of_cards, others = figures.images(self.evidence, [card.fault for card in cards], self.groups)
        return environment.get_template("report.html.jinja").render(
            content=self,
            whole_page=whole_page,
            summary=model_summary.summary_of(fit, self.evidence.scale) if fit else None,
            cards=list(zip(cards, of_cards, strict=True)),
            images=others,
            tables={WRONG: None, ACCURATE: self.accuracy_text, FAIR: self.groups_text},
            questions=OPEN_QUESTIONS,
            one_in=round(1 / FALSE_ALARM_RATE),
        )


def _largest_of(problems: list[Finding]) -> str:
    statement = re.sub(r"^(The|There|For|New) ", lambda word: word[0].lower(), problems[0].statement)
    return f"{len(problems)} problems were found. The largest is that {statement}"


def _advice_and_code(finding: Finding) -> tuple[str, str]:
    """The words of its next step, and any call that ends it."""
    words, start, rest = finding.next_step.partition("be.update(fit, ")
    return words.rstrip(), start + rest


def _cell(measure: str, estimate: float, se: float, expected: float) -> str:
    if measure == "mae" and float(estimate).is_integer() and estimate < 100:  # a median of counts
        return f"{estimate:.0f}"
    text = with_error(estimate, se)
    is_nominal = np.isnan(expected) or np.isclose(100 * expected, float(measure.partition("_")[2]))
    return text if is_nominal else f"{text} ({expected:.2f})"
