"""The left of the ~: reading it for a family, and undoing a transformation of it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import columns, spelling
from bayeval.data.columns import Labels
from bayeval.data.frames import describe_rows
from bayeval.model import classes, syntax
from bayeval.model.expressions import Evaluator, Learnt
from bayeval.model.factor_levels import is_declared, states_baseline
from bayeval.model.families import Family
from bayeval.model.families.ordinal import Ordinal
from bayeval.model.functions import STATEFUL, stated_levels
from bayeval.model.syntax import Call, Chain, Constant, Name, Node, Prefix
from bayeval.support.arrays import Bools, Floats, Ints
from bayeval.support.errors import BayevalError, listing, shown


@dataclass(frozen=True)
class Transform:
    """How a normal model of f(y) is read in the units of y."""

    invert: Callable[[Floats], Floats]
    mean: Callable[[Floats, Floats], Floats]  # of y, given the mean and sd of f(y)
    variance: Callable[[Floats, Floats], Floats]
    log_slope: Callable[[Floats], Floats]  # log f'(y), given f(y)


def _logarithm(base: float, shift: float = 0.0) -> Transform:
    unit = np.log(base)
    return Transform(
        invert=lambda z: np.expm1(unit * z) if shift else np.exp(unit * z),
        mean=lambda mu, sd: np.exp(unit * mu + (unit * sd) ** 2 / 2) - shift,
        variance=lambda mu, sd: np.expm1((unit * sd) ** 2) * np.exp(2 * unit * mu + (unit * sd) ** 2),
        log_slope=lambda z: -unit * z - np.log(unit),
    )


_TRANSFORMS = {
    "log": _logarithm(math.e),
    "log1p": _logarithm(math.e, shift=1.0),
    "log2": _logarithm(2.0),
    "log10": _logarithm(10.0),
    "sqrt": Transform(
        invert=np.square,
        mean=lambda mu, sd: mu**2 + sd**2,
        variance=lambda mu, sd: 4 * mu**2 * sd**2 + 2 * sd**4,
        log_slope=lambda z: -np.log(2 * z),
    ),
}


@dataclass(frozen=True)
class Outcome:
    node: Node
    family: Family
    labels: tuple[str, ...] = ()  # failure, then success, where a binary outcome is not 0/1; or ordered classes
    constants: tuple[str, ...] = ()  # the names in `node` that are no columns: pi
    learnt: Learnt = field(default_factory=Learnt, compare=False)
    lowest: int = 0  # the number of the first of ordered classes

    @classmethod
    def learn(cls, node: Node, family: Family, frame: pd.DataFrame) -> Outcome:
        for part in syntax.walk(node):
            if isinstance(part, Call) and part.function in STATEFUL:
                raise BayevalError(
                    f"The outcome cannot use {part.function}(), which would leak held-out rows into cross-validation. "
                    "Model the outcome itself (default priors adapt to its units), or make a column first."
                )
        outcome = cls(node, family, constants=tuple(name for name in syntax.names_in(node) if name not in frame))
        if outcome.is_paired and not family.has_trials:
            raise BayevalError(f"cbind(successes, failures) needs family='binomial', not {shown(family.name)}.")
        if family.support.has_classes:
            return outcome._learn_classes(frame)
        if not outcome.is_binary:
            return outcome
        evaluator = Evaluator(frame, outcome.learnt, learning=True)
        column = evaluator.series(node)
        if not is_declared(node):
            return replace(outcome, labels=_binary_labels(column))
        declared = evaluator.factor(node)
        assert isinstance(declared, Labels)
        column = pd.Series(pd.Categorical.from_codes(declared.codes, declared.levels), name=column.name)
        labels = _binary_labels(column)
        return replace(outcome, labels=declared.levels if states_baseline(node) else labels)

    def relearn(self, frame: pd.DataFrame) -> Outcome:
        """For other data, which keeps this meaning of success, or these classes, if it has no other labels."""
        if self.labels:
            column = Evaluator(frame, self.learnt).series(self.node)
            is_reordered = self.family.support.has_classes and not self._keeps_order(column)
            if (self._classes(columns.as_labels(column)) >= 0).all() and not is_reordered:
                return self._with_classes()
        return Outcome.learn(self.node, self.family, frame)

    def _keeps_order(self, column: pd.Series) -> bool:
        positions = spelling.find_labels(classes.stated_order(column) or (), self.labels)
        return -1 not in positions and positions == sorted(positions)

    def _learn_classes(self, frame: pd.DataFrame) -> Outcome:
        evaluator = Evaluator(frame, self.learnt, learning=True)
        column = evaluator.series(self.node)
        labels = stated_levels(self.node) or classes.stated_order(column)
        if labels is not None:
            classes.require_usable(self.label, len(labels), labels)
            return replace(self, labels=labels)._with_classes()
        if columns.column_kind(column) == "category" and pd.api.types.is_numeric_dtype(column.cat.categories):
            values = self._checked(column.to_numpy(float), evaluator, self.node)
        elif columns.column_kind(column) == "number":
            values = self._numbers(evaluator, self.node)
        else:
            raise classes.refuse_unordered(column)
        lowest, highest = int(values.min()), int(values.max())
        classes.require_usable(self.label, highest - lowest + 1)
        return replace(self, labels=tuple(map(str, range(lowest, highest + 1))), lowest=lowest)._with_classes()

    def _with_classes(self) -> Outcome:
        """With a family that knows the classes, if it has any."""
        if not isinstance(self.family, Ordinal):
            return self
        return replace(self, family=Ordinal(self.family.link, self.labels, self.lowest))

    def stored(self) -> dict[str, Any]:
        stored = {"labels": self.labels, "constants": self.constants, "transforms": self.learnt.transforms}
        return stored | {"lowest": self.lowest}

    @classmethod
    def restore(cls, stored: dict[str, Any], node: Node, family: Family) -> Outcome:
        learnt = Learnt(transforms=stored["transforms"])
        labels, constants = tuple(stored["labels"]), tuple(stored["constants"])
        return cls(node, family, labels, constants, learnt, stored.get("lowest", 0))._with_classes()

    @property
    def label(self) -> str:
        return syntax.label(self.node)

    @property
    def columns(self) -> list[str]:
        return [name for name in syntax.names_in(self.node) if name not in self.constants]

    @property
    def trial_columns(self) -> list[str]:
        """Those that give the number of trials: for cbind(k, n - k), only n."""
        return [name for name in syntax.names_in(self._trials) if name in self.columns] if self.is_paired else []

    @property
    def _pair(self) -> tuple[Node, Node]:
        if not isinstance(self.node, Call) or len(self.node.arguments) != 2 or self.node.keywords:
            raise BayevalError("cbind() takes two arguments: cbind(successes, failures).")
        return self.node.arguments[0], self.node.arguments[1]

    @property
    def _trials(self) -> Node:
        """Successes plus failures, without what cancels."""
        signs: Counter[Node] = Counter()
        for part in self._pair:
            _count_summands(part, 1, signs)
        rest = [("+" if count > 0 else "-", node) for node, count in signs.items() for _ in range(abs(count))]
        first = rest.pop(0)[1] if rest and rest[0][0] == "+" else Constant(0.0)
        return Chain(first, tuple(rest)) if rest else first

    @property
    def is_paired(self) -> bool:
        return isinstance(self.node, Call) and self.node.function == "cbind"

    @property
    def is_binary(self) -> bool:
        return self.family.has_trials and not self.is_paired

    @property
    def transform(self) -> Transform | None:
        if isinstance(self.node, Call) and self.family.is_location_scale:
            return _TRANSFORMS.get(self.node.function)
        return None

    @property
    def original_label(self) -> str:
        return syntax.label(self._untransformed)

    @property
    def _untransformed(self) -> Node:
        return self.node.arguments[0] if self.transform and isinstance(self.node, Call) else self.node

    @property
    def has_original_scale(self) -> bool:
        """Whether predictions can be given in the units of a data column."""
        return self.family.discrete or isinstance(self._untransformed, Name)

    def read(self, frame: pd.DataFrame, argument: str = "data") -> tuple[Floats, Floats]:
        """The modelled outcome and the number of trials of each row."""
        evaluator = Evaluator(frame[self.columns], self.learnt, argument=argument)
        if self.is_paired:
            successes, failures = (self._numbers(evaluator, part) for part in self._pair)
            return successes, successes + failures
        if self.is_binary:
            y = self._successes(evaluator)
        elif self.family.support.has_classes:
            y = self._class_numbers(evaluator)
        else:
            y = self._numbers(evaluator, self.node)
        return y, np.ones(len(y))

    def read_trials(self, frame: pd.DataFrame, argument: str = "data") -> Floats:
        """The number of trials of each row of a cbind outcome, from the `trial_columns` alone."""
        return self._numbers(Evaluator(frame[self.trial_columns], self.learnt, argument=argument), self._trials)

    def observed_rows(self, frame: pd.DataFrame) -> Bools:
        """Which complete rows are observations. One with no trials is not."""
        if not self.is_paired:
            return np.ones(len(frame), dtype=bool)
        observed = self.read(frame)[1] > 0
        if not observed.any():
            raise BayevalError(f"{shown(self.label)} has no trials in any row. Write cbind(successes, failures).")
        return observed

    def _numbers(self, evaluator: Evaluator, node: Node) -> Floats:
        return self._checked(evaluator.numbers(node), evaluator, node)

    def _checked(self, values: Floats, evaluator: Evaluator, node: Node) -> Floats:
        support = self.family.support
        invalid = ~support.contains(values)
        if invalid.any():
            fault, remedy = support.fault(values)
            raise BayevalError(
                f"family={shown(self.family.name)} needs {support.needs}, but {shown(syntax.label(node))} is {fault} "
                f"in {describe_rows(evaluator.frame.index, invalid)} ({listing(values[invalid][:3])}). {remedy}"
            )
        return values

    def _class_numbers(self, evaluator: Evaluator) -> Floats:
        labels = columns.as_labels(evaluator.series(self.node))
        codes = self._classes(labels)
        if (codes < 0).any():
            raise BayevalError(
                f"{evaluator.argument} has {listing(labels.levels_of(codes < 0))} for {shown(self.label)} in "
                f"{describe_rows(evaluator.frame.index, codes < 0)}, which is none of the model's classes: "
                f"{listing(self.labels, 12)}. Recode it, or fit with an ordered categorical that has all the classes."
            )
        return (codes + self.lowest).astype(float)

    def _successes(self, evaluator: Evaluator) -> Floats:
        labels = columns.as_labels(evaluator.series(self.node))
        known, codes = self.labels or ("0", "1"), self._classes(labels)
        if (codes < 0).any():
            raise BayevalError(
                f"The binary outcome {shown(self.label)} must be {shown(known[0])} or {shown(known[1])}, but "
                f"{evaluator.argument} has {listing(labels.levels_of(codes < 0))}. Recode it; for counts or "
                "proportions out of several trials, write cbind(successes, failures)."
            )
        return codes.astype(float)

    def _classes(self, labels: Labels) -> Ints:
        """0 for a failure, 1 for a success and -1 for neither. 1 and True mean the same, whichever was fitted."""
        known = self.labels or ("0", "1")
        if self.family.support.has_classes or not set(known) <= {"0", "1", "False", "True"}:
            return labels.positions_in(known)
        spellings = (("0", "1"), ("False", "True"))
        if known[::-1] in spellings:  # the formula made 1 the failure
            spellings = (("1", "0"), ("True", "False"))
        return np.maximum(*map(labels.positions_in, spellings))


def _count_summands(node: Node, sign: int, signs: Counter[Node]) -> None:
    match node:
        case Call("I", (inner,), ()):
            _count_summands(inner, sign, signs)
        case Prefix("+" | "-" as operator, operand):
            _count_summands(operand, sign if operator == "+" else -sign, signs)
        case Chain(first, rest) if rest[0][0] in ("+", "-"):
            for joiner, operand in (("+", first), *rest):
                _count_summands(operand, sign if joiner == "+" else -sign, signs)
        case _:
            signs[node] += sign


def _binary_labels(column: pd.Series) -> tuple[str, ...]:
    kind = columns.column_kind(column)
    if kind == "number":
        return ()
    if kind == "text" and set(column.astype(str).str.strip().unique()) != {"0", "1"}:
        columns.refuse_numbers_as_text(column, "If they are two labels, give the column a category dtype.")
    levels = ("False", "True") if kind == "bool" else columns.as_checked_labels(column).levels
    if kind == "category" and len(column.cat.categories) == 2:
        levels = tuple(columns.level_text(level) for level in column.cat.categories)
    if len(levels) != 2:
        raise BayevalError(
            f"family='binomial' needs an outcome with two labels, but {shown(column.name)} has {len(levels)}: "
            f"{listing(levels)}. Recode it as 0/1, or name the success as in I({column.name} == {shown(levels[-1])})."
        )
    return tuple(sorted(levels)) if set(levels) in ({"0", "1"}, {"False", "True"}) else levels
