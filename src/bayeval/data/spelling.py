"""When two labels are one value typed in two ways, and when they are too alike to be trusted as two."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence

import pandas as pd

_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)?)?")
_STRAY_MARKS = re.compile(r"[.,;:]+(?= |$)")
_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212", "''\"\"----")
_JOINERS = "\u200c\u200d"  # invisible themselves, but they shape the letters and emoji around them


def tidy(text: str) -> str:
    """The text as it looks: without outer spaces and invisible characters, and with its accents composed."""
    if text.isascii() and text.isprintable():
        return text.strip()
    visible = "".join(character for character in text if _is_visible(character) or character in _JOINERS)
    return unicodedata.normalize("NFC", visible).strip().strip(_JOINERS).strip()


def normal_form(text: str) -> str:
    """One spelling of all that mean the same: NFKC without outer spaces or invisible characters."""
    if text.isascii() and text.isprintable():
        return text.strip()
    return unicodedata.normalize("NFKC", "".join(filter(_is_visible, text))).strip()


def value_of(label: str) -> str:
    """What a label is matched by: its normal form, or for a time the instant."""
    text = normal_form(label)
    time = read_time(text)
    if time is None:
        return text
    return str(time.tz_convert("UTC") if time.tz else time).removesuffix(" 00:00:00")


def likeness(label: str) -> str:
    """The same for labels that differ only by a likely slip. Signs count, so "A+" is not like "A-"."""
    text = " ".join(value_of(label).casefold().split())
    if not text.isascii():
        text = text.translate(_PLAIN_MARKS)
    if len(text) > 2 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    return _STRAY_MARKS.sub("", text).strip() or text


def read_time(text: str) -> pd.Timestamp | None:
    """The time that text in ISO 8601 gives, which is how dates are spelt as levels."""
    try:
        return pd.Timestamp(text) if _ISO_TIME.fullmatch(text) else None
    except ValueError:  # a code such as 1234-56-78
        return None


def find_labels(labels: Sequence[str], known: Sequence[str]) -> list[int]:
    """Each label's position among `known`, or -1. The same spelling comes first, then the one with the same value."""
    exact = {label: position for position, label in enumerate(known)}
    found = [exact.get(label, exact.get(label.strip(), -1)) for label in labels]
    for key_of_label, key_of_known in ((value_of, value_of), (_clock_time, _local_time), (_local_time, _clock_time)):
        if -1 in found:
            positions = _unique_keys(known, key_of_known)
            found = [
                positions.get(key_of_label(label), -1) if position < 0 else position
                for label, position in zip(labels, found, strict=True)
            ]
    return found


def _unique_keys(labels: Sequence[str], key: Callable[[str], object]) -> dict[object, int]:
    positions = defaultdict(list)
    for position, label in enumerate(labels):
        positions[key(label)].append(position)
    return {value: found[0] for value, found in positions.items() if value is not None and len(found) == 1}


def _clock_time(label: str) -> pd.Timestamp | None:
    """A time without a zone, which is taken to be in that of the times that it is matched with."""
    time = read_time(normal_form(label))
    return None if time is None or time.tz else time


def _local_time(label: str) -> pd.Timestamp | None:
    """What the clock shows at a time with a zone."""
    time = read_time(normal_form(label))
    return time.tz_localize(None) if time is not None and time.tz else None


def _is_visible(character: str) -> bool:
    return character.isspace() or unicodedata.category(character) not in ("Cc", "Cf")
