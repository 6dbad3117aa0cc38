"""Cubic regression splines, whose coefficients are their values at the knots (Wood 2017, section 5.3).

Continuity of the slope ties the second derivatives γ at the knots to the values β by Bγ = Dβ, and the
integral of the squared second derivative is β'D'B⁻¹Dβ.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from edf_audit.bases.basis import Basis, Margin
from edf_audit.bases.bspline import SplineRows, bspline_band
from edf_audit.bases.covariates import Covariates
from edf_audit.bases.knots import clamped, spread, user_knots
from edf_audit.bases.penalties import complement, independent_rows, shrinkage_root
from edf_audit.engine.columns import Block
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array, numeric
from edf_audit.model.spec import MarginSpec

_ROWS_TO_SHARE = 16  # rows for each knot of the union, above which one pass over the data pays
_SHRINKAGE = (0.01, 0.1)  # of the least positive eigenvalue, for the two straight lines of "cs"


class _Cubic(Margin):
    regridded = False
    cyclic = False

    def __init__(self, spec: MarginSpec, data: Covariates) -> None:
        super().__init__(spec, data)
        self._shared: dict[int, SplineRows] = {}

    @cached_property
    def _pattern(self) -> Array:
        """The values whose quantiles are the knots. Two knots from the user extend the covariate's."""
        given, distinct = user_knots(self.spec), self.data.distinct(self.spec.variables[0])
        if len(given) > 2:
            if (np.diff(given) == 0).any():
                raise DataError(f"the knots of '{self.spec.variables[0]}' must all differ")
            return given
        return np.union1d(distinct, given) if len(given) else distinct

    @property
    def largest(self) -> int | None:
        return None if len(user_knots(self.spec)) > 2 else len(self._pattern)

    def _basis_rows(self, k: int, values: Array, curvatures: Array) -> tuple[SplineRows, Array]:
        """B-splines that hold the given splines on the knots for k, and the splines' coefficients in them."""
        knots, rows = spread(self._pattern, k), self._rows(k)
        coefficients = _coefficients(knots, values, curvatures)
        finer = rows.knots[3:-3]
        if len(finer) > k:
            values = Block(bspline_band(finer, clamped(knots), 3), coefficients).dense()
            lines = bspline_band(finer, clamped(knots)[2:-2], 1)
            coefficients = _coefficients(finer, values, Block(lines, curvatures).dense())
        return rows, coefficients

    def _rows(self, k: int) -> SplineRows:
        """Quantile knots are not nested, but splines on the union of several sets hold them all."""
        if k not in self._shared:
            name = self.spec.variables[0]
            room = len(numeric(self.data.frame, name)) / _ROWS_TO_SHARE
            waiting = sorted(self.reserved - self._shared.keys())
            sizes = [size for size, total in zip(waiting, np.cumsum(waiting), strict=True) if total <= room]
            sizes = sizes if k in sizes else [k]
            knots = np.unique(np.concatenate([spread(self._pattern, size) for size in sizes]))
            self._shared |= dict.fromkeys(sizes, SplineRows(name, clamped(knots), 3, self.cyclic))
        return self._shared[k]


class NaturalCubic(_Cubic):
    """mgcv's "cr", and "cs", which also shrinks the straight lines."""

    def build(self, k: int) -> Basis:
        basis = self._unshrunk(k)
        if self.spec.basis == "cr":
            return basis
        return replace(basis, roots=(self._shrunk(basis, self._fractions),), free_constant=False)

    def _unshrunk(self, k: int) -> Basis:
        mass, differences = _continuity(spread(self._pattern, k))
        root, inner = _root_and_curvatures(mass[1:-1, 1:-1], differences[1:-1])
        return Basis(*self._basis_rows(k, np.eye(k), np.pad(inner, ((1, 1), (0, 0)))), (root,))

    def _shrunk(self, basis: Basis, fractions: tuple[float, float]) -> Array:
        """The fractions are for the line through zero at the first knot, and the line orthogonal to it."""
        (root,) = basis.roots
        knots = spread(self._pattern, root.shape[1])
        lines = np.linalg.qr(np.column_stack([knots - knots[0], np.ones(len(knots))]))[0]
        return shrinkage_root(root, lines, fractions)

    @cached_property
    def _fractions(self) -> tuple[float, float]:
        """Rounding decides which line mgcv shrinks more. A saved penalty, centred or not, shows which."""
        saved = self.spec.saved
        if saved is None or not saved.penalty:
            return _SHRINKAGE
        basis, stored = self._unshrunk(saved.k), np.array(saved.penalty)
        kept = np.eye(saved.k)
        if len(stored) < saved.k:
            kept = complement(self.means(basis)[None])

        def distance(fractions: tuple[float, float]) -> float:
            root = self._shrunk(basis, fractions) @ kept
            return float(np.linalg.norm(root.T @ root / (root**2).sum() - stored / stored.trace()))

        return min(_SHRINKAGE, _SHRINKAGE[::-1], key=distance)


class CyclicCubic(_Cubic):
    """mgcv's "cc". The last knot is the first again, so there are k - 1 coefficients."""

    cyclic = True

    def build(self, k: int) -> Basis:
        mass, differences = _continuity(spread(self._pattern, k))
        repeat = np.eye(k - 1)[np.arange(k) % (k - 1)]
        root, curvatures = _root_and_curvatures(repeat.T @ mass @ repeat, repeat.T @ differences @ repeat)
        rows, transform = self._basis_rows(k, repeat, repeat @ curvatures)
        return Basis(rows, transform, (independent_rows(root, k - 2),))


def _coefficients(knots: Array, values: Array, curvatures: Array) -> Array:
    """Clamped B-spline coefficients of cubic splines, from their values and second derivatives at the knots.

    With gaps l and r on either side of a knot, its coefficient is f + (r - l) f' / 3 - l r f'' / 6. The slope
    is averaged over both sides, weighted by their gaps, so that nothing is divided by a tiny gap.
    """
    gaps = np.diff(knots, prepend=knots[0], append=knots[-1])[:, None]
    left, right = gaps[:-1], gaps[1:]
    lean = (right - left) / (3 * (left + right))
    before, after = lean * left**2 / 6, -lean * right**2 / 6
    f, g = (np.vstack([each[:1], each, each[-1:]]) for each in (values, curvatures))
    inner = values + lean * (f[2:] - f[:-2]) + before * g[:-2] + after * g[2:]
    inner += (2 * (before + after) - left * right / 6) * curvatures
    return np.vstack([values[:1], inner, values[-1:]])


def _continuity(knots: Array) -> tuple[Array, Array]:
    """B and D, with a row for every knot."""
    gaps = np.diff(knots)

    def tridiagonal(own: Array, shared: Array) -> Array:
        return np.diag(np.append(own, 0) + np.append(0, own)) + np.diag(shared, 1) + np.diag(shared, -1)

    return tridiagonal(gaps / 3, gaps / 6), tridiagonal(-1 / gaps, 1 / gaps)


def _root_and_curvatures(mass: Array, differences: Array) -> tuple[Array, Array]:
    inverse_factor = np.linalg.inv(np.linalg.cholesky(mass).T)
    root = inverse_factor.T @ differences
    return root, inverse_factor @ root
