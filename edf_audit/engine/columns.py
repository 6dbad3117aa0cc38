"""Columns of a model matrix, kept in factored form so that cross-products can be cheap.

A block of columns is ``rows @ transform``, where ``rows`` is an array or one of three compact forms. Splines,
indicators and covariates with few distinct values have a ``Band``, one level of a factor has a ``Subset``,
and a tensor product has a ``Product``.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from math import prod
from typing import TYPE_CHECKING, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from edf_audit.model.frame import Array

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

LARGE_TRANSFORM = 300  # columns from which it pays to skip a transform's zeros
_CHUNK = 1 << 17  # matrix entries handled at once, so that temporaries stay in the processor's cache
_WIDE = 8  # columns from which copying rows for BLAS pays
_SPARSE = 0.03  # the share of entries below which a sparse product is the faster
_CALL = 30_000  # multiply-adds of a sparse product that take as long as a few calls


def row_chunks(rows: int, columns: int, least: int = 512) -> list[slice]:
    step = max(_CHUNK // max(columns, 1), least)
    return [slice(start, start + step) for start in range(0, max(rows, 1), step)]


def spans_of(lengths: Sequence[int]) -> list[slice]:
    edges = list(accumulate(map(int, lengths), initial=0))
    return [slice(a, b) for a, b in zip(edges, edges[1:], strict=False)]


def row_products(factors: Sequence[Array]) -> Array:
    """Row by row, the Kronecker product of the factors' rows: the last factor varies fastest."""
    product = factors[0]
    for factor in factors[1:]:
        width = product.shape[1] * factor.shape[1]
        product = np.einsum("ij,ik->ijk", product, factor).reshape(len(product), width)
    return product


@dataclass(frozen=True, eq=False)
class Band:
    """A matrix of ``size`` columns in which row i is zero but for ``values[i]``, from column ``start[i]``."""

    start: Array
    values: Array
    size: int

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: slice | Array) -> Band:
        return Band(self.start[rows], self.values[rows], self.size)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def sparse(self) -> csr_array:
        from scipy.sparse import csr_array

        indices = self.start.astype(np.int32)[:, None] + np.arange(self.width, dtype=np.int32)
        pointers = np.arange(0, indices.size + 1, self.width, dtype=np.int32)
        return csr_array((self.values.ravel(), indices.ravel(), pointers), shape=(len(self), self.size))

    @cached_property
    def transposed(self) -> csc_array:
        return self.sparse.T

    @cached_property
    def order(self) -> Array:
        """The rows, sorted by where they start."""
        return np.argsort(self.start.astype(np.min_scalar_type(self.size)), kind="stable")

    @cached_property
    def pairings(self) -> WeakKeyDictionary[Band, object]:
        """Where its products with each other band go, whatever the weights. ``products`` keeps that here."""
        return WeakKeyDictionary()

    def dense(self) -> Array:
        matrix = np.zeros((len(self), self.size))
        np.put_along_axis(matrix, self.start[:, None] + np.arange(self.width), self.values, axis=1)
        return matrix

    def times(self, coefficients: Array) -> Array:
        if self.width == 1:
            return (coefficients.take(self.start, axis=0).T * self.values[:, 0]).T
        if not self._worth_blas(coefficients):
            return self.sparse @ coefficients
        product = np.empty((len(self), coefficients.shape[1]))
        for at, columns in self._cells:
            product[at] = self.values[at] @ coefficients[columns]
        return product

    def transposed_times(self, vector: Array) -> Array:
        if not self._worth_blas(vector):
            return self.transposed @ vector
        product = np.zeros((self.size, vector.shape[1]))
        for at, columns in self._cells:
            product[columns] += self.values[at].T @ vector[at]
        return product

    def scaled(self, factor: Array) -> Band:
        return Band(self.start, self.values * factor[:, None], self.size)

    @cached_property
    def _cells(self) -> list[tuple[Array, slice]]:
        """The rows that start at the same column, and the columns that they reach."""
        starts, first = np.unique(self.start[self.order], return_index=True)
        reach = (slice(start, start + self.width) for start in starts.tolist())
        return list(zip(np.split(self.order, first[1:]), reach, strict=False))

    def _worth_blas(self, other: Array) -> bool:
        """A sparse product takes ten times as long for each entry, but makes one call for all cells."""
        if other.ndim == 1 or min(self.width, other.shape[1]) < _WIDE:
            return False
        return self.values.size * other.shape[1] > _CALL * np.count_nonzero(np.bincount(self.start))


@dataclass(frozen=True, eq=False)
class Subset:
    """A matrix of ``length`` rows that is zero but for ``rows``, which stand at the sorted indices ``at``.

    They are one level of ``factor``, so two subsets of one factor have the same rows or none in common.
    """

    at: Array
    rows: Rows
    length: int
    factor: Hashable

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: slice | Array) -> Subset:
        wanted = np.arange(*rows.indices(self.length)) if isinstance(rows, slice) else rows
        position = np.searchsorted(self.at, wanted)
        found = np.flatnonzero(np.append(self.at, -1)[position] == wanted)
        return Subset(found, self.rows[position[found]], len(wanted), self.factor)

    @property
    def size(self) -> int:
        return Block(self.rows).columns

    def dense(self) -> Array:
        return self._spread(Block(self.rows).dense())

    def times(self, coefficients: Array) -> Array:
        return self._spread(Block(self.rows).times(coefficients))

    def transposed_times(self, vector: Array) -> Array:
        return Block(self.rows).transposed_times(vector[self.at])

    def scaled(self, factor: Array) -> Subset:
        return replace(self, rows=Block(self.rows).scaled(factor[self.at]).rows)

    def _spread(self, values: Array) -> Array:
        whole = np.zeros((self.length, *values.shape[1:]))
        whole[self.at] = values
        return whole


@dataclass(frozen=True, eq=False)
class Product:
    """The ``row_products`` of some blocks, which are never multiplied out over all rows at once."""

    factors: tuple[Block, ...]

    def __len__(self) -> int:
        return len(self.factors[0])

    def __getitem__(self, rows: slice | Array) -> Product:
        return Product(tuple(factor.take(rows) for factor in self.factors))

    @property
    def size(self) -> int:
        return prod(factor.columns for factor in self.factors)

    def dense(self) -> Array:
        return row_products([factor.dense() for factor in self.factors])

    def times(self, coefficients: Array) -> Array:
        """With B the first factor and C the rest, row i of the result is B_i β C_i', for β as a matrix."""
        if coefficients.size > self.size * self.factors[0].columns // 4 and coefficients.ndim > 1:
            return np.concatenate([self[at].dense() @ coefficients for at in self._chunks(self.size)])
        folded, more = coefficients.reshape(self.factors[0].columns, -1), coefficients.shape[1:]
        halves = self._halves(folded.shape[1])
        return np.concatenate(
            [np.einsum("ij...,ij->i...", b.times(folded).reshape(*c.shape, *more), c) for _, b, c in halves]
        )

    def transposed_times(self, vector: Array) -> Array:
        columns, first = vector if vector.ndim > 1 else vector[:, None], self.factors[0].columns
        if columns.shape[1] > max(first // 4, 1):
            return np.asarray(sum(self[at].dense().T @ vector[at] for at in self._chunks(self.size)))
        halves = self._halves(self.size // first * columns.shape[1])
        total = sum(b.transposed_times(row_products([c, columns[at]])) for at, b, c in halves)
        return np.reshape(total, (self.size, *vector.shape[1:]))

    def scaled(self, factor: Array) -> Product:
        return Product((*self.factors[:-1], self.factors[-1].scaled(factor)))

    def _chunks(self, width: int) -> list[slice]:
        return row_chunks(len(self), width, least=2048)

    def _halves(self, width: int) -> Iterator[tuple[slice, Block, Array]]:
        for rows in self._chunks(width):
            first, *rest = self[rows].factors
            yield rows, first, row_products([factor.dense() for factor in rest] or [np.ones((len(first), 1))])


Rows: TypeAlias = Array | Band | Subset | Product


@dataclass(frozen=True, eq=False)
class Block:
    """The columns ``rows @ transform``. Blocks that share a ``rows`` object share its cross-products."""

    rows: Rows
    transform: Array | None = None  # None is the identity

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> int:
        if self.transform is not None:
            return int(self.transform.shape[1])
        return int(self.rows.shape[1]) if isinstance(self.rows, np.ndarray) else self.rows.size

    def dense(self) -> Array:
        if self.transform is None:
            return self.rows if isinstance(self.rows, np.ndarray) else self.rows.dense()
        if isinstance(self.rows, Product):
            return np.ascontiguousarray(self.rows.dense() @ self.quick_transform)
        return Block(self.rows).times(self.transform)

    @cached_property
    def quick_transform(self) -> Array | csr_array | None:
        """``transform``, in the form that is cheapest to multiply a matrix by."""
        from scipy.sparse import csr_array

        transform = self.transform
        if transform is None or self.columns < LARGE_TRANSFORM or not isinstance(self.rows, Product):
            return transform
        return csr_array(transform) if np.count_nonzero(transform) < _SPARSE * transform.size else transform

    @property
    def sparse_rows(self) -> csr_array | None:
        """``rows``, if they are a band or one level of a band."""
        from scipy.sparse import csr_array

        rows = self.rows
        if not isinstance(rows, Subset):
            return rows.sparse if isinstance(rows, Band) else None
        if (inner := Block(rows.rows).sparse_rows) is None:
            return None
        pointers = inner.indptr[np.searchsorted(rows.at, np.arange(len(rows) + 1))]
        return csr_array((inner.data, inner.indices, pointers), shape=(len(rows), rows.size))

    @cached_property
    def multiplied_out(self) -> Block:
        """Kept, because the rungs of a ladder have most of their blocks in common."""
        return Block(self.dense())

    @cached_property
    def splits(self) -> dict[bytes, list[tuple[Block, Array]]]:
        """Its pieces under each partition of the rows, which ``groups`` keeps here for the same reason."""
        return {}

    def times(self, coefficients: Array) -> Array:
        raw = coefficients if self.transform is None else self.transform @ coefficients
        return self.rows @ raw if isinstance(self.rows, np.ndarray) else self.rows.times(raw)

    def transposed_times(self, vector: Array) -> Array:
        rows = self.rows
        raw = rows.T @ vector if isinstance(rows, np.ndarray) else rows.transposed_times(vector)
        return raw if self.transform is None else self.transform.T @ raw

    def take(self, rows: slice | Array) -> Block:
        """Some rows, by a slice or by indices."""
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        return Block(self.rows[rows], self.transform)

    def scaled(self, factor: Array) -> Block:
        """Each row multiplied by its ``factor``, as a numeric ``by`` variable does."""
        rows = self.rows
        return Block(
            rows * factor[:, None] if isinstance(rows, np.ndarray) else rows.scaled(factor), self.transform
        )

    def on_rows(self, at: Array, factor: Hashable) -> Block:
        """Zero but for the rows ``at``, which are one level of ``factor``."""
        return Block(Subset(at, self.rows[at], len(self), factor), self.transform)


@dataclass(frozen=True, eq=False)
class Coupling:
    """Penalties that no coordinates make diagonal together: S_j = root' diag(weights[:, j]) root.

    ``root`` has exact zeros in the columns of unpenalised coefficients, and full rank on the others.
    """

    root: Array
    weights: Array

    @property
    def diagonals(self) -> Array:
        return (self.root**2).T @ self.weights


@dataclass(frozen=True, eq=False)
class Term:
    """A block with its penalties, in coordinates that make every penalty diagonal if any can.

    Penalty j adds ``λ_j * sum(penalties[:, j] * β**2)`` to the deviance, with λ in the units of the library
    that the model came from. An unpenalised coefficient has exact zeros in its row. With a ``coupling``,
    ``penalties`` holds only the diagonals of that one's matrices.

    ``native`` maps β to that library's coefficients after its identifiability constraint. The penalised
    columns of ``native`` span the orthogonal complement of the penalties' null space, and the others are an
    orthonormal basis of it, because ML, ``select`` and the corrected AIC are defined in those coordinates.
    """

    block: Block
    penalties: Array  # columns x penalties
    native: Array | None = None  # None is the identity
    coupling: Coupling | None = None
    link: Hashable | None = None  # terms with the same link share their λ, one for one

    @property
    def null_dim(self) -> int:
        return int((~self.penalties.any(axis=1)).sum())
