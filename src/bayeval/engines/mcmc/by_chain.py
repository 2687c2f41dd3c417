"""Objects whose arrays have a column a chain. Each class lists those arrays, or what holds them, in `BY_CHAIN`."""

from typing import Any, TypeVar

import numpy as np

from bayeval.support.arrays import Bools

Holder = TypeVar("Holder")


def choose(old: Holder, new: Holder, accepted: Bools) -> Holder:
    """The `accepted` chains of `new` and the others of `old`, written over whichever needs less copying."""
    kept, other, copied = (new, old, ~accepted) if 2 * accepted.sum() > len(accepted) else (old, new, accepted)
    chains = np.flatnonzero(copied)
    if len(chains):
        for array, source in zip(_arrays(kept, []), _arrays(other, []), strict=True):
            array[..., chains] = source[..., chains]
    return kept


def _arrays(holder: Any, found: list[np.ndarray]) -> list[np.ndarray]:
    for part in holder if type(holder) is list else [getattr(holder, name) for name in holder.BY_CHAIN]:
        if type(part) is np.ndarray:
            found.append(part)
        elif part is not None:
            _arrays(part, found)
    return found


def some_chains(holder: Any, chains: slice) -> Any:
    if type(holder) is np.ndarray:
        return np.ascontiguousarray(holder[..., chains])
    if type(holder) is list:
        return [some_chains(part, chains) for part in holder]
    if holder is None:
        return None
    part = object.__new__(type(holder))
    vars(part).update(vars(holder), **{name: some_chains(getattr(holder, name), chains) for name in holder.BY_CHAIN})
    return part
