"""What each family must get right on awkward outcomes."""

import numpy as np
import pandas as pd
import pytest
from family_outcomes import CLASSES, simulated_frame
from helpers import disagreements, follows, grid_quantiles, refusal
from numpy.testing import assert_allclose
from scipy import special, stats

import bayeval as be
from bayeval.model.families import FAMILIES
from bayeval.prediction.resolve import resolve


def frame(name, size=100, **options):
    return simulated_frame(FAMILIES[name], size, **options)


@pytest.mark.parametrize(
    ("family", "values", "message"),
    [
        ("gamma", [0, 1.5, 2], "is zero in row 0.*hurdle_gamma"),
        ("lognormal", [0, 1, 2], "hurdle_lognormal.*neg_binomial_2"),
        ("gamma", [1, -1, 2], "negative in row 1.*student_t"),
        ("hurdle_gamma", [0, -1, 2], "negative in row 1"),
        ("hurdle_lognormal", [0, 2, 2], "two different values above 0.*binomial"),
        ("beta", [0.2, 1, 0.5], "exactly 0 or 1 in row 1.*cbind"),
        ("beta", [20, 35, 50], "percentages, divide them by 100"),
        ("beta", [0, 1, 1], "yes or no.*binomial"),
        ("zero_inflated_poisson", [0, 1.5, 2], "needs counts"),
        ("ordinal", ["low", "high", "mid"], r"pd.Categorical\(data\['y'\].*ordered=True"),
        ("ordinal", pd.Categorical(["low", "high", "mid"]), "needs the order"),
        ("ordinal", [1, 2.5, 3], "fractional in row 1"),
        ("ordinal", [1, 2, 99], "99 classes.*no answer"),
        ("ordinal", [2, 2, 2], "single class"),
        ("gamma", np.exp([0.0, 1.0, 2.0]), "reproduce the outcome"),
    ],
)
def test_an_outcome_that_a_family_cannot_have_is_refused_with_the_way_out(family, values, message):
    with refusal(message):
        be.stan_glm("y ~ x", pd.DataFrame({"y": values, "x": [0, 1, 2]}), family)


def test_links_and_priors_that_do_not_apply_are_refused():
    with refusal("link, for family='gamma', must be one of 'log'"):
        be.stan_glm("y ~ x", frame("gamma"), "gamma", link="probit")
    with refusal("beta prior is for a probability.*'zero'"):
        be.stan_glm("y ~ x", frame("hurdle_gamma"), "hurdle_gamma", prior_aux=be.beta(2, 8))
    with refusal("flat prior_aux on 'shape'.*be.lognormal"):
        be.stan_glm("y ~ x", frame("gamma"), "gamma", prior_aux=None)
    with refusal("cannot determine 'Intercept', 'none'"):
        be.stan_glm("y ~ none", frame("hurdle_gamma").eval("none = 1 * (y == 0)"), "hurdle_gamma", prior=None)


@pytest.mark.parametrize("name", ["student_t", "gamma", "lognormal", "hurdle_gamma", "hurdle_lognormal"])
@pytest.mark.parametrize("factor", [1e6, 1e-6])
def test_other_units_give_the_same_fit(name, factor):
    data = frame(name, 25)
    fits = {unit: be.stan_glm("y ~ x", data.assign(y=data.y * unit), name, seed=1) for unit in (1, factor)}
    assert not disagreements(*(pd.DataFrame(be.posterior_epred(fit, data[:3]) / unit) for unit, fit in fits.items()))


@pytest.mark.parametrize("name", ["gamma", "lognormal", "beta"])
@pytest.mark.parametrize("spread", [1e-2, 1e-4])
def test_a_precise_outcome_gets_intervals_as_narrow_as_itself(name, spread, rng):
    y = 0.4 * (1 + spread * rng.normal(size=150))
    table = be.prediction_table(be.stan_glm("y ~ 1", {"y": y}, name, seed=1))
    assert table["sd"].mean() == pytest.approx(y.std(), rel=0.06)


def test_a_lognormal_is_the_gaussian_of_the_log():
    data = frame("lognormal")
    data.loc[0, "y"] = 1e4  # so far out that its held-out density needs the ratio of evidences
    fits = be.stan_glm("y ~ x", data[1:], "lognormal", seed=1), be.stan_glm("log(y) ~ x", data[1:], seed=1)
    assert_allclose(*(fit.draws for fit in fits))
    with refusal("needs a Gaussian fit.*is lognormal"):
        be.least_squares(fits[0])
    assert_allclose(*(be.scores(fit, data[:3], scale="original").loc["log_score", "estimate"] for fit in fits))


@pytest.mark.parametrize("name", ["gamma", "hurdle_lognormal"])
def test_a_far_held_out_row_has_the_density_that_quadrature_gives(name, rng):
    y, far = 50 * rng.gamma(20, size=30), 4000.0
    fit = be.stan_glm("y ~ 1", {"y": y}, name, seed=1)
    centre, scale = be.prior_summary(fit).loc["Intercept", ["location", "adjusted_scale"]]
    eta, logs = np.meshgrid(centre + np.linspace(-1, 1, 200), np.linspace(-4, 5, 300))
    if name == "gamma":
        row, log_prior = stats.gamma(np.exp(logs), scale=np.exp(eta - logs)), stats.norm(2, 3).logpdf(logs)
    else:
        row, log_prior = stats.lognorm(np.exp(logs), scale=np.exp(eta)), logs - np.exp(logs) / np.log(y).std(ddof=1)
    joint = log_prior + stats.norm(centre, scale).logpdf(eta) + sum(map(row.logpdf, y))
    exact = special.logsumexp(joint + row.logpdf(far)) - special.logsumexp(joint) + np.log(31 / 32) * (name != "gamma")
    assert be.scores(fit, {"y": [far]}).loc["log_score", "estimate"] == pytest.approx(exact, abs=0.2)


@pytest.mark.parametrize(
    ("name", "simpler"),
    [
        ("hurdle_gamma", "gamma"),
        ("hurdle_lognormal", "lognormal"),
        ("zero_inflated_poisson", "poisson"),
        ("zero_inflated_neg_binomial_2", "neg_binomial_2"),
        ("student_t", "gaussian"),
    ],
)
def test_a_family_with_nothing_to_add_predicts_as_the_simpler_one(name, simpler):
    data = frame(simpler, 300)
    data["y"] += 3 * FAMILIES[name].discrete  # no zeros at all
    one, other = (be.prediction_table(be.stan_glm("y ~ x", data, family, seed=1)) for family in (name, simpler))
    for column in ("mean", "sd"):
        assert_allclose(one[column].mean(), other[column].mean(), rtol=0.04)


def test_a_hurdles_zeros_have_their_exact_posterior_and_are_not_compared_with_a_density():
    data = frame("hurdle_gamma", 40)
    fit = be.stan_glm("y ~ x", data, "hurdle_gamma", prior_aux={"zero": be.beta(2, 8)}, seed=1)
    zeros = (data.y == 0).sum()
    assert follows(fit.draws["zero"], stats.beta(2 + zeros, 8 + 40 - zeros).ppf)
    assert be.prior_summary(fit).loc["zero", "distribution"] == "beta(a=2, b=8)"
    folds = [be.cv_kfold(model, k=2, seed=1) for model in (fit, be.update(fit, family="student_t"))]
    with refusal("at zero, one gives a density.*crps"):
        be.loo_compare(folds)


def test_a_hurdles_zeros_have_uniform_pit_values():
    pit = be.cv_kfold(be.stan_glm("y ~ x", frame("hurdle_gamma", 400), "hurdle_gamma", seed=1), k=2).pointwise["pit"]
    assert stats.kstest(pit, "uniform").pvalue > 0.01


class TestStudentT:
    def test_moments_that_do_not_exist_are_not_finite(self, rng):
        y = rng.standard_cauchy(200).clip(-300, 300)
        table = be.prediction_table(be.stan_glm("y ~ 1", {"y": y}, "student_t", seed=1))
        assert np.isinf(table["sd"]).all()
        assert np.isfinite(table[["mean", "median", "upper_95"]]).all(axis=None)
        logged = be.stan_glm("log(y) ~ 1", {"y": np.exp(y / 20)}, "student_t", seed=1)
        table = be.prediction_table(logged, scale="original")
        assert not np.isfinite(table[["mean", "sd"]]).any(axis=None)
        assert np.isfinite(table[["median", "upper_95"]]).all(axis=None)

    @staticmethod
    def clusters(rng, above, below):
        """The slope rests on two clusters that contradict each other."""
        x = np.r_[np.zeros(60), np.ones(above + below)]
        return pd.DataFrame({"x": x, "y": rng.normal(np.r_[np.zeros(60), [25] * above, [-25] * below])})

    @pytest.mark.parametrize(("above", "below"), [(4, 4), (4, 5), (8, 3)])
    def test_two_clusters_of_outliers_get_their_weights(self, above, below, rng):
        data = self.clusters(rng, above, below)
        fit = be.stan_glm("y ~ 0 + x", data, "student_t", seed=1)
        slopes, sigmas, nus = np.arange(-30, 30, 0.1), np.geomspace(0.3, 20, 60), 1 + np.geomspace(1e-3, 100, 40)
        slope, sigma, nu = np.meshgrid(slopes, sigmas, nus, indexing="ij", sparse=True)
        scales = be.prior_summary(fit)["adjusted_scale"]
        density = -((slope / scales["x"]) ** 2) / 2 - sigma / scales["sigma"] + np.log(sigma * nu * (nu - 1)) - nu / 10
        density = density + sum(stats.t.logpdf(y, nu, 0, sigma) for y in data.y[data.x == 0])
        density += sum(stats.t.logpdf(y, nu, slope, sigma) for y in data.y[data.x == 1])
        assert follows(fit.draws["x"], grid_quantiles(slopes, special.logsumexp(density, axis=(1, 2))))

    def test_outliers_that_mask_themselves_do_not_hold_the_fit(self, rng):
        x = np.r_[rng.normal(size=85), rng.normal(12, 0.3, 15)]
        y = np.r_[rng.normal(2 * x[:85], 0.1), rng.normal(-6, 0.3, 15)]
        assert be.coef(be.stan_glm("y ~ x", {"x": x, "y": y}, "student_t", seed=1))["x"] == pytest.approx(2, abs=0.05)

    @pytest.mark.parametrize(("slope", "message"), [(0, "have one value"), (2, "are reproduced exactly")])
    def test_a_majority_of_rows_without_noise_is_refused(self, slope, message, rng):
        x = rng.normal(size=100)
        with refusal(f"70 of the 100 rows of 'y' {message}"):
            be.stan_glm("y ~ x", {"x": x, "y": slope * x + np.r_[np.zeros(70), rng.normal(size=30)]}, "student_t")

    def test_modes_that_cannot_be_weighed_are_refused(self, rng):
        data = self.clusters(rng, 4, 4).assign(g=np.arange(68) % 4)
        with pytest.raises(be.EngineError, match="different rows for the outliers"):
            be.stan_glmer("y ~ x + (1 | g)", data, "student_t", engine="numpy", seed=1)


class TestSubmodels:
    def test_a_probabilitys_submodel_is_a_logistic_regression(self):
        data = frame("hurdle_gamma", 500, spread_slope=0.8)
        fit = be.stan_glm("y ~ x", data, "hurdle_gamma", submodels={"zero": "~ w"}, seed=1)
        scale = be.prior_summary(fit).loc["zero_w", "adjusted_scale"]
        assert scale == pytest.approx(1 / data.w.std())
        priors = {"prior": be.normal(0, scale), "prior_intercept": be.normal(0, 1.6)}  # as the logistic near its peak
        twin = be.stan_glm("I(y == 0) ~ w", data, "binomial", seed=2, **priors)
        assert not disagreements(twin.draws.add_prefix("zero_"), fit.draws)

    def test_its_column_is_one_of_the_models(self):
        data = frame("student_t")
        data.loc[3, "w"] = np.nan
        with pytest.warns(be.BayevalWarning, match="'w'"):
            fit = be.stan_glm("y ~ x", data, "student_t", submodels={"sigma": "~ w", "nu": "~ w"}, seed=1)
        assert fit.nobs == 99
        assert all(text in str(fit) for text in ("log(sigma)", "log(nu - 1)", "nu ~ gamma(shape=2, rate=0.1)"))
        assert not resolve(fit, fit.data.assign(w=0.0)).in_sample

    def test_the_centred_intercept_has_the_scalars_prior(self):
        data = frame("hurdle_gamma")
        submodels = {"zero": "~ w", "shape": "~ w"}
        draws = be.stan_glm("y ~ x", data, "hurdle_gamma", submodels=submodels, prior_PD=True, seed=1).draws
        assert follows(draws["zero_Intercept"] + data.w.mean() * draws["zero_w"], stats.logistic.ppf)
        assert follows(draws["shape_Intercept"] + data.w.mean() * draws["shape_w"], stats.norm(2, 3).ppf)


@pytest.fixture(scope="module")
def ordinal():
    return be.stan_glm("y ~ x + C(site)", frame("ordinal", 200), "ordinal", seed=1)


class TestOrdinal:
    def test_it_has_cutpoints_and_no_intercept_however_the_formula_is_written(self, ordinal):
        assert list(ordinal.draws)[0::6] == ["x", "cut[low|mid]"]
        assert_allclose(be.update(ordinal, "y ~ 0 + x + C(site)").draws, ordinal.draws)
        text = ordinal.data.astype({"y": str})
        declared = be.stan_glm(f"factor(y, levels=c{CLASSES}) ~ x + C(site)", text, "ordinal", seed=1)
        assert_allclose(declared.draws, ordinal.draws)
        assert_allclose(be.log_lik(ordinal, text), be.log_lik(ordinal))
        with refusal("'best' for 'y' in row.*none of the model's classes"):
            be.log_lik(ordinal, text.assign(y="best"))

    @pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
    def test_without_predictors_the_posterior_is_dirichlet(self, link):
        y = [-1] * 3 + [1] * 8 + [2]  # whole numbers, with an empty class
        fit = be.stan_glm("y ~ 1", {"y": y}, "ordinal", link=link, seed=1)
        assert list(fit.draws) == ["cut[-1|0]", "cut[0|1]", "cut[1|2]"]
        assert set(np.unique(be.posterior_predict(fit))) == {-1, 0, 1, 2}
        for chances, count in zip(be.posterior_epred(fit)[:, 0].T, (3, 0, 8, 1), strict=True):
            assert follows(chances, stats.beta(1 + count, 15 - count).ppf)

    def test_the_prior_is_uniform_at_the_predictors_means(self):
        data = frame("ordinal").eval("x = x + 50")
        prior = be.stan_glm("y ~ x", data, "ordinal", prior_PD=True, seed=1)
        for chances in be.posterior_epred(prior, {"x": [data.x.mean()]})[:, 0].T:
            assert follows(chances, stats.beta(1, 3).ppf)

    @pytest.mark.parametrize("link", ["logit", "probit"])
    def test_two_classes_are_the_binomial(self, link):
        data = frame("binomial", 400)
        two, binary = (be.stan_glm("y ~ x", data, name, link=link, seed=1) for name in ("ordinal", "binomial"))
        assert not disagreements(binary.draws, two.draws.assign(Intercept=-two.draws["cut[0|1]"]))

    def test_classes_that_a_predictor_parts_perfectly_need_no_slow_sampler(self, rng):
        x = rng.normal(size=300)
        fit = be.stan_glm("y ~ x", {"x": x, "y": np.digitize(x, [-1, 0, 1])}, "ordinal", seed=1)
        assert fit.posterior.health.trajectories == 0
        assert (fit.draws["cut[2|3]"] / fit.draws["x"]).median() == pytest.approx(1, abs=0.1)

    def test_every_fold_has_the_same_classes(self):
        data = frame("ordinal", 60).assign(y=[5, *[1, 2, 3] * 19, 1, 2], t=np.arange(60)[::-1])
        fit = be.stan_glm("y ~ x", data, "ordinal", seed=1)
        for result in (be.cv_kfold(fit, k=3, seed=1), be.cv_rolling(fit, order="t", initial=40, horizon=10)):
            chances = result.pointwise[[f"prob[{label}]" for label in range(1, 6)]]
            assert_allclose(chances.sum(axis=1), 1)
            assert be.classification_summary(result).confusion_matrix.shape == (5, 5)

    def test_its_exact_summaries_are_those_of_its_simulations(self, ordinal):
        simulated = {"y": ordinal.y, "yrep": be.posterior_predict(ordinal, seed=1)}
        exact, rough = be.prediction_table(ordinal), be.prediction_table(**simulated)
        assert (exact[rough.columns] - rough).abs().mean().max() < 0.05
        assert_allclose(be.scores(ordinal).loc["crps"], be.scores(**simulated).loc["crps"], rtol=0.02)

    def test_it_is_classified_by_the_likeliest_class(self, ordinal):
        likeliest = be.posterior_epred(ordinal).mean(axis=0).argmax(axis=1)
        summary = be.classification_summary(ordinal)
        assert list(summary.confusion_matrix) == list(CLASSES)
        assert_allclose(summary.confusion_matrix.sum(), np.bincount(likeliest, minlength=4))
        assert summary.accuracy_rates["overall_accuracy"].item() == np.mean(likeliest == ordinal.y)
        with refusal("cutoff= is for a binary outcome"):
            be.classification_summary(ordinal, cutoff=0.3)

    def test_effects_have_a_row_a_class(self, ordinal):
        data, effects = ordinal.data, be.avg_comparisons(ordinal, "x", by="site")
        change = be.posterior_epred(ordinal, data.assign(x=data.x + 1)) - be.posterior_epred(ordinal)
        assert effects.table.index[4 * 2 + 1] == ("x", "+1", 2, "mid")
        assert_allclose(effects.draws.iloc[:, 4 * 2 + 1], change[:, data.site == 2, 1].mean(axis=1), atol=1e-12)

    def test_its_plots_name_the_classes(self, ordinal):
        for axes in (be.pp_check(ordinal), be.plot_outcome(ordinal), be.plot_predictive(ordinal, row=0)):
            assert [label.get_text() for label in axes.get_xticklabels()] == list(CLASSES)


def test_skewed_amounts_are_checked_on_a_log_axis_with_their_zeros_apart():
    data = frame("hurdle_lognormal")
    fit = be.stan_glm("y ~ x", data, "hurdle_lognormal", seed=1)
    axes = be.pp_check(fit)
    assert axes.get_xscale() == "log"
    assert axes.child_axes[0].collections[-1].get_segments()[0][0, 1] == pytest.approx(100 * (data.y == 0).mean())
    assert be.pp_check(fit, log=False).get_xscale() == "linear"
    with refusal("log=True needs amounts"):
        be.pp_check(be.update(fit, family="gaussian"), log=True)


def test_a_tower_of_zeros_does_not_squash_the_other_counts():
    data = frame("poisson").assign(y=[0] * 85 + [1, 2, 3, 4, 5] * 3)
    assert "square-root" in be.pp_check(be.stan_glm("y ~ x", data, "zero_inflated_poisson", seed=1)).get_ylabel()
