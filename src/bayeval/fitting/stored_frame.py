"""A frame as JSON and plain arrays, in a form that any pandas version reads back."""

from __future__ import annotations

import datetime
import decimal
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.columns import factorize
from bayeval.support.errors import BayevalError, shown

Arrays = dict[str, np.ndarray[Any, Any]]

# Values that JSON lacks, with how to write and read them. Subclasses come first.
_TAGGED: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "datetime": (datetime.datetime, lambda value: value.isoformat(), pd.Timestamp),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda value: pd.Timedelta(value).value, pd.Timedelta),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "period": (
        pd.Period,
        lambda value: [value.ordinal, value.freqstr],
        lambda pair: pd.Period(ordinal=pair[0], freq=pair[1]),
    ),
    "interval": (
        pd.Interval,
        lambda value: [_to_json(value.left), _to_json(value.right), value.closed],
        lambda parts: pd.Interval(*map(_from_json, parts)),
    ),
    "tuple": (tuple, lambda value: [_to_json(part) for part in value], lambda parts: tuple(map(_from_json, parts))),
}
_NULLABLE = {f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)} | {
    "Float32",
    "Float64",
    "boolean",
    "string",
}


def store_frame(frame: pd.DataFrame, arrays: Arrays) -> dict[str, Any]:
    """Describe `frame`, adding its bulk to `arrays`."""
    index = frame.index
    levels = [_store(index.get_level_values(level).to_series(), arrays) for level in range(index.nlevels)]
    return {"index": levels, "columns": [_store(frame[name], arrays) for name in frame.columns]}


def restore_frame(stored: dict[str, Any], arrays: Mapping[str, Any]) -> pd.DataFrame:
    levels = [
        pd.Index(level, name=level.name, tupleize_cols=False)
        for level in (_restore(item, arrays) for item in stored["index"])
    ]
    columns = [_restore(item, arrays) for item in stored["columns"]]
    frame = pd.DataFrame({column.name: column for column in columns})
    return frame.set_axis(levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels))


def _store(column: pd.Series, arrays: Arrays) -> dict[str, Any]:
    def keep(values: Any) -> str:
        key = f"data_{len(arrays)}"
        arrays[key] = np.asarray(values)
        return key

    dtype = column.dtype
    try:
        stored: dict[str, Any] = {"name": _to_json(column.name)}
        if isinstance(dtype, np.dtype) and dtype.kind in "biufMm":
            return stored | {"kind": "array", "values": keep(column)}
        if isinstance(dtype, pd.DatetimeTZDtype):
            offset = dtype.tz.utcoffset(None)
            named = offset is None or str(dtype.tz) == "UTC"
            zone = (
                str(getattr(dtype.tz, "_filename", dtype.tz)).rpartition("zoneinfo/")[2]
                if named
                else offset.total_seconds()
            )
            return stored | {"kind": "zoned", "values": keep(column.dt.tz_convert(None)), "zone": zone}
        if isinstance(dtype, pd.CategoricalDtype):
            categories = _store(dtype.categories.to_series(), arrays)
            return stored | {
                "kind": "category",
                "codes": keep(column.cat.codes),
                "categories": categories,
                "ordered": bool(dtype.ordered),
            }
        codes, values = factorize(column)
        nullable = str(dtype) if str(dtype) in _NULLABLE else None
        return stored | {
            "kind": "listed",
            "codes": keep(codes),
            "values": [_to_json(value) for value in values],
            "dtype": nullable,
        }
    except TypeError as error:
        raise BayevalError(
            f"Column {shown(column.name)} cannot be saved: {error}. Convert it to numbers, text or dates."
        ) from error


def _restore(stored: dict[str, Any], arrays: Mapping[str, Any]) -> pd.Series:
    match stored["kind"]:
        case "array":
            column = pd.Series(arrays[stored["values"]])
        case "zoned":
            zone = stored["zone"]
            zone = zone if isinstance(zone, str) else datetime.timezone(datetime.timedelta(seconds=zone))
            column = pd.Series(arrays[stored["values"]]).dt.tz_localize("UTC").dt.tz_convert(zone)
        case "category":
            categories = _restore(stored["categories"], arrays).rename(None)
            column = pd.Series(pd.Categorical.from_codes(arrays[stored["codes"]], categories, stored["ordered"]))
        case _:
            values = pd.Series([*map(_from_json, stored["values"]), np.nan], dtype=object)  # code -1 is the last
            column = values.take(arrays[stored["codes"]]).reset_index(drop=True)
            column = column.astype(stored["dtype"]) if stored["dtype"] in _NULLABLE else column.infer_objects()
    column.name = _from_json(stored["name"])
    return column


def _to_json(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str | int | float):
        return value
    for tag, (kind, write, _) in _TAGGED.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    raise TypeError(f"it holds a {type(value).__name__}")


def _from_json(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    return _TAGGED[tag][2](content)
