"""Sizes past which input is refused before any work starts. `docs/limits.md` states them for users."""

from bayeval.support.errors import BayevalError

FORMULA_CHARACTERS = 100_000
FORMULA_NESTING = 30
FORMULA_TERMS = 2_000
INTERACTION_ORDER = 6
BASIS_COLUMNS = 100
PERIODS = 200_000
PATH_EFFECTS = 2_000_000
BAND_CELLS = 10_000_000
DESIGN_COLUMNS = 5_000
DESIGN_CELLS = 500_000_000
REPEATED_ROWS = 10_000_000
DRAWS_CELLS = 500_000_000
DRAWS = 10_000_000
CHAINS = 1_000
FILE_BYTES = 8_000_000_000
FILE_DESCRIPTION_BYTES = 250_000_000
PLOT_PANELS = 64


def enforce(size: int, limit: int, what: str, way_out: str) -> None:
    if size > limit:
        raise BayevalError(f"{what}: {size:,} is past the limit of {limit:,}. {way_out}")


def enforce_matrix(rows: int, columns: int, limit: int, what: str, way_out: str) -> None:
    cells = rows * columns
    enforce(cells, limit, f"Values in {what} ({rows:,} by {columns:,}, {cells * 8 / 1e9:,.1f} GB)", way_out)
