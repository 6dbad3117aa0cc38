"""A formula's text as words, numbers, strings and signs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from edf_audit.formula.tree import Mistake, Span

_TOKEN = re.compile(
    r"""(?P<space>\s+|\#[^\n]*)
      | (?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?L?)
      | (?P<word>([^\W\d]|\.)[\w.]*)
      | (?P<name>`([^`\\]|\\.)+`)
      | (?P<string>"([^"\\]|\\.)*"|'([^'\\]|\\.)*')
      | (?P<sign>%in%|%/%|%%|\*\*|::|[=!<>]=|&&|\|\||[-+*/^:~!&|<>=(),$])""",
    re.VERBOSE | re.DOTALL,
)
# What a word processor or a PDF makes of a formula. Each is one character, so positions are kept.
_TYPESET = str.maketrans("“”‘’−–∼˜", "\"\"''--~~")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


class Token(NamedTuple):
    kind: str  # a group of _TOKEN, or "end"
    text: str  # without its quotes
    span: Span


def tokenize(text: str) -> Iterator[Token]:
    plain = text.translate(_TYPESET)
    position = 0
    while position < len(text):
        found = _TOKEN.match(text, position) or _TOKEN.match(plain, position)
        if found is None:
            unclosed = plain[position] in "\"'`"
            problem = (
                "This quote is never closed" if unclosed else f"A formula cannot hold {text[position]!r}"
            )
            raise Mistake(problem, (position, position + 1))
        kind, word, position = str(found.lastgroup), found.group(), found.end()
        if kind in ("name", "string"):
            yield Token(kind, _ESCAPE.sub(r"\1", word[1:-1]), found.span())
        elif kind != "space":
            yield Token(kind, "^" if word == "**" else word, found.span())
    yield Token("end", "", (len(text), len(text) + 1))
