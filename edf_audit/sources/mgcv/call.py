"""The R call that made a saved model, with values from the fit in place of variables that may be gone."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from edf_audit.formula.code import ROW_ARGUMENTS, FitCall, by_margin, with_keywords
from edf_audit.formula.family import DEFAULT_LINKS, family_code
from edf_audit.formula.literals import as_node, is_literal
from edf_audit.formula.tree import Call, Constant, Name, Node, combined
from edf_audit.model.errors import UnsupportedError
from edf_audit.sources.containers.r.language import as_tree
from edf_audit.sources.containers.r.objects import RObject
from edf_audit.sources.mgcv.criterion import held_lambdas, implied_gamma
from edf_audit.sources.mgcv.family import family_name, family_spec
from edf_audit.sources.mgcv.mixed import mixed_arguments
from edf_audit.sources.mgcv.placeholders import is_lost
from edf_audit.sources.mgcv.smooths import (
    basis_name,
    call_positions,
    held_sp,
    is_selected,
    margins_of,
    order_of,
    sizes_of,
    variables_by_margin,
)

# Starting values and set-up that belong to the old k.
_STALE = ("", "formula", "G", "fit", "in.out", "start", "coef", "mustart", "etastart")
_IMMATERIAL = (
    "na.action",
    "nthreads",
    "cluster",
    "chunk.size",
    "gc.level",
    "use.chol",
    "samfrac",
    "optimizer",
)
_SECOND_STAGE = ("method", "rho", "scale", "discrete", "sp")  # gam(G = ...) keeps the call that set G up
_METHODS = {"GCV": "GCV.Cp", "UBRE": "GCV.Cp", "GACV": "GACV.Cp"}


def fit_call(gam: RObject, mixed: RObject, fit: Node) -> FitCall:
    """``fit`` is how code refers to ``gam``."""
    formulas = (
        [as_tree(formula) for formula in gam["formula"].elements()] if gam["formula"].kind == "list" else []
    )
    formula = Call("list", tuple(formulas)) if formulas else as_tree(gam["formula"])
    method = gam["method"].text()
    if "mer." in method or method.startswith("lme.") or method == "PQL":
        weights = {"weights": Name("(weights)")} if gam["model"]["(weights)"] else {}
        arguments = {"family": _family(gam["family"], fit), "data": Name("data"), **weights}
        with suppress(UnsupportedError):  # then the model is refused, and gets no code
            arguments |= mixed_arguments(gam, mixed)
        call = FitCall("gamm4::gamm4" if "mer." in method else "gamm", formula, arguments)
    elif "scam" in gam.classes:
        call = FitCall("scam::scam", formula, _arguments(gam, fit))
    else:
        function = "bam" if "bam" in gam.classes else "gam"
        head = [as_tree(part) for part in gam["call"].elements()[:1]]
        attached = head in ([], [Name(function)]) and "qgam" not in gam.classes
        call = FitCall(function, formula, _arguments(gam, fit), attached)
    return call.with_smooths(_settled_smooths(call, gam["smooth"].elements(), fit))


def is_two_stage(gam: RObject) -> bool:
    return bool(gam["call"]["fit"]) and as_tree(gam["call"]["fit"]) not in (Constant(True), Name("T"))


def member(whole: Node, *names: str) -> Node:
    for name in names:
        whole = Call("$", (whole, Name(name)))
    return whole


def _arguments(gam: RObject, fit: Node) -> dict[str, Node]:
    given = {key: as_tree(value) for key, value in gam["call"].items() if key not in _STALE}
    held = _held_settings(gam)
    unsure = [key for key, node in given.items() if key in held and not is_literal(node)]
    settled: dict[str, Node | None] = {key: held[key] for key in unsure}
    if is_two_stage(gam):
        settled |= {key: held[key] for key in _SECOND_STAGE}
    if is_two_stage(gam) or not is_literal(given.get("gamma", Constant(1.0))):
        settled["gamma"] = _gamma(gam, given.get("gamma"))
    if "family" in given and not _names_family(given["family"], gam["family"]):
        settled["family"] = _family(gam["family"], fit)
    for key in given.keys() - {*settled, *ROW_ARGUMENTS, "data", "subset"}:
        if is_lost(given[key]):
            stored = gam["call"][key].kind not in ("symbol", "call")
            settled[key] = member(fit, "call", key) if stored else _replacement(key, fit)
    return {key: node for key, node in {**given, **settled}.items() if node and node != Constant(None)}


def _gamma(gam: RObject, given: Node | None) -> Node | None:
    """A name, if the fit does not determine it."""
    gamma = implied_gamma(gam, given is not None)
    if gamma is None:
        return Name("gamma") if given is None or is_lost(given) or is_literal(given) else given
    return None if gamma == 1 else Constant(gamma)


def _replacement(key: str, fit: Node) -> Node | None:
    """For an argument that was passed on as ``...``. What the fit does not hold, the user has to define."""
    return None if key in _IMMATERIAL else member(fit, key) if key == "control" else Name(key)


def _held_settings(gam: RObject) -> dict[str, Node | None]:
    """None is the default."""
    method, smooths = gam["method"].text(), gam["smooth"].elements()
    rho, scale = gam["AR1.rho"].number(0), gam["sig2"].number(1)
    unit = family_name(gam["family"]) in ("poisson", "binomial")
    if gam["scale.estimated"].number(1):
        scale = -1.0 if unit else 0.0
    elif scale == 1 and family_name(gam["family"]) != "gaussian":
        scale = 0.0
    links = [as_tree(smooth["id"]) if smooth["id"] else index for index, smooth in enumerate(smooths)]
    sp = [value for own in dict(zip(links, held_lambdas(gam), strict=True)).values() for value in own]
    return {
        "method": Constant(_METHODS.get(method, method)),
        "select": Constant(True) if any(map(is_selected, smooths)) else None,
        "rho": Constant(rho) if rho else None,
        "scale": Constant(scale) if scale else None,
        "discrete": Constant(True) if gam["dinfo"] else None,
        "sp": combined(sp) if max(sp, default=-1) >= 0 else None,
    }


def _names_family(node: Node, family: RObject) -> bool:
    """Whether the call says all there is to say of the family, as ``poisson`` does and ``fam`` does not."""
    known = {*DEFAULT_LINKS, "negbin", "Tweedie", family_name(family)}
    match node:
        case Constant(str()):
            return True
        case Name(name) | Call("::", (_, Name(name))):
            return name in known
        case Call(_, arguments, keywords):
            links = [Name(link) for link in family["link"].texts()]
            return all(is_literal(part) or part in links for part in (*arguments, *dict(keywords).values()))
    return False


def _family(family: RObject, fit: Node) -> Node:
    with suppress(UnsupportedError):
        return family_code(family_spec(family), "extended.family" in family.classes)
    return member(fit, "family")


def _settled_smooths(call: FitCall, smooths: Sequence[RObject], fit: Node) -> dict[int, Call]:
    """A loop over k or bases leaves its variable with the last value, and a function leaves none."""
    written, settled = call.smooths, {}
    for index, (position, smooth) in enumerate(zip(call_positions(smooths), smooths, strict=True)):
        if position < len(written) and position not in settled:
            stored = Call("[[", (member(fit, "smooth"), Constant(index + 1.0)))
            held = _held_keywords(written[position], smooth, stored)
            unsure = [key for key, node in written[position].keywords if key in held and not is_literal(node)]
            settled[position] = with_keywords(written[position], {key: held[key] for key in unsure})
    return settled


def _held_keywords(written: Call, smooth: RObject, stored: Node) -> dict[str, Node | None]:
    firsts, margins = variables_by_margin(smooth), margins_of(smooth)
    held: dict[str, Node | None] = {
        "k": by_margin(written, dict(zip(firsts, map(float, sizes_of(smooth, 1)), strict=True))),
        "bs": by_margin(written, dict(zip(firsts, map(basis_name, margins), strict=True))),
        "sp": as_node(held_sp(smooth)) if held_sp(smooth) else None,
        "id": as_tree(smooth["id"]),
    }
    if margins == [smooth]:
        held["m"] = as_node(order_of(smooth)) if order_of(smooth) else None
        held["fx"] = Constant(not smooth["S"].elements())
        if is_lost(dict(written.keywords).get("xt", Constant(None))):
            held["xt"] = member(stored, "xt")
    return held


def frame_expressions(gam: RObject, call: FitCall) -> dict[str, Node]:
    """The expression that made each column of the model frame. R's text for it may differ from ours."""
    terms = gam["model"].attribute("terms") or gam["terms"]
    nodes = [as_tree(variable) for variable in terms.attribute("variables").elements()[1:]]
    names = terms.attribute("dataClasses").attribute("names").texts()
    found = dict(zip(names, nodes, strict=False))
    for key in ROW_ARGUMENTS:
        if gam["model"][f"({key})"]:
            found[f"({key})"] = call.arguments.get(key, Name(f"({key})"))
    return found
