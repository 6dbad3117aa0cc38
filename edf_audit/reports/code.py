"""Breaks long lines of code only where the language allows, so that the result can still be pasted."""

from __future__ import annotations

import re
import textwrap
from itertools import zip_longest

from edf_audit.reports.blocks import Code, Language, printable

_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`"""
_SHELL_STRING = r""""(?:\\.|[^"\\])*"|'[^']*'|\\."""
_HANG = "    "

PAGE_WIDTH = 96


def code_lines(code: Code, width: int) -> list[str]:
    pieces, depth = [], 0
    for line in map(printable, code.text.split("\n")):
        breaks, depth = _breaks(line, code.language, depth)
        pieces += _wrap(line, breaks, code.language, width)
    return pieces


def _wrap(line: str, breaks: list[tuple[int, int]], language: Language, width: int) -> list[str]:
    if len(line) <= width:
        return [line]
    indent = line[: len(line) - len(line.lstrip())]
    if line.lstrip().startswith("#"):
        return textwrap.wrap(line, width, subsequent_indent=f"{indent}# ", break_long_words=False)
    ending = " \\" if language == "console" else ""
    pieces, start, prefix = [], 0, ""
    while len(prefix) + len(line) - start > width and (ahead := [b for b in breaks if b[0] > start]):
        room = start + width - len(prefix) - len(ending)
        fitting = [(-rank, position) for position, rank in ahead if position <= room]
        late = [choice for choice in fitting if choice[1] - start > width // 3]
        end = max(late or fitting)[1] if fitting else ahead[0][0]
        pieces.append(prefix + line[start:end] + ending)
        start, prefix = end + 1, indent + _HANG
    return [*pieces, prefix + line[start:]]


def _breaks(line: str, language: Language, depth: int) -> tuple[list[tuple[int, int]], int]:
    """The spaces that may become line breaks, each with a rank: lower is a more natural place.

    Python and R ignore a line break inside brackets, and R also after an operator. A shell needs a backslash.
    ``depth`` counts the brackets that are open before the line, and is returned as it stands after it.
    """
    quoted = _SHELL_STRING if language == "console" else _STRING
    words = list(re.finditer(rf"#.*|(?:{quoted}|\S)+", line))  # a comment is one word
    breaks = []
    for word, following in zip_longest(words, words[1:]):
        bare = re.sub(f"{quoted}|#.*", "", word.group())
        depth += sum(map(bare.count, "([")) - sum(map(bare.count, ")]"))
        if following is None:
            break
        if language == "console":
            breaks.append((word.end(), 0 if following.group().startswith("-") else 1))
        elif word.group().endswith((",", "+", "~")) and (depth > 0 or language == "r"):
            breaks.append((word.end(), depth))
    return breaks, depth
