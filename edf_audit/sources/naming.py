"""Unique names for smooths and columns, where a library lets two share one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import numpy as np

from edf_audit.model.frame import Column, Factor


def numbered(labels: Iterable[str]) -> list[str]:
    """Repeats get a number: s(0), s(0).2."""
    seen: Counter[str] = Counter()
    unique = []
    for label in labels:
        seen[label] += 1
        unique.append(label if seen[label] == 1 else f"{label}.{seen[label]}")
    return unique


def add_column(frame: dict[str, Column], name: str, column: Column) -> str:
    """Put the column in the frame, and return its name there, which is primed if another column has it."""
    while name in frame and not _same(frame[name], column):
        name += "'"
    frame[name] = column
    return name


def _same(first: Column, second: Column) -> bool:
    if isinstance(first, Factor) or isinstance(second, Factor):
        return False
    return np.array_equal(first, second)
