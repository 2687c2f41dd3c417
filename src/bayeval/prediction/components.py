"""A time series model taken apart: its level, its calendar patterns and its passing deviations."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeval.model import syntax
from bayeval.model.formula import Term, term_label
from bayeval.model.formula_design import FormulaDesign
from bayeval.model.functions import bind
from bayeval.model.paths import Autoregression, RandomWalk
from bayeval.model.smooths import Smooth
from bayeval.prediction.from_fit import FitPredictions
from bayeval.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Component:
    name: str
    at: pd.Series  # times in order, or the levels of a factor
    values: Floats  # (at, draws), on the scale of the linear predictor
    is_shared: bool  # by all series


def components(source: FitPredictions, times: pd.Series) -> Iterator[Component]:
    """Of one series' rows. Patterns average 0 over their cycle, and the level has other predictors at their means."""
    design, rows, coefficients = source.design, source.rows, source.posterior.coefficients
    assert isinstance(design, FormulaDesign)
    periods = pd.factorize(times, sort=True)[0]
    first_rows, counts = np.unique(periods, return_index=True, return_counts=True)[1:]
    at, shares = times.iloc[first_rows], counts / len(times)
    mean = sum(source.map_blocks(lambda block: block.linear_predictor().sum(axis=0))) / len(times)
    level, others = np.tile(mean, (len(at), 1)), []

    for term in design.formula.terms:
        if syntax.names_in(*term) != [times.name]:
            continue
        name, columns = term_label(term), np.equal(design.terms, term_label(term))
        values = rows.x[first_rows][:, columns] @ coefficients[columns]
        level -= shares @ values
        if name in rows.factors:
            codes, examples = np.unique(rows.factors[name].codes[first_rows], return_index=True)
            labels = pd.Series(pd.Categorical.from_codes(codes, rows.factors[name].levels), name="")
            centre = values[examples].mean(axis=0)
            level += centre
            others.append(Component(name, labels, values[examples] - centre, is_shared=True))
        elif (cycle := _last_cycle(term, at)) is not None:
            others.append(Component(name, at.iloc[cycle], values[cycle], is_shared=True))
        else:
            level += values

    by_period = source.take(first_rows).block(slice(0, len(at)))
    for number, latent in enumerate(design.latent_terms):
        is_trend = isinstance(latent, Smooth) and syntax.names_in(syntax.parse_expression(latent.label)) == [times.name]
        if is_trend or isinstance(latent, RandomWalk | Autoregression):
            path = by_period.contribution(number)
            level -= shares @ path
            if isinstance(latent, Autoregression):
                others.append(Component(latent.label, at, path, is_shared=not latent.grouped_by))
            else:
                level += path
    yield Component("level", at, level, is_shared=False)
    yield from others


def _last_cycle(term: Term, times: pd.Series) -> Ints | None:
    """The positions of the latest whole cycle, where the term is a season."""
    match term:
        case (syntax.Call("season") as call,):
            ages = times.iloc[-1] - times
            ages = ages if pd.api.types.is_numeric_dtype(times) else ages / pd.Timedelta(days=1)
            return np.flatnonzero(ages <= bind(call)[1]["period"])
    return None
