"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry, 2017)."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.frames import describe_rows
from bayeval.evaluation.fold_runs import run_folds
from bayeval.evaluation.fold_workers import FoldResult, Refitter, SharedDesign, level_troubles, sampler_troubles
from bayeval.evaluation.folds import Plan
from bayeval.evaluation.row_statistics import Columns, Intervals, concatenate
from bayeval.evaluation.scored import ScoredResult, ScoredRows
from bayeval.evaluation.tail_densities import tail_troubles
from bayeval.evaluation.time_guards import refuse_time_terms
from bayeval.fitting.fit import Fit, refit_sampling
from bayeval.prediction.blocks import Block
from bayeval.prediction.resolve import AnyModel, observations, resolve
from bayeval.support.arrays import Bools, Floats, log_mean_exp
from bayeval.support.display import Printable, Section, to_precision
from bayeval.support.errors import BayevalError, counted, shown, warn
from bayeval.support.importance import smooth_weights

FEWEST_DRAWS = 100
IN_SAMPLE = "in_sample"  # the column of log densities under the posterior from all rows
_MOST_AUTOMATIC_REFITS = 100
_MOST_ROWS_REFITTED_WITH_TERMS = 300_000  # over all refits, which then take about a minute


@dataclass(frozen=True, repr=False, eq=False)
class Loo(ScoredResult, Printable):
    """The result of `loo`. `k_threshold` is the Pareto k above which importance sampling is not to be trusted."""

    k_threshold: float
    has_refits: bool = False  # for every row above the threshold

    @property
    def columns(self) -> Columns:
        return self.scored.columns

    @property
    def index(self) -> pd.Index:
        return self.scored.used.index

    @property
    def elpd(self) -> float:
        """The expected log predictive density, summed over rows. Higher is better."""
        return float(self.columns["elpd"].sum())

    @property
    def se(self) -> float:
        """The standard error of `elpd`."""
        return self.scored.dependence.total(self.columns["elpd"])[1]

    @property
    def p_loo(self) -> float:
        """The effective number of parameters."""
        return float(self.columns[IN_SAMPLE].sum()) - self.elpd

    @property
    def pointwise(self) -> pd.DataFrame:
        """Each row's `elpd` and `pareto_k`. A refitted row keeps the k that called for the refit."""
        return pd.DataFrame({name: self.columns[name] for name in ("elpd", "pareto_k")}, self.index, copy=True)

    @property
    def refitted(self) -> pd.Index:
        """The rows whose `elpd` comes from an exact refit."""
        return self.index[self.was_refitted]

    @property
    def was_refitted(self) -> Bools:
        return (self.columns["pareto_k"] > self.k_threshold) & ~self.unreliable

    @property
    def unreliable(self) -> Bools:
        """For each row, whether its `elpd` cannot be trusted."""
        assert self.scored.unreliable is not None
        return self.scored.unreliable

    @property
    def troubles(self) -> list[str]:
        """A sentence that names the unreliable rows, if there are any."""
        if self.has_refits:
            return tail_troubles(self.index, self.unreliable)
        return [_high_k_sentence(self)] if self.unreliable.any() else []

    def _sections(self) -> list[Section]:
        elpd, se = to_precision(self.elpd, self.se), to_precision(self.se, self.se)
        lines = [f"Leave-one-out on {len(self.index):,} rows: elpd {elpd} (se {se}), p_loo {self.p_loo:.1f}"]
        if self.was_refitted.any():
            lines.append(
                f"Refitted exactly for {describe_rows(self.index, self.was_refitted)}, where Pareto k was too high."
            )
        lines += [f"Warning: {trouble}" for trouble in self.troubles]
        return ["\n".join(lines if len(lines) > 1 else [*lines, f"Every Pareto k is at most {self.k_threshold:.2g}."])]


def loo(
    model: AnyModel | None = None,
    refit: bool | str = "auto",
    *,
    log_lik: Any = None,
    y: Any = None,
    scale: str = "model",
) -> Loo:
    """Estimate how well the model predicts each row when it has not seen that row, without refitting for most.

    Args:
        model: A fit, or a model from elsewhere that has a log-likelihood.
        refit: What to do for rows whose Pareto k is too high. `True` refits without each, `False` warns, and
            `"auto"` refits where that is quick: on the NumPy engine, for up to 100 rows; fewer for a
            hierarchical model of over 3,000.
        log_lik: In place of `model`, a `(draws, rows)` log-likelihood.
        y: With `log_lik`, the outcome, which lets `loo_compare` check that models share it.
        scale: `"original"` gives the density of a transformed outcome in the data's units.
    """
    if not (isinstance(refit, bool | np.bool_) or (isinstance(refit, str) and refit == "auto")):
        raise BayevalError(f"refit must be True, False or 'auto', not {shown(refit)}.")
    fit = model if isinstance(model, Fit) else None
    refuse_time_terms(fit.model.design if fit else None, "Leaving one row out")
    if fit and fit.model.prior_only:
        raise BayevalError(
            "loo needs a posterior, and this fit has prior_PD=True. Refit with be.update(fit, prior_PD=False)."
        )
    if refit != "auto" and refit and not fit:
        raise BayevalError("refit=True needs a fit of bayeval's own. For other models use cv_kfold with a function.")
    resolved = resolve(model, y=y, log_lik=log_lik, scale=scale, scoring=fit is not None)
    source = resolved.predictions
    columns = concatenate(list(source.map_blocks(_smooth)))
    require_finite_jacobian(columns[IN_SAMPLE], resolved.used.index, "this model")
    threshold = min(1 - 1 / math.log10(source.n_draws), 0.7)
    failed = columns["pareto_k"] > threshold
    scored = ScoredRows(columns, source.observed, resolved.used, resolved.design, unreliable=failed)
    result = Loo(scored, fit.formula if fit else f"model of {source.observed.label}", threshold)
    refits = _refits(fit, failed, scale, refit) if fit and refit and failed.any() else []
    if refits:
        result = _with_refits(result, refits)
    troubles = [*level_troubles(refits, "refit"), *sampler_troubles(refits, "refit"), *result.troubles]
    if failed.any() and not refits:
        troubles.append(
            "loo(fit, refit=True) refits without each such row, or use cv_kfold."
            if fit
            else "Use cv_kfold with a function that refits the model."
        )
    if troubles:
        warn(" ".join(troubles))
    return result


def require_finite_jacobian(log_densities: Floats, index: pd.Index, model: str) -> None:
    if (infinite := log_densities == np.inf).any():
        raise BayevalError(
            f"The Jacobian of the transformed outcome of {model} is infinite in "
            f"{describe_rows(index, infinite)}, as for "
            "sqrt at 0, so it has no density in the data's units. Compare crps with scale='original', or use log1p."
        )


def _high_k_sentence(result: Loo) -> str:
    failed = result.unreliable
    return (
        f"Pareto k exceeds {result.k_threshold:.2g} for {counted(int(failed.sum()), 'row')} of {len(failed):,} "
        f"({describe_rows(result.index, failed)}; worst k {result.columns['pareto_k'][failed].max():.2f}), "
        "so elpd may be too optimistic."
    )


def _smooth(block: Block) -> Columns:
    log_lik = block.log_lik()
    if log_lik.shape[1] < FEWEST_DRAWS:
        raise BayevalError(f"loo needs at least {FEWEST_DRAWS} draws, and there are {log_lik.shape[1]}. Draw more.")
    log_weights, pareto_k = smooth_weights(-log_lik)
    with np.errstate(invalid="ignore"):
        elpd = log_mean_exp(log_weights + log_lik) - log_mean_exp(log_weights)
    return {"elpd": elpd, "pareto_k": pareto_k, IN_SAMPLE: log_mean_exp(log_lik)}


def _refits(fit: Fit, failed: Bools, scale: str, refit: bool | str) -> list[FoldResult]:
    """One for each failed row; under "auto", none unless they are quick."""
    if_quick = refit == "auto"
    most = _MOST_ROWS_REFITTED_WITH_TERMS // fit.nobs if fit.model.design.latent_terms else _MOST_AUTOMATIC_REFITS
    if if_quick and (fit.engine != "numpy" or failed.sum() > min(most, _MOST_AUTOMATIC_REFITS)):
        return []
    sampling = replace(fit.sampling, engine="numpy") if if_quick else refit_sampling(fit)
    worker = Refitter(SharedDesign(observations(fit)[0]), sampling, Intervals(), scale, (fit.resolved_seed,))
    try:
        return run_folds(worker, Plan(np.where(failed, np.cumsum(failed), 0), "leaving out one row at a time"))
    except BayevalError:
        if if_quick:  # not quick after all; the warning then says how to ask for it
            return []
        raise


def _with_refits(result: Loo, refits: list[FoldResult]) -> Loo:
    failed = result.unreliable
    elpd, unreliable = result.columns["elpd"].copy(), failed.copy()
    elpd[failed] = [refit.columns["elpd"][0] for refit in refits]
    unreliable[failed] = [refit.unreliable[0] for refit in refits]
    scored = replace(result.scored, columns=result.columns | {"elpd": elpd}, unreliable=unreliable)
    return replace(result, scored=scored, has_refits=True)
