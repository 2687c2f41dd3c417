"""Scores of the whole predictive distribution, each with its uncertainty."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayeval.evaluation.comparison import density_mismatch
from bayeval.evaluation.dependence import Estimate
from bayeval.evaluation.row_statistics import Columns
from bayeval.evaluation.score_comparison import paired_scores
from bayeval.evaluation.scored import HeldOut, ScoredRows, score_rows, stated_intervals
from bayeval.evaluation.summaries import is_covered
from bayeval.evaluation.tail_densities import tail_troubles
from bayeval.evaluation.time_guards import warn_of_own_effects
from bayeval.prediction.from_fit import FitBlock, FitPredictions
from bayeval.prediction.matrices import GroupChoice
from bayeval.prediction.resolve import AnyModel
from bayeval.support.arrays import Floats, Ints, column_dots
from bayeval.support.errors import warn


def scores(
    model: AnyModel | HeldOut | Mapping[str, AnyModel | HeldOut] | None = None,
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
    `yrep`; the other arguments are those of `prediction_summary`. A backtest takes `by="horizon"`.

    A dict of models, or of cross-validations on the same folds, gives columns for each. They gain `diff`, the score
    minus that of the first in the dict, and its paired `se_diff`.
    """
    arguments = {"y": y, "yrep": yrep, "log_lik": log_lik, "re_form": re_form, "allow_new_levels": allow_new_levels}

    def score(one: object, scale: str | None) -> ScoredRows:
        intervals = stated_intervals(one, prob_inner, prob_outer)
        scored = score_rows(one, data, intervals, scores=True, scale=scale, **arguments)
        if scored.folds is None:  # a cross-validation has already said so
            for trouble in tail_troubles(scored.used.index, scored.unreliable):
                warn(trouble)
        if scored.saw_own_effects:
            warn_of_own_effects()
        return scored

    if not isinstance(model, Mapping):
        return score_table(score(model, scale), by)
    results = paired_scores(model, score, scale)
    first = next(iter(results.values()))
    tables = {name: score_table(scored, by, against=first) for name, scored in results.items()}
    longest = max(tables.values(), key=len).index  # a function has no log score
    return pd.concat(
        {name: table.reindex(longest.union(table.index, sort=False)) for name, table in tables.items()},
        axis=1,
        names=["model", None],
    )


def score_table(scored: ScoredRows, by: Any = None, against: ScoredRows | None = None) -> pd.DataFrame:
    """`against` is another model on the same rows. It adds the paired differences from that one."""
    labels, groups = (scored if against is None else against).split(by)
    positions = [rows for rows, _ in groups]
    found = [score_group(scored, rows, scored.columns_at(rows)) for rows in positions]
    index = pd.Index(found[0], name="score")
    if by is not None:
        outer = labels.repeat(len(index))
        levels = [outer.get_level_values(level) for level in range(outer.nlevels)]
        index = pd.MultiIndex.from_arrays([*levels, np.tile(index, len(labels))], names=[*labels.names, "score"])
    table = pd.DataFrame([row for group in found for row in group.values()], index, ["estimate", "se", "expected"])
    if against is not None:
        differences = [_differences(scored, against, rows) for rows in positions]
        table[["diff", "se_diff"]] = [group.get(name, (np.nan, np.nan)) for group in differences for name in found[0]]
    return table


def score_group(scored: ScoredRows, positions: Ints, rows: Columns) -> dict[str, tuple[float, float, float]]:
    """Each score's estimate, standard error and expected value."""
    average = scored.dependence.take(positions).average
    found = {name: average(values) for name, values in _pointwise_scores(scored, rows).items()}
    if scored.in_sample:
        found["r2"] = _bayesian_r2(scored.in_sample.take(positions))
    expected = {f"coverage_{name}": float(rows[f"expected_{name}"].mean()) for name in scored.intervals.by_name}
    return {name: (*estimate, expected.get(name, np.nan)) for name, estimate in found.items()}


def _pointwise_scores(scored: ScoredRows, rows: Columns) -> Columns:
    """Values whose means are the scores."""
    y, mean, names = rows["y"], rows["mean"], scored.intervals.by_name
    found = {"crps": rows["crps"]}
    if "elpd" in rows:  # an infinite Jacobian leaves no density to score
        found["log_score"] = np.where(rows["elpd"] == np.inf, np.nan, rows["elpd"])
    found["bias"] = mean - y
    found |= {f"width_{name}": rows[f"upper_{name}"] - rows[f"lower_{name}"] for name in names}
    found |= {f"coverage_{name}": is_covered(rows, name).astype(float) for name in names}
    with np.errstate(invalid="ignore"):  # a mean may not exist
        found["r2"] = _r2_influence(y, mean)
    if scored.observed.binary:
        found |= {"brier": (mean - y) ** 2, "auc": _auc_influence(y == 1, mean)}
    return found


def _differences(scored: ScoredRows, against: ScoredRows, positions: Ints) -> dict[str, Estimate]:
    own, other = (_pointwise_scores(result, result.columns_at(positions)) for result in (scored, against))
    if scored.in_sample or against.in_sample:  # the Bayesian R2 is no mean over rows
        del own["r2"]
    if density_mismatch({"own": scored, "other": against}):
        own.pop("log_score", None)
    average = scored.dependence.take(positions).average
    with np.errstate(invalid="ignore"):
        return {name: average(own[name] - other[name]) for name in own if name in other}


def bayesian_r2_by_draw(source: FitPredictions) -> Floats:
    """The variance of the means over that plus the modelled residual variance (Gelman et al., 2019)."""
    size = len(source)
    origin = source.block(slice(0, 1)).means()  # subtracted so that a mean near 1e9 keeps its variance

    def sums(block: FitBlock) -> Floats:
        means, variances = block.moments()
        with np.errstate(invalid="ignore"):  # where the mean does not exist, neither does R2
            deviations = means - origin
        return np.array([deviations.sum(axis=0), column_dots(deviations, deviations), variances.sum(axis=0)])

    with np.errstate(invalid="ignore"):
        total, squares, residual = sum(source.map_blocks(sums), np.zeros((3, source.n_draws)))
        explained = np.maximum(squares - total**2 / size, 0) / (size - 1)
        return explained / (explained + residual / size)


def _bayesian_r2(source: FitPredictions) -> Estimate:
    if len(source) < 2:
        return np.nan, np.nan
    shares = bayesian_r2_by_draw(source)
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
