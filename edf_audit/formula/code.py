"""A call of gam() or one of its relatives, as a tree that can be changed and printed for R."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from edf_audit.formula.terms import is_smooth
from edf_audit.formula.tree import Call, Name, Node, column_name, combined, rewrite, walk

ROW_ARGUMENTS = ("weights", "offset", "AR.start")  # each has a value for every row
_COLUMN_ARGUMENTS = (*ROW_ARGUMENTS, "subset", "random", "correlation")  # each is evaluated in the data

STATS_FAMILIES = (  # R's own, as against mgcv's
    *("gaussian", "poisson", "binomial", "Gamma", "inverse.gaussian"),
    *("quasi", "quasipoisson", "quasibinomial"),
)


@dataclass(frozen=True)
class FitCall:
    function: str
    formula: Node  # or list() of several
    arguments: Mapping[str, Node]
    attached: bool = True  # whether library(mgcv) is known to have been called

    def tree(self) -> Call:
        function, arguments = self.function, dict(self.arguments)
        if not self.attached:
            function = function if "::" in function else f"mgcv::{function}"
            arguments |= {key: _qualified(arguments[key]) for key in arguments.keys() & {"family"}}
        return Call(function, (self.formula,), tuple(arguments.items()))

    @property
    def formulas(self) -> tuple[Node, ...]:
        match self.formula:
            case Call("list", formulas):
                return formulas
        return (self.formula,)

    @property
    def smooths(self) -> list[Call]:
        """In the order that a specification's ``call`` counts them."""
        return [call for formula in self.formulas for call in smooth_calls(formula)]

    @property
    def names(self) -> set[str]:
        """Every name that R looks for in the data."""
        parts = [self.formula, *(self.arguments[key] for key in _COLUMN_ARGUMENTS if key in self.arguments)]
        return {node.name for part in parts for node in walk(part) if isinstance(node, Name)}

    def with_formulas(self, formulas: Sequence[Node]) -> FitCall:
        return replace(self, formula=formulas[0] if len(formulas) == 1 else Call("list", tuple(formulas)))

    def with_arguments(self, changes: Mapping[str, Node | None]) -> FitCall:
        """None leaves an argument out."""
        merged = {**self.arguments, **changes}
        return replace(self, arguments={key: node for key, node in merged.items() if node is not None})

    def with_smooths(self, changes: Mapping[int, Call]) -> FitCall:
        formulas, position = [], 0
        for formula in self.formulas:
            calls = smooth_calls(formula)
            own: dict[Node, Node] = {call: changes.get(i, call) for i, call in enumerate(calls, position)}
            formulas.append(rewrite(formula, own.get))
            position += len(calls)
        return self.with_formulas(formulas)

    def with_variables(self, changes: Mapping[Node, Node]) -> FitCall:
        """With other expressions for these columns, also where a name of theirs is a key, as in knots."""
        keys = {column_name(old): column_name(new) for old, new in changes.items()}
        arguments = dict(self.arguments)
        for key in arguments.keys() & _COLUMN_ARGUMENTS:
            arguments[key] = rewrite(arguments[key], changes.get)
        for key in ("knots", "random"):
            if isinstance(node := arguments.get(key), Call) and node.function == "list":
                renamed = tuple((keys.get(name, name), value) for name, value in node.keywords)
                arguments[key] = replace(node, keywords=renamed)

        def change(node: Node) -> Node | None:
            if not (isinstance(node, Call) and is_smooth(node)):
                return changes.get(node)
            by = {key: rewrite(value, changes.get) for key, value in node.keywords if key == "by"}
            covariates = tuple(rewrite(part, changes.get) for part in node.arguments)
            return with_keywords(replace(node, arguments=covariates), by)

        return replace(self, formula=rewrite(self.formula, change), arguments=arguments)


def _qualified(family: Node) -> Node:
    call = Call(family.name) if isinstance(family, Name) else family
    if not isinstance(call, Call) or not call.function[:1].isalpha() or "::" in call.function:
        return family
    return family if call.function in STATS_FAMILIES else replace(call, function=f"mgcv::{call.function}")


def smooth_calls(formula: Node) -> list[Call]:
    return list(dict.fromkeys(node for node in walk(formula) if isinstance(node, Call) and is_smooth(node)))


def with_keywords(call: Call, changes: Mapping[str, Node | None]) -> Call:
    """None leaves a keyword out."""
    merged = {**dict(call.keywords), **changes}
    return replace(call, keywords=tuple((key, node) for key, node in merged.items() if node is not None))


def by_margin(call: Call, values: Mapping[str, float | str]) -> Node:
    """A value for each margin, from under its first variable, since bam(discrete=TRUE) reorders margins."""
    names = [column_name(argument) for argument in call.arguments]
    ordered = sorted(values, key=lambda name: names.index(name) if name in names else 0)
    return combined([values[name] for name in ordered])
