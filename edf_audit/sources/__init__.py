"""Turns whatever the user hands over into ``LoadedModel``s. A file is known by its content alone."""

from __future__ import annotations

import os
import re
from pathlib import Path

from edf_audit.model.errors import FileError
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import ReadOptions
from edf_audit.sources.applicable import check_options

_FORMULA = re.compile(r"(?!~[\w.-]*[/\\])[^~]*~")  # a tilde, but not that of a home folder


def read(source: object, options: ReadOptions) -> list[LoadedModel]:
    """The models in ``source``: the path of a model file, a formula, or a live model or Pipeline."""
    if isinstance(source, str) and _is_formula(source, options):
        from edf_audit.sources.mgcv.from_formula import load_formula

        check_options(options, {"formula"})
        return [load_formula(source, options)]
    if isinstance(source, str | os.PathLike):
        return _read_file(Path(os.path.expanduser(source)), options)
    from edf_audit.sources.python_models import load_live

    return load_live(source, options)


def _is_formula(text: str, options: ReadOptions) -> bool:
    """A file's name can have a tilde too, and a missing file must not be reported as a bad formula."""
    plausible = "(" in text or options.data is not None
    return plausible and bool(_FORMULA.match(text)) and not os.path.exists(text)


def _read_file(path: Path, options: ReadOptions) -> list[LoadedModel]:
    from edf_audit.sources.containers.compression import read_contents
    from edf_audit.sources.containers.contents import describe, may_be_pickle
    from edf_audit.sources.python_models import load_pickled

    name = path.name if path.is_absolute() else str(path)
    try:
        data, size = read_contents(path, lambda head: may_be_pickle(head) or _is_r_data(head))
        if may_be_pickle(data):
            return load_pickled(data, size, name, path, options)
        if not _is_r_data(data):
            raise FileError(describe(data))
        from edf_audit.sources.mgcv.load import load_mgcv

        check_options(options, {"mgcv"})
        return load_mgcv(data, name, options, size)
    except FileError as error:
        raise FileError(f"{path}: {error}") from error


def _is_r_data(data: bytes) -> bool:
    from edf_audit.sources.containers.r.serial import is_r_data

    return is_r_data(data)
