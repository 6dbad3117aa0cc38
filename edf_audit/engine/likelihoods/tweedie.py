"""The Tweedie density for powers between 1 and 2, by the series of Dunn and Smyth (2005)."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from edf_audit.engine.likelihoods.exponential import Family, Poisson, Triple, log_quotient
from edf_audit.model.frame import Array

_REACH = 12  # terms summed on each side of the largest
_MANY = 1e6  # expected jumps, beyond which the saddle-point density is more precise than the series
_GRID_STEP = 0.01  # in log y
_NEAREST = range(-2, 4)
_TABLE = 20_000  # below this index, log-gammas are looked up rather than computed for every row


class Tweedie(Poisson):
    """θ is the power of the variance function, which is estimated between 1.01 and 1.99."""

    canonical_link = ""
    unit_scale = False
    shape_limits = (-12.0, 12.0)

    @property
    def shape(self) -> Array:
        share = np.clip((self.theta - 1.01) / 0.98, 1e-6, 1 - 1e-6)
        return np.log([share / (1 - share)])

    def with_shape(self, shape: Array) -> Family:
        return replace(self, theta=1.01 + 0.98 / (1 + float(np.exp(-shape).item())))

    def variance(self, mu: Array) -> Triple:
        v = mu**self.theta
        return v, self.theta * v / mu, self.theta * (self.theta - 1) * v / mu / mu

    def deviance(self, y: Array, mu: Array) -> Array:
        a, b = 1 - self.theta, 2 - self.theta
        return 2 * mu**b * (np.expm1(b * log_quotient(y, mu)) / b - (y - mu) / mu) / a

    def condensed(self, y: Array, weights: Array) -> tuple[Array, Array] | None:
        """The log density is smooth in log y, so each weight is shared among the nearest points of a grid.

        The shares are those of Lagrange's interpolation. A zero has a saturated log density of zero.
        """
        position, weights = np.log(y[y > 0]) / _GRID_STEP, weights[y > 0]
        cells = np.floor(position).astype(np.int64)
        first, fraction = cells.min(initial=0) + _NEAREST[0], position - cells
        size = cells.max(initial=0) + _NEAREST[-1] - first + 1
        totals = np.zeros(size)
        for node in _NEAREST:
            share = math.prod((fraction - other) / (node - other) for other in _NEAREST if other != node)
            totals += np.bincount(cells + node - first, weights * share, size)
        used = np.flatnonzero(totals)
        fewer = len(used) < len(np.unique(position))
        return (np.exp((first + used) * _GRID_STEP), totals[used]) if fewer else None

    def saturated(self, y: Array, weights: Array, scale: float) -> Triple:
        value, slope, curvature = saturated_density(y, scale, self.theta)
        return weights * value, weights * slope, weights * curvature


def saturated_density(y: Array, scale: float, power: float) -> tuple[Array, Array, Array]:
    """The log density at μ = y, and two derivatives in log φ.

    The density is a sum over j, the number of gamma jumps, of terms z^j / (j! Γ(jα)).
    """
    result = np.zeros((3, len(y)))
    many = y ** (2 - power) > _MANY * scale * (2 - power)
    result[0, many], result[1, many] = -0.5 * (np.log(2 * np.pi * scale) + power * np.log(y[many])), -0.5
    few = (y > 0) & ~many
    distinct, index = np.unique(y[few], return_inverse=True)
    alpha = (2 - power) / (power - 1)
    log_y = np.log(distinct)
    log_z = alpha * (log_y - np.log(power - 1)) - np.log(2 - power) - (1 + alpha) * np.log(scale)
    peak = np.exp((2 - power) * log_y) / (scale * (2 - power))
    jumps, stride = jump_counts(peak, power)
    terms = jumps * log_z[:, None] - _log_denominators(jumps, alpha)
    largest = terms.max(axis=1)
    share = np.exp(terms - largest[:, None])
    total = share.sum(axis=1)
    jumps -= peak[:, None]
    share *= jumps
    excess = share.sum(axis=1) / total
    spread = np.einsum("ij,ij->i", share, jumps) / total - excess**2
    exponent = -(1 + alpha) * peak
    result[:, few] = np.stack(
        [
            largest + np.log(total * stride) - log_y + exponent,
            -(1 + alpha) * excess,
            (1 + alpha) ** 2 * spread + exponent,
        ]
    )[:, index]
    return result[0], result[1], result[2]


def jump_counts(peak: Array, power: Array | float) -> tuple[Array, Array]:
    """For each row the j to sum over, about that of the largest term, and the stride between them.

    The terms form a smooth bell, so a stride of up to 0.75 of its standard deviation loses no accuracy.
    """
    stride = np.maximum(np.floor(0.75 * np.sqrt(peak * (power - 1))), 1)
    first = np.maximum(np.rint(peak) - _REACH * stride, 1)
    return first[:, None] + stride[:, None] * np.arange(2 * _REACH + 6), stride


def _log_denominators(jumps: Array, alpha: float) -> Array:
    from scipy.special import gammaln

    most = jumps.max(initial=1)
    if not most < _TABLE:
        return gammaln(jumps + 1) + gammaln(jumps * alpha)
    every = np.arange(most + 1)
    return (gammaln(every + 1) + gammaln(every * alpha)).take(jumps.astype(np.intp))
