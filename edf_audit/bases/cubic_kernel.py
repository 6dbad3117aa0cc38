"""The thin-plate kernel of one covariate, whose products are cubic splines and so need no matrix."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_banded

from edf_audit.bases.bspline import SplineRows
from edf_audit.bases.knots import clamped
from edf_audit.engine.columns import Block
from edf_audit.model.frame import Array

_FEWEST_KNOTS = 480


def thinned(fine: SplineRows, transform: Array, least: float, step: float) -> tuple[SplineRows, Array]:
    """Eigenfunctions as splines on fewer knots, which are far cheaper to store and to multiply.

    An eigenfunction solves f = λ·gap·f'''', so its phase advances by (gap³ / λ)^¼ from one knot to the next.
    The new knots are a ``step`` of the phase apart for the ``least`` eigenvalue, or closer. A step of π/6
    interpolates that function to a part in 1,000, and one with half as many waves sixteen times better.
    """
    knots = fine.knots[3:-3]
    phases = (np.diff(knots) ** 3 / abs(least)) ** 0.25
    steps = phases / min(step, np.minimum(phases, np.pi).sum() / _FEWEST_KNOTS)
    crossing = np.diff(np.floor(np.cumsum(steps)), prepend=-1) > 0
    keep = np.append(crossing, True) | np.append(True, steps > 1)  # a long gap keeps both of its ends
    keep[:6] = keep[-6:] = True  # for the slopes at which the functions go on beyond the knots
    if keep.mean() > 0.6:
        return fine, transform
    rows = replace(fine, knots=clamped(knots[keep]))
    at = {fine.variable: greville(rows.knots)}
    band = rows(at)
    columns = band.start[:, None] + np.arange(band.width)
    diagonals = np.zeros((7, band.size))
    diagonals[3 + np.arange(band.size)[:, None] - columns, columns] = band.values
    return rows, np.ascontiguousarray(solve_banded((3, 3), diagonals, Block(fine(at), transform).dense()))


def greville(knots: Array) -> Array:
    """The coefficients of the function x in cubic B-splines, which are also good points to interpolate at."""
    return np.convolve(knots[1:-1], np.full(3, 1 / 3), mode="valid")


class CubicKernel:
    """Σ_i v_i |x - z_i|³ / 12 is a cubic spline whose third derivative jumps by v_i at z_i.

    Four running sums integrate it from the left end in O(n). Their rounding errors are smooth functions, so
    unlike those of the dense product they do not swamp the small eigenvalues of a skewed covariate.
    """

    def __init__(self, knots: Array) -> None:
        self.gaps = np.diff(knots)
        reach = knots - knots[0]
        self.left_end = np.stack([reach**3 / 12, -(reach**2) / 4, reach / 2, np.full(len(knots), -0.5)])
        self.spans = np.convolve(self.gaps, np.full(2, 1 / 2))
        self.bends = self.gaps**2 / 6

    def times(self, vector: Array) -> Array:
        """The spline at the knots, from the slopes of the chords between them."""
        value, third, slopes = self._derivatives(vector)
        return _integral(value, self.gaps, slopes[1:-1] + third[1:-1] * self.bends)

    def coefficients(self, vectors: Array) -> Array:
        """The B-spline coefficients for each column."""
        value, _, slopes = self._derivatives(vectors.T)
        return _integral(value, np.convolve(self.gaps, np.full(3, 1 / 3)), slopes).T

    def _derivatives(self, weights: Array) -> tuple[Array, Array, Array]:
        """The value at the left end, the third derivative by interval, and the slope as a spline."""
        value, slope, curvature, jerk = self.left_end @ weights.T
        third = _integral(jerk, 1.0, weights)
        return value, third, _integral(slope, self.spans, _integral(curvature, self.gaps, third[..., 1:-1]))


def _integral(start: Array, steps: Array | float, rates: Array) -> Array:
    """``start``, and then the running sum of ``steps * rates`` from it, along the last axis."""
    sums = np.empty((*rates.shape[:-1], rates.shape[-1] + 1))
    sums[..., 0] = start
    np.multiply(rates, steps, out=sums[..., 1:])
    return np.add.accumulate(sums, axis=-1, out=sums)
