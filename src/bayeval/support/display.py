"""One description of a result serves both the terminal and the notebook."""

import html
import math
from abc import ABC, abstractmethod
from typing import TypeAlias

import pandas as pd

Section: TypeAlias = str | pd.DataFrame


class Printable(ABC):
    @abstractmethod
    def _sections(self) -> list[Section]:
        """Paragraphs of plain text, and tables."""

    def __repr__(self) -> str:
        return "\n\n".join(part if isinstance(part, str) else table_text(part) for part in self._sections())

    def _repr_html_(self) -> str:
        parts = (
            f'<p style="white-space: pre-wrap">{html.escape(part)}</p>' if isinstance(part, str) else table_html(part)
            for part in self._sections()
        )
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'  # so that $a_$ stays text


def number_text(value: float) -> str:
    """Four significant digits, but every digit before the point."""
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


def to_precision(value: float, error: float) -> str:
    """`value` with as many digits as three digits of its `error` justify."""
    if not (math.isfinite(value) and 0 < error < math.inf):
        return number_text(value)
    decimals = 2 - math.floor(math.log10(error))
    return f"{value:.{max(decimals, 0)}f}" if -12 < decimals < 9 else f"{value:.4g}"


def table_text(table: pd.DataFrame) -> str:
    return table.to_string(float_format=number_text, index=_has_labels(table), max_rows=60)


def table_html(table: pd.DataFrame) -> str:
    return table.to_html(float_format=number_text, index=_has_labels(table), max_rows=60, border=0)


def _has_labels(table: pd.DataFrame) -> bool:
    return not isinstance(table.index, pd.RangeIndex)
