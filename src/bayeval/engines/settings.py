"""The sampling arguments that every fitting function shares."""

from __future__ import annotations

from dataclasses import dataclass

from bayeval.support import limits
from bayeval.support.arguments import one_of, optional_seed, probability, whole_number


@dataclass(frozen=True)
class Sampling:
    chains: int
    iter: int
    seed: int | None
    engine: str
    adapt_delta: float | None
    max_treedepth: int | None
    cores: int | None

    @classmethod
    def checked(
        cls, chains: int, iter: int, seed: int | None, engine: str, adapt_delta: float | None,
        max_treedepth: int | None, cores: int | None,
    ) -> Sampling:  # fmt: skip
        sampling = cls(
            whole_number("chains", chains),
            whole_number("iter", iter, least=8),
            optional_seed(seed),
            one_of("engine", engine, ("auto", "numpy", "stan")),
            None if adapt_delta is None else probability("adapt_delta", adapt_delta),
            None if max_treedepth is None else whole_number("max_treedepth", max_treedepth),
            None if cores is None else whole_number("cores", cores),
        )
        limits.enforce(sampling.chains, limits.CHAINS, "chains", "Four are usual.")
        limits.enforce(sampling.n_draws, limits.DRAWS, "Draws (chains * iter / 2)", "Lower iter or chains.")
        return sampling

    @property
    def per_chain(self) -> int:
        return self.iter // 2

    @property
    def n_draws(self) -> int:
        return self.chains * self.per_chain
