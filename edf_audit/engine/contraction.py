"""Products with a tensor product, in which some banded factors are never multiplied out.

Entry (a, b, ...) of X'WZ is Σ_i w_i F_ia G_ib ..., over all the factors of X and of Z alike. The row products
of some bands make one sparse matrix, which sums those of the other factors into a table. The bands'
transforms then act on that table, and not on the rows.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from edf_audit.engine.columns import Band, Block, Product, row_chunks, row_products
from edf_audit.model.frame import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_TABLE = 1 << 22  # entries
_MOST_BANDS = 4
_ENTRY, _SPARSE, _INDEX = 40, 12, 150  # in dense multiply-adds: to form a number, to add one, to place one


@dataclass(frozen=True, eq=False)
class Contraction:
    factors: tuple[Block, ...]  # of both blocks, less the blocks' own transforms
    sparse: tuple[int, ...]  # those that stay bands

    @staticmethod
    def cheapest(left: Block, right: Block, limit: float = np.inf) -> Contraction | None:
        """None unless it costs less than ``limit``, and than multiplying both blocks out."""
        first, second = _factors(left), _factors(right)
        factors = (*first, *second)
        bands = [j for j, factor in enumerate(factors) if isinstance(factor.rows, Band)]
        sets = (each for count in range(_MOST_BANDS) for each in combinations(bands, count + 1))
        best = min((Contraction(factors, each) for each in sets), key=lambda each: each.cost, default=None)
        p, q = (prod(factor.columns for factor in each) for each in (first, second))
        plain = len(left) * (p * q + _ENTRY * (p + q)) / (2 if left.rows is right.rows else 1)
        return best if best and best.cost < min(limit, plain) else None

    def sums(self, weights: Array) -> Array:
        """With an axis for each factor."""
        total = sum(joint.T @ rest for _, joint, rest in self._rows(weights))
        table = np.reshape(total, self._raw_shape)
        for axis, transform in self._transforms:
            table = _along(axis, transform.T, table)
        return table.transpose(np.argsort(self._order))

    def quadratic(self, middle: Array) -> Array:
        """The diagonal of X M Z'."""
        table = middle.reshape([factor.columns for factor in self.factors]).transpose(self._order)
        for axis, transform in reversed(self._transforms):
            table = _along(axis, transform, table)
        table = table.reshape(-1, self._width)
        result = np.empty(len(self.factors[0]))
        for at, joint, rest in self._rows(np.ones(len(result))):
            result[at] = np.einsum("ij,ij->i", joint @ table, rest)
        return result

    @cached_property
    def cost(self) -> float:
        rows, entries = len(self.factors[0]), prod(self._raw_shape)
        if entries > _TABLE:
            return np.inf
        each = prod(band.width for band in self._bands) * (_INDEX + _SPARSE * self._width)
        total = rows * (each + _ENTRY * self._width + sum(map(_row_cost, self._rest)))
        total += _ENTRY * entries * len(self._chunks)
        for _, transform in self._transforms:
            total += entries * (transform.shape[1] + _ENTRY)
            entries = entries // len(transform) * transform.shape[1]
        return float(total)

    @cached_property
    def _bands(self) -> list[Band]:
        return [rows for j in self.sparse if isinstance(rows := self.factors[j].rows, Band)]

    @cached_property
    def _order(self) -> list[int]:
        return [*self.sparse, *(j for j in range(len(self.factors)) if j not in self.sparse)]

    @cached_property
    def _rest(self) -> list[Block]:
        return [self.factors[j] for j in self._order[len(self.sparse) :]]

    @cached_property
    def _width(self) -> int:
        return prod(factor.columns for factor in self._rest)

    @property
    def _raw_shape(self) -> list[int]:
        return [*(band.size for band in self._bands), *(factor.columns for factor in self._rest)]

    @cached_property
    def _transforms(self) -> list[tuple[int, Array]]:
        """By axis of the table. Those that shrink it most for their cost come first."""
        found = enumerate(self.factors[j].transform for j in self.sparse)
        return sorted(
            ((axis, each) for axis, each in found if each is not None),
            key=lambda pair: 1 / len(pair[1]) - 1 / pair[1].shape[1],
        )

    @property
    def _chunks(self) -> list[slice]:
        """Long ones, as each adds to the whole table."""
        width = self._width + prod(band.width for band in self._bands)
        return row_chunks(len(self.factors[0]), width // 8, least=2048)

    def _rows(self, weights: Array) -> Iterator[tuple[slice, csr_array, Array]]:
        from scipy.sparse import csr_array

        sizes, reach = [band.size for band in self._bands], np.indices([band.width for band in self._bands])
        offsets = np.ravel_multi_index(tuple(reach), sizes).ravel().astype(np.int32)
        for at in self._chunks:
            start = np.ravel_multi_index([band.start[at] for band in self._bands], sizes)
            values = row_products([weights[at, None], *(band.values[at] for band in self._bands)])
            indices = start.astype(np.int32)[:, None] + offsets
            pointers = np.arange(0, values.size + 1, len(offsets), dtype=np.int32)
            joint = csr_array((values.ravel(), indices.ravel(), pointers), shape=(len(start), prod(sizes)))
            rest = [factor.take(at).dense() for factor in self._rest]
            yield at, joint, row_products(rest or [np.ones((len(start), 1))])


def _factors(block: Block) -> tuple[Block, ...]:
    return block.rows.factors if isinstance(block.rows, Product) else (block,)


def _row_cost(factor: Block) -> float:
    """Of multiplying one row out."""
    if isinstance(factor.rows, Band):
        return factor.columns * (_ENTRY + _SPARSE * factor.rows.width)
    return 0 if factor.transform is None else factor.transform.size


def _along(axis: int, matrix: Array, table: Array) -> Array:
    """``matrix`` times one axis of ``table``."""
    return np.moveaxis(np.tensordot(matrix, table, (1, axis)), 0, axis)
