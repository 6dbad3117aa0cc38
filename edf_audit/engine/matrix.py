"""The model matrix and its weighted cross-products.

Each block is either multiplied out, for BLAS, or stays compact, whichever is estimated to be cheaper.
Every operation gives the same result both ways.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby

import numpy as np

from edf_audit.engine.bordered import Gram, Inverse
from edf_audit.engine.columns import Band, Block, Product, Subset, spans_of
from edf_audit.engine.cores import passes
from edf_audit.engine.products import Weights, diagonal_of
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array

MAX_COEFFICIENTS = 10_000  # outside blocks; each dense matrix of that order takes 800 MB
_MAX_BORDERED = 50_000_000  # entries of the blocks and their border; a fit holds about eight such matrices
_CACHED = 1 << 18  # above this many entries, reading a dense block costs more than multiplying it
_MANY_BLOCKS, _MERGED = 6, 1 << 25  # so many blocks are merged, up to about so many entries
_HELD = 1 << 20  # entries of the largest tensor product that is kept multiplied out

Part = tuple[Block, slice]  # with its columns in the model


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
    def parts(self) -> list[Part]:
        """Blocks in the form that is cheapest to work with, and their columns."""
        spans = spans_of([block.columns for block in self._blocks])
        given = [(block, span) for block, span in zip(self._blocks, spans, strict=True) if block.columns]
        if self._as_given:
            return given
        others, parts = len(given) - 1, []
        many = others > _MANY_BLOCKS and self.rows * self.columns < _MERGED

        def merges(part: Part) -> bool:
            return (many or self.rows * part[0].columns < _CACHED // 2) and not _stays_compact(
                part[0], others
            )

        for merging, run in groupby(given, merges):
            blocks, spans = map(list, zip(*run, strict=True))
            if merging and len(blocks) > 1:
                kept = not many or self.rows * self.columns < _MERGED // 8
                merged = np.hstack([(block.multiplied_out if kept else block).dense() for block in blocks])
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
        for piece in passes(lambda part: part[0].times(coefficients[part[1]]), self.parts, self.rows):
            total += piece
        return total

    def transposed_times(self, vector: Array) -> Array:
        pieces = passes(lambda part: part[0].transposed_times(vector), self.parts, self.rows)
        return np.concatenate([np.empty((0, *vector.shape[1:])), *pieces])

    def gram(self, weights: Weights) -> Gram:
        """``X' W X``."""
        check_size(self.columns)
        if len(self.parts) == 1:
            return weights.cross(self.parts[0][0], self.parts[0][0])
        product = np.empty((self.columns, self.columns))
        for rows, columns, piece in self._crosses(self._triangle, weights):
            product[rows, columns] = piece
            product[columns, rows] = piece.T
        return product

    def cross(self, other: ModelMatrix, weights: Weights) -> Array:
        """``X' W Z``."""
        product = np.empty((self.columns, other.columns))
        pairs = [(left, right) for left in self.parts for right in other.parts]
        for rows, columns, piece in self._crosses(pairs, weights):
            product[rows, columns] = piece
        return product

    def quadratic(self, middle: Inverse) -> Array:
        """The diagonal of ``X M X'`` for a symmetric M."""

        def of(pair: tuple[Part, Part]) -> Array:
            (left, rows), (right, columns) = pair
            return diagonal_of(left, middle[rows, columns] * (1 if rows == columns else 2), right)

        total = np.zeros(self.rows)
        for piece in passes(of, self._triangle, self.rows):
            total += piece
        return total

    @property
    def _triangle(self) -> list[tuple[Part, Part]]:
        return [(left, right) for at, right in enumerate(self.parts) for left in self.parts[: at + 1]]

    def _crosses(
        self, pairs: list[tuple[Part, Part]], weights: Weights
    ) -> Iterator[tuple[slice, slice, Array]]:
        def of(pair: tuple[Part, Part]) -> tuple[slice, slice, Array]:
            (left, rows), (right, columns) = pair
            return rows, columns, weights.cross(left, right)

        # Weights that tie rows together keep products that each pass builds on.
        return passes(of, pairs, self.rows) if weights.diagonal else map(of, pairs)
