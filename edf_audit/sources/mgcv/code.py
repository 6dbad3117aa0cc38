"""R code to paste, for saved mgcv models and for formulas."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from edf_audit.formula.code import FitCall, family_code, smooth_calls
from edf_audit.formula.literals import numbers
from edf_audit.formula.r_names import for_mgcv
from edf_audit.formula.tree import (
    Call,
    Constant,
    Mistake,
    Node,
    column_name,
    combined,
    deparse,
    quote_name,
    walk,
)
from edf_audit.model.frame import Factor, Frame, values
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.results import Cause, CauseName
from edf_audit.model.spec import FamilySpec, MarginSpec, ModelSpec

_Advice: TypeAlias = tuple[str, str | None]  # a sentence for R, and what does the same in edf-audit

_LOOSER_FAMILY = {"poisson": "nb", "binomial": "quasibinomial", "nb": "tw"}


@dataclass(frozen=True)
class RWriter:
    call: FitCall
    from_table: bool = False  # so that its names may not be R's

    def code(self, model: LoadedModel, spec: ModelSpec, sp: Sequence[tuple[float, ...]] | None) -> str:
        """The user's own call, with the k and the fixed λ of ``spec``."""
        call = self.call
        pairs = zip(spec.smooths, _spec(model).smooths, strict=True)
        if any((new.sp, new.unpenalised) != (old.sp, old.unpenalised) for new, old in pairs):
            call = call.holding({smooth.call: smooth.sp for smooth in spec.smooths if not smooth.unpenalised})
        arguments = {key: node for key, node in call.arguments.items() if key != "knots"}
        if knots := _knots(spec, model.frame or {}):
            arguments["knots"] = Call("list", (), tuple(knots.items()))
        if sp is not None and not call.function.startswith("gamm"):  # which have no such argument
            arguments["sp"] = combined([float(f"{value:.6g}") for lambdas in sp for value in lambdas])
        call = replace(call, arguments=arguments).resized(_sizes_to_write(model, spec))
        return (for_mgcv(call) if self.from_table else call).code()


def _formula(model: LoadedModel) -> Node:
    assert isinstance(model.writer, RWriter)
    return model.writer.call.formula


def remedy(model: LoadedModel, cause: Cause) -> str:
    """What to do about a fault that looks like a small k."""
    advice, option = _REMEDIES[cause.name](model, _spec(model).family, cause)
    return f"{advice} For this audit: {option}" if option and model.source == "formula" else advice


def _spec(model: LoadedModel) -> ModelSpec:
    assert model.spec is not None, "only a model that was refitted gets code"
    return model.spec


def _sizes_to_write(model: LoadedModel, spec: ModelSpec) -> dict[int, dict[str, int]]:
    """Those that changed, and those that the formula takes from a variable, which may be gone."""
    from_variable = {i for i, call in enumerate(smooth_calls(_formula(model))) if not _has_plain_k(call)}
    return {
        smooth.call: {margin.variables[0]: k for margin, k in zip(smooth.margins, smooth.k, strict=True)}
        for smooth, before in zip(spec.smooths, _spec(model).smooths, strict=True)
        if smooth.k != before.k or smooth.call in from_variable
    }


def _has_plain_k(call: Call) -> bool:
    try:
        numbers(dict(call.keywords).get("k", Constant(None)))
    except Mistake:
        return False
    return True


def _knots(spec: ModelSpec, frame: Frame) -> dict[str, Node]:
    knots: dict[str, Node] = {}
    for smooth in spec.smooths:
        for margin, k in zip(smooth.margins, smooth.k, strict=True):
            if any(margin.knots):
                knots |= {name: combined(placed) for name, placed in _margin_knots(margin, k, frame).items()}
    return knots


def _margin_knots(margin: MarginSpec, k: int, frame: Frame) -> dict[str, Sequence[float]]:
    """End points serve at any k. mgcv needs a full set of knots to match k, so it gets the engine's."""
    from edf_audit.bases.basis import margin_for
    from edf_audit.bases.bspline import SplineRows
    from edf_audit.bases.covariates import Covariates
    from edf_audit.bases.factor_smooth import curve_spec

    curve = curve_spec(margin, frame) if margin.basis == "fs" else margin
    count = len(curve.knots[0])
    if curve.basis in ("tp", "ts") and count < k:
        return {}
    if curve.basis in ("tp", "ts") or (count == 2 and curve.basis not in ("cr", "cs")):
        return dict(zip(curve.variables, curve.knots, strict=True))
    rows = margin_for(curve, Covariates(frame)).build(k).rows
    assert isinstance(rows, SplineRows)
    knots = (
        rows.knots if curve.basis in ("ps", "bs") else rows.knots[rows.degree : len(rows.knots) - rows.degree]
    )
    return {curve.variables[0]: knots.tolist()}


def _overdispersion(model: LoadedModel, family: FamilySpec, cause: Cause) -> _Advice:
    if _spec(model).scale > 0:
        return "Leave out scale =, so that the scale is estimated.", None
    looser = family.name if family.theta is not None else _LOOSER_FAMILY.get(family.name, "tw")
    code = deparse(family_code(FamilySpec(looser, family.link)))
    return f'Refit with family = {code}, method = "REML".', f"--family {shlex.quote(code)}"


def _autocorrelation(model: LoadedModel, family: FamilySpec, cause: Cause) -> _Advice:
    in_order = "With the rows in " + (
        f"order of {_variable(model, cause.variable)}" if cause.variable else "time order"
    )
    if (family.name, family.link) != ("gaussian", "identity") or not cause.estimates:
        # gamm() has none of the families that estimate a parameter.
        usable = {"nb": "quasipoisson", "tw": "quasipoisson", "betar": "quasibinomial"}.get(family.name)
        other = f"family = {usable}, " if usable else ""
        return f"{in_order}, refit with gamm(..., {other}correlation = corARMA(p = 1)).", None
    rho = f"{min(max(cause.estimates[0], -0.99), 0.99):.2f}"
    advice = f"{in_order}, refit with bam(..., rho = {rho}) or gamm(..., correlation = corARMA(p = 1))."
    return advice, f"--rho {rho}"


def _clustering(model: LoadedModel, family: FamilySpec, cause: Cause) -> _Advice:
    name = cause.variable or "group"
    variable = _variable(model, name)
    if isinstance((model.frame or {}).get(name), Factor):
        return f'Add + s({variable}, bs = "re") to the formula.', None
    advice = f'Make the column cluster = factor({variable}), and add + s(cluster, bs = "re") to the formula.'
    return advice, f'+ s(factor({variable}), bs = "re")'


def _unequal_variance(model: LoadedModel, family: FamilySpec, cause: Cause) -> _Advice:
    response = values((model.frame or {})[_spec(model).response])
    if family.name == "gaussian" and response.min() >= 0:
        return "Refit with family = tw or family = gaulss, whose variance can change.", "--family tw"
    other = "family = gaulss, or with " if family.name == "gaussian" else ""
    return f"Refit with {other}weights = in inverse proportion to the variance.", "--weights COLUMN"


def _outliers(model: LoadedModel, family: FamilySpec, cause: Cause) -> _Advice:
    heavy_tails = " If they are real, refit with family = scat." if family.name == "gaussian" else ""
    return f"Check the outlying rows, and correct or remove any that are mistakes.{heavy_tails}", None


def _cyclic_ends(model: LoadedModel, family: FamilySpec, cause: Cause) -> _Advice:
    name = cause.variable or "x"
    ends = [f"{end:.10g}" for end in cause.estimates] or ["start", "end"]
    advice = f"Give the whole period with knots = list({quote_name(name)} = c({', '.join(ends)}))."
    return advice, "--knots " + shlex.quote(f"{name}={','.join(ends)}")


def _variable(model: LoadedModel, name: str) -> str:
    """A column as the formula writes it."""
    written = {column_name(node): deparse(node) for node in walk(_formula(model))}
    return written.get(name, quote_name(name))


_REMEDIES: dict[CauseName, Callable[[LoadedModel, FamilySpec, Cause], _Advice]] = {
    "overdispersion": _overdispersion,
    "autocorrelation": _autocorrelation,
    "clustering": _clustering,
    "unequal_variance": _unequal_variance,
    "outliers": _outliers,
    "cyclic_ends": _cyclic_ends,
}
