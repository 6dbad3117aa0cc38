"""Cholesky factors, straight from LAPACK: SciPy's checked wrappers cost more than small solves do."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.linalg import blas, eigh_tridiagonal, lapack

from edf_audit.model.errors import FitError
from edf_audit.model.frame import Array

_SINGULAR = "the penalised cross-product matrix is singular"
_COLLINEAR = 1e-11  # share of a column's sum of squares that it must keep after those before it
_LARGE = 200  # the order from which a product gains by skipping a triangle of zeros
_SMALL = 24  # the order up to which a call for each matrix costs more than its arithmetic
_PANEL = 96  # columns that are handled at a time, within the cache


class Cholesky:
    """``G + diag(penalty) = R'R``."""

    def __init__(self, gram: Array, penalty: Array | float = 0.0) -> None:
        matrix = gram.copy()
        matrix.flat[:: len(matrix) + 1] += penalty
        self.root: Array
        self.root, failed = lapack.dpotrf(matrix.T, overwrite_a=1) if len(matrix) else (matrix, 0)
        self.log_determinant = np.nan if failed else 2 * float(np.log(self.root.diagonal()).sum())
        if not np.isfinite(self.log_determinant):
            raise FitError(_SINGULAR)

    def solve(self, right: Array) -> Array:
        if right.ndim == 1 and len(right) >= _LARGE:  # LAPACK would first copy the factor into panels
            return blas.dtrsv(self.root, blas.dtrsv(self.root, right, trans=1))
        return lapack.dpotrs(self.root, right)[0] if len(right) else right

    def half_solve(self, right: Array) -> Array:
        """``R'⁻¹ right``."""
        return lapack.dtrtrs(self.root, right, trans=1)[0] if len(right) else right

    @property
    def inverse_root(self) -> Array:
        return lapack.dtrtri(self.root)[0] if len(self.root) else self.root

    @cached_property
    def inverse(self) -> Array:
        root = self.inverse_root
        if len(root) < _LARGE:
            return root @ root.T
        inverse = lapack.dlauum(root, overwrite_c=1)[0].T
        for start in range(0, len(root), _PANEL):
            own, below = slice(start, start + _PANEL), slice(start + _PANEL, None)
            inverse[own, own] += np.tril(inverse[own, own], -1).T
            inverse[own, below] = inverse[below, own].T
        return inverse


class Eigenvectors:
    """Of a symmetric matrix, as ``eigh`` finds them, but left as reflections times a tridiagonal matrix's."""

    def __init__(self, matrix: Array) -> None:
        reflections, diagonal, beside, self._factors, _ = lapack.dsytrd(
            matrix, lower=1, lwork=64 * len(matrix)
        )
        self._reflections = np.asfortranarray(reflections[1:, :-1])
        self.values, self._vectors = eigh_tridiagonal(diagonal, beside, check_finite=False)

    def columns(self, indices: Array | slice) -> Array:
        return self._reflected(self._vectors[:, indices], "N")

    def times(self, vector: Array) -> Array:
        return self._reflected((self._vectors @ vector)[:, None], "N")[:, 0]

    def transposed_times(self, vector: Array) -> Array:
        return self._reflected(vector[:, None], "T")[:, 0] @ self._vectors

    def _reflected(self, columns: Array, transpose: str) -> Array:
        if len(columns) == 1:
            return columns
        room = 1 if columns.shape[1] == 1 else 64 * (columns.shape[1] + 65)
        rest = lapack.dormqr("L", transpose, self._reflections, self._factors, columns[1:], room)[0]
        return np.concatenate([columns[:1], rest])


def inverse_roots(matrices: Array) -> Array:
    """L⁻¹ for each of a stack of matrices L L', by forward substitution in all at once if they are small."""
    if matrices.shape[1] > _SMALL:
        return np.array([Cholesky(each).inverse_root.T for each in matrices])
    try:
        return lower_inverses(np.linalg.cholesky(matrices), matrices.shape[1])
    except np.linalg.LinAlgError:
        raise FitError(_SINGULAR) from None


def lower_inverses(roots: Array, reach: int) -> Array:
    """Of a stack of lower triangular matrices that are zero beyond ``reach`` of the diagonal."""
    inverses = np.zeros(roots.shape)
    for i in range(roots.shape[1]):
        inverses[:, i, i] = pivot = 1 / roots[:, i, i]
        near = slice(max(i - reach, 0), i)
        inverses[:, i, :i] = (roots[:, i, None, near] @ inverses[:, near, :i])[:, 0] * -pivot[:, None]
    return inverses


def semidefinite_root(gram: Array) -> Array:
    """A square R with R'R = ``gram``, by Cholesky's method with pivoting."""
    root, pivots, rank, _ = lapack.dpstrf(gram)
    root[rank:] = 0
    return np.triu(root)[:, np.argsort(pivots)]


def independent_columns(gram: Array, least: float = _COLLINEAR) -> Array:
    """A mask of the columns that are not combinations of earlier ones, which is how R picks them.

    The last pass starts afresh, so that ``Cholesky`` is sure to succeed on those kept, whatever the rounding.
    """
    floor, keep = least * gram.diagonal(), gram.diagonal() > 0
    if len(gram) > 2 * _PANEL:
        if _first_weak(gram, floor, keep) is None:
            return keep
        rest = gram  # net of the panels so far, so that a column that goes costs only its own panel's factor
        for start in range(0, len(gram), _PANEL):
            own = slice(start, start + _PANEL)
            kept = np.flatnonzero(_prune(rest[:_PANEL, :_PANEL], floor[own], keep[own]))
            shared = Cholesky(rest[np.ix_(kept, kept)]).half_solve(rest[kept, _PANEL:])
            rest = rest[_PANEL:, _PANEL:] - shared.T @ shared
    return _prune(gram, floor, keep)


def _prune(gram: Array, floor: Array, keep: Array) -> Array:
    """Clears the mask ``keep`` for each column whose pivot is below its floor."""
    while (weak := _first_weak(gram, floor, keep)) is not None:
        keep[weak] = False
    return keep


def _first_weak(gram: Array, floor: Array, keep: Array) -> int | None:
    if not len(kept := np.flatnonzero(keep)):
        return None
    root, failed = lapack.dpotrf(gram.take(kept, 0).take(kept, 1).T, overwrite_a=1)
    done = failed - 1 if failed else len(kept)
    weak = np.flatnonzero(root.diagonal()[:done] ** 2 < floor[kept[:done]])
    return int(kept[weak[0] if len(weak) else done]) if failed or len(weak) else None
