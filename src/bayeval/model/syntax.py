"""The grammar of formulas, with R's precedence. Text becomes a tree here and is never handed to `eval`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bayeval.support import limits
from bayeval.support.errors import BayevalError, shown


@dataclass(frozen=True)
class Name:
    text: str


@dataclass(frozen=True)
class Constant:
    value: float | bool | str | tuple[float | str, ...]


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...] = ()


@dataclass(frozen=True)
class Prefix:
    operator: str
    operand: Node


@dataclass(frozen=True)
class Chain:
    """Operands joined by operators of one precedence. It is flat so that a long sum needs no deep recursion."""

    first: Node
    rest: tuple[tuple[str, Node], ...]


@dataclass(frozen=True)
class Dot:
    """The `.` that stands for the other columns, or in `update` for what was there before."""


Node = Name | Constant | Call | Prefix | Chain | Dot

_LEVELS = ("| ||", "&", "", "== != <= >= < >", "+ -", "* / % //", "%% %/% %in%", ":", "", "^")
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
_PREFIX_PRECEDENCE = {"!": 2, "-": 8, "+": 8}
_TRUTH = {"TRUE": True, "True": True, "FALSE": False, "False": False}
_SYNONYMS = {"factor": "C", "as.factor": "C", "**": "^"} | {
    f"{module}.{function}": function
    for module in ("np", "numpy")
    for function in ("log", "log1p", "log2", "log10", "exp", "sqrt", "abs", "sin", "cos")
}
_PLAIN_NAME = r"\.?[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"""(?P<space>\s+)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    |(?P<name>{_PLAIN_NAME})
    |(?P<quoted>`(?:[^`]|``)+`)
    |(?P<text>"[^"]*"|'[^']*')
    |(?P<symbol>\*\*|//|%%|%/%|%in%|\|\||[=!<>]=|[-+*/%:^|&!<>=~(),.\[\]])
    |(?P<stray>.)""",
    re.VERBOSE | re.DOTALL,
)


def parse_sides(text: str) -> tuple[Node | None, Node]:
    """The outcome, if there is one, and the right-hand side."""
    parser = _Parser(text)
    outcome = None if parser.next_is("~") else parser.expression()
    parser.expect("~", "Write it as outcome ~ predictors")
    right = parser.expression()
    parser.expect_end()
    return outcome, right


def parse_expression(text: str) -> Node:
    parser = _Parser(text)
    node = parser.expression()
    parser.expect_end()
    return node


class _Parser:
    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"formula must be text such as 'y ~ x', not {type(text).__name__}.")
        limits.enforce(len(text), limits.FORMULA_CHARACTERS, "Characters in the formula", "Use . for many columns.")
        self.text = text
        self.tokens = [token for token in _TOKEN.finditer(text) if token.lastgroup != "space"]
        self.position = 0
        self.depth = 0

    def peek(self, ahead: int = 0) -> str:
        position = self.position + ahead
        return self.tokens[position].group() if position < len(self.tokens) else ""

    def next_is(self, symbol: str) -> bool:
        return self.peek() == symbol

    def take(self, symbol: str) -> bool:
        found = self.next_is(symbol)
        if found:
            self.position += 1
        return found

    def failure(self, advice: str) -> BayevalError:
        place = "at its end"
        if self.peek():
            place = f"at {shown(self.peek())} (character {self.tokens[self.position].start() + 1})"
        return BayevalError(f"The formula {shown(self.text)} cannot be read {place}. {advice}.")

    def expect(self, symbol: str, advice: str) -> None:
        if not self.take(symbol):
            raise self.failure(f"{advice}, and put `backticks` around names with spaces or symbols")

    def expect_end(self) -> None:
        if self.peek():
            raise self.failure("Join terms with +, and put `backticks` around names with spaces or symbols")

    def expression(self, lowest: int = 0) -> Node:
        self.depth += 1
        limits.enforce(self.depth, limits.FORMULA_NESTING, "Nesting in the formula", "Compute the value as a column.")
        node = self.operand()
        while (level := self.operator_level()) >= lowest:
            rest = []
            while self.operator_level() == level:
                operator = _SYNONYMS.get(self.peek(), self.peek())
                self.position += 1
                rest.append((operator, self.expression(level if operator == "^" else level + 1)))
            if level == _PRECEDENCE["<"] and len(rest) > 1:
                raise self.failure("Comparisons do not chain: write (a < x) & (x < b)")
            node = Chain(node, tuple(rest))
        self.depth -= 1
        return node

    def operator_level(self) -> int:
        return _PRECEDENCE.get("^" if self.next_is("**") else self.peek(), -1)

    def operand(self) -> Node:
        text = self.peek()
        kind = self.tokens[self.position].lastgroup if text else None
        if kind in (None, "stray") or (kind == "symbol" and text not in ("(", "[", ".", *_PREFIX_PRECEDENCE)):
            raise self.failure("A column name, number or function belongs here")
        self.position += 1
        if kind == "number":
            return Constant(self.finite(text))
        if kind == "text":
            return Constant(text[1:-1])
        if kind == "quoted":
            return Name(text[1:-1].replace("``", "`"))
        if kind == "name":
            if self.take("("):
                return self.constant_list(")") if text == "c" else _respelt(self.call(_SYNONYMS.get(text, text)))
            return Constant(_TRUTH[text]) if text in _TRUTH else Name("pi" if text == "np.pi" else text)
        if text in _PREFIX_PRECEDENCE:
            return Prefix(text, self.expression(_PREFIX_PRECEDENCE[text]))
        if text == "[":
            return self.constant_list("]")
        if text == "(":
            inner = self.expression()
            self.expect(")", "Close the parenthesis")
            return inner
        return Dot()

    def finite(self, text: str) -> float:
        if float(text) == float("inf"):
            raise self.failure(f"The number {shown(text)} is too large")
        return float(text)

    def call(self, function: str) -> Call:
        arguments: list[Node] = []
        keywords: list[tuple[str, Node]] = []
        while not self.take(")"):
            if arguments or keywords:
                self.expect(",", f"Close the parenthesis of {function}()")
            if self.peek(1) == "=" and self.peek().isidentifier():
                keyword = self.peek()
                self.position += 2
                keywords.append((keyword, self.expression()))
            else:
                arguments.append(self.expression())
        return Call(function, tuple(arguments), tuple(keywords))

    def constant_list(self, closing: str) -> Constant:
        """[1, 2], or R's c(1, 2)."""
        items: list[float | str] = []
        while not self.take(closing):
            if items:
                self.expect(",", f"Close the list with {closing}")
            sign = -1.0 if self.take("-") else 1.0
            text = self.peek()
            kind = self.tokens[self.position].lastgroup if text else None
            if kind != "number" and (kind != "text" or sign < 0):
                raise self.failure("A list holds only numbers or quoted text")
            items.append(sign * self.finite(text) if kind == "number" else text[1:-1])
            self.position += 1
        return Constant(tuple(items))


def _respelt(call: Call) -> Call:
    """R's relevel(factor(g), ref="b") is C(g, base="b")."""
    match call:
        case Call("relevel", (factor, base), ()) | Call("relevel", (factor,), (("ref", base),)):
            inner = factor if isinstance(factor, Call) and factor.function == "C" else Call("C", (factor,))
            others = tuple(keyword for keyword in inner.keywords if keyword[0] != "base")
            return Call("C", inner.arguments[:1], (("base", base), *others))
        case Call("relevel"):
            raise BayevalError(f"{shown(source(call))} needs a column and its baseline, as in relevel(g, ref='b').")
    return call


def source(node: Node, lowest: int = 0) -> str:
    """One spelling for each tree, which parses back to it."""
    match node:
        case Name(text):
            plain = re.fullmatch(_PLAIN_NAME, text) and text not in _TRUTH and text != "np.pi"
            return text if plain else f"`{text.replace('`', '``')}`"
        case Constant(str(text)):
            return f'"{text}"' if "'" in text else f"'{text}'"
        case Constant(tuple(items)):
            return f"[{', '.join(source(Constant(item)) for item in items)}]"
        case Constant(value):
            return repr(value).removesuffix(".0")
        case Call(function, arguments, keywords):
            parts = [*map(source, arguments), *(f"{name}={source(value)}" for name, value in keywords)]
            return f"{function}({', '.join(parts)})"
        case Prefix(operator, operand):
            level = _PREFIX_PRECEDENCE[operator]
            text = operator + source(operand, level)
        case Chain(first, rest):
            level = _PRECEDENCE[rest[0][0]]
            text = source(first, level + 1)
            for operator, operand in rest:
                text += operator if operator in (":", "^") else f" {operator} "
                text += source(operand, level + 1)
        case _:
            return "."
    return f"({text})" if level < lowest else text


def label(node: Node) -> str:
    """How a term is named in results: its source, but a bare column without backticks."""
    return node.text if isinstance(node, Name) else source(node)


def walk(node: Node) -> Iterator[Node]:
    yield node
    children: tuple[Node, ...] = ()
    match node:
        case Call(_, arguments, keywords):
            children = (*arguments, *(value for _, value in keywords))
        case Prefix(_, operand):
            children = (operand,)
        case Chain(first, rest):
            children = (first, *(operand for _, operand in rest))
    for child in children:
        yield from walk(child)


def names_in(*nodes: Node) -> list[str]:
    return list(dict.fromkeys(part.text for node in nodes for part in walk(node) if isinstance(part, Name)))


def required_columns(*nodes: Node) -> list[str]:
    """The names that must be columns: `pi` is a constant, unless the data has such a column."""
    return [name for name in names_in(*nodes) if name != "pi"]


def replace_dot(node: Node, replacement: Node) -> Node:
    match node:
        case Dot():
            return replacement
        case Call(function, arguments, keywords):
            return Call(function, tuple(replace_dot(argument, replacement) for argument in arguments), keywords)
        case Prefix(operator, operand):
            return Prefix(operator, replace_dot(operand, replacement))
        case Chain(first, rest):
            replaced = tuple((operator, replace_dot(operand, replacement)) for operator, operand in rest)
            return Chain(replace_dot(first, replacement), replaced)
    return node
