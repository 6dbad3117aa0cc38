"""Cross-products summed within cells: the sets of rows in which a band starts at the same column.

For a tensor product with such a margin, B, and the other margins C, X'WX = Σ_c (T_c'⊗I) M_c (T_c⊗I). T_c
holds the rows of B's transform that cell c reaches, and M_c is the cell's own cross-product of the band's few
values with C (after Li and Wood 2020, but with no rounding of the covariates).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from edf_audit.engine.columns import Band, Block, Product, row_chunks, row_products
from edf_audit.model.frame import Array

_CALL = 1e5  # the cost of handling one cell, in multiply-adds
_ENTRY = 40  # and of forming one entry of a row
_MOST_SUMS = 1 << 24

Sums = dict[tuple[object, ...], Array]


def runs(band: Band, columns: int) -> Iterator[tuple[Array, list[tuple[int, slice]]]]:
    """The rows by cell, a chunk at a time: their indices, and each cell's start and part of the chunk."""
    for chunk in row_chunks(len(band), columns, least=2048):
        at = band.order[chunk]
        starts = band.start[at]
        edges = [*np.flatnonzero(np.diff(starts, prepend=-1)).tolist(), len(at)]
        yield at, [(int(starts[low]), slice(low, high)) for low, high in pairwise(edges)]


@dataclass(frozen=True, eq=False)
class Cells:
    """A product, split at the margin ``lead``. If C is one array, all sizes share its raw rows' sums."""

    product: Product
    lead: int

    @staticmethod
    def cheapest(product: Product, known: Sums) -> Cells | None:
        """None if it is cheaper to multiply the rows out."""
        banded = [j for j, factor in enumerate(product.factors) if isinstance(factor.rows, Band)]
        options = [Cells(product, lead) for lead in banded if len(product.factors) > 1]
        best = min(options, key=lambda cells: cells.cost(known), default=None)
        return best if best and best.cost(known) < _rows_cost(len(product), product.size) else None

    def gram(self, weights: Array, known: Sums) -> Array:
        """X'WX. The cells' sums are kept in ``known`` if other sizes can use them."""
        band, rest = self._band, self._rest
        if (sums := known.get(self._key)) is None:
            sums = np.zeros((band.size, self._width, self._width))
            for at, values, cells in self._values():
                weighted = values * weights[at, None]
                for start, rows in cells:
                    sums[start] += values[rows].T @ weighted[rows]
            sums = sums[self._starts].reshape(
                -1, band.width, self._width // band.width, band.width, self._width // band.width
            )
            sums = sums.transpose(0, 1, 3, 2, 4)
            if isinstance(rest.rows, np.ndarray):
                known[self._key] = sums
        if rest.transform is not None:
            sums = rest.transform.T @ sums @ rest.transform
        total = sum(pairs.T @ sums[part].reshape(len(pairs), -1) for part, pairs in self._pairs())
        return np.reshape(total, self._paired_shape).transpose(self._axes).reshape(self.product.size, -1)

    def quadratic(self, middle: Array) -> Array:
        """The diagonal of X M X'."""
        band, rest, sizes = self._band, self._rest, [factor.columns for factor in self.product.factors]
        paired = middle.reshape(sizes * 2).transpose(np.argsort(self._axes)).reshape(-1, rest.columns**2)
        forms = np.concatenate([pairs @ paired for _, pairs in self._pairs()])
        forms = forms.reshape(-1, band.width, band.width, rest.columns, rest.columns)
        if rest.transform is not None:
            forms = rest.transform @ forms @ rest.transform.T
        forms = forms.transpose(0, 1, 3, 2, 4).reshape(-1, self._width, self._width)
        place, result = dict(zip(self._starts.tolist(), forms, strict=True)), np.empty(len(band))
        for at, values, cells in self._values():
            products = np.concatenate([values[rows] @ place[start] for start, rows in cells])
            result[at] = np.einsum("ij,ij->i", products, values)
        return result

    @property
    def _band(self) -> Band:
        band = self.product.factors[self.lead].rows
        assert isinstance(band, Band)
        return band

    @cached_property
    def _rest(self) -> Block:
        others = tuple(factor for j, factor in enumerate(self.product.factors) if j != self.lead)
        lone_array = len(others) == 1 and isinstance(others[0].rows, np.ndarray)
        return others[0] if lone_array else Block(Product(others))

    @property
    def _key(self) -> tuple[object, ...]:
        return self._band, _Identity(self._rest.rows)

    @property
    def _width(self) -> int:
        return self._band.width * Block(self._rest.rows).columns

    @cached_property
    def _starts(self) -> Array:
        return np.flatnonzero(np.bincount(self._band.start))

    @property
    def _paired_shape(self) -> list[int]:
        sizes = [factor.columns for factor in self.product.factors]
        lead = sizes.pop(self.lead)
        return [lead, lead, *sizes, *sizes]

    @property
    def _axes(self) -> list[int]:
        """From ``_paired_shape`` to the margins of a row of X'WX, and then those of a column."""
        count = len(self.product.factors) - 1
        row, column = list(range(2, 2 + count)), list(range(2 + count, 2 + 2 * count))
        row.insert(self.lead, 0)
        column.insert(self.lead, 1)
        return row + column

    def cost(self, known: Sums) -> float:
        band = self._band
        if band.size * self._width**2 > _MOST_SUMS:
            return np.inf
        summing = 0 if self._key in known else 1.5 * _rows_cost(len(band), self._width) + _CALL * band.size
        return summing + band.size * band.width**2 * self.product.size**2

    def _values(self) -> Iterator[tuple[Array, Array, list[tuple[int, slice]]]]:
        band, rest = self._band, Block(self._rest.rows)
        for at, cells in runs(band, self._width):
            yield at, row_products([band.values[at], rest.take(at).dense()]), cells

    def _pairs(self) -> Iterator[tuple[slice, Array]]:
        """For some cells at a time, the outer product of every two rows of T_c, each as a row."""
        lead, width = self.product.factors[self.lead], self._band.width
        transform = np.eye(lead.columns) if lead.transform is None else lead.transform
        for part in row_chunks(len(self._starts), (width * lead.columns) ** 2 // 16, least=1):
            rows = transform[self._starts[part, None] + np.arange(width)]
            yield part, np.einsum("cua,cvb->cuvab", rows, rows).reshape(-1, lead.columns**2)


@dataclass(frozen=True, eq=False)
class _Identity:
    """An array as a key."""

    held: object

    def __hash__(self) -> int:
        return id(self.held)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.held is self.held


def _rows_cost(rows: int, columns: int) -> float:
    return rows * columns * (columns / 2 + _ENTRY)
