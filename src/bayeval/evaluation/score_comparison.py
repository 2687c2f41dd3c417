"""The scored rows of several models, made comparable row against row."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from bayeval.evaluation.comparison import require_same_folds
from bayeval.evaluation.pairing import paired
from bayeval.evaluation.scored import HeldOut, ScoredRows
from bayeval.fitting.fit import Fit
from bayeval.support.errors import BayevalError, shown


def paired_scores(
    models: Mapping[str, object], score: Callable[[object, str | None], ScoredRows], scale: str | None
) -> dict[str, ScoredRows]:
    """`score(model, scale)` for each, in one unit and one row order."""
    if not models:
        raise BayevalError("scores was given an empty dict. Give it one model or more.")
    if len({isinstance(model, HeldOut) for model in models.values()}) > 1:
        raise BayevalError("Give models or cross-validations, not a mix. Run the same one on every model.")
    fits = {name: model for name, model in models.items() if isinstance(model, Fit)}
    outcomes_differ = len({fit.model.design.outcome.label for fit in fits.values()}) > 1
    results = {
        name: score(model, "original" if scale is None and outcomes_differ and name in fits else scale)
        for name, model in models.items()
    }
    labels = {scored.label for scored in results.values()}
    for name, scored in results.items():
        if len(labels) > 1 and scored.folds is not None and scored.observed.original is not None:
            raise BayevalError(
                f"{shown(name)} was scored on the scale of {scored.label}, and another model was not. "
                "Cross-validate it with scale='original'."
            )
    results = paired(results)
    require_same_folds(results)
    return results
