"""The kinds of latent term, by the name that a formula calls and a saved file records."""

from dataclasses import asdict
from typing import Any

from bayeval.model.called_terms import CalledTerm
from bayeval.model.grouping import Grouping
from bayeval.model.latent import LatentTerm
from bayeval.model.paths import Autoregression, RandomWalk
from bayeval.model.smooths import Smooth
from bayeval.support.errors import BayevalError, shown

CALLED_TERMS: dict[str, type[CalledTerm]] = {kind.KIND: kind for kind in (RandomWalk, Autoregression, Smooth)}
_KINDS: dict[str, type[LatentTerm]] = {Grouping.KIND: Grouping, **CALLED_TERMS}


def store_term(term: Any) -> dict[str, Any]:
    """Every kind is a dataclass of plain values."""
    return {"kind": term.KIND} | asdict(term)


def restore_term(stored: dict[str, Any]) -> LatentTerm:
    if stored["kind"] not in _KINDS:
        raise BayevalError(f"It has a term of the kind {shown(stored['kind'])}, from a newer bayeval. Upgrade bayeval.")
    return _KINDS[stored["kind"]].restore({name: value for name, value in stored.items() if name != "kind"})
