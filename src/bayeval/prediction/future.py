"""The rows that a forecast is for, and where in time a frame's rows lie."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.clocks import Clock, holds_dates
from bayeval.data.columns import is_missing
from bayeval.data.frames import as_frame
from bayeval.data.missing import require_complete
from bayeval.fitting.fit import Fit
from bayeval.model.design import Design
from bayeval.model.timeline import Timeline
from bayeval.support import limits
from bayeval.support.arguments import whole_number
from bayeval.support.errors import BayevalError, counted, listing


def times_of(design: Design, frame: pd.DataFrame) -> pd.Series | None:
    """The model's own times, or else the frame's: an index of dates, or its one complete column of them."""
    if (own := design.time_order(frame)) is not None:
        return own
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
        found = [frame.index.to_series(name=frame.index.name or "date")]
    else:
        found = [column for _, column in frame.items() if holds_dates(column)]
    if len(found) != 1 or is_missing(found[0]).any():
        return None
    clock = Clock.of(found[0])
    return pd.Series(clock.from_instants(clock.instants(found[0])), frame.index, name=found[0].name)


def future_rows(fit: Fit, future: Any) -> pd.DataFrame:
    """`future` is a frame, an index of dates, or a number of periods. Those are labelled by their times."""
    design = fit.model.design
    needed = list(dict.fromkeys([*design.predictor_columns, *design.group_columns, *design.outcome.trial_columns]))
    if isinstance(future, pd.DatetimeIndex):
        own = design.time_order(fit.used.selected)
        dated = [name for name in needed if own is not None and name == own.name]
        future = pd.DataFrame(dict.fromkeys(dated, future), future)
    if not np.isscalar(future):
        frame = as_frame(future, "future")
        if len(absent := [name for name in needed if name not in frame.columns]) > 1:
            raise BayevalError(f"future lacks the columns {listing(absent, 20)}, which the model needs. Add them.")
        require_complete(frame, needed, "future")
        return frame
    count, past = whole_number("future, as a number of periods,", future), times_of(design, fit.used.selected)
    others = [name for name in needed if past is None or name != past.name or design.reads_index]
    if past is None or others:
        raise BayevalError(
            f"The next {counted(count, 'period')} cannot be made up, since the model "
            f"{f'needs {listing(others, 20)}' if others else 'has no dates'}. "
            f"Pass a frame with a row for each{f', and the columns {listing(needed, 20)}' if needed else ''}."
        )
    timeline = design.timeline or Timeline.learn(past)
    limits.enforce(count, timeline.reach, f"Periods ({timeline.period}) to forecast", "Ask for fewer.")
    times = timeline.following(count)
    return pd.DataFrame(dict.fromkeys(needed, times), times)
