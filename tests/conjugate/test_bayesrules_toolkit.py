import numpy as np
import pytest
from helpers import r_data, refusal
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics, model_selection
from sklearn.naive_bayes import GaussianNB

import bayeval as be

PAIRS = {
    "beta_binomial": (
        (45, 55, 30, 50),
        np.linspace(0, 1, 20001),
        stats.beta(45, 55),
        lambda p: stats.binom.pmf(30, 50, p),
    ),
    "gamma_poisson": (
        (10, 2, 11, 4),
        np.linspace(0, 30, 20001),
        stats.gamma(10, scale=0.5),
        lambda rate: stats.poisson.pmf(11, 4 * rate),
    ),
    "normal_normal": (
        (6.5, 0.4, 0.5, 5.735, 25),
        np.linspace(3, 10, 20001),
        stats.norm(6.5, 0.4),
        lambda mu: stats.norm.pdf(5.735, mu, 0.1),
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_tables_and_curves_match_bayes_rule_on_a_grid(name):
    arguments, grid, prior, likelihood = PAIRS[name]
    table, axes = getattr(be, f"summarize_{name}")(*arguments), getattr(be, f"plot_{name}")(*arguments)
    curves = {
        "prior": prior.pdf(grid),
        "(scaled) likelihood": likelihood(grid),
        "posterior": prior.pdf(grid) * likelihood(grid),
    }
    assert list(table.index) == ["prior", "posterior"]
    assert [line.get_label() for line in axes.lines] == list(curves)
    for line, (part, curve) in zip(axes.lines, curves.items(), strict=True):
        assert_allclose(
            line.get_ydata(), np.interp(line.get_xdata(), grid, curve / np.trapezoid(curve, grid)), atol=1e-3
        )
        if part in table.index:
            mean, variance = np.average(grid, weights=curve), np.cov(grid, aweights=curve, ddof=0)
            assert_allclose(
                table.loc[part, ["mean", "mode", "var", "sd"]],
                [mean, grid[curve.argmax()], variance, variance**0.5],
                rtol=1e-3,
            )


@pytest.mark.parametrize(
    ("alpha", "beta", "mode"),
    [(1, 1, np.nan), (0.5, 0.7, np.nan), (1, 3, 0), (0.5, 1, 0), (2, 1, 1), (1, 0.5, 1), (3, 2, 2 / 3)],
)
def test_beta_modes_at_the_edges(alpha, beta, mode):
    assert_allclose(be.summarize_beta(alpha, beta).loc["prior", ["alpha", "beta", "mode"]], [alpha, beta, mode])
    assert np.isfinite(be.plot_beta(alpha, beta, mean=True, mode=True).get_ylim()).all()


def test_gamma_mode_at_the_edge():
    assert be.summarize_gamma(0.5, 2).loc["prior", ["shape", "rate", "mode", "mean"]].tolist() == [0.5, 2, 0, 0.25]


def test_single_curves_and_likelihoods_have_their_true_heights():
    for axes, function in [
        (be.plot_gamma(3, 2), stats.gamma(3, scale=0.5).pdf),
        (be.plot_normal(1, 2), stats.norm(1, 2).pdf),
        (be.plot_beta_ci(18, 92), stats.beta(18, 92).pdf),
        (be.plot_binomial_likelihood(3, 10, mle=True), lambda p: stats.binom.pmf(3, 10, p)),
        (be.plot_poisson_likelihood([6, 2, 2], 10), lambda rate: stats.poisson.pmf([[6], [2], [2]], rate).prod(axis=0)),
        (be.plot_normal_likelihood([1, 3], sigma=2), lambda mu: stats.norm.pdf([[1], [3]], mu, 2).prod(axis=0)),
    ]:
        assert_allclose(axes.lines[0].get_ydata(), function(axes.lines[0].get_xdata()), atol=1e-12)


def test_the_interval_is_shaded():
    across = be.plot_beta_ci(18, 92, 0.8).collections[0].get_paths()[0].vertices[:, 0]
    assert_allclose([across.min(), across.max()], stats.beta(18, 92).interval(0.8))


def test_sample_mode(rng):
    assert be.sample_mode(rng.gamma(5, 1, 100_000)) == pytest.approx(4, abs=0.2)
    assert be.sample_mode([2.5, 2.5]) == 2.5


def test_impossible_data_is_refused():
    with refusal("y=5 cannot be above n=3"):
        be.summarize_beta_binomial(1, 1, 5, 3)
    with refusal("n is missing"):
        be.plot_gamma_poisson(1, 1, sum_y=3)
    with refusal("alpha must be above 0"):
        be.plot_beta(0, 1)


def test_classifier_summaries_match_scikit_learn():
    penguins = r_data("palmerpenguins", "penguins").dropna()
    x, y = penguins[["bill_length_mm", "flipper_length_mm"]], penguins.species
    model = GaussianNB().fit(x, y)
    means = model.theta_.copy()
    summary = be.naive_classification_summary(model, penguins, "species")
    assert_array_equal(summary.confusion_matrix, metrics.confusion_matrix(y, model.predict(x)))
    assert summary.overall_accuracy == model.score(x, y)

    folds = np.arange(len(y)) % 5
    cv, split = (
        be.naive_classification_summary_cv(model, penguins, "species", folds=folds),
        model_selection.PredefinedSplit(folds),
    )
    assert list(cv.folds) == ["fold", "Adelie", "Chinstrap", "Gentoo", "overall_accuracy"]
    assert_allclose(cv.folds.overall_accuracy, model_selection.cross_val_score(model, x, y, cv=split))
    assert_array_equal(cv.cv, metrics.confusion_matrix(y, model_selection.cross_val_predict(model, x, y, cv=split)))
    assert len(be.naive_classification_summary_cv(model, penguins, "species").folds) == 10
    assert_array_equal(model.theta_, means)
