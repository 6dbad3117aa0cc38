"""The model matrix and its weighted cross-products.

Each block is either multiplied out, for BLAS, or stays compact, whichever is estimated to be cheaper.
Every operation gives the same result both ways.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import blas

from edf_audit.engine.bordered import Gram, Inverse
from edf_audit.engine.cells import Cells, Sums
from edf_audit.engine.columns import Band, Block, Product, Subset, row_chunks, spans_of
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_COEFFICIENTS = 10_000  # outside blocks; each dense matrix of that order takes 800 MB
_MAX_BORDERED = 50_000_000  # entries of the blocks and their border; a fit holds about eight such matrices
_CACHED = 1 << 18  # above this many entries, reading a dense block costs more than multiplying it
_MANY_BLOCKS, _MERGED = 6, 1 << 25  # so many blocks are merged, up to about so many entries
_TABLE = 1 << 23  # entries of the largest table of two bands' products
_HELD = 1 << 20  # entries of the largest tensor product that is kept multiplied out


def check_size(dense: int, local: int = 0, width: int = 0) -> None:
    """Refuse too many ``dense`` coefficients, or too many with ``local`` ones in blocks of ``width``."""
    if dense > MAX_COEFFICIENTS:
        raise UnsupportedError(
            f"the model has {dense:,} coefficients, not counting those that belong to single levels of one "
            f"factor; the limit is {MAX_COEFFICIENTS:,}. Lower k, or keep only one factor with many levels"
        )
    if local * (dense + width) > _MAX_BORDERED:
        raise UnsupportedError(
            f"the model has {local:,} coefficients in the levels of one factor, {width:,} for each, and "
            f"{dense:,} others, which would take over {64 * local * (dense + width) / 1e9:.0f} GB. "
            "Lower k, or keep only one factor with many levels"
        )


def _stays_compact(block: Block, neighbours: int) -> bool:
    """For a band, compares the cost of a product with a like block both ways, in dense multiply-adds."""
    rows, n, k = block.rows, len(block), block.columns
    if isinstance(rows, Band):
        banded = n * (60 + 30 * rows.width**2) + 2e6
        if neighbours:
            projection = 0 if block.transform is None else rows.size * k * (rows.size + k)
            banded += min(30 * rows.width * rows.size**2 + projection, 40 * rows.width * n * k)
        cached = n * k < _CACHED or (neighbours > _MANY_BLOCKS and n * k * neighbours < _MERGED)
        return n * k * (k + (40 if cached else 160)) > banded
    if isinstance(rows, Subset):
        return n * k > _CACHED // 2 or 8 * len(rows.at) < n
    return isinstance(rows, Product) and n * k > _HELD


def _prepared(block: Block, neighbours: int) -> Block:
    if not _stays_compact(block, neighbours):
        return block.multiplied_out
    if isinstance(block.rows, Subset):
        inner = _prepared(Block(block.rows.rows, block.transform), neighbours)
        return Block(replace(block.rows, rows=inner.rows), inner.transform)
    return block


def _scatters_cheaply(left: Block, right: Block) -> bool:
    """Whether two bands' table of products is smaller than the narrower block, multiplied out."""
    first, second = left.rows, right.rows
    if not isinstance(first, Band) or not isinstance(second, Band):
        return False
    return first.size * second.size * second.width <= min(
        len(first) * min(left.columns, right.columns), _TABLE
    )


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
        self._last_banded: dict[tuple[Band, Block], Array] = {}
        self._cell_sums: Sums = {}
        self._squares: dict[Band, csr_array] = {}
        self._latest: dict[Band, Array] = {}  # one band's weighted values, which serve a column of products

    @cached_property
    def _unit(self) -> bool:
        return bool((self.values == 1).all())

    @cached_property
    def _root(self) -> Array | None:
        return np.sqrt(self.values) if (self.values >= 0).all() else None

    def times(self, vector: Array) -> Array:
        return self.values * vector

    @property
    def diagonal(self) -> bool:
        """A subclass ties rows together, and says how in ``times`` and ``cross``."""
        return type(self) is Weights

    def times_each(self, columns: Array) -> Array:
        return self._weighted(columns) if self.diagonal else np.column_stack([*map(self.times, columns.T)])

    def cross(self, left: Block, right: Block) -> Array:
        """``left' W right``."""
        if isinstance(left.rows, Subset):
            inner, at = Block(left.rows.rows, left.transform), left.rows.at
            return Weights(self.values[at]).cross(inner, inner if right is left else right.take(at))
        if isinstance(right.rows, Subset):
            return self.cross(right, left).T
        if isinstance(left.rows, Band) and left.rows is right.rows and not _scatters_cheaply(left, right):
            square = self._band_square(left.rows)
            return _transformed(
                left, square.toarray() if right.transform is None else square @ right.transform
            )
        if _scatters_cheaply(left, right):
            assert isinstance(left.rows, Band) and isinstance(right.rows, Band)
            product = self._band_product(left.rows, right.rows)
        elif (
            isinstance(left.rows, Band)
            and isinstance(right.rows, Band)
            and 1 in (left.rows.width, right.rows.width)
        ):
            if left.transform is not None and right.transform is None:
                return self.cross(right, left).T
            table = left.rows.transposed @ right.rows.scaled(self.values).sparse
            return _transformed(
                left, table.toarray() if right.transform is None else table.tocsr() @ right.transform
            )
        elif _band_first(left, right):
            return self._banded(left, right)
        elif _band_first(right, left):
            return self._banded(right, left).T
        else:
            product = self._unbanded(Block(left.rows), Block(right.rows))
        return _transformed(right, _transformed(left, product).T).T

    def _band_square(self, band: Band) -> csr_array:
        """A band's product with itself is banded too."""
        from scipy.sparse import diags_array

        if band not in self._squares:
            width, weighted = band.width, self._weighted(band.values)
            upper = np.zeros((width, band.size))
            cells = band.size - width + 1
            for i, j in zip(*np.triu_indices(width), strict=True):
                upper[j - i, i : i + cells] += np.bincount(
                    band.start, weighted[:, i] * band.values[:, j], cells
                )
            lags = range(1 - width, width)
            diagonals = [upper[abs(lag), : band.size - abs(lag)] for lag in lags]
            self._squares[band] = diags_array(diagonals, offsets=lags, format="csr")
        return self._squares[band]

    def _band_product(self, left: Band, right: Band) -> Array:
        if (right, left) in self._products:
            return self._products[right, left].T
        if (left, right) not in self._products:
            if right not in self._latest:
                self._latest = {right: self._weighted(right.values)}
            self._products[left, right] = _scatter(left, right).cross(self._latest[right])
        return self._products[left, right]

    def _banded(self, left: Block, right: Block) -> Array:
        """The latest product is kept, because the sizes of one smooth are tried in turn."""
        assert isinstance(left.rows, Band)
        if (left.rows, right) not in self._last_banded:
            band = Block(left.rows)
            if right.columns <= 4 * left.rows.width:
                return _transformed(left, band.transposed_times(self._weighted(right.dense())))
            if not self._unit:
                band = band.scaled(self.values)
            if isinstance(right.rows, np.ndarray):
                product = _transformed(right, band.transposed_times(right.rows).T).T
            else:
                chunks = row_chunks(len(left), right.columns // 16)  # long ones, as each adds to all of it
                product = np.asarray(
                    sum(band.take(at).transposed_times(right.take(at).dense()) for at in chunks)
                )
            self._last_banded = {(left.rows, right): product}
        return _transformed(left, self._last_banded[left.rows, right])

    def _weighted(self, matrix: Array, rows: slice = slice(None)) -> Array:
        return matrix if self._unit else matrix * self.values[rows, None]

    def _unbanded(self, left: Block, right: Block) -> Array:
        if left.columns < right.columns:
            return self._unbanded(right, left).T
        if isinstance(left.rows, Product):
            if isinstance(right.rows, np.ndarray) and right.rows.size < 4 * _HELD:
                return left.transposed_times(self._weighted(right.rows))
            if left.rows is right.rows and (cells := Cells.cheapest(left.rows, self._cell_sums)):
                return cells.gram(self.values, self._cell_sums)
        product = np.zeros((left.columns, right.columns))
        for at in row_chunks(len(left), left.columns, 2048 if isinstance(left.rows, Product) else 512):
            first = left.take(at).dense()
            second = first if left.rows is right.rows else right.take(at).dense()
            if first is second and not self._unit and self._root is not None:
                first = first * self._root[at, None]
                product += first.T @ first
            else:
                product += first.T @ self._weighted(second, at)
        return product


def _transformed(block: Block, product: Array) -> Array:
    return product if block.transform is None else block.transform.T @ product


def _band_first(left: Block, right: Block) -> bool:
    """Whether to keep ``left`` as a band and multiply out ``right``."""
    return isinstance(left.rows, Band) and not (isinstance(right.rows, Band) and right.columns > left.columns)


class ModelMatrix:
    """Small blocks are merged, so that one call serves them all. A large one is not worth copying."""

    def __init__(self, blocks: Sequence[Block], as_given: bool = False) -> None:
        self._blocks, self._as_given = blocks, as_given
        self.rows, self.columns = len(blocks[0]), sum(block.columns for block in blocks)

    @cached_property
    def parts(self) -> list[tuple[Block, slice]]:
        """Blocks in the form that is cheapest to work with, and their columns."""
        spans = spans_of([block.columns for block in self._blocks])
        given = [(block, span) for block, span in zip(self._blocks, spans, strict=True) if block.columns]
        if self._as_given:
            return given
        others, parts = len(given) - 1, []
        many = others > _MANY_BLOCKS and self.rows * self.columns < _MERGED

        def merges(part: tuple[Block, slice]) -> bool:
            return (many or self.rows * part[0].columns < _CACHED // 2) and not _stays_compact(
                part[0], others
            )

        for merging, run in groupby(given, merges):
            blocks, spans = map(list, zip(*run, strict=True))
            if merging and len(blocks) > 1:
                merged = np.hstack([(block if many else block.multiplied_out).dense() for block in blocks])
                parts.append((Block(merged), slice(spans[0].start, spans[-1].stop)))
            else:
                parts += [(_prepared(block, others), span) for block, span in zip(blocks, spans, strict=True)]
        return parts

    def dense(self, rows: Array | None = None) -> Array:
        matrix = np.empty((self.rows if rows is None else len(rows), self.columns))
        for block, span in self.parts:
            matrix[:, span] = (block if rows is None else block.take(rows)).dense()
        return matrix

    def times(self, coefficients: Array) -> Array:
        total = np.zeros((self.rows, *coefficients.shape[1:]))
        for block, span in self.parts:
            total += block.times(coefficients[span])
        return total

    def transposed_times(self, vector: Array) -> Array:
        product = np.empty((self.columns, *vector.shape[1:]))
        for block, span in self.parts:
            product[span] = block.transposed_times(vector)
        return product

    def gram(self, weights: Weights) -> Gram:
        """``X' W X``."""
        check_size(self.columns)
        if len(self.parts) == 1:
            return weights.cross(self.parts[0][0], self.parts[0][0])
        product = np.empty((self.columns, self.columns))
        for position, (right, columns) in enumerate(self.parts):
            for left, rows in self.parts[: position + 1]:
                piece = weights.cross(left, right)
                product[rows, columns] = piece
                product[columns, rows] = piece.T
        return product

    def cross(self, other: ModelMatrix, weights: Weights) -> Array:
        """``X' W Z``."""
        product = np.empty((self.columns, other.columns))
        for left, rows in self.parts:
            for right, columns in other.parts:
                product[rows, columns] = weights.cross(left, right)
        return product

    def quadratic(self, middle: Inverse) -> Array:
        """The diagonal of ``X M X'`` for a symmetric M."""
        total = np.zeros(self.rows)
        for position, (right, columns) in enumerate(self.parts):
            for left, rows in self.parts[: position + 1]:
                piece = diagonal_of(left, middle[rows, columns], right)
                total += piece if left is right else 2 * piece
        return total


def diagonal_of(left: Block, middle: Array, right: Block) -> Array:
    """The diagonal of ``left M right'``, where M is symmetric if the blocks are the same."""
    if isinstance(left.rows, Subset):
        inner, at = Block(left.rows.rows, left.transform), left.rows.at
        result = np.zeros(len(left))
        result[at] = diagonal_of(inner, middle, inner if right is left else right.take(at))
        return result
    if isinstance(right.rows, Subset) or _band_first(right, left) > _band_first(left, right):
        return diagonal_of(right, middle.T, left)
    if left.transform is not None:
        middle = left.transform @ middle
    if _scatters_cheaply(left, right):
        assert isinstance(left.rows, Band) and isinstance(right.rows, Band)
        middle = middle if right.transform is None else middle @ right.transform.T
        return _scatter(left.rows, right.rows).quadratic(middle, right.rows.values)
    first, second = Block(left.rows), right
    if not isinstance(right.rows, Band):
        second, middle = Block(right.rows), middle if right.transform is None else middle @ right.transform.T
    if isinstance(left.rows, Band):
        chunks = row_chunks(len(first), second.columns // 16)
    elif first.columns < second.columns:
        return diagonal_of(second, middle.T, first)
    else:
        chunks = row_chunks(len(first), first.columns)
        if left is right and isinstance(left.rows, Product) and (cells := Cells.cheapest(left.rows, {})):
            return cells.quadratic(middle)
        if left is right:
            half = np.asfortranarray(2 * middle - np.diag(middle.diagonal()))  # one triangle: half the work
            pieces = (first.take(at).dense() for at in chunks)
            return np.concatenate([np.einsum("ji,ij->i", blas.dtrmm(1.0, half, x.T), x) for x in pieces])
    middle = np.ascontiguousarray(middle)
    return np.concatenate(
        [np.einsum("ij,ij->i", first.take(at).times(middle), second.take(at).dense()) for at in chunks]
    )
