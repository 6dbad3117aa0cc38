"""For a model that cannot be refitted here, R code for the first step of the check."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

from edf_audit.formula.code import FitCall, by_margin, with_keywords
from edf_audit.formula.tree import Name
from edf_audit.model.errors import EdfAuditError, UnsupportedError
from edf_audit.model.loaded import ModelSummary
from edf_audit.model.options import ReadOptions
from edf_audit.model.spec import Size
from edf_audit.sources.containers.r.objects import RObject
from edf_audit.sources.mgcv.code import RWriter, knots_code
from edf_audit.sources.mgcv.data_code import DataChanges
from edf_audit.sources.mgcv.frame import model_frame
from edf_audit.sources.mgcv.mixed import saved_errors
from edf_audit.sources.mgcv.smooths import call_positions, check_smooths, smooth_spec, variables_by_margin
from edf_audit.sources.mgcv.spec import knotted_variables


def doubled_fit(
    gam: RObject, mixed: RObject, summary: ModelSummary, writer: RWriter, options: ReadOptions
) -> str | None:
    """Twice the columns, so a tensor's margins share the factor. None if the model is not all in the file."""
    call, smooths = writer.call, gam["smooth"].elements()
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
        call = _with_knots(call, gam, sizes, writer, options)
    *preparation, last = writer.written(call, DataChanges()).split("\n")
    fitted = "doubled$gam" if call.function.startswith("gamm") else "doubled"
    return "\n".join([*preparation, f"doubled <- {last}", f"summary({fitted})  # did any edf rise?"])


def _with_knots(
    call: FitCall, gam: RObject, sizes: list[Size], writer: RWriter, options: ReadOptions
) -> FitCall:
    smooths = gam["smooth"].elements()
    check_smooths(smooths)
    frame = model_frame(gam, writer.call, options)
    knotted = knotted_variables(writer.call, frame)
    specs = [replace(smooth_spec(s, 0, frame, knotted), k=k) for s, k in zip(smooths, sizes, strict=True)]
    knots = knots_code(specs, frame, lambda name: writer.variables.get(name, Name(name)))
    return call.with_arguments({"knots": knots})
