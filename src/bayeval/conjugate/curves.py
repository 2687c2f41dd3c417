"""Plots of conjugate priors, likelihoods and posteriors, all through one drawing routine."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from bayeval.conjugate import pairs
from bayeval.conjugate.pairs import Distribution, Pair
from bayeval.conjugate.summaries import read_sample
from bayeval.plots.canvas import ACCENT, DARK, LIGHT, SERIES, Axes, add_legend, one_axes
from bayeval.support.arguments import positive_number, probability
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError

_COLOURS = {"prior": SERIES[1], "(scaled) likelihood": SERIES[0], "posterior": SERIES[2]}
_TAIL = 0.0005


def plot_beta(alpha: float, beta: float, mean: bool = False, mode: bool = False, *, ax: Axes | None = None) -> Axes:
    """A Beta density, with lines at its mean and mode if asked."""
    return _draw({"": pairs.beta_distribution(alpha, beta)}, ax, mean=mean, mode=mode)


def plot_gamma(shape: float, rate: float, mean: bool = False, mode: bool = False, *, ax: Axes | None = None) -> Axes:
    """A Gamma density, with lines at its mean and mode if asked."""
    return _draw({"": pairs.gamma_distribution(shape, rate)}, ax, mean=mean, mode=mode)


def plot_normal(mean: float, sd: float, *, ax: Axes | None = None) -> Axes:
    """A normal density."""
    return _draw({"": pairs.normal_distribution(mean, sd)}, ax)


def plot_beta_ci(alpha: float, beta: float, ci_level: float = 0.95, *, ax: Axes | None = None) -> Axes:
    """A Beta density with its equal-tailed interval shaded and its mode marked."""
    return _draw({"": pairs.beta_distribution(alpha, beta)}, ax, mode=True, interval=probability("ci_level", ci_level))


def plot_beta_binomial(
    alpha: float,
    beta: float,
    y: int | None = None,
    n: int | None = None,
    *,
    prior: bool = True,
    likelihood: bool = True,
    posterior: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The prior, scaled likelihood and posterior of `summarize_beta_binomial`. Each can be switched off."""
    return _draw_pair(pairs.beta_binomial(alpha, beta, y, n), (prior, likelihood, posterior), ax)


def plot_gamma_poisson(
    shape: float,
    rate: float,
    sum_y: int | None = None,
    n: int | None = None,
    *,
    prior: bool = True,
    likelihood: bool = True,
    posterior: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The prior, scaled likelihood and posterior of `summarize_gamma_poisson`. Each can be switched off."""
    return _draw_pair(pairs.gamma_poisson(shape, rate, sum_y, n), (prior, likelihood, posterior), ax)


def plot_normal_normal(
    mean: float,
    sd: float,
    sigma: float | None = None,
    y_bar: float | None = None,
    n: int | None = None,
    *,
    prior: bool = True,
    likelihood: bool = True,
    posterior: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The prior, scaled likelihood and posterior of `summarize_normal_normal`. Each can be switched off."""
    return _draw_pair(pairs.normal_normal(mean, sd, sigma, y_bar, n), (prior, likelihood, posterior), ax)


def plot_binomial_likelihood(y: int, n: int, mle: bool = False, *, ax: Axes | None = None) -> Axes:
    """The probability of `y` successes in `n` trials at each π, with a line at its peak if `mle`."""
    from scipy import stats

    return _draw_likelihood(pairs.beta_binomial(1, 1, y, n), lambda at: stats.binom.logpmf(y, n, at), ax, mode=mle)


def plot_poisson_likelihood(y: Any, lambda_upper_bound: float | None = None, *, ax: Axes | None = None) -> Axes:
    """The likelihood of the counts `y` at each λ, up to a bound that by default takes in the whole curve."""
    from scipy import stats

    counts = read_sample(y, "y")
    if (counts < 0).any() or (counts % 1).any():
        raise BayevalError("y must be counts: whole numbers from 0 up.")
    upper = None if lambda_upper_bound is None else positive_number("lambda_upper_bound", lambda_upper_bound)
    pair = pairs.gamma_poisson(1, 1, int(counts.sum()), len(counts))
    return _draw_likelihood(pair, lambda at: stats.poisson.logpmf(counts, at).sum(), ax, upper=upper)


def plot_normal_likelihood(y: Any, sigma: float | None = None, *, ax: Axes | None = None) -> Axes:
    """The likelihood of the values `y` at each μ, given their sd `sigma`: by default the sample's."""
    from scipy import stats

    values = read_sample(y, "y")
    if sigma is None and not np.ptp(values):
        raise BayevalError("y has no spread to take sigma from. Give sigma=.")
    sd = float(values.std(ddof=1)) if sigma is None else sigma
    pair = pairs.normal_normal(0, 1, sd, float(values.mean()), len(values))
    return _draw_likelihood(pair, lambda at: stats.norm.logpdf(values, at, sd).sum(), ax)


def _draw_pair(pair: Pair, wanted: tuple[bool, bool, bool], ax: Axes | None) -> Axes:
    parts = zip(_COLOURS, (pair.prior, pair.likelihood, pair.posterior), wanted, strict=True)
    curves = {name: part for name, part, show in parts if show and part is not None}
    if not curves:
        raise BayevalError(
            "There is nothing to draw. Switch the prior on, or give data for the likelihood and posterior."
        )
    return _draw(curves, ax)


def _draw_likelihood(pair: Pair, log_likelihood: Callable[[float], float], ax: Axes | None, **options: Any) -> Axes:
    """The scaled likelihood times the constant that undoes its scaling, unless that is too small for a float."""
    scaled = pair.likelihood
    if scaled is None:
        raise BayevalError("A likelihood needs data. Give y and n.")
    anchor = scaled.scipy.median()
    log_constant = log_likelihood(anchor) - scaled.scipy.logpdf(anchor)
    if abs(log_constant) > 500:
        return _draw({"": scaled}, ax, height="(scaled) likelihood", **options)
    return _draw({"": scaled}, ax, height="likelihood", factor=np.exp(log_constant), **options)


def _draw(
    curves: dict[str, Distribution],
    ax: Axes | None,
    *,
    mean: bool = False,
    mode: bool = False,
    interval: float | None = None,
    upper: float | None = None,
    height: str = "density",
    factor: float = 1.0,
) -> Axes:
    axes, grid = one_axes(ax), _grid(list(curves.values()), upper)
    for name, curve in curves.items():
        values = factor * curve.scipy.pdf(grid)
        axes.plot(grid, values, color=_COLOURS.get(name, DARK), label=name or None)
        if name:
            axes.fill_between(grid, values, color=_COLOURS[name], alpha=0.3, linewidth=0)
        if interval:
            low, high = np.clip(curve.scipy.interval(interval), grid[0], grid[-1])
            inside = np.linspace(low, high, 400)
            axes.fill_between(inside, curve.scipy.pdf(inside), color=LIGHT, label=f"{100 * interval:g}% interval")
        for wanted, place, label, style in ((mean, curve.scipy.mean(), "mean", "-"), (mode, curve.mode, "mode", "--")):
            if wanted and not np.isnan(place):
                top = min(factor * curve.scipy.pdf(place), values.max())
                axes.plot([place, place], [0, top], color=ACCENT, linestyle=style, label=label)
    axes.set(xlabel=curve.symbol, ylabel=height, ylim=(0, None))
    add_legend([axes])
    return axes


def _grid(curves: list[Distribution], upper: float | None) -> Floats:
    """Evenly across all curves and finely across each, so that a narrow one beside a wide one keeps its shape."""
    spans = np.array([curve.scipy.ppf([_TAIL, 1 - _TAIL]) for curve in curves])
    reach = 5 * np.ptp(spans[-1])
    if np.ptp(spans[0]) > 4 * reach:  # a vague prior would squeeze the rest into a spike
        spans[0] = np.clip(spans[0], spans[-1, 0] - reach, spans[-1, 1] + reach)
    support = curves[0].scipy.support()
    low = (
        support[0]
        if np.isfinite(support[0]) and (np.isfinite(support[1]) or spans.min() < spans.max() / 2)
        else spans.min()
    )
    high = upper or (support[1] if np.isfinite(support[1]) else spans.max())
    low = support[0] if upper else low
    grid = np.unique(np.concatenate([np.linspace(start, stop, 400) for start, stop in [(low, high), *spans.tolist()]]))
    visible = (grid >= low) & (grid <= high)
    for end in filter(np.isfinite, support):  # stop short of an end where a density is infinite
        for curve, span in zip(curves, spans, strict=True):
            if np.isinf(curve.scipy.pdf(end)):
                visible &= np.abs(grid - end) > np.ptp(span) / 500
    return grid[visible]
