"""Smooths of matrices: row i gets Σ_j L_ij f(x_ij), with L the ``by`` matrix (Wood 2017)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edf_audit.bases.covariates import CompactRows, Covariates, Rows
from edf_audit.engine.columns import Band, Block, row_chunks
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array, Frame, numeric, values
from edf_audit.model.spec import SmoothSpec

_ROUNDING = 1000 * np.finfo(float).eps


def is_summed(smooth: SmoothSpec, frame: Frame) -> bool:
    """Whether the smooth's variables are matrices. Then all of them must be, and of one shape."""
    names = (*smooth.variables, *([smooth.by] if smooth.by in frame and smooth.by else []))
    shapes = {values(frame[name]).shape for name in names}
    if all(len(shape) == 1 for shape in shapes):
        return False
    if len(shapes) > 1:
        raise DataError(f"{smooth.label}: {', '.join(names)} must be matrices with equally many columns")
    return True


def has_constant_sum(smooth: SmoothSpec, frame: Frame) -> bool:
    """Whether every row's weights have one sum, so that mgcv centres the smooth. It does not if negative."""
    if smooth.by is None:
        return True
    sums = numeric(frame, smooth.by).sum(axis=1)
    return bool(sums.std() <= _ROUNDING * sums.mean())


@dataclass(frozen=True, eq=False)
class SummedRows(CompactRows):
    """Plain columns count as matrices of one column, and a missing ``by`` as 1: that gives f itself."""

    rows: Rows
    transform: Array | None
    columns: int
    variables: tuple[str, ...]
    by: str | None

    def __call__(self, frame: Frame) -> Array:
        matrices = {name: numeric(frame, name).reshape(len(frame[name]), -1) for name in self.variables}
        shape = matrices[self.variables[0]].shape
        weights = numeric(frame, self.by).reshape(shape) if self.by and self.by in frame else np.ones(shape)
        entries = Covariates({name: matrix.ravel() for name, matrix in matrices.items()})
        block = entries.block(self.rows, self.variables).scaled(weights.ravel())
        sums = [self._sums(block, rows, shape) for rows in row_chunks(shape[0], shape[1] * self.columns)]
        return np.vstack(sums)

    def on(self, data: Covariates) -> Block:
        return Block(self(data.frame))

    def _sums(self, block: Block, rows: slice, shape: tuple[int, ...]) -> Array:
        """A band is summed while it is still sparse."""
        first, last, _ = rows.indices(shape[0])
        part = block.take(slice(first * shape[1], last * shape[1]))
        if isinstance(band := part.rows, Band):
            cells = (np.arange(len(band)) // shape[1] * band.size + band.start)[:, None] + np.arange(
                band.width
            )
            raw = np.bincount(cells.ravel(), band.values.ravel(), (last - first) * band.size)
            sums = Block(raw.reshape(-1, band.size), part.transform).dense()
        else:
            sums = part.dense().reshape(last - first, shape[1], -1).sum(axis=1)
        return Block(sums, self.transform).dense()
