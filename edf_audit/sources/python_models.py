"""The pyGAM and statsmodels models in a pickle or a live object."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edf_audit.model.errors import DataError, EdfAuditError, FileError
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import ReadOptions
from edf_audit.sources.applicable import check_options
from edf_audit.sources.containers.contents import CANNOT_SAVE, USE_FORMULA, describe
from edf_audit.sources.containers.limits import check_limit, covariance_limit
from edf_audit.sources.containers.pickle.objects import array, attributes, class_name, well_formed
from edf_audit.sources.containers.pickle.search import Found, find_models


def load_pickled(
    data: bytes, file_size: int, name: str, path: Path, options: ReadOptions
) -> list[LoadedModel]:
    from edf_audit.sources.containers.pickle.machine import CutShort, NotAPickle, unpickle

    try:
        objects = unpickle(data, file_size)
    except CutShort as error:
        raise FileError(f"it is a pickle that is cut short. Copy or save it again. {CANNOT_SAVE}") from error
    except NotAPickle as error:
        raise FileError("it is a damaged pickle" if data[0] == 0x80 else describe(data)) from error
    root = objects[0] if len(objects) == 1 else objects
    found = _fitted_models(root)
    with well_formed("model"):
        entries = sum(_coefficient_count(model) ** 2 for model in found)
    check_limit(entries, covariance_limit(file_size), "covariance entries for a file of its size")
    return _load_all(found, name, path, options)


def load_live(source: object, options: ReadOptions) -> list[LoadedModel]:
    try:
        return _load_all(_fitted_models(source), class_name(source).removesuffix("Wrapper"), None, options)
    except FileError as error:
        raise FileError(f"the object cannot be audited: {error}") from error


def _fitted_models(root: object) -> list[Found]:
    found = find_models(root)
    if fitted := [model for model in found if model.kind != "unfitted"]:
        return fitted
    if found:
        raise FileError(
            f"it holds a {class_name(found[0].model)} that is not fitted. Use what its fit() method returns"
        )
    kind = class_name(root)
    if kind in ("DataFrame", "Table", "ndarray", "_reconstruct", "_frombuffer", "NumpyArrayWrapper"):
        raise FileError(
            f"it holds {'a DataFrame' if kind == 'DataFrame' else 'an array'}, not a GAM. {USE_FORMULA}"
        )
    raise FileError(f"it holds no pyGAM or statsmodels GAM, but an object of type {kind[:60]!r}")


def _coefficient_count(found: Found) -> int:
    return array(attributes(found.model)["coef_" if found.kind == "pygam" else "params"]).size


def _load_all(
    found: Sequence[Found], name: str, path: Path | None, options: ReadOptions
) -> list[LoadedModel]:
    """A model that fails does not cost the others in its file their results."""
    kinds = {model.kind for model in found}
    check_options(options, kinds)
    options = replace(options, shared=options.shared or len(kinds) > 1)
    names = [f"{name}:{model.path}" if model.path else name for model in found]
    outcomes = [_attempt(model, own, path, options) for model, own in zip(found, names, strict=True)]
    if all(isinstance(outcome, EdfAuditError) for outcome in outcomes):
        raise next(outcome for outcome in outcomes if isinstance(outcome, EdfAuditError))
    loaded, notes = [], []
    for model, own, outcome in zip(found, names, outcomes, strict=True):
        if isinstance(outcome, DataError):
            outcome = _without_data(model, own, path, outcome)
        if isinstance(outcome, LoadedModel):
            loaded.append(outcome)
        else:
            notes.append(f"{own} was not audited: {str(outcome).rstrip('.')}.")
    return [replace(loaded[0], notes=(*loaded[0].notes, *notes)), *loaded[1:]]


def _without_data(
    found: Found, name: str, path: Path | None, error: DataError
) -> LoadedModel | EdfAuditError:
    outcome = _attempt(found, name, path, ReadOptions())
    if isinstance(outcome, EdfAuditError):
        return outcome
    return replace(outcome, spec=None, frame=None, saved=None, obstacle=str(error))


def _attempt(found: Found, name: str, path: Path | None, options: ReadOptions) -> LoadedModel | EdfAuditError:
    try:
        if found.kind == "pygam":
            from edf_audit.sources.pygam.load import load_pygam

            with well_formed("pyGAM model"):
                return load_pygam(found, name, path, options)
        from edf_audit.sources.statsmodels.load import load_statsmodels

        with well_formed("statsmodels model"):
            return load_statsmodels(found.model, name, options)
    except EdfAuditError as error:
        return error
