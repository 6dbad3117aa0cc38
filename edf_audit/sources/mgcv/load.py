"""The gam, bam, gamm and gamm4 models in an R file, read without R."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from edf_audit.formula.literals import is_literal
from edf_audit.formula.tree import Constant, Name
from edf_audit.model.errors import DataError, EdfAuditError, FileError, UnsupportedError
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import ReadOptions
from edf_audit.model.spec import ModelSpec
from edf_audit.sources.containers.limits import MAX_MODELS, check_limit
from edf_audit.sources.containers.r.objects import NULL, RObject
from edf_audit.sources.containers.r.serial import read_r
from edf_audit.sources.mgcv.bam import as_bam_fitted, in_written_order
from edf_audit.sources.mgcv.call import fit_call, frame_expressions, is_two_stage, member
from edf_audit.sources.mgcv.code import FIT, RWriter
from edf_audit.sources.mgcv.criterion import held_lambdas
from edf_audit.sources.mgcv.doubled import doubled_fit
from edf_audit.sources.mgcv.frame import has_rows, model_frame, with_table
from edf_audit.sources.mgcv.mixed import error_variables, saved_errors, with_error_columns, with_errors
from edf_audit.sources.mgcv.placeholders import fitted_in_a_loop, names_its_rows
from edf_audit.sources.mgcv.residuals import stored_residuals
from edf_audit.sources.mgcv.spec import check_refittable, model_spec, saved_fit
from edf_audit.sources.mgcv.summary import model_summary

_KINDS_SHOWN = 6
_PATH_SHOWN = 200
_WRAPPERS = {"train", "model_fit", "workflow"}  # of caret and tidymodels


@dataclass(frozen=True)
class _Found:
    path: str
    gam: RObject
    mixed: RObject  # for gamm and gamm4, the mixed model beside it
    inside: tuple[str, ...]  # the way to it from what the user thinks of as the model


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
    looped = fitted_in_a_loop([each.gam for each in found])
    for index, each in enumerate(found):
        path = each.path
        try:
            with np.errstate(all="ignore"):
                model, error = _load(each, name + path, options, index in looped)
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
    found: _Found, name: str, options: ReadOptions, looped: bool
) -> tuple[LoadedModel, DataError | None]:
    """The model, and the error if the user's table does not go with it."""
    gam, mixed = found.gam, found.mixed
    summary = model_summary(gam)
    writer = _writer(found, options, looped)
    call = writer.call
    dropped = gam["na.action"] or gam["model"].attribute("na.action")
    model = LoadedModel(name, "mgcv", summary, rows_dropped=len(dropped.numbers()), writer=writer)
    try:
        check_refittable(gam, mixed, call)
        errors = saved_errors(gam, mixed)
        frame = with_error_columns(model_frame(gam, call, options, error_variables(errors)), errors)
        spec = with_errors(_with_held_lambdas(model_spec(gam, call, frame, options), gam), errors, gam, mixed)
        saved = saved_fit(gam, frame)
        saved = as_bam_fitted(saved, gam, spec, frame) if call.function == "bam" else saved
        model = replace(model, spec=spec, frame=frame, saved=saved)
        model = replace(model, next_step=doubled_fit(gam, mixed, model, writer, options))
        model = replace(model, residuals=stored_residuals(gam, frame))
        return with_table(in_written_order(model, call), gam, call, options), None
    except (UnsupportedError, DataError) as error:
        blocked = replace(
            model,
            spec=None,
            frame=None,
            saved=None,
            obstacle=str(error),
            holds_data=writer.frame is not None or options.data is not None,
            next_step=doubled_fit(gam, mixed, model, writer, options),
        )
        with suppress(EdfAuditError):  # the obstacle may be that there is no frame
            blocked = replace(blocked, residuals=stored_residuals(gam, model_frame(gam, call, options)))
        return blocked, error if isinstance(error, DataError) else None


def _with_held_lambdas(spec: ModelSpec, gam: RObject) -> ModelSpec:
    """The smooths of gam(G = ..., sp = ...) do not show them."""
    if not is_two_stage(gam):
        return spec
    held = [own if max(own, default=-1) >= 0 else () for own in held_lambdas(gam)]
    return replace(spec, smooths=tuple(replace(s, sp=own) for s, own in zip(spec.smooths, held, strict=True)))


def _writer(found: _Found, options: ReadOptions, looped: bool) -> RWriter:
    gam, fit = found.gam, member(FIT, *found.inside)
    call = fit_call(gam, found.mixed, fit)
    variables = frame_expressions(gam, call)
    frame = member(fit, "model") if variables and all(has_rows(gam["model"][n]) for n in variables) else None
    if frame is None and isinstance(options.weights, str):
        call = call.with_arguments({"weights": Name(options.weights)})
    if options.gamma != 1 and not is_literal(call.arguments.get("gamma", Constant(None))):
        call = call.with_arguments({"gamma": Constant(options.gamma)})
    names_table = names_its_rows(gam) and not (looped or found.inside)
    return RWriter(call, variables, frame, names_table)


def _find_models(root: RObject) -> Iterator[_Found]:
    pending: list[tuple[str, RObject, RObject, tuple[str, ...] | None]] = [("", root, NULL, None)]
    seen, count = set(), 0
    while pending:
        path, value, parent, inside = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if {"gam", "scam"} & {*value.classes}:
            count += 1
            check_limit(count, MAX_MODELS, "models in one file")
            mixed = (parent["lme"] or parent["mer"]) if path.endswith("$gam") else NULL
            yield _Found(path, value, mixed, inside or ("gam",) * bool(mixed))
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
        if inside is None and _WRAPPERS & {*value.classes}:
            inside = ()
        for step, child in reversed(children):
            steps = None if inside is None else (*inside, step[1:])[:_PATH_SHOWN]
            pending.append(((path + step)[-_PATH_SHOWN:], child, value, steps))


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
        ". To audit a table, give its model too, with --formula"
        if set(kinds) <= {"data.frame", "tbl_df"}
        else ""
    )
    return f"it holds {held}, and no GAM fitted by mgcv{advice}"
