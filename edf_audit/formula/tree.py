"""Expressions as trees, and their text as R prints it.

R names a model's columns and smooths by that printed text, so ``log(x+1)`` and ``log(x + 1)`` are one column.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

Span: TypeAlias = tuple[int, int]

# How tightly each operator binds, from R's ?Syntax.
BINARY = {
    "~": 1,
    **dict.fromkeys(("|", "||"), 2),
    **dict.fromkeys(("&", "&&"), 3),
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), 5),
    **dict.fromkeys(("+", "-"), 6),
    **dict.fromkeys(("*", "/"), 7),
    **dict.fromkeys(("%%", "%/%", "%in%"), 8),
    ":": 9,
    "^": 11,
    "$": 12,
    "::": 13,
}
UNARY = {"~": 1, "!": 4, "+": 10, "-": 10}

_UNSPACED = frozenset({"/", "^", ":", "%%", "%/%", "$", "::"})
_USER_OPERATOR = re.compile(r"%[\w<>*+/$|&!.-]*%")
_RESERVED = re.compile(
    "if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA(_(integer|real|character|complex)_)?"
)
_SYNTACTIC = re.compile(r"([^\W\d_]|\.(?!\d))[\w.]*")


@dataclass(frozen=True)
class Constant:
    value: float | str | bool | None  # NA is nan, and NULL is None
    span: Span | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Name:
    name: str
    span: Span | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Call:
    """A function, an operator or a bracket, applied to arguments."""

    function: str
    arguments: tuple[Node, ...] = ()
    keywords: tuple[tuple[str, Node], ...] = ()
    span: Span | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Sum:
    """``a + b - c``. It is flat, so that a formula of many terms is not a deep tree."""

    first: Node
    rest: tuple[tuple[str, Node], ...]  # each with its sign
    span: Span | None = field(default=None, compare=False)


Node: TypeAlias = Constant | Name | Call | Sum

EMPTY = Name("")  # an argument that is left out, as in x[i, ]


class Mistake(Exception):
    """Something wrong at a place in a text. Whoever holds the text turns it into a message with a caret."""

    def __init__(self, message: str, span: Span | None) -> None:
        super().__init__(message)
        self.span = span


def combined(values: Sequence[float | str | bool]) -> Node:
    """One value, or c() of several."""
    return Constant(values[0]) if len(values) == 1 else Call("c", tuple(map(Constant, values)))


def walk(node: Node) -> Iterator[Node]:
    """The node and all that it holds, from left to right."""
    yield node
    if isinstance(node, Call):
        for child in (*node.arguments, *(value for _, value in node.keywords)):
            yield from walk(child)
    elif isinstance(node, Sum):
        for child in (node.first, *(value for _, value in node.rest)):
            yield from walk(child)


def rewrite(node: Node, change: Callable[[Node], Node | None]) -> Node:
    """The tree with each node for which ``change`` gives one replaced by it."""
    if (changed := change(node)) is not None:
        return changed
    if isinstance(node, Call):
        keywords = tuple((key, rewrite(value, change)) for key, value in node.keywords)
        return replace(
            node, arguments=tuple(rewrite(part, change) for part in node.arguments), keywords=keywords
        )
    if isinstance(node, Sum):
        rest = tuple((sign, rewrite(part, change)) for sign, part in node.rest)
        return replace(node, first=rewrite(node.first, change), rest=rest)
    return node


def column_name(node: Node) -> str:
    """What a model frame calls the variable. Only a name that stands alone loses its backticks."""
    return node.name if isinstance(node, Name) else deparse(node)


def deparse(node: Node) -> str:
    match node:
        case Name(name):
            return name and quote_name(name)
        case Constant(value):
            return _constant(value)
        case Sum(first, rest):
            later = (f" {sign} {_operand(part, BINARY[sign] + 1, last=True)}" for sign, part in rest)
            return _operand(first, BINARY["+"]) + "".join(later)
        case Call("(", (inner,), ()):
            return f"({deparse(inner)})"
        case Call("[" | "[[" as bracket, (whole, *indices), keywords):
            return f"{_operand(whole, BINARY['$'])}{bracket}{_listed(indices, keywords)}{']' * len(bracket)}"
        case Call("function", (body,), formals):
            listed = (quote_name(key) + f" = {deparse(value)}" * (value != EMPTY) for key, value in formals)
            return f"function({', '.join(listed)}) {deparse(body)}"
        case Call("<-", (target, value), ()):
            return f"{deparse(target)} <- {deparse(value)}"
        case Call("{", statements, ()):
            return f"{{{'; '.join(map(deparse, statements))}}}"
        case Call(operator, (operand,), ()) if operator in UNARY:
            return operator + _operand(operand, UNARY[operator], last=True)
        case Call(operator, (left, right), ()) if binding := _infix(operator):
            gap, to_right = "" if operator in _UNSPACED else " ", operator == "^"
            sides = _operand(left, binding + to_right), _operand(right, binding + (not to_right), last=True)
            return f"{gap}{operator}{gap}".join(sides)
    function = "::".join(map(quote_name, node.function.split("::")))
    return f"{function}({_listed(node.arguments, node.keywords)})"


def _listed(arguments: Sequence[Node], keywords: Sequence[tuple[str, Node]]) -> str:
    named = (f"{quote_name(key)} = {deparse(value)}" if key else deparse(value) for key, value in keywords)
    return ", ".join([*map(deparse, arguments), *named])


def _infix(operator: str) -> int:
    """How tightly a binary operator binds; zero for any other function."""
    return BINARY["%in%"] if _USER_OPERATOR.fullmatch(operator) else BINARY.get(operator, 0)


def _operand(node: Node, least: int, last: bool = False) -> str:
    """In brackets if it binds less tightly than ``least``, as it may in a tree that a program built."""
    match node:
        case Sum():
            binding = BINARY["+"]
        case Call("function" | "<-"):
            binding = 0
        case Call(operator, (_,), ()) if operator in UNARY and not last:
            binding = UNARY[operator]
        case Call(operator, (_, _), ()):
            binding = _infix(operator) or least
        case _:
            binding = least
    return deparse(node) if binding >= least else f"({deparse(node)})"


def quote_name(name: str) -> str:
    if _SYNTACTIC.fullmatch(name) and not _RESERVED.fullmatch(name):
        return name
    return _quoted(name, "`")


def number_text(value: float) -> str:
    """Fifteen significant digits, in fixed notation unless scientific is shorter."""
    if math.isnan(value):
        return "NA"
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    mantissa, exponent = f"{value:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(0, len(mantissa.partition(".")[2]) - int(exponent))
    return min(f"{value:.{decimals}f}", f"{mantissa}e{exponent}", key=len)


def _constant(value: float | str | bool | None) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).upper()
    return _quoted(value, '"') if isinstance(value, str) else number_text(value)


def _quoted(text: str, mark: str) -> str:
    def escaped(character: str) -> str:
        if character in (mark, "\\"):
            return "\\" + character
        if character.isprintable():
            return character
        # Byte escapes, because R does not allow \u between backticks.
        return "".join(f"\\x{byte:02x}" for byte in character.encode(errors="replace"))

    return mark + "".join(map(escaped, text)) + mark
