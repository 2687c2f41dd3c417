"""An estimate, its error and its interval, from draws."""

import numpy as np
import pandas as pd

from bayeval.model.design import Design
from bayeval.support.arrays import Floats

ESTIMATE_COLUMNS = ["estimate", "std_error", "conf_low", "conf_high"]

_MAD_TO_SD = 1.482602218505602


def summarise(values: Floats, index: pd.Index, conf_level: float, *, robust: bool = True) -> pd.DataFrame:
    """The `tidy` columns for each row of (quantities, draws) `values`."""
    with np.errstate(invalid="ignore"):  # a mean that does not exist is infinite, and its summaries are NaN
        low, median, high = np.quantile(np.sort(values), [(1 - conf_level) / 2, 0.5, (1 + conf_level) / 2], axis=1)
        if robust:
            estimate, error = median, _MAD_TO_SD * np.median(np.abs(values - median[:, None]), axis=1)
        else:
            estimate, error = values.mean(axis=1), values.std(axis=1, ddof=1)
    return pd.DataFrame(np.column_stack([estimate, error, low, high]), index, ESTIMATE_COLUMNS)


def with_baselines(table: pd.DataFrame, design: Design, no_change: float = 0.0) -> pd.DataFrame:
    """With a row for each effect that the design fixes by definition."""
    for position, baseline in design.baseline_names.items():
        table = table.reindex(table.index.insert(position, baseline))
        table.loc[baseline] = [no_change, 0.0, no_change, no_change]
    return table
