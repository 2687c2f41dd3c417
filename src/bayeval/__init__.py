"""Fit Bayesian regressions and find out whether to trust them: how fair, how wrong, how accurate."""

from bayeval import datasets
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
from bayeval.evaluation.leave_one_out import Loo, loo
from bayeval.evaluation.point_accuracy import goodness_of_fit
from bayeval.evaluation.scoring import scores
from bayeval.evaluation.summaries import classification_summary, prediction_summary, prediction_table
from bayeval.fitting.calls import fit_weekday, stan_glm, stan_glmer, update
from bayeval.fitting.fit import Fit
from bayeval.fitting.maximum_likelihood import LeastSquares, least_squares
from bayeval.fitting.storage import load, save
from bayeval.fitting.tables import neff_ratio, posterior_interval, prior_summary, rhat, tidy, weekday_means
from bayeval.model.priors import cauchy, decov, exponential, flat, normal, student_t
from bayeval.predict.external import ExternalModel, from_arviz, from_cmdstanpy, to_arviz
from bayeval.predict.matrices import log_lik, posterior_epred, posterior_linpred, posterior_predict
from bayeval.support.errors import BayevalError, BayevalWarning, EngineError
