"""What a remedy is, and what one is chosen from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeval.fitting.fit import Fit
from bayeval.model.priors import DEFAULT
from bayeval.prediction.from_fit import observed_outcome
from bayeval.report.evidence import Evidence
from bayeval.report.model_facts import columns_inside, term_of
from bayeval.support.arrays import Floats


@dataclass(frozen=True)
class Remedy:
    description: str  # an instruction, without its full stop
    fix: dict[str, Any]


@dataclass(frozen=True)
class Case:
    fit: Fit
    evidence: Evidence
    variables: tuple[str, ...]

    @property
    def y(self) -> Floats:
        """The fitted outcome, in the data's units."""
        observed = observed_outcome(self.fit.model.design.outcome, self.fit.model.rows.y, None)
        if observed.original is None:
            return observed.y
        whole = np.round(observed.original)  # undoing a transformation leaves counts a hair off
        return whole if np.allclose(whole, observed.original, rtol=1e-12, atol=1e-12) else observed.original

    @property
    def terms(self) -> list[str]:
        """The fault's variables, as a formula spells them."""
        return [term_of(self.fit, name) for name in self.variables]

    @property
    def all_terms(self) -> list[str]:
        numbers = [name for name in self.evidence.numbers if not self.is_factor(name)]
        return [term_of(self.fit, name) for name in (*numbers, *self.evidence.factors)]

    def is_factor(self, name: str) -> bool:
        return name in columns_inside(self.fit, "C")


Source = Callable[[Case], Iterator[Remedy]]


def adding(description: str, terms: str) -> Remedy:
    return Remedy(description, {"formula": f". ~ . {terms}"})


def default_priors(fit: Fit, arguments: tuple[str, ...]) -> dict[str, Any]:
    stated = {name: getattr(fit.recipe, name) for name in arguments if name in fit.recipe.PRIOR_ARGUMENTS}
    return {name: DEFAULT for name, prior in stated.items() if prior is not DEFAULT}
