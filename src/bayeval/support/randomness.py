"""Random streams that do not depend on how work is shared out."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, replace

import numpy as np

from bayeval.support.arrays import Floats, Ints

# Under one seed, each use has a stream of its own. A fit's sampler takes the seed alone.
CHOICE_OF_DRAWS, OUTCOMES, NEW_GROUPS, PIT_TIES, EVEN_NOISE, BOOTSTRAP, TAIL_DENSITIES, REPORT = range(8)


def random_stream(*key: int) -> np.random.Generator:
    """A generator that depends on `key` alone, so that work can be cut up or reordered without changing it."""
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(key[0], spawn_key=key[1:])))


def fresh_seed() -> int:
    return int(np.random.default_rng().integers(2**63))


@dataclass(frozen=True)
class KeyedNormals:
    """Standard normals for what a fit has not seen. A key always gets the same value under the same draw."""

    seed: int
    n_draws: int  # all that the fit has
    chosen: Ints | None = None  # those in use, where that is not all

    def of_draws(self, positions: Ints) -> KeyedNormals:
        return replace(self, chosen=positions if self.chosen is None else self.chosen[positions])

    def draw(self, key: object, size: int) -> Floats:
        """(size, draws). `key` is text, numbers or tuples of them; unlike `hash`, its digest suits every process."""
        digest = hashlib.sha256(json.dumps(key).encode()).digest()
        stream = random_stream(self.seed, NEW_GROUPS, int.from_bytes(digest[:16]))
        normals = stream.standard_normal((size, self.n_draws))
        return normals if self.chosen is None else normals[:, self.chosen]
