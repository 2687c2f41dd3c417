import statistics

import numpy as np
import pandas as pd
import pytest
from helpers import refusal
from numpy.testing import assert_allclose

import bayeval as be


def notes(panels):
    return " ".join(text.get_text() for axes in np.ravel(panels) for text in axes.texts)


def heights(axes):
    return np.array([bar.get_height() for bar in axes.patches])


def row_labels(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


COUNT_PLOTS = {
    "bars": be.ppc_bars,
    "hist": lambda y, yrep, **group: be.ppc_hist(y, yrep, nreps=1, **group),
    "outcome": lambda y, yrep, **group: be.plot_outcome(y, **group),
}
PLOTS = COUNT_PLOTS | {"dens": be.ppc_dens_overlay, "ecdf": be.ppc_ecdf_overlay, "rootogram": be.ppc_rootogram}


@pytest.mark.parametrize("name", PLOTS)
def test_a_far_outlier_is_counted_in_a_note_and_does_not_squash_the_rest(rng, name):
    y, yrep = rng.poisson(8, 500), rng.poisson(8, (20, 500))
    assert notes(PLOTS[name](y, yrep)) == ""
    y[7], yrep[3, 3] = 5000, 10**9
    first = np.ravel(PLOTS[name](y, yrep))[0]
    assert "1 observed value (5000)" in notes(first)
    assert first.get_xlim()[1] < 40


@pytest.mark.parametrize("name", COUNT_PLOTS)
def test_zero_has_its_own_bar_however_wide_the_others(rng, name):
    y = rng.integers(0, 400, 600) * (rng.random(600) < 0.7)
    bars = heights(np.ravel(COUNT_PLOTS[name](y, rng.integers(0, 400, (20, 600))))[0])
    assert bars[0] == (y == 0).sum()
    assert bars.sum() == 600


def test_exact_zeros_among_real_values_have_their_own_bar_and_so_do_simulated_zeros(rng):
    assert list(heights(be.plot_outcome(np.r_[0, 0, 0, 1e-4, 7.5], bins=3))) == [3, 1, 0, 1]
    y, yrep = rng.integers(0, 400, 600), rng.integers(0, 400, (20, 600))
    expected = be.ppc_rootogram(y, yrep).lines[0].get_ydata() ** 2
    assert_allclose(expected[:2], [(yrep == 0).sum() / 20, ((yrep > 0) & (yrep <= 7)).sum() / 20])


@pytest.mark.parametrize("name", PLOTS)
def test_a_constant_or_one_row_group_leaves_the_other_panels_as_they_were(rng, name):
    y, yrep = rng.poisson(8, 1101), rng.poisson(8, (20, 1101))
    y[100:], y[-1] = 0, 20
    group = np.repeat(["a", "constant", "single"], [100, 1000, 1])
    alone = np.ravel(PLOTS[name](y[:100], yrep[:, :100]))[0]
    together = np.ravel(PLOTS[name](y, yrep, group=group))[0]
    assert together.get_ylim()[1] == pytest.approx(alone.get_ylim()[1], rel=0.3)


@pytest.mark.parametrize("stat", ["sd", statistics.stdev])
def test_a_statistic_that_one_row_lacks_is_noted_in_that_panel_alone(rng, stat):
    panels = be.ppc_stat(rng.normal(size=21), rng.normal(size=(50, 21)), stat, group=["a"] * 20 + ["b"])
    assert heights(panels[0]).sum() == 50
    assert "undefined for 1 observed row" in notes(panels[1])
    with refusal("one finite number"):
        be.ppc_stat([1.0], rng.normal(size=(50, 1)), "sd")


def test_cbind_is_checked_as_proportions_unless_it_is_counted(data):
    data = data[data.site > 0]
    fit, shares = (
        be.stan_glm("cbind(count, site) ~ x", data, "binomial", seed=1),
        data["count"] / (data["count"] + data.site),
    )
    y, yrep = be.pp_check(fit, lambda y, yrep: (y, yrep))
    assert_allclose(y, shares)
    assert yrep.max() <= 1
    assert be.pp_check(fit).get_xlabel() == "share of successes"
    assert_allclose(be.pp_check(fit, "intervals").lines[-1].get_ydata(), shares)
    assert_allclose(be.plot_observed_predicted(be.cv_kfold(fit, k=2)).lines[0].get_ydata(), shares)
    assert_allclose(be.plot_residuals(fit).lines[1].get_ydata(), shares - be.posterior_epred(fit).mean(axis=0))
    assert heights(be.pp_check(fit, "bars"))[2] == (data["count"] == 2).sum()


def test_pars_prefers_a_name_then_a_term_then_any_start():
    draws = pd.DataFrame(np.eye(5), columns=["g", "g2", "grp[T.b]", "grp[T.c]", "grp_size"])
    for pars, expected in (("g", ["g"]), ("grp", ["grp[T.b]", "grp[T.c]"]), ("grp_", ["grp_size"])):
        assert list(be.posterior_interval(draws, pars=pars).index) == expected
    with refusal("no parameter"):
        be.mcmc_hist(draws, "size")


@pytest.mark.parametrize("plot", [be.mcmc_intervals, be.mcmc_areas])
def test_coefficient_plots_mark_no_effect_and_leave_out_the_intercept(fit, plot):
    axes = plot(fit)
    assert row_labels(axes) == ["temp_feel", "sigma"]
    assert list(axes.lines[-1].get_xdata()) == [0, 0]
    assert axes.get_xlim()[0] < 0
    assert row_labels(plot(fit, "Intercept")) == ["Intercept"]
    assert row_labels(plot(be.stan_glm("rides ~ 1", fit.data, seed=1))) == ["Intercept", "sigma"]
    assert list(plot(be.avg_comparisons(fit, comparison="ratio")).lines[-1].get_xdata()) == [1, 1]
    assert plot(be.avg_predictions(fit)).get_xlim()[0] > 3000


def test_fitted_lines_take_a_factor_and_say_what_is_held(data):
    fit = be.stan_glm("y ~ g * promo + x", data, seed=1)
    axes, median = be.plot_fitted_lines(fit, "g", group="promo", n=3), np.sort(data.x)[80]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["a", "b", "c"]
    assert axes.get_title() == f"Held fixed: x = {median:.4g}"
    assert axes.get_legend().get_title().get_text() == "promo"
    expected = be.posterior_epred(fit, pd.DataFrame({"g": ["a", "b", "c"], "promo": True, "x": median}), draws=3)
    assert_allclose([line.get_ydata() for line in axes.lines[4:7]], expected)
    assert be.plot_fitted_lines(fit).get_title() == "Held fixed: g = b, promo = False"


def test_what_has_no_mean_to_draw_is_counted(data):
    fit = be.stan_glm("log(positive) ~ x", data, "student_t", seed=1)
    assert "50 lines with no finite mean" in notes(be.plot_fitted_lines(fit, scale="original"))
    for plot in (be.plot_residuals, be.plot_observed_predicted):
        assert "160 rows with no finite mean" in notes(plot(fit, scale="original"))
        assert notes(plot(fit)) == ""
