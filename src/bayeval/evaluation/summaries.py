"""The book's summaries of predictions and of classifications."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeval.evaluation.class_statistics import probability_columns
from bayeval.evaluation.probability_intervals import probability_intervals
from bayeval.evaluation.row_statistics import Columns, Intervals, scaled
from bayeval.evaluation.scored import HeldOut, score_rows, stated_intervals
from bayeval.evaluation.time_guards import warn_of_own_effects
from bayeval.fitting.fit import Fit
from bayeval.prediction.blocks import Observed
from bayeval.prediction.matrices import GroupChoice
from bayeval.prediction.resolve import AnyModel, resolve
from bayeval.support.arguments import flag, probability
from bayeval.support.arrays import Ints
from bayeval.support.display import Printable, Section
from bayeval.support.errors import BayevalError, shown


def prediction_table(
    model: AnyModel | None = None,
    data: Any = None,
    *,
    prob_inner: float | None = None,
    prob_outer: float | None = None,
    y: Any = None,
    yrep: Any = None,
    scale: str | None = None,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
) -> pd.DataFrame:
    """Each row's predictive distribution, on the data's index, without ever holding all the draws.

    The columns are `median`, `mad`, `mean`, `sd` and the interval ends; where the data has the outcome, also `y`,
    `error` (y - median) and `error_scaled` (over the MAD). A row that misses its outcome is still predicted. One that
    misses a predictor is NaN throughout, with a warning. For a binary fit `mean` is the probability, and columns
    such as `prob_lower_95` end its intervals. An ordinal fit has each class's probability, as in `prob[low]`. The
    arguments are those of `prediction_summary`.
    """
    intervals = stated_intervals(model, prob_inner, prob_outer)
    scored = score_rows(
        model,
        data,
        intervals,
        y=y,
        yrep=yrep,
        scale=scale,
        re_form=re_form,
        allow_new_levels=allow_new_levels,
        scoring=False,
    )
    table, used = scored.table(), scored.used
    if isinstance(model, Fit) and scored.observed.binary:
        rows = None if data is None else used.selected  # so that no warning comes twice
        source = resolve(
            model, rows, re_form=re_form, allow_new_levels=True, scoring=False, allow_empty=True
        ).predictions
        table = table.assign(**probability_intervals(source, intervals))
    if np.isnan(scored.observed.y).all():
        table = table.drop(columns=["y", "error", "error_scaled"])
    if data is None or used.kept.all():
        return table
    return table.set_axis(np.flatnonzero(used.kept)).reindex(range(len(used.frame))).set_axis(used.frame.index)


def prediction_summary(
    model: AnyModel | HeldOut | None = None,
    data: Any = None,
    *,
    prob_inner: float | None = None,
    prob_outer: float | None = None,
    stable: bool | None = None,
    by: Any = None,
    y: Any = None,
    yrep: Any = None,
    scale: str | None = None,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
) -> pd.DataFrame:
    """How far outcomes fall from their predictions: `mae`, `mae_scaled`, `within_50` and `within_95`.

    `mae` is the *median* over rows of |y - predictive median|, and `mae_scaled` the median of that error over the
    row's MAD (over its sd, where the MAD is 0). The last two are the shares of rows inside the predictive intervals.

    Args:
        model: A fit, a model from elsewhere, or a cross-validation for its out-of-fold rows. That keeps its own
            intervals and scale, and by default its `stable`.
        data: The rows to score; the model's own by default.
        prob_inner: The probability of the inner interval, which names its column; 0.5 by default.
        prob_outer: Likewise for the outer one; 0.95 by default.
        stable: `True`, the default, is the book's definition. `False` uses the predictive mean and sd, as today's R
            package does.
        by: A column, a list of columns or a label a row: gives one row a group.
        y: With `yrep`, in place of `model`: the observed outcome.
        yrep: `(draws, rows)` simulations of it, from any model.
        scale: `"original"` scores a transformed outcome in the data's units.
        re_form: As in `posterior_predict`, like `allow_new_levels`.
    """
    intervals = stated_intervals(model, prob_inner, prob_outer)
    scored = score_rows(
        model, data, intervals, y=y, yrep=yrep, scale=scale, re_form=re_form, allow_new_levels=allow_new_levels
    )
    if scored.saw_own_effects:
        warn_of_own_effects()
    labels, groups = scored.split(by)
    stable = (model.stable if isinstance(model, HeldOut) else True) if stable is None else flag("stable", stable)
    return pd.DataFrame([summarise_predictions(rows, scored.intervals, stable) for _, rows in groups], labels)


def summarise_predictions(rows: Columns, intervals: Intervals, stable: bool) -> dict[str, float]:
    error = rows["error"] if stable else rows["y"] - rows["mean"]
    error_scaled = rows["error_scaled"] if stable else scaled(error, rows["sd"])
    summary = {"mae": float(np.median(np.abs(error))), "mae_scaled": float(np.median(np.abs(error_scaled)))}
    return summary | {f"within_{name}": float(is_covered(rows, name).mean()) for name in intervals.by_name}


def is_covered(rows: Columns, interval: str) -> np.ndarray:
    return (rows[f"lower_{interval}"] <= rows["y"]) & (rows["y"] <= rows[f"upper_{interval}"])


@dataclass(frozen=True, repr=False, eq=False)
class Classification(Printable):
    """`confusion_matrix` counts rows by observed (its index) and predicted class, and gives the `accuracy_rates`."""

    confusion_matrix: pd.DataFrame
    accuracy_rates: pd.DataFrame

    def _sections(self) -> list[Section]:
        return [self.confusion_matrix, self.accuracy_rates]


def classification_summary(
    model: AnyModel | HeldOut | None = None,
    data: Any = None,
    cutoff: float | None = None,
    *,
    by: Any = None,
    y: Any = None,
    yrep: Any = None,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
) -> Classification:
    """Class each row as a success where its predictive probability is at least `cutoff`, and count the hits.

    The cutoff is 0.5 by default, or the one that a cross-validation was run with.

    An ordinal fit predicts each row's likeliest class and takes no cutoff. Its rates are each class's share of hits,
    as in `sensitivity[low]`, and `overall_accuracy`.

    The rates are `sensitivity`, `specificity` and `overall_accuracy`; one with no cases is NaN. With `by`, both tables
    gain the group in their index. The other arguments are those of `prediction_summary`.
    """
    usual = model.cutoff if isinstance(model, HeldOut) else 0.5
    is_stated, cutoff = cutoff is not None, usual if cutoff is None else probability("cutoff", cutoff, ends=True)
    scored = score_rows(model, data, y=y, yrep=yrep, re_form=re_form, allow_new_levels=allow_new_levels)
    require_classes(scored.observed, has_cutoff=is_stated)
    if scored.saw_own_effects:
        warn_of_own_effects()
    labels, groups = scored.split(by)
    matrices = [confusion_counts(rows, scored.observed, cutoff) for _, rows in groups]
    classes = pd.Index(scored.observed.classes or (0, 1))
    tables = [pd.DataFrame(counts, classes.rename("observed"), classes.rename("predicted")) for counts in matrices]
    confusion = tables[0] if by is None else pd.concat(tables, keys=labels, names=labels.names)
    rates = [accuracy_rates(counts, scored.observed) for counts in matrices]
    return Classification(confusion, pd.DataFrame(rates, labels))


def require_classes(observed: Observed, *, has_cutoff: bool = False) -> None:
    if observed.ordinal and has_cutoff:
        raise BayevalError(
            "cutoff= is for a binary outcome. An ordinal fit predicts the likeliest class; leave it out."
        )
    if not observed.ordinal:
        require_binary(observed)


def require_binary(observed: Observed) -> None:
    if not observed.binary:
        raise BayevalError(
            f"Classification needs a binary outcome with binary predictions, and {shown(observed.label)} is not "
            "modelled as one. Fit it with family='binomial', or use prediction_summary."
        )


def confusion_counts(rows: Columns, observed: Observed, cutoff: float) -> Ints:
    size, predicted = 2, rows["mean"] >= cutoff
    if observed.ordinal:
        size, predicted = len(observed.classes), np.argmax([rows[name] for name in probability_columns(observed)], 0)
    codes = (rows["y"] - observed.lowest).astype(np.intp)
    return np.bincount(size * codes + predicted, minlength=size**2).reshape(size, size)


def accuracy_rates(counts: Ints, observed: Observed) -> dict[str, float]:
    with np.errstate(invalid="ignore"):
        hits = np.diag(counts) / counts.sum(axis=1)
    if observed.ordinal:
        rates = {f"sensitivity[{label}]": share for label, share in zip(observed.classes, hits, strict=True)}
    else:
        rates = {"sensitivity": hits[1], "specificity": hits[0]}
    return rates | {"overall_accuracy": np.trace(counts) / counts.sum()}
