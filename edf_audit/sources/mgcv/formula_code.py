"""The user's formula, with only those terms changed in which two specifications differ."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from edf_audit.formula.code import FitCall, by_margin, with_keywords
from edf_audit.formula.literals import as_node
from edf_audit.formula.tree import Call, Constant, Name, Node, Sum, column_name, combined
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.spec import ModelSpec, ParametricSpec, SmoothSpec
from edf_audit.model.spec.terms import TensorSpec
from edf_audit.sources.mgcv.data_code import unused_name

Variables: TypeAlias = Callable[[str], Node]  # how the code writes a column of the frame


def revised_formula(call: FitCall, old: ModelSpec, new: ModelSpec, variable: Variables) -> FitCall:
    before, after = ({smooth.call: smooth for smooth in spec.smooths} for spec in (old, new))
    written = call.smooths
    if not before.keys() <= set(range(len(written))):
        raise UnsupportedError("The model's formula does not have its smooths.")
    kept = {i: _changed(written[i], before[i], after[i], variable) for i in before.keys() & after.keys()}
    formulas = list(call.with_smooths(kept).formulas)
    formulas += [Call("~", (Constant(1.0),))] * (new.family.predictors - len(formulas))
    for predictor, formula in enumerate(formulas):
        lost = [written[i] for i in before.keys() - after.keys() if before[i].predictor == predictor]
        terms = [("-", _term(term, variable)) for term in _only_in(old, new) if term.predictor == predictor]
        terms += [("+", _term(term, variable)) for term in _only_in(new, old) if term.predictor == predictor]
        terms += [
            ("+", _smooth(smooth, variable))
            for i, smooth in sorted(after.items())
            if i not in before and smooth.predictor == predictor
        ]
        formulas[predictor] = with_terms(formula, terms, lost)
    if new.response != old.response and isinstance(first := formulas[0], Call):
        formulas[0] = replace(first, arguments=(variable(new.response), first.arguments[-1]))
    return call.with_formulas(formulas)


def apart_from_knots(
    call: FitCall, old: ModelSpec, new: ModelSpec, variable: Variables
) -> tuple[FitCall, dict[str, Node]]:
    """mgcv gives a variable's knots to every smooth of it, so one that is not to have them takes a copy."""
    before, after = knotted(old), knotted(new)
    own = {smooth.call for smooth in old.smooths}
    changes: dict[int, Call] = {}
    copies: dict[str, Node] = {}
    for position, (written, smooth) in enumerate(zip(call.smooths, one_a_call(new), strict=False)):
        unwanted = after - before if smooth.call in own else after
        names = [n for m in smooth.margins if m.basis != "re" and not any(m.knots) for n in m.variables]
        hidden = {variable(n): unused_name(f"{n}_copy", call.names) for n in names if n in unwanted}
        arguments = (Name(hidden[node]) if node in hidden else node for node in written.arguments)
        changes[position] = replace(written, arguments=tuple(arguments))
        copies |= {name: node for node, name in hidden.items()}
    return call.with_smooths(changes), copies


def knotted(spec: ModelSpec) -> set[str]:
    margins = [margin for smooth in spec.smooths for margin in smooth.margins]
    return {name for m in margins for name, knots in zip(m.variables, m.knots, strict=False) if knots}


def one_a_call(spec: ModelSpec) -> list[SmoothSpec]:
    """A smooth for each of the revised formulas' calls, in their order."""
    smooths = sorted(spec.smooths, key=lambda smooth: (smooth.predictor, smooth.call))
    return list({smooth.call: smooth for smooth in smooths}.values())


def with_terms(formula: Node, added: Sequence[tuple[str, Node]], lost: Sequence[Node] = ()) -> Node:
    """``added`` are each with their sign. One that is taken away goes, if it stands alone."""
    if not (added or lost) or not isinstance(formula, Call):
        return formula
    own = list(_signed(formula.arguments[-1]))
    cancelled = [node for sign, node in added if sign == "-" and ("+", node) in own]
    terms = [term for term in (*own, *added) if term[1] not in (*lost, *cancelled, Constant(1.0))]
    terms += [term for term in own if term == ("-", Constant(1.0))]
    if not terms or terms[0][0] == "-":
        terms.insert(0, ("+", Constant(1.0)))
    right = Sum(terms[0][1], tuple(terms[1:])) if terms[1:] else terms[0][1]
    return replace(formula, arguments=(*formula.arguments[:-1], right))


def _signed(node: Node, sign: str = "+") -> Iterator[tuple[str, Node]]:
    match node:
        case Sum(first, rest) if sign == "+":
            for own, part in (("+", first), *rest):
                yield from _signed(part, own)
        case Call("(", (inner,)) if sign == "+":
            yield from _signed(inner)
        case _:
            yield sign, node


def _only_in(spec: ModelSpec, other: ModelSpec) -> list[ParametricSpec]:
    return [term for term in spec.parametric if term not in other.parametric]


def _term(term: ParametricSpec, variable: Variables) -> Node:
    node, *others = map(variable, term.variables)
    for other in others:
        node = Call(":", (node, other))
    return node


def _changed(call: Call, old: SmoothSpec, new: SmoothSpec, variable: Variables) -> Call:
    if _form(old) != _form(new):
        return _smooth(new, variable)
    renamed = {variable(a): variable(b) for a, b in zip(old.variables, new.variables, strict=True)}
    call = replace(call, arguments=tuple(renamed.get(node, node) for node in call.arguments))
    changes: dict[str, Node | None] = {}
    if new.k != old.k:
        firsts = [column_name(variable(margin.variables[0])) for margin in new.margins]
        changes["k"] = by_margin(call, dict(zip(firsts, map(float, new.k), strict=True)))
    if new.by != old.by:
        changes["by"] = None if new.by is None else variable(new.by)
    if new.unpenalised != old.unpenalised:
        changes["fx"] = Constant(True) if new.unpenalised else None
    return with_keywords(call, changes)


def _form(smooth: SmoothSpec) -> object:
    return smooth.kind, [(len(m.variables), m.basis, str(m.order)) for m in smooth.margins]


def _smooth(smooth: SmoothSpec, variable: Variables) -> Call:
    margins, tensor = smooth.margins, smooth.kind != "s"
    if smooth.link or smooth.point or smooth.tensor != TensorSpec() or any(m.regions for m in margins):
        raise UnsupportedError(f"{smooth.label} cannot be written with another basis.")
    bases, counts = [m.basis for m in margins], [float(len(m.variables)) for m in margins]

    def each(values: Sequence[object]) -> Node | None:
        if not any(values):
            return None
        return as_node(list(values) if tensor else values[0])

    keywords = {
        "by": None if smooth.by is None else variable(smooth.by),
        "bs": None if set(bases) == {"cr" if tensor else "tp"} else combined(bases),
        "d": combined(counts) if tensor and max(counts) > 1 else None,
        "k": None if smooth.random else combined(list(map(float, smooth.k))),
        "m": each([margin.order for margin in margins]),
        "xt": each([dict(margin.options) for margin in margins]),
        "fx": Constant(True) if smooth.unpenalised else None,
    }
    return with_keywords(Call(smooth.kind, tuple(map(variable, smooth.variables))), keywords)
