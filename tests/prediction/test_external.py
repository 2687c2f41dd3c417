from dataclasses import replace

import arviz
import cmdstanpy
import numpy as np
import pytest
from helpers import refusal, stan_model
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import bayeval as be
from bayeval.prediction.resolve import resolve

PROGRAM = """
data { int N; vector[N] x, y; }
parameters { real a, b; real<lower=0> sigma; }
model {
  a ~ normal(5000, 1000); b ~ normal(100, 40); sigma ~ exponential(0.0008);
  y ~ normal(a + b * (x - mean(x)), sigma);
}
generated quantities {
  vector[N] mu = a + b * (x - mean(x));
  array[N] real simulated = normal_rng(mu, sigma);
  vector[N] log_lik;
  for (n in 1 : N) log_lik[n] = normal_lpdf(y[n] | mu[n], sigma);
}
"""


def inference_data(**groups):
    return arviz.from_dict(**groups) if arviz.__version__.startswith("0.") else arviz.from_dict(groups)


def test_arviz_reads_our_export_and_agrees(fit):
    idata = be.to_arviz(fit)
    assert_array_equal(np.ravel(idata["posterior"]["sigma"]), fit.draws.sigma)
    theirs = arviz.loo(idata, reff=1)
    assert be.loo(fit).elpd == pytest.approx(
        theirs.elpd_loo if arviz.__version__.startswith("0.") else theirs.elpd, abs=0.01
    )
    assert float(arviz.rhat(idata)["sigma"]) == pytest.approx(be.rhat(fit)["sigma"])


def test_a_model_from_arviz_feeds_summaries_loo_plots_and_the_report(fit, rides):
    model = be.from_arviz(be.to_arviz(fit), data=rides)
    arrays = {"y": fit.y, "yrep": be.posterior_predict(fit, seed=1), "data": rides}
    assert_frame_equal(be.prediction_summary(model, by="year"), be.prediction_summary(**arrays, by="year"))
    assert_frame_equal(be.scores(model), be.scores(**arrays, log_lik=be.log_lik(fit)))
    assert_allclose(be.loo_compare({"ours": fit, "theirs": model}).elpd_diff, 0, atol=1e-8)
    assert len(be.pp_check(model, nreps=5).lines) == 6
    assert len(be.mcmc_trace(model)) == 3
    assert {"group bias", "autocorrelation"} <= {
        finding.check for finding in be.evaluate(model, by="year", order="date").problems
    }
    with refusal("cannot predict new rows"):
        be.prediction_summary(model, rides.head(5))
    with pytest.raises(TypeError, match="wrap its fitting"):
        be.cv_kfold(model)


def test_a_binary_model_from_arviz_is_classified(logistic):
    ours, theirs = (
        be.classification_summary(model).accuracy_rates for model in (logistic, be.from_arviz(be.to_arviz(logistic)))
    )
    assert_allclose(theirs, ours, atol=0.02)


def test_what_an_export_lacks_is_named(rng):
    draws, y = rng.normal(size=(2, 100, 5)), rng.normal(size=5)
    with refusal("sample_posterior_predictive"):
        be.from_arviz(inference_data(observed_data={"y": y}))
    both = inference_data(observed_data={"y": y, "z": y}, posterior_predictive={"y": draws, "z": draws})
    with refusal("several observed variables.*var_name="):
        be.from_arviz(both)
    with refusal("needs the pointwise log-likelihood"):
        be.loo(be.from_arviz(both, "z"))


def test_means_are_never_scored_as_outcomes(rng):
    y, means = rng.normal(size=20), rng.normal(0, 0.2, (2, 300, 20))
    observed, simulated = {"observed_data": {"y": y}}, rng.normal(means)
    for name, posterior in [("mu", {}), ("y_hat", {}), ("y", {"posterior": {"mu": means}})]:
        with refusal("looks like the model's means"):
            be.from_arviz(inference_data(posterior_predictive={name: means}, **posterior, **observed))
    for name in ("y", "y_rep", "y_hat"):
        idata = inference_data(posterior={"mu": means}, posterior_predictive={name: simulated}, **observed)
        assert_frame_equal(be.scores(be.from_arviz(idata)), be.scores(y=y, yrep=simulated))
    densities = {"y": -((y - means) ** 2) / 2}
    model = be.from_arviz(inference_data(posterior_predictive={"mu": means}, log_likelihood=densities, **observed))
    assert be.loo(model).elpd == be.loo(log_lik=densities["y"]).elpd
    with refusal("needs posterior predictive draws"):
        be.scores(model)


def test_chances_of_success_are_scored_as_the_outcomes_that_they_imply(logistic):
    chances = be.posterior_epred(logistic)
    assert_allclose(be.scores(y=logistic.y, yrep=chances).drop("r2"), be.scores(logistic).drop(["log_score", "r2"]))
    simulated = resolve(None, y=logistic.y, yrep=chances).predictions.matrix(lambda block: block.outcomes())
    assert set(np.unique(simulated)) == {0, 1}
    assert_allclose(simulated.mean(axis=0), chances.mean(axis=0), atol=4.5 * np.sqrt(0.25 / 4000))


def test_every_parameter_is_checked_and_divergences_need_none(rng):
    outcome = {"observed_data": {"y": rng.normal(size=8)}, "posterior_predictive": {"y": rng.normal(size=(4, 400, 8))}}
    effects = rng.normal(size=(4, 400, 8))
    effects[0, :, 5] += 3
    model = be.from_arviz(inference_data(posterior={"tau": rng.normal(size=(4, 400)), "theta": effects}, **outcome))
    assert "'theta[5]'" in model.troubles[0]
    assert_array_equal(model.draws["theta[5]"].loc[0], effects[0, :, 5])
    assert model.main_parameters == ["tau"]
    bare = be.from_arviz(inference_data(sample_stats={"diverging": np.eye(4, 400, dtype=bool)}, **outcome))
    assert "4 divergent transitions" in bare.troubles[0]


@pytest.mark.parametrize("marked", [True, False], ids=["by draw", "only counted"])
def test_divergences_go_to_arviz_and_come_back(fit, marked):
    divergent = np.isin(np.arange(4000), [7, 2003]) if marked else None
    posterior = replace(fit.posterior, divergent=divergent, health=replace(fit.posterior.health, divergences=2))
    idata = be.to_arviz(replace(fit, posterior=posterior))
    assert "2 divergent transitions" in be.from_arviz(idata).troubles[0]
    if marked:
        assert_array_equal(np.argwhere(np.asarray(idata["sample_stats"]["diverging"])), [[0, 7], [2, 3]])


@pytest.mark.stan
def test_a_hand_written_stan_program_agrees_with_our_fit(fit, rides, tmp_path):
    assert str(be.install_cmdstan()) == cmdstanpy.cmdstan_path()
    data = {"N": len(rides), "x": rides.temp_feel, "y": rides.rides}
    program = stan_model("own", PROGRAM)
    theirs = program.sample(data, seed=1, show_progress=False, output_dir=tmp_path)
    model = be.from_cmdstanpy(theirs, "rides", yrep="simulated", data=rides)
    assert model.main_parameters == ["a", "b", "sigma"]
    assert model.troubles == []
    assert be.loo(model).elpd == pytest.approx(be.loo(fit).elpd, abs=0.5)
    assert_allclose(be.prediction_summary(model), be.prediction_summary(fit), rtol=0.03)
    generated = program.generate_quantities(data, theirs, seed=2, gq_output_dir=tmp_path)
    again = be.from_cmdstanpy(generated, "rides", yrep="simulated", data=rides)
    assert_frame_equal(again.draws, model.draws)
    assert be.loo(again).elpd == pytest.approx(be.loo(model).elpd, abs=0.01)
    assert_array_equal(again.predictions.yrep, generated.stan_variable("simulated"))
    with refusal("looks like the model's means"):
        be.from_cmdstanpy(generated, rides.rides, yrep="mu")
    with refusal("Did you mean 'simulated'"):
        be.from_cmdstanpy(theirs, rides.rides, yrep="simulate")


def test_data_must_be_in_the_fitted_order_and_brings_the_labels(fit, logistic, rides):
    with refusal("another order"):
        be.from_arviz(be.to_arviz(fit), data=rides[::-1])
    model = be.from_arviz(
        be.to_arviz(logistic), data=rides.assign(weekend=rides.weekend.map({True: "off", False: "work"}))
    )
    assert list(be.classification_summary(model).confusion_matrix.index) == ["work", "off"]
