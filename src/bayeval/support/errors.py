"""Our exceptions and warning, and the phrases that their messages share."""

import difflib
import inspect
import warnings
from collections.abc import Iterable
from pathlib import Path

_PACKAGE = str(Path(__file__).parents[1] / "_")[:-1]


class BayevalError(ValueError):
    """Input that bayeval cannot use. The message names the cause and the way out."""


class EngineError(BayevalError, RuntimeError):
    """An engine is missing, or could not produce draws."""


class BayevalWarning(UserWarning):
    """A result that needs attention, such as dropped rows or chains that disagree."""


def warn(message: str) -> None:
    """Warn at the line of the user's code that called into bayeval."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, BayevalWarning, stacklevel=level)


def shown(value: object) -> str:
    """A value as it is quoted in a message."""
    text = repr(str(value)) if isinstance(value, str) else str(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def listing(values: Iterable[object], most: int = 5, *, quoted: bool = True) -> str:
    items = list(values)
    text = ", ".join(map(shown if quoted else str, items[:most]))
    return text if len(items) <= most else f"{text} and {len(items) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the known name nearest to `name`, or else lists them."""
    options = list(known)
    folded = {str(option).strip().casefold(): option for option in options}
    nearest = difflib.get_close_matches(str(name).strip().casefold(), folded, n=1)
    if nearest:
        return f"Did you mean {shown(folded[nearest[0]])}?"
    return f"Choose from {listing(options, 12)}." if options else "There are none to choose from."
