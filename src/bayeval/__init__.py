"""Fit Bayesian regressions and find out whether to trust them: how fair, how wrong, how accurate."""

from typing import TYPE_CHECKING

from bayeval import datasets
from bayeval.conjugate.curves import (
    plot_beta,
    plot_beta_binomial,
    plot_beta_ci,
    plot_binomial_likelihood,
    plot_gamma,
    plot_gamma_poisson,
    plot_normal,
    plot_normal_likelihood,
    plot_normal_normal,
    plot_poisson_likelihood,
)
from bayeval.conjugate.summaries import (
    sample_mode,
    summarize_beta,
    summarize_beta_binomial,
    summarize_gamma,
    summarize_gamma_poisson,
    summarize_normal_normal,
)
from bayeval.effects.averages import avg_comparisons, avg_predictions, avg_slopes
from bayeval.effects.explained_variance import bayes_R2, loo_predict, loo_R2
from bayeval.effects.point_estimates import coef, fitted, predict, residuals, se, sigma
from bayeval.effects.result import Effects
from bayeval.effects.sensitivity import prior_sensitivity
from bayeval.engines.stan.toolchain import install_cmdstan
from bayeval.evaluation.classifiers import naive_classification_summary, naive_classification_summary_cv
from bayeval.evaluation.comparison import loo_compare
from bayeval.evaluation.cross_validation import (
    CrossValidation,
    classification_summary_cv,
    cv_kfold,
    cv_rolling,
    prediction_summary_cv,
)
from bayeval.evaluation.forecasts import forecast
from bayeval.evaluation.leave_one_out import Loo, loo
from bayeval.evaluation.model_weights import loo_model_weights
from bayeval.evaluation.point_accuracy import goodness_of_fit
from bayeval.evaluation.scoring import scores
from bayeval.evaluation.summaries import classification_summary, prediction_summary, prediction_table
from bayeval.fitting.calls import fit_weekday, stan_glm, stan_glmer
from bayeval.fitting.fit import Fit
from bayeval.fitting.maximum_likelihood import LeastSquares, least_squares
from bayeval.fitting.prior_listing import prior_summary
from bayeval.fitting.storage import load, save
from bayeval.fitting.tables import neff_ratio, posterior_interval, rhat, tidy, weekday_means
from bayeval.fitting.updating import update
from bayeval.model.priors import DEFAULT, beta, cauchy, decov, exponential, flat, gamma, lognormal, normal, student_t
from bayeval.plots.calibration import plot_folds, plot_pareto_k, plot_reliability, plot_residuals, ppc_pit_ecdf
from bayeval.plots.chains import (
    mcmc_acf,
    mcmc_areas,
    mcmc_dens,
    mcmc_dens_overlay,
    mcmc_hist,
    mcmc_intervals,
    mcmc_trace,
    mcmc_violin,
)
from bayeval.plots.distributions import ppc_dens_overlay, ppc_ecdf_overlay, ppc_hist, ppc_violin
from bayeval.plots.fitted_lines import plot_fitted_lines
from bayeval.plots.frequencies import ppc_bars, ppc_rootogram
from bayeval.plots.model_check import pp_check
from bayeval.plots.outcomes import plot_fitted_pair, plot_observed_predicted, plot_outcome, plot_weekday_profile
from bayeval.plots.predictive import plot_predictive, ppc_intervals
from bayeval.plots.statistics import ppc_stat
from bayeval.plots.time_series import plot_components, plot_forecast
from bayeval.porting import mistakes as _mistakes
from bayeval.porting.aliases import kfold, stan_lmer
from bayeval.prediction.exchange import from_arviz, from_cmdstanpy, to_arviz
from bayeval.prediction.external import ExternalModel
from bayeval.prediction.matrices import log_lik, posterior_epred, posterior_linpred, posterior_predict
from bayeval.report.assessment import Report, evaluate
from bayeval.report.findings import Finding
from bayeval.report.improvement import Improvement, improve
from bayeval.support.errors import BayevalError, BayevalWarning, EngineError

__version__ = "0.2.0"

__all__ = [
    "DEFAULT",
    "BayevalError",
    "BayevalWarning",
    "CrossValidation",
    "Effects",
    "EngineError",
    "ExternalModel",
    "Finding",
    "Fit",
    "Improvement",
    "LeastSquares",
    "Loo",
    "Report",
    "avg_comparisons",
    "avg_predictions",
    "avg_slopes",
    "bayes_R2",
    "beta",
    "cauchy",
    "classification_summary",
    "classification_summary_cv",
    "coef",
    "cv_kfold",
    "cv_rolling",
    "datasets",
    "decov",
    "evaluate",
    "exponential",
    "fit_weekday",
    "fitted",
    "flat",
    "forecast",
    "from_arviz",
    "from_cmdstanpy",
    "gamma",
    "goodness_of_fit",
    "improve",
    "install_cmdstan",
    "kfold",
    "least_squares",
    "load",
    "log_lik",
    "lognormal",
    "loo",
    "loo_R2",
    "loo_compare",
    "loo_model_weights",
    "loo_predict",
    "mcmc_acf",
    "mcmc_areas",
    "mcmc_dens",
    "mcmc_dens_overlay",
    "mcmc_hist",
    "mcmc_intervals",
    "mcmc_trace",
    "mcmc_violin",
    "naive_classification_summary",
    "naive_classification_summary_cv",
    "neff_ratio",
    "normal",
    "plot_beta",
    "plot_beta_binomial",
    "plot_beta_ci",
    "plot_binomial_likelihood",
    "plot_components",
    "plot_fitted_lines",
    "plot_fitted_pair",
    "plot_folds",
    "plot_forecast",
    "plot_gamma",
    "plot_gamma_poisson",
    "plot_normal",
    "plot_normal_likelihood",
    "plot_normal_normal",
    "plot_observed_predicted",
    "plot_outcome",
    "plot_pareto_k",
    "plot_poisson_likelihood",
    "plot_predictive",
    "plot_reliability",
    "plot_residuals",
    "plot_weekday_profile",
    "posterior_epred",
    "posterior_interval",
    "posterior_linpred",
    "posterior_predict",
    "pp_check",
    "ppc_bars",
    "ppc_dens_overlay",
    "ppc_ecdf_overlay",
    "ppc_hist",
    "ppc_intervals",
    "ppc_pit_ecdf",
    "ppc_rootogram",
    "ppc_stat",
    "ppc_violin",
    "predict",
    "prediction_summary",
    "prediction_summary_cv",
    "prediction_table",
    "prior_sensitivity",
    "prior_summary",
    "residuals",
    "rhat",
    "sample_mode",
    "save",
    "scores",
    "se",
    "sigma",
    "stan_glm",
    "stan_glmer",
    "stan_lmer",
    "student_t",
    "summarize_beta",
    "summarize_beta_binomial",
    "summarize_gamma",
    "summarize_gamma_poisson",
    "summarize_normal_normal",
    "tidy",
    "to_arviz",
    "update",
    "weekday_means",
]

if not TYPE_CHECKING:  # type checkers see each function as it is written, and no name but those above
    _mistakes.explain_arguments(globals(), __all__)

    def __getattr__(name):
        raise _mistakes.missing_name(name, __all__)
