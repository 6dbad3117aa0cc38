"""Tail probabilities of weighted sums of chi-squared variables, in logs."""

from __future__ import annotations

import numpy as np

from edf_audit.frame import Array

_NODES = np.arange(0, 14, 0.125)


def log_tail(statistic: float, weights: Array, residual_df: float | None = None) -> float:
    """log P(Σ w_i χ²₁ > statistic), with the statistic scaled by χ²_ν / ν if it used an estimated scale.

    The inversion integral of the moment generating function is taken along a contour through its saddle
    point, where the integrand is largest and does not oscillate. So the error is relative, however far out
    the tail is. The contour bends to the right, where exp(-s·x) makes the integrand die quickly.
    """
    if not statistic > 0:
        return 0.0
    largest = weights.max()
    weights, counts, bound = weights / largest, np.ones(len(weights)), statistic / largest
    if residual_df is not None:
        weights, counts, bound = np.append(weights, -bound / residual_df), np.append(counts, residual_df), 0.0
    saddle, width = _saddle(weights, counts, bound)
    height, arm = width * np.sinh(_NODES), width * np.cosh(_NODES)
    bend = 0.3 if bound else 0.0
    s = saddle + bend * (arm - width) + 1j * height
    exponent = -0.5 * np.log(1 - 2 * s[:, None] * weights) @ counts - s * bound - np.log(s)
    integrand = (np.exp(exponent - exponent[0]) * (1 - 1j * bend * height / arm)).real * arm
    integral = (integrand.sum() - integrand[0] / 2) * _NODES[1] / np.pi
    return min(float(exponent[0].real + np.log(max(integral, 1e-300))), 0.0)


def _saddle(weights: Array, counts: Array, bound: float) -> tuple[float, float]:
    """The minimum in (0, ½) of K(s) - s·bound - log s, which is convex, and the width of the dip there."""
    low, high, s = 0.0, 0.5, 0.25
    for _ in range(200):
        share = weights / (1 - 2 * s * weights)
        slope = float(counts @ share) - bound - 1 / s
        curvature = 2 * float(counts @ share**2) + 1 / s**2
        if slope * slope < 1e-3 * curvature:
            break
        low, high = (s, high) if slope < 0 else (low, s)
        newton = s - slope / curvature
        s = newton if low < newton < high else min((low + high) / 2, 0.5 - 1e-16)
    return s, curvature**-0.5
