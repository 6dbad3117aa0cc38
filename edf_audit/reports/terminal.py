"""Lays blocks out as text for an 80-column terminal."""

from __future__ import annotations

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import click

from edf_audit.reports.blocks import (
    Banner,
    Block,
    Bullets,
    Code,
    Heading,
    Mark,
    Paragraph,
    Table,
    Title,
    Tone,
    printable,
)
from edf_audit.reports.code import code_lines

WIDTH = 80
_INDENT = "  "
_GAP = "  "
_GLUE = "\0"  # a space that keeps "k = 40" on one line; displayable text never holds one
_COLOURS: dict[Tone, str | None] = {"good": "green", "warn": "yellow", "bad": "red", "neutral": None}
_SPELLED = {
    "λ": "lambda", "ρ": "rho", "Δ": "Delta", "θ": "theta", "∞": "inf", "≥": ">=", "≤": "<=",
    "−": "-", "–": "-", "×": "x", "·": "*", "′": "'", "²": "^2", "…": "...", "±": "+/-",
}  # fmt: skip


def render_terminal(blocks: Sequence[Block], encoding: str = "utf-8", colour: bool = False) -> str:
    screen = _Screen(encoding, colour)
    lines: list[str] = []
    for previous, block in zip([None, *blocks], blocks, strict=False):
        if previous is not None and not isinstance(previous, Heading | Title):
            lines.append("")
        lines += screen.lines(block)
    return "\n".join(line.rstrip() for line in lines)


def displayable(text: str, encoding: str) -> str:
    """Text that a terminal shows rather than obeys, in characters that it has."""
    text = printable(text)
    if text.isascii():
        return text
    spelled = "".join(char if char.encode(encoding, "ignore") else _SPELLED.get(char, char) for char in text)
    return spelled.encode(encoding, "backslashreplace").decode(encoding)


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


@dataclass(frozen=True)
class _Screen:
    encoding: str
    colour: bool

    def lines(self, block: Block) -> list[str]:
        match block:
            case Title(text) | Heading(text):
                return [self._bold(line) for line in self._wrap(text)]
            case Banner(text, tone, details):
                answer = [self._bold(line, tone) for line in self._wrap(text)]
                return answer + self._wrap(" ".join(details))
            case Paragraph(text):
                return self._wrap(text, _INDENT, _INDENT)
            case Bullets(items):
                return [line for item in items for line in self._wrap(item, f"{_INDENT}- ", _INDENT * 2)]
            case Table():
                return self._table(block)
            case Code():
                # Not indented, because Python refuses an indented paste.
                return [displayable(line, self.encoding) for line in code_lines(block, WIDTH)]
        raise TypeError(f"a terminal cannot show {type(block).__name__}")

    def _bold(self, text: str, tone: Tone = "neutral") -> str:
        return click.style(text, fg=_COLOURS[tone], bold=True) if self.colour else text

    def _wrap(self, text: str, first: str = "", rest: str = "") -> list[str]:
        text = displayable(text, self.encoding)
        width = max(WIDTH // 2, WIDTH - (_width(text) - len(text)))
        glued = text.replace(" = ", f"{_GLUE}={_GLUE}")
        lines = textwrap.wrap(
            glued, width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
        )
        return [line.replace(_GLUE, " ") for line in lines]

    def _table(self, table: Table) -> list[str]:
        """The first column gives way: a name that does not fit stands on a line above its numbers."""
        rows = [table.header, *table.rows]
        texts = [[displayable(str(cell), self.encoding) for cell in row] for row in rows]
        widths = [max(map(_width, column)) for column in zip(*texts, strict=True)]
        widths[0] = max(
            0, min(widths[0], WIDTH - len(_INDENT) - sum(widths[1:]) - len(_GAP) * len(widths[1:]))
        )
        lines = []
        for row, text in zip(rows, texts, strict=True):
            if _width(text[0]) > widths[0]:
                lines += self._wrap(text[0], _INDENT, _INDENT)
                text[0] = ""
            lines.append(_INDENT + _GAP.join(map(self._cell, row, text, widths, table.align)))
        return lines

    def _cell(self, cell: str | Mark, text: str, width: int, align: str) -> str:
        padding = " " * (width - _width(text))
        shown = self._bold(text, cell.tone) if isinstance(cell, Mark) else text
        return padding + shown if align == "r" else shown + padding
