"""The sampling arguments that every fitting function shares."""

from __future__ import annotations

from dataclasses import dataclass

from bayeval.support import limits
from bayeval.support.arguments import one_of, optional_seed, probability, whole_number
from bayeval.support.errors import BayevalError

_FEWEST_DRAWS = 4  # of a chain: its halves are compared


@dataclass(frozen=True)
class Sampling:
    chains: int
    iter: int
    seed: int | None
    engine: str
    adapt_delta: float | None
    max_treedepth: int | None
    cores: int | None
    warmup: int | None = None

    @classmethod
    def checked(
        cls, chains: int, iter: int, seed: int | None, engine: str, adapt_delta: float | None,
        max_treedepth: int | None, cores: int | None, warmup: int | None = None,
    ) -> Sampling:  # fmt: skip
        sampling = cls(
            whole_number("chains", chains),
            whole_number("iter", iter, least=2 * _FEWEST_DRAWS),
            optional_seed(seed),
            one_of("engine", engine, ("auto", "numpy", "stan")),
            None if adapt_delta is None else probability("adapt_delta", adapt_delta),
            None if max_treedepth is None else whole_number("max_treedepth", max_treedepth),
            None if cores is None else whole_number("cores", cores),
            None if warmup is None else whole_number("warmup", warmup, least=0),
        )
        if sampling.per_chain < _FEWEST_DRAWS:
            raise BayevalError(
                f"iter={sampling.iter} counts the warm-up, so warmup={sampling.warmup} leaves a chain fewer than "
                f"{_FEWEST_DRAWS} draws. Raise iter or lower warmup."
            )
        limits.enforce(sampling.chains, limits.CHAINS, "chains", "Four are usual.")
        limits.enforce(sampling.n_draws, limits.DRAWS, "Draws (chains * (iter - warmup))", "Lower iter or chains.")
        return sampling

    @property
    def per_chain(self) -> int:
        return self.iter // 2 if self.warmup is None else self.iter - self.warmup

    @property
    def n_draws(self) -> int:
        return self.chains * self.per_chain
