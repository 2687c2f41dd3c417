"""Whether a set of draws can be trusted, and what to do if not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeval.support.arrays import Floats
from bayeval.support.errors import counted, shown

RHAT_LIMIT = 1.01
ESS_PER_CHAIN = 100
FAILED_SHARE_LIMIT = 0.01


@dataclass(frozen=True)
class Health:
    chains: int
    ess: float  # the smallest, bulk or tail
    ess_of: str | None = None
    rhat: float = 1.0  # the largest
    rhat_of: str | None = None
    divergences: int = 0
    treedepth_hits: int = 0  # transitions cut short by max_treedepth
    failed_trajectories: int = 0  # of the NumPy engine's `trajectories`. They are rejected, so a few do no harm.
    trajectories: int = 0
    is_independent: bool = False  # the draws are exact, and from no chain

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
        failing = max(runs, key=lambda run: run.failed_trajectories / max(run.trajectories, 1))
        return replace(
            failing,
            ess=slowest.ess,
            ess_of=slowest.ess_of,
            rhat=split.rhat,
            rhat_of=split.rhat_of,
            divergences=divergences,
            treedepth_hits=treedepth_hits,
        )

    @property
    def has_failed_often(self) -> bool:
        return self.failed_trajectories > FAILED_SHARE_LIMIT * self.trajectories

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
        if self.has_failed_often:
            found.append(
                f"{self.failed_trajectories:,} of {self.trajectories:,} trajectories failed, above "
                f"{FAILED_SHARE_LIMIT:.0%}, so a part of the posterior may be missed: refit with tighter priors, or "
                "with engine='stan' after be.install_cmdstan()."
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
