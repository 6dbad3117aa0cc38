"""R code to paste, for saved mgcv models and for formulas."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace

from edf_audit.formula.code import FitCall, smooth_calls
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
    number_text,
    quote_name,
    walk,
)
from edf_audit.frame import Factor, Frame
from edf_audit.loaded import LoadedModel
from edf_audit.results import Cause
from edf_audit.spec import MarginSpec, ModelSpec

_OVERDISPERSED = {"poisson": "nb", "binomial": "quasibinomial"}


def model_code(model: LoadedModel, spec: ModelSpec, sp: Sequence[tuple[float, ...]] | None = None) -> str:
    """The user's own call, with the k of ``spec`` and, if ``sp`` is given, with λ held at it."""
    call: FitCall = model.origin["call"]
    arguments = {key: node for key, node in call.arguments.items() if key != "knots"}
    if knots := _knots(spec, model.frame or {}):
        arguments["knots"] = Call("list", (), tuple(knots.items()))
    if sp is not None:
        arguments["sp"] = combined([float(f"{value:.6g}") for values in sp for value in values])
    call = replace(call, arguments=arguments).resized(_sizes_to_write(model, spec))
    return (for_mgcv(call) if model.source == "formula" else call).code()


def remedy(model: LoadedModel, cause: Cause) -> str:
    """What to do about a fault that looks like a small k."""
    advice, option = _advice(model, cause)
    return f"{advice} Here: {option}." if option and model.source == "formula" else advice


def _sizes_to_write(model: LoadedModel, spec: ModelSpec) -> dict[int, dict[str, int]]:
    """Those that changed, and those that the formula takes from a variable, which may be gone."""
    assert model.spec is not None
    from_variable = {
        i for i, call in enumerate(smooth_calls(model.origin["call"].formula)) if not _has_plain_k(call)
    }
    return {
        smooth.call: {margin.variables[0]: k for margin, k in zip(smooth.margins, smooth.k, strict=True)}
        for smooth, before in zip(spec.smooths, model.spec.smooths, strict=True)
        if smooth.k != before.k or smooth.call in from_variable
    }


def _has_plain_k(call: Call) -> bool:
    try:
        numbers(dict(call.keywords).get("k", Constant(None)))
    except Mistake:
        return False
    return True


def _knots(spec: ModelSpec, frame: Frame) -> dict[str, Node]:
    knots = {}
    for smooth in spec.smooths:
        for margin, k in zip(smooth.margins, smooth.k, strict=True):
            if any(margin.knots):
                knots |= {name: combined(values) for name, values in _margin_knots(margin, k, frame).items()}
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


def _advice(model: LoadedModel, cause: Cause) -> tuple[str, str | None]:
    """A sentence for R, and the option that does the same for a formula."""
    assert model.spec is not None
    family, name = model.spec.family, cause.variable or "group"
    linear = (family.name, family.link) == ("gaussian", "identity")
    match cause.name:
        case "overdispersion" if family.name in _OVERDISPERSED:
            other = _OVERDISPERSED[family.name]
            return f'Refit with family = {other} and method = "REML".', f"--family {other}"
        case "overdispersion" if family.name == "nb" and family.theta is not None:
            return 'Let the data choose θ: family = nb and method = "REML".', "--family nb"
        case "overdispersion":
            return "Let the scale be estimated, or refit with family = tw.", None
        case "autocorrelation" if linear and cause.estimates:
            rho, order = (
                f"{cause.estimates[0]:.2f}".replace("1.00", "0.99"),
                _variable(model, cause.variable or "time"),
            )
            return (
                f"With the rows in order of {order}, refit with bam(..., rho = {rho}), or let gamm(..., correlation = corAR1()) estimate it.",
                f"--rho {rho}, with the table in that order",
            )
        case "autocorrelation":
            return (
                f"With the rows in order of {_variable(model, cause.variable or 'time')}, refit with gamm(..., correlation = corARMA(p = 1)).",
                None,
            )
        case "clustering":
            return _random_effect(model, name), None
        case "unequal_variance" if linear:
            return (
                'Let the variance change: family = tw or Gamma(link = "log") for a positive response, weights = 1 / variance, or family = gaulss.',
                "--family tw, or --weights",
            )
        case "unequal_variance":
            return (
                "Refit with a family whose variance fits, such as tw, or with weights.",
                "--family tw, or --weights",
            )
        case "outliers":
            return "Check the outlying rows" + (
                ", or refit with family = scat, which has heavy tails."
                if family.name == "gaussian"
                else ", and refit without any that are mistakes."
            ), None
        case "cyclic_ends":
            ends = [number_text(end) for end in cause.estimates] or ["start", "end"]
            return (
                f"Give the whole period: knots = list({_variable(model, name)} = c({', '.join(ends)})).",
                f"--knots {shlex.quote(f'{name}=' + ','.join(ends))}",
            )


def _random_effect(model: LoadedModel, name: str) -> str:
    variable = _variable(model, name)
    if not isinstance((model.frame or {}).get(name), Factor):
        return (
            f'Make a factor of the clusters, cluster = factor({variable}), and add + s(cluster, bs = "re").'
            if model.source == "mgcv"
            else f'Add + s(factor({variable}), bs = "re") to the formula here; in R, make the factor a column first.'
        )
    return f'Add + s({variable}, bs = "re") to the formula, with {variable} a factor.'


def _variable(model: LoadedModel, name: str) -> str:
    """A column as the formula writes it."""
    written = {column_name(node): deparse(node) for node in walk(model.origin["call"].formula)}
    return written.get(name, quote_name(name))
