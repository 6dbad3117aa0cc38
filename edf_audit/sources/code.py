"""Code for the user to paste, in the syntax of the library that the model came from."""

from __future__ import annotations

from collections.abc import Sequence

from edf_audit.model.loaded import LoadedModel
from edf_audit.model.spec import ModelSpec


def model_code(model: LoadedModel, spec: ModelSpec, sp: Sequence[tuple[float, ...]] | None = None) -> str:
    """The user's model, changed into ``spec``. ``sp`` is the λ to hold, where it is not negative."""
    assert model.writer is not None, "only a model that was refitted gets code"
    return model.writer.code(model, spec, sp)
