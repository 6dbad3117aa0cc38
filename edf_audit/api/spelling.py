"""The readers' messages name the command's options. A caller of the library is told of keywords instead."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace

from edf_audit.model.errors import EdfAuditError
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import AuditOptions, ReadOptions, Spelling

_KEYWORDS = {
    field.name.replace("_", "-"): field.name for kind in (ReadOptions, AuditOptions) for field in fields(kind)
} | {"factor": "factors", "formula": "formula", "jobs": "jobs", "k": "k", "match-edf": "match_edf"}
_OPTION = re.compile(rf"""(?<![^\s(])--({"|".join(_KEYWORDS)})(?![\w-])(?: ("[^"]*"|\d+))?""")
_K_OF_A_SMOOTH = re.compile(r'--k "([^"]*)=(\d+)"')
_CURE = re.compile(r"(?<=They do with )--.*")  # options to paste, each with its value


def respelt(message: str, spelling: Spelling) -> str:
    if spelling == "options":
        return message
    message = _K_OF_A_SMOOTH.sub(r'k={"\1": \2}', message)
    message = _CURE.sub(lambda cure: _as_arguments(shlex.split(cure[0])), message)
    return _OPTION.sub(lambda option: f"{_KEYWORDS[option[1]]}={option[2] or ''}", message)


def _as_arguments(words: list[str]) -> str:
    given = {option[2:]: value for option, value in zip(words[::2], words[1::2], strict=False)}
    return ", ".join(
        f"{name}={text.split(',') if name == 'columns' else text!r}" for name, text in given.items()
    )


def with_respelt_notes(model: LoadedModel, spelling: Spelling) -> LoadedModel:
    notes = tuple(respelt(note, spelling) for note in model.notes)
    return replace(model, notes=notes, obstacle=model.obstacle and respelt(model.obstacle, spelling))


@contextmanager
def respelling_errors(spelling: Spelling) -> Iterator[None]:
    try:
        yield
    except EdfAuditError as error:
        error.args = (respelt(str(error), spelling),)
        raise
