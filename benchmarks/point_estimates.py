"""The rows of the table that set our whole posterior beside the point estimate of lme4 or statsmodels."""

import re
import statistics
from collections.abc import Iterator
from operator import itemgetter

import numpy as np
from cases import Case
from contestants import Options, run, run_peer
from jobs import Row, job_for


def _by_plain_name(result: dict, key: str) -> dict[str, float]:
    """R writes `(Intercept)` and `sexM` for `Intercept` and `sex[T.M]`."""
    return {re.sub(r"\[T\.|\W", "", name): value for name, value in zip(result["names"], result[key], strict=True)}


def require_same_estimates(ours: dict, theirs: dict, what: str) -> None:
    """Coefficients within half a posterior sd, as a root mean square: a mode is not quite a mean."""
    means, sds = _by_plain_name(ours, "mean"), _by_plain_name(ours, "sd")
    gaps = [(value - means[name]) / sds[name] for name, value in _by_plain_name(theirs, "estimate").items()]
    gap = np.sqrt(np.mean(np.square(gaps)))
    if not gap <= 0.5:
        raise AssertionError(f"{what} disagrees: its coefficients are {gap:.2f} posterior sds from ours")


def beside(library: str, work: str, models: list[Case], options: Options) -> Iterator[Row]:
    for case in options.chosen(models):
        with job_for(case, "posterior", repeats=3) as job:
            ours, peer = run("bayeval", job), run_peer(library, job, options)
        for result in peer.converged[:1]:
            require_same_estimates(ours[0], result, f"{library} on {case.name}")

        seconds = statistics.median(result["seconds"] for result in ours)
        their_seconds, their_text = peer.figure(itemgetter("seconds"), min, "{:.3g} s")
        troubled = "" if all(result["converged"] for result in ours) else ", with troubles"
        figures = f"ours {seconds:.3g} s (ESS {min(result['ess'] for result in ours):,.0f}{troubled}), {their_text}"
        yield Row(f"{work}, time over {library}'s", case.name, seconds / their_seconds, figures)

        peak, draws = ours[0]["memory"], ours[0]["draws_mb"]
        figures = f"peak {peak:,.0f} MB, {peak / draws:.2f} times the draws' {draws:,.0f} MB"
        yield Row(f"{work}, memory over twice the draws and 500 MB", case.name, peak / (2 * draws + 500), figures)
