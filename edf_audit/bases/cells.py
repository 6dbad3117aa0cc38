"""Functions of many points as a cubic in each of some cells: one band, however many functions there are.

A sum of radial kernels is smooth on the scale of the distance between its knots. So a box is halved until
only a few knots lie in or near it, and the functions are then evaluated at a few points of each box, not at
every row.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

import numpy as np

from edf_audit.engine.columns import Band, Block, row_chunks
from edf_audit.model.frame import Array

_DEGREE = 3
_NEAR_KNOTS = 12  # in a box twice as wide as the cell


def piecewise_cubic(functions: Callable[[Array], Array], points: Array, knots: Array) -> Block:
    """``functions(points)``, by least squares on a grid of Chebyshev points in each cell."""
    cell, middle, half = _cells(points, knots)
    line = np.polynomial.chebyshev.chebpts1(_DEGREE + 1)
    nodes = np.array(list(product(line, repeat=points.shape[1])))
    values = functions((middle[:, None] + half[:, None] * nodes).reshape(-1, points.shape[1]))
    coefficients = np.linalg.pinv(monomials(nodes, _DEGREE)) @ values.reshape(len(middle), len(nodes), -1)
    width = coefficients.shape[1]
    local = np.empty((len(points), width))
    for rows in row_chunks(*local.shape):
        local[rows] = monomials((points[rows] - middle[cell[rows]]) / half[cell[rows]], _DEGREE)
    return Block(
        Band(cell * width, local, len(middle) * width), coefficients.reshape(len(middle) * width, -1)
    )


def monomials(points: Array, degree: int) -> Array:
    """All up to this total degree. The first variable's exponent rises fastest."""
    columns, degrees = [np.ones(len(points))], [0]
    for x in points.T:
        lower = list(zip(columns, degrees, strict=True))
        while lower := [(column * x, own + 1) for column, own in lower if own < degree]:
            columns += [column for column, _ in lower]
            degrees += [own for _, own in lower]
    return np.column_stack(columns)


def _cells(points: Array, knots: Array) -> tuple[Array, Array, Array]:
    """Each point's cell, and the middle and the half-widths of each cell that holds a point."""
    low, high = points.min(axis=0), points.max(axis=0)
    middle, half = (low + high)[None] / 2, np.where(high > low, high - low, 1.0)[None] / 2
    cell, row_starts = np.zeros(len(points), dtype=np.intp), np.arange(0, points.size, points.shape[1])
    while True:
        near = np.ones((len(middle), len(knots)), dtype=bool)
        for j, along in enumerate(knots.T):
            near &= np.abs(along - middle[:, j, None]) <= 2 * half[:, j, None]
        crowded, axis = near.sum(axis=1) > _NEAR_KNOTS, half.argmax(axis=1)
        if not crowded.any():
            return cell, middle, half
        step = half / 2 * np.eye(points.shape[1])[axis] * crowded[:, None]
        cut = np.where(crowded, middle[np.arange(len(middle)), axis], np.inf)
        child = 2 * cell + (points.take(row_starts + axis[cell]) > cut[cell])
        held = np.bincount(child, minlength=2 * len(middle)) > 0
        cell = (np.cumsum(held) - 1)[child]
        middle = np.stack([middle - step, middle + step], axis=1).reshape(len(held), -1)[held]
        half = np.repeat(half - step, 2, axis=0)[held]
