"""Lays blocks out as Markdown for a review form, which should also read well as plain text."""

from __future__ import annotations

import re
from collections.abc import Sequence

from edf_audit.reports.blocks import (
    Banner,
    Block,
    Bullets,
    Code,
    Heading,
    Mark,
    Paragraph,
    Quote,
    Table,
    Title,
    printable,
)
from edf_audit.reports.code import PAGE_WIDTH, code_lines

_MARKUP = re.compile(
    r"""[\\`*\[\]|~$#@]                 # always markup somewhere
    | (?<![^\W_])_ | _(?![^\W_])        # emphasis, which cannot start inside a word
    | :(?=//) | (?<=www)\.              # automatic links
    | ^[-+=](?=[-+= ]) | ^>             # lists, rules and quotations
    """,
    re.VERBOSE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")
_ENTITY = re.compile(r"&(?=\S)")
_TAG = re.compile(r"<(?![\d ])")


def render_markdown(blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_block, blocks)) + "\n"


def escape(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", printable(text).strip())
    return _TAG.sub("&lt;", _ENTITY.sub("&amp;", _LIST_NUMBER.sub(r"\1\\\2", text)))


def _block(block: Block) -> str:
    match block:
        case Title(text):
            return f"# {escape(text)}"
        case Banner(text, _, details, lead):
            return " ".join([f"**{escape(f'{lead} {text}')}**", *map(escape, details)])
        case Heading(text, minor):
            return f"{'###' if minor else '##'} {escape(text)}"
        case Paragraph(text):
            return escape(text)
        case Bullets(items):
            return "\n".join(f"- {escape(item)}" for item in items)
        case Quote(text):
            return "\n".join(f"> {escape(line)}  " for line in text.split("\n")).rstrip()
        case Table(header, align, rows):
            rule = "|" + "".join(" --: |" if letter == "r" else " :-- |" for letter in align)
            return "\n".join([_row(header), rule, *map(_row, rows)])
        case Code(text, language):
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
            return "\n".join([fence + language, *code_lines(block, PAGE_WIDTH), fence])
    raise TypeError(f"Markdown cannot show {type(block).__name__}")


def _row(cells: Sequence[str | Mark]) -> str:
    texts = (
        f"**{escape(cell.text)}**" if isinstance(cell, Mark) and cell.tone == "bad" else escape(str(cell))
        for cell in cells
    )
    return f"| {' | '.join(texts)} |"
