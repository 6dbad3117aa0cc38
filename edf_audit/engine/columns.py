"""Columns of a model matrix, kept in factored form so that cross-products can be cheap.

A block of columns is ``rows @ transform``. Splines, indicators and covariates with few distinct values
have banded ``rows``, whose cross-products cost O(n) whatever the number of columns.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from edf_audit.model.frame import Array

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array


@dataclass(frozen=True, eq=False)
class Band:
    """A matrix of ``size`` columns in which row i is zero but for ``values[i]``, from column ``start[i]``."""

    start: Array
    values: Array
    size: int

    def __len__(self) -> int:
        return len(self.start)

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


@dataclass(frozen=True, eq=False)
class Block:
    """The columns ``rows @ transform``. Blocks that share a ``rows`` object share its cross-products."""

    rows: Band | Array
    transform: Array | None = None  # None is the identity

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> int:
        if self.transform is not None:
            return int(self.transform.shape[1])
        return self.rows.size if isinstance(self.rows, Band) else int(self.rows.shape[1])

    def dense(self) -> Array:
        if self.transform is None:
            return self.rows.sparse.toarray() if isinstance(self.rows, Band) else self.rows
        return self._operator @ self.transform

    @cached_property
    def multiplied_out(self) -> Block:
        """Kept, because the rungs of a ladder have most of their blocks in common."""
        return Block(self.dense())

    def times(self, coefficients: Array) -> Array:
        return self._operator @ (coefficients if self.transform is None else self.transform @ coefficients)

    def transposed_times(self, vector: Array) -> Array:
        raw = (self.rows.transposed if isinstance(self.rows, Band) else self.rows.T) @ vector
        return raw if self.transform is None else self.transform.T @ raw

    def scaled(self, factor: Array) -> Block:
        """Each row multiplied by its ``factor``, as a ``by`` variable does."""
        if isinstance(self.rows, Band):
            band = Band(self.rows.start, self.rows.values * factor[:, None], self.rows.size)
            return Block(band, self.transform)
        return Block(self.rows * factor[:, None], self.transform)

    @property
    def _operator(self) -> Array | csr_array:
        return self.rows.sparse if isinstance(self.rows, Band) else self.rows


@dataclass(frozen=True, eq=False)
class Term:
    """A block with its penalties, in coordinates that make every penalty diagonal.

    Penalty j adds ``λ_j * sum(penalties[:, j] * β**2)`` to the deviance, with λ in the units of the library
    that the model came from. An unpenalised coefficient has exact zeros in its row.

    ``native`` maps β to that library's coefficients after its identifiability constraint. The penalised
    columns of ``native`` span the orthogonal complement of the penalties' null space, and the others are an
    orthonormal basis of it, because ML, ``select`` and the corrected AIC are defined in those coordinates.
    """

    block: Block
    penalties: Array  # columns x penalties
    native: Array | None = None  # None is the identity

    @property
    def null_dim(self) -> int:
        return int((~self.penalties.any(axis=1)).sum())
