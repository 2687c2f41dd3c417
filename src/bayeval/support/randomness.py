"""Random streams that do not depend on how work is shared out."""

import numpy as np

# Under one seed, each use has a stream of its own. A fit's sampler takes the seed alone.
CHOICE_OF_DRAWS, OUTCOMES, NEW_GROUPS, PIT_TIES, EVEN_NOISE = range(5)


def random_stream(*key: int) -> np.random.Generator:
    """A generator that depends on `key` alone, so that work can be cut up or reordered without changing it."""
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(key[0], spawn_key=key[1:])))


def fresh_seed() -> int:
    return int(np.random.default_rng().integers(2**63))
