"""Users' tables: accepting them, finding their columns, and saying which rows are at fault."""

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayeval.support.arrays import Bools
from bayeval.support.errors import BayevalError, listing, shown, suggestion

# Where a fit keeps an argument that was given as a value for each row. The names are those of R's model frames.
GIVEN_COLUMNS = {argument: f"({argument})" for argument in ("weights", "offset", "subset")}


def as_frame(data: object, argument: str = "data", *, allow_empty: bool = False) -> pd.DataFrame:
    """`data` as a pandas frame. It may be the caller's own object, so never write to it."""
    if isinstance(data, pd.DataFrame):
        frame = data
    elif isinstance(data, Mapping):
        frame = _from_mapping(data, argument)
    else:
        frame = _from_other_library(data, argument)
    if len(frame) == 0 and not allow_empty:
        raise BayevalError(f"{argument} has no rows. Check the filter or the file that produced it.")
    return frame


def _from_mapping(data: Mapping[Any, Any], argument: str) -> pd.DataFrame:
    try:
        return pd.DataFrame([data] if all(map(pd.api.types.is_scalar, data.values())) else dict(data))
    except ValueError as error:
        shapes = {name: np.shape(values) for name, values in data.items()}
        raise BayevalError(f"The columns of {argument} must be flat and of one length, but are {shapes}.") from error


def _from_other_library(data: Any, argument: str) -> pd.DataFrame:
    import narwhals

    frame = narwhals.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        raise TypeError(
            f"{argument} must be a pandas or Polars DataFrame, or a dict of columns, not {type(data).__name__}. "
            "Read a file with pandas.read_csv; select one row as data.iloc[[0]]."
        )
    return pd.DataFrame({column.name: _column_values(column) for column in frame.iter_columns()})


def _column_values(column: Any) -> Any:
    """A narwhals series of any type, since a column that the model does not use must do no harm."""
    import narwhals

    dtype = column.dtype
    if isinstance(dtype, narwhals.Enum):
        return pd.Categorical(column.to_numpy(), categories=list(dtype.categories))
    if dtype == narwhals.Categorical:
        return pd.Categorical(column.to_numpy())
    if isinstance(dtype, narwhals.Datetime) and dtype.time_zone:
        times = pd.to_datetime(column.dt.timestamp("us").to_numpy(), unit="us", utc=True)
        return times.tz_convert(dtype.time_zone)
    if dtype.is_nested() or dtype in (narwhals.Int128, narwhals.UInt128, narwhals.Object, narwhals.Unknown):
        return pd.Series(column.to_list(), dtype=object)
    if dtype.is_integer() and column.null_count():  # as floats, long identifiers would merge
        return pd.array(column.to_list())
    return column.to_numpy()


def get_column(frame: pd.DataFrame, name: Hashable, argument: str = "data") -> pd.Series:
    require_columns(frame, [name], argument)
    return frame[name]


def require_columns(frame: pd.DataFrame, names: Iterable[Hashable], argument: str = "data") -> None:
    for name in names:
        if name not in frame.columns:
            raise BayevalError(f"{argument} has no column {shown(name)}. {_missing_column_advice(frame, name)}")
        if not isinstance(frame.columns.get_loc(name), int):
            raise BayevalError(f"{argument} has more than one column called {shown(name)}. Rename or drop the others.")


def _missing_column_advice(frame: pd.DataFrame, name: Hashable) -> str:
    if name in GIVEN_COLUMNS.values():
        return (
            f"The fit was given {str(name).strip('()')}= as a value for each of its own rows. Add these rows' values "
            "as a column of that name, or fit with that argument naming a column."
        )
    headers = [str(column) for column in frame.columns]
    first_rows = frame.head(10).reset_index(drop=isinstance(frame.index, pd.RangeIndex), allow_duplicates=True)
    cells = [str(cell).strip() for cell in first_rows.to_numpy().ravel()]
    for separator, reading in ((";", 'sep=";" (and decimal="," if it has decimal commas)'), ("\t", 'sep="\\t"')):
        if any(separator in header and str(name) in header for header in headers):
            return f"Its header was read as one name, {shown(headers[0])}. Read the file with {reading}."
    if any(str(name) in re.split(r"\s*[,;\t|]\s*", cell) for cell in cells):
        return "That name is in one of its rows, so the file has a title above its header. Skip it with skiprows=."
    if name in frame.index.names:
        return "It is the index; make it a column with data.reset_index()."
    if str(name) in (header.strip() for header in headers if header != header.strip()):
        return "The header has spaces around that name. Remove them with data.rename(columns=str.strip)."
    return suggestion(name, frame.columns)


def describe_rows(index: pd.Index, mask: Bools) -> str:
    """Such as "rows 3, 17", by the labels of the user's index."""
    labels = index[mask]
    more = f" and {len(labels) - 5:,} more" if len(labels) > 5 else ""
    return f"{'row' if len(labels) == 1 else 'rows'} {listing(labels[:5])}{more}"
