"""Tail probabilities of weighted sums of chi-squared variables, in logs."""

from __future__ import annotations

import numpy as np

from edf_audit.model.frame import Array

_NODES = np.arange(0, 14, 0.125)
_BEND = 0.3


def log_tail(statistic: float, weights: Array, residual_df: float | None = None) -> float:
    """log P(Σ w_i χ²₁ > statistic), with the statistic scaled by χ²_ν / ν if it used an estimated scale.

    The inversion integral of the moment generating function is taken along a contour through its saddle
    point, where the integrand is largest and does not oscillate. So the error is relative, however far out
    the tail is. The contour bends to the right, where exp(-s·x) makes the integrand die quickly.
    Below the mean the saddle point is negative, and the integral is the lower tail.
    """
    if not statistic > 1e-12 * weights.max():
        return 0.0
    statistic, weights = statistic / weights.max(), weights / weights.max()
    upper = statistic > weights.sum()
    bracket = (0.0, 0.5) if upper else (-(len(weights) / 2 + 2) / statistic, 0.0)
    terms, bound = len(weights), statistic
    weights, counts = np.unique(weights, return_counts=True)
    if residual_df is not None:
        weights, counts = np.append(weights, -statistic / residual_df), np.append(counts, residual_df)
        bracket, bound = (max(bracket[0], 0.5 / weights[-1]), bracket[1]), 0.0
    saddle, width = _saddle(weights, counts, bound, *bracket)
    height, arm = width * np.sinh(_NODES), width * np.cosh(_NODES)
    bend = _BEND if residual_df is None else _BEND * residual_df / (residual_df + terms + 1)
    s = saddle + bend * (arm - width) + 1j * height
    exponent = -0.5 * _log(1 - 2 * s[:, None] * weights) @ counts - s * bound - np.log(s * np.sign(saddle))
    integrand = (np.exp(exponent - exponent[0]) * (arm - 1j * bend * height)).real
    integral = (integrand.sum() - integrand[0] / 2) * _NODES[1] / np.pi
    log_probability = float(exponent[0].real + np.log(max(integral, 1e-300)))
    return log_probability if upper else float(np.log1p(-np.exp(log_probability)))


def _log(z: Array) -> Array:
    """NumPy's complex logarithm takes great pains near |z| = 1, where most of these lie."""
    return np.log(np.abs(z)) + 1j * np.angle(z)


def _saddle(weights: Array, counts: Array, bound: float, low: float, high: float) -> tuple[float, float]:
    """The minimum of K(s) - s·bound - log |s|, which is convex, and the width of the dip there."""
    s = (low + high) / 2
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
