"""Turns a name or an argument that bayeval lacks into a message from the table of advice."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any

from bayeval.support.errors import shown, suggestion
from bayeval.support.r_advice import FUNCTIONS, MISSING_DATA, argument_advice, function_advice, matches

Function = Callable[..., Any]

# Functions that pass their other arguments on, and to which.
PASSED_TO = {
    "update": "stan_glmer fit_weekday",
    "pp_check": "ppc_*",
    "prediction_summary_cv": "cv_kfold",
    "classification_summary_cv": "cv_kfold",
}


def explain_arguments(namespace: dict[str, Any], public: Collection[str]) -> None:
    """Replace each public function by one that does the same, but explains the arguments that it lacks."""
    functions = {name: namespace[name] for name in public if inspect.isfunction(namespace[name])}
    for name, function in functions.items():
        receivers = [other for other in functions if other == name or matches(other, PASSED_TO.get(name, ""))]
        accepted = [argument for receiver in receivers for argument in _argument_names(functions[receiver])]
        namespace[name] = _explaining(function, dict.fromkeys(accepted))
    for name in (name for names in FUNCTIONS for name in names.split() if "." in name):  # such as stan_glm.nb
        owner, suffix = name.split(".")
        setattr(namespace[owner], suffix, functools.partial(_refuse, name))


def missing_name(name: str, public: Collection[str]) -> AttributeError:
    advice = function_advice(name) or suggestion(name, public)
    return AttributeError(f"bayeval has no {shown(name)}. {advice}")


def _refuse(name: str, /, *arguments: object, **keywords: object) -> None:
    raise missing_name(name, ())


def _argument_names(function: Function) -> tuple[str, ...]:
    code = function.__code__  # far quicker than inspect.signature, and this runs on import
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _explaining(function: Function, accepted: dict[str, None]) -> Function:
    name = function.__name__

    @functools.wraps(function)
    def public(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except TypeError as error:
            unknown = [keyword for keyword in keywords if keyword not in accepted]
            if any(f"argument {keyword!r}" in str(error) for keyword in unknown):
                raise TypeError(" ".join(_argument_message(name, keyword, accepted) for keyword in unknown)) from None
            if name.startswith("stan_") and str(error).endswith("required positional argument: 'data'"):
                raise TypeError(f"{name}() needs data=. {MISSING_DATA}") from None
            raise

    public.__module__ = "bayeval"  # where pickle finds it
    return public


def _argument_message(function: str, keyword: str, accepted: Collection[str]) -> str:
    spelling = keyword.replace(".", "_").strip("_")
    advice = f"Write {spelling}=." if spelling in accepted else argument_advice(function, spelling)
    advice = advice or suggestion(keyword, accepted)
    return f"{function}() has no argument {shown(keyword)}. {advice}"
