"""What an engine is: it takes a task and gives draws, or says why it declines."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeval.engines.draws import Draws
from bayeval.engines.laplace.climb import Mode
from bayeval.engines.laplace.modes import find_modes
from bayeval.engines.laplace.target import Target
from bayeval.engines.problem import Problem
from bayeval.engines.settings import Sampling
from bayeval.support.caching import cached


@dataclass(frozen=True)
class Task:
    """Engines that try it in turn share the search for modes."""

    problem: Problem
    sampling: Sampling
    rng: np.random.Generator

    @cached
    def target(self) -> Target:
        return Target(self.problem)

    @cached
    def modes(self) -> list[Mode]:
        return find_modes(self.target)


class DeclinedError(Exception):
    """The message completes "..., since". `draws` are ones that failed their checks, for use if nothing does better."""

    def __init__(self, reason: str, draws: Draws | None = None, remedy: str = "Use engine='stan' or 'auto'.") -> None:
        super().__init__(reason)
        self.draws, self.remedy = draws, remedy


@dataclass(frozen=True)
class Engine:
    name: str  # as in `engine=`
    sample: Callable[[Task], Draws]
