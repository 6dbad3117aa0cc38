"""R's stored calls and formulas as the trees that the formula parser makes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from edf_audit.formula.parser import MAX_DEPTH
from edf_audit.formula.terms import SMOOTHS
from edf_audit.formula.tree import EMPTY, Call, Constant, Name, Node, Sum
from edf_audit.sources.containers.r.objects import NUMERIC, RObject

UNPRINTABLE = Name("...")  # a table, a function or another value that do.call() left in place of its name

_LONGEST_VECTOR = 100


def as_tree(value: RObject, depth: int = 0) -> Node:
    if not value:
        return Constant(None)
    if value.kind == "symbol":
        return Name(value.text())
    if value.kind == "special":
        return EMPTY
    if depth >= MAX_DEPTH:
        return UNPRINTABLE
    if value.kind == "call":
        return _sum(value, depth) if _is_sum(value) else _call(value, depth)
    plain = set(value.attributes or ()) <= {"names"}
    if not (
        plain and value.kind in (*NUMERIC, "character", "list") and len(value.content) <= _LONGEST_VECTOR
    ):
        return UNPRINTABLE
    if value.kind == "list":
        return _applied("list", [(key, as_tree(part, depth + 1)) for key, part in value.items()])
    return _vector(value)


def _vector(value: RObject) -> Node:
    items = [Constant(math.nan if text is None else text) for text in value.strings()]
    items += [
        Constant(bool(x) if value.kind == "logical" and x == x else x) for x in value.numbers().tolist()
    ]
    names = value.attribute("names").texts()
    if len(items) == 1 and not names:
        return items[0]
    return _applied("c", list(zip(names or [""] * len(items), items, strict=False)))


def _call(call: RObject, depth: int) -> Node:
    (_, head), *arguments = call.items()
    if "quosure" in call.classes and arguments:  # tidymodels wraps each argument in one
        return as_tree(arguments[0][1], depth + 1)
    match as_tree(head, depth + 1):
        case Name("function") if len(arguments) > 1:
            formals = [(key, as_tree(default, depth + 1)) for key, default in arguments[0][1].items()]
            return Call("function", (as_tree(arguments[1][1], depth + 1),), tuple(formals))
        case Name(name) if name != UNPRINTABLE.name:
            function = "<-" if name == "=" else name
        case Call("::", (Name(package), Name(name))):
            function = name if package == "mgcv" and name in SMOOTHS else f"{package}::{name}"
        case _:
            return UNPRINTABLE
    return _applied(function, [(key, as_tree(value, depth + 1)) for key, value in arguments])


def _applied(function: str, arguments: Sequence[tuple[str, Node]]) -> Call:
    """An unnamed argument keeps its place after a named one, under the key "". A smooth's are covariates."""
    if function in SMOOTHS:
        arguments = sorted(arguments, key=lambda pair: bool(pair[0]))
    first = next((i for i, (key, _) in enumerate(arguments) if key), len(arguments))
    return Call(function, tuple(tree for _, tree in arguments[:first]), tuple(arguments[first:]))


def _is_sum(value: RObject) -> bool:
    return value.kind == "call" and len(value.content) == 3 and value.content[0][1].text() in ("+", "-")


def _sum(value: RObject, depth: int) -> Sum:
    rest = []
    while _is_sum(value):
        sign, value, right = value.elements()
        rest.append((sign.text(), as_tree(right, depth + 1)))
    return Sum(as_tree(value, depth + 1), tuple(reversed(rest)))
