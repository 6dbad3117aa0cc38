"""Thin-plate regression splines (Wood 2003)."""

from __future__ import annotations

from dataclasses import replace
from math import factorial, fsum, gamma, pi

import numpy as np

from edf_audit.bases.basis import Basis
from edf_audit.bases.kernel_basis import KernelMargin, functions_as_basis
from edf_audit.bases.penalties import complement, shrinkage_root
from edf_audit.bases.radial import Eigenfunctions, PowerKernel
from edf_audit.bases.registry import thin_plate_order
from edf_audit.model.frame import Array, numeric

_SHRINKAGE = 0.1
_ROUNDING = 1e-14
_RESOLVED = 1e-10
_LOST, _LOST_SCALE = 1e-12, 1e-8  # an eigenvalue, and the least size of its column, over the largest


class ThinPlate(KernelMargin):
    """mgcv's "tp", and "ts", which also shrinks the polynomials. With m = (order, 0) they are left out."""

    def kernel(self, knots: Array) -> PowerKernel:
        d = knots.shape[1]
        m = thin_plate_order(d, self.spec.order)
        return PowerKernel(self.centre, m, 2 * m - d, thin_plate_constant(m, d))

    def build(self, k: int) -> Basis:
        """Each column has a mean square of one."""
        functions = self.functions(k)
        rank, allowed = k - functions.free, _allowed(functions, k)
        scale = np.sqrt(self.mean_squares(functions, allowed))
        # mgcv's eigenvectors are inexact this far down, which keeps these columns from setting λ's units.
        lost = np.abs(functions.values[:k]) @ allowed**2 < _LOST * abs(functions.values[0])
        scale[:rank] = np.maximum(scale[:rank], lost * _LOST_SCALE * scale[:rank].max())
        basis = functions_as_basis(functions, allowed, self.root(functions, allowed), scale)
        (root,), transform = basis.roots, basis.transform
        if self.order(1, 1) == 0 and transform is not None:
            centred = transform[:, :rank] - np.outer(transform[:, rank], self.means(basis)[:rank])
            return Basis(functions.rows, centred, (root[:, :rank],), free_constant=False, centred=True)
        if self.spec.basis == "tp":
            return basis
        shrunk = shrinkage_root(root, np.eye(k)[:, rank:], [_SHRINKAGE] * functions.free)
        return replace(basis, roots=(shrunk,), free_constant=False)

    def sampled_from(self, points: Array) -> Array:
        columns = (numeric(self.data.frame, name) for name in self.spec.variables)
        return points - [fsum(column) / len(column) for column in columns]


def thin_plate_constant(m: int, d: int) -> float:
    """What multiplies r^(2m - d), and log r if d is even, in η(r) of Wood (2003)."""
    shared = 4**m * pi ** (d / 2) * factorial(m - 1)
    if d % 2:
        return gamma(d / 2 - m) / shared
    return 2 * (-1) ** (m + 1 + d // 2) / (shared * factorial(m - d // 2))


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
