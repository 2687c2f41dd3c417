"""Which figure shows each fault, and which ones every page has."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import pandas as pd

from bayeval.report import distribution_figures as distributions
from bayeval.report import pattern_figures as patterns
from bayeval.report.drawing import Drawing, Image
from bayeval.report.evidence import Evidence
from bayeval.report.findings import ACCURATE, FAIR, WRONG, Fault
from bayeval.report.model_facts import PREDICTION

Figure = Callable[..., Drawing | None]

# Each takes the evidence, then the fault's variables.
_OF_EVIDENCE: dict[str, Figure] = {
    **dict.fromkeys(("overdispersed", "too narrow", "too wide", "heavy tails", "light tails"), distributions.quantiles),
    **dict.fromkeys(("right skew", "left skew", "shift"), distributions.histogram),
    **dict.fromkeys(("range", "mean"), distributions.simulations),
    **dict.fromkeys(("many zeros", "few zeros"), distributions.zero_counts),
    **dict.fromkeys(("curve", "curved prediction"), patterns.mean_errors),
    **dict.fromkeys(("streaks", "streaks in groups", "alternation"), patterns.errors_in_time),
    "unequal variance": patterns.error_spread,
    "interaction": patterns.interaction,
    "cycle": patterns.errors_by_cycle,
    "clustering": patterns.errors_by_cluster,
    "group slopes": patterns.group_slopes,
}
# Each takes the table of groups.
_OF_GROUPS: dict[str, Figure] = {"group bias": patterns.group_bias, "group coverage": patterns.group_coverage}


def images(
    evidence: Evidence, faults: Sequence[Fault | None], groups: pd.DataFrame | None
) -> tuple[list[Image | None], dict[str, list[Image]]]:
    """One for each fault, and the usual ones by question. None is shown twice."""
    drawn: set[tuple[Figure, tuple[str, ...]]] = set()

    def once(figure: Figure, subject: Evidence | pd.DataFrame | None, *variables: str) -> Image | None:
        if subject is None or (figure, variables) in drawn:
            return None
        drawn.add((figure, variables))
        drawing = figure(subject, *variables)
        return drawing.image() if drawing else None

    def of_fault(fault: Fault) -> Image | None:
        if fault.kind in _OF_GROUPS:
            return once(_OF_GROUPS[fault.kind], groups)
        return once(_OF_EVIDENCE[fault.kind], evidence, *fault.variables) if fault.kind in _OF_EVIDENCE else None

    of_faults = [of_fault(fault) if fault else None for fault in faults]
    is_binary = evidence.judged.observed.binary
    usual = {
        WRONG: [
            once(distributions.simulations, evidence),
            once(distributions.reliability if is_binary else distributions.quantiles, evidence),
            once(patterns.mean_errors, evidence, PREDICTION),
            once(patterns.errors_in_time, evidence),
        ],
        ACCURATE: [] if is_binary else [once(distributions.accuracy, evidence)],
        FAIR: [once(patterns.group_bias, groups)],
    }
    return of_faults, {question: [image for image in found if image] for question, found in usual.items()}
