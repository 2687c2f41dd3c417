"""Finding the levels of new data among the fitted ones."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence

import pandas as pd

from bayeval.data import spelling
from bayeval.data.columns import level_text
from bayeval.data.dates import read_dates

_WRITTEN_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}|\d{8}$|.*[A-Za-z]{3}.*\d.*\d{4}|\d{1,2}\W*[A-Za-z]{3}.*\d")


def fitted_positions(levels: Sequence[str], fitted: Sequence[str], column: Hashable) -> list[int]:
    """Each level's position among the `fitted`, or -1. Where one side holds dates, the other's text is read as such."""
    found = spelling.find_labels(levels, fitted)
    if -1 in found and (all(map(spelling.read_time, fitted)) or all(map(spelling.read_time, levels))):
        return spelling.find_labels(_as_dates(levels, column), _as_dates(fitted, column))
    return found


def _as_dates(levels: Sequence[str], column: Hashable) -> list[str]:
    texts = [spelling.normal_form(level) for level in levels]
    written = [text for text in texts if _WRITTEN_DATE.match(text) and spelling.read_time(text) is None]
    if not written:
        return list(levels)
    dates = read_dates(pd.Series(written, name=column))[0]
    respelt = dict(zip(written, map(level_text, dates), strict=True))
    return [respelt.get(text, text) for text in texts]
