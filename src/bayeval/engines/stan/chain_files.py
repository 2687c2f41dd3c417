"""Reading the CSV file of one CmdStan chain."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bayeval.support.arrays import Bools, Floats


@dataclass(frozen=True)
class Chain:
    variables: dict[str, Floats]  # each (draws, size), after thinning
    divergent: Bools  # by transition, before thinning
    treedepths: Floats  # the same


def read_chain(path: Path, variables: Sequence[str], draws: int, thin: int) -> Chain:
    """Keeps the last of every `thin` transitions. A file that was cut short raises `OSError`."""
    with path.open(encoding="utf-8", errors="replace") as file:
        lines = [line for line in file if not line.startswith("#") and line.endswith("\n")]
    rows = lines[1:]
    if len(rows) != draws * thin:
        raise OSError(f"A chain wrote {len(rows)} of {draws * thin} draws.")
    stems = [name.partition(".")[0] for name in lines[0].strip().split(",")]

    diagnostics = stems.index("divergent__"), stems.index("treedepth__")
    leading = [row.split(",", max(diagnostics) + 1)[: max(diagnostics) + 1] for row in rows]
    divergent, treedepths = np.array(leading, dtype=float)[:, diagnostics].T

    wanted = [column for column, stem in enumerate(stems) if stem in variables]
    table = np.loadtxt(rows[thin - 1 :: thin], delimiter=",", usecols=wanted, ndmin=2)
    owners = np.array(stems)[wanted]
    return Chain({name: table[:, owners == name] for name in variables}, divergent > 0, treedepths)
