"""The function and the arguments of the user's call, changed where two specifications differ."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from edf_audit.bases.registry import fit_in_gamm
from edf_audit.formula.code import STATS_FAMILIES, FitCall, with_keywords
from edf_audit.formula.error_code import error_arguments
from edf_audit.formula.family import family_code
from edf_audit.formula.tree import Call, Constant, Node, combined
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.spec import ModelSpec, SmoothSpec
from edf_audit.sources.mgcv.formula_code import Variables, with_terms

GAMM4 = "gamm4::gamm4"
_EVERY_FUNCTION = ("family", "data", "weights", "subset", "na.action", "knots", "drop.unused.levels")
_GAM_AND_BAM = (*_EVERY_FUNCTION, "offset", "select", "gamma", "scale", "sp")


def revised_arguments(call: FitCall, old: ModelSpec, new: ModelSpec, variable: Variables) -> FitCall:
    """Raises UnsupportedError if no function of mgcv fits ``new``."""
    function = _function(call, new)
    moved, mixed = function != call.function, function.startswith("gamm")
    if moved and mixed:
        _check_mixed(new)
    if "offset" in call.arguments and (mixed or len(call.formulas) > 1):
        first, *others = call.formulas
        first = with_terms(first, [("+", Call("offset", (variable("(offset)"),)))])
        call = call.with_formulas([first, *others]).with_arguments({"offset": None})
    if moved:
        kept = (*(_EVERY_FUNCTION if mixed else _GAM_AND_BAM), *["method"] * (function != GAMM4))
        call = replace(call, function=function).with_arguments(dict.fromkeys(call.arguments.keys() - {*kept}))
    changes: dict[str, Node | None] = {}
    if new.family != old.family or (moved and mixed and new.family.theta is not None):
        changes["family"] = family_code(new.family, extended=not (new.family.ordinary or mixed))
    if new.family != old.family or new.method != old.method:
        changes["optimizer"] = None
    if moved or new.method != old.method:
        changes |= _method(function, new)
    if new.weights != old.weights or new.errors.variance != old.errors.variance:
        changes["weights"] = None if new.weights is None else variable(new.weights)
    for key in ("select", "gamma", "scale"):
        if (value := getattr(new, key)) != getattr(old, key):
            changes[key] = None if value == getattr(ModelSpec, key) else Constant(value)
    if moved or new.errors != old.errors:
        changes |= _errors(old, new, variable)
    # Unless it is discrete, bam() is fast, and has rho, only for Gaussian data. On few rows it then ignores
    # an offset.
    gaussian = (new.family.name, new.family.link) == ("gaussian", "identity")
    fast = function == "bam" and new.method == "fREML" != old.method
    if ((new.errors.rho or fast) and not gaussian) or (new.offsets and (fast or _new_rho(old, new))):
        changes |= {"method": Constant("fREML"), "discrete": Constant(True)}
    return call.with_arguments(changes)


def with_lambdas(call: FitCall, spec: ModelSpec, penalties: Callable[[SmoothSpec], int]) -> FitCall:
    """With the λ that ``spec`` holds, in its smooths. ``penalties`` counts those of a smooth.

    The levels of a factor ``by`` can have a λ each only through the call's own ``sp``, which has a value for
    every penalty of the model, but only once for smooths that are linked.
    """
    smooths = sorted(spec.smooths, key=lambda smooth: (smooth.predictor, smooth.call))
    held = {smooth.call: smooth.sp for smooth in smooths}
    whole = None
    if any(smooth.sp != held[smooth.call] for smooth in smooths):
        distinct = {smooth.link or index: smooth for index, smooth in enumerate(smooths)}.values()
        whole = _lambdas([value for smooth in distinct for value in smooth.sp or [-1.0] * penalties(smooth)])
    edited = {
        position: with_keywords(written, {"sp": None if whole else _lambdas(held[own])})
        for position, (written, own) in enumerate(zip(call.smooths, held, strict=False))
    }
    return call.with_smooths(edited).with_arguments({"sp": whole})


def _lambdas(values: Sequence[float]) -> Node | None:
    if max(values, default=-1) < 0:
        return None
    return combined([float(f"{value:.6g}") for value in values])


def _function(call: FitCall, spec: ModelSpec) -> str:
    several = spec.family.general
    if several and (spec.errors.function or spec.errors.rho):
        raise UnsupportedError(f"mgcv has no correlated errors for the family {spec.family.name}.")
    if spec.errors.function == "gamm4" and (spec.errors.correlation or spec.errors.variance):
        raise UnsupportedError("gamm4() has neither correlation nor variance functions.")
    if spec.errors.function:
        return GAMM4 if spec.errors.function == "gamm4" else "gamm"
    if several:
        return "gam"
    if spec.errors.rho or spec.method == "fREML" or call.function == "bam":
        return "bam"
    stays = call.function == "gamm" or (call.function.startswith("gamm") and "quasi" not in spec.family.name)
    return call.function if stays and _fits_mixed(spec) else "gam"


def _new_rho(old: ModelSpec, new: ModelSpec) -> bool:
    return bool(new.errors.rho) and new.errors != old.errors


def _fits_mixed(spec: ModelSpec) -> bool:
    """gamm() takes a family such as nb without complaint, but never estimates its parameter."""
    known = spec.family.name in STATS_FAMILIES or (
        spec.family.name in ("nb", "tw") and spec.family.theta is not None
    )
    held = any(max(smooth.sp, default=-1) >= 0 for smooth in spec.smooths)
    return known and not (spec.select or held or spec.gamma != 1 or spec.scale > 0)


def _check_mixed(spec: ModelSpec) -> None:
    if not _fits_mixed(spec):
        raise UnsupportedError(
            "gamm() estimates no parameter of a family, and takes no select, gamma, scale or fixed sp."
        )
    if not fit_in_gamm(spec.smooths):
        raise UnsupportedError('gamm() takes neither bs="ad", nor bs="sz", nor smooths linked by id.')
    correlation = spec.errors.correlation
    curves = any(margin.basis == "fs" for smooth in spec.smooths for margin in smooth.margins)
    if curves and correlation and not (correlation.groups or spec.errors.random):
        raise UnsupportedError('gamm() fails on bs="fs" with a correlation that has no groups.')
    if spec.weights and spec.errors.variance:
        raise UnsupportedError("gamm() takes weights or a variance function, but not both.")


def _method(function: str, spec: ModelSpec) -> dict[str, Node | None]:
    if function == GAMM4:
        return {"REML": Constant(False) if spec.method == "ML" else None}
    if function == "gamm":
        return {"method": Constant("ML" if spec.method == "ML" else "REML")}
    method = {"GCV": "GCV.Cp", "fREML": "fREML" if function == "bam" else "REML"}.get(
        spec.method, spec.method
    )
    return {"method": Constant(method)} | ({} if method == "fREML" else {"discrete": None})


def _errors(old: ModelSpec, new: ModelSpec, variable: Variables) -> dict[str, Node | None]:
    rho, start = new.errors.rho, new.errors.ar_start
    changes: dict[str, Node | None] = {"random": None, "correlation": None, **error_arguments(new.errors)}
    changes["rho"] = Constant(rho) if rho else None
    if start is None or start != old.errors.ar_start:
        changes["AR.start"] = None if start is None else variable(start)
    return changes
