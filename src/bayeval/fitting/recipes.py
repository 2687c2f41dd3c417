"""What the user asked for, kept so that `update`, cross-validation and `load` can build the model again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from bayeval.data.missing import complete_rows, select_rows
from bayeval.model import syntax
from bayeval.model.design import Design, Rows
from bayeval.model.families import family_named
from bayeval.model.formula import term_label
from bayeval.model.formula_design import FormulaDesign, read_formula
from bayeval.model.outcome import Outcome
from bayeval.model.prior_table import StatedPriors, state_priors, term_spelling
from bayeval.model.priors import DEFAULT, CovariancePrior, OnePrior, PriorsByName, decov, flat, normal
from bayeval.model.specification import Model, Scaling
from bayeval.model.submodels import read_submodels
from bayeval.model.weekday_design import DaySource, WeekdayDesign, source_columns
from bayeval.support.arguments import flag, one_of
from bayeval.support.arrays import Bools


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

    def build(self, frame: pd.DataFrame, outcome: Outcome | None = None) -> tuple[Model, Bools]:
        """The model, and which rows it uses. An earlier `outcome` keeps its meaning of success."""
        family = family_named(self.family)
        formula, used = read_formula(self.formula, frame)
        submodels = read_submodels(self.submodels, family, formula.outcome, frame)
        further = [name for part in submodels.values() for name in part.predictor_names if name in frame.columns]
        used = list(dict.fromkeys([*used, *further]))
        kept = complete_rows(frame, used)
        complete = select_rows(frame[used], kept)
        if outcome and outcome.node == formula.outcome and outcome.family.name == family.name:
            outcome = outcome.relearn(complete)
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
        if not isinstance(self.prior, Mapping):
            return self
        remaining = {frozenset(term_label(term).split(":")) for term in read_formula(formula, frame)[0].terms}
        term_of = dict(zip(design.names, design.terms, strict=True))
        kept = {
            key: prior
            for key, prior in self.prior.items()
            if frozenset(term_of.get(key, term_spelling(key, design)).split(":")) in remaining
        }
        return replace(self, prior=kept)

    def settled(self, model: Model) -> Regression:
        """As a fit keeps it: nothing in it can change, and the formula names exactly the columns that it uses."""
        design = model.design
        assert isinstance(design, FormulaDesign)
        right = syntax.parse_sides(self.formula)[1]
        exact = set(syntax.names_in(right)) <= {*design.columns, "pi"} and syntax.Dot() not in syntax.walk(right)
        return replace(
            self,
            formula=self.formula.strip() if exact else design.formula.source,
            prior=_copied(self.prior),
            submodels={name: part.source for name, part in design.submodels.items()} or None,
            prior_intercept=self.prior_intercept if design.has_intercept else DEFAULT,
            prior_aux=_copied(self.prior_aux) if model.family.parameters else DEFAULT,
            prior_PD=model.prior_only,
        )


def _copied(priors: PriorsByName) -> PriorsByName:
    return dict(priors) if isinstance(priors, Mapping) else priors


@dataclass(frozen=True)
class Weekday:
    PRIOR_ARGUMENTS: ClassVar = ()  # its `prior` changes the columns too

    y: str
    day: DaySource
    prior: str
    first_day: str

    @property
    def formula(self) -> str:
        return f"{syntax.source(syntax.Name(self.y))} ~ weekday"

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
