"""Every public call whose work depends on a size, with its arguments for any simulated model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import pandas as pd
from simulated_models import Model, Size

import bayeval as be

_REPLICATES = 400  # in a matrix for the plots, which draw on fewer


@dataclass
class Inputs:
    """Each is made when a call first needs it, and outside that call's time."""

    model: Model
    size: Size
    folder: Path

    @cached_property
    def data(self) -> pd.DataFrame:
        return self.model.data(self.size)

    @cached_property
    def fit(self) -> be.Fit:
        return self.model.fit(self.data, self.size)

    @cached_property
    def replicates(self) -> tuple:
        return self.fit.y, be.posterior_predict(self.fit, draws=self.size.draws * _REPLICATES // 4000, seed=1)

    @cached_property
    def cv(self) -> be.CrossValidation:
        return (be.cv_rolling if self.model.has_time_terms else be.cv_kfold)(self.fit)

    @cached_property
    def pair(self) -> dict[str, be.Loo]:
        return {"a": (result := be.loo(self.fit)), "b": result}

    @cached_property
    def file(self) -> Path:
        be.save(self.fit, self.folder / "fit")
        return self.folder / "fit"

    @property
    def future(self) -> pd.DataFrame:
        return self.data.tail(30).assign(date=self.data.date.max() + pd.to_timedelta(range(1, 31), "D"))

    @property
    def classifier(self) -> tuple:
        from sklearn.naive_bayes import GaussianNB

        return GaussianNB().fit(self.data[["x0"]], self.data.y), self.data, "y"


@dataclass(frozen=True)
class Call:
    name: str
    prepare: Callable[[Inputs], Callable[[], object]]
    applies: Callable[[Model], bool] = lambda model: True


def _calls(names: str, arguments=lambda given: (given.fit,), applies=lambda model: True, **options) -> list[Call]:
    def prepare(name: str, given: Inputs) -> Callable[[], object]:
        return partial(getattr(be, name), *arguments(given), **options)

    return [Call(name, partial(prepare, name), applies) for name in names.split()]


def _outcomes(given: Inputs) -> tuple:
    return (given.data.y,)


def _timeless(model: Model) -> bool:
    return not model.has_time_terms


def _with_predictors(model: Model) -> bool:
    return model.formula is not None


def _binary(model: Model) -> bool:
    return model.has_classes and model.family.has_trials


CALLS = [
    Call("fit", lambda given: partial(given.model.fit, given.data, given.size)),
    *_calls("update tidy posterior_interval prior_summary rhat neff_ratio coef se fitted predict residuals"),
    *_calls("posterior_predict posterior_epred posterior_linpred log_lik prediction_table to_arviz"),
    *_calls("prediction_summary scores", by="g"),
    *_calls("goodness_of_fit bayes_R2 avg_predictions prior_sensitivity"),
    *_calls("avg_comparisons avg_slopes", applies=_with_predictors, variables="x0"),
    *_calls("sigma", applies=lambda model: "sigma" in model.family.parameter_names and not model.options),
    *_calls("least_squares", applies=lambda model: model.name in ("gaussian", "weekday")),
    *_calls("classification_summary", applies=lambda model: model.has_classes),
    *_calls("naive_classification_summary naive_classification_summary_cv", lambda given: given.classifier, _binary),
    *_calls("loo loo_predict loo_R2 cv_kfold", applies=_timeless),
    *_calls("loo_compare loo_model_weights", lambda given: (given.pair,), _timeless),
    *_calls("cv_rolling", applies=lambda model: model.has_time_terms or model.formula is None),
    *_calls("forecast plot_forecast", lambda given: (given.fit, given.future), lambda model: model.has_time_terms),
    *_calls("plot_components", applies=lambda model: model.has_time_terms),
    *_calls("weekday_means plot_weekday_profile", applies=lambda model: model.formula is None),
    Call("evaluate", lambda given: partial(lambda fit: be.evaluate(fit, by="g").to_html(), given.fit)),
    *_calls("improve", applies=_with_predictors),
    *_calls("save", lambda given: (given.fit, given.file)),
    *_calls("load", lambda given: (given.file,)),
    *_calls("from_arviz", lambda given: (be.to_arviz(given.fit),)),
    *_calls("mcmc_trace mcmc_hist mcmc_dens mcmc_acf mcmc_dens_overlay mcmc_violin mcmc_areas mcmc_intervals"),
    *_calls("pp_check plot_observed_predicted plot_residuals plot_outcome ppc_pit_ecdf ppc_intervals"),
    *_calls("plot_predictive", row=0),
    *_calls("plot_reliability", applies=_binary),
    *_calls("plot_fitted_lines", applies=_with_predictors, x="x0"),
    *_calls("plot_fitted_pair", lambda given: (given.fit, given.fit)),
    *_calls("plot_folds", lambda given: (given.cv,)),
    *_calls("plot_pareto_k", lambda given: (given.pair["a"],), _timeless),
    *_calls("ppc_dens_overlay ppc_ecdf_overlay ppc_hist ppc_stat", lambda given: given.replicates),
    *_calls("ppc_bars ppc_rootogram", lambda given: given.replicates, lambda model: model.family.discrete),
    *_calls("ppc_violin", lambda given: (*given.replicates, given.data.g)),
    *_calls("sample_mode plot_normal_likelihood", _outcomes, lambda model: model.name == "gaussian"),
    *_calls("plot_poisson_likelihood", _outcomes, lambda model: model.name == "poisson"),
]
