"""Writes a report whole or not at all, and never over an input."""

from __future__ import annotations

import os
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from edf_audit.model.errors import FileError

_FORMATS = {".html": "html", ".htm": "html", ".md": "markdown", ".csv": "csv"}


def report_format(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise FileError(f"cannot write {path}: a report's name must end in .html, .md or .csv")
    return _FORMATS[path.suffix.lower()]


def check_destination(path: Path, inputs: Sequence[Path]) -> None:
    """Raise now whatever writing to ``path`` would raise after the work."""
    report_format(path)
    with _writing(path) as target:
        if target.exists():
            if any(source.exists() and target.samefile(source) for source in inputs):
                raise FileError(f"cannot write {path}: it is an input; choose another name for the report")
            if not target.is_file():
                raise FileError(f"cannot write {path}: it is not an ordinary file")
            if not os.access(target, os.W_OK):
                raise FileError(f"cannot write {path}: it is read-only")
        if not target.parent.is_dir():
            raise FileError(f"cannot write {path}: there is no folder {path.parent}")
        tempfile.TemporaryFile(dir=target.parent).close()


def write_whole(path: Path, text: str) -> None:
    """The text goes to a neighbouring file that then takes the name, which the system does in one step."""
    with _writing(path) as target:
        draft = target.with_name(f".edf-audit-{secrets.token_hex(8)}.tmp")
        try:
            draft.write_text(text, encoding="utf-8", newline="")
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[Path]:
    try:
        yield Path(os.path.realpath(os.path.expanduser(path)))
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from error
