"""An error model as the arguments of gamm() or gamm4()."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from itertools import groupby

from edf_audit.formula.parser import parse
from edf_audit.formula.tree import Call, Constant, Name, Node, Sum, combined
from edf_audit.model.errors import FormulaError, UnsupportedError
from edf_audit.model.spec import CorrelationSpec, ErrorSpec, RandomSpec, VarianceSpec


def error_arguments(errors: ErrorSpec) -> dict[str, Node]:
    """``random``, ``correlation`` and ``weights``, as far as they apply. bam's rho is none of them."""
    arguments: dict[str, Node] = {}
    if errors.random:
        arguments["random"] = (_bars if errors.function == "gamm4" else _levels)(errors.random)
    if errors.correlation and errors.correlation.kind != "bam":
        arguments["correlation"] = _correlation(errors.correlation)
    if errors.variance:
        arguments["weights"] = _variance(errors.variance)
    return arguments


def variable(name: str) -> Node:
    """The expression that a column of the frame is named after."""
    try:
        node = parse(name)
    except FormulaError:
        return Name(name)
    return node if isinstance(node, Call) and node.function.isidentifier() else Name(name)


def _correlation(spec: CorrelationSpec) -> Node:
    """The values are written too, so that R's search starts where ours ended."""
    keywords: dict[str, Node] = {}
    refused = spec.kind == "ARMA" and any(abs(value) >= 1 for value in spec.values)
    if spec.values and not refused:
        keywords["value"] = combined(spec.values if spec.fixed else [_rounded(v) for v in spec.values])
    keywords["form"] = _form(_added(list(map(variable, spec.covariates))), "/", spec.groups)
    if spec.kind == "ARMA":
        keywords |= {key: Constant(float(order)) for key, order in (("p", spec.p), ("q", spec.q)) if order}
    keywords |= {key: Constant(True) for key in ("nugget", "fixed") if getattr(spec, key)}
    structure = Call(f"nlme::cor{spec.kind}", (), tuple(keywords.items()))
    return _with_parameters(structure, spec) if refused else structure


def _with_parameters(structure: Node, spec: CorrelationSpec) -> Node:
    """corARMA() refuses a coefficient of 1 or more, though a stationary process can have one."""
    import numpy as np

    from edf_audit.engine.error_models.correlation import arma_parameters

    parameters = arma_parameters(np.array(spec.values), spec.p).round(5).tolist()
    return Call("replace", (structure, Constant(True), combined(parameters)))


def _rounded(value: float) -> float:
    """Three significant digits, of the distance from 1 if that is less, since nlme refuses 1 itself."""
    nearest = min(abs(value), abs(1 - abs(value)))
    return round(value, 2 - math.floor(math.log10(nearest))) if nearest else value


def _variance(spec: VarianceSpec) -> Node:
    covariate = variable(spec.covariate) if spec.covariate else Call("fitted", (Name("."),))
    form = _form(Constant(1.0) if spec.kind == "Ident" else covariate, "*", spec.groups)
    if spec.kind == "Fixed":
        return Call("nlme::varFixed", (form,))
    fixed: dict[str, Node] = {}
    for name in dict.fromkeys(each.name for each in spec.values if each.fixed):
        held = {
            each.stratum: Constant(each.value) for each in spec.values if each.fixed and each.name == name
        }
        fixed[name] = held[""] if "" in held else Call("c", (), tuple(held.items()))
    keywords = {"form": form}
    if fixed:
        named = Call("list", (), tuple(fixed.items()))
        keywords["fixed"] = named if spec.kind == "ConstPower" else next(iter(fixed.values()))
    return Call(f"nlme::var{spec.kind}", (), tuple(keywords.items()))


def _levels(random: Sequence[RandomSpec]) -> Node:
    """nlme's list, in which each grouping factor is nested in those before it."""
    levels: dict[str, Node] = {}
    for groups, blocks in groupby(random, lambda block: block.groups):
        if groups[:-1] != tuple(levels):
            raise UnsupportedError("gamm() can only fit random effects that are nested, outermost first")
        parts = tuple(map(_pd_matrix, blocks))
        levels[groups[-1]] = parts[0] if len(parts) == 1 else Call("nlme::pdBlocked", (Call("list", parts),))
    return Call("list", (), tuple(levels.items()))


def _pd_matrix(block: RandomSpec) -> Node:
    form = Call("~", (_effects(block),))
    return form if block.kind == "Symm" else Call(f"nlme::pd{block.kind}", (form,))


def _bars(random: Sequence[RandomSpec]) -> Node:
    """lme4's formula, whose covariance matrices have no structure."""
    if any(block.kind != "Symm" for block in random):
        raise UnsupportedError("gamm4() has none of nlme's pd classes")
    bars = [Call("|", (_effects(block), _joined(":", block.groups))) for block in random]
    return Call("~", (_added([Call("(", (bar,)) for bar in bars]),))


def _effects(block: RandomSpec) -> Node:
    terms = [_joined(":", term) for term in block.terms]
    return _added(terms if block.intercept else [Constant(0.0), *terms])


def _form(covariates: Node, operator: str, groups: Sequence[str]) -> Node:
    return Call("~", (Call("|", (covariates, _joined(operator, groups))) if groups else covariates,))


def _added(terms: Sequence[Node]) -> Node:
    if len(terms) < 2:
        return terms[0] if terms else Constant(1.0)
    return Sum(terms[0], tuple(("+", term) for term in terms[1:]))


def _joined(operator: str, names: Sequence[str]) -> Node:
    return reduce(lambda left, right: Call(operator, (left, right)), map(variable, names))
