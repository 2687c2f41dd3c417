"""The sweep of benchmarks/ keeps up with the public functions."""

import inspect

from public_calls import CALLS

import bayeval as be

FITTERS = {"stan_glm", "stan_glmer", "fit_weekday"}  # each model's "fit"
OTHER_NAMES = {"stan_lmer", "kfold", "prediction_summary_cv", "classification_summary_cv"}
NEED_CMDSTAN = {"install_cmdstan", "from_cmdstanpy"}
WITHOUT_A_SIZE = ("bayeval.conjugate", "bayeval.model")  # curves and priors


def test_every_public_function_with_a_size_is_timed():
    functions = {name: inspect.unwrap(value) for name in be.__all__ if inspect.isfunction(value := getattr(be, name))}
    sized = {name for name, function in functions.items() if not function.__module__.startswith(WITHOUT_A_SIZE)}
    assert sized - {call.name for call in CALLS} == FITTERS | OTHER_NAMES | NEED_CMDSTAN
