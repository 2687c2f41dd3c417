"""What the page shows for each kind of outcome."""

import re

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bayeval as be
from bayeval.report import distribution_figures
from bayeval.report.evidence import Request, on_fitted_rows


def text_of(report):
    return re.sub(r'src="[^"]*"', "", report.to_html())


def drawn(drawing):
    axes = Figure().add_subplot()
    drawing.draw(axes)
    return axes


def test_problems_with_one_remedy_share_a_card():
    rng = np.random.default_rng(0)
    x, shift = rng.normal(size=200), rng.choice([-1, 1], 200)
    report = be.evaluate(be.stan_glm("y ~ x", {"x": x, "g": shift, "y": rng.normal(x + shift / 2)}, seed=1), by="g")
    biases, page = [one for one in report.problems if one.check == "group bias"], text_of(report)
    assert len(biases) == 2
    assert all(bias.statement in page for bias in biases)
    assert page.count("Group bias") == page.count("C(g)") == 1


def test_an_ordinal_page_lists_the_effects_on_the_lowest_and_highest_class():
    rng = np.random.default_rng(0)
    x = rng.normal(size=120)
    y = pd.Categorical.from_codes(np.searchsorted([-1, 1], x + rng.logistic(size=120)), ["poor", "fair", "good"], True)
    fit = be.stan_glm("y ~ x", {"x": x, "y": y}, "ordinal", seed=1)
    page = text_of(be.evaluate(be.cv_kfold(fit, k=2)))
    assert re.findall(r"x: per unit \((\w+)\)", page) == ["poor", "good"]
    assert [tick.get_text() for tick in be.plot_observed_predicted(fit).get_yticklabels()] == ["poor", "fair", "good"]


def test_skewed_amounts_are_drawn_on_log_axes_with_their_zeros():
    rng = np.random.default_rng(0)
    y = rng.lognormal(5, 1.5, 200) * (rng.random(200) > 0.3)
    fit = be.stan_glm("y ~ 1", {"y": y}, "hurdle_lognormal", seed=1)
    axes = drawn(distribution_figures.accuracy(on_fitted_rows(fit, Request())))
    assert axes.get_yscale() == "symlog"
    assert axes.get_ylim()[0] <= 0 < y.max() <= axes.get_ylim()[1]


def test_a_model_of_cutpoints_alone_has_a_page():
    fit = be.stan_glm("y ~ 1", {"y": np.arange(30) % 3}, "ordinal", seed=1)
    assert "uniform over the class probabilities" in text_of(be.evaluate(be.cv_kfold(fit, k=2)))
