import warnings

import numpy as np
import pytest
import statsmodels.formula.api as smf
from arviz_stats.base import array_stats
from helpers import FLAT, one_warning, refusal
from numpy.testing import assert_allclose
from scipy import special, stats

import bayeval as be
from bayeval.support.importance import smooth_weights


def exact_leave_one_out(data):
    """Under flat priors each left-out row has a Student-t distribution."""
    ols = smf.ols("y ~ x", data).fit()
    leverage, df = ols.get_influence().hat_matrix_diag, len(data) - 4
    rss = ols.ssr - ols.resid**2 / (1 - leverage)
    return stats.t.logpdf(ols.resid / (1 - leverage), df, scale=np.sqrt(rss / df / (1 - leverage)))


@pytest.fixture
def influential(data):
    data = data.head(30).copy()
    data.loc[4, ["x", "y"]] = 12, 3
    return be.stan_glm("y ~ x", data, prior_aux=None, iter=20_000, seed=1, **FLAT)


def test_a_row_with_high_k_is_refitted_exactly(influential):
    result = be.loo(influential)
    assert list(result.refitted) == [4]
    assert result.pointwise.pareto_k[4] > 0.7
    assert_allclose(result.pointwise.elpd, exact_leave_one_out(influential.data), atol=0.1)


@pytest.mark.parametrize("size", [4, 7, 30])
def test_a_held_out_density_is_right_or_its_row_is_named(data, size):
    data = data.head(30).copy()
    data.loc[4, "y"] += size
    fit, exact = be.stan_glm("y ~ x", data, prior_aux=None, seed=1, **FLAT), exact_leave_one_out(data)
    for method in (be.loo, lambda fit: be.cv_kfold(fit, k=30)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            result = method(fit)
        named = [str(warning.message) for warning in caught]
        assert_allclose(result.pointwise.elpd.drop(4), np.delete(exact, 4), atol=0.3)
        if named:
            assert len(named) == 1
            assert all("1 row of 30 (row 4)" in text for text in (named[0], repr(result)))
            assert "Refitted exactly" not in repr(result)
        else:
            assert result.pointwise.elpd[4] == pytest.approx(exact[4], abs=0.3)


def test_a_density_that_few_draws_carry_is_named(rng):
    y, means = np.array([0.0, 1.0, 12.0]), rng.normal(0, 0.5, (4000, 3))
    arrays = {"y": y, "yrep": rng.normal(means), "log_lik": stats.norm.logpdf(y, means)}
    table = one_warning(r"1 row of 3 \(row 2\) rests on a few draws", lambda: be.scores(**arrays))
    assert table.estimate["log_score"] == pytest.approx(np.log(np.exp(arrays["log_lik"]).mean(axis=0)).mean())


def test_without_refits_the_rows_and_the_way_out_are_given(influential):
    result = one_warning(r"exceeds 0.7 for 1 row of 30 \(row 4.*refit=True", lambda: be.loo(influential, refit=False))
    assert "Warning" in repr(result)


@pytest.mark.stan
def test_stan_refits_only_when_asked(influential):
    on_stan = be.update(influential, engine="stan")
    one_warning("row 4.*refit=True", lambda: be.loo(on_stan))
    assert be.loo(on_stan, refit=True).pointwise.elpd[4] == pytest.approx(
        exact_leave_one_out(on_stan.data)[4], abs=0.15
    )


def test_smoothing_equals_arviz(rng):
    log_lik = -np.abs(
        rng.standard_t([[2], [5], [50]], (3, 2500)) * [[1], [0.3], [0.01]]
    )  # 2500, where it rounds as we do
    (ours, k), (theirs, their_k) = smooth_weights(-log_lik), array_stats.psislw(log_lik, r_eff=1, axis=-1)
    assert_allclose(k, their_k)
    assert_allclose(ours - special.logsumexp(ours, axis=1, keepdims=True), theirs)


def test_degenerate_rows_do_not_spoil_the_others(rng):
    log_lik = rng.normal(-1, 0.1, (1000, 4))
    log_lik[:, 0], log_lik[:, 1], log_lik[0, 2] = -2.0, np.round(log_lik[:, 1]), -np.inf
    table = one_warning("row 2", lambda: be.loo(log_lik=log_lik)).pointwise
    assert_allclose(table.elpd, [-2, -1, -np.inf, -1.005], atol=0.01)
    with refusal("at least 100 draws"):
        be.loo(log_lik=log_lik[:20])


def test_a_log_outcome_is_compared_in_the_datas_units(data):
    data["big"] = 1000 * data.positive
    logged, plain = be.stan_glm("log(big) ~ x", data, seed=1), be.stan_glm("big ~ x", data, seed=1)
    table = be.loo_compare({"plain": plain, "logged": logged})
    assert list(table.index) == ["logged", "plain"]
    assert table.elpd["logged"] == pytest.approx(be.loo(logged).elpd - np.log(data.big).sum())
    assert_allclose(be.loo_compare({"plain": be.loo(plain), "logged": be.loo(logged, scale="original")}), table)
    by_folds = be.loo_compare({"plain": be.cv_kfold(plain), "logged": be.cv_kfold(logged)})
    assert by_folds.elpd["logged"] == pytest.approx(table.elpd["logged"], abs=4)


def test_models_that_cannot_be_compared_are_refused(data):
    def fit(formula, rows=data, family="gaussian"):
        return be.stan_glm(formula, rows, family, seed=1)

    base = fit("count ~ x")
    for one, other, message in [
        (base, fit("count ~ x", data.head(100)), "different rows"),
        (base, fit("y ~ x"), "different outcomes"),
        (base, fit("count ~ x", family="poisson"), "density and the other a probability mass"),
        (base, fit("sqrt(count) ~ x"), "Jacobian .* is infinite"),
        (be.loo(base), be.cv_kfold(base), "not a mix"),
        (be.cv_kfold(base), be.cv_kfold(base, seed=5), "different folds"),
    ]:
        with refusal(message):
            be.loo_compare({"a": one, "b": other})
