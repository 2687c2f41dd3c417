"""The rows of the table that compare bayeval with the faster of rstanarm and Bambi."""

import math
import re
import statistics
from collections.abc import Callable, Iterator
from operator import itemgetter

import cases
import numpy as np
from contestants import Options, Peer, run, run_peer
from jobs import Row, job_for

PEERS = ("rstanarm", "bambi")


def require_same_summary(ours: dict, theirs: dict, what: str) -> None:
    if not np.allclose(ours["summary"], theirs["summary"], rtol=0.04, atol=0.04):
        raise AssertionError(f"{what} disagrees: {theirs['summary']} against our {ours['summary']}")


def require_same_posterior(ours: dict, theirs: dict, what: str, *, same_priors: bool) -> None:
    """Means within 0.1 sd and four Monte Carlo errors, and under the same priors sds within 10% and four too."""
    noise = 4 * np.sqrt(1 / ours["ess"] + 1 / theirs["ess"])
    gaps = np.abs(np.subtract(ours["mean"], theirs["mean"])) / ours["sd"]
    ratios = np.abs(np.log(np.divide(ours["sd"], theirs["sd"])))
    if gaps.max() > 0.1 + noise or (same_priors and ratios.max() > 0.1 + noise / np.sqrt(2)):
        raise AssertionError(f"{what} disagrees: {theirs} against our {ours}")


def require_same_predictions(ours: dict, theirs: dict, what: str) -> None:
    """Held-out means within 0.1 predictive sd, as a root mean square over the rows."""
    gap = np.sqrt(np.mean((np.subtract(ours["means"], theirs["means"]) / ours["sds"]) ** 2))
    if not gap <= 0.1:
        raise AssertionError(f"{what} disagrees: its held-out means are {gap:.2f} predictive sds from ours")


def speed_up(
    work: str, case: str, ours: list[dict], peers: list[Peer], measure: Callable[[dict], float], layout: str,
    *, is_rate: bool = False,
) -> Row:  # fmt: skip
    """Our median run beside the best run of any peer."""
    best, our_value = max if is_rate else min, statistics.median(map(measure, ours))
    values, texts = zip(*(peer.figure(measure, best, layout) for peer in peers), strict=True)
    their_value = best((value for value in values if not math.isnan(value)), default=math.nan)
    ratio = our_value / their_value if is_rate else their_value / our_value
    troubled = "" if all(result.get("converged", True) for result in ours) else " (with troubles)"
    return Row(work, case, ratio, ", ".join([f"ours {layout.format(our_value)}{troubled}", *texts]), True)


def chapter(options: Options) -> Iterator[Row]:
    for case in options.chosen([cases.CHAPTER]):
        with job_for(case, "chapter", iter=10_000) as job:
            ours = [run("bayeval", job)[0] for _ in range(3)]
            peers = [run_peer(peer, job, options, processes=2) for peer in PEERS]
        for peer in peers:
            for result in peer.converged[:1]:
                require_same_summary(ours[0], result, peer.name)
        yield speed_up("Chapter 10, time", case.name, ours, peers, itemgetter("wall"), "{:.4g} s")
        yield speed_up("Chapter 10, peak memory", case.name, ours, peers, itemgetter("memory"), "{:.4g} MB")


def cross_validation(work: str, models: list[cases.Case], options: Options) -> Iterator[Row]:
    for case in options.chosen(models):
        with job_for(case, "cv") as job:
            ours, peers = run("bayeval", job), [run_peer(peer, job, options) for peer in PEERS]
        for peer in peers:
            for result in peer.converged[:1]:
                require_same_predictions(ours[0], result, f"{peer.name} on {case.name}")
                if "|" not in case.formula:  # the others' folds are small, and a median of a few counts jumps
                    require_same_summary(ours[0], result, f"{peer.name} on {case.name}")
        yield speed_up(work, case.name, ours, peers, itemgetter("seconds"), "{:.3g} s")


def ess_a_second(result: dict) -> float:
    return result["ess"] / result["seconds"]


def effective_draws(work: str, models: list[cases.Case], options: Options) -> Iterator[Row]:
    engines = {"auto": "default engine", "stan": "Stan"}
    for case in options.chosen(models):
        with job_for(case, "fit", repeats=3) as job:
            peers = [run_peer(peer, job, options) for peer in PEERS]
            for engine, engine_name in engines.items():
                our_job = job | {"engine": engine}
                ours = run("bayeval", our_job)
                for peer in peers:
                    require_agreement(ours[0], peer, our_job)
                label = f"{work} ESS a second, {engine_name}"
                yield speed_up(label, case.name, ours, peers, ess_a_second, "{:,.0f}/s", is_rate=True)


def require_agreement(ours: dict, peer: Peer, job: dict) -> None:
    """Bambi's group effects are uncorrelated, so with a group slope it is held to our fit of that other model."""
    if not peer.converged:
        return
    formula = job["formula"]
    if peer.name == "bambi" and re.search(r"[^1] \| ", formula):
        ours = run("bayeval", job | {"formula": formula.replace("|", "||"), "repeats": 1})[0]
    same_priors = peer.name == "rstanarm" or "|" not in formula
    require_same_posterior(ours, peer.converged[0], f"{peer.name} on {job['case']}", same_priors=same_priors)
