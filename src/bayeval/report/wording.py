"""Numbers with no more digits than they have earned, and arguments as code."""

from __future__ import annotations

import inspect
import json
import math
from collections.abc import Mapping
from typing import Any

from bayeval.fitting.calls import fit_weekday, stan_glm, stan_glmer
from bayeval.fitting.fit import Fit
from bayeval.fitting.recipes import Weekday
from bayeval.model.priors import DEFAULT, CovariancePrior, Prior


def rounded(value: float, error: float | None = None) -> str:
    """To the second digit of `error`; without one, to three significant digits."""
    if not math.isfinite(value):
        return "-" if math.isnan(value) else "infinite"
    if error is None or not 1e-12 * abs(value) < error < math.inf:
        error = abs(value) / 10 or 10.0
    decimals = 1 - math.floor(math.log10(error))
    if not -12 < decimals < 9:
        return f"{value:.3g}"
    return f"{round(value, decimals):z,.{max(decimals, 0)}f}"


def with_error(value: float, error: float) -> str:
    """To at most four significant digits, and without an error that those digits would not show."""
    if not (math.isfinite(value) and abs(value) / 1000 < error < math.inf):
        return rounded(value)
    digits = max(error, abs(value) / 100)
    return f"{rounded(value, digits)} ± {rounded(error, digits)}"


def as_code(value: Any) -> str:
    if value is DEFAULT:
        return "be.DEFAULT"
    if isinstance(value, Prior | CovariancePrior):
        return f"be.{value!r}"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{as_code(key)}: {as_code(item)}' for key, item in value.items())}}}"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def arguments_code(arguments: Mapping[str, Any]) -> str:
    """With any formula first, and unnamed."""
    named = [f"{name}={as_code(value)}" for name, value in arguments.items() if name != "formula"]
    return ", ".join([as_code(arguments["formula"]), *named] if "formula" in arguments else named)


def fix_code(fix: Mapping[str, Any]) -> str:
    return f"be.update(fit, {arguments_code(fix)})"


def call_code(fit: Fit, data: str = "data") -> str:
    """The call that gives this fit, without the arguments that are at their defaults."""
    function: Any = stan_glmer if fit.model.design.groupings else stan_glm
    arguments = vars(fit.recipe) | vars(fit.sampling)
    if isinstance(fit.recipe, Weekday):
        function, leading = fit_weekday, [data, as_code(arguments.pop("y"))]
    else:
        leading = [as_code(arguments.pop("formula")), data]
    parameters = inspect.signature(function).parameters
    stated = {
        name: value
        for name, value in arguments.items()
        if name in parameters and as_code(value) != as_code(parameters[name].default)
    }
    return f"be.{function.__name__}({', '.join(filter(None, [*leading, arguments_code(stated)]))})"
