"""Radial kernels, their leading eigenfunctions, and the functions that they leave free."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from itertools import product
from math import pi

import numpy as np

from edf_audit.bases.bspline import SplineRows
from edf_audit.bases.covariates import Covariates, Rows
from edf_audit.bases.eigen import lanczos, leading
from edf_audit.bases.knots import clamped
from edf_audit.engine.columns import Block
from edf_audit.model.frame import Array, Frame, numeric

_CHUNK = 32  # points at a time, so that their distances to the knots stay in cache
_PHASE_STEP = pi / 6
_TOUCHING = 1e-150  # a squared distance that stands for zero, and has a logarithm


class Kernel(ABC):
    """A function of the distance between two points, once they are placed in Euclidean space."""

    @abstractmethod
    def placed(self, points: Array) -> Array: ...

    @abstractmethod
    def free(self, placed: Array) -> Array:
        """The unpenalised functions, the constant first."""

    @abstractmethod
    def of(self, squared: Array) -> Array:
        """The kernel at these squared distances, which are positive."""


@dataclass(frozen=True, eq=False)
class PolynomialKernel(Kernel):
    """It leaves free the monomials of degree below ``order``, in the distance from ``centre``."""

    centre: Array
    order: int

    def placed(self, points: Array) -> Array:
        return points - self.centre

    def free(self, placed: Array) -> Array:
        """The first variable's exponent rises fastest."""
        powers = (each[::-1] for each in product(range(self.order), repeat=placed.shape[1]))
        return np.column_stack([np.prod(placed**each, axis=1) for each in powers if sum(each) < self.order])


@dataclass(frozen=True, eq=False)
class PowerKernel(PolynomialKernel):
    """``constant`` r^power, times log r if the power is even."""

    power: int
    constant: float

    def of(self, squared: Array) -> Array:
        kernel = np.sqrt(squared) if self.power % 2 else np.log(squared)
        for _ in range(self.power // 2):
            kernel *= squared
        kernel *= self.constant if self.power % 2 else self.constant / 2
        return kernel


@dataclass(frozen=True, eq=False)
class Eigenfunctions:
    """``rows @ transform`` holds the free functions, and then the kernel's product with each eigenvector."""

    rows: Rows
    transform: Array | None
    values: Array  # largest magnitude first
    vectors: Array  # knots x eigenvectors
    polynomials: Array  # knots x free functions

    @property
    def free(self) -> int:
        return int(self.polynomials.shape[1])


def eigenfunctions(names: tuple[str, ...], knots: Array, kernel: Kernel, count: int) -> Eigenfunctions:
    """``knots`` are distinct and sorted."""
    placed = kernel.placed(knots)
    polynomials = kernel.free(placed)
    if isinstance(kernel, PowerKernel) and (len(names), kernel.order, kernel.power) == (1, 2, 3):
        cubic, factor = _CubicKernel(knots[:, 0]), 12 * kernel.constant
        values, vectors = lanczos(cubic.times, len(knots), count)
        rows = SplineRows(names[0], clamped(knots[:, 0]))
        line = _greville(rows.knots - kernel.centre)
        transform = np.column_stack([np.ones_like(line), line, cubic.coefficients(vectors) * factor])
        return Eigenfunctions(rows, transform, values * factor, vectors, polynomials)
    matrix = np.empty((len(knots), len(knots)))
    for part in _chunks(len(knots)):
        matrix[part] = kernel.of(squared_distances(placed[part], placed))
    values, vectors = leading(matrix, count)
    return Eigenfunctions(
        _RadialRows(names, knots, kernel, values, vectors), None, values, vectors, polynomials
    )


def squared_distances(points: Array, knots: Array) -> Array:
    squared = np.full((len(points), len(knots)), _TOUCHING)
    for own, other in zip(points.T, np.ascontiguousarray(knots.T), strict=True):
        squared += (own[:, None] - other) ** 2
    return squared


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
    kernel: Kernel
    values: Array
    vectors: Array

    def __call__(self, frame: Frame) -> Array:
        """Repeated points are evaluated once, and at a knot the product is known from the eigenvalues."""
        columns = zip(self.names, self.knots.T, strict=True)
        both = Covariates({name: np.concatenate([knots, numeric(frame, name)]) for name, knots in columns})
        at_knots, at_points = np.split(both.groups(self.names).index, [len(self.knots)])
        placed = self.kernel.placed(both.points(self.names))
        radial = np.empty((len(placed), len(self.values)))
        radial[at_knots] = self.vectors * self.values
        others, knots = np.setdiff1d(at_points, at_knots), placed[at_knots]
        for part in _chunks(len(others)):
            radial[others[part]] = (
                self.kernel.of(squared_distances(placed[others[part]], knots)) @ self.vectors
            )
        return np.hstack([self.kernel.free(placed), radial])[at_points]


def _chunks(count: int) -> list[slice]:
    return [slice(first, first + _CHUNK) for first in range(0, count, _CHUNK)]
