"""What the user asked for, kept so that `update`, cross-validation and `load` can build the model again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from bayeval.data.frames import GIVEN_COLUMNS
from bayeval.data.missing import complete_rows, select_rows
from bayeval.data.row_values import UsedRows
from bayeval.fitting.row_arguments import columns_in, read_frequencies, rows_not_excluded
from bayeval.model import syntax
from bayeval.model.design import Design, Rows
from bayeval.model.families import Family, family_named
from bayeval.model.formula import Formula, term_label, updated_formula
from bayeval.model.formula_design import FormulaDesign, read_formula
from bayeval.model.outcome import Outcome
from bayeval.model.prior_table import StatedPriors, state_priors, term_spelling
from bayeval.model.priors import DEFAULT, CovariancePrior, OnePrior, PriorsByName, decov, flat, normal
from bayeval.model.specification import Model, Scaling
from bayeval.model.submodels import read_submodels
from bayeval.model.weekday_design import DaySource, WeekdayDesign, source_columns
from bayeval.support.arguments import flag, one_of
from bayeval.support.arrays import Bools
from bayeval.support.errors import BayevalError, counted, shown


@dataclass(frozen=True)
class Regression:
    PRIOR_ARGUMENTS: ClassVar = ("prior", "prior_intercept", "prior_aux", "prior_covariance", "prior_PD")

    formula: str
    family: str
    prior: PriorsByName
    prior_intercept: OnePrior
    prior_aux: PriorsByName
    prior_covariance: CovariancePrior
    prior_PD: bool
    submodels: Mapping[str, str] | None = None
    link: str | None = None
    weights: str | None = None  # a column
    offset: str | None = None  # an expression
    subset: str | None = None  # a condition

    @property
    def distribution(self) -> Family:
        return family_named(self.family, self.link)

    @property
    def row_columns(self) -> list[str]:
        """Those that decide which rows count and how often. Prediction needs none of them."""
        return [*([] if self.weights is None else [self.weights]), *columns_in(self.subset)]

    def build_on(self, frame: pd.DataFrame, outcome: Outcome | None = None) -> tuple[Model, UsedRows]:
        """`build`, on the rows of a user's frame that `subset` chooses, as often as `weights` says."""
        if self.weights is None and self.subset is None:
            model, kept = self.build(frame, outcome)
            return model, UsedRows(frame, kept)
        _, _, needed = self._read(frame)
        if self.weights in needed:
            raise BayevalError(
                f"weights={shown(self.weights)} is also a variable of the model. If it does count how often each row "
                f"occurred, pass its values, as in weights=data[{shown(self.weights)}]. Trials belong in cbind() alone."
            )
        chosen = np.ones(len(frame), dtype=bool) if self.subset is None else rows_not_excluded(frame, self.subset)
        if self.weights is not None:
            counts = read_frequencies(frame, self.weights, chosen)
            chosen = counts != 0
        chosen[chosen] = complete_rows(select_rows(frame, chosen), list(dict.fromkeys([*needed, *self.row_columns])))
        used = UsedRows(frame, chosen)
        if self.weights is not None:
            used = UsedRows.repeated(frame, np.where(chosen, counts, 0), self.weights)
        model, kept = self.build(used.selected, outcome)
        return model, used.only(kept)

    def _read(self, frame: pd.DataFrame) -> tuple[Formula, dict[str, Formula], list[str]]:
        """The formula with any offset, the submodels, and the columns that they use."""
        text = self.formula if self.offset is None else updated_formula(self.formula, f"~ . + offset({self.offset})")
        named = syntax.names_in(*filter(None, syntax.parse_sides(text)))
        of_arguments = (self.weights, *GIVEN_COLUMNS.values())
        if no_predictors := [name for name in of_arguments if name in frame.columns and name not in named]:
            frame = frame.drop(columns=no_predictors)  # so that . passes over them
        formula, used = read_formula(text, frame)
        submodels = read_submodels(self.submodels, self.distribution, formula.outcome, frame)
        further = [name for part in submodels.values() for name in part.predictor_names if name in frame.columns]
        return formula, submodels, list(dict.fromkeys([*used, *further]))

    def build(self, frame: pd.DataFrame, outcome: Outcome | None = None) -> tuple[Model, Bools]:
        """The model of these rows as they are, and which it uses. An earlier `outcome` keeps its meaning of success."""
        family = self.distribution
        formula, submodels, used = self._read(frame)
        kept = complete_rows(frame, used)
        complete = select_rows(frame[used], kept)
        if outcome and outcome.node == formula.outcome and outcome.family.name == family.name:
            outcome = replace(outcome, family=family).relearn(complete)  # the link may have changed
        else:
            outcome = Outcome.learn(formula.outcome, family, complete)
        observed = outcome.observed_rows(complete)
        kept[kept] = observed
        model = self.model_of(*FormulaDesign.learn(formula, outcome, select_rows(complete, observed), submodels))
        model.require_distinct_names()
        return model, kept

    def model_of(self, design: Design, rows: Rows) -> Model:
        priors = state_priors(design, self.prior, self.prior_intercept, self.prior_aux, self.prior_covariance)
        return Model(design, rows, Scaling.of(design, rows), priors, flag("prior_PD", self.prior_PD))

    def without_priors_of_dropped_terms(self, design: Design, formula: str, frame: pd.DataFrame) -> Regression:
        after, prior, prior_aux = read_formula(formula, frame)[0], self.prior, self.prior_aux
        if isinstance(prior, Mapping):
            remaining = {frozenset(term_label(term).split(":")) for term in after.terms}
            term_of = dict(zip(design.names, design.terms, strict=True))
            terms = {key: frozenset(term_of.get(key, term_spelling(key, design)).split(":")) for key in prior}
            prior = {key: stated for key, stated in prior.items() if terms[key] in remaining}
        if isinstance(prior_aux, Mapping):
            dropped = [term for term in design.latent_terms if term.label not in map(syntax.source, after.latent)]
            gone = {name for term in dropped for name in term.default_priors}
            prior_aux = {key: stated for key, stated in prior_aux.items() if key not in gone}
        return replace(self, prior=prior, prior_aux=prior_aux)

    def for_family(self, name: str) -> Regression:
        """With that family's own link, and without the submodels and priors that mean nothing there."""
        before, family = self.distribution, family_named(name)
        if family.name == before.name:
            return self
        gone = set(before.parameter_names) - set(family.parameter_names)
        submodels = {key: text for key, text in (self.submodels or {}).items() if key not in gone}
        is_rescaled = before.is_location_scale != family.is_location_scale  # as from the sd of y to that of log(y)
        stale = gone | {old.name for old in before.parameters if old.in_outcome_units and is_rescaled}
        priors = self.prior_aux
        if isinstance(priors, Mapping):
            priors = {key: prior for key, prior in priors.items() if key not in stale} or DEFAULT
        elif priors is not DEFAULT:  # a single prior is that of the first parameter
            first = next(iter(before.parameter_names), None)
            if first is None or first in stale:
                priors = DEFAULT
            elif first != family.parameter_names[0]:
                priors = {first: priors}
        return replace(self, family=name, link=None, submodels=submodels or None, prior_aux=priors)

    @property
    def formula_remark(self) -> str:
        return "" if self.offset is None else f"offset {self.offset}"

    def row_remark(self, used: UsedRows) -> str:
        """Why the fit has other rows than the data had."""
        if not self.row_columns:
            return _dropped_remark(used)
        steps = [f"chosen by {self.subset}"] if self.subset else []
        steps += [f"repeated by {shown(self.weights)}"] if self.weights else []
        return f" (from {counted(len(used.as_given), 'row')}, {' and '.join(steps)})"

    def settled(self, model: Model) -> Regression:
        """As a fit keeps it: nothing in it can change, and the formula names exactly the columns that it uses."""
        design = model.design
        assert isinstance(design, FormulaDesign)
        right = syntax.parse_sides(self.formula)[1]
        exact = set(syntax.required_columns(right)) <= set(design.columns) and syntax.Dot() not in syntax.walk(right)
        separate = None if self.offset is None else syntax.parse_expression(self.offset)
        written = replace(design.formula, offsets=tuple(node for node in design.formula.offsets if node != separate))
        return replace(
            self,
            formula=self.formula.strip() if exact else written.source,
            prior=_copied(self.prior),
            submodels={name: part.source for name, part in design.submodels.items()} or None,
            prior_intercept=self.prior_intercept if design.has_intercept else DEFAULT,
            prior_aux=_copied(self.prior_aux) if model.has_adjustable_scalars else DEFAULT,
            prior_PD=model.prior_only,
        )


def _dropped_remark(used: UsedRows) -> str:
    dropped = len(used.frame) - len(used)
    return f" ({dropped:,} more dropped for missing values)" if dropped else ""


def _copied(priors: PriorsByName) -> PriorsByName:
    return dict(priors) if isinstance(priors, Mapping) else priors


@dataclass(frozen=True)
class Weekday:
    PRIOR_ARGUMENTS: ClassVar = ()  # its `prior` changes the columns too
    formula_remark: ClassVar = ""
    weights: ClassVar = None

    y: str
    day: DaySource
    prior: str
    first_day: str

    @property
    def formula(self) -> str:
        return f"{syntax.source(syntax.Name(self.y))} ~ weekday"

    @property
    def row_columns(self) -> list[str]:
        return []

    def build_on(self, frame: pd.DataFrame, outcome: Outcome | None = None) -> tuple[Model, UsedRows]:
        model, kept = self.build(frame, outcome)
        return model, UsedRows(frame, kept)

    def row_remark(self, used: UsedRows) -> str:
        return _dropped_remark(used)

    def build(self, frame: pd.DataFrame, outcome: Outcome | None = None) -> tuple[Model, Bools]:
        every_day = one_of("prior", self.prior, ("empirical", "flat")) == "flat"
        if not isinstance(self.y, str):
            raise TypeError(f"y must be the name of a column, as text, not {type(self.y).__name__}.")
        kept = complete_rows(frame, [self.y, *source_columns(self.day)], dated=self.day is None)
        design, rows = WeekdayDesign.learn(
            select_rows(frame, kept), self.y, self.day, self.first_day, every_day=every_day
        )
        return self.model_of(design, rows), kept

    def model_of(self, design: Design, rows: Rows) -> Model:
        size = len(design.names)
        prior = flat() if self.prior == "flat" else normal(0, 1, autoscale=True)
        priors = StatedPriors(
            (prior,) * size, intercept_at_mean=self.prior != "flat", auxiliary=(flat(),), covariance=decov()
        )
        return Model(design, rows, Scaling(np.zeros(size), np.ones(size)), priors)

    def settled(self, model: Model) -> Weekday:
        return self


Recipe = Regression | Weekday
