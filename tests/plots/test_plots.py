import io

import matplotlib
import numpy as np
import pytest
from helpers import refusal
from matplotlib import pyplot
from matplotlib.axes import Axes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bayeval as be
from bayeval.evaluation.calibration import pit_values, uniform_ecdf_band
from bayeval.evaluation.smoothing import density_curve

NASTY = "<script>$a_$"


def line(axes, label):
    return next(item for item in axes.lines if item.get_label() == label)


@pytest.fixture(scope="module")
def models(simulated):
    """Every name and level that reaches a figure would break Matplotlib's maths parser."""
    data = simulated.assign(
        **{
            NASTY: simulated["count"],
            f"x{NASTY}": simulated.x,
            "g": NASTY + simulated.g,
            "day": np.resize(DAYS, 160),
        }
    )
    data = data.assign(hit=data.hit.map({0: NASTY, 1: f"_{NASTY}"})).set_axis([f"{NASTY}{row}" for row in range(160)])
    counts = be.stan_glm(f"`{NASTY}` ~ `x{NASTY}` + g", data, "poisson", seed=1)
    return {
        "counts": counts,
        "binary": be.stan_glm("hit ~ x", data, "binomial", seed=1),
        "weekly": be.fit_weekday(data, NASTY, "day", seed=1),
        "cv": be.cv_kfold(counts, k=3),
    }


DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
CHECKS = ["dens_overlay", "ecdf_overlay", "stat", "bars", "rootogram", "intervals", "pit_ecdf"]
PLOTS = {
    **{name: (3, lambda m, name=name, **ax: be.pp_check(m["counts"], name, group="g", **ax)) for name in CHECKS},
    **{
        name: (4, lambda m, name=name, **ax: getattr(be, f"mcmc_{name}")(m["counts"], **ax))
        for name in ("trace", "hist", "dens", "dens_overlay", "violin", "acf")
    },
    **{
        name: (3, lambda m, name=name, **ax: getattr(be, f"plot_{name}")(m["counts"], group="g", **ax))
        for name in ("outcome", "observed_predicted")
    },
    "ppc_hist": (3, lambda m, **ax: be.pp_check(m["counts"], "ppc_hist", nreps=2, **ax)),
    "ppc_violin": (1, lambda m, **ax: be.pp_check(m["counts"], be.ppc_violin, group="g", **ax)),
    "binary check": (3, lambda m, **ax: be.pp_check(m["binary"], group="g", **ax)),
    "mcmc_areas": (1, lambda m, **ax: be.mcmc_areas(m["counts"], "g", **ax)),
    "mcmc_intervals": (
        1,
        lambda m, **ax: be.mcmc_intervals(m["weekly"], reference=be.least_squares(m["weekly"]), **ax),
    ),
    "predictive": (1, lambda m, **ax: be.plot_predictive(m["counts"], row=f"{NASTY}3", **ax)),
    "fitted_pair": (1, lambda m, **ax: be.plot_fitted_pair({NASTY: m["counts"], "b": m["weekly"]}, **ax)),
    "fitted_lines": (1, lambda m, **ax: be.plot_fitted_lines(m["counts"], group="g", **ax)),
    "profile": (1, lambda m, **ax: be.plot_weekday_profile({NASTY: m["weekly"]}, **ax)),
    "reliability": (3, lambda m, **ax: be.plot_reliability(m["binary"], group="g", **ax)),
    "residuals": (1, lambda m, **ax: be.plot_residuals(m["cv"], x="g", **ax)),
    "folds": (4, lambda m, **ax: be.plot_folds(m["cv"], **ax)),
    "pareto_k": (1, lambda m, **ax: be.plot_pareto_k(be.loo(m["counts"]), **ax)),
}


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_renders_users_text_takes_ax_and_changes_no_settings(models, name):
    (count, draw), settings = PLOTS[name], dict(matplotlib.rcParams)
    panels = draw(models)
    assert isinstance(panels, Axes) if count == 1 else panels.shape == (count,)
    assert all(axes.has_data() for axes in np.ravel(panels))
    np.ravel(panels)[0].figure.savefig(io.BytesIO(), dpi=30)
    own = pyplot.subplots(1, count)[1]
    assert list(np.ravel(draw(models, ax=own))) == list(np.ravel(own))
    assert len(pyplot.get_fignums()) == 2
    assert dict(matplotlib.rcParams) == settings


def test_pp_check_draws_nreps_repeatably_and_suits_the_family(fit, logistic):
    first, second, other = (be.pp_check(fit, nreps=1, seed=seed) for seed in (None, None, 5))
    assert [item.get_label() for item in first.lines] == ["simulated", "observed"]
    assert_array_equal(first.lines[0].get_ydata(), second.lines[0].get_ydata())
    assert not np.array_equal(first.lines[0].get_ydata(), other.lines[0].get_ydata())
    assert [bar.get_height() for bar in be.pp_check(logistic).patches] == [521, 210]
    with refusal("needs counts"):
        be.pp_check(fit, "bars")
    with refusal("plotfun must be one of"):
        be.pp_check(fit, "density")


def test_the_density_is_scipys_with_rs_bandwidth(rng):
    values = rng.gamma(2, size=500)
    grid, density = density_curve(values)
    bandwidth = 0.9 * min(values.std(), stats.iqr(values) / 1.34) * 500**-0.2
    assert_allclose(density, stats.gaussian_kde(values, bandwidth / values.std(ddof=1))(grid), atol=1e-3)


def test_checks_draw_the_right_numbers(rng):
    y, yrep = rng.poisson(2, 50), rng.poisson(3, (200, 50))
    axes = be.ppc_intervals(y, yrep, x=np.arange(50.0) * 2, prob_outer=0.8)
    assert_allclose(np.array(axes.collections[0].get_segments())[:, :, 1].T, np.quantile(yrep, [0.1, 0.9], axis=0))
    assert_array_equal(line(axes, "observed").get_xydata(), np.c_[np.arange(50) * 2, y])
    assert_array_equal(
        line(be.ppc_ecdf_overlay(y, yrep), "observed").get_xydata()[1:], np.c_[np.sort(y), np.arange(1, 51) / 50]
    )
    assert line(be.ppc_stat(y, yrep, "prop_zero"), "observed").get_xdata()[0] == np.mean(y == 0)
    axes = be.ppc_rootogram(y, yrep)
    assert_allclose(line(axes, "expected").get_ydata()[:5], np.sqrt(np.bincount(yrep.ravel())[:5] / 200))
    assert_allclose([bar.get_height() for bar in axes.patches[:4]], np.sqrt(np.bincount(y)[:4]))


def test_one_rows_plot_marks_its_intervals_and_outcome(fit):
    axes, row = (
        be.plot_predictive(fit, {"temp_feel": 75, "rides": 6228}),
        be.prediction_table(fit, {"temp_feel": 75}).iloc[0],
    )
    assert_allclose(line(axes, "95% interval").get_xdata(), [row.lower_95, row.upper_95])
    assert line(axes, "observed").get_xdata()[0] == 6228
    with refusal("Choose it with row="):
        be.plot_predictive(fit)


def test_fitted_lines_are_posterior_draws(fit):
    slopes = [np.polyfit(*item.get_data(), 1)[0] for item in be.plot_fitted_lines(fit, n=7).lines[:-1]]
    assert len(slopes) == 7
    assert np.abs(np.subtract.outer(slopes, fit.draws.temp_feel.to_numpy())).min(axis=1).max() < 1e-8


def test_many_groups_get_a_line_each(grouped):
    lines = be.plot_fitted_lines(grouped, group="site", n=4000).lines[:-1]
    x, y = lines[3].get_data()
    assert len(lines) == 16
    assert_allclose(y, np.median(be.posterior_epred(grouped, {"x": x, "site": [3] * len(x)}), axis=0))


def test_the_reference_line_is_the_least_squares_estimate(fit):
    twin = be.least_squares(fit)
    assert (
        line(be.mcmc_dens_overlay(fit, "temp_feel", reference=twin), "least squares").get_xdata()[0]
        == twin.coefficients["temp_feel"]
    )


def test_the_pit_band_holds_simultaneously(rng):
    points, low, high = uniform_ecdf_band(200, 0.9)
    ecdfs = (rng.random((4000, 200, 1)) <= points).mean(axis=1)
    assert ((low <= ecdfs) & (ecdfs <= high)).all(axis=1).mean() == pytest.approx(0.9, abs=0.035)


def test_the_pit_of_counts_is_uniform_and_out_of_sample(rng):
    data = {"g": np.repeat(np.arange(60), 5), "y": rng.poisson(1.5, 300)}
    right = be.stan_glm("y ~ 1", data, "poisson", seed=1)
    assert stats.kstest(pit_values(right)[0], "uniform").pvalue > 0.001
    overfitted = be.stan_glm("y ~ C(g)", data | {"y": rng.normal(size=300)}, seed=1)
    in_sample = pit_values(None, y=overfitted.y, yrep=be.posterior_predict(overfitted, seed=1))[0]
    assert stats.norm.ppf(in_sample).std() < 0.87 < 0.93 < stats.norm.ppf(pit_values(overfitted)[0]).std()
