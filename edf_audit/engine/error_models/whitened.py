"""X'V⁻¹X for one X and the many latent errors V that a search tries.

Such matrices lie close to a space of few dimensions, so most are a combination of those already formed.
The exact products with a few probes give the combination, and measure its error.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edf_audit.engine.error_models.banded import BandedRoot
from edf_audit.engine.linalg import Cholesky
from edf_audit.model.errors import FitError
from edf_audit.model.frame import Array

_DEAR = 3e7  # nodes times columns squared, from which a combination is the cheaper
_PROBES = 3
_UNLIKE = 0.2  # the typical relative difference of two matrices
_USELESS = 0.5  # an error
_MOST_KEPT, _MOST_ENTRIES = 32, 25_000_000


@dataclass(frozen=True, eq=False)
class Combination:
    product: Array
    error: float  # the root sum of squares of its relative errors, which is about that of a log-determinant


class WhitenedProducts:
    """``gram`` is X'X. X has the ``data`` in one column, and regressors in some ``orthonormal`` ones."""

    def __init__(self, gram: Array, orthonormal: Array, data: int) -> None:
        self._gram, self._orthonormal, self._data = gram, orthonormal, data
        self._count = 0  # of the matrices that were formed
        self._uses = np.zeros(min(_MOST_KEPT, _MOST_ENTRIES // gram.size))  # of each that is kept, lately
        self._yardstick: Cholesky | None = None
        self._probed: tuple[Array, Array] | None = None  # the latest sums, and their products with the probes

    def exact(self, factor: BandedRoot, sums: Array) -> Array:
        """X'X - S'M⁻¹S, for the ``factor`` of M and the ``sums`` S of X over each node's rows."""
        half = factor.half_solve(sums)
        product = half.T @ half
        np.subtract(self._gram, product, out=product)
        if self._dear(sums):
            matrices, images = self._kept
            self._count += 1
            place = self._count if self._count < len(matrices) else 1 + int(self._uses[1:].argmin())
            matrices[place], images[place], self._uses[place] = product, product @ self._probes, 2
        return product

    def combined(self, factor: BandedRoot, sums: Array) -> Combination | None:
        """Nearly the same. It is exact along the residuals, where an error would count for every row."""
        if not (self._count and self._dear(sums)):
            return None
        if self._probed is None or self._probed[0] is not sums:
            self._probed = sums, sums @ self._probes
        solved = factor.half_solve(factor.half_solve(self._probed[1]), transposed=True)
        image = self._kept[1][0] - (solved.T @ sums).T
        matrices, images = (each[: self._count + 1] for each in self._kept)
        rows = self._orthonormal
        sizes = np.linalg.norm(image[rows, 1:], axis=1, keepdims=True) + 1e-300
        known = (images[:, rows, 1:] / sizes).reshape(len(images), -1)
        shares = np.linalg.lstsq(known.T, (image[rows, 1:] / sizes).ravel())[0]
        missed = image - np.tensordot(shares, images, 1)
        self._uses[: len(shares)] = self._uses[: len(shares)] / 2 + np.abs(shares)
        if _size(missed[rows, 1:] / sizes) > _USELESS:
            return None
        product = np.tensordot(shares, matrices, 1)
        try:
            error = _size(self._factor_near(product, image).solve(missed[rows, 1:]))
        except FitError:
            return None
        product[self._data] += missed[:, 0]
        product[:, self._data] += missed[:, 0]
        product[self._data, self._data] -= missed[:, 0] @ self._probes[:, 0]
        return Combination(product, error)

    def _factor_near(self, product: Array, image: Array) -> Cholesky:
        """Of the regressors' part of a matrix that is close enough to this one to measure errors by."""
        rows, known = self._orthonormal, self._yardstick
        if (
            known is None
            or _size(known.solve(image[rows, 1:]) - self._probes[rows, 1:]) > _UNLIKE * len(rows) ** 0.5
        ):
            known = self._yardstick = Cholesky(product.take(rows, 0).take(rows, 1))
        return known

    def _dear(self, sums: Array) -> bool:
        nodes, columns = sums.shape
        return nodes > 2 * columns and nodes * columns**2 > _DEAR and len(self._uses) > 3

    @cached_property
    def _probes(self) -> Array:
        """The combination of the columns that gives the least-squares residuals, and then random ones."""
        probes, rows = np.zeros((len(self._gram), 1 + _PROBES)), self._orthonormal
        probes[self._data, 0], probes[rows, 0] = 1, -self._gram[rows, self._data]
        probes[rows, 1:] = np.random.default_rng(0).choice([-1, 1], (len(rows), _PROBES))
        return probes

    @cached_property
    def _kept(self) -> tuple[Array, Array]:
        """X'X and the matrices of most use, and their products with the probes."""
        room = len(self._uses)
        matrices, images = np.empty((room, *self._gram.shape)), np.empty((room, *self._probes.shape))
        matrices[0], images[0] = self._gram, self._gram @ self._probes
        return matrices, images


def _size(images: Array) -> float:
    """A matrix's Frobenius norm, from its products with the random probes."""
    return float(np.linalg.norm(images) / np.sqrt(_PROBES))
