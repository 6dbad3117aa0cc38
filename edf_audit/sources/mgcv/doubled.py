"""For a model that turns out not to be refittable here, R code for the first step of the check."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from edf_audit.formula.code import FitCall, by_margin, with_keywords
from edf_audit.formula.tree import Name
from edf_audit.model.errors import EdfAuditError, UnsupportedError
from edf_audit.model.frame import Frame
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import ReadOptions
from edf_audit.model.spec import SmoothSpec
from edf_audit.sources.containers.r.objects import RObject
from edf_audit.sources.mgcv.code import RWriter, knots_code
from edf_audit.sources.mgcv.data_code import DataChanges
from edf_audit.sources.mgcv.frame import model_frame
from edf_audit.sources.mgcv.mixed import saved_errors
from edf_audit.sources.mgcv.smooths import call_positions, check_smooths, smooth_spec, variables_by_margin
from edf_audit.sources.mgcv.spec import knotted_variables


def doubled_fit(
    gam: RObject, mixed: RObject, model: LoadedModel, writer: RWriter, options: ReadOptions
) -> str | None:
    """Twice the columns, so a tensor's margins share the factor. None if the model is not all in the file."""
    call, smooths, summary = writer.call, gam["smooth"].elements(), model.summary
    assert summary is not None
    if call.function.startswith("gamm") and not mixed:
        return None
    try:
        saved_errors(gam, mixed)
    except UnsupportedError:
        return None
    sizes = [
        tuple(math.ceil(k * 2 ** (1 / len(term.k))) if term.resizable else k for k in term.k)
        for term in summary.terms
    ]
    written, changed = call.smooths, {}
    for position, smooth, size, term in zip(
        call_positions(smooths), smooths, sizes, summary.terms, strict=True
    ):
        if term.resizable and position < len(written):
            k = by_margin(
                written[position], dict(zip(variables_by_margin(smooth), map(float, size), strict=True))
            )
            changed[position] = with_keywords(written[position], {"k": k})
    call = call.with_smooths(changed)
    with suppress(EdfAuditError):  # then the call's own knots stand
        frame = model.frame or model_frame(gam, writer.call, options)
        specs = model.spec.smooths if model.spec else _smooth_specs(smooths, writer.call, frame)
        larger = [replace(smooth, k=k) for smooth, k in zip(specs, sizes, strict=True)]
        knots = knots_code(larger, frame, lambda name: writer.variables.get(name, Name(name)))
        call = call.with_arguments({"knots": knots})
    *preparation, last = writer.written(call, DataChanges()).split("\n")
    fitted = "doubled$gam" if call.function.startswith("gamm") else "doubled"
    return "\n".join([*preparation, f"doubled <- {last}", f"summary({fitted})  # did any edf rise?"])


def _smooth_specs(smooths: Sequence[RObject], call: FitCall, frame: Frame) -> Sequence[SmoothSpec]:
    check_smooths(smooths)
    return [smooth_spec(smooth, 0, frame, knotted_variables(call, frame)) for smooth in smooths]
