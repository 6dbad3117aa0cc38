"""Derived columns as NumPy code, and the objects that our own printed calls describe."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from typing import Any

from edf_audit.model.revision import Derived


def numpy_code(column: Derived, of: Sequence[str]) -> str:
    """``of`` is the code for each column that it is computed from."""
    x, constant = of[0], f"{column.constant:.12g}"
    match column.function:
        case "log":
            return f"np.log({x} + {constant})" if column.constant else f"np.log({x})"
        case "asinh":
            return f"np.arcsinh({x} / {constant})"
        case "at_most":
            return f"np.minimum({x}, {constant})"
        case "at_least":
            return f"np.maximum({x}, {constant})"
        case "equals":
            return f"1.0 * ({x} == {constant})"
        case "modulo":
            return f"{x} % {constant}"
        case "interpolated":
            places, values = zip(*column.points, strict=True)
            return f"np.interp({x}, {list(places)}, {list(values)})"
        case "mean":
            groups = _codes(of[1:])
            return f"(lambda g, x: (np.bincount(g, x) / np.bincount(g))[g])({groups}, {x})"
    return _codes(of)


def _codes(of: Sequence[str]) -> str:
    codes = [f"np.unique({each}, return_inverse=True)[1]" for each in of]
    return (
        codes[0] if len(of) == 1 else f"np.unique(np.c_[{', '.join(codes)}], axis=0, return_inverse=True)[1]"
    )


def construct(code: str, names: Mapping[str, Any]) -> Any:
    """The value of an expression of literals, sums, columns and calls, which can reach only ``names``.

    So an object that is handed back is the one that the printed code makes.
    """

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name() | ast.Attribute():
                return names[ast.unparse(node)]
            case ast.Call(function, arguments, keywords):
                return value(function)(
                    *map(value, arguments), **{str(k.arg): value(k.value) for k in keywords}
                )
            case ast.BinOp(left, ast.Add(), right):
                return value(left) + value(right)
            case ast.List(items):
                return list(map(value, items))
            case ast.Subscript(matrix, ast.Tuple([ast.Slice(), column])):
                return value(matrix)[:, value(column)]
        return ast.literal_eval(node)

    return value(ast.parse(code, mode="eval").body)
