"""The model matrix and its weighted cross-products.

Each block is either multiplied out, for BLAS, or stays banded, whichever is estimated to be cheaper.
Every operation gives the same result both ways.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby, pairwise
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import blas

from edf_audit.engine.columns import Band, Block
from edf_audit.model.frame import Array

_CHUNK = 1 << 16  # matrix entries handled at once, so that temporaries stay small
_CACHED = 1 << 18  # above this many entries, reading a dense block costs more than multiplying it


def _stays_banded(block: Block) -> bool:
    """Compares the cost of a cross-product both ways, in dense multiply-adds."""
    band, k = block.rows, block.columns
    if not isinstance(band, Band):
        return False
    projection = 0 if block.transform is None else band.size * k * (band.size + k)
    banded = len(band) * (60 + 30 * band.width**2) + 30 * band.width * band.size**2 + projection + 2e6
    traffic = 40 if len(band) * k < _CACHED else 160
    return len(band) * k * (k + traffic) > banded


def _small(block: Block) -> bool:
    return len(block) * block.columns < _CACHED // 2 and not _stays_banded(block)


class _Scatter:
    """Sums products of two bands' rows into the cells that they share, in one pass over the rows."""

    def __init__(self, left: Band, right: Band) -> None:
        from scipy.sparse import csc_array

        present = np.bincount(right.start, minlength=right.size) > 0
        self.starts = np.flatnonzero(present)
        cell = (np.cumsum(present, dtype=np.int32) - 1).take(right.start) * np.int32(left.size)
        entries = left.sparse
        slots = (entries.indices.reshape(-1, left.width) + cell[:, None]).ravel()
        self.matrix = csc_array(
            (entries.data, slots, entries.indptr), shape=(len(self.starts) * left.size, len(left))
        )
        self.transposed = self.matrix.T
        self.shape = (len(self.starts), left.size, right.width)
        self.right_size = right.size

    def cross(self, weighted_right: Array) -> Array:
        sums = (self.matrix @ weighted_right).reshape(self.shape)
        product = np.zeros((self.right_size, self.shape[1]))
        for offset in range(self.shape[2]):
            product[self.starts + offset] += sums[:, :, offset]
        return product.T

    def quadratic(self, middle: Array, right_values: Array) -> Array:
        cells = np.empty(self.shape)
        for offset in range(self.shape[2]):
            cells[:, :, offset] = middle.T[self.starts + offset]
        return np.einsum("ij,ij->i", self.transposed @ cells.reshape(-1, self.shape[2]), right_values)


_scatters: WeakKeyDictionary[Band, WeakKeyDictionary[Band, _Scatter]] = WeakKeyDictionary()


def _scatter(left: Band, right: Band) -> _Scatter:
    known = _scatters.setdefault(left, WeakKeyDictionary())
    if right not in known:
        known[right] = _Scatter(left, right)
    return known[right]


class Weights:
    """Row weights, which remember the band cross-products made with them so that rungs can share those."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self._products: dict[tuple[Band, Band], Array] = {}
        self._latest: dict[Band, Array] = {}  # one band's weighted values, which serve a column of products

    @cached_property
    def _unit(self) -> bool:
        return bool((self.values == 1).all())

    @cached_property
    def _root(self) -> Array | None:
        return np.sqrt(self.values) if self.values.min() >= 0 else None

    def times(self, vector: Array) -> Array:
        return self.values * vector

    def cross(self, left: Block, right: Block) -> Array:
        """``left' W right``."""
        product = self._raw(left.rows, right.rows)
        if left.transform is not None:
            product = left.transform.T @ product
        return product if right.transform is None else product @ right.transform

    def _raw(self, left: Band | Array, right: Band | Array) -> Array:
        if isinstance(right, Band):
            if not isinstance(left, Band):
                return self._raw(right, left).T
            if (right, left) in self._products:
                return self._products[right, left].T
            if (left, right) not in self._products:
                if right not in self._latest:
                    self._latest = {right: self._weighted(right.values)}
                self._products[left, right] = _scatter(left, right).cross(self._latest[right])
            return self._products[left, right]
        if isinstance(left, Band):
            return left.transposed @ self._weighted(right)
        return self._dense(left, right)

    def _weighted(self, matrix: Array, rows: slice = slice(None)) -> Array:
        return matrix[rows] if self._unit else matrix[rows] * self.values[rows, None]

    def _dense(self, left: Array, right: Array) -> Array:
        if left.shape[1] < right.shape[1]:
            return self._dense(right, left).T
        product = np.zeros((left.shape[1], right.shape[1]))
        for rows in _chunks(left):
            if left is right and not self._unit and self._root is not None:
                scaled = left[rows] * self._root[rows, None]
                product += scaled.T @ scaled
            else:
                product += left[rows].T @ self._weighted(right, rows)
        return product


def _chunks(matrix: Array) -> list[slice]:
    step = max(_CHUNK // max(matrix.shape[1], 1), 512)
    return [slice(start, start + step) for start in range(0, len(matrix), step)]


class ModelMatrix:
    """Small blocks are merged, so that one call serves them all. A large one is not worth copying."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        edges = np.cumsum([0] + [block.columns for block in blocks]).tolist()
        self.rows, self.columns = len(blocks[0]), edges[-1]
        self._parts: list[tuple[Block, slice]] = []
        parts = [(block, slice(*span)) for block, span in zip(blocks, pairwise(edges), strict=True)]
        for small, run in groupby((part for part in parts if part[0].columns), lambda part: _small(part[0])):
            neighbours = list(run)
            if small and len(neighbours) > 1:
                merged = Block(np.hstack([block.multiplied_out.dense() for block, _ in neighbours]))
                self._parts.append((merged, slice(neighbours[0][1].start, neighbours[-1][1].stop)))
            else:
                self._parts += [(b if _stays_banded(b) else b.multiplied_out, span) for b, span in neighbours]

    def dense(self) -> Array:
        matrix = np.empty((self.rows, self.columns))
        for block, span in self._parts:
            matrix[:, span] = block.dense()
        return matrix

    def times(self, coefficients: Array) -> Array:
        total = np.zeros((self.rows, *coefficients.shape[1:]))
        for block, span in self._parts:
            total += block.times(coefficients[span])
        return total

    def transposed_times(self, vector: Array) -> Array:
        product = np.empty((self.columns, *vector.shape[1:]))
        for block, span in self._parts:
            product[span] = block.transposed_times(vector)
        return product

    def gram(self, weights: Weights) -> Array:
        """``X' W X``."""
        if len(self._parts) == 1:
            return weights.cross(self._parts[0][0], self._parts[0][0])
        product = np.empty((self.columns, self.columns))
        for position, (right, columns) in enumerate(self._parts):
            for left, rows in self._parts[: position + 1]:
                piece = weights.cross(left, right)
                product[rows, columns] = piece
                product[columns, rows] = piece.T
        return product

    def cross(self, other: ModelMatrix, weights: Weights) -> Array:
        """``X' W Z``."""
        product = np.empty((self.columns, other.columns))
        for left, rows in self._parts:
            for right, columns in other._parts:
                product[rows, columns] = weights.cross(left, right)
        return product

    def quadratic(self, middle: Array) -> Array:
        """The diagonal of ``X M X'`` for a symmetric M."""
        total = np.zeros(self.rows)
        for position, (right, columns) in enumerate(self._parts):
            for left, rows in self._parts[: position + 1]:
                piece = _quadratic(left, middle[rows, columns], right)
                total += piece if left is right else 2 * piece
        return total


def _quadratic(left: Block, middle: Array, right: Block) -> Array:
    """The diagonal of ``left M right'``."""
    if isinstance(right.rows, Band) and not isinstance(left.rows, Band):
        return _quadratic(right, middle.T, left)
    if left.transform is not None:
        middle = left.transform @ middle
    if right.transform is not None:
        middle = middle @ right.transform.T
    if isinstance(right.rows, Band):
        assert isinstance(left.rows, Band)
        return _scatter(left.rows, right.rows).quadratic(middle, right.rows.values)
    if isinstance(left.rows, Band):
        return np.einsum("ij,ij->i", left.rows.sparse @ middle, right.rows)
    if left.columns < right.columns:
        return _quadratic(right, middle.T, left)
    first, second = left.rows, right.rows
    if first is not second:
        return np.concatenate(
            [np.einsum("ij,ij->i", first[at] @ middle, second[at]) for at in _chunks(first)]
        )
    half = np.asfortranarray(2 * middle - np.diag(middle.diagonal()))  # one triangle: half the work
    return np.concatenate(
        [np.einsum("ji,ij->i", blas.dtrmm(1.0, half, first[at].T), first[at]) for at in _chunks(first)]
    )
