"""Weighted products of two blocks, each by the cheapest route that their forms allow."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import blas

from edf_audit.engine.cells import Cells, Sums
from edf_audit.engine.columns import Band, Block, Product, Subset, row_chunks
from edf_audit.engine.contraction import Contraction
from edf_audit.model.frame import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_TABLE = 1 << 23  # entries of the largest table of two bands' products
_NARROW = 1 << 22  # entries of the largest array that is weighted all at once
_KEPT = 12  # other products of bands: more than most models have parts

Tables = dict[tuple[Band, Band], Array]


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
        if unbroken := 2 * present.sum() > right.size:  # then slices, which copy nothing, do for indices
            present[: right.size - right.width + 1] = True
        starts = np.flatnonzero(present)
        self.reach = [slice(j, j + len(starts)) if unbroken else starts + j for j in range(right.width)]
        cell = (np.cumsum(present, dtype=np.int32) - 1).take(right.start) * np.int32(left.size)
        entries = left.sparse
        slots = (entries.indices.reshape(-1, left.width) + cell[:, None]).ravel()
        self.matrix = csc_array(
            (entries.data, slots, entries.indptr), shape=(len(starts) * left.size, len(left))
        )
        self.transposed = self.matrix.T
        self.shape = (len(starts), left.size, right.width)
        self.right_size = right.size

    def cross(self, weighted_right: Array) -> Array:
        sums = (self.matrix @ weighted_right).reshape(self.shape)
        product = np.zeros((self.right_size, self.shape[1]))
        for offset, rows in enumerate(self.reach):
            product[rows] += sums[:, :, offset]
        return product.T

    def quadratic(self, middle: Array, right_values: Array) -> Array:
        across = np.ascontiguousarray(middle.T)
        cells = np.stack([across[rows] for rows in self.reach], axis=-1)
        return np.einsum("ij,ij->i", self.transposed @ cells.reshape(-1, self.shape[2]), right_values)


class _Square:
    """The same for a band with itself, whose rows each reach one small square on the diagonal."""

    def __init__(self, band: Band) -> None:
        starts = np.flatnonzero(np.bincount(band.start))
        cell = np.zeros(band.size, dtype=np.int32)
        cell[starts] = np.arange(len(starts)) * band.width
        self.cells = Band(cell.take(band.start), band.values, len(starts) * band.width)
        self.reach = starts[:, None] + np.arange(band.width)
        self.size = band.size

    def cross(self, weighted: Array) -> csr_array:
        from scipy.sparse import csr_array

        rows, columns = np.broadcast_arrays(self.reach[:, :, None], self.reach[:, None, :])
        sums = self.cells.transposed_times(weighted)
        return csr_array((sums.ravel(), (rows.ravel(), columns.ravel())), shape=(self.size, self.size))

    def quadratic(self, middle: Array, transform: Array | None) -> Array:
        if transform is None:
            squares = middle[self.reach[:, :, None], self.reach[:, None, :]]
        else:
            squares = (transform @ middle)[self.reach] @ transform[self.reach].transpose(0, 2, 1)
        products = self.cells.times(squares.reshape(-1, self.cells.width))
        return np.einsum("ij,ij->i", products, self.cells.values)


def _scatter(left: Band, right: Band) -> _Scatter:
    if not isinstance(known := left.pairings.get(right), _Scatter):
        known = left.pairings[right] = _Scatter(left, right)
    return known


def _square(band: Band) -> _Square:
    if not isinstance(known := band.pairings.get(band), _Square):
        known = band.pairings[band] = _Square(band)
    return known


class Weights:
    """Row weights, which remember the band cross-products made with them so that rungs can share those.

    Several threads may call ``cross`` at once.
    """

    def __init__(self, values: Array, tables: Tables | None = None) -> None:
        """``tables`` are those of other weights with the same values."""
        self.values = values
        self._products: Tables = {} if tables is None else tables
        self._last_banded: dict[tuple[Band, Block], Array] = {}
        self._cell_sums: Sums = {}
        self._product_squares: dict[Product, Array] = {}
        self._squares: dict[Band, csr_array] = {}
        self._latest: dict[Band, Array] = {}  # one band's weighted values, which serve a column of products

    @cached_property
    def _unit(self) -> bool:
        return bool((self.values == 1).all())

    @cached_property
    def _root(self) -> Array | None:
        """Of their sizes, unless so many are negative that a symmetric product would save nothing."""
        return np.sqrt(np.abs(self.values)) if np.mean(self.values < 0) < 0.3 else None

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
        first, second = left.rows, right.rows
        if isinstance(first, Band) and isinstance(second, Band):
            if first is not second and _scatters_cheaply(left, right):
                return _transformed(right, _transformed(left, self._band_product(first, second)).T).T
            if left.transform is not None and right.transform is None:
                return self.cross(right, left).T
            if first is second or 1 in (first.width, second.width):
                table = self._sparse_product(first, second)
                return _transformed(
                    left, table.toarray() if right.transform is None else table @ right.transform
                )
        if first is not second and (contraction := _contraction(left, right)):
            return _outer(right, _outer(left, self._contracted(contraction, left)).T).T
        if _band_first(left, right):
            return self._banded(left, right)
        if _band_first(right, left):
            return self._banded(right, left).T
        if isinstance(first, Product) and first is second:
            product = self._product_square(first)
        else:
            product = self._unbanded(Block(first), Block(second))
        return _transformed(right, _transformed(left, product).T).T

    def _sparse_product(self, left: Band, right: Band) -> csr_array:
        if left is not right:
            return (left.transposed @ (right if self._unit else right.scaled(self.values)).sparse).tocsr()
        if left not in self._squares:
            self._squares[left] = _square(left).cross(self._weighted_band(left))
        return self._squares[left]

    def _contracted(self, contraction: Contraction, left: Block) -> Array:
        height = left.rows.size if isinstance(left.rows, Product) else left.columns
        return contraction.sums(self.values).reshape(height, -1)

    def _product_square(self, rows: Product) -> Array:
        if rows not in self._product_squares:
            block, route = Block(rows), _square_route(rows, self._cell_sums)
            if isinstance(route, Cells):
                square = route.gram(self.values, self._cell_sums)
            else:
                square = self._contracted(route, block) if route else self._unbanded(block, block)
            self._product_squares[rows] = square
        return self._product_squares[rows]

    def _band_product(self, left: Band, right: Band) -> Array:
        if (right, left) in self._products:
            return self._products[right, left].T
        if (left, right) not in self._products:
            self._products[left, right] = _scatter(left, right).cross(self._weighted_band(right))
        return self._products[left, right]

    def _weighted_band(self, band: Band) -> Array:
        if (values := self._latest.get(band)) is None:
            self._latest = {band: (values := self._weighted(band.values))}
        return values

    def _banded(self, left: Block, right: Block) -> Array:
        """The latest products are kept, because the sizes of one smooth are tried in turn."""
        assert isinstance(left.rows, Band)
        if (product := self._last_banded.get((left.rows, right))) is None:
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
            kept = list(self._last_banded.items())[-_KEPT:]
            self._last_banded = {**dict(kept), (left.rows, right): product}
        return _transformed(left, product)

    def _weighted(self, matrix: Array, rows: slice = slice(None)) -> Array:
        return matrix if self._unit else matrix * self.values[rows, None]

    def _unbanded(self, left: Block, right: Block) -> Array:
        if left.columns < right.columns:
            return self._unbanded(right, left).T
        narrow = isinstance(right.rows, np.ndarray) and right.rows.size < _NARROW
        if isinstance(left.rows, Product) and narrow:
            return left.transposed_times(self._weighted(right.dense()))
        product = np.zeros((left.columns, right.columns))
        for at in row_chunks(len(left), left.columns, 2048 if isinstance(left.rows, Product) else 512):
            first = left.take(at).dense()
            second = first if left.rows is right.rows else right.take(at).dense()
            if first is second and not self._unit and self._root is not None:
                first = first * self._root[at, None]
                product += first.T @ first
                if len(negative := first[self.values[at] < 0]):
                    product -= 2 * (negative.T @ negative)
            else:
                product += first.T @ self._weighted(second, at)
        return product


def _transformed(block: Block, product: Array) -> Array:
    return product if (transform := block.quick_transform) is None else transform.T @ product


def _outer(block: Block, product: Array) -> Array:
    """With the one transform that a contraction leaves out, which is a tensor product's."""
    return _transformed(block, product) if isinstance(block.rows, Product) else product


def _contraction(left: Block, right: Block) -> Contraction | None:
    with_tensor = isinstance(left.rows, Product) or isinstance(right.rows, Product)
    return Contraction.cheapest(left, right) if with_tensor else None


def _square_route(rows: Product, known: Sums) -> Cells | Contraction | None:
    cells = Cells.cheapest(rows, known)
    return Contraction.cheapest(Block(rows), Block(rows), cells.cost(known) if cells else np.inf) or cells


def _band_first(left: Block, right: Block) -> bool:
    """Whether to keep ``left`` as a band and multiply out ``right``."""
    return isinstance(left.rows, Band) and not (isinstance(right.rows, Band) and right.columns > left.columns)


def diagonal_of(left: Block, middle: Array, right: Block) -> Array:
    """The diagonal of ``left M right'``, where M is symmetric if the blocks are the same."""
    if isinstance(left.rows, Subset):
        inner, at = Block(left.rows.rows, left.transform), left.rows.at
        result = np.zeros(len(left))
        result[at] = diagonal_of(inner, middle, inner if right is left else right.take(at))
        return result
    if isinstance(right.rows, Subset) or _band_first(right, left) > _band_first(left, right):
        return diagonal_of(right, middle.T, left)
    if left is right and isinstance(left.rows, Band):
        return _square(left.rows).quadratic(middle, left.transform)
    if left is not right and (contraction := _contraction(left, right)):
        for block in (left, right):
            if isinstance(block.rows, Product) and block.transform is not None:
                middle = block.quick_transform @ middle
            middle = middle.T
        return contraction.quadratic(middle)
    if left.transform is not None:
        middle = left.quick_transform @ middle
    if _scatters_cheaply(left, right):
        assert isinstance(left.rows, Band) and isinstance(right.rows, Band)
        middle = middle if right.transform is None else middle @ right.transform.T
        return _scatter(left.rows, right.rows).quadratic(middle, right.rows.values)
    first, second = Block(left.rows), right
    if not isinstance(right.rows, Band):
        second, transform = Block(right.rows), right.quick_transform
        middle = middle if transform is None else middle @ transform.T
    if isinstance(left.rows, Band):
        narrow = second.columns <= left.rows.width  # then the product is no larger than the band
        chunks = [slice(None)] if narrow else row_chunks(len(first), second.columns // 16)
    elif first.columns < second.columns:
        return diagonal_of(second, middle.T, first)
    else:
        chunks = row_chunks(len(first), first.columns)
        if left is right and isinstance(left.rows, Product) and (route := _square_route(left.rows, {})):
            return route.quadratic(middle)
        if left is right:
            half = np.asfortranarray(2 * middle - np.diag(middle.diagonal()))  # one triangle: half the work
            pieces = (first.take(at).dense() for at in chunks)
            return np.concatenate([np.einsum("ji,ij->i", blas.dtrmm(1.0, half, x.T), x) for x in pieces])
    middle = np.ascontiguousarray(middle)
    return np.concatenate(
        [np.einsum("ij,ij->i", first.take(at).times(middle), second.take(at).dense()) for at in chunks]
    )
