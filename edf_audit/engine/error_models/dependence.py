"""Correlated errors, as the precision matrix of the rows. They stand in for diagonal ``Weights``."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from edf_audit.engine.columns import Block, row_chunks
from edf_audit.engine.error_models.innovations import Innovations
from edf_audit.engine.matrix import Weights
from edf_audit.model.frame import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ENTRIES = 4_000_000  # of a block that are multiplied out at once
_KEPT = 6  # products with whole blocks that are remembered
_NARROW = 4  # entries in a row of L up to which a band stays cheaper sparse
_ROOTED = 6_000_000  # entries of the largest product with H; twice as many are remembered


class Errors(Weights):
    """Independent errors of covariance V = W⁻¹, over the scale. Subclasses add dependence."""

    log_determinant = 0.0  # log |V| + log |W|
    log_volume = 0.0  # the part of log |V| that random effects add
    growth: Array | float = 1.0  # the factor by which they raise each row's variance

    @property
    def diagonal(self) -> bool:
        return type(self) is Errors

    @property
    def whole_log_determinant(self) -> float:
        """log |V|, over the rows that have a weight."""
        return float(self.log_determinant - np.log(self.values[self.values > 0]).sum())

    def times(self, columns: Array) -> Array:
        """V⁻¹ times a vector or a matrix."""
        return (self.values * columns.T).T

    def times_each(self, columns: Array) -> Array:
        return self.times(columns)

    def predicted(self, residuals: Array) -> Array:
        """The part of the residuals that is put down to random effects."""
        return np.zeros_like(residuals)

    def prediction_variances(self) -> Array:
        """Of that part in each row, over the scale, if the mean were known."""
        return np.zeros(len(self.values))

    def normalised(self, residuals: Array) -> Array:
        """nlme's normalised residuals times √φ, which are independent if the model is right."""
        return np.sqrt(self.values) * residuals


class Dependence(Errors, ABC):
    """The precision W^½ Q W^½, where Q is the inverse covariance of the errors times W^½."""

    def __init__(self, values: Array) -> None:
        super().__init__(values)
        self._scaling = np.sqrt(values)[:, None]
        self._recent: OrderedDict[Block, Array] = OrderedDict()
        self._roots: OrderedDict[Block, Array] = OrderedDict()
        self._independent = Weights(values)

    @abstractmethod
    def _precision(self, columns: Array) -> Array:
        """Q times a matrix."""

    def times(self, columns: Array) -> Array:
        product = self._scaling * self._precision(self._scaling * columns.reshape(len(columns), -1))
        return product.reshape(columns.shape)

    @property
    def _root_rows(self) -> int:
        """If Q is known as I - H'H, the rows of H; otherwise 0."""
        return 0

    def _root_times(self, block: Block) -> Array:
        """H times some columns."""
        raise NotImplementedError

    @property
    def narrow_root(self) -> csr_array | None:
        """If Q is known as L'L, for an L with only a few entries in a row, that L."""
        return None

    def cross(self, left: Block, right: Block) -> Array:
        if (root := self.narrow_root) is not None and left.sparse_rows is not None:
            scaling = self._scaling[:, 0]
            if right.sparse_rows is not None:
                first, second = (root @ each.scaled(scaling).sparse_rows for each in (left, right))
                product = _transformed(first.T @ second, right)
                return product if left.transform is None else left.transform.T @ product
        if 0 < self._root_rows * max(left.columns, right.columns) <= _ROOTED:
            return self._independent.cross(left, right) - self._rooted(left).T @ self._rooted(right)
        if left.columns < right.columns and right not in self._recent:
            return self.cross(right, left).T
        if not _fits(right):
            raw = _untransformed(right)
            pieces = [left.transposed_times(self.times(piece)) for piece in dense_pieces(raw)]
            return np.hstack(pieces) if raw is right else _transformed(np.hstack(pieces), right)
        if right not in self._recent:
            self._recent[right] = self.times(right.dense())
            if len(self._recent) > _KEPT:
                self._recent.popitem(last=False)
        return left.transposed_times(self._recent[right])

    def _rooted(self, block: Block) -> Array:
        """H W^½ X."""
        known = self._roots
        if block not in known:
            known[block] = self._root_times(block.scaled(self._scaling[:, 0]))
        known.move_to_end(block)
        while len(known) > 2 and sum(each.size for each in known.values()) > 2 * _ROOTED:
            known.popitem(last=False)
        return known[block]


class Correlated(Dependence):
    """W holds the inverse variances, and Q = L'L is the inverse of the correlation matrix."""

    def __init__(self, values: Array, innovations: Innovations) -> None:
        super().__init__(values)
        self._whitening, self.log_determinant = innovations.matrix, innovations.log_determinant
        self._transposed = self._whitening.T

    def _precision(self, columns: Array) -> Array:
        return self._transposed @ (self._whitening @ columns)

    @property
    def narrow_root(self) -> csr_array | None:
        return (
            self._whitening if getattr(self._whitening, "nnz", np.inf) <= _NARROW * len(self.values) else None
        )

    def cross(self, left: Block, right: Block) -> Array:
        """A block's product with itself needs L alone, and only one triangle."""
        root = self.narrow_root
        if left is not right or left in self._recent or (root is not None and left.sparse_rows is not None):
            return super().cross(left, right)
        if _fits(left):
            whitened = self._whitening @ (self._scaling * left.dense())
            return whitened.T @ whitened
        return super().cross(left, right) if root is None else self._square_in_chunks(root, left)

    def _square_in_chunks(self, root: csr_array, block: Block) -> Array:
        raw, root = _untransformed(block), root.multiply(self._scaling.T).tocsr()
        square = np.zeros((raw.columns, raw.columns))
        for at in row_chunks(len(raw), raw.columns, _ENTRIES // 4 // raw.columns):
            part = root[at]
            reached = np.unique(part.indices)
            whitened = part[:, reached] @ raw.take(reached).dense()
            square += whitened.T @ whitened
        return square if raw is block else _transformed(_transformed(square, block).T, block)

    def normalised(self, residuals: Array) -> Array:
        return self._whitening @ super().normalised(residuals)


def sparse_cross(matrix: csr_array, block: Block) -> Array:
    """``matrix' block``, for which a band is not multiplied out, and other columns some rows at a time."""
    if (rows := block.sparse_rows) is not None:
        return _transformed(matrix.T @ rows, block)
    if _fits(block):
        return matrix.T @ block.dense()
    chunks = row_chunks(len(block), block.columns, _ENTRIES // block.columns)
    return _transformed(sum(matrix[at].T @ Block(block.rows).take(at).dense() for at in chunks), block)


def _transformed(table: csr_array | Array, block: Block) -> Array:
    if block.transform is not None:
        return table @ block.transform
    return table if isinstance(table, np.ndarray) else table.toarray()


def _untransformed(block: Block) -> Block:
    """Dense rows without their transform, if that saves more than their further columns cost."""
    raw = Block(block.rows)
    return raw if isinstance(block.rows, np.ndarray) and raw.columns < 1.5 * block.columns else block


def dense_pieces(block: Block) -> Iterator[Array]:
    """The block's columns, as many at a time as memory allows."""
    if _fits(block):
        yield block.dense()
        return
    step = max(_ENTRIES // len(block), 1)
    for at in range(0, block.columns, step):
        if isinstance(block.rows, np.ndarray) and block.transform is None:
            yield block.rows[:, at : at + step]
        else:
            yield block.times(np.eye(block.columns, min(step, block.columns - at), -at))


def _fits(block: Block) -> bool:
    return len(block) * block.columns <= _ENTRIES
