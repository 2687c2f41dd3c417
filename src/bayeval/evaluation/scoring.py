"""Scores of the whole predictive distribution, each with its uncertainty."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from bayeval.evaluation.dependence import Estimate
from bayeval.evaluation.row_statistics import Columns
from bayeval.evaluation.scored import HeldOut, ScoredRows, score_rows, stated_intervals
from bayeval.evaluation.summaries import is_covered
from bayeval.evaluation.tail_densities import tail_troubles
from bayeval.prediction.from_fit import FitBlock, FitPredictions
from bayeval.prediction.matrices import GroupChoice
from bayeval.prediction.resolve import AnyModel
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import warn


def scores(
    model: AnyModel | HeldOut | None = None,
    data: Any = None,
    *,
    by: Any = None,
    prob_inner: float | None = None,
    prob_outer: float | None = None,
    y: Any = None,
    yrep: Any = None,
    log_lik: Any = None,
    scale: str | None = None,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
) -> pd.DataFrame:
    """A row a score, with its `estimate`, its `se` and, for coverage, what the model itself `expected`.

    The scores are `crps`, `log_score` (where there is a density), `bias` (prediction - y), `width_*` and `coverage_*`
    of both intervals, `r2`, and for a binary outcome `brier` and `auc`. `r2` is the Bayesian R2 with its posterior sd
    for a fit on its own rows, and otherwise 1 - SSE/SST of the predictive mean.

    A cross-validation is scored out of fold. With `by`, the index is (group, score). `log_lik` may go with `y` and
    `yrep`; the other arguments are those of `prediction_summary`.
    """
    intervals = stated_intervals(model, prob_inner, prob_outer)
    arguments = {"y": y, "yrep": yrep, "log_lik": log_lik, "scale": scale, "re_form": re_form}
    scored = score_rows(model, data, intervals, scores=True, allow_new_levels=allow_new_levels, **arguments)
    if scored.folds is None:  # a cross-validation has already said so
        for trouble in tail_troubles(scored.used.index, scored.unreliable):
            warn(trouble)
    return score_table(scored, by)


def score_table(scored: ScoredRows, by: Any = None) -> pd.DataFrame:
    labels, groups = scored.split(by)
    found = [score_group(scored, positions, rows) for positions, rows in groups]
    index = pd.Index(found[0], name="score")
    if by is not None:
        outer = labels.repeat(len(index))
        levels = [outer.get_level_values(level) for level in range(outer.nlevels)]
        index = pd.MultiIndex.from_arrays([*levels, np.tile(index, len(labels))], names=[*labels.names, "score"])
    return pd.DataFrame([row for group in found for row in group.values()], index, ["estimate", "se", "expected"])


def score_group(scored: ScoredRows, positions: Ints, rows: Columns) -> dict[str, tuple[float, float, float]]:
    """Each score's estimate, standard error and expected value."""
    average = scored.dependence.take(positions).average
    y, mean = rows["y"], rows["mean"]
    found = {"crps": average(rows["crps"])}
    if "elpd" in rows:  # an infinite Jacobian leaves no density to score
        found["log_score"] = average(np.where(rows["elpd"] == np.inf, np.nan, rows["elpd"]))
    found["bias"] = average(mean - y)
    names = scored.intervals.by_name
    found |= {f"width_{name}": average(rows[f"upper_{name}"] - rows[f"lower_{name}"]) for name in names}
    found |= {f"coverage_{name}": average(is_covered(rows, name).astype(float)) for name in names}
    found["r2"] = (
        _bayesian_r2(scored.in_sample.take(positions)) if scored.in_sample else average(_r2_influence(y, mean))
    )
    if scored.observed.binary:
        found |= {"brier": average((mean - y) ** 2), "auc": average(_auc_influence(y == 1, mean))}
    expected = {f"coverage_{name}": float(rows[f"expected_{name}"].mean()) for name in names}
    return {name: (*estimate, expected.get(name, np.nan)) for name, estimate in found.items()}


def _bayesian_r2(source: FitPredictions) -> Estimate:
    """The variance of the means over that plus the modelled residual variance, by draw (Gelman et al., 2019)."""
    size = len(source)
    if size < 2:
        return np.nan, np.nan
    origin = source.block(slice(0, 1)).means()[0]  # subtracted so that a mean near 1e9 keeps its variance

    def sums(block: FitBlock) -> Floats:
        means = block.means() - origin
        return np.array([means.sum(axis=0), np.einsum("rs,rs->s", means, means), block.variances().sum(axis=0)])

    total, squares, residual = sum(source.map_blocks(sums), np.zeros((3, source.n_draws)))
    explained = np.maximum(squares - total**2 / size, 0) / (size - 1)
    with np.errstate(invalid="ignore"):
        shares = explained / (explained + residual / size)
    return float(np.median(shares)), float(shares.std(ddof=1))


def _r2_influence(y: Floats, mean: Floats) -> Floats:
    """Values whose mean is 1 - SSE/SST, and whose spread gives its standard error by the delta method."""
    if not np.ptp(y):
        return np.full(len(y), np.nan)
    errors, deviations = (y - mean) ** 2, (y - y.mean()) ** 2
    unexplained = errors.mean() / deviations.mean()
    return 1 - unexplained - (errors - unexplained * deviations) / deviations.mean()


def _auc_influence(success: np.ndarray, probability: Floats) -> Floats:
    """Likewise for the area under the ROC curve, from each row's placement in the other class (DeLong et al., 1988)."""
    if success.all() or not success.any():
        return np.full(len(success), np.nan)

    def share_below(values: Floats, others: Floats) -> Floats:
        ordered = np.sort(others)
        return (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / (
            2 * len(others)
        )

    placement = np.empty(len(success))
    placement[success] = share_below(probability[success], probability[~success])
    placement[~success] = 1 - share_below(probability[~success], probability[success])
    auc = placement[success].mean()
    return auc + (placement - auc) / np.where(success, success.mean(), 1 - success.mean())
