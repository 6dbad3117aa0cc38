"""Code for the user to paste, in the syntax of the library that the model came from."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from edf_audit.model.loaded import LoadedModel
from edf_audit.model.results import Cause
from edf_audit.model.spec import ModelSpec


def model_code(model: LoadedModel, spec: ModelSpec, sp: Sequence[tuple[float, ...]] | None = None) -> str:
    """The model with the basis sizes of ``spec`` and, if its library cannot select λ, that in ``sp``."""
    return _writer(model).model_code(model, spec, sp)


def remedy(model: LoadedModel, cause: Cause) -> str:
    """What to do about a fault that looks like a small k."""
    return _writer(model).remedy(model, cause)


def _writer(model: LoadedModel) -> ModuleType:
    return import_module(f"edf_audit.sources.{'mgcv' if model.source == 'formula' else model.source}.code")
