"""All use of standard input, standard output and standard error."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from edf_audit.model.errors import FileError
from edf_audit.model.options import Progress
from edf_audit.reports.blocks import Block
from edf_audit.reports.terminal import displayable, render_terminal


def show(blocks: Sequence[Block]) -> None:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    _write(sys.stdout, render_terminal(blocks, _encoding(sys.stdout), colour) + "\n")


def show_json(document: Mapping[str, Any]) -> None:
    _write(sys.stdout, json.dumps(document, indent=2, allow_nan=False) + "\n")


def complain(message: str) -> None:
    with suppress(FileError):
        _write(sys.stdout, "")  # what click could not write is still waiting
    lines = (displayable(line, _encoding(sys.stderr)) for line in message.split("\n"))
    _write(sys.stderr, "edf-audit: " + "\n".join(lines) + "\n")


def read_pasted() -> bytes:
    from edf_audit.sources.reported.load import MAX_BYTES

    if sys.stdin.isatty():
        complain("paste the table or the output, then press Ctrl-D (Ctrl-Z and Enter on Windows)")
    return sys.stdin.buffer.read(MAX_BYTES + 1)


@contextmanager
def progress_line() -> Iterator[Progress | None]:
    """A line of standard error with the step and a running clock, on a terminal only."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress, table

    step = table.Column(no_wrap=True, ratio=1, overflow="crop")
    columns = (
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False, table_column=step),
    )
    with progress.Progress(
        progress.SpinnerColumn("line"),
        *columns,
        console=console.Console(stderr=True),
        transient=True,
        expand=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as line:
        task = line.add_task("", total=None)
        yield lambda text: line.update(
            task, description=displayable(text, _encoding(sys.stderr)), refresh=True
        )


def _encoding(stream: TextIO) -> str:
    return stream.encoding or "utf-8"


def _write(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python would try again at exit
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):  # `head` may have had enough
            raise FileError(f"cannot write the output: {error.strerror}") from None
