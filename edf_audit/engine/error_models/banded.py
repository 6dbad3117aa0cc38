"""The Cholesky factor of a matrix that is banded but for its last few rows and columns."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.linalg import lapack

from edf_audit.engine.linalg import Cholesky
from edf_audit.model.errors import FitError
from edf_audit.model.frame import Array

_BLOCK = 32


class BandedRoot:
    """M = L L'. ``band`` has a row for each column of M, from the diagonal down, and is overwritten.

    ``border`` is the last columns of M, whole.
    """

    def __init__(self, band: Array, border: Array) -> None:
        self._count, self._width = band.shape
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
        root, count, width = self._root, self._count, self._width
        if width == 1:
            return np.asarray(columns / root.T)
        if columns.shape[1] < 2 * _BLOCK:
            return np.asarray(lapack.dtbtrs(root, columns, uplo="L", trans="T" if transposed else "N")[0])
        step, solved = max(width, _BLOCK), columns.copy()
        padded = np.zeros((count + step, 2 * step + 1))
        padded[:count, :width] = root.T
        # Within two steps of its diagonal, this view is the factor's transpose.
        upper = as_strided(padded, (count, count), (2 * step * padded.itemsize, padded.itemsize))
        for at in range(0, count, step)[:: -1 if transposed else 1]:
            own, before = slice(at, at + step), slice(max(at - width + 1, 0), at)
            inverse = lapack.dtrtri(upper[own, own])[0]
            if transposed:
                solved[own] = inverse @ solved[own]
                solved[before] -= upper[before, own] @ solved[own]
            else:
                reached = slice(at, at + width - 1)
                solved[reached] -= upper[before, reached].T @ solved[before]
                solved[own] = inverse.T @ solved[own]
        return solved
