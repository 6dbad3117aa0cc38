"""Thin-plate regression splines (Wood 2003).

The kernel matrix on the knots is truncated to its k eigenpairs UD of largest magnitude. With T the free
polynomials and Z a basis of the null space of T'U, the columns are [EUZ, T] and the penalty is Z'DZ. The
eigenpairs for the largest k serve every smaller one.
"""

from __future__ import annotations

from functools import cached_property
from math import comb, fsum

import numpy as np

from edf_audit.bases.basis import Basis, Margin
from edf_audit.bases.covariates import Covariates
from edf_audit.bases.penalties import complement, shrinkage_root
from edf_audit.bases.products import gram, transformed
from edf_audit.bases.r_random import sample, text_order
from edf_audit.bases.radial import Eigenfunctions, eigenfunctions, thinned
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array, numeric, row_count
from edf_audit.model.spec import MarginSpec

_MAX_KNOTS = 2000
_MANY_ROWS = 20_000
_SHRINKAGE = 0.1
_ROUNDING = 1e-14
_RESOLVED = 1e-10
_LOST, _LOST_SCALE = 1e-12, 1e-8  # an eigenvalue, and the least size of its column, over the largest


class ThinPlate(Margin):
    """mgcv's "tp", and "ts", which also shrinks the polynomials. With m = (order, 0) they are left out."""

    def __init__(self, spec: MarginSpec, data: Covariates) -> None:
        super().__init__(spec, data)
        dimension = len(spec.variables)
        order = self.order(0, 0)
        self._order = order if 2 * order > dimension else (dimension + 1) // 2 + 1
        self._free = comb(self._order + dimension - 1, dimension)
        self._decomposed: dict[bool, tuple[Eigenfunctions, Array]] = {}

    @property
    def smallest(self) -> int:
        return self._free + 1

    @property
    def largest(self) -> int:
        return max(len(self._given_knots), len(self._data_knots))

    def build(self, k: int) -> Basis:
        functions, products = self._functions(k)
        free, rank = self._free, k - self._free
        allowed = _allowed(functions, k)
        mixing = np.zeros((free + k, k))
        mixing[free:, :rank] = allowed
        mixing[:free, rank:] = np.eye(free)
        scale = np.sqrt(((products[: free + k, : free + k] @ mixing) * mixing).sum(axis=0))
        # mgcv's eigenvectors are inexact this far down, which keeps these columns from setting λ's units.
        lost = np.abs(functions.values[:k]) @ allowed**2 < _LOST * abs(functions.values[0])
        scale[:rank] = np.maximum(scale[:rank], lost * _LOST_SCALE * scale[:rank].max())
        root = np.zeros((rank, k))
        root[:, :rank] = self._root((allowed.T * functions.values[:k]) @ allowed) / scale[:rank]
        if functions.transform is None:
            transform = np.pad(mixing / scale, ((0, len(functions.values) - k), (0, 0)))
        else:
            transform = functions.transform[:, : free + k] @ (mixing / scale)
        if self.order(1, 1) == 0:
            means = self.data.means(functions.rows, self.spec.variables) @ transform[:, :rank]
            centred = transform[:, :rank] - np.outer(transform[:, rank], means)
            return Basis(functions.rows, centred, (root[:, :rank],), free_constant=False, centred=True)
        if self.spec.basis == "ts":
            root = shrinkage_root(root, np.eye(k)[:, rank:], [_SHRINKAGE] * free)
        return Basis(functions.rows, transform, (root,), free_constant=self.spec.basis == "tp")

    def _root(self, penalty: Array) -> Array:
        try:
            return np.linalg.cholesky(penalty).T
        except np.linalg.LinAlgError:
            names = ", ".join(self.spec.variables)
            raise DataError(
                f"the values of {names} are too unevenly spread for a thin-plate basis of "
                f"k = {len(penalty) + self._free}; transform or rescale them"
            ) from None

    def _functions(self, k: int) -> tuple[Eigenfunctions, Array]:
        """At least k eigenfunctions, with their mean cross-products over the data."""
        given = k <= len(self._given_knots)
        if given not in self._decomposed or len(self._decomposed[given][0].values) < k:
            names, knots = self.spec.variables, self._given_knots if given else self._data_knots
            count = max([k, *(size for size in self.reserved if size <= len(knots))])
            centre = np.array([numeric(self.data.frame, name).mean() for name in names])
            functions = eigenfunctions(names, knots, centre, self._order, count)
            if row_count(self.data.frame) > _MANY_ROWS:
                functions = thinned(functions)
            block = transformed(self.data.block(functions.rows, names), functions.transform)
            self._decomposed[given] = functions, gram(block) / len(block)
        return self._decomposed[given]

    @cached_property
    def _given_knots(self) -> Array:
        """The user's knots, which serve for as long as there are k of them."""
        knots = self.spec.knots
        if len(knots) != len(self.spec.variables) or not all(knots):
            return np.empty((0, len(self.spec.variables)))
        if len({len(each) for each in knots}) > 1:
            raise DataError(f"{', '.join(self.spec.variables)} need the same number of knots each")
        return np.unique(np.array(knots, dtype=float).T, axis=0)

    @cached_property
    def _data_knots(self) -> Array:
        names = self.spec.variables
        if len(names) == 1:
            points = self.data.distinct(names[0])[:, None]
        else:
            points = np.column_stack([numeric(self.data.examples(names), name) for name in names])
        limit = int(self.spec.options.get("max.knots", _MAX_KNOTS))
        if len(points) <= limit:
            return points
        drawn = sample(len(points), limit, int(self.spec.options.get("seed", 1)))
        if len(names) > 1:
            means = [fsum(column) / len(column) for column in (numeric(self.data.frame, n) for n in names)]
            drawn = text_order(points - means)[drawn]
        return points[np.sort(drawn)]


def _allowed(functions: Eigenfunctions, k: int) -> Array:
    """Z, in the coordinates that set the units of mgcv's penalty.

    Its reflections pivot on the eigenvectors from the most negative eigenvalue up or, if nothing is
    truncated, on the knots from the last one back. Those mix all the eigenvalues, so they are followed only
    while the smallest survives that.
    """
    vectors, polynomials = functions.vectors[:, :k], functions.polynomials
    if k == len(vectors) and abs(functions.values[-1] / functions.values[0]) > _RESOLVED:
        return vectors.T @ complement(polynomials.T[:, ::-1])[::-1, ::-1]
    moments = polynomials.T @ vectors
    # Symmetric knots make a pivot zero, and its sign should not be left to rounding.
    moments[np.abs(moments) < _ROUNDING * np.abs(moments).max(axis=1, keepdims=True)] = 0.0
    rising = np.argsort(functions.values[:k])
    return complement(moments[:, rising])[np.argsort(rising), ::-1]
