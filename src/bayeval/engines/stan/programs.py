"""The text of the Stan programs."""

import re
from pathlib import Path

_PACKAGE = Path(__file__).parents[2]
PROGRAMS = _PACKAGE / "stan" if (_PACKAGE / "stan").is_dir() else _PACKAGE.parents[1] / "stan"  # wheel, or checkout


def program_source(program: str) -> str:
    """The program with its includes written out, so that the cache key covers them."""
    text = (PROGRAMS / f"{program}.stan").read_text("utf-8")
    return re.sub(r"^ *#include (\S+)$", lambda line: (PROGRAMS / line[1]).read_text("utf-8"), text, flags=re.M)
