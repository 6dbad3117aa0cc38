"""A document before it is laid out. The terminal, Markdown and HTML each render these same blocks.

Every string in a block is plain text, whoever wrote it; escaping is the renderer's job.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

Tone: TypeAlias = Literal["good", "warn", "bad", "neutral"]
Language: TypeAlias = Literal["r", "python", "console"]


@dataclass(frozen=True)
class Mark:
    """A verdict or status in a table."""

    text: str
    tone: Tone

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Title:
    """Starts a model's part of the document."""

    text: str


@dataclass(frozen=True)
class Banner:
    """The answer, and then whatever qualifies it."""

    text: str
    tone: Tone
    details: Sequence[str] = ()
    lead: str = ""  # a line that stands above the answer


@dataclass(frozen=True)
class Heading:
    text: str
    minor: bool = False


@dataclass(frozen=True)
class Paragraph:
    text: str
    aside: bool = False  # help with reading, rather than a finding


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    align: str  # a letter for each column: "l" for short text, "r" for numbers, "p" for prose
    rows: Sequence[Sequence[str | Mark]]


@dataclass(frozen=True)
class Code:
    text: str
    language: Language


@dataclass(frozen=True)
class Quote:
    """Prose that is meant to be copied."""

    text: str


@dataclass(frozen=True)
class Pictures:
    """PNG images that stand side by side, each with its description."""

    images: Sequence[tuple[bytes, str]]


Block: TypeAlias = Title | Banner | Heading | Paragraph | Bullets | Table | Code | Quote | Pictures


def printable(text: str) -> str:
    """Control characters, line breaks and direction overrides are spelled out instead of obeyed."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
