"""B-splines of any degree as a ``Band``, by the recurrence of de Boor (1972).

``knots`` is always the whole sequence: it carries ``len(knots) - degree - 1`` B-splines, which sum to one
between ``knots[degree]`` and ``knots[-degree - 1]``.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edf_audit.engine.columns import Band
from edf_audit.model.frame import Array, Frame, numeric

_CHUNK = 8192  # rows at a time, so that the recurrence's temporaries stay in cache
_CELLS = 4096


@dataclass(frozen=True, eq=False)
class SplineRows:
    """B-splines of one column. If ``cyclic``, values outside the range are wrapped into it."""

    variable: str
    knots: Array
    degree: int = 3
    cyclic: bool = False

    def __call__(self, frame: Frame) -> Band:
        x = numeric(frame, self.variable)
        if self.cyclic:
            low, high = self.knots[self.degree], self.knots[-self.degree - 1]
            x = np.where((x < low) | (x > high), low + (x - low) % (high - low), x)
        return bspline_band(x, self.knots, self.degree)


def bspline_band(x: Array, knots: Array, degree: int) -> Band:
    """The B-splines at ``x``, continued as straight lines outside their range."""
    inside = np.clip(x, knots[degree], knots[-degree - 1])
    band = derivative_band(inside, knots, degree, 0)
    outside = np.flatnonzero(x != inside)
    if len(outside) and degree:
        slopes = derivative_band(inside[outside], knots, degree, 1).values
        band.values[outside] += slopes * (x[outside] - inside[outside])[:, None]
    return band


def derivative_band(x: Array, knots: Array, degree: int, order: int) -> Band:
    """Derivatives of the given order (at most ``degree``) at ``x``, which lies within the range."""
    size = len(knots) - degree - 1
    start = _intervals(knots[degree + 1 : size], x)
    values = np.empty((len(x), degree + 1))
    for first in range(0, len(x), _CHUNK):
        rows = slice(first, first + _CHUNK)
        for column, value in enumerate(_recurrence(x[rows], start[rows], knots, degree, order)):
            values[rows, column] = value
    return Band(start, values, size)


def _intervals(inner: Array, x: Array) -> Array:
    """How many inner knots lie at or below each x.

    Binary search is slow on unsorted values. So long columns go through an even grid of cells, and only
    the values that share a cell with a knot are searched for.
    """
    if len(x) < _CELLS or len(inner) < 2 or inner[0] == inner[-1]:
        return np.searchsorted(inner, x, side="right")

    def cell(values: Array) -> Array:
        return ((values - inner[0]) / (inner[-1] - inner[0]) * _CELLS + 1).clip(0, _CELLS + 2).astype(np.intp)

    counts = np.bincount(cell(inner), minlength=_CELLS + 3)
    found = np.where(counts, -1, np.cumsum(counts)).take(cell(x))
    shared = np.flatnonzero(found < 0)
    found[shared] = np.searchsorted(inner, x[shared], side="right")
    return found


def _recurrence(x: Array, start: Array, knots: Array, degree: int, order: int) -> list[Array]:
    """Raise the degree one step at a time; the last ``order`` steps differentiate as well."""
    left = [x - knots[degree - j :].take(start) for j in range(degree)]
    right = [knots[degree + 1 + j :].take(start) - x for j in range(degree)]
    splines = [np.ones(len(x))]
    for step in range(degree):
        differentiate = step >= degree - order
        raised: list[Array] = []
        for r, spline in enumerate(splines):
            share = spline / (right[r] + left[step - r])
            falling, rising = (-step - 1, step + 1) if differentiate else (right[r], left[step - r])
            if r:
                raised[r] += falling * share
            else:
                raised.append(falling * share)
            raised.append(rising * share)
        splines = raised
    return splines


def folding(size: int, degree: int) -> Array:
    """The map from ``size`` cyclic coefficients to the ``size + degree`` B-splines that they repeat over."""
    return np.eye(size)[np.arange(size + degree) % size]
