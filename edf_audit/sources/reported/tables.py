"""The tables of smooths in a text, whether their cells are delimited or lined up as R prints them."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from edf_audit.model.errors import DataError
from edf_audit.sources.reported.headings import NUMBERS, meaning, unspaced

Row: TypeAlias = dict[str, str]  # cells by their meaning; an empty one is ""

SMOOTH = re.compile(r"(s|te|ti|t2)(?:\.(\d+))? ?\(")
_MAX_LINE = 5_000  # a longer line is prose
_MAX_LABEL = 200
_QUOTING = re.compile(r"^ *(#+>?|>)+")  # knitr, reprex and e-mail mark each line of output
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00\x1b\u200b]")  # a tibble's colours, and what cannot be seen
_QUOTED_CELL = re.compile(r'(?<![^,;\t\n])"[^"]{0,500}"(?![^,;\t\r\n])')
_WORD = re.compile(r"(?:< ?|(?:\d{1,7} [x×] )+|\S*?\de[-+] +(?=\d)|(?:s|te|ti|t2)\([^()]{0,200}\))?\S*")
_STARS = re.compile(r"\s(\*+|\.)\s*$")
_VALUE = re.compile(r"<? ?[-+−]?[.,]?\d.*|NA|NaN|Inf|[-–—]")
_TYPES = re.compile(r"(\s*<[a-z]+>)+\s*")
_HIDDEN = re.compile(r"\b(\d{1,9}) more rows?|omitted (\d{1,9}) rows?")
_SCORE = re.compile(r"(?:^|\s)-?(f?REML|ML|GCV|UBRE|NCV|GACV) = ")
_SUBHEADING = re.compile(r"[\w .:-]{1,40}")
_AFTER_FORMULA = re.compile(r"Parametric|Approximate|Estimated|Random|$")
_ABSENT = ("", "na", "n/a", "nan", "<na>")


@dataclass
class Table:
    fields: set[str]
    rows: list[Row]
    formula: list[str]  # the lines under the last "Formula:" above it
    method: str  # from gam.check above it, or from the foot of its summary()
    hidden: int = 0  # rows that R did not print

    @property
    def labelled(self) -> bool:
        """Whether it writes smooths as s(x)."""
        return any(SMOOTH.match(row.get("term", "")) for row in self.rows)


@dataclass
class _Block:
    """The lines under one row of headings. R wraps a wide table into several."""

    headings: list[str]
    delimiter: str | None
    starts: list[int]  # where each heading begins, if there is no delimiter
    cells: list[list[str]] = field(default_factory=list)

    @property
    def fields(self) -> list[str]:
        return [meaning(heading) for heading in self.headings]


def lines_of(text: str) -> list[str]:
    text = _QUOTED_CELL.sub(lambda cell: " ".join(cell[0].splitlines()), _CONTROL.sub("", text))
    lines = text.replace("\xa0", " ").splitlines()
    return [_QUOTING.sub("", line) for line in lines if len(line) < _MAX_LINE]


def find_tables(lines: Sequence[str]) -> list[Table]:
    found: list[tuple[Table, list[_Block]]] = []
    block: _Block | None = None
    formula: list[str] = []
    method, in_formula = "", False
    for line in lines:
        text = line.strip()
        in_formula = in_formula and not (any(formula) and _AFTER_FORMULA.match(text))
        if text.startswith("Formula:"):
            formula, in_formula, block = [text.removeprefix("Formula:")], True, None
        elif in_formula:
            formula.append(text)
        elif header := _header(line, wrapped=not (block and block.delimiter)):
            if not (found and _continues(header, found[-1][1])):
                found.append((Table(set(), [], formula, method), []))
            found[-1][1].append(block := header)
            if "edf" in header.fields:
                formula, method = [], ""
        elif text.startswith("Method: "):
            method = text.split()[1]
        elif found and (score := _SCORE.search(text)):
            found[-1][0].method = found[-1][0].method or score[1]
        elif found and (hidden := _HIDDEN.search(text)):
            found[-1][0].hidden = int(hidden[1] or hidden[2])
        elif block and text and not _TYPES.fullmatch(text) and not _add_line(block, line):
            block = None
    for table, blocks in found:
        if any("edf" in block.fields for block in blocks):
            _fill(table, blocks)
    tables = [table for table, _ in found if table.rows]
    # Beside smooths written as s(x), a table of other things with an edf compares whole models.
    if any(table.labelled for table in tables):
        return [table for table in tables if table.labelled or table.fields & {"k", "k'"}]
    return tables


def _header(line: str, wrapped: bool) -> _Block | None:
    """If the table can be ``wrapped``, edf may be in another of its blocks."""
    for delimiter in "\t;|,":
        headings = _split(line, delimiter) if delimiter in line else []
        if {"edf", "estimate"} & set(map(meaning, headings)) and not any(map(SMOOTH.match, headings)):
            return _Block(headings, delimiter, [])
    words = list(re.finditer(r"\S+", unspaced(line)))
    known = [meaning(word[0]) for word in words if meaning(word[0])]
    if 2 * len(known) >= len(words) if "edf" in known else wrapped and 0 < len(known) == len(words):
        return _Block([word[0] for word in words], None, [word.start() for word in words])
    return None


def _continues(header: _Block, blocks: Sequence[_Block]) -> bool:
    earlier = {name for block in blocks for name in block.fields}
    printed = not any(block.delimiter for block in (header, *blocks)) and all(block.cells for block in blocks)
    return printed and "estimate" not in earlier and not earlier & set(header.fields) - {""}


def _split(line: str, delimiter: str) -> list[str]:
    """A typed te(x,z) has no quotes to protect its comma."""
    cells: list[str] = []
    for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)):
        if (
            delimiter == ","
            and cells
            and len(cells[-1]) < _MAX_LABEL
            and cells[-1].count("(") > cells[-1].count(")")
        ):
            cell = f"{cells.pop()},{cell}"
        cells.append(cell.strip())
    return cells


def _add_line(block: _Block, line: str) -> bool:
    """False if the line ends the block."""
    if block.delimiter:
        cells = _split(line, block.delimiter)
        if block.cells and _heads_another_table(cells):
            return False
        block.cells.append(cells)
        return True
    if not line.strip("-=_─ \t"):
        return not block.cells or line.strip() != "---"
    fields = block.fields
    words = [word for word in _WORD.finditer(_STARS.sub("", line)) if word[0]]
    if "term" in fields and len(words) > len(fields) and words[0][0].isdecimal():
        words = words[1:]  # the row's number
    after = len(fields) - (fields.index("term") + 1 if "term" in fields else 0)
    cells = [word[0] for word in words]
    cut = len(cells) - after
    if fields[:2] == ["term", "basis"] and cut > 1:  # both can have spaces, and tibbles align them left
        end = next((i for i in range(1, cut + 1) if words[i].start() == block.starts[1]), 1)
        cells = [" ".join(cells[:end]), " ".join(cells[end : cut + 1]), *cells[cut + 1 :]]
    elif cut > 0:
        first = fields.index("term") if "term" in fields else 0
        before = 0 if SMOOTH.match(cells[0]) else first  # a model is named only on its first row
        cells = [*cells[:before], *[""] * (first - before), " ".join(cells[before:cut]), *cells[cut:]]
    cells = [cell.strip('"') for cell in cells]
    values = [cell for name, cell in zip(fields[::-1], cells[::-1], strict=False) if name in NUMBERS]
    if cut > 0 and len(cells) >= len(fields) and all(map(_VALUE.fullmatch, values)):
        block.cells.append(cells)
        return True
    if cells and SMOOTH.match(cells[0]) and set(fields) & {"edf", "k'"}:
        raise DataError(f"The line '{line.strip()[:80]}' should have values for {', '.join(block.headings)}.")
    return "term" in fields and bool(_SUBHEADING.fullmatch(line.strip()))


def _heads_another_table(cells: Sequence[str]) -> bool:
    words = [word for word in map(_plain, cells) if word]
    return len(words) > 1 and not any(_VALUE.fullmatch(word) or SMOOTH.match(word) for word in words)


def _fill(table: Table, blocks: Sequence[_Block]) -> None:
    """Wrapped blocks list the same rows in the same order. Two rows can have one label."""
    table.rows = [{} for _ in blocks[0].cells]
    for block in blocks:
        columns = _columns(block)
        if block is not blocks[0] and len(block.cells) != len(table.rows):
            raise DataError(
                f"The wrapped part headed '{' '.join(block.headings)}' has rows missing or added."
            )
        table.fields |= columns.keys()
        for row, cells in zip(table.rows, block.cells, strict=True):
            for name, index in columns.items():
                row.setdefault(name, _plain(cells[index]) if index < len(cells) else "")


def _columns(block: _Block) -> dict[str, int]:
    """Where each field is. R leaves the heading of its row names out."""
    fields, width = block.fields, max(map(len, block.cells), default=0)
    numbered = all(cells[0].isdecimal() for cells in block.cells)
    if width > len(fields) and (not block.delimiter or fields[0] in NUMBERS or (numbered and fields[0])):
        fields = ["", *fields]
    columns: dict[str, int] = {}
    for index, name in enumerate(fields):
        if columns.setdefault(name, index) != index and name in ("k", "k'", "edf"):
            raise DataError(
                f"The table has two columns for {name}. Keep only one, and give each model rows of its own."
            )
    columns.pop("", None)
    if "term" not in columns and (others := [index for index, name in enumerate(fields) if not name]):
        columns["term"] = max(others, key=lambda index: _likeness(block, index))
    return columns


def _likeness(block: _Block, index: int) -> tuple[int, int]:
    """How far a column looks like the smooths' labels."""
    cells = [row[index] for row in block.cells if index < len(row)]
    return sum(bool(SMOOTH.match(cell)) for cell in cells), any(re.match(r"[^\W\d]", cell) for cell in cells)


def _plain(cell: str) -> str:
    """Dashes stand for an empty cell, and Markdown has rules, emphasis and escapes."""
    return "" if cell.strip("-–—:` ").lower() in _ABSENT else cell.strip("*` ").replace("\\_", "_")
