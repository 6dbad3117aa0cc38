"""ns() and bs() of R's splines package, as their help pages define them (Hastie 1992)."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from edf_audit.bases.bspline import bspline_band, derivative_band
from edf_audit.bases.penalties import complement
from edf_audit.formula.literals import bind, flags, number, numbers
from edf_audit.formula.tree import Call, Constant, Mistake, Node
from edf_audit.model.frame import Array

MAX_DF = 500
_MAX_DEGREE = 10
_ARGUMENTS = {
    "ns": ("x", "df", "knots", "intercept", "Boundary.knots"),
    "bs": ("x", "df", "knots", "degree", "intercept", "Boundary.knots"),
}


def regression_spline(call: Call, covariate: Callable[[Node], Array]) -> Array:
    """Beyond the boundary knots ns() goes on as a straight line, and bs() as its outermost polynomials."""
    given = {
        key: node for key, node in bind(call, _ARGUMENTS[call.function], 1).items() if node != Constant(None)
    }
    x, natural = covariate(given["x"]), call.function == "ns"
    degree, known = number(given.get("degree", Constant(3.0))), np.isfinite(x)
    if degree not in range(1, _MAX_DEGREE + 1):
        raise Mistake(f"The degree must be from 1 to {_MAX_DEGREE}", given["degree"].span)
    degree, first = int(degree), int(not flags(given.get("intercept", Constant(False)))[0])
    breaks = _break_points(call, given, x[known], degree + 1 - first - 2 * natural)
    knots = np.pad(breaks, degree, mode="edge")
    if natural:
        straight_ends = derivative_band(breaks[[0, -1]], knots, degree, 2).dense()[:, first:]
        values = bspline_band(x[known], knots, degree).dense()[:, first:] @ complement(straight_ends)
    else:
        values = derivative_band(x[known], knots, degree, 0).dense()[:, first:]
    basis = np.repeat(x[:, None], values.shape[1], axis=1)
    basis[known] = values
    return basis


def _break_points(call: Call, given: Mapping[str, Node], x: Array, least: int) -> Array:
    """Each df beyond the ``least`` is one inner knot, at even quantiles of the values within the boundary."""
    ends = np.sort(
        numbers(given["Boundary.knots"]) if "Boundary.knots" in given else np.sort(x)[[0, -1][: len(x)]]
    )
    if (
        len(ends) != 2
        or not np.isfinite(ends).all()
        or not (inside := x[(ends[0] <= x) & (x <= ends[1])]).size
    ):
        raise Mistake(
            "A spline needs two boundary knots, with values of its covariate between them", call.span
        )
    count = (
        len(numbers(given["knots"]))
        if "knots" in given
        else int(number(given.get("df", Constant(0.0)))) - least
    )
    if count + least > MAX_DF:
        raise Mistake(f"{call.function}() can have at most {MAX_DF} columns", call.span)
    shares = np.linspace(0, 1, max(count, 0) + 2)[1:-1]
    inner = np.sort(numbers(given["knots"])) if "knots" in given else np.quantile(inside, shares)
    if ends[0] == ends[1] or not ((ends[0] < inner) & (inner < ends[1])).all():
        raise Mistake(
            "The knots must lie between the boundary knots. Give others, or a smaller df", call.span
        )
    return np.concatenate([ends[:1], inner, ends[1:]])
