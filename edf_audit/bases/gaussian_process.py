"""Gaussian processes of low rank, with a fixed range (Kammann and Wand 2003; Wood 2017, section 5.8.2)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edf_audit.bases.basis import Basis
from edf_audit.bases.eigen import of_tridiagonal_inverse
from edf_audit.bases.kernel_basis import KernelMargin, functions_as_basis
from edf_audit.bases.radial import PolynomialKernel, squared_distances
from edf_audit.bases.registry import order_at
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array

# Of the distance over the range, and a power: spherical, power exponential, Matérn of κ = 1.5, 2.5, 3.5.
_CORRELATIONS: dict[int, Callable[[Array, float], Array]] = {
    1: lambda r, power: np.where(r < 1, 1 - r * (1.5 - 0.5 * r * r), 0.0),
    2: lambda r, power: np.exp(-(r**power)),
    3: lambda r, power: np.exp(-r) * (1 + r),
    4: lambda r, power: np.exp(-r) * (1 + r * (1 + r / 3)),
    5: lambda r, power: np.exp(-r) * (1 + r * (1 + r * (2 / 5 + r / 15))),
}
_ROUNDING = 1e-16
_CLOSE = 1e-6  # knots, in ranges, at which the inverse of their correlations loses too many digits


@dataclass(frozen=True, eq=False)
class _Correlation(PolynomialKernel):
    function: int
    reach: float
    power: float

    def of(self, squared: Array) -> Array:
        return _CORRELATIONS[self.function](np.sqrt(squared) / self.reach, self.power)

    def leading(self, placed: Array, count: int) -> tuple[Array, Array]:
        """On a line the exponential kernel is that of a Markov process, so its inverse is tridiagonal."""
        gaps = np.diff(placed[:, 0]) / self.reach
        if (self.function, self.power, placed.shape[1]) != (2, 1, 1) or gaps.min() < _CLOSE:
            return super().leading(placed, count)
        excess = np.exp(-2 * gaps) / -np.expm1(-2 * gaps)
        diagonal = 1 + np.append(excess, 0) + np.append(0, excess)
        return of_tridiagonal_inverse(diagonal, np.exp(-gaps) / np.expm1(-2 * gaps), count)


class GaussianProcess(KernelMargin):
    """mgcv's "gp": m = (correlation function, range, power). A negative first entry leaves out the trend."""

    def kernel(self, knots: Array) -> _Correlation:
        """The default range is the greatest distance between two knots."""
        function, order = self.order(0, 3), self.spec.order
        reach, power = order_at(order, 1, 0), order_at(order, 2, 1)
        if abs(function) not in _CORRELATIONS or not 0 < power <= 2:
            raise DataError("bs='gp' needs m = c(function, range, power): from 1 to 5, any, and up to 2")
        if reach <= 0:
            parts = squared_distances(knots - self.centre, knots - self.centre)
            reach = float(np.sqrt(max(squared.max() for _, squared in parts)))
        return _Correlation(self.centre, 2 if function > 0 else 1, abs(function), reach, power)

    def build(self, k: int) -> Basis:
        """The kernel is positive definite, so nothing is constrained: [EU, T], with the penalty D."""
        functions = self.functions(k)
        sizes = np.abs(functions.values[: k - functions.free])
        root = np.diag(np.sqrt(np.maximum(sizes, _ROUNDING * sizes[0])))
        return functions_as_basis(functions, np.eye(len(sizes)), root)
