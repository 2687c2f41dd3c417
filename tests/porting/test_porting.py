import inspect
import pickle
import re
import typing

import pytest

import bayeval as be
from bayeval.porting.mistakes import PASSED_TO
from bayeval.support.r_advice import ARGUMENTS, FUNCTIONS

FUNCTION_NAMES = [name for name in be.__all__ if inspect.isfunction(getattr(be, name))]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("waic", r"be\.loo\(fit\)"),
        ("stan_polr", "family=.ordinal."),
        ("stan_glm_nb", "neg_binomial_2"),
        ("ppc_stat_grouped", "pass group="),
        ("ppc_loo_pit_overlay", "ppc_pit_ecdf"),
        ("binomial", "family='binomial'"),
        ("bayes_r2", "Did you mean 'bayes_R2'"),
    ],
)
def test_a_function_that_we_lack_says_what_to_write(name, advice):
    with pytest.raises(AttributeError, match=f"no '{name}'.*{advice}"):
        getattr(be, name)
    assert not hasattr(be, name)


def test_an_argument_that_we_lack_says_what_to_write(fit, rides):
    cases = [
        (
            lambda: be.stan_glm("rides ~ 1", rides, QR=True, algorithm="optimizing"),
            "'QR'. Leave it.*'algorithm'. Leave",
        ),
        (lambda: be.stan_glm("rides ~ 1", rides, chain=2), "Did you mean 'chains'"),
        (lambda: be.stan_glm("rides ~ 1"), "needs data=.*pass a frame"),
        (lambda: be.update(fit, control={"adapt_delta": 0.99}), "adapt_delta= and max_treedepth="),
        (lambda: be.loo(fit, k_threshold=0.7), "refit=True"),
        (lambda: be.loo(x=fit), "Pass it first"),
        (lambda: be.pp_check(fit, "hist", binwidth=5), "bins="),
        (lambda: be.mcmc_areas(fit, regex_pars="^t"), "filter"),
        (lambda: be.posterior_predict(fit, **{"re.form": None}), "Write re_form="),
        (lambda: be.tidy(fit, conf_int=True), "Leave it out"),
    ]
    for call, advice in cases:
        with pytest.raises(TypeError, match=advice):
            call()
    with pytest.raises(AttributeError, match="family='neg_binomial_2'"):
        be.stan_glm.nb("rides ~ 1", rides)


def test_a_check_that_we_lack_gets_the_same_advice_by_name(fit):
    with pytest.raises(be.BayevalError, match="plot_residuals"):
        be.pp_check(fit, "error_binned")


def test_a_check_of_ones_own_gets_whatever_options_it_takes(fit):
    assert be.pp_check(fit, lambda y, yrep, alpha: alpha, nreps=1, alpha=0.3) == 0.3


def test_the_advice_names_only_what_exists_and_covers_nothing_that_does():
    sentences = [*FUNCTIONS.values(), *(advice for table in ARGUMENTS.values() for advice in table.values())]
    assert set(re.findall(r"\bbe\.(\w+)", " ".join(sentences))) <= set(be.__all__)
    assert not {name for names in FUNCTIONS for name in names.split()} & set(be.__all__)
    of_fitting = {name for names in ARGUMENTS["stan_* update fit_weekday"] for name in names.split()}
    assert not of_fitting & set(inspect.signature(be.stan_glm).parameters)


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_a_public_function_keeps_its_identity_and_its_typed_signature(name):
    function = getattr(be, name)
    assert pickle.loads(pickle.dumps(function)) is function
    assert function.__doc__
    assert set(typing.get_type_hints(function)) == {*inspect.signature(function).parameters, "return"}
    kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
    assert (inspect.Parameter.VAR_KEYWORD in kinds) == (name in PASSED_TO)


def test_a_warning_still_points_at_the_users_line(rides):
    with pytest.warns(be.BayevalWarning) as caught:
        be.stan_glm("rides ~ temp_feel", rides.assign(temp_feel=rides.temp_feel.shift()), iter=200)
    assert caught[0].filename == __file__


def test_stan_lmer_is_stan_glmer_without_a_family(grouped):
    ours, theirs = (dict(inspect.signature(function).parameters) for function in (be.stan_lmer, be.stan_glmer))
    assert ours == {name: parameter for name, parameter in theirs.items() if name not in ("family", "link")}
    assert be.stan_lmer(grouped.formula, grouped.data, seed=1).draws.equals(grouped.draws)


def test_kfold_is_cv_kfold(fit):
    assert be.kfold(fit, K=3).elpd == be.kfold(fit, k=3).elpd == be.cv_kfold(fit, k=3).elpd
    assert len(be.kfold(fit).folds) == 10
