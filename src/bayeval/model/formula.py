"""R's algebra of terms: a parsed formula becomes an outcome, fixed terms, offsets and latent terms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeGuard

from bayeval.model import syntax
from bayeval.model.functions import LATENT_FUNCTIONS, bind
from bayeval.model.syntax import Call, Chain, Constant, Dot, Name, Node, Prefix
from bayeval.support import limits
from bayeval.support.errors import BayevalError, shown

Term = tuple[Node, ...]  # the factors of one interaction; no factors is the intercept

_MOST_PRODUCTS = 100 * limits.FORMULA_TERMS  # bounds the work of an expansion whose products mostly repeat


@dataclass(frozen=True)
class GroupTerm:
    effects: tuple[Term, ...]
    columns: tuple[str, ...]
    declared: frozenset[str] = frozenset()  # those written inside C(), whose levels are meant as they are

    @property
    def source(self) -> str:
        factors = [Call("C", (Name(name),)) if name in self.declared else Name(name) for name in self.columns]
        return f"({_terms_source(self.effects)} | {':'.join(map(syntax.source, factors))})"


@dataclass(frozen=True)
class Formula:
    outcome: Node
    terms: tuple[Term, ...]
    offsets: tuple[Node, ...]
    groups: tuple[GroupTerm, ...]
    latent: tuple[Call, ...] = ()  # the other latent terms

    @property
    def source(self) -> str:
        """The formula with `.`, `*` and `/` written out."""
        offsets = [f"offset({syntax.source(offset)})" for offset in self.offsets]
        parts = [_terms_source(self.terms), *offsets, *(group.source for group in self.groups)]
        parts += map(syntax.source, self.latent)
        return f"{syntax.source(self.outcome)} ~ {' + '.join(parts)}"

    @property
    def predictor_names(self) -> list[str]:
        """Every name right of the ~, other than those used only for grouping."""
        terms = [*self.terms, *(term for group in self.groups for term in group.effects)]
        return syntax.names_in(*(factor for term in terms for factor in term), *self.offsets, *self.latent)


def term_label(term: Term) -> str:
    return ":".join(map(syntax.label, term)) or "Intercept"


def _terms_source(terms: Sequence[Term]) -> str:
    parts = [":".join(map(syntax.source, term)) for term in terms if term]
    if () not in terms:
        parts.insert(0, "0")
    return " + ".join(parts) or "1"


def expand_formula(outcome: Node | None, right: Node, columns: Sequence[str]) -> Formula:
    """`.` stands for the `columns` that are not already the outcome, an offset, a group or in a latent term."""
    if outcome is None or not syntax.names_in(outcome):
        raise BayevalError("The formula has no outcome. Name a column left of the ~, as in 'y ~ x'.")
    reserved = [outcome]
    for node in syntax.walk(right):
        if _is_offset(node) or _is_latent(node):
            reserved.append(node)
        elif isinstance(node, Chain) and _is_bar(node):
            reserved.append(node.rest[0][1])
    taken = set(syntax.names_in(*reserved))
    expander = _Expander([Name(column) for column in columns if column not in taken])

    fixed: list[Term] = []
    offsets: list[Node] = []
    groups: list[GroupTerm] = []
    latent: list[Call] = []
    for term in expander.terms(right):
        special = [factor for factor in term if _is_special(factor)]
        if not special:
            fixed.append(term)
        elif len(term) > 1:
            raise BayevalError(f"{shown(syntax.source(special[0]))} cannot be part of an interaction. Add it with +.")
        elif isinstance(term[0], Chain):
            groups += expander.group_terms(term[0])
        elif isinstance(term[0], Call) and _is_latent(term[0]):
            latent.append(term[0])
        else:
            offsets.append(_offset_argument(term[0]))
    _refuse_repeats(latent)
    fixed = sorted(dict.fromkeys([*fixed, *(_straight_part(call) for call in latent if call.function == "s")]), key=len)
    if (outcome,) in fixed:
        raise BayevalError(f"The outcome {shown(syntax.label(outcome))} is also a predictor. Remove it right of the ~.")
    if not fixed and not groups and not latent:
        raise BayevalError("The formula has no terms. Add a predictor, or write 'y ~ 1' for an intercept alone.")
    return Formula(outcome, tuple(fixed), tuple(offsets), tuple(groups), tuple(latent))


def _straight_part(smooth: Call) -> Term:
    argument = bind(smooth)[0]
    if _is_bar(argument):
        raise BayevalError(f"{shown(syntax.source(smooth))} cannot vary by group. Write s(x) + (x | g).")
    return (argument if isinstance(argument, Name | Call) else Call("I", (argument,)),)


def _refuse_repeats(latent: Sequence[Call]) -> None:
    seen: dict[tuple[str, Node], Call] = {}
    for call in latent:
        earlier = seen.setdefault((call.function, bind(call)[0]), call)
        if earlier != call:
            raise BayevalError(f"The formula has {syntax.source(earlier)} and {syntax.source(call)}. Keep one.")


def path_columns(call: Call) -> tuple[str, GroupTerm]:
    """The time column of `rw(t | a:b)`, and the columns of its series."""
    match bind(call)[0]:
        case Name(time):
            return time, GroupTerm((), ())
        case Chain(Name(time), (("|", by),)) if len(crossings := list(_Expander([]).expand(by).terms.values())) == 1:
            declared = frozenset(_group_column(factor) for factor in crossings[0] if isinstance(factor, Call))
            return time, GroupTerm((), tuple(map(_group_column, crossings[0])), declared)
    raise BayevalError(
        f"{shown(syntax.source(call))} is not a time term. Write {call.function}(t) or {call.function}(t | g), where "
        "t is a column of dates or whole numbers."
    )


def updated_formula(old: str, change: str) -> str:
    """`change`, with the `.` on each side replaced by that side of `old`."""
    old_outcome, old_right = syntax.parse_sides(old)
    outcome, right = syntax.parse_sides(change)
    assert old_outcome is not None
    dots = sum(isinstance(node, Dot) for side in (outcome or Dot(), right) for node in syntax.walk(side))
    limits.enforce(dots, limits.FORMULA_NESTING, "Uses of . in the updated formula", "Write the formula out.")
    outcome = syntax.replace_dot(outcome or Dot(), old_outcome)
    right = syntax.replace_dot(right, old_right)
    if _is_sum(right) and _is_sum(right.first):
        right = Chain(right.first.first, right.first.rest + right.rest)  # (a + b) + c reads better as a + b + c
    return f"{syntax.source(outcome)} ~ {syntax.source(right, lowest=1)}"


def _is_sum(node: Node) -> TypeGuard[Chain]:
    return isinstance(node, Chain) and node.rest[0][0] in ("+", "-")


def _is_offset(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "offset"


def _is_latent(node: Node) -> bool:
    return isinstance(node, Call) and node.function in LATENT_FUNCTIONS


def _is_special(node: Node) -> bool:
    return _is_offset(node) or _is_bar(node) or _is_latent(node)


def _is_bar(node: Node) -> bool:
    return isinstance(node, Chain) and node.rest[0][0] in ("|", "||")


def _offset_argument(node: Node) -> Node:
    if not isinstance(node, Call) or len(node.arguments) != 1 or node.keywords:
        raise BayevalError(f"offset() takes one argument, as in offset(log(days)), not {shown(syntax.source(node))}.")
    return node.arguments[0]


@dataclass
class _Sum:
    """An ordered set of terms, and what was said about the intercept, if anything."""

    terms: dict[frozenset[Node], Term] = field(default_factory=dict)
    intercept: bool | None = None

    def add(self, terms: Iterable[Term]) -> _Sum:
        for term in terms:
            limits.enforce(len(term), limits.INTERACTION_ORDER, "Variables in one interaction", "Use a lower order.")
            self.terms.setdefault(frozenset(term), term)
            limits.enforce(len(self.terms), limits.FORMULA_TERMS, "Terms in the formula", "Use fewer interactions.")
        return self


class _Expander:
    def __init__(self, other_columns: Sequence[Name]) -> None:
        self.other_columns = other_columns
        self.products = 0

    def terms(self, node: Node) -> list[Term]:
        """The terms in R's order: the intercept, main effects, then interactions by their order."""
        expanded = self.expand(node)
        return sorted([*expanded.terms.values(), *([] if expanded.intercept is False else [()])], key=len)

    def expand(self, node: Node) -> _Sum:
        match node:
            case Dot():
                return self.collect([(name,) for name in self.other_columns])
            case Constant(float(number)) if number in (0, 1):
                return _Sum(intercept=number == 1)
            case Prefix("+" | "-" as sign, operand):
                return self.combine(_Sum(), sign, operand)
            case Chain(first, rest) if not _is_bar(node):
                total = self.expand(first)
                for operator, operand in rest:
                    total = self.combine(total, operator, operand)
                return total
            case Constant() | Prefix():
                raise BayevalError(
                    f"{shown(syntax.source(node))} is not a term. Put arithmetic inside I(), as in I(2 * x)."
                )
        return _Sum().add([(node,)])

    def collect(self, terms: Sequence[Term]) -> _Sum:
        self.spend(len(terms))
        return _Sum().add(terms)

    def spend(self, products: int) -> None:
        self.products += products
        limits.enforce(self.products, _MOST_PRODUCTS, "Steps to expand the formula", "Use fewer interactions.")

    def combine(self, left: _Sum, operator: str, operand: Node) -> _Sum:
        if operator == "^":
            return self.power(left, operand)
        if operator not in ("+", "-", "*", ":", "/", "%in%"):
            raise BayevalError(f"The operator {shown(operator)} works only inside I(), as in I(x {operator} 2).")
        right = self.expand(operand)
        if right.intercept is not None:  # as in R, the last word on the intercept counts, wherever it stands
            left.intercept = right.intercept != (operator == "-")
        if operator == "+":
            return left.add(right.terms.values())
        if operator == "-":
            for key in right.terms:
                left.terms.pop(key, None)
            return left
        if not left.terms or not right.terms:
            raise BayevalError(f"{shown(operator)} joins two terms. Put arithmetic inside I(), as in I(1 / x).")
        lefts, rights = list(left.terms.values()), list(right.terms.values())
        if operator == "/":
            return left.add(self.interactions([_all_factors(lefts)], rights))
        if operator == "*":
            return left.add(rights).add(self.interactions(lefts, rights))
        products = self.interactions(lefts, rights if operator == ":" else [_all_factors(rights)])
        return _Sum(intercept=left.intercept).add(products)

    def interactions(self, lefts: Sequence[Term], rights: Sequence[Term]) -> list[Term]:
        self.spend(len(lefts) * len(rights))
        return [tuple(dict.fromkeys(left + right)) for left in lefts for right in rights]

    def power(self, base: _Sum, exponent: Node) -> _Sum:
        order = exponent.value if isinstance(exponent, Constant) else None
        if not isinstance(order, float) or not order.is_integer() or order < 1 or len(base.terms) < 2:
            raise BayevalError(
                "In a formula ^ crosses a sum of terms, as in (a + b + c)^2. For a power of a column write I(x^2)."
            )
        mains = list(base.terms.values())
        for _ in range(min(int(order), len(mains)) - 1):
            base.add(self.interactions(list(base.terms.values()), mains))
        return base

    def group_terms(self, bar: Chain) -> list[GroupTerm]:
        (operator, grouping), *extra = bar.rest
        effects = self.terms(bar.first)
        crossings = list(self.expand(grouping).terms.values())
        groupings = [tuple(map(_group_column, term)) for term in crossings]
        declared = frozenset(_group_column(factor) for factor in _all_factors(crossings) if isinstance(factor, Call))
        nested = any(_is_special(factor) for term in effects for factor in term)
        if extra or nested or not effects or not groupings:
            raise BayevalError(f"{shown(syntax.source(bar))} is not a group term. Write (1 | g), (x | g) or (x || g).")
        self.spend(len(effects) * len(groupings) * 100)
        blocks = [tuple(effects)] if operator == "|" else [(effect,) for effect in effects]
        return [GroupTerm(block, columns, declared.intersection(columns)) for columns in groupings for block in blocks]


def _all_factors(terms: Sequence[Term]) -> Term:
    return tuple(factor for term in terms for factor in term)


def _group_column(node: Node) -> str:
    match node:
        case Name(name) | Call("C", (Name(name),), ()):
            return name
    raise BayevalError(f"Groups are named by a column, not by {shown(syntax.source(node))}. Make it a column first.")
