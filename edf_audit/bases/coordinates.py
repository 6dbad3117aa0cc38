"""The coefficients of a smooth as its identifiability constraints are applied."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edf_audit.bases.covariates import ProductRows, Rows, chain
from edf_audit.bases.penalties import Diagonal, complement, constrain
from edf_audit.model.frame import Array

_ROUNDING = 1e-14  # of an inner product, over the lengths of its vectors


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A smooth's coefficients: diagonal ones for the engine, and its library's after the constraints."""

    rows: Rows
    expanded: Array | None  # from the unconstrained coefficients to those of ``rows``
    diagonal: Diagonal  # directions among the unconstrained coefficients
    kept: Array | None = None  # orthonormal: from the constrained coefficients to the unconstrained

    @cached_property
    def transform(self) -> Array | None:
        first, second = self.expanded, self.diagonal.vectors
        if first is None or second is None or not isinstance(self.rows, ProductRows):
            return chain(first, second)
        product, sizes = (
            first @ second,
            np.outer(np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=0)),
        )
        return np.where(np.abs(product) > _ROUNDING * sizes, product, 0.0)

    @cached_property
    def native(self) -> Array | None:
        return chain(None if self.kept is None else self.kept.T, self.diagonal.vectors)

    def zero_at(self, row: Array, whole: bool = True) -> Coordinates:
        """Zero where ``rows`` have these values: at a point or, with their means, summed over the data.

        Unless ``whole``, that is asked only of the unpenalised coefficients.
        """
        constraint = (row if self.expanded is None else row @ self.expanded)[None]
        constraint = constraint if whole else constraint * self.diagonal.free
        return replace(self, diagonal=constrain(self.diagonal, constraint), kept=complement(constraint))

    def without(self, columns: tuple[int, ...]) -> Coordinates:
        """With some of the library's coefficients held at zero."""
        kept = np.eye(len(self.diagonal.penalties)) if self.kept is None else self.kept
        diagonal = constrain(self.diagonal, kept[:, columns].T)
        return replace(self, diagonal=diagonal, kept=np.delete(kept, columns, axis=1))
