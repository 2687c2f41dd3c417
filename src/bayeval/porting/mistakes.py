"""Turns a name or an argument that bayeval lacks into a message from the table of advice."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from typing import Any

from bayeval.porting.advice import ARGUMENTS, FUNCTIONS, MISSING_DATA
from bayeval.support.errors import shown, suggestion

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
        receivers = [other for other in functions if other == name or _matches(other, PASSED_TO.get(name, ""))]
        accepted = [argument for receiver in receivers for argument in _argument_names(functions[receiver])]
        namespace[name] = _explaining(function, dict.fromkeys(accepted))
    for name in (name for names in FUNCTIONS for name in names.split() if "." in name):  # such as stan_glm.nb
        owner, suffix = name.split(".")
        setattr(namespace[owner], suffix, functools.partial(_refuse, name))


def missing_name(name: str, public: Collection[str]) -> AttributeError:
    advice = _function_advice(name) or suggestion(name, public)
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
        unknown = [keyword for keyword in keywords if keyword not in accepted]
        if unknown:
            raise TypeError(" ".join(_argument_advice(name, keyword, accepted) for keyword in unknown))
        if name.startswith("stan_") and len(arguments) == 1 and "data" not in keywords:
            raise TypeError(f"{name}() needs data=. {MISSING_DATA}")
        return function(*arguments, **keywords)

    public.__module__ = "bayeval"  # where pickle finds it
    return public


def _matches(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


def _function_advice(name: str) -> str | None:
    found = (advice for names, advice in FUNCTIONS.items() if _matches(name, f"{names} {names.replace('.', '_')}"))
    return next(found, None)


def _argument_advice(function: str, keyword: str, accepted: Collection[str]) -> str:
    spelling = keyword.replace(".", "_").strip("_")
    found = (
        advice
        for functions, table in ARGUMENTS.items()
        if _matches(function, functions)
        for keywords, advice in table.items()
        if _matches(spelling, keywords)
    )
    advice = f"Write {spelling}=." if spelling in accepted else next(found, None) or suggestion(keyword, accepted)
    return f"{function}() has no argument {shown(keyword)}. {advice}"
