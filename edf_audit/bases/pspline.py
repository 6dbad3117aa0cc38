"""B-spline bases with difference penalties (Eilers and Marx 1996) or derivative penalties (Wood 2017b)."""

from __future__ import annotations

import numpy as np

from edf_audit.bases.basis import Basis, Margin
from edf_audit.bases.bspline import SplineRows, derivative_band, folding
from edf_audit.bases.knots import continued, periodic, spread, user_knots
from edf_audit.bases.penalties import independent_rows
from edf_audit.engine.columns import Block
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array

_MARGIN = 0.001  # mgcv widens the range by this share at each end


class PSpline(Margin):
    """mgcv's "ps": m = (degree - 1, order of the differences)."""

    @property
    def degree(self) -> int:
        return self.order(0, 2) + 1

    @property
    def orders(self) -> tuple[int, ...]:
        """The order of each penalty, which is also the dimension of its null space."""
        order = self.order(0 if len(self.spec.order) == 1 else 1, 2)
        if order < 0:
            raise DataError(f"bs='{self.spec.basis}' needs differences of order 0 or more in m")
        return (order,)

    @property
    def smallest(self) -> int:
        return max(self.degree, *self.orders) + 1

    def build(self, k: int) -> Basis:
        knots = self._knots(k)
        self._check_range(knots[self.degree], knots[k])
        roots = tuple(self._root(knots, k, order) for order in self.orders)
        rows = SplineRows(self.spec.variables[0], knots, self.degree)
        return Basis(rows, None, roots, free_constant=min(self.orders) > 0)

    def _root(self, knots: Array, k: int, order: int) -> Array:
        return np.diff(np.eye(k), order, axis=0)

    def _knots(self, k: int) -> Array:
        given, breaks = user_knots(self.spec), k - self.degree + 1
        if len(given) == k + self.degree + 1:
            return given
        if len(given) >= 2 * self.degree + 2 > 2:
            return continued(spread(given[self.degree : -self.degree], breaks), self.degree)
        low, high = self._ends()
        slack = _MARGIN * (high - low)
        return continued(np.linspace(low - slack, high + slack, breaks), self.degree)

    def _ends(self) -> tuple[float, float]:
        given = user_knots(self.spec)
        extent = given if len(given) else self.data.distinct(self.spec.variables[0])
        return extent[0], extent[-1]

    def _check_range(self, low: float, high: float) -> None:
        name = self.spec.variables[0]
        distinct = self.data.distinct(name)
        if distinct[0] < low or distinct[-1] > high:
            raise DataError(
                f"the knots of '{name}' cover {low:g} to {high:g}, "
                f"but its values run from {distinct[0]:g} to {distinct[-1]:g}"
            )


class CyclicPSpline(PSpline):
    """mgcv's "cp"."""

    @property
    def smallest(self) -> int:
        return max(self.degree, self.orders[0] + 1, 2)

    def build(self, k: int) -> Basis:
        given, (order,) = user_knots(self.spec), self.orders
        knots = spread(given if len(given) > 2 else np.array(self._ends()), k + 1)
        self._check_range(knots[0], knots[-1])
        rows = SplineRows(self.spec.variables[0], periodic(knots, self.degree), self.degree, cyclic=True)
        root = independent_rows(np.diff(folding(k, order), order, axis=0), k - (order > 0))
        return Basis(rows, folding(k, self.degree), (root,), free_constant=order > 0)


class DerivativeSpline(PSpline):
    """mgcv's "bs": m = (degree, order of each derivative whose square is integrated)."""

    @property
    def degree(self) -> int:
        return self.order(0, self.order(1, 2) + 1)

    @property
    def orders(self) -> tuple[int, ...]:
        positions = range(1, max(len(self.spec.order), 2))
        orders = tuple(self.order(position, max(self.degree - 1, 0)) for position in positions)
        if not 0 <= min(orders) <= max(orders) <= self.degree:
            raise DataError(
                f"bs='bs' of degree {self.degree} needs derivatives of order 0 to {self.degree} in m"
            )
        return orders

    def _root(self, knots: Array, k: int, order: int) -> Array:
        """Gaussian quadrature is exact on each polynomial piece."""
        nodes, weights = np.polynomial.legendre.leggauss(self.degree - order + 1)
        breaks = np.unique(knots[self.degree : k + 1])
        half = np.diff(breaks)[:, None] / 2
        band = derivative_band((breaks[:-1, None] + half * (1 + nodes)).ravel(), knots, self.degree, order)
        return independent_rows(Block(band).scaled(np.sqrt(half * weights).ravel()).dense(), k - order)

    def _knots(self, k: int) -> Array:
        """Of four knots, the outer two bound the penalty and the inner two all the other break points."""
        given = user_knots(self.spec)
        if len(given) != 4 or k < self.degree + 3:
            return super()._knots(k)
        inner = np.linspace(given[1], given[2], k - self.degree - 1)
        return continued(np.concatenate([given[:1], inner, given[3:]]), self.degree)
