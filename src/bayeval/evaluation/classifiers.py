"""bayesrules' summaries for naive Bayes, here for any scikit-learn style classifier and any number of classes."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.frames import as_frame
from bayeval.data.missing import complete_rows
from bayeval.data.row_values import UsedRows
from bayeval.evaluation.folds import kfold_plan
from bayeval.support.arguments import optional_seed
from bayeval.support.display import Printable, Section
from bayeval.support.errors import BayevalError, listing, shown


@dataclass(frozen=True, repr=False, eq=False)
class ClassifierSummary(Printable):
    """`confusion_matrix` counts rows by observed class (its index) and predicted class."""

    confusion_matrix: pd.DataFrame

    @property
    def class_accuracy(self) -> pd.Series:
        """The share of each class's rows that were classed rightly; NaN for a class with none."""
        return np.diag(self.confusion_matrix) / self.confusion_matrix.sum(axis=1)

    @property
    def overall_accuracy(self) -> float:
        """The share of all rows that were classed rightly."""
        return float(np.trace(self.confusion_matrix) / self.confusion_matrix.to_numpy().sum())

    def _sections(self) -> list[Section]:
        return [self.confusion_matrix, f"overall accuracy {self.overall_accuracy:.4g}"]


@dataclass(frozen=True, repr=False, eq=False)
class ClassifierCrossValidation(ClassifierSummary):
    """`folds` has a row a fold: `fold`, each class's accuracy and `overall_accuracy`. The rest is over all folds."""

    folds: pd.DataFrame

    @property
    def cv(self) -> pd.DataFrame:
        """The out-of-fold confusion matrix, as in bayesrules."""
        return self.confusion_matrix

    def _sections(self) -> list[Section]:
        return [self.folds, *super()._sections()]


def naive_classification_summary(model: Any, data: Any, y: str) -> ClassifierSummary:
    """The confusion matrix and accuracy of a fitted classifier on `data`, whose column `y` has the true classes.

    The predictors are the columns that the classifier was fitted on (`feature_names_in_`), or else all but `y`.
    """
    predictors, classes, _ = _split(model, data, y)
    return _summarise(classes, _predict(model, predictors), _all_classes(model, classes))


def naive_classification_summary_cv(
    model: Any, data: Any, y: str, k: int = 10, *, seed: int | None = None, strata: Any = None, folds: Any = None
) -> ClassifierCrossValidation:
    """Refit a copy of the classifier without each fold in turn. The folds are those of `cv_kfold`."""
    predictors, classes, used = _split(model, data, y)
    plan, known = kfold_plan(used, k, None, strata, folds, optional_seed(seed)), _all_classes(model, classes)
    summaries = []
    for number in range(1, plan.count + 1):
        train, test = plan.split(number)
        fresh = model.__sklearn_clone__() if hasattr(model, "__sklearn_clone__") else copy.deepcopy(model)
        try:
            fresh.fit(predictors.iloc[train], classes.iloc[train])
            summaries.append(_summarise(classes.iloc[test], _predict(fresh, predictors.iloc[test]), known))
        except Exception as error:
            raise plan.failure(number, error) from error
    table = pd.DataFrame(
        [[number, *part.class_accuracy, part.overall_accuracy] for number, part in enumerate(summaries, 1)]
    )
    total = sum((part.confusion_matrix for part in summaries[1:]), summaries[0].confusion_matrix)
    return ClassifierCrossValidation(total, table.set_axis(["fold", *known, "overall_accuracy"], axis=1))


def _split(model: Any, data: Any, y: str) -> tuple[pd.DataFrame, pd.Series, UsedRows]:
    if not hasattr(model, "predict") or not hasattr(model, "fit"):
        raise TypeError(
            f"model must be a classifier with fit and predict, not {type(model).__name__}. "
            "For a Fit use be.classification_summary."
        )
    if not isinstance(y, str):
        raise TypeError(f"y must be the name of the column of true classes, not {type(y).__name__}.")
    frame = as_frame(data)
    names = list(getattr(model, "feature_names_in_", [name for name in frame.columns if name != y]))
    if y in names:
        raise BayevalError(
            f"The classifier was fitted with the outcome {shown(y)} among its predictors. Fit it without."
        )
    used = UsedRows(frame, complete_rows(frame, [y, *names]))
    rows = used.selected
    return rows[names], rows[y], used


def _predict(model: Any, predictors: pd.DataFrame) -> Any:
    fitted_on_array = hasattr(model, "n_features_in_") and not hasattr(model, "feature_names_in_")
    return model.predict(predictors.to_numpy() if fitted_on_array else predictors)


def _all_classes(model: Any, classes: pd.Series) -> pd.Index:
    observed = pd.Index(list(classes.astype("category").cat.remove_unused_categories().cat.categories))
    fitted = pd.Index(list(getattr(model, "classes_", observed)))
    if not observed.isin(fitted).any():
        raise BayevalError(
            f"The classifier predicts {listing(fitted)}, but {shown(classes.name)} has {listing(observed)}. "
            "Use the same labels."
        )
    return observed if fitted.isin(observed).all() else observed.union(fitted)


def _summarise(observed: pd.Series, predicted: Any, known: pd.Index) -> ClassifierSummary:
    rows, columns = known.get_indexer(list(observed)), known.get_indexer(list(predicted))
    if (columns < 0).any():
        raise BayevalError(
            f"The model predicted {listing(np.asarray(predicted)[columns < 0][:3])}, "
            f"which is not among the classes {listing(known)}."
        )
    counts = np.bincount(rows * len(known) + columns, minlength=len(known) ** 2).reshape(len(known), -1)
    return ClassifierSummary(pd.DataFrame(counts, known.rename("observed"), known.rename("predicted")))
