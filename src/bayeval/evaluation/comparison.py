"""Comparing models by their out-of-sample log densities, row against row."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayeval.evaluation.dependence import is_same_partition
from bayeval.evaluation.leave_one_out import IN_SAMPLE, loo, require_finite_jacobian
from bayeval.evaluation.pairing import have_same_values, knows_outcome, paired
from bayeval.evaluation.scored import ScoredResult, ScoredRows
from bayeval.prediction.resolve import AnyModel
from bayeval.support.errors import BayevalError, shown

Compared = AnyModel | ScoredResult
Models = Compared | Sequence[Compared] | Mapping[str, Compared]


def loo_compare(models: Models, *others: Compared) -> pd.DataFrame:
    """Rank models of the same outcome and rows, best first, with `elpd_diff` from the best and its paired `se_diff`.

    Give fits, `loo` results, or cross-validations on the same folds: one after another, in a list, or in a dict by
    name. Unnamed models are named by their formulas. Their rows may come in any order. A transformed outcome is
    compared in the data's units, so `log(y)` can stand against `y`. A difference under about two standard errors, or
    under 4, is no evidence for either model.
    """
    results = paired_elpd(models, *others)
    ranking = sorted(results, key=lambda name: -results[name].columns["elpd"].sum())
    best = results[ranking[0]].columns["elpd"]
    rows = []
    for name in ranking:
        scored = results[name]
        elpd_diff, se_diff = scored.dependence.total(scored.columns["elpd"] - best)
        elpd, se = scored.dependence.total(scored.columns["elpd"])
        row = {"elpd_diff": elpd_diff, "se_diff": se_diff, "elpd": elpd, "se": se}
        if IN_SAMPLE in scored.columns:
            row["p_loo"] = scored.columns[IN_SAMPLE].sum() - elpd
        rows.append(row)
    return pd.DataFrame(rows, pd.Index(ranking, name="model"))


def paired_elpd(models: Models, *others: Compared) -> dict[str, ScoredRows]:
    """The models by name, as given, with their `elpd` columns on one scale and in one row order."""
    results = _named_results(models, others)
    for name, scored in results.items():
        if "elpd" not in scored.columns:
            raise BayevalError(
                f"{shown(name)} cross-validated a function, which has no density and so no elpd. "
                "Compare crps in be.scores."
            )
    results = paired(_on_one_scale(results))
    if mismatch := density_mismatch(results):
        raise BayevalError(mismatch)
    require_same_folds(results)
    return results


def _named_results(models: Models, others: Sequence[Compared]) -> dict[str, ScoredRows]:
    if isinstance(models, Mapping):
        given = [] if others else list(models.values())
    else:
        given = [*(models if isinstance(models, list | tuple) else [models]), *others]
    if len(given) < 2:
        raise BayevalError("Give two models or more: as (a, b), as a list, or as one dict {'small': a, 'large': b}.")
    if len({type(model) if isinstance(model, ScoredResult) else None for model in given}) > 1:
        raise BayevalError("Give fits, loo results or cross-validations, not a mix. Run the same one on every model.")
    results = [model if isinstance(model, ScoredResult) else loo(model) for model in given]
    names = list(models) if isinstance(models, Mapping) else _numbered([result.name for result in results])
    return {name: result.scored for name, result in zip(names, results, strict=True)}


def _numbered(names: list[str]) -> list[str]:
    counts = Counter(names)
    return [
        name if counts[name] == 1 else f"{name} ({names[: place + 1].count(name)})" for place, name in enumerate(names)
    ]


def _on_one_scale(results: dict[str, ScoredRows]) -> dict[str, ScoredRows]:
    """Every density in the data's units; or, where they already share a scale that not all can leave, as it is."""
    transformed = [name for name, scored in results.items() if scored.is_transformed]
    if not transformed:
        return results
    for name, scored in results.items():
        if not knows_outcome(scored):
            raise BayevalError(
                f"{shown(transformed[0])} transforms its outcome, and {shown(name)} does not say which scale its "
                "log-likelihood is on. Give it the outcome that it is a density of, as in loo(log_lik=..., y=...)."
            )
    jacobians = [scored.observed.log_jacobian for scored in results.values()]
    all_can_convert = all(jacobian is not None and np.isfinite(jacobian).all() for jacobian in jacobians)
    if not all_can_convert and all(have_same_values(results[transformed[0]], scored) for scored in results.values()):
        return results
    return {name: _in_data_units(name, scored) for name, scored in results.items()}


def _in_data_units(name: str, scored: ScoredRows) -> ScoredRows:
    """Only the log densities are kept."""
    observed = scored.observed
    if observed.log_jacobian is not None and observed.original is not None:
        densities = [column for column in ("elpd", IN_SAMPLE) if column in scored.columns]
        scored = replace(
            scored,
            columns={column: scored.columns[column] + observed.log_jacobian for column in densities},
            observed=replace(observed, y=observed.original, original=None, log_jacobian=None),
        )
    require_finite_jacobian(scored.columns["elpd"], scored.used.index, shown(name))
    return scored


def density_mismatch(results: dict[str, ScoredRows]) -> str | None:
    """Why their log densities cannot be compared, if they cannot."""
    by_kind = {scored.observed.discrete: name for name, scored in results.items()}
    if True in by_kind and False in by_kind:
        return (
            f"{shown(by_kind[False])} and {shown(by_kind[True])} cannot be compared by elpd: one gives a density and "
            "the other a probability mass. Compare crps in be.scores."
        )
    by_zeros = {
        scored.observed.mass_at_zero: name
        for name, scored in results.items()
        if scored.observed.discrete is False and (scored.y == 0).any() and scored.design is not None
    }
    if len(by_zeros) > 1:
        return (
            f"{shown(by_zeros[False])} and {shown(by_zeros[True])} cannot be compared by elpd: at zero, one gives a "
            "density and the other a probability. Compare crps in be.scores."
        )
    return None


def require_same_folds(results: dict[str, ScoredRows]) -> None:
    (first_name, first), *rest = results.items()
    for name, other in rest:
        if first.folds is None or other.folds is None:
            continue
        if not (is_same_partition(first.folds, other.folds) and first.dependence.is_same(other.dependence)):
            raise BayevalError(
                f"{shown(first_name)} and {shown(name)} were cross-validated on different folds. Give both the same "
                "k, group, strata and seed on rows in the same order, or the same folds=; for cv_rolling, the same "
                "initial, horizon and step."
            )
