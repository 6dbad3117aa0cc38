"""Adaptive smooths: a difference penalty whose weight is itself a spline (Wood 2011; Wood 2017).

Penalty j is D' diag(v_j) D, for the second differences D of the coefficients and a B-spline v_j of their
position. The smoothing parameters are thus the coefficients of the weight.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.bases.basis import BuiltOn, margin_for
from edf_audit.bases.covariates import Covariates
from edf_audit.bases.expansion import Expansion, rescaled
from edf_audit.bases.penalties import weighted
from edf_audit.bases.registry import spline_basis
from edf_audit.bases.tensor import product_rows
from edf_audit.engine.columns import row_products
from edf_audit.model.errors import DataError, UnsupportedError
from edf_audit.model.frame import Array
from edf_audit.model.spec import MarginSpec

_WIDEST_SURFACE = 60  # its differences are then a dense matrix of 300 MB


class Adaptive(BuiltOn):
    """mgcv's "ad": along each covariate there are k coefficients, and m B-splines in the weight."""

    def __init__(self, spec: MarginSpec, data: Covariates) -> None:
        super().__init__(spec, data)
        knots = spec.knots or [()] * len(spec.variables)
        self._sides = [
            margin_for(MarginSpec((name,), spline_basis(spec), knots=(own,)), data)
            for name, own in zip(spec.variables, knots, strict=True)
        ]
        self.inner = self._sides[0]
        first = self.order(0, 5 if len(self._sides) == 1 else 3)
        self._counts = [max(self.order(j, first), 1) for j in range(len(self._sides))]

    @property
    def smallest(self) -> int:
        return max(self.inner.smallest, max(self._counts) + 3 + self.inner.kind.joined)

    @property
    def largest(self) -> int | None:
        return min(filter(None, (side.largest for side in self._sides)), default=None)

    def ceiling(self, own: Covariates) -> int:
        return min(side.ceiling(own) for side in self._sides)

    def reserve(self, sizes: Sequence[int]) -> None:
        for side in self._sides:
            side.reserve(sizes)

    def expansion(self, k: int) -> Expansion:
        if self._counts == [1]:
            return self.inner.expansion(k)
        bases = [side.build(k) for side in self._sides]
        size = bases[0].roots[0].shape[1]
        rows, transform = bases[0].rows, bases[0].transform
        if len(bases) > 1:
            rows, transform = product_rows(self._sides, bases), None
        differences, null, weights = self._surface(size) if len(bases) > 1 else self._curve(size)
        norms = [float(np.linalg.norm((differences.T * weight) @ differences, 1)) for weight in weights.T]
        diagonal = weighted(differences, null, weights)
        diagonal = rescaled(rows, transform, diagonal, norms, self.spec.variables, self.data)
        return Expansion(rows, transform, diagonal, True)

    def _curve(self, size: int) -> tuple[Array, Array, Array]:
        """The differences, what they leave free, and their weights. Even if cyclic, they do not wrap."""
        (count,), position = self._counts, np.arange(1, size - 1)
        if count == 2:
            weights = np.column_stack([np.ones(size - 2), position / size])
        else:
            weights = self._weights(size - 2, count, min(count - 1, 3))
        return np.diff(np.eye(size), 2, axis=0), np.vander(np.arange(size), 2), weights

    def _surface(self, size: int) -> tuple[Array, Array, Array]:
        """Differences along each covariate and across both, each weighted at its middle coefficient."""
        if min(self._counts) < 3 and self._counts != [1, 1]:
            raise DataError("bs='ad' of two covariates needs m = 1, or m of 3 or more")
        if size > _WIDEST_SURFACE:
            raise UnsupportedError(f"bs='ad' of two covariates can have at most k = {_WIDEST_SURFACE}")
        one = np.eye(size)
        second, central = np.diff(one, 2, axis=0), one[2:] - one[:-2]
        differences = np.vstack(
            [np.kron(one, second), np.kron(second, one), np.kron(central, central) / 8**0.5]
        )
        slow, fast = np.indices((size, size)).reshape(2, -1)
        within_slow, within_fast = ((at > 0) & (at < size - 1) for at in (slow, fast))
        middle = np.concatenate(
            [np.flatnonzero(each) for each in (within_fast, within_slow, within_fast & within_slow)]
        )
        along = [self._weights(size, count, 2) if count > 1 else np.ones((size, 1)) for count in self._counts]
        weights = row_products([along[0][fast[middle]], along[1][slow[middle]]])
        return differences, np.column_stack([np.ones(size**2), slow, fast]), weights

    def _weights(self, points: int, count: int, degree: int) -> Array:
        frame = {"position": np.arange(float(points))}
        spec = MarginSpec(("position",), "cp" if self.inner.kind.cyclic else "ps", (degree - 1, 1))
        return margin_for(spec, Covariates(frame)).build(count).block(frame).dense()
