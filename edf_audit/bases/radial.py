"""Radial kernels, their leading eigenfunctions, and the functions that they leave free."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from edf_audit.bases.bspline import SplineRows
from edf_audit.bases.cells import monomials, piecewise_cubic
from edf_audit.bases.covariates import CompactRows, Covariates, Rows
from edf_audit.bases.cubic_kernel import CubicKernel, greville, thinned
from edf_audit.bases.eigen import lanczos, leading
from edf_audit.bases.knots import clamped
from edf_audit.bases.linear_kernel import LinearKernel
from edf_audit.engine.columns import Block
from edf_audit.model.frame import Array, Frame, numeric, row_count

_CHUNK = 32  # points at a time, so that their distances to the knots stay in cache
_TOUCHING = 1e-150  # a squared distance that stands for zero, and has a logarithm
_MANY_POINTS = 20_000
_CHECKED_POINTS = 500
_CELL_ERROR = (
    0.01  # the root mean square, over the eigenfunctions, of the relative error that cubics may have
)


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

    def leading(self, placed: Array, count: int) -> tuple[Array, Array]:
        """The eigenpairs of its matrix at these knots."""
        matrix = np.empty((len(placed), len(placed)))
        for part, squared in squared_distances(placed, placed):
            np.fill_diagonal(squared[:, part], _TOUCHING)
            matrix[part] = self.of(squared)
        return leading(matrix, count)


@dataclass(frozen=True, eq=False)
class PolynomialKernel(Kernel):
    """It leaves free the monomials of degree below ``order``, in the distance from ``centre``."""

    centre: Array
    order: int

    def placed(self, points: Array) -> Array:
        return points - self.centre

    def free(self, placed: Array) -> Array:
        return monomials(placed, self.order - 1)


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


def eigenfunctions(
    names: tuple[str, ...], knots: Array, kernel: Kernel, count: int, rows: int
) -> Eigenfunctions:
    """``knots`` are distinct and sorted. More ``rows`` of data call for more accuracy."""
    placed = kernel.placed(knots)
    polynomials = kernel.free(placed)
    if isinstance(kernel, PowerKernel) and (len(names), kernel.order, kernel.power) == (1, 1, 1):
        linear = LinearKernel(knots[:, 0])
        values, vectors = lanczos(linear.times, len(knots), count)
        lines = SplineRows(names[0], np.pad(linear.breaks, 1, mode="edge"), degree=1)
        transform = np.column_stack(
            [np.ones(len(linear.breaks)), linear.coefficients(vectors) * kernel.constant]
        )
        return Eigenfunctions(lines, transform, values * kernel.constant, vectors, polynomials)
    if isinstance(kernel, PowerKernel) and (len(names), kernel.order, kernel.power) == (1, 2, 3):
        cubic, factor = CubicKernel(knots[:, 0]), 12 * kernel.constant
        values, vectors = lanczos(cubic.times, len(knots), count)
        splines = SplineRows(names[0], clamped(knots[:, 0]))
        line = greville(splines.knots - kernel.centre)
        transform = np.column_stack([np.ones_like(line), line, cubic.coefficients(vectors) * factor])
        step = np.pi / (6 if rows > _MANY_POINTS else 3)
        return Eigenfunctions(
            *thinned(splines, transform, values[-1], step), values * factor, vectors, polynomials
        )
    values, vectors = kernel.leading(placed, count)
    return Eigenfunctions(
        _RadialRows(names, knots, kernel, values, vectors), None, values, vectors, polynomials
    )


def squared_distances(points: Array, knots: Array) -> Iterator[tuple[slice, Array]]:
    """For a few points at a time, |p|² - 2p·z + |z|² as one matrix product."""
    left = np.column_stack([points, (points**2).sum(axis=1), np.ones(len(points))])
    right = np.vstack([-2 * knots.T, np.ones(len(knots)), (knots**2).sum(axis=1)])
    for first in range(0, len(points), _CHUNK):
        squared = left[first : first + _CHUNK] @ right
        yield slice(first, first + _CHUNK), np.maximum(squared, _TOUCHING, out=squared)


@dataclass(frozen=True, eq=False)
class _RadialRows(CompactRows):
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
        points, others = both.points(self.names), np.setdiff1d(at_points, at_knots)
        known = np.hstack([self.kernel.free(self.kernel.placed(self.knots)), self.vectors * self.values])
        functions = np.empty((len(points), known.shape[1]))
        functions[at_knots], functions[others] = known, self._at(points[others])
        return functions[at_points]

    def on(self, data: Covariates) -> Block:
        """A table if points repeat; if they are very many, cubics in cells, unless those are too coarse."""
        count = data.count(self.names)
        if count > _MANY_POINTS and len(self.names) <= 2:
            points = np.column_stack([numeric(data.frame, name) for name in self.names])
            some = slice(0, None, len(points) // _CHECKED_POINTS)
            exact = self._at(points[some])
            for precision in (np.float32, np.float64):  # the first is far finer than the cubics, as a rule
                with np.errstate(all="ignore"):
                    block = piecewise_cubic(partial(self._at, precision=precision), points, self.knots)
                    errors = (block.take(some).dense() - exact)[:, -len(self.values) :] / self.values
                    error = np.sqrt((errors**2).mean() * len(self.knots))
                if error < _CELL_ERROR and np.isfinite(np.asarray(block.transform)).all():
                    return block
        if 2 * count <= row_count(data.frame):
            return Block(data.groups(self.names).indicators, self(data.examples(self.names)))
        return Block(self(data.frame))

    def _at(self, points: Array, precision: type = np.float64) -> Array:
        placed, radial = self.kernel.placed(points), np.empty((len(points), len(self.values)))
        vectors: Array = self.vectors.astype(precision, copy=False)
        for part, squared in squared_distances(placed, self.kernel.placed(self.knots)):
            radial[part] = self.kernel.of(squared.astype(precision, copy=False)) @ vectors
        return np.hstack([self.kernel.free(placed), radial])
