"""Breaks long lines of code only where the language allows, so that the result can still be pasted."""

from __future__ import annotations

import re
import textwrap

from edf_audit.reports.blocks import Code, Language, printable

_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`"""
_SHELL_STRING = r""""(?:\\.|[^"\\])*"|'[^']*'|\\."""
_HANG = "    "

PAGE_WIDTH = 96


def code_lines(code: Code, width: int) -> list[str]:
    lines = (printable(line) for line in code.text.split("\n"))
    return [piece for line in lines for piece in _wrap(line, code.language, width)]


def _wrap(line: str, language: Language, width: int) -> list[str]:
    if len(line) <= width:
        return [line]
    indent = line[: len(line) - len(line.lstrip())]
    if line.lstrip().startswith("#"):
        return textwrap.wrap(line, width, subsequent_indent=f"{indent}# ", break_long_words=False)
    ending = " \\" if language == "console" else ""
    breaks = _breaks(line, language)
    pieces, start, prefix = [], 0, ""
    while len(prefix) + len(line) - start > width and (ahead := [b for b in breaks if b[0] > start]):
        room = start + width - len(prefix) - len(ending)
        fitting = [(-rank, position) for position, rank in ahead if position <= room]
        late = [choice for choice in fitting if choice[1] - start > width // 3]
        end = max(late or fitting)[1] if fitting else ahead[0][0]
        pieces.append(prefix + line[start:end] + ending)
        start, prefix = end + 1, indent + _HANG
    return [*pieces, prefix + line[start:]]


def _breaks(line: str, language: Language) -> list[tuple[int, int]]:
    """The spaces that may become line breaks, each with a rank: lower is a more natural place.

    Python and R ignore a line break inside brackets, and R also after an operator. A shell needs a backslash.
    """
    quoted = _SHELL_STRING if language == "console" else _STRING
    words = list(re.finditer(rf"#.*|(?:{quoted}|\S)+", line))  # a comment is one word
    breaks, depth = [], 0
    for word, following in zip(words, words[1:], strict=False):
        bare = re.sub(f"{quoted}|#.*", "", word.group())
        depth += sum(map(bare.count, "([")) - sum(map(bare.count, ")]"))
        if language == "console":
            breaks.append((word.end(), 0 if following.group().startswith("-") else 1))
        elif word.group().endswith((",", "+", "~")) and (depth > 0 or language == "r"):
            breaks.append((word.end(), depth))
    return breaks
