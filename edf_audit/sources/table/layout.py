"""Where the table is in a file as people save it: its delimiter, its decimal mark and its header row."""

from __future__ import annotations

import csv
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from edf_audit.sources.table.cells import MISSING_NUMBERS, decimal_mark

SAMPLE_ROWS = 300
_DELIMITERS = "\t;|, "  # the first wins a tie
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,\s']*([eE][-+]?\d+)?")

Row: TypeAlias = list[str]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    decimal: str | None
    header: Row | None
    rows_above: int  # of the first row of data
    width: int


def text_layout(lines: Sequence[str]) -> Layout:
    if not any(line.strip() for line in lines):
        raise ValueError("it is empty.")
    readings = {delimiter: _split(lines, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(readings, key=lambda key: _plausibility(readings[key]))
    rows = readings[delimiter]
    header, start = find_header(rows, _usual_width(rows))
    decimal = decimal_mark([cell for row in rows[start:] for cell in row if _NUMBER.fullmatch(cell)])
    if decimal is None and delimiter == ";" and not any("." in cell for row in rows[start:] for cell in row):
        decimal = ","  # the reason for semicolons
    width = max(_usual_width(rows[start:] or rows), len(header or ()))
    return Layout(delimiter, None if delimiter == decimal else decimal, header, start, width)


def find_header(rows: Sequence[Row], width: int) -> tuple[Row | None, int]:
    """The header, if there is one, and the index of the row after it.

    It is the row with most words above the first row with as many numbers as most rows have. Of two with
    as many words, a title is the one that an empty row sets apart, and units are the lower one.
    """
    filled = [i for i, row in enumerate(rows) if any(row)]
    counts = {i: sum(bool(_NUMBER.fullmatch(cell)) for cell in rows[i]) for i in filled}
    usual = statistics.median_high(counts.values())
    first = next(i for i in filled if counts[i] >= usual)
    used = len({column for row in rows[first:] for column, cell in enumerate(row) if cell})
    candidates = [i for i in filled if i < first and 2 * sum(map(bool, rows[i])) >= min(used, width)]
    if not candidates:
        numbered = [cell for cell in rows[first] if cell] == [
            str(i) for i in range(sum(map(bool, rows[first])))
        ]
        return (rows[first], first + 1) if numbered or not usual else (None, first)

    def rank(i: int) -> tuple[bool, int, int, int]:
        words = sum(bool(cell) and cell.lower() not in MISSING_NUMBERS for cell in rows[i]) - counts[i]
        return not rows[i][0].startswith("#") and len(rows[i]) <= width + 1, words, i - filled.index(i), -i

    best = max(candidates, key=rank)
    return rows[best], best + 1


def column_names(header: Row | None, width: int, last_is_empty: bool) -> list[str]:
    """write.table leaves its row names out of the header; other programs end each row with a delimiter."""
    if header is None:
        return [f"V{i + 1}" for i in range(width)]
    names = [name.strip() for name in header]
    if len(names) == width - 1 and not last_is_empty:
        return ["", *names]
    return names + [""] * (width - len(names))


def _split(lines: Sequence[str], delimiter: str) -> list[Row]:
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    return [
        [cell.strip() for cell in row]
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    ]


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in reversed(rows) if any(row))
    return widths.most_common(1)[0][0] if widths else 1


def _plausibility(rows: Sequence[Row]) -> float:
    """The right delimiter gives a row of names, then rows of one width whose cells are clean numbers."""
    width = _usual_width(rows)
    cells = [cell for row in rows if len(row) == width for cell in row]
    if width == 1:
        return 0.0
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    headed = any(len(row) > max(1, width - 2) and not any(map(_NUMBER.fullmatch, row)) for row in rows)
    return (numbers + 0.1 * len(cells)) / width * (1 if headed else 0.25)
