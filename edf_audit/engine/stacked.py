"""Several linear predictors as one vector, end to end, so that the engine treats them as it does one.

The model matrix is then block diagonal, and the weights join only the entries that belong to one row of
the data. Neither is ever formed.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edf_audit.engine.bordered import Inverse
from edf_audit.engine.columns import Block, spans_of
from edf_audit.engine.matrix import ModelMatrix, Weights, check_size
from edf_audit.model.frame import Array

Pair = tuple[int, ...]  # two predictors, the lower first


@dataclass(frozen=True, eq=False, kw_only=True)
class StackedBlock(Block):
    """Columns of which each acts on one of ``count`` predictors. ``rows`` and ``transform`` are not used."""

    pieces: tuple[tuple[int, Block], ...]  # a predictor and its columns, from left to right
    count: int

    @staticmethod
    def of(block: Block, predictors: Sequence[int], count: int) -> StackedBlock:
        """``predictors`` has one entry for the whole block, or one for each column, in ascending order."""
        if len(set(predictors)) == 1:
            pieces = [(predictors[0], block)]
        else:
            pieces = [(a, Block(block.dense()[:, np.equal(predictors, a)])) for a in sorted(set(predictors))]
        return StackedBlock(np.empty((len(block) * count, 0)), pieces=tuple(pieces), count=count)

    def alike(self, block: Block) -> StackedBlock:
        """The same columns on other rows."""
        return self.of(block, [a for a, own in self.pieces for _ in range(own.columns)], self.count)

    @property
    def columns(self) -> int:
        return sum(block.columns for _, block in self.pieces)

    def dense(self) -> Array:
        return self.take(slice(None)).dense()

    def times(self, coefficients: Array) -> Array:
        return self._matrix.times(coefficients)

    def transposed_times(self, vector: Array) -> Array:
        return self._matrix.transposed_times(vector)

    def take(self, rows: slice | Array) -> Block:
        """As plain columns."""
        predictors, own = np.divmod(np.arange(len(self))[rows], len(self) // self.count)
        return Block(
            np.hstack([block.take(own).dense() * (predictors == a)[:, None] for a, block in self.pieces])
        )

    @cached_property
    def _matrix(self) -> StackedMatrix:
        return StackedMatrix([self])


class CoupledWeights(Weights):
    """Each row of the data has a symmetric matrix, whose entries are given by pair. Others are zero."""

    def __init__(self, entries: Mapping[Pair, Array], count: int) -> None:
        super().__init__(np.concatenate([entries[a, a] for a in range(count)]))
        self.count = count
        self.pairs = {pair: Weights(values) for pair, values in entries.items()}

    def times(self, vector: Array) -> Array:
        parts = np.split(vector, self.count)
        products = [np.zeros_like(part) for part in parts]
        for (a, b), weights in self.pairs.items():
            products[a] += weights.times(parts[b])
            if a != b:
                products[b] += weights.times(parts[a])
        return np.concatenate(products)

    def solve(self, vector: Array) -> Array:
        """W⁻¹ times a vector, for a W that is not negative. A faint ridge keeps it finite."""
        matrices = np.zeros((len(vector) // self.count, self.count, self.count))
        for (a, b), weights in self.pairs.items():
            matrices[:, a, b] = matrices[:, b, a] = weights.values
            if a == b:
                matrices[:, a, a] += 1e-12 * weights.values + 1e-100
        return np.linalg.solve(matrices, vector.reshape(self.count, -1).T[:, :, None]).T.ravel()


class StackedMatrix(ModelMatrix):
    """One ordinary model matrix for each predictor that has columns."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        stacked = [block for block in blocks if isinstance(block, StackedBlock)]
        assert len(stacked) == len(blocks)
        pieces = [piece for block in stacked for piece in block.pieces]
        owners = np.repeat([a for a, _ in pieces], [block.columns for _, block in pieces])
        self.rows, self.columns, self._count = len(blocks[0]), len(owners), stacked[0].count
        self._sections = spans_of([self.rows // self._count] * self._count)
        self._predictors = {
            a: (ModelMatrix([block for b, block in pieces if a == b]), np.flatnonzero(owners == a))
            for a in np.unique(owners).tolist()
        }

    def dense(self, rows: Array | None = None) -> Array:
        return self.times(np.eye(self.columns))[slice(None) if rows is None else rows]

    def times(self, coefficients: Array) -> Array:
        product = np.zeros((self.rows, *coefficients.shape[1:]))
        for a, (matrix, columns) in self._predictors.items():
            product[self._sections[a]] = matrix.times(coefficients[columns])
        return product

    def transposed_times(self, vector: Array) -> Array:
        product = np.empty((self.columns, *vector.shape[1:]))
        for a, (matrix, columns) in self._predictors.items():
            product[columns] = matrix.transposed_times(vector[self._sections[a]])
        return product

    def gram(self, weights: Weights) -> Array:
        check_size(self.columns)
        return self.cross(self, weights)

    def cross(self, other: ModelMatrix, weights: Weights) -> Array:
        assert isinstance(other, StackedMatrix)
        if not isinstance(weights, CoupledWeights):
            parts = enumerate(np.split(weights.values, self._count))
            weights = CoupledWeights({(a, a): part for a, part in parts}, self._count)
        product = np.zeros((self.columns, other.columns))
        for a, (left, rows) in self._predictors.items():
            for b, (right, columns) in other._predictors.items():
                if other is self and b < a:
                    product[np.ix_(rows, columns)] = product[np.ix_(columns, rows)].T
                elif (own := weights.pairs.get((min(a, b), max(a, b)))) is not None:
                    product[np.ix_(rows, columns)] = (
                        left.gram(own) if left is right else left.cross(right, own)
                    )
        return product

    def quadratic(self, middle: Inverse) -> Array:
        middle = np.asarray(middle)
        total = np.zeros(self.rows)
        for a, (matrix, columns) in self._predictors.items():
            total[self._sections[a]] = matrix.quadratic(middle[np.ix_(columns, columns)])
        return total

    def row_covariances(self, middle: Array) -> dict[Pair, Array]:
        """The entries of X M X' that join two predictors of one row, for a symmetric M."""
        diagonals = np.split(self.quadratic(middle), self._count)
        entries: dict[Pair, Array] = {(a, a): part for a, part in enumerate(diagonals)}
        by_width = sorted(self._predictors.items(), key=lambda item: len(item[1][1]))
        for position, (a, (narrow, columns)) in enumerate(by_width[:-1]):
            dense = narrow.dense()
            for b, (wide, rows) in by_width[position + 1 :]:
                product = wide.times(middle[np.ix_(rows, columns)])
                entries[min(a, b), max(a, b)] = np.einsum("ij,ij->i", product, dense)
        return entries
