"""Lays blocks out as text for an 80-column terminal."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass

import rich.table
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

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
_INDENT = (0, 0, 0, 2)
_LEAST_NAME = 12
_GLUE = "\ue000"  # a space that keeps "k = 40" on one line; displayable text never holds one
_STYLES: dict[Tone, str] = {"good": "bold green", "warn": "bold yellow", "bad": "bold red", "neutral": "bold"}
_SPELLED = {
    "λ": "lambda", "ρ": "rho", "Δ": "Delta", "θ": "theta", "∞": "inf", "≥": ">=", "≤": "<=",
    "−": "-", "–": "-", "×": "x", "·": "*", "′": "'", "²": "^2", "…": "...", "±": "+/-",
}  # fmt: skip


def render_terminal(blocks: Sequence[Block], encoding: str = "utf-8", colour: bool = False) -> str:
    written = io.StringIO()
    console = Console(
        file=written,
        width=WIDTH,
        color_system="standard" if colour else None,
        force_jupyter=False,
        legacy_windows=False,
        _environ={},
    )
    screen = _Screen(encoding)
    for previous, block in zip([None, *blocks], blocks, strict=False):
        if previous is not None and not isinstance(previous, Heading | Title):
            console.line()
        for part in screen.parts(block):
            console.print(part, soft_wrap=isinstance(block, Code))
    return "\n".join(line.rstrip() for line in written.getvalue().replace(_GLUE, " ").splitlines())


def displayable(text: str, encoding: str) -> str:
    """Text that a terminal shows rather than obeys, in characters that it has."""
    text = printable(text)
    if text.isascii():
        return text
    spelled = "".join(char if char.encode(encoding, "ignore") else _SPELLED.get(char, char) for char in text)
    return spelled.encode(encoding, "backslashreplace").decode(encoding)


@dataclass(frozen=True)
class _Screen:
    encoding: str

    def parts(self, block: Block) -> Sequence[RenderableType]:
        match block:
            case Title(text) | Heading(text):
                return [self._text(text, "bold")]
            case Banner(text, tone, details, lead):
                lines = ((lead, "bold"), (text, _STYLES[tone]), (" ".join(details), ""))
                return [self._text(line, style) for line, style in lines if line]
            case Paragraph(text):
                return [Padding(self._text(text), _INDENT)]
            case Bullets(items):
                grid = rich.table.Table.grid(
                    rich.table.Column(width=4), rich.table.Column(overflow="fold", max_width=WIDTH - 4)
                )
                for item in items:
                    grid.add_row(Text("  -"), self._text(item))
                return [grid]
            case Table():
                return [Padding(self._table(block), _INDENT)]
            case Code():
                # Not indented, because Python refuses an indented paste.
                return [self._text(line) for line in code_lines(block, WIDTH)]
        raise TypeError(f"a terminal cannot show {type(block).__name__}")

    def _text(self, text: str, style: str = "") -> Text:
        return Text.styled(displayable(text, self.encoding).replace(" = ", f"{_GLUE}={_GLUE}"), style)

    def _table(self, table: Table) -> rich.table.Table:
        """Names give way before numbers do, and nothing is cut off."""
        laid_out = rich.table.Table(box=None, pad_edge=False, header_style="")
        widths = [
            max(len(str(cell)) for cell in cells) for cells in zip(table.header, *table.rows, strict=True)
        ]
        room_for_names = WIDTH - sum(width + 2 for width in widths[1:]) >= _LEAST_NAME
        for index, (name, align) in enumerate(zip(table.header, table.align, strict=True)):
            laid_out.add_column(
                self._text(name),
                justify="right" if align == "r" else "left",
                overflow="fold",
                no_wrap=index > 0 and room_for_names,
            )
        for row in table.rows:
            laid_out.add_row(
                *(self._text(str(c), _STYLES[c.tone] if isinstance(c, Mark) else "") for c in row)
            )
        return laid_out
