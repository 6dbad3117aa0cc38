"""Matching the names that users type to the names that exist."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence


def matching_names(wanted: str, names: Sequence[str]) -> list[str]:
    """The names that ``wanted`` could mean, at the strictest reading that finds any."""
    for key in (str, _trimmed, _folded, _as_r_reads):
        target = key(wanted)
        if found := [name for name in names if key(name) == target]:
            return found
    return []


def suggestion(wanted: str, names: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if no name is close."""
    folded = {_folded(name): name for name in names}
    close = difflib.get_close_matches(_folded(wanted), folded, n=1)
    return f" Did you mean '{folded[close[0]]}'?" if close else ""


def _trimmed(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def _folded(name: str) -> str:
    return _trimmed(name).casefold()


def _as_r_reads(name: str) -> str:
    """read.csv turns the header ``dose (mg)`` into ``dose..mg.``, which is then what formulas say."""
    return re.sub(r"\W", ".", re.sub(r"^(?=[\d\W])", "x", _folded(name)))
