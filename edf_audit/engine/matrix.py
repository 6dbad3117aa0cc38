"""The model matrix and its weighted cross-products.

Each block is either multiplied out, for BLAS, or stays compact, whichever is estimated to be cheaper.
Every operation gives the same result both ways.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby

import numpy as np

from edf_audit.engine.bordered import Gram, Inverse
from edf_audit.engine.columns import Band, Block, Product, Subset, spans_of
from edf_audit.engine.products import Weights, diagonal_of
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array

MAX_COEFFICIENTS = 10_000  # outside blocks; each dense matrix of that order takes 800 MB
_MAX_BORDERED = 50_000_000  # entries of the blocks and their border; a fit holds about eight such matrices
_CACHED = 1 << 18  # above this many entries, reading a dense block costs more than multiplying it
_MANY_BLOCKS, _MERGED = 6, 1 << 25  # so many blocks are merged, up to about so many entries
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

    def release(self) -> None:
        """Free the merged copy of many blocks, as a ladder keeps all its fits. It is made again if needed."""
        if len(vars(self).get("_blocks", ())) > _MANY_BLOCKS:
            vars(self).pop("parts", None)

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
