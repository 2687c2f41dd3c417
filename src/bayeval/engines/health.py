"""Whether a set of draws can be trusted, and what to do if not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeval.support.arrays import Floats
from bayeval.support.errors import counted, shown

RHAT_LIMIT = 1.01
ESS_PER_CHAIN = 100


@dataclass(frozen=True)
class Health:
    chains: int
    ess: float  # the smallest, bulk or tail
    ess_of: str | None = None
    rhat: float = 1.0  # the largest
    rhat_of: str | None = None
    divergences: int = 0
    treedepth_hits: int = 0  # transitions cut short by max_treedepth

    @classmethod
    def of(
        cls, table: Floats, names: Sequence[str], chains: int, divergences: int = 0, treedepth_hits: int = 0
    ) -> Health:
        rhat, ess = np.nan_to_num(table[:, 0], nan=1.0, posinf=1e9), np.nan_to_num(table[:, 1:]).min(axis=1)
        slowest, worst = int(ess.argmin()), int(rhat.argmax())
        return cls(
            chains, float(ess[slowest]), names[slowest], float(rhat[worst]), names[worst], divergences, treedepth_hits
        )

    @classmethod
    def worst(cls, runs: Sequence[Health]) -> Health:
        slowest, split = min(runs, key=lambda run: run.ess), max(runs, key=lambda run: run.rhat)
        divergences, treedepth_hits = sum(run.divergences for run in runs), sum(run.treedepth_hits for run in runs)
        return cls(slowest.chains, slowest.ess, slowest.ess_of, split.rhat, split.rhat_of, divergences, treedepth_hits)

    @property
    def has_mixed(self) -> bool:
        return self.rhat <= RHAT_LIMIT and self.ess >= ESS_PER_CHAIN * self.chains

    @property
    def troubles(self) -> list[str]:
        """A sentence for each thing wrong, with its number, threshold and remedy."""
        found = []
        if self.divergences:
            found.append(
                f"{counted(self.divergences, 'divergent transition')} (there should be 0) may bias the draws: "
                "refit with a higher adapt_delta, such as 0.999, or with tighter priors."
            )
        if self.rhat > RHAT_LIMIT:
            found.append(
                f"R-hat is {self.rhat:.3f} for {shown(self.rhat_of)}, above {RHAT_LIMIT}, "
                "so the chains disagree: raise "
                "iter; if that does not help, see in be.mcmc_trace whether prior and data conflict and make two modes."
            )
        if self.ess < ESS_PER_CHAIN * self.chains:
            parameter = f" for {shown(self.ess_of)}" if self.ess_of else ""
            remedy = "raise iter and max_treedepth" if self.treedepth_hits else "raise iter"
            found.append(
                f"The effective sample size (ESS) is {self.ess:.0f}{parameter}, below {ESS_PER_CHAIN * self.chains}, "
                f"so estimates and intervals are imprecise: {remedy}."
            )
        return found
