"""R's stored calls and formulas as the trees that the formula parser makes."""

from __future__ import annotations

import math

from edf_audit.formula.parser import MAX_DEPTH
from edf_audit.formula.tree import Call, Constant, Name, Node, Sum, combined, deparse
from edf_audit.sources.containers.r.objects import NUMERIC, RObject

_LONGEST_VECTOR = 100


def as_tree(value: RObject, stand_in: str = "...", depth: int = 0) -> Node:
    """do.call() leaves values where a call has expressions. One too large to print becomes ``stand_in``."""
    if not value:
        return Constant(None)
    if value.kind == "symbol":
        return Name(value.text())
    if value.kind == "call" and depth < MAX_DEPTH:
        return _sum(value, depth) if _is_sum(value) else _call(value, depth)
    if (
        value.kind in (*NUMERIC, "character")
        and 0 < len(value.content) <= _LONGEST_VECTOR
        and not value.classes
    ):
        if value.kind == "character":
            return combined(value.texts())
        numbers = value.numbers().tolist()
        return combined([bool(x) if value.kind == "logical" and not math.isnan(x) else x for x in numbers])
    if (
        value.kind == "list"
        and depth < MAX_DEPTH
        and not value.classes
        and len(value.content) <= _LONGEST_VECTOR
    ):
        return _applied("list", list(value.items()), depth)
    return Name(stand_in)


def _call(call: RObject, depth: int) -> Node:
    (_, head), *arguments = call.items()
    function = head.text() if head.kind == "symbol" else deparse(as_tree(head, depth=depth + 1))
    return _applied(function.removeprefix("mgcv::"), arguments, depth)


def _applied(function: str, arguments: list[tuple[str, RObject]], depth: int) -> Call:
    trees = [(key, as_tree(value, depth=depth + 1)) for key, value in arguments if value.kind != "special"]
    return Call(
        function, tuple(tree for key, tree in trees if not key), tuple(pair for pair in trees if pair[0])
    )


def _is_sum(value: RObject) -> bool:
    return value.kind == "call" and len(value.content) == 3 and value.content[0][1].text() in ("+", "-")


def _sum(value: RObject, depth: int) -> Sum:
    rest = []
    while _is_sum(value):
        sign, value, right = value.elements()
        rest.append((sign.text(), as_tree(right, depth=depth + 1)))
    return Sum(as_tree(value, depth=depth + 1), tuple(reversed(rest)))
