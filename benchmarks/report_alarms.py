"""How often `evaluate` raises a false alarm, catches a fault and fixes it, and how often `improve` lets a model be.

All the data is simulated. Name parts to run only those: right, calls, dependent, faults, improve.
"""

import sys
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from report_scenarios import DEPENDENT, RIGHT, WRONG, Scenario

import bayeval as be
from bayeval.report.checks import problems_of

Call = Callable[[Scenario, np.random.Generator, int], be.Report]


def repeated(count: int, data_seed: int = 0) -> Iterator[tuple[np.random.Generator, int]]:
    """A stream for the data, and a seed for the fit."""
    rng = np.random.default_rng(data_seed)
    with warnings.catch_warnings(action="ignore", category=be.BayevalWarning):
        for seed in range(count):
            yield rng, seed


def alarm_rate(scenario: Scenario, count: int, data_seed: int = 0) -> float:
    fits = (scenario.fit(scenario.data(rng), seed) for rng, seed in repeated(count, data_seed))
    return float(np.mean([bool(problems_of(fit, **scenario.arguments)) for fit in fits]))


def in_full(scenario: Scenario, rng: np.random.Generator, seed: int) -> be.Report:
    return be.evaluate(scenario.fit(scenario.data(rng), seed), **scenario.arguments)


def with_sites(scenario: Scenario, rng: np.random.Generator, seed: int) -> be.Report:
    return be.evaluate(scenario.fit(scenario.data(rng), seed), **scenario.arguments, group="site")


def on_new_rows(scenario: Scenario, rng: np.random.Generator, seed: int) -> be.Report:
    data = scenario.data(rng, 1100)
    return be.evaluate(scenario.fit(data[:100], seed), data[100:], **scenario.arguments)


def on_new_sites(scenario: Scenario, rng: np.random.Generator, seed: int) -> be.Report:
    data = scenario.data(rng, 500)
    fit = scenario.fit(data[data.site < 15], seed)
    return be.evaluate(fit, data[data.site >= 15], **scenario.arguments, allow_new_levels=True)


def on_the_future(scenario: Scenario, rng: np.random.Generator, seed: int) -> be.Report:
    data = scenario.data(rng, 260)
    return be.evaluate(scenario.fit(data[:200], seed), data[200:], **scenario.arguments)


def of_a_backtest(scenario: Scenario, rng: np.random.Generator, seed: int) -> be.Report:
    return be.evaluate(be.cv_rolling(scenario.fit(scenario.data(rng), seed), order="day", horizon=25), by="group")


def of_a_function(scenario: Scenario, rng: np.random.Generator, seed: int) -> be.Report:
    def predict(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
        return be.posterior_predict(scenario.fit(train, seed), test, seed=seed + int(test.index[0]))

    return be.evaluate(be.cv_kfold(predict, scenario.data(rng), k=5, y="y"), **scenario.arguments)


def from_elsewhere(scenario: Scenario, rng: np.random.Generator, seed: int) -> be.Report:
    data = scenario.data(rng)
    return be.evaluate(be.from_arviz(be.to_arviz(scenario.fit(data, seed)), data=data), **scenario.arguments)


CALLS: dict[str, tuple[str, Call, int]] = {
    "group=": ("gaussian", with_sites, 40),
    "100 fitted and 1,000 new rows": ("gaussian", on_new_rows, 40),
    "the same, binomial": ("binomial", on_new_rows, 40),
    "the same, poisson": ("poisson", on_new_rows, 20),
    "new groups": ("a group term", on_new_sites, 30),
    "60 days ahead": ("ar(day)", on_the_future, 20),
    "a backtest": ("gaussian", of_a_backtest, 40),
    "a function's folds": ("gaussian", of_a_function, 40),
    "a model from elsewhere": ("gaussian", from_elsewhere, 20),
}


def caught_and_cleared(scenario: Scenario, count: int) -> tuple[int, int]:
    """The reports in which its own check fired, and those of them in which that finding's fix then cleared it."""
    caught = cleared = 0
    for rng, seed in repeated(count):
        fit = scenario.fit(scenario.data(rng), seed)
        finding = next((one for one in problems_of(fit, **scenario.arguments) if one.check == scenario.check), None)
        caught += finding is not None
        if finding and finding.fix:
            after = problems_of(be.update(fit, **finding.fix), **scenario.arguments)
            cleared += all(one.check != scenario.check for one in after)
    return caught, cleared


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def right() -> None:
    heading("Right model", "Reports", "With an alarm")
    for data_seed, (name, scenario) in enumerate(RIGHT.items()):
        count = 100 if scenario.family in ("gaussian", "binomial") and name != "ar(day)" else 40
        row(name, count, f"{alarm_rate(scenario, count, data_seed):.0%}")


def calls() -> None:
    heading("Way of calling", "Reports", "With an alarm")
    for name, (scenario, call, count) in CALLS.items():
        alarms = sum(bool(call(RIGHT[scenario], rng, seed).problems) for rng, seed in repeated(count))
        row(name, count, f"{alarms / count:.0%}")


def dependent(count: int = 40) -> None:
    heading("Dependence, with useless predictors", "Reports", "Found", "Something else blamed", "Beats the baseline")
    for name, scenario in DEPENDENT.items():
        reports = [in_full(scenario, rng, seed) for rng, seed in repeated(count)]
        checks = [{problem.check for problem in report.problems} for report in reports]
        found, blamed = (
            sum(scenario.check in one for one in checks),
            sum(bool(one - {scenario.check}) for one in checks),
        )
        beats = sum(one.check == "baseline" and one.status == "ok" for report in reports for one in report.findings)
        row(name, count, found, blamed, beats)


def faults(count: int = 20) -> None:
    heading("Fault, in 400 rows", "Check", "Reports", "Caught", "Then cleared by its fix")
    for name, scenario in WRONG.items():
        row(name, scenario.check, count, *caught_and_cleared(scenario, count))


def improve() -> None:
    heading("Right model", "Runs of improve", "Changed")
    for name, count in {"gaussian": 60, "binomial": 20, "poisson": 20, "lognormal": 20}.items():
        fits = (RIGHT[name].fit(RIGHT[name].data(rng), seed) for rng, seed in repeated(count, data_seed=100))
        row(name, count, sum(be.improve(fit, order="day", group="site").fit is not fit for fit in fits))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (right, calls, dependent, faults, improve)}
    for part in sys.argv[1:] or parts:
        parts[part]()
