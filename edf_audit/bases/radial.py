"""The leading eigenfunctions of a thin-plate kernel, and the polynomials that it leaves free."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from math import factorial, gamma, pi

import numpy as np

from edf_audit.bases.bspline import SplineRows
from edf_audit.bases.covariates import Rows
from edf_audit.bases.eigen import lanczos, leading
from edf_audit.bases.knots import clamped
from edf_audit.engine.columns import Block
from edf_audit.model.frame import Array, Frame, numeric

_CHUNK = 32  # points at a time, so that their distances to the knots stay in cache
_PHASE_STEP = pi / 6


@dataclass(frozen=True, eq=False)
class Eigenfunctions:
    """``rows @ transform`` holds the polynomials, and then the kernel's product with each eigenvector."""

    rows: Rows
    transform: Array | None
    values: Array  # largest magnitude first
    vectors: Array  # knots x eigenvectors
    polynomials: Array  # knots x polynomials


def _powers(dimension: int, order: int) -> Array:
    """The exponents of each monomial of degree below ``order``, the first variable fastest."""
    return np.array([each[::-1] for each in product(range(order), repeat=dimension) if sum(each) < order])


def eigenfunctions(
    names: tuple[str, ...], knots: Array, centre: Array, order: int, count: int
) -> Eigenfunctions:
    """``knots`` are distinct and sorted; the polynomials are in the distance from ``centre``."""
    polynomials = _polynomials(knots - centre, order)
    if len(names) == 1 and order == 2:
        kernel = _CubicKernel(knots[:, 0])
        values, vectors = lanczos(kernel.times, len(knots), count)
        rows = SplineRows(names[0], clamped(knots[:, 0]))
        line = _greville(rows.knots - centre)
        transform = np.column_stack([np.ones_like(line), line, kernel.coefficients(vectors)])
        return Eigenfunctions(rows, transform, values, vectors, polynomials)
    values, vectors = leading(np.vstack([_kernel(part, knots, order) for part in _chunks(knots)]), count)
    radial = _RadialRows(names, knots, centre, order, values, vectors)
    return Eigenfunctions(radial, None, values, vectors, polynomials)


def thinned(functions: Eigenfunctions) -> Eigenfunctions:
    """The same functions as splines on fewer knots, whose cross-products over many rows are far cheaper.

    An eigenfunction solves f = λ·gap·f'''', so its phase advances by (gap³ / λ)^¼ from one knot to the next.
    Knots at short steps of the roughest one's phase interpolate it to a part in 1,000 or better, and one with
    half as many waves about sixteen times better.
    """
    fine = functions.rows
    if not isinstance(fine, SplineRows):
        return functions
    knots = fine.knots[3:-3]
    steps = (np.diff(knots) ** 3 / abs(functions.values[-1])) ** 0.25 / _PHASE_STEP
    crossing = np.diff(np.floor(np.cumsum(steps)), prepend=-1) > 0
    keep = np.append(crossing, True) | np.append(True, steps > 1)  # a long gap keeps both of its ends
    if keep.mean() > 0.5:
        return functions
    rows = replace(fine, knots=clamped(knots[keep]))
    at = {fine.variable: _greville(rows.knots)}
    transform = np.linalg.solve(Block(rows(at)).dense(), Block(fine(at), functions.transform).dense())
    return replace(functions, rows=rows, transform=transform)


def _greville(knots: Array) -> Array:
    """The coefficients of the function x in cubic B-splines, which are also good points to interpolate at."""
    return np.convolve(knots[1:-1], np.full(3, 1 / 3), mode="valid")


class _CubicKernel:
    """Σ_i v_i |x - z_i|³ / 12 is a cubic spline whose third derivative jumps by v_i at z_i.

    Four running sums integrate it from the left end in O(n). Their rounding errors are smooth functions, so
    unlike those of the dense product they do not swamp the small eigenvalues of a skewed covariate.
    """

    def __init__(self, knots: Array) -> None:
        self.gaps = np.diff(knots)
        reach = knots - knots[0]
        self.left_end = np.stack([reach**3 / 12, -(reach**2) / 4, reach / 2, np.full(len(knots), -0.5)])
        self.spans = np.convolve(self.gaps, np.full(2, 1 / 2))
        self.bends = self.gaps**2 / 6

    def times(self, vector: Array) -> Array:
        """The spline at the knots, from the slopes of the chords between them."""
        value, third, slopes = self._derivatives(vector)
        return _integral(value, self.gaps, slopes[1:-1] + third[1:-1] * self.bends)

    def coefficients(self, vectors: Array) -> Array:
        """The B-spline coefficients for each column."""
        value, _, slopes = self._derivatives(vectors.T)
        return _integral(value, np.convolve(self.gaps, np.full(3, 1 / 3)), slopes).T

    def _derivatives(self, weights: Array) -> tuple[Array, Array, Array]:
        """The value at the left end, the third derivative by interval, and the slope as a spline."""
        value, slope, curvature, jerk = self.left_end @ weights.T
        third = _integral(jerk, 1.0, weights)
        return value, third, _integral(slope, self.spans, _integral(curvature, self.gaps, third[..., 1:-1]))


def _integral(start: Array, steps: Array | float, rates: Array) -> Array:
    """``start``, and then the running sum of ``steps * rates`` from it, along the last axis."""
    sums = np.empty((*rates.shape[:-1], rates.shape[-1] + 1))
    sums[..., 0] = start
    np.multiply(rates, steps, out=sums[..., 1:])
    return np.add.accumulate(sums, axis=-1, out=sums)


@dataclass(frozen=True, eq=False)
class _RadialRows:
    names: tuple[str, ...]
    knots: Array
    centre: Array
    order: int
    values: Array
    vectors: Array

    def __call__(self, frame: Frame) -> Array:
        """Repeated points are evaluated once, and at a knot the product is known from the eigenvalues."""
        points = np.column_stack([numeric(frame, name) for name in self.names])
        distinct, index = np.unique(np.vstack([self.knots, points]), axis=0, return_inverse=True)
        at_knots, at_points = np.split(index.ravel(), [len(self.knots)])
        radial = np.empty((len(distinct), len(self.values)))
        radial[at_knots] = self.vectors * self.values
        for part in _chunks(np.setdiff1d(at_points, at_knots)):
            radial[part] = _kernel(distinct[part], self.knots, self.order) @ self.vectors
        return np.hstack([_polynomials(distinct - self.centre, self.order), radial])[at_points]


def _chunks(array: Array) -> list[Array]:
    return [array[first : first + _CHUNK] for first in range(0, len(array), _CHUNK)]


def _polynomials(points: Array, order: int) -> Array:
    return np.prod(points[:, None, :] ** _powers(points.shape[1], order), axis=2)


def _kernel(points: Array, knots: Array, m: int) -> Array:
    """η(r) of Wood (2003), between each point and each knot."""
    d = knots.shape[1]
    squared = np.zeros((len(points), len(knots)))
    for own, other in zip(points.T, np.ascontiguousarray(knots.T), strict=True):
        squared += (own[:, None] - other) ** 2
    if d % 2:
        kernel = np.sqrt(squared)
        constant = gamma(d / 2 - m) / (4**m * pi ** (d / 2) * factorial(m - 1))
    else:
        kernel = np.log(np.maximum(squared, np.finfo(float).tiny))
        constant = (-1) ** (m + 1 + d // 2) / (
            4**m * pi ** (d / 2) * factorial(m - 1) * factorial(m - d // 2)
        )
    for _ in range((2 * m - d) // 2):
        kernel *= squared
    kernel *= constant
    return kernel
