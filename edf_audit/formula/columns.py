"""Columns before incomplete rows are dropped, and R's conversions between their types.

A missing number is nan, and a missing level has the code -1.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from edf_audit.formula.tree import number_text
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array, Column, Factor, take_rows

LOGICAL = ("FALSE", "TRUE")

_SIGNS = " _-–—,;:!?.'‘’\"“”()[]{}@*/\\&#%`^°+±÷×<=>|~−≤≥$£€"
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304"
_PLAIN_LETTERS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o\u0338", "ł": "l\u0338", "đ": "d\u0338"})


class Text(Factor):
    """Text that nobody declared categorical, so that it may be numbers with a mistake among them."""


def logical(truth: Array, missing: Array | bool = False) -> Factor:
    """As in R, a logical column is categorical as a term and 0 or 1 in arithmetic."""
    return Factor(np.where(missing, -1, truth.astype(np.intp)), LOGICAL)


def is_missing(column: Column) -> Array:
    if isinstance(column, Factor):
        return column.codes < 0
    return np.isnan(column) if column.ndim == 1 else np.asarray(np.isnan(column).any(axis=1))


def by_level(column: Factor, values: Sequence[float] | Sequence[int], missing: float) -> Array:
    """For each row, the value that belongs to its level."""
    return np.array([*values, missing])[column.codes]


def text_column(codes: Array, labels: Sequence[str]) -> Text:
    """Text with its levels in R's order. ``labels`` may repeat, or be unused."""
    levels = tuple(sorted({labels[code] for code in _used(codes)}, key=_collation))
    return Text(relevelled(Factor(codes, tuple(labels)), levels).codes, levels)


def relevelled(column: Factor, levels: Sequence[str]) -> Factor:
    """The same values under other levels; a value that is not among them becomes missing."""
    position = {level: code for code, level in enumerate(levels)}
    codes = by_level(column, [position.get(level, -1) for level in column.levels], -1)
    return Factor(codes, tuple(levels), column.ordered)


def as_factor(column: Column) -> Factor:
    if isinstance(column, Factor):
        return Factor(column.codes, column.levels, column.ordered)
    distinct, codes = np.unique(column, return_inverse=True)
    labels = [level_text(value) for value in distinct[~np.isnan(distinct)].tolist()]
    # Numbers that print alike are one level.
    return relevelled(
        Factor(np.where(np.isnan(column), -1, codes), tuple(labels)), list(dict.fromkeys(labels))
    )


def level_text(value: float | str | bool) -> str:
    if isinstance(value, str | bool):
        return value if isinstance(value, str) else LOGICAL[value]
    return str(int(value)) if value.is_integer() else number_text(value)


def as_numbers(column: Column, name: str) -> Array:
    if not isinstance(column, Factor):
        return column
    if set(column.levels) <= set(LOGICAL):
        return by_level(column, [float(level == "TRUE") for level in column.levels], np.nan)
    words = np.flatnonzero(by_level(column, np.isnan(level_numbers(column)).tolist(), False))
    if not words.size:
        raise DataError(f"'{name}' is categorical, but the model needs numbers there.")
    word = column.levels[column.codes[words[0]]]
    raise DataError(
        f"'{name}' must hold numbers, but data row {words[0] + 1} has {word[:60]!r}"
        + (f", and {words.size - 1:,} more rows have text." if words.size > 1 else ".")
    )


def level_numbers(column: Factor) -> list[float]:
    """Each level read as a number; nan where it is not one."""

    def read(level: str) -> float:
        try:
            return np.nan if "_" in level else float(level)
        except ValueError:
            return np.nan

    return [read(level) for level in column.levels]


def looks_numeric(column: Column) -> bool:
    """Whether this is undeclared text that is a number in most rows."""
    if not isinstance(column, Text):
        return False
    return bool(
        np.isfinite(level_numbers(column))[column.codes[column.codes >= 0]].sum() * 2
        > (column.codes >= 0).sum()
    )


def complete_frame(
    columns: Mapping[str, Column], unbounded: Sequence[str] = ()
) -> tuple[dict[str, Column], Array]:
    """The rows with no missing value, without unused levels, and the indices of those rows."""
    missing = {name: is_missing(column) for name, column in columns.items()}
    rows = np.flatnonzero(~np.logical_or.reduce(list(missing.values())))
    if not rows.size:
        worst = max(missing, key=lambda name: missing[name].sum())
        count, total = missing[worst].sum(), missing[worst].size
        raise DataError(f"No row is complete: '{worst}' is missing in {count:,} of {total:,} rows.")
    frame = take_rows(columns, rows)
    for name, column in frame.items():
        if isinstance(column, Factor):
            frame[name] = without_unused_levels(column)
        elif name not in unbounded and np.isinf(column).any():
            row = rows[np.nonzero(np.isinf(column))[0][0]] + 1
            raise DataError(f"'{name}' is infinite in data row {row}. Correct the value, or leave it empty.")
    return frame, rows


def without_unused_levels(column: Factor) -> Factor:
    return relevelled(column, [column.levels[code] for code in _used(column.codes)])


def _used(codes: Array) -> list[int]:
    return np.flatnonzero(np.bincount(codes + 1)[1:]).tolist()


def _collation(text: str) -> tuple[list[int], list[int], str]:
    """R's order in an English locale, which is the Unicode Collation Algorithm's.

    Signs come before digits, and digits before letters. Accents only break ties, and then case does.
    """
    characters = unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN_LETTERS)
    bases = [c for c in characters if not unicodedata.combining(c)]
    ranks = [
        _SIGNS.index(c) if c in _SIGNS else len(_SIGNS) + ord(c) if c.isalnum() else _SIGNS.index("$")
        for c in bases
    ]
    return ranks, [_ACCENTS.find(c) for c in characters], text.swapcase()
