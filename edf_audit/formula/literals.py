"""The values of arguments that do not depend on the data, such as ``k=c(5, 10)`` or ``bs="cr"``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from edf_audit.formula.names import suggestion
from edf_audit.formula.tree import Call, Constant, Mistake, Name, Node, combined, deparse

_NAMED = {"T": True, "F": False, "True": True, "False": False, "pi": math.pi}
_MAX_RANGE = 10_000


def literal(node: Node) -> Any:
    """A number, string, truth value or None; a tuple for c(); a list or, with names, a dict for list()."""
    match node:
        case Constant(value):
            return value
        case Name(name) if name in _NAMED:
            return _NAMED[name]
        case Call("(" | "+", (inner,)):
            return literal(inner)
        case Call("-", (inner,)):
            return -number(inner)
        case Call("c", arguments):
            return tuple(item for argument in arguments for item in vector(argument))
        case Call("list", arguments, ()):
            return [literal(argument) for argument in arguments]
        case Call("list", (), keywords):
            return {key: literal(value) for key, value in keywords}
        case Call(":", (first, last)) if 0 <= number(last) - number(first) < _MAX_RANGE:
            return tuple(number(first) + step for step in range(int(number(last) - number(first)) + 1))
    raise Mistake(f"Write the value itself here, in quotes if it is text, not {deparse(node)}", node.span)


def as_node(value: Any) -> Node:
    """The reverse of ``literal``. An empty tuple is NA, which mgcv reads as the default."""
    if isinstance(value, dict):
        return Call("list", (), tuple((key, as_node(item)) for key, item in value.items()))
    if isinstance(value, list):
        return Call("list", tuple(map(as_node, value)))
    return combined(value or (math.nan,)) if isinstance(value, tuple) else Constant(value)


def is_literal(node: Node) -> bool:
    try:
        literal(node)
    except Mistake:
        return False
    return True


def vector(node: Node) -> tuple[Any, ...]:
    value = literal(node)
    if value is None:
        return ()
    return value if isinstance(value, tuple) else (value,)


def numbers(node: Node) -> tuple[float, ...]:
    values = vector(node)
    if not all(isinstance(value, float) for value in values):
        raise Mistake("A number is needed here", node.span)
    return values


def number(node: Node) -> float:
    values = numbers(node)
    if len(values) != 1 or not math.isfinite(values[0]):
        raise Mistake("One number is needed here", node.span)
    return values[0]


def flags(node: Node) -> tuple[bool, ...]:
    values = vector(node)
    if not values or not all(value in (True, False) for value in values):
        raise Mistake("TRUE or FALSE is needed here", node.span)
    return tuple(map(bool, values))


def bind(call: Call, parameters: Sequence[str], required: int = 0) -> dict[str, Node]:
    """A call's arguments by parameter: named ones first, then the others in order, as R matches them."""
    bound = dict(call.keywords)
    for key, value in bound.items():
        if key not in parameters:
            raise Mistake(
                f"{call.function}() has no argument '{key}'.{suggestion(key, parameters)}", value.span
            )
    free = [name for name in parameters if name not in bound]
    if len(call.arguments) > len(free):
        raise Mistake(f"{call.function}() has too many arguments", call.arguments[len(free)].span)
    bound.update(zip(free, call.arguments, strict=False))
    for name in parameters[:required]:
        if name not in bound:
            raise Mistake(f"{call.function}() needs its argument '{name}'", call.span)
    return bound
