"""The gam, bam, gamm and gamm4 models in an R file, read without R."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edf_audit.formula.code import FitCall
from edf_audit.model.errors import DataError, EdfAuditError, FileError, UnsupportedError
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import ReadOptions
from edf_audit.sources.containers.limits import MAX_MODELS, check_limit
from edf_audit.sources.containers.r.objects import NULL, RObject
from edf_audit.sources.containers.r.serial import read_r
from edf_audit.sources.mgcv.call import fit_call
from edf_audit.sources.mgcv.code import RWriter
from edf_audit.sources.mgcv.frame import model_frame, with_table
from edf_audit.sources.mgcv.smooths import call_positions, variables_by_margin
from edf_audit.sources.mgcv.spec import check_refittable, model_spec, saved_fit
from edf_audit.sources.mgcv.summary import model_summary

_KINDS_SHOWN = 6
_PATH_SHOWN = 200


def load_mgcv(
    data: bytes, name: str, options: ReadOptions, file_size: int | None = None
) -> list[LoadedModel]:
    """``data`` is already decompressed, and ``file_size`` is what it took on disk.

    A model that cannot be read costs the others nothing but a note.
    """
    root = read_r(data, file_size)
    models: list[LoadedModel] = []
    errors: dict[str, EdfAuditError] = {}
    found = list(_find_models(root))
    for path, gam, mixed in found:
        try:
            with np.errstate(all="ignore"):
                model, error = _load(gam, mixed, name + path, options)
        except FileError as unreadable:
            errors[path] = unreadable
            continue
        models.append(model)
        if error is not None:
            errors[path] = error
    if len(errors) == len(found):
        raise next(iter(errors.values()), FileError(_contents(root)))
    skipped = [
        f"{name}{path} was left out: {error}."
        for path, error in errors.items()
        if isinstance(error, FileError)
    ]
    return [replace(models[0], notes=(*models[0].notes, *skipped)), *models[1:]]


def _load(
    gam: RObject, mixed: RObject, name: str, options: ReadOptions
) -> tuple[LoadedModel, DataError | None]:
    """The model, and the error if the user's table does not go with it."""
    summary = model_summary(gam)
    call = fit_call(gam, mixed)
    dropped = gam["na.action"] or gam["model"].attribute("na.action")
    model = LoadedModel(name, "mgcv", summary, rows_dropped=len(dropped.numbers()), writer=RWriter(call))
    try:
        check_refittable(gam, mixed, call)
        frame = model_frame(gam, call, options)
        spec = model_spec(gam, call, frame, options)
        saved = saved_fit(gam, frame)
        return with_table(replace(model, spec=spec, frame=frame, saved=saved), gam, call, options), None
    except (UnsupportedError, DataError) as error:
        blocked = replace(model, obstacle=str(error), next_step=_doubled_fit(gam, model, call))
        return blocked, error if isinstance(error, DataError) else None


def _doubled_fit(gam: RObject, model: LoadedModel, call: FitCall) -> str:
    """R code for the first step of the check: twice the columns, so a tensor's margins share the factor."""
    assert model.summary is not None
    smooths = gam["smooth"].elements()
    sizes = {}
    for position, smooth, term in zip(call_positions(smooths), smooths, model.summary.terms, strict=True):
        if term.resizable:
            doubled = [int(np.ceil(k * 2 ** (1 / len(term.k)))) for k in term.k]
            sizes[position] = dict(zip(variables_by_margin(smooth), doubled, strict=True))
    fitted = "doubled$gam" if call.function.startswith("gamm") else "doubled"
    return f"doubled <- {call.resized(sizes).code()}\nsummary({fitted})  # did any edf rise?"


def _find_models(root: RObject) -> Iterator[tuple[str, RObject, RObject]]:
    """Each model with its path and, for gamm and gamm4, the mixed model beside it."""
    pending, seen, count = [("", root, NULL)], set(), 0
    while pending:
        path, value, parent = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if "gam" in value.classes:
            count += 1
            check_limit(count, MAX_MODELS, "models in one file")
            yield path, value, (parent["lme"] or parent["mer"]) if path.endswith("$gam") else NULL
            continue
        children = [
            (f"${key}" if key else f"[[{i}]]", child)
            for i, (key, child) in enumerate(value.items(), 1)
            if _may_hold_models(child)
        ]
        if value.kind == "S4":
            children = [
                (f"@{key}", child)
                for key, child in (value.attributes or {}).items()
                if _may_hold_models(child)
            ]
        pending += [((path + step)[-_PATH_SHOWN:], child, value) for step, child in reversed(children)]


def _may_hold_models(value: RObject) -> bool:
    return value.kind in ("list", "pairlist", "environment", "S4")


def _contents(root: RObject) -> str:
    values = root.elements() if root.kind in ("pairlist", "environment") else [root]
    kinds = list(dict.fromkeys((value.classes or [value.kind])[0][:40] for value in values))
    if "gam.prefit" in kinds:
        return "it holds a model that was set up with fit=FALSE and never fitted"
    if "Gam" in kinds:
        return "it holds a model from the gam package, which has no basis dimension k to audit"
    shown = ", ".join(kinds[:_KINDS_SHOWN]) + (", ..." if len(kinds) > _KINDS_SHOWN else "")
    held = f"an R object of class {shown}" if len(values) == 1 else f"{len(values):,} R objects ({shown})"
    advice = (
        ". To audit a table, save it as CSV and give --formula"
        if set(kinds) <= {"data.frame", "tbl_df"}
        else ""
    )
    return f"it holds {held}, and no GAM fitted by mgcv{advice}"
