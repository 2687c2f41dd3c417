"""`s(x)`: a natural cubic spline with a penalty on its squared second derivative (Wood, 2017, sections 5.3 and 5.8).

Its straight part is the formula's term `x`. The rest is written in curves whose effects are independent, that have
no straight part over the fitted rows, and that are scaled so that the sd is the typical distance from the line.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayeval.model import syntax
from bayeval.model.called_terms import CalledTerm
from bayeval.model.expressions import Evaluator
from bayeval.model.formula import Formula
from bayeval.model.functions import bind
from bayeval.model.latent import EffectSource, RepeatedBlocks, TermRows
from bayeval.model.syntax import Call
from bayeval.support import limits
from bayeval.support.arguments import whole_number
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError, shown
from bayeval.support.randomness import KeyedNormals

_DEFAULT_KNOTS = 10


@dataclass(frozen=True)
class Smooth(CalledTerm):
    KIND = "s"

    source: str  # as the formula has it
    argument: str
    knots: tuple[float, ...]
    curves: tuple[tuple[float, ...], ...]  # their values at each knot

    @classmethod
    def learn(cls, call: Call, formula: Formula, evaluator: Evaluator) -> Self:
        argument, options = bind(call)
        x = evaluator.numbers(argument)
        distinct = np.unique(x)
        count = min(_DEFAULT_KNOTS, max(len(distinct), 3))
        if options["k"] is not None:
            count = whole_number("k of s()", options["k"], least=3)
            limits.enforce(count, limits.BASIS_COLUMNS, "Knots of s()", "Use a lower k.")
        if len(distinct) < count:
            raise BayevalError(
                f"{shown(syntax.source(call))} needs at least {count} different values, but there are {len(distinct)}. "
                f"Use {'a lower k' if len(distinct) > 2 else 'the column as it is'}."
            )
        knots = np.quantile(distinct, np.linspace(0, 1, count))
        curves = tuple(map(tuple, _independent_curves(knots, x).tolist()))
        return cls(syntax.source(call), syntax.source(argument), tuple(knots.tolist()), curves)

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["source"], stored["argument"], tuple(stored["knots"]), tuple(map(tuple, stored["curves"])))

    @property
    def label(self) -> str:
        return self.source

    @property
    def shape(self) -> tuple[int, int]:
        return 1, len(self.knots) - 2

    @property
    def effect_names(self) -> list[str]:
        return [f"b[s({self.argument}):{number + 1}]" for number in range(self.size)]

    @property
    def hyperparameter_names(self) -> list[str]:
        return [f"sd(s({self.argument}))"]

    @property
    def n_sds(self) -> int:
        return 1

    def rows(self, evaluator: Evaluator) -> TermRows:
        x = evaluator.numbers(syntax.parse_expression(self.argument))
        return TermRows(np.zeros(len(x), dtype=np.intp), _splines(np.array(self.knots), np.array(self.curves), x))

    def precision(self, theta: Floats) -> RepeatedBlocks:
        return RepeatedBlocks(np.eye(self.size)[:, :, None] * np.exp(-2 * theta[0]), 1, -2 * self.size * theta[0])

    def draw_effects(self, rng: np.random.Generator, reported: Floats) -> Floats:
        return reported * rng.standard_normal((self.size, reported.shape[1]))

    def effect_source(self, known: Floats, reported: Floats, rows: TermRows, normals: KeyedNormals) -> EffectSource:
        return _SharedEffects(known)


@dataclass
class _SharedEffects(EffectSource):
    known: Floats

    def __call__(self, codes: Ints) -> Floats:
        return np.broadcast_to(self.known, (len(codes), *self.known.shape[1:]))


def _equations(knots: Floats) -> tuple[Floats, Floats]:
    """D and B, where a natural spline with values v at the knots has second derivatives B^-1 D v at the inner ones."""
    widths = np.diff(knots) / np.ptp(knots)
    differences = np.diff(np.diff(np.eye(len(knots)), axis=0) / widths[:, None], axis=0)
    overlaps = np.diag(widths[:-1] + widths[1:]) / 3 + (np.diag(widths[1:-1], 1) + np.diag(widths[1:-1], -1)) / 6
    return differences, overlaps


def _splines(knots: Floats, values: Floats, x: Floats) -> Floats:
    """The natural splines through each column of `values`, at `x`. They are straight beyond the knots."""
    differences, overlaps = _equations(knots)
    bends = np.pad(np.linalg.solve(overlaps, differences @ values), ((1, 1), (0, 0)))
    piece = np.clip(np.searchsorted(knots, x) - 1, 0, len(knots) - 2)
    widths = np.diff(knots)[piece]
    right = ((x - knots[piece]) / widths)[:, None]
    splines = np.zeros((len(x), values.shape[1]))
    for share, knot in ((1 - right, piece), (right, piece + 1)):
        cubic = np.maximum(share, 0) ** 3 - share  # where the share is above 1, the knot is an end and has no bend
        splines += share * values[knot] + cubic * bends[knot] * (widths[:, None] / np.ptp(knots)) ** 2 / 6
    return splines


def _independent_curves(knots: Floats, x: Floats) -> Floats:
    """Their values at the knots, smoothest first. The penalty of a mixture is its sum of squared effects."""
    differences, overlaps = _equations(knots)
    curves = np.linalg.pinv(differences) @ np.linalg.cholesky(overlaps)
    at_rows = _splines(knots, curves, x)
    line_at_rows, line_at_knots = (np.vander((points - x.mean()) / x.std(), 2) for points in (x, knots))
    straight = np.linalg.lstsq(line_at_rows, at_rows, rcond=None)[0]
    curves, at_rows = curves - line_at_knots @ straight, at_rows - line_at_rows @ straight
    variances, axes = np.linalg.eigh(at_rows.T @ at_rows / len(x))
    curves = curves @ axes[:, ::-1] / np.sqrt(variances.sum())
    return curves * np.where(curves[0] < 0, -1, 1)  # an eigenvector's sign is otherwise a matter of rounding
