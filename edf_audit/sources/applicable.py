"""Which options mean something for each source of models. Any other is an error, not ignored."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import fields

from edf_audit.model.errors import EdfAuditError
from edf_audit.model.options import ReadOptions

_ALWAYS = {"data", "time", "group", "space"}
_APPLICABLE = {
    "formula": {field.name for field in fields(ReadOptions)} - {"response", "columns"},
    "mgcv": _ALWAYS | {"factors", "weights", "gamma"},
    "pygam": _ALWAYS | {"response", "columns", "weights", "exposure"},
    "statsmodels": _ALWAYS,
}
_WHY = {
    "formula": "a formula, which names its own columns",
    "mgcv": "a saved R model, which keeps its own settings",
    "pygam": "a pyGAM model, which keeps its own settings",
    "statsmodels": "a statsmodels model, which keeps its own data and settings",
}


def check_options(options: ReadOptions, sources: Collection[str]) -> None:
    """Each option that is given has to apply to one of the ``sources`` at least."""
    for name in () if options.shared else _given(options):
        if not any(name in _APPLICABLE[source] for source in sources):
            flag = {"factors": "factor"}.get(name, name).replace("_", "-")
            raise EdfAuditError(f"--{flag} does not apply to {_WHY[min(sources)]}. Leave it out.")


def _given(options: ReadOptions) -> list[str]:
    defaults = ReadOptions()
    given = []
    for field in fields(options):
        value, default = getattr(options, field.name), getattr(defaults, field.name)
        if value is not None if default is None else (value or default) and value != default:
            given.append(field.name)
    return given
