"""All use of standard input, standard output and standard error."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from edf_audit.model.options import Progress
from edf_audit.reports.blocks import Block
from edf_audit.reports.terminal import displayable, render_terminal


def show(blocks: Sequence[Block]) -> None:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    _write(sys.stdout, render_terminal(blocks, _encoding(sys.stdout), colour) + "\n")


def show_json(document: Mapping[str, Any]) -> None:
    _write(sys.stdout, json.dumps(document, indent=2, allow_nan=False) + "\n")


def complain(message: str) -> None:
    lines = (displayable(line, _encoding(sys.stderr)) for line in message.split("\n"))
    _write(sys.stderr, "edf-audit: " + "\n".join(lines) + "\n")


def read_pasted() -> bytes:
    from edf_audit.sources.reported.load import MAX_BYTES

    if sys.stdin.isatty():
        complain("paste the table or the output, then press Ctrl-D (Ctrl-Z and Enter on Windows)")
    return sys.stdin.buffer.read(MAX_BYTES + 1)


@contextmanager
def progress_line() -> Iterator[Progress | None]:
    """One line of standard error that is rewritten at each step and left blank. Only on a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    width = shutil.get_terminal_size().columns - 1

    def rewrite(step: str) -> None:
        _write(sys.stderr, f"\r{displayable(step, _encoding(sys.stderr)):{width}.{width}}\r")

    try:
        yield rewrite
    finally:
        rewrite("")


def _encoding(stream: TextIO) -> str:
    return stream.encoding or "utf-8"


def _write(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would flush again at exit and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
