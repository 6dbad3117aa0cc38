"""A saved mgcv model as the specification that refits it, and the fit that this has to reproduce."""

from __future__ import annotations

import itertools
from collections.abc import Container

import numpy as np

from edf_audit.formula.code import FitCall
from edf_audit.formula.literals import number
from edf_audit.formula.tree import Call, Constant, Mistake, Name, deparse
from edf_audit.formula.variables import AR_START, WEIGHTS
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Frame, row_count
from edf_audit.model.loaded import SavedFit
from edf_audit.model.options import ReadOptions
from edf_audit.model.spec import ErrorSpec, FamilySpec, Method, ModelSpec
from edf_audit.model.spec.family import SIGNATURES
from edf_audit.sources.containers.r.objects import RObject, damaged
from edf_audit.sources.mgcv.family import family_spec, fitted_theta
from edf_audit.sources.mgcv.frame import response_name
from edf_audit.sources.mgcv.predictors import saved_predictors, with_predictors
from edf_audit.sources.mgcv.smooths import (
    call_positions,
    check_smooths,
    is_selected,
    pools_bases,
    smooth_spec,
)

_METHODS: dict[str, Method] = {
    **dict.fromkeys(("GCV", "UBRE", "GCV.Cp"), "GCV"),
    **dict.fromkeys(("REML", "lme.REML", "lmer.REML"), "REML"),
    **dict.fromkeys(("ML", "lme.ML", "lmer.ML", "glmer.ML", "PQL"), "ML"),
    "fREML": "fREML",
}
_UNSUPPORTED_ARGUMENTS = {
    "paraPen": "penalties on parametric terms",
    "H": "a fixed penalty of its own",
    "min.sp": "lower bounds on its smoothing parameters",
    "drop.intercept": "drop.intercept",
}
_UNSET = (Constant(None), Constant(False), Name("F"))


def check_refittable(gam: RObject, mixed: RObject, call: FitCall) -> None:
    """Raise UnsupportedError unless a refit would be the same model."""
    if "scam" in gam.classes:
        raise UnsupportedError("A model with shape constraints, from scam, cannot be refitted here.")
    if "qgam" in gam.classes:
        raise UnsupportedError("A quantile model, from qgam, cannot be refitted here.")
    check_smooths(gam["smooth"].elements())
    present = [
        what
        for key, what in _UNSUPPORTED_ARGUMENTS.items()
        if call.arguments.get(key, _UNSET[0]) not in _UNSET
    ]
    if present:
        raise UnsupportedError(f"The model has {' and '.join(present)}, which cannot be refitted here.")
    if call.function.startswith("gamm") and not mixed:
        raise UnsupportedError(
            "Only the $gam part of this mixed model was saved, so its random effects are unknown. "
            "Save the whole of it."
        )
    if gam["method"].text() not in _METHODS:
        raise UnsupportedError(f"The method {gam['method'].text()} cannot be repeated here.")


def model_spec(gam: RObject, call: FitCall, frame: Frame, options: ReadOptions) -> ModelSpec:
    smooths, family = gam["smooth"].elements(), family_spec(gam["family"])
    knotted, rho = knotted_variables(call, frame), gam["AR1.rho"].number(0)
    if not -1 < rho < 1:
        raise damaged("its AR(1) correlation is not between -1 and 1")
    spec = ModelSpec(
        response=response_name(gam),
        smooths=tuple(
            smooth_spec(smooth, position, frame, knotted, pools_bases(gam), discrete=bool(gam["dinfo"]))
            for smooth, position in zip(smooths, call_positions(smooths), strict=True)
        ),
        family=family,
        method=_METHODS[gam["method"].text()],
        weights=WEIGHTS if WEIGHTS in frame else None,
        offsets=("(offset)",) if "(offset)" in frame else (),
        select=call.arguments.get("select") == Constant(True) or any(map(is_selected, smooths)),
        gamma=_gamma(gam, call, options),
        scale=_scale(gam, call, family),
        errors=ErrorSpec.in_row_order(rho, AR_START if AR_START in frame else None),
    )
    return with_predictors(spec, gam)


def saved_fit(gam: RObject, frame: Frame) -> SavedFit:
    """``$sp`` leaves out the fixed values, so ``$full.sp`` is there whenever there are any."""
    counts = [len(smooth["S"].elements()) for smooth in gam["smooth"].elements()]
    stored = (gam["full.sp"] or gam["sp"]).numbers()
    if len(stored) < sum(counts) or not (stored >= 0).all():
        raise UnsupportedError("The file does not hold the model's smoothing parameters.")
    values = iter(stored.tolist())
    predictor = gam["linear.predictors"].numbers()
    return SavedFit(
        sp=tuple(tuple(itertools.islice(values, count)) for count in counts),
        linear_predictor=predictor
        if len(predictor) == row_count(frame) * len(saved_predictors(gam)) and np.isfinite(predictor).all()
        else None,
        theta=fitted_theta(gam["family"]),
        approximate="bam" in gam.classes or not gam["call"],
        searched=True,
        doubt=_doubt(gam),
    )


def _doubt(gam: RObject) -> str:
    if gam["rank"].number() < len(gam["coefficients"].numbers()):
        return (
            "mgcv dropped a dimension of the model as redundant, as it can when a covariate such as a date "
            "is far from zero. Centre such covariates, and fit it again"
        )
    return "" if gam["converged"].number(1) else "mgcv's fit did not converge"


def knotted_variables(call: FitCall, frame: Frame) -> Container[str]:
    """bam places default knots by a sample of rows, so only variables that the call may name are examined."""
    match call.arguments.get("knots", Constant(None)):
        case Constant(None) if not call.function.startswith("gamm"):
            return ()
        case Call("list" | "data.frame", (), keywords) if dict(keywords).keys() <= frame.keys():
            return dict(keywords)  # and not x for log(x), whose knots mgcv would then compute
    return frame


def _gamma(gam: RObject, call: FitCall, options: ReadOptions) -> float:
    """The call has a name only where the fit does not determine the value."""
    given = call.arguments.get("gamma", Constant(1.0))
    try:
        gamma = number(given)
    except Mistake:
        if options.gamma == 1:
            raise UnsupportedError(
                f"The file does not hold the value of gamma = {deparse(given)}. Give it with --gamma."
            ) from None
        gamma = options.gamma
    if gamma <= 0:
        raise damaged("its gamma is not positive")
    return gamma


def _scale(gam: RObject, call: FitCall, family: FamilySpec) -> float:
    if call.function.startswith("gamm") or family.name in SIGNATURES:
        return 0.0
    known_by_default = family.name in ("poisson", "binomial", "nb", "betar")
    if gam["scale.estimated"].number(not known_by_default):
        return -1.0 if known_by_default else 0.0
    scale = gam["sig2"].number(1)
    return 0.0 if known_by_default and scale == 1 else scale
