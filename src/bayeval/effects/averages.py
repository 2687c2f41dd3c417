"""Average predictions, comparisons and slopes, under the names of R's marginaleffects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from bayeval.effects.derivatives import average_slope
from bayeval.effects.population import Expectation, Population
from bayeval.effects.result import Effects
from bayeval.effects.scenarios import Contrast, Scenario, read_contrasts
from bayeval.effects.variables import model_variables
from bayeval.fitting.fit import Fit
from bayeval.prediction.matrices import GroupChoice
from bayeval.support.arguments import one_of, probability
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, counted

Quantities = dict[tuple[str, str], Floats]  # (groups, draws), by term and contrast


def avg_predictions(
    fit: Fit,
    data: Any = None,
    by: Any = None,
    weights: Any = None,
    *,
    conf_level: float = 0.95,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
    scale: str = "original",
    seed: int | None = None,
) -> Effects:
    """The expected outcome, averaged over rows; for a binomial, the probability.

    With census cells as `data` and their counts as `weights`, this is poststratification.

    Args:
        fit: The model.
        data: The rows to average over; the fit's own by default. Those that miss a predictor are dropped, with a
            warning.
        by: A column, a list of columns or a label a row: gives an average for each group.
        weights: A column or a value a row, such as counts or survey weights. Only their ratios matter.
        conf_level: The probability in the intervals of `.table`.
        re_form: As in `posterior_predict`. An unseen group draws one effect, which all its rows share.
        allow_new_levels: Unseen groups are expected, and need no warning.
        scale: A transformed outcome, such as `log(y)`, is averaged in the data's units unless this is `"model"`.
        seed: Draws other effects for unseen groups. Without it they are the same in every call.
    """
    conf_level = probability("conf_level", conf_level)
    population = Population.of(Expectation.checked(fit, re_form, scale, seed, allow_new_levels), data, by, weights)
    labels = pd.Index(["all rows"]) if population.labels is None else population.labels
    values = population.total(population.cells, population.shares, "data")
    return Effects(values, labels, fit.posterior.chains, _description("Average of", population), conf_level, None)


def avg_comparisons(
    fit: Fit,
    variables: str | Sequence[str] | Mapping[str, Any] | None = None,
    data: Any = None,
    by: Any = None,
    weights: Any = None,
    comparison: str = "difference",
    *,
    conf_level: float = 0.95,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
    scale: str = "original",
    seed: int | None = None,
) -> Effects:
    """How the average expected outcome changes when one variable changes in every row, and the rest stay as they are.

    The table has a row for each `term`, `contrast` and group. Every term that uses a variable moves with it.

    Args:
        fit: The model.
        variables: Columns; all predictors by default. A number rises by 1, a column of 0 and 1 goes from 0 to 1, and a
            factor goes from its baseline to each other level. `{"x": (a, b)}` goes from a to b, and `{"x": 10}` rises
            by 10. Dates rise in days, and the time of a time term in periods.
        comparison: `"difference"` subtracts the two averages, and `"ratio"` divides them.

    The other arguments are those of `avg_predictions`.
    """
    conf_level = probability("conf_level", conf_level)
    as_ratio = one_of("comparison", comparison, ("difference", "ratio")) == "ratio"
    expectation = Expectation.checked(fit, re_form, scale, seed, allow_new_levels)
    contrasts = read_contrasts(model_variables(fit), variables)
    unread = set.intersection(*(contrast.unread for contrast in contrasts))
    population = Population.of(expectation, data, by, weights, unread)
    quantities = _compared(population, contrasts, as_ratio)
    what = "Ratio of averages of" if as_ratio else "Average difference in"
    return _stacked(quantities, population, what, conf_level, float(as_ratio))


def avg_slopes(
    fit: Fit,
    variables: str | Sequence[str] | None = None,
    data: Any = None,
    by: Any = None,
    weights: Any = None,
    *,
    conf_level: float = 0.95,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
    scale: str = "original",
    seed: int | None = None,
) -> Effects:
    """The average derivative of the expected outcome in each variable, through any transform or interaction.

    A factor, a column of 0 and 1, a date or the time of a time term has no derivative, and gets its rows of
    `avg_comparisons`, whose arguments these are.
    """
    conf_level = probability("conf_level", conf_level)
    if isinstance(variables, Mapping):
        raise BayevalError(
            "avg_slopes takes only names as variables. For a change between two values use avg_comparisons; "
            "for the slope at one value, pass data=data.assign(x=value)."
        )
    expectation = Expectation.checked(fit, re_form, scale, seed, allow_new_levels)
    contrasts = read_contrasts(model_variables(fit), variables)
    unread = set.intersection(*(contrast.unread for contrast in contrasts))
    population = Population.of(expectation, data, by, weights, unread)
    discrete = _compared(
        population, [contrast for contrast in contrasts if not contrast.has_derivative], as_ratio=False
    )
    quantities: Quantities = {}
    for contrast in contrasts:
        name = contrast.variable.name
        if contrast.has_derivative:
            quantities[name, "dY/dX"] = average_slope(population, contrast.variable)
        else:
            quantities[name, contrast.label("-")] = discrete[name, contrast.label("-")]
    return _stacked(quantities, population, "Average slope of", conf_level, 0.0)


def _compared(population: Population, contrasts: list[Contrast], as_ratio: bool) -> Quantities:
    @cache
    def average(scenario: Scenario) -> Floats:
        return population.total(scenario.apply(population.cells), population.shares, scenario.description)

    combine, operator = (np.divide, "/") if as_ratio else (np.subtract, "-")
    quantities = {}
    for contrast in contrasts:
        before, after = average(contrast.before), average(contrast.after)
        with np.errstate(divide="ignore", invalid="ignore"):
            quantities[contrast.variable.name, contrast.label(operator)] = combine(after, before)
    return quantities


def _stacked(quantities: Quantities, population: Population, what: str, conf_level: float, no_effect: float) -> Effects:
    index = pd.MultiIndex.from_tuples(list(quantities), names=["term", "contrast"])
    if population.labels is not None:
        pairs, groups = index.repeat(len(population.labels)), population.labels
        groups = groups[np.tile(np.arange(len(groups)), len(index))]
        parts = [part.get_level_values(level) for part in (pairs, groups) for level in range(part.nlevels)]
        index = pd.MultiIndex.from_arrays(parts)
    chains = population.expectation.fit.posterior.chains
    values = np.concatenate(list(quantities.values()))
    return Effects(values, index, chains, _description(what, population), conf_level, no_effect)


def _description(what: str, population: Population) -> str:
    return f"{what} {population.expectation.label}, over {counted(population.n_rows, 'row')}"
