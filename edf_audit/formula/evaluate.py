"""The value of an expression such as ``log(x + 1)`` on a table's columns. Only the functions here exist."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from edf_audit.formula import columns
from edf_audit.formula.literals import bind, flags, literal, number, vector
from edf_audit.formula.names import suggestion
from edf_audit.formula.regression_splines import regression_spline
from edf_audit.formula.tree import Call, Constant, Mistake, Name, Node, Sum, column_name
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array, Column, Factor

MAX_DEGREE = 25
MAX_COLUMNS = 500

_ELEMENTWISE: dict[str, Callable[[Array], Array]] = {
    "log1p": np.log1p,
    "log10": np.log10,
    "log2": np.log2,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "expm1": np.expm1,
    "abs": np.abs,
    "sign": np.sign,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "floor": np.floor,
    "ceiling": np.ceil,
    "qlogis": lambda p: np.log(p / (1 - p)),
    "offset": np.positive,
}
_ARITHMETIC: dict[str, Callable[[Array, Array], Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
    "pmin": np.minimum,
    "pmax": np.maximum,
}
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SUMMARIES: dict[str, Callable[[Array], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "sum": np.sum,
    "sd": lambda x: np.std(x, ddof=1),
}


class Columns(Protocol):
    """What a formula needs of a table."""

    @property
    def names(self) -> Sequence[str]: ...

    def __len__(self) -> int: ...

    def column(self, name: str) -> Column: ...

    def find(self, name: str) -> str: ...


def evaluate(node: Node, table: Columns) -> Column:
    with np.errstate(all="ignore"):  # as in R, log(-1) is missing and log(0) is infinite
        return _value(node, table)


def _value(node: Node, table: Columns) -> Column:
    match node:
        case Name():
            return _column(node, table)
        case Constant(str(text)):
            return Factor(np.zeros(len(table), np.intp), (text,))
        case Constant(bool(truth)):
            return columns.logical(np.full(len(table), truth))
        case Constant(value):
            return np.full(len(table), value, float)
        case Sum(first, rest):
            total = _numbers(first, table)
            for sign, part in rest:
                total = _ARITHMETIC[sign](total, _numbers(part, table))
            return total
        case Call("(" | "I" | "+", (inner,), ()):
            return _value(inner, table)
        case Call("-", (inner,), ()):
            return -_numbers(inner, table)
        case Call("$", (Name(), Name() as column)):  # d$x is the table's x
            return _column(column, table)
        case Call(function, (left, right), ()) if function in _ARITHMETIC:
            return _ARITHMETIC[function](_numbers(left, table), _numbers(right, table))
        case Call(function) if function in _ELEMENTWISE:
            return _ELEMENTWISE[function](_numbers(bind(node, ["x"], 1)["x"], table))
        case Call(function) if function in _FUNCTIONS:
            return _FUNCTIONS[function](node, table)
    hint = suggestion(node.function, [*_ELEMENTWISE, *_FUNCTIONS, "s", "te", "ti"])
    raise Mistake(
        f"'{node.function}' cannot be computed here.{hint or ' Add its result to the table.'}", node.span
    )


def _column(node: Name, table: Columns) -> Column:
    if node.name in ("pi", "T", "F") and node.name not in table.names:
        return _value(Constant(literal(node)), table)
    try:
        found = table.find(node.name)
    except DataError as error:
        raise Mistake(str(error), node.span) from None
    return table.column(found)


def _single(node: Node, table: Columns) -> Column:
    value = _value(node, table)
    if not isinstance(value, Factor) and value.ndim > 1:
        raise Mistake("One column is needed here, not several", node.span)
    return value


def _numbers(node: Node, table: Columns) -> Array:
    return columns.as_numbers(_single(node, table), column_name(node))


def _present(node: Node, x: Array) -> Array:
    known = x[np.isfinite(x)]
    if known.size < 2 or known.min() == known.max():
        raise DataError(f"'{column_name(node)}' is constant or missing, so it cannot be a covariate.")
    return known


def _log(call: Call, table: Columns) -> Column:
    given = bind(call, ["x", "base"], 1)
    base = np.log(_numbers(given["base"], table)) if "base" in given else 1.0
    return np.log(_numbers(given["x"], table)) / base


def _round(call: Call, table: Columns) -> Column:
    """As in R 4: the nearer of the two candidates in floating point, or the even one if they are as near."""
    given = bind(call, ["x", "digits"], 1)
    x = _numbers(given["x"], table)
    shift = 10.0 ** np.floor(np.clip(number(given.get("digits", Constant(0.0))), -15, 15) + 0.5)
    floor = np.floor(x * shift)
    below, above = floor / shift, np.ceil(x * shift) / shift
    excess = (above - x) - (x - below)
    return np.where((excess > 0) | ((excess == 0) & (floor % 2 == 0)), below, above)


def _summary(call: Call, table: Columns) -> Column:
    node = bind(call, ["x", "na.rm"], 1)["x"]
    if len(call.arguments) > 1:
        raise Mistake(f"{call.function}() takes one column", call.span)
    return np.full(len(table), _SUMMARIES[call.function](_present(node, _numbers(node, table))))


def _scale(call: Call, table: Columns) -> Column:
    given = bind(call, ["x", "center", "scale"], 1)
    centre, spread = (flags(given.get(key, Constant(True)))[0] for key in ("center", "scale"))
    x = _numbers(given["x"], table)
    known = _present(given["x"], x)
    shift = known.mean() if centre else 0.0
    return (x - shift) / (np.sqrt(np.sum((known - shift) ** 2) / (known.size - 1)) if spread else 1.0)


def _poly(call: Call, table: Columns) -> Column:
    """Orthonormal polynomials with positive leading coefficients, without the constant."""
    given = bind(call, ["x", "degree", "raw"], 1)
    degree = int(number(given.get("degree", Constant(1.0))))
    x = _numbers(given["x"], table)
    known = _present(given["x"], x)
    highest = min(MAX_DEGREE, np.unique(known).size - 1)
    if not 1 <= degree <= highest:
        raise Mistake(f"The degree of this polynomial must be from 1 to {highest}", call.span)
    if flags(given.get("raw", Constant(False)))[0]:
        return x[:, None] ** np.arange(1, degree + 1)
    centred = known - known.mean()
    q, r = np.linalg.qr(np.vander(centred / np.abs(centred).max(), degree + 1, increasing=True))
    basis = np.repeat(x[:, None], degree, axis=1)
    basis[np.isfinite(x)] = (q * np.sign(np.diag(r)))[:, 1:]
    return basis


def _cbind(call: Call, table: Columns) -> Column:
    parts = [*call.arguments, *(value for _, value in call.keywords)]
    if not 1 <= len(parts) <= MAX_COLUMNS:
        raise Mistake(f"cbind() takes from 1 to {MAX_COLUMNS} columns", call.span)
    return np.column_stack([_numbers(part, table) for part in parts])


def _labels(node: Node) -> list[str]:
    values = vector(node)
    if not all(isinstance(value, float | str | bool) for value in values):
        raise Mistake("Levels are numbers or quoted text", node.span)
    return list(dict.fromkeys(map(columns.level_text, values)))


def _factor(call: Call, table: Columns) -> Column:
    given = bind(call, ["x", "levels", "labels", "ordered"], 1)
    factor = columns.without_unused_levels(columns.as_factor(_single(given["x"], table)))
    if "levels" in given:
        factor = columns.relevelled(factor, _labels(given["levels"]))
    if "labels" in given:
        labels = _labels(given["labels"])
        if len(labels) != len(factor.levels):
            raise Mistake(f"{len(factor.levels)} different labels are needed here", given["labels"].span)
        factor = replace(factor, levels=tuple(labels))
    ordered = Constant(factor.ordered or call.function.endswith("ordered"))
    return replace(factor, ordered=flags(given.get("ordered", ordered))[0])


def _relevel(call: Call, table: Columns) -> Column:
    given = bind(call, ["x", "ref"], 2)
    factor = columns.as_factor(_single(given["x"], table))
    first = _labels(given["ref"])
    if len(first) != 1 or first[0] not in factor.levels:
        raise Mistake(f"This is not a level of '{column_name(given['x'])}'", given["ref"].span)
    return columns.relevelled(factor, [*first, *(level for level in factor.levels if level != first[0])])


def _interaction(call: Call, table: Columns) -> Column:
    given = bind(call, ["a", "b", "drop"], 2)
    a, b = (columns.as_factor(_single(given[key], table)) for key in "ab")
    missing = (a.codes < 0) | (b.codes < 0)
    pairs, codes = np.unique(np.column_stack([b.codes, a.codes])[~missing], axis=0, return_inverse=True)
    combined = np.full(len(table), -1)
    combined[~missing] = codes.ravel()
    return Factor(combined, tuple(f"{a.levels[i]}.{b.levels[j]}" for j, i in pairs))


def _as_numeric(call: Call, table: Columns) -> Column:
    """A factor becomes its codes, counted from 1. Text that is mostly numbers becomes those numbers."""
    node = bind(call, ["x"], 1)["x"]
    value = _single(node, table)
    if isinstance(value, Factor) and value.levels != columns.LOGICAL:
        codes = [float(code + 1) for code in range(len(value.levels))]
        value = columns.by_level(
            value, columns.level_numbers(value) if columns.looks_numeric(value) else codes, np.nan
        )
    x = columns.as_numbers(value, column_name(node))
    return np.trunc(x) if call.function == "as.integer" else x


def _as_date(call: Call, table: Columns) -> Column:
    """Columns of dates are days already."""
    node = bind(call, ["x"], 1)["x"]
    if not (isinstance(node, Constant) and isinstance(node.value, str)):
        return _numbers(node, table)
    try:
        return np.full(len(table), np.datetime64(node.value, "D").astype(float))
    except ValueError:
        raise Mistake('A date is written "2024-12-31"', node.span) from None


def _compare(call: Call, table: Columns) -> Column:
    nodes = list(bind(call, ["a", "b"], 2).values())
    sides = [_single(node, table) for node in nodes]
    missing = columns.is_missing(sides[0]) | columns.is_missing(sides[1])
    words = any(isinstance(side, Factor) and side.levels != columns.LOGICAL for side in sides)
    if words and call.function in ("==", "!="):
        factors = [columns.as_factor(side) for side in sides]
        left, right = factors[0].codes, columns.relevelled(factors[1], factors[0].levels).codes
    else:
        left, right = (columns.as_numbers(side, column_name(n)) for side, n in zip(sides, nodes, strict=True))
    return columns.logical(_COMPARISONS[call.function](left, right), missing)


def _among(call: Call, table: Columns) -> Column:
    given = bind(call, ["x", "table"], 2)
    factor = columns.as_factor(_single(given["x"], table))
    return columns.logical(columns.relevelled(factor, _labels(given["table"])).codes >= 0)


def _and_or(call: Call, table: Columns) -> Column:
    """One false side settles ``&``, and one true side ``|``, even if the other is missing."""
    sides = np.array([_numbers(node, table) for node in bind(call, ["a", "b"], 2).values()])
    missing = np.isnan(sides)
    settled = (~missing & ((sides != 0) == (call.function == "|"))).any(axis=0)
    return columns.logical(settled == (call.function == "|"), ~settled & missing.any(axis=0))


def _not(call: Call, table: Columns) -> Column:
    x = _numbers(bind(call, ["x"], 1)["x"], table)
    return columns.logical((x == 0) == (call.function == "!"), np.isnan(x))


def _ifelse(call: Call, table: Columns) -> Column:
    given = bind(call, ["test", "yes", "no"], 3)
    test, yes, no = (_numbers(given[key], table) for key in ("test", "yes", "no"))
    return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))


_FUNCTIONS: dict[str, Callable[[Call, Columns], Column]] = {
    **dict.fromkeys(("factor", "as.factor", "ordered", "as.ordered"), _factor),
    **dict.fromkeys(("as.numeric", "as.double", "as.integer"), _as_numeric),
    **dict.fromkeys(_SUMMARIES, _summary),
    **dict.fromkeys(_COMPARISONS, _compare),
    **dict.fromkeys(("&", "|"), _and_or),
    **dict.fromkeys(("!", "as.logical"), _not),
    "%in%": _among,
    "as.Date": _as_date,
    "cbind": _cbind,
    "ifelse": _ifelse,
    "interaction": _interaction,
    "log": _log,
    "poly": _poly,
    **dict.fromkeys(("ns", "bs"), lambda call, table: regression_spline(call, lambda x: _numbers(x, table))),
    "relevel": _relevel,
    "round": _round,
    "scale": _scale,
}
