"""The Cholesky factor of a matrix that is banded but for its last few rows and columns."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.linalg import lapack

from edf_audit.engine.linalg import Cholesky, lower_inverses
from edf_audit.model.errors import FitError
from edf_audit.model.frame import Array

_STEP = 16  # rows in a block
_MANY, _MANY_ENTRIES = 20, 16_000  # of columns, from which blocks pay


class BandedRoot:
    """M = L L'. ``band`` has a row for each column of M, from the diagonal down, and is overwritten.

    ``border`` is the last columns of M, whole.
    """

    def __init__(self, band: Array, border: Array) -> None:
        self._count = len(band)
        self._root, failed = lapack.dpbtrf(band.T, lower=1, overwrite_ab=1)
        if failed:
            raise FitError("the errors' covariance is singular")
        self.log_determinant = 2 * float(np.log(self._root[0]).sum())
        self._corner = None
        if border.size:
            self._side = self._in_band(border[: self._count], False)
            self._corner = Cholesky(border[self._count :] - self._side.T @ self._side)
            self.log_determinant += self._corner.log_determinant

    def half_solve(self, columns: Array, transposed: bool = False) -> Array:
        """L⁻¹ times columns, or L'⁻¹."""
        if self._corner is None:
            return self._in_band(columns, transposed)
        first, last = columns[: self._count], columns[self._count :]
        if transposed:
            last = lapack.dtrtrs(self._corner.root, last)[0]
            return np.vstack([self._in_band(first - self._side @ last, True), last])
        first = self._in_band(first, False)
        return np.vstack([first, self._corner.half_solve(last - self._side.T @ first)])

    def _in_band(self, columns: Array, transposed: bool) -> Array:
        """LAPACK takes the columns singly, so many go by blocks."""
        reach = len(self._root) - 1
        if not reach:
            return np.asarray(columns / self._root.T)
        if columns.shape[1] < _MANY or columns.size < _MANY_ENTRIES:
            return lapack.dtbtrs(self._root, columns, uplo="L", trans="T" if transposed else "N")[0]
        transfers = self._transfers
        solved = np.empty((reach + _STEP * len(transfers), columns.shape[1]))
        rows = slice(reach, reach + len(columns))
        solved[:reach], solved[rows], solved[rows.stop :] = 0, columns, 0
        steps = list(zip(range(0, len(solved), _STEP), transfers, strict=False))
        for at, transfer in reversed(steps) if transposed else steps:
            window = solved[at : at + reach + _STEP]
            if transposed:
                product = transfer.T @ window[reach:]
                window[:reach] += product[:reach]
                window[reach:] = product[reach:]
            else:
                window[reach:] = transfer @ window
        return solved[rows]

    @cached_property
    def _transfers(self) -> Array:
        """For each block, the matrix that solves its rows from them and the solved ones within their reach.

        If its rows of L are [B, D], with D triangular, that is [-D⁻¹B, D⁻¹].
        """
        width, count = self._root.shape
        reach, blocks, length = width - 1, -(-count // _STEP), width + _STEP
        padded = np.zeros((reach + blocks * _STEP, length))  # a row for each column of L
        padded[reach : reach + count, :width], padded[reach + count :, 0] = self._root.T, 1
        strides = np.array([_STEP * length, 1, length - 1]) * padded.itemsize
        rows = as_strided(padded.ravel()[reach:], (blocks, _STEP, reach + _STEP), strides)
        inverses = lower_inverses(rows[:, :, reach:], reach)
        return np.concatenate([inverses @ -rows[:, :, :reach], inverses], axis=2)
