"""Successes out of several trials are checked as proportions. As counts they would mostly show the trials."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeval.data.row_values import UsedRows
from bayeval.evaluation.scored import HeldOut
from bayeval.fitting.fit import Fit
from bayeval.support.arrays import Floats

SHARE = "share of successes"


@dataclass(frozen=True)
class Units:
    """What a plot divides each row's outcomes by, and what it then calls them."""

    trials: Floats
    label: str

    @classmethod
    def of(cls, model: object, used: UsedRows, label: str) -> Units:
        design = model.model.design if isinstance(model, Fit) else model.design if isinstance(model, HeldOut) else None
        if design is None or not design.outcome.is_paired:
            return cls(np.ones(len(used)), label)
        trials = design.outcome.read_trials(used.selected, "data")
        return cls(np.maximum(trials, 1), SHARE)
