"""The search for slow corners: every public call on every family and kind of term. The data is simulated.

A case is named "model: call". `--only "poisson:"` picks a model, and `--only ": loo"` a call.
"""

import io
import math
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import matplotlib
from contestants import Options
from jobs import Row
from public_calls import CALLS, Call, Inputs
from simulated_models import FAMILIES, MODELS, Model, Size

import bayeval as be
from bayeval.report import evidence

matplotlib.use("agg")

# A million rows get few draws, though enough that a whole matrix of them is past its limit, as it is by default.
SIZES = {"100": Size(100), "10000": Size(10_000), "million": Size(1_000_000, draws=600)}

_SHORT_SECONDS = 0.7
_EVALUATED = {"gaussian": 10_000, "binomial": 10_000, "poisson": 10_000, "group intercepts": 10_000}
_EVALUATED |= dict.fromkeys(["neg_binomial_2", "student_t", "gamma", "ordinal", "hurdle_lognormal", "rw"], 2000)

# A call is timed on the first of a dimension's models that it applies to. Those after it add their fits.
_GROWTH = {
    "rows": (Size(1000, draws=2000), ["gaussian", "binomial", "poisson", "neg_binomial_2", "weekday", "rw"]),
    "draws": (Size(500, draws=2000), ["gaussian", "binomial", "poisson", "neg_binomial_2", "weekday"]),
    "groups": (Size(2000, draws=2000, groups=6), ["group intercepts", "group slopes", "poisson groups"]),
    "periods": (Size(1000, draws=2000, periods=100), ["rw", "ar", "poisson rw"]),
}


@contextmanager
def _inputs(model: Model, size: Size) -> Iterator[Inputs]:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=be.BayevalWarning):
        yield Inputs(model, size, Path(folder))


def _once(work: Callable[[], object]) -> float:
    """With any figures rendered."""
    from matplotlib import pyplot

    start = time.perf_counter()
    work()
    for number in pyplot.get_fignums():
        pyplot.figure(number).savefig(io.BytesIO())
    pyplot.close("all")
    return time.perf_counter() - start


def _seconds(work: Callable[[], object]) -> float:
    """A short call is repeated, since its first run may have imported something."""
    first = _once(work)
    return min(first, _once(work)) if first < _SHORT_SECONDS else first


def _is_chosen(options: Options, model: Model, call: str) -> bool:
    return options.only in f"{model.name}: {call}"


def every_call(size: Size, options: Options) -> Iterator[Row]:
    """A call that is refused is reported apart, with the time that the refusal took."""
    for model in MODELS.values():
        with _inputs(model, size) as inputs:
            for call in CALLS:
                if call.applies(model) and _is_chosen(options, model, call.name):
                    yield _timed_or_refused(call, inputs)


def _timed_or_refused(call: Call, inputs: Inputs) -> Row:
    case, where = f"{inputs.model.name}: {call.name}", f"{inputs.size.rows:,} rows and {inputs.size.draws:,} draws"
    start = math.nan  # where an input is refused, the call is never made
    try:
        work = call.prepare(inputs)
        start = time.perf_counter()
        return Row(f"Seconds on {where}", case, _seconds(work), "")
    except be.BayevalError as error:
        kind = "at a stated limit" if "past the limit" in str(error) else "for another reason"
        return Row(f"Seconds to refuse {where} {kind}", case, time.perf_counter() - start, str(error))


def beside_gaussian(options: Options) -> Iterator[Row]:
    """Timed by turns with the Gaussian, since the machine's speed drifts."""
    size = SIZES["10000"]
    gaussian, *others = FAMILIES
    usual = gaussian.fit(gaussian.data(size), size)
    for model in others:
        with _inputs(model, size) as inputs:
            for call in (be.prediction_summary, be.scores):
                if _is_chosen(options, model, call.__name__):
                    turns = [[_once(partial(call, fit)) for fit in (inputs.fit, usual)] for _ in range(2)]
                    ours, theirs = map(min, zip(*turns, strict=True))
                    kind = "Ordinal summaries" if model.family.support.has_classes else "Summaries"
                    case, figures = f"{model.name}: {call.__name__}", f"{ours:.2f} s, {theirs:.2f} s"
                    yield Row(f"{kind} and scores, over the Gaussian's", case, ours / theirs, figures)


def evaluate_over_its_folds(options: Options) -> Iterator[Row]:
    """The cross-validation is timed inside the same call."""
    cross_validate, spans = evidence.cross_validate, []

    def timed(*arguments: object) -> object:
        start = time.perf_counter()
        found = cross_validate(*arguments)
        spans.append(time.perf_counter() - start)
        return found

    for name, rows in _EVALUATED.items():
        if _is_chosen(options, MODELS[name], "evaluate"):
            with _inputs(MODELS[name], Size(100)) as small:
                be.evaluate(small.fit)  # for its imports
            with _inputs(MODELS[name], Size(rows)) as inputs, mock.patch.object(evidence, "cross_validate", timed):
                whole = _once(partial(be.evaluate, inputs.fit))
            figures = f"{whole:.2f} s, {spans[-1]:.2f} s on {rows:,} rows"
            yield Row("evaluate, over its cross-validation", f"{name}: evaluate", whole / spans[-1], figures)


def growth(options: Options) -> Iterator[Row]:
    for dimension, (small, names) in _GROWTH.items():
        large, waiting = replace(small, **{dimension: 10 * getattr(small, dimension)}), list(CALLS)
        for model in map(MODELS.get, names):
            calls = [call for call in waiting if call.applies(model)]
            waiting = [call for call in waiting if call not in calls or call.name == "fit"]
            with _inputs(model, small) as fewer, _inputs(model, large) as more:
                for call in calls:
                    if options.only in f"{dimension} {model.name}: {call.name}":
                        before, after = _seconds(call.prepare(fewer)), _seconds(call.prepare(more))
                        case, figures = f"{model.name}: {call.name}", f"{before:.3g} s to {after:.3g} s"
                        yield Row(f"Time for ten times the {dimension}", case, after / before, figures)
