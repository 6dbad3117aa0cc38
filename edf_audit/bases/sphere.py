"""Splines on the sphere (Wahba 1981; Wendelberger 1981), of latitude and longitude in degrees.

The kernels are written in w = (1 - cos γ) / 2 for the angle γ, which is a quarter of the squared chord.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import factorial, pi

import numpy as np
from scipy.special import bernoulli

from edf_audit.bases.basis import Basis
from edf_audit.bases.kernel_basis import KernelMargin, functions_as_basis
from edf_audit.bases.radial import Kernel
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array, row_count

# Li₂(x) = Σ B_n u^(n + 1) / (n + 1)! with u = -log(1 - x). Up to x = 1/2, these even terms reach rounding.
_SERIES = [bernoulli(n)[n] / factorial(n + 1) for n in range(14, -1, -2)]


@dataclass(frozen=True, eq=False)
class _SphereKernel(Kernel):
    order: int

    def placed(self, points: Array) -> Array:
        latitude, longitude = np.radians(points).T
        ring = np.cos(latitude)
        return np.column_stack([ring * np.sin(longitude), ring * np.cos(longitude), np.sin(latitude)])

    def free(self, placed: Array) -> Array:
        constant = np.ones((len(placed), 1))
        return np.hstack([constant, placed]) if self.order == -1 else constant

    def of(self, squared: Array) -> Array:
        if self.order == -2:
            return -np.sqrt(squared)
        if self.order == -1:
            return squared * np.log(squared) / (16 * pi)
        w = np.minimum(squared / 4, 1 - 1e-16)
        return _pseudo_spline(w, self.order) if self.order else _second_order(w)


class Sphere(KernelMargin):
    """mgcv's "sos". m is 0 for the true spline, 1 to 4 for Wahba's, and -1 or -2 for Duchon's in space."""

    def kernel(self, knots: Array) -> _SphereKernel:
        return _SphereKernel(min(max(self.order(0, 0), -2), 4))

    def build(self, k: int) -> Basis:
        """Each column but the constant has a standard deviation of one."""
        functions, n = self.functions(k), row_count(self.data.frame)
        allowed = self.allowed(functions, k)
        root = self.root(functions, allowed)
        means = self.means(functions_as_basis(functions, allowed, root))
        variances = (self.mean_squares(functions, allowed) - means**2) * n / (n - 1)
        variances[len(root)] = 1.0
        if not (variances > 0).all():
            raise DataError(f"{', '.join(self.spec.variables)} do not spread over a sphere")
        return functions_as_basis(functions, allowed, root, np.sqrt(variances))


def _second_order(w: Array) -> Array:
    """(1 - π²/6 + Li₂(1 - w)) / 4π. Below w = 1/2, Li₂(1 - w) = π²/6 - log w log(1 - w) - Li₂(w)."""
    near, far = np.log(w), np.log1p(-w)
    u = -np.maximum(near, far)
    square, series = u * u, np.full_like(u, _SERIES[0])
    for coefficient in _SERIES[1:]:
        series *= square
        series += coefficient
    series = u * series - square / 4
    return np.where(w < 0.5, 1 - near * far - series, 1 - pi**2 / 6 + series) / (4 * pi)


def _pseudo_spline(w: Array, order: int) -> Array:
    """(q_m / m! - 1 / (m + 1)!) / 2π, where q_m = ∫₀¹ t^m (t² + 4w(1 - t))^(-1/2) dt.

    Integration by parts gives m q_m = 1 + 2(2m - 1) w q_(m-1) - 4(m - 1) w q_(m-2).
    """
    root = np.sqrt(w)
    before = np.log1p(1 / root)
    q = 1 - 2 * root + 2 * w * before
    for m in range(2, order + 1):
        before, q = q, (1 + w * (2 * (2 * m - 1) * q - 4 * (m - 1) * before)) / m
    return (q / factorial(order) - 1 / factorial(order + 1)) / (2 * pi)
