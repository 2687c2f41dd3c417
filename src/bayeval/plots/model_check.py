"""`pp_check`: from a model to the predictive check that suits it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bayeval.fitting.named_draws import label_text
from bayeval.plots.amounts import needs_log_axis
from bayeval.plots.calibration import ppc_pit_ecdf
from bayeval.plots.canvas import Panels, label_ticks
from bayeval.plots.distributions import ppc_dens_overlay, ppc_ecdf_overlay, ppc_hist, ppc_violin
from bayeval.plots.frequencies import ppc_bars, ppc_rootogram
from bayeval.plots.predictive import ppc_intervals
from bayeval.plots.proportions import SHARE, PerTrial
from bayeval.plots.shapes import bulk_range
from bayeval.plots.statistics import ppc_stat
from bayeval.prediction.blocks import Observed
from bayeval.prediction.resolve import AnyModel, resolve
from bayeval.support.arguments import one_of, optional_seed, whole_number
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, shown
from bayeval.support.r_advice import function_advice

# Each check on simulated data sets, with how many it draws by default; None is as many as are quick.
_CHECKS: dict[str, tuple[Callable[..., Panels], int | None]] = {
    "dens_overlay": (ppc_dens_overlay, 50),
    "ecdf_overlay": (ppc_ecdf_overlay, 50),
    "hist": (ppc_hist, 8),
    "stat": (ppc_stat, None),
    "bars": (ppc_bars, None),
    "rootogram": (ppc_rootogram, None),
    "violin": (ppc_violin, None),
}
_MOST_COUNTS_AS_BARS = 30
_QUICK_CELLS = 10_000_000


def pp_check(
    model: AnyModel,
    plotfun: str | Callable[..., Panels] | None = None,
    nreps: int | None = None,
    *,
    data: Any = None,
    seed: int | None = None,
    scale: str = "model",
    allow_new_levels: bool = False,
    **options: Any,
) -> Panels:
    """Compare the observed outcome with data sets simulated from the model.

    A `cbind` outcome is shown as the share of successes, except by `"bars"` and `"rootogram"`, which count them.

    Args:
        model: A fit, or a model from elsewhere.
        plotfun: `"dens_overlay"`, `"ecdf_overlay"`, `"hist"`, `"stat"`, `"bars"`, `"rootogram"`, `"violin"`,
            `"intervals"`, `"pit_ecdf"`, or a function of `(y, yrep)`. The default is densities for a continuous
            outcome (on a log axis for a skewed amount, with any zeros apart), bars for classes and small counts, and
            ECDFs for larger counts.
        nreps: How many data sets to simulate; with 1, a single one stands against the observed.
        data: Other rows to check against.
        seed: Simulates other data sets. Without it the plot is the same each time.
        scale: `"original"` shows a transformed outcome in the data's units.
        allow_new_levels: `data` may have unseen groups, which then need no warning.
        options: For the `ppc_*` function, such as `ax`, `stat` or `group`, which here may name a column.
    """
    is_ours = str(getattr(plotfun, "__module__", "")).startswith("bayeval")
    name = getattr(plotfun, "__name__", "") if is_ours else plotfun
    name = name.removeprefix("ppc_").removesuffix("_grouped") if isinstance(name, str) else name
    if name == "intervals":
        return ppc_intervals(model, data=data, scale=scale, allow_new_levels=allow_new_levels, **options)
    if name == "pit_ecdf":
        return ppc_pit_ecdf(model, data=data, allow_new_levels=allow_new_levels, **options)
    if isinstance(name, str) and name not in _CHECKS and (advice := function_advice(f"ppc_{name}")):
        raise BayevalError(f"pp_check has no plotfun {shown(name)}. {advice}")
    resolved = resolve(model, data, scale=scale, allow_new_levels=allow_new_levels)
    source, observed = resolved.predictions, resolved.predictions.observed
    units = PerTrial.of(resolved.design, resolved.used, observed.label)
    if callable(plotfun) and not is_ours:
        check, usual = plotfun, None
    else:
        name = name or _suitable(observed, units)
        check, usual = _CHECKS[one_of("plotfun", name, [*_CHECKS, "intervals", "pit_ecdf"])]
    if nreps is None:
        nreps = min(usual or int(np.clip(_QUICK_CELLS // len(source), 100, 1000)), source.n_draws)
    elif (nreps := whole_number("nreps", nreps)) > source.n_draws:
        raise BayevalError(f"nreps={nreps} is more than the model's {source.n_draws:,} draws. Lower it.")
    seed = optional_seed(seed)
    yrep = source.with_draws(nreps, source.seed if seed is None else seed).matrix(lambda block: block.outcomes())
    if options.get("group") is not None:
        codes, labels = resolved.used.groups(options["group"], "group")
        options["group"] = pd.Categorical.from_codes(codes, [label_text(label) for label in labels])
    y = pd.Series(observed.y, name=observed.label)
    if check is ppc_bars and observed.ordinal:
        panels = check(y - observed.lowest, yrep - observed.lowest, **options)
        for axes in np.ravel(panels):
            label_ticks(axes, observed.classes)
        return panels
    if check is ppc_bars and observed.classes:
        y = pd.Series(pd.Categorical.from_codes(observed.y.astype(int), observed.classes), name=observed.label)
    elif units.label == SHARE and check not in (ppc_bars, ppc_rootogram):
        y, yrep = (y / units.trials).rename(units.label), yrep / units.trials
    if plotfun is None and check is ppc_dens_overlay and _are_skewed_amounts(observed, yrep):
        options = {"log": True} | options
    if plotfun is None and check is ppc_bars and _is_mostly_zeros(observed):
        return _on_root_axis(check(y, yrep, **options))
    return check(y, yrep, **options | ({"nreps": nreps} if usual else {}))


def _is_mostly_zeros(observed: Observed) -> bool:
    """So that their bar would squash the others."""
    zeros, others = np.sum(observed.y == 0), np.unique(observed.y[observed.y != 0], return_counts=True)[1]
    return len(others) > 2 and bool(zeros > 4 * others.max())


def _on_root_axis(panels: Panels) -> Panels:
    for axes in np.ravel(panels):
        top = axes.get_ylim()[1]
        axes.set_yscale("function", functions=(lambda rows: np.sqrt(np.maximum(rows, 0)), np.square))
        round_numbers = np.outer(10 ** np.arange(10), (1, 2, 5)).ravel()
        ticks = [0, *round_numbers[(round_numbers > top / 30) & (round_numbers <= top)]]
        axes.set(yticks=ticks, ylim=(0, top), ylabel="rows (square-root axis)")
    return panels


def _are_skewed_amounts(observed: Observed, yrep: Floats) -> bool:
    return not observed.discrete and observed.y.min() >= 0 and yrep.min() >= 0 and needs_log_axis(observed.y)


def _suitable(observed: Observed, units: PerTrial) -> str:
    if observed.ordinal:
        return "bars"
    if not observed.discrete or observed.y.min() < 0 or units.trials.max() > 1:
        return "dens_overlay"
    return "bars" if bulk_range(observed.y)[1] <= _MOST_COUNTS_AS_BARS or _is_mostly_zeros(observed) else "ecdf_overlay"
