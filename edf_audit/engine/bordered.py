"""Matrices of a model in which most coefficients belong to one level of a factor.

Coefficients of different levels share no rows, so X'WX is block diagonal but for a border of the coefficients
that are common to all. Its inverse is block diagonal plus a matrix whose rank is the width of that border.
Both take memory linear in the levels, and both answer to the operations of an array that the engine uses.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from edf_audit.engine.columns import row_chunks
from edf_audit.model.frame import Array

if TYPE_CHECKING:
    from scipy.sparse import sparray

Columns: TypeAlias = "Array | sparray"  # one for each λ; sparse if those are many


@dataclass(frozen=True, eq=False)
class Layout:
    local: Array  # groups x width: the coefficients of each group, padded with -1
    border: Array

    @cached_property
    def filled(self) -> Array:
        return self.local >= 0

    @cached_property
    def size(self) -> int:
        return int(self.filled.sum()) + len(self.border)

    @cached_property
    def places(self) -> tuple[Array, Array]:
        """Each coefficient's group, or -1 in the border, and its position there."""
        groups, slots = np.meshgrid(*map(np.arange, self.local.shape), indexing="ij")
        count = len(self.border)
        return self.joined(groups, np.full(count, -1)), self.joined(slots, np.arange(count))

    @cached_property
    def _run(self) -> slice | None:
        """Where the local coefficients lie, if they are consecutive, as those of a single term are."""
        first = int(self.local[0, 0])
        run = slice(first, first + self.local.size)
        return run if first >= 0 and (self.local.ravel() == np.arange(run.start, run.stop)).all() else None

    def grouped(self, values: Array) -> Array:
        """The local coefficients' entries or rows, by group, with zeros for the padding. It may be a view."""
        if self._run:
            return values[self._run].reshape(*self.local.shape, *values.shape[1:])
        result = values.take(self.local, axis=0)
        result[~self.filled] = 0
        return result

    def sparse(self, blocks: Array) -> sparray:
        """The block-diagonal matrix, with zeros in the border."""
        from scipy.sparse import csr_array

        kept, columns, pointers = self._pattern
        return csr_array((blocks.take(kept), columns, pointers), shape=(self.size, self.size))

    @cached_property
    def _pattern(self) -> tuple[Array, Array, Array]:
        """Row by row, where the blocks' entries are, their columns, and the start of each row."""
        (group, slot), width = self.places, self.local.shape[1]
        filled = self.filled[group] & (group >= 0)[:, None]
        entries = ((group * width + slot) * width)[:, None] + np.arange(width)
        return entries[filled], self.local[group][filled], np.append(0, filled.sum(axis=1).cumsum())

    def joined(self, local: Array, border: Array) -> Array:
        result = np.empty((self.size + 1, *border.shape[1:]), dtype=border.dtype)  # the last takes padding
        result[self._run or self.local.ravel()], result[self.border] = flattened(local), border
        return result[:-1]


def as_array(matrix: Columns) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def batch_product(left: Array, right: Array) -> Array:
    """``left[g] @ right[g]`` for every group. Random intercepts have blocks too small for BLAS."""
    return left * right if left.shape[2] == 1 else left @ right


@dataclass(frozen=True, eq=False)
class _Structured(ABC):
    layout: Layout
    blocks: Array  # groups x width x width

    __array_ufunc__ = None  # so that ``array @ self`` comes here

    def __len__(self) -> int:
        return self.layout.size

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return self[:, :]

    def __matmul__(self, right: Array) -> Array:
        return self._times(right) if right.ndim == 2 else self._times(right[:, None])[:, 0]

    def __rmatmul__(self, left: Array) -> Array:
        return (self @ left.T).T

    def __getitem__(self, key: tuple[slice | Array, ...]) -> Array:
        """A submatrix, by slices or ``np.ix_``."""
        rows, columns = (
            np.arange(*each.indices(len(self))) if isinstance(each, slice) else each.ravel() for each in key
        )
        return self._outside_blocks(rows, columns) + self._in_blocks(rows[:, None], columns)

    @abstractmethod
    def _times(self, right: Array) -> Array: ...

    @abstractmethod
    def _outside_blocks(self, rows: Array, columns: Array) -> Array: ...

    def _in_blocks(self, rows: Array, columns: Array) -> Array:
        group, slot = self.layout.places
        if min(group[rows].max(initial=-1), group[columns].max(initial=-1)) < 0:
            return np.zeros(np.broadcast_shapes(rows.shape, columns.shape))
        same = (group[rows] == group[columns]) & (group[rows] >= 0)
        rows, columns = (np.broadcast_to(each, same.shape)[same] for each in (rows, columns))
        entries = np.zeros(same.shape)
        entries[same] = self.blocks[group[rows], slot[rows], slot[columns]]
        return entries


@dataclass(frozen=True, eq=False)
class Bordered(_Structured):
    """[[diag(blocks), edge], [edge', corner]], with rows and columns placed by ``layout``."""

    edge: Array  # groups x width x border
    corner: Array

    def diagonal(self) -> Array:
        return self.layout.joined(self.blocks.diagonal(axis1=1, axis2=2), self.corner.diagonal())

    def plus_diagonal(self, values: Array) -> Bordered:
        blocks, slots = self.blocks.copy(), np.arange(self.blocks.shape[1])
        blocks[:, slots, slots] += self.layout.grouped(values)
        return replace(self, blocks=blocks, corner=self.corner + np.diag(values[self.layout.border]))

    def _times(self, right: Array) -> Array:
        local, border = self.layout.grouped(right), right[self.layout.border]
        edge = flattened(self.edge)
        return self.layout.joined(
            batch_product(self.blocks, local) + (edge @ border).reshape(local.shape),
            edge.T @ flattened(local) + self.corner @ border,
        )

    def _outside_blocks(self, rows: Array, columns: Array) -> Array:
        group, slot = self.layout.places
        entries = np.zeros((len(rows), len(columns)))
        if min(group[rows].min(initial=0), group[columns].min(initial=0)) == 0:
            return entries
        for part, first, second in ((entries, rows, columns), (entries.T, columns, rows)):
            local, border = group[first] >= 0, group[second] < 0
            at = first[local, None]
            part[np.ix_(local, border)] = self.edge[group[at], slot[at], slot[second[border]]]
        top, side = group[rows] < 0, group[columns] < 0
        entries[np.ix_(top, side)] = self.corner[np.ix_(slot[rows[top]], slot[columns[side]])]
        return entries


@dataclass(frozen=True, eq=False)
class BlocksPlusLowRank(_Structured):
    """diag(blocks) + left right', which is symmetric. It may have further rows, after the layout's."""

    left: Array
    right: Array
    mirrored: bool = False  # ``right`` is ``left`` with the halves of its columns exchanged

    def __len__(self) -> int:
        return len(self.left)

    def diagonal(self) -> Array:
        return self._on_diagonal(self.blocks) + np.einsum("ij,ij->i", self.left, self.right)

    def part(self, span: slice) -> BlocksPlusLowRank:
        """The submatrix of some consecutive coefficients."""
        local, border = self.layout.local, self.layout.border
        inside = (local >= span.start) & (local < span.stop)
        layout = Layout(
            np.where(inside, local - span.start, -1),
            border[(border >= span.start) & (border < span.stop)] - span.start,
        )
        return BlocksPlusLowRank(layout, self.blocks, self.left[span], self.right[span])

    def on_blocks(self, layout: Layout) -> Array:
        """The entries within each group of ``layout``; those of its padding mean nothing."""
        own = self.blocks
        if layout is not self.layout:
            own = self._in_blocks(layout.local[:, :, None], layout.local[:, None, :])
        return own + self._low_rank_on(layout)

    def sandwich(self, weights: Array) -> BlocksPlusLowRank:
        """V diag(w) V."""
        blocks, half = self._sandwich(weights)
        return BlocksPlusLowRank(
            self.layout, blocks, np.hstack([half, self.left]), np.hstack([self.left, half]), mirrored=True
        )

    def sandwich_diagonal(self, weights: Array) -> Array:
        blocks, half = self._sandwich(weights)
        return self._on_diagonal(blocks) + 2 * np.einsum("ij,ij->i", half, self.left)

    def pair_traces(
        self, other: BlocksPlusLowRank, weights: Columns, supports: Sequence[tuple[Array | slice, Array]]
    ) -> Array:
        """tr(A D_i B D_j) for every two columns of ``weights`` as diagonals.

        ``supports`` has the rows outside which each column is zero, and its entries there.
        The low-rank parts L R' and M N' give the inner product of L'D_i M with R'D_j N.
        """
        mine = self._low_rank_on(self.layout)
        theirs = mine if other is self else other._low_rank_on(self.layout)
        within = self.blocks * (other.blocks + theirs) + mine * other.blocks
        traces = as_array(weights.T @ self._blocks_times(within, weights))

        same = other is self and self.left is self.right

        def moments(first: Array, second: Array) -> Array:
            result = np.empty((len(supports), first.shape[1] * second.shape[1]))
            for j, (rows, own) in enumerate(supports):
                if same and first.shape == second.shape:
                    result[j] = _weighted_square(first[rows], own).ravel()
                else:
                    result[j] = ((first[rows] * own[:, None]).T @ second[rows]).ravel()
            return result

        for at in row_chunks(self.left.shape[1], len(supports) * other.left.shape[1] // 64, least=1):
            left = moments(self.left[:, at], other.left)
            if other.mirrored and self.left is self.right:
                halves = left.reshape(len(left), self.left[:, at].shape[1], 2, other.left.shape[1] // 2)
                right = halves[:, :, ::-1].reshape(left.shape)
            else:
                right = left if same else moments(self.right[:, at], other.right)
            traces += left @ right.T
        return traces

    def _sandwich(self, weights: Array) -> tuple[Array, Array]:
        """For V = B + UU', VwV = BwB + FU' + UF' with F = BwU + U(U'wU)/2. These are BwB and F."""
        weighted = self.blocks * self.layout.grouped(weights)[:, None, :]
        half = self.left @ (_weighted_square(self.left, weights) / 2)
        half += self._blocks_times(weighted, self.left)
        return batch_product(weighted, self.blocks), half

    def _on_diagonal(self, blocks: Array) -> Array:
        own = np.zeros(len(self) + 1)
        own[self.layout.local] = blocks.diagonal(axis1=1, axis2=2)
        return own[:-1]

    def _low_rank_on(self, layout: Layout) -> Array:
        left = layout.grouped(self.left)
        right = left if self.right is self.left else layout.grouped(self.right)
        if left.shape[1] == 1:
            return np.einsum("gaj,gbj->gab", left, right)
        return left @ right.transpose(0, 2, 1)

    def _blocks_times(self, blocks: Array, right: Columns) -> Columns:
        if not isinstance(right, np.ndarray):
            return self.layout.sparse(blocks) @ right
        result = np.zeros((len(self) + 1, right.shape[1]))
        result[self.layout.local] = batch_product(blocks, self.layout.grouped(right))
        return result[:-1]

    def _times(self, right: Array) -> Array:
        product, own = self.left.dot(self.right.T @ right), self._blocks_times(self.blocks, right)
        if isinstance(own, np.ndarray):
            return product + own
        own = own.tocoo()
        product[own.row, own.col] += own.data
        return product

    def _outside_blocks(self, rows: Array, columns: Array) -> Array:
        return self.left[rows] @ self.right[columns].T


Gram: TypeAlias = Array | Bordered
Inverse: TypeAlias = Array | BlocksPlusLowRank


def flattened(grouped: Array) -> Array:
    return grouped.reshape(grouped.shape[0] * grouped.shape[1], *grouped.shape[2:])


def _weighted_square(rows: Array, weights: Array) -> Array:
    total = np.zeros((rows.shape[1], rows.shape[1]))
    for at in row_chunks(len(rows), rows.shape[1], least=2048):
        rooted = rows[at] * np.sqrt(weights[at, None])
        total += rooted.T @ rooted
    return total


def plus_diagonal(gram: Gram, values: Array) -> Gram:
    if isinstance(gram, Bordered):
        return gram.plus_diagonal(values)
    total = gram.copy()
    total.flat[:: len(total) + 1] += values
    return total


def submatrix(matrix: Inverse, span: slice) -> Inverse:
    """``matrix[span, span]``, which keeps its structure if it is large."""
    if isinstance(matrix, BlocksPlusLowRank) and span.stop - span.start > sum(matrix.blocks.shape[1:]):
        return matrix.part(span)
    return matrix[span, span]
