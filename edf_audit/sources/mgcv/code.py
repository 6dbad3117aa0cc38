"""R code to paste, for saved mgcv models and for formulas."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from edf_audit.formula.code import FitCall
from edf_audit.formula.names import matching_names
from edf_audit.formula.tree import (
    Call,
    Constant,
    Name,
    Node,
    Sum,
    column_name,
    combined,
    deparse,
    walk,
)
from edf_audit.model.frame import Column, Factor, Frame, values
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.revision import Derived, Revision
from edf_audit.model.spec import ModelSpec, SmoothSpec
from edf_audit.model.spec.terms import Regions
from edf_audit.sources.mgcv.argument_code import revised_arguments, with_lambdas
from edf_audit.sources.mgcv.data_code import STAND_IN, DataChanges, from_fit, from_table, syntactic
from edf_audit.sources.mgcv.formula_code import Variables, apart_from_knots, knotted, revised_formula
from edf_audit.sources.mgcv.knots import knots_at

_IN_FORMULA = ("same", "log", "asinh", "at_most", "at_least")  # so that predict() takes the original column
_OF_ROWS = ("first", "mean")  # which hang on the rows that the model keeps
FIT = Name("fit")


@dataclass(frozen=True)
class RWriter:
    call: FitCall
    variables: Mapping[str, Node]  # how the call writes each column of the model's frame
    frame: Node | None = None  # the model frame of the original fit, if that holds one
    names_table: bool = True  # whether the call's data can be evaluated again, rather than standing in
    others: Mapping[str, str] = field(default_factory=dict)  # R's names for columns that the frame lacks
    conversions: Mapping[str, Node] = field(default_factory=dict)  # columns that R reads as another type
    renamed: frozenset[str] = frozenset()  # columns that have these names only after make.names()
    inputs: Frame = field(default_factory=dict)  # the table's columns that the formula only computes from

    def code(self, model: LoadedModel, spec: ModelSpec, sp: Sequence[tuple[float, ...]] | None) -> str:
        return self.revised(model, Revision(spec), sp)

    def revised(self, model: LoadedModel, revision: Revision, sp: Sequence[tuple[float, ...]] | None) -> str:
        """The user's own call, changed only where ``revision`` differs from their model."""
        old, new = _spec(model), revision.spec
        if sp is not None:
            new = replace(
                new, smooths=tuple(replace(s, sp=own) for s, own in zip(new.smooths, sp, strict=True))
            )
        variable, changes = self._derived(revision)
        call, copies = apart_from_knots(revised_formula(self.call, old, new, variable), old, new, variable)
        changes = replace(changes, added={**changes.added, **copies})
        call = revised_arguments(call, old, replace(new, smooths=revision.spec.smooths), variable)
        call = call.with_arguments({"knots": knots_code(new.smooths, model.frame or {}, variable)})
        if not call.function.startswith("gamm") and _holds_other_lambdas(old, new):
            call = with_lambdas(call, new, partial(_penalty_count, model))
        return self.written(call, changes, needs_frame=bool(changes.added) and self._has_matrix(model))

    def _has_matrix(self, model: LoadedModel) -> bool:
        """transform() would split it into columns."""
        frame = model.frame or {}
        return any(values(frame[n]).ndim > 1 for n in frame if self.variables.get(n) == Name(n))

    def written(self, call: FitCall, changes: DataChanges, needs_frame: bool = False) -> str:
        used = call.names | changes.names
        conversions = {name: node for name, node in self.conversions.items() if name in used}
        changes = replace(changes, added={**conversions, **changes.added})
        if self.renamed & (call.names | changes.names):
            call = call.with_arguments({"data": Call("data.frame", (call.arguments["data"],))})
        if not self.names_table:
            call = call.with_arguments({"data": STAND_IN})
        if self.frame is not None and (needs_frame or not self.names_table or changes.moves_rows):
            statements = from_fit(call, changes, self.frame, self.variables, {*self.others.values()})
        else:
            statements = from_table(call, changes)
        nodes = [node for statement in statements for node in walk(statement)]
        legend = ["fit is the original model"] * any(_is_part_of_fit(node) for node in nodes)
        legend += ["data is the table that the model was fitted to"] * (
            not self.names_table and STAND_IN in nodes
        )
        return "\n".join([*[f"# {', and '.join(legend)}"] * bool(legend), *map(deparse, statements)])

    def _derived(self, revision: Revision) -> tuple[Variables, DataChanges]:
        known = {name: Name(spelt) for name, spelt in self.others.items()} | dict(self.variables)

        def variable(name: str) -> Node:
            return next((known[found] for found in matching_names(name, [*known])), Name(name))

        named = {*knotted(revision.spec), *revision.spec.errors.columns}
        added: dict[str, Node] = {}
        after: dict[str, Node] = {}
        for column in revision.derived:
            node = _expression(column, [variable(name) for name in column.of])
            if column.function in _IN_FORMULA and not named & {column.name, *column.of}:
                known[column.name] = node
            else:
                known[column.name] = Name(syntactic(column.name))
                late = column.function in _OF_ROWS or any(Name(name) in walk(node) for name in after)
                (after if late else added)[syntactic(column.name)] = node
        return variable, DataChanges(added, [variable(name) for name in revision.order], after)


def _is_part_of_fit(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "$" and node.arguments[:1] == (FIT,)


def _expression(column: Derived, of: Sequence[Node]) -> Node:
    constant = Constant(column.constant)
    match column.function:
        case "log":
            shift = ("+" if column.constant > 0 else "-", Constant(abs(column.constant)))
            return Call("log", (Sum(of[0], (shift,)) if column.constant else of[0],))
        case "same":
            return Call("I", (of[0],))
        case "asinh":
            return Call("asinh", (Call("/", (of[0], constant)),))
        case "interpolated":
            xs, ys = (combined(part) for part in zip(*column.points, strict=True))
            return Call("$", (Call("approx", (xs, ys, of[0]), (("rule", Constant(2.0)),)), Name("y")))
        case "rescaled":
            (low, _), (high, _) = column.points
            moved = (
                Call("(", (Sum(of[0], (("-" if low > 0 else "+", Constant(abs(low))),)),)) if low else of[0]
            )
            return Call("/", (moved, Constant(high - low)))
        case "elapsed":
            parts = zip(of[1:], map(Constant, column.units[1:]), strict=True)
            return Sum(of[0], tuple(("+", Call("/", pair)) for pair in parts))
        case "mean":
            return Call("ave", tuple(of))
        case "equals":
            return Call("as.numeric", (Call("==", (of[0], constant)),))
        case "modulo":
            return Call("%%", (of[0], constant))
        case "at_most" | "at_least":
            return Call("pmin" if column.function == "at_most" else "pmax", (of[0], constant))
        case "factor" if len(of) > 1:
            return Call("interaction", tuple(of), (("drop", Constant(True)),))
        case "factor":
            return Call("factor", tuple(of))
    return Call("!", (Call("duplicated", (of[0] if len(of) == 1 else Call("data.frame", tuple(of)),)),))


def _holds_other_lambdas(old: ModelSpec, new: ModelSpec) -> bool:
    """The call's own ``sp`` has a value for every penalty, so it cannot outlast a change of terms."""
    before, after = ([(s.sp, s.unpenalised) for s in spec.smooths] for spec in (old, new))
    return before != after or old.select != new.select


def _penalty_count(model: LoadedModel, smooth: SmoothSpec) -> int:
    """A smooth that was added is a plain one. For the user's own it takes the basis to tell."""
    from edf_audit.bases.design import Designer

    spec = _spec(model)
    index = next((i for i, own in enumerate(spec.smooths) if own.call == smooth.call), None)
    if smooth.unpenalised or index is None or spec.smooths[index].unpenalised:
        return 0 if smooth.unpenalised else len(smooth.margins) + (spec.select and not smooth.random)
    return int(Designer(spec, model.frame or {}).design(spec.sizes).smooths[index].penalties.shape[1])


def knots_code(smooths: Sequence[SmoothSpec], frame: Frame, variable: Variables) -> Node | None:
    knots: dict[str, Node] = {}
    for smooth in smooths:
        for margin, k in zip(smooth.margins, smooth.k, strict=True):
            for name, placed in knots_at(margin, k, frame).items() if any(margin.knots) else ():
                knots[column_name(variable(name))] = combined(placed)
            if margin.regions and _has_empty_regions(margin.regions, frame[margin.variables[0]]):
                names = combined(margin.regions.names)
                knots[column_name(variable(margin.variables[0]))] = Call("factor", (names, names))
    return Call("list", (), tuple(knots.items())) if knots else None


def _has_empty_regions(regions: Regions, column: Column) -> bool:
    """mgcv learns of them from its knots."""
    return isinstance(column, Factor) and len(regions.names) > len(column.levels)


def _spec(model: LoadedModel) -> ModelSpec:
    assert model.spec is not None, "only a model that was refitted gets code"
    return model.spec
