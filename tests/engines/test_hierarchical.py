import numpy as np
import pandas as pd
import pytest
from helpers import ENGINES, disagreements, follows, grid_quantiles, r_data, refusal, stan_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import bayeval as be
from bayeval.prediction import blocks


def marginal_log_density(data, sigma, parts):
    """Of y with the intercept and all group effects integrated out, as one dense multivariate normal."""
    covariance = (
        sigma**2 * np.eye(len(data)) + 4 + sum(sd**2 * np.equal.outer(*[np.asarray(key)] * 2) for key, sd in parts)
    )
    root = np.linalg.cholesky(covariance)
    return -np.log(np.diag(root)).sum() - np.sum(np.linalg.solve(root, data.y) ** 2) / 2


@pytest.mark.parametrize(("terms", "second"), [("(1 | a) + (1 | b)", "b"), ("(1 | a/b)", "a:b")])
@pytest.mark.parametrize("engine", ENGINES)
def test_crossed_and_nested_sds_match_quadrature(rng, engine, terms, second):
    data = pd.DataFrame({"a": rng.integers(4, size=30), "b": rng.integers(3, size=30)})
    data["y"] = rng.normal(rng.normal(size=4)[data.a] + rng.normal(size=3)[data.b])
    priors = {
        "prior_intercept": be.normal(0, 2),
        "prior_aux": be.normal(1, 1e-4),
        "prior_covariance": be.decov(shape=2, scale=0.5),
    }
    fit = be.stan_glmer(f"y ~ {terms}", data, iter=8000, seed=1, engine=engine, **priors)
    grid, key = np.geomspace(0.002, 8, 150), data.b + (10 * data.a if ":" in second else 0)
    joint = np.array(
        [[marginal_log_density(data, 1.0, [(data.a, one), (key, other)]) for other in grid] for one in grid]
    )
    for prior, matches in ((stats.gamma(2, scale=0.5), True), (stats.expon(), False)):
        weight = prior.logpdf(grid) + np.log(grid)  # the grid is even in log(sd), to resolve the lower tail
        posterior = joint + weight + weight[:, None]
        assert (
            follows(fit.draws["sd(Intercept|a)"], grid_quantiles(grid, special.logsumexp(posterior, axis=1))) == matches
        )
        assert (
            follows(fit.draws[f"sd(Intercept|{second})"], grid_quantiles(grid, special.logsumexp(posterior, axis=0)))
            == matches
        )


@pytest.mark.parametrize("engine", ENGINES)
def test_decov_is_the_documented_prior(data, engine):
    prior = be.decov(regularization=2, concentration=3, shape=4, scale=0.5)
    draws = be.stan_glmer(
        "y ~ (x + z | g)", data, prior_covariance=prior, prior_PD=True, iter=8000, seed=1, engine=engine
    ).draws
    variances = draws.filter(like="sd(") ** 2
    assert follows(np.sqrt(variances.mean(axis=1)) / draws.sigma, stats.gamma(4, scale=0.5).ppf)
    assert follows(variances["sd(z|g)"] / variances.sum(axis=1), stats.beta(3, 6).ppf)
    for name in ("cor(Intercept,x|g)", "cor(Intercept,z|g)", "cor(x,z|g)"):
        assert follows(draws[name], stats.beta(2.5, 2.5, -1, 2).ppf)
    one, other, correlation = (
        draws["b[x|g:b]"] / draws["sd(x|g)"],
        draws["b[z|g:b]"] / draws["sd(z|g)"],
        draws["cor(x,z|g)"],
    )
    assert follows((other - correlation * one) / np.sqrt(1 - correlation**2), stats.norm.ppf)


TEXTBOOK = """
data { int N, J, family; array[N] int g, h, k; vector[N] x, y; }
parameters {
  real a, slope; real<lower=0> aux, tau, tau_h; simplex[2] share; real<lower=-1, upper=1> rho;
  matrix[J, 2] u; vector[3] v;
}
transformed parameters {
  real d = family == 0 || family == 3 ? aux : 1;
  vector[2] sds = sqrt(2 * share) * tau * d;
  vector[J] b0 = sds[1] * u[:, 1], b1 = sds[2] * (rho * u[:, 1] + sqrt(1 - rho^2) * u[:, 2]);
  real sd_h = tau_h * d;
}
model {
  vector[N] eta = a + slope * (x - mean(x)) + b0[g] + b1[g] .* x + sd_h * v[h];
  [a, slope] ~ normal(0, 1); aux ~ normal(1, 0.3); [tau, tau_h] ~ exponential(1);
  to_vector(u) ~ std_normal(); v ~ std_normal();
  if (family == 0) y ~ normal(eta, aux);
  if (family == 1) k ~ bernoulli_logit(eta);
  if (family == 2) k ~ poisson_log(eta);
  if (family == 3) k ~ neg_binomial_2_log(eta, aux);
}
"""


@pytest.fixture(scope="module")
def textbook():
    return stan_model("textbook", TEXTBOOK)


@pytest.mark.stan
@pytest.mark.parametrize(
    ("code", "family", "y"),
    [(0, "gaussian", "y"), (1, "binomial", "hit"), (2, "poisson", "count"), (3, "neg_binomial_2", "count")],
)
def test_slopes_and_crossed_groups_match_a_plain_stan_program(data, textbook, code, family, y):
    data = data.head(60)
    priors = {"prior": be.normal(0, 1), "prior_intercept": be.normal(0, 1)} | (
        {"prior_aux": be.normal(1, 0.3)} if code in (0, 3) else {}
    )
    fit = be.stan_glmer(f"{y} ~ x + (x | site) + (1 | g)", data, family, iter=4000, seed=1, **priors)
    given = {
        "N": 60,
        "J": 6,
        "family": code,
        "g": data.site + 1,
        "h": pd.factorize(data.g)[0] + 1,
        "x": data.x,
        "y": data.y,
    }
    plain = textbook.sample(
        given | {"k": data[y].astype(int)}, iter_sampling=2000, adapt_delta=0.99, seed=1, show_progress=False
    )
    names = {"slope": "x", "sds[1]": "sd(Intercept|site)", "sds[2]": "sd(x|site)", "rho": "cor(Intercept,x|site)"}
    names |= {"sd_h": "sd(Intercept|g)", "b0[2]": "b[Intercept|site:1]", "b1[6]": "b[x|site:5]"}
    expected = plain.draws_pd()[list(names)].rename(columns=names)
    assert fit.engine == "numpy"
    assert disagreements(expected, fit) == []
    assert disagreements(expected, be.update(fit, engine="stan")) == []


@pytest.mark.parametrize(
    ("terms", "spreads"),
    [
        ("(x || site)", ["sd(Intercept|site)", "sd(x|site)"]),
        ("(0 + x | site)", ["sd(x|site)"]),
        ("(x - 1 | site)", ["sd(x|site)"]),
        ("(promo | site)", ["sd(Intercept|site)", "sd(promo[T.True]|site)", "cor(Intercept,promo[T.True]|site)"]),
    ],
)
def test_group_terms_name_their_parameters(data, terms, spreads):
    assert list(be.tidy(be.stan_glmer(f"grouped ~ x + {terms}", data, seed=1)).index) == [
        "Intercept",
        "x",
        "sigma",
        *spreads,
    ]


def test_a_model_with_group_effects_alone_fits(data):
    fit = be.stan_glmer("grouped ~ 0 + (1 | site)", data, seed=1)
    assert_allclose(be.tidy(fit, effects="ran_vals").estimate, data.groupby("site").grouped.mean(), atol=0.2)


def test_sleepstudy_is_close_to_lme4():
    table = be.tidy(be.stan_glmer("Reaction ~ Days + (Days | Subject)", r_data("lme4", "sleepstudy"), seed=1))
    assert (abs(table.estimate - [251.4, 10.47, 25.59, 24.74, 5.92, 0.07]) < table.std_error).all()


def test_extreme_units_change_nothing(data, grouped):
    moved = be.update(grouped, data=data.assign(grouped=1e9 + data.grouped), seed=2)
    assert disagreements(grouped, moved.draws.assign(Intercept=moved.draws.Intercept - 1e9)) == []


def test_known_and_typical_groups(grouped):
    draws, row = grouped.draws, {"x": [2.0], "site": [7.0]}
    typical = draws.Intercept + 2 * draws.x
    assert_allclose(
        be.posterior_epred(grouped, row)[:, 0], typical + draws["b[Intercept|site:7]"] + 2 * draws["b[x|site:7]"]
    )
    assert_allclose(be.posterior_epred(grouped, {"x": [2.0]}, re_form=False)[:, 0], typical)


@pytest.mark.parametrize("streams", [1, 4])
def test_each_unseen_group_has_its_own_effect_wherever_blocks_are_cut(grouped, monkeypatch, streams):
    monkeypatch.setattr(blocks, "STREAMS_PER_BLOCK", streams)
    new = pd.DataFrame({"x": 2.0, "site": np.tile(np.arange(100, 120), 10)})
    effects = be.posterior_epred(grouped, new, seed=1, allow_new_levels=True) - be.posterior_epred(
        grouped, new, re_form=False
    )
    assert_allclose(effects, np.tile(effects[:, :20], 10), atol=1e-12)
    draws = grouped.draws
    first, second = draws["sd(Intercept|site)"], 2 * draws["sd(x|site)"]
    standard = (
        effects[:, :20]
        / np.sqrt(first**2 + second**2 + 2 * first * second * draws["cor(Intercept,x|site)"]).to_numpy()[:, None]
    )
    assert follows(standard.ravel(), stats.norm.ppf)
    assert np.abs(np.corrcoef(standard.T) - np.eye(20)).max() < 4.5 / np.sqrt(4000)


def test_re_form_new_ignores_what_is_known_of_a_group(grouped, data):
    as_new = be.posterior_epred(grouped, re_form="new", seed=1)
    assert_array_equal(as_new, be.posterior_epred(grouped, re_form="new", seed=1))
    assert_allclose(as_new.mean(axis=0), be.posterior_epred(grouped, re_form=False).mean(axis=0), atol=0.15)
    assert be.prediction_summary(grouped, data, re_form="new").mae[0] > 1.5 * be.prediction_summary(grouped).mae[0]


def test_holding_out_whole_groups_answers_the_harder_question(data):
    fit = be.stan_glmer("grouped ~ x + (1 | site)", data, seed=1)
    rows, groups = be.cv_kfold(fit, k=4), be.cv_kfold(fit, k=4, group="site")
    assert "new row" in repr(rows)
    assert "new site" in repr(groups)
    assert (groups.pointwise.groupby(data.site).fold.nunique() == 1).all()
    assert groups.elpd < rows.elpd - 50
    assert groups.se == pytest.approx(4 * groups.pointwise.groupby(data.site).elpd.sum().std())

    held = groups.pointwise.fold == 1
    by_hand = be.prediction_table(be.update(fit, data=data[~held]), data[held], allow_new_levels=True)
    assert_allclose(groups.pointwise[held][["mean", "sd"]], by_hand[["mean", "sd"]], atol=0.2)


def test_mistakes_with_groups_are_named(data):
    with refusal("stan_glmer"):
        be.stan_glm("y ~ (1 | g)", data)
    with refusal("no group term"):
        be.stan_glmer("y ~ x", data)
    with refusal("'Intercept' varies by 'g' in 2 terms"):
        be.stan_glmer("y ~ (1 | g) + (x | g)", data)
    with refusal("constant within groups"):
        be.stan_glmer("y ~ x + (1 | site)", data.assign(y=np.sin(data.site)))
    with refusal("only in case"):
        be.posterior_predict(be.stan_glmer("y ~ (1 | g)", data, prior_PD=True), {"g": ["A"]})
