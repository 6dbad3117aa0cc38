"""The Tweedie density for powers between 1 and 2, by the series of Dunn and Smyth (2005)."""

from __future__ import annotations

import numpy as np
from scipy.special import gammaln

from edf_audit.model.frame import Array

_REACH = 12  # terms summed on each side of the largest
_MANY = 1e6  # expected jumps, beyond which the saddle-point density is more precise than the series
_TABLE = 20_000  # below this index, log-gammas are looked up rather than computed for every row


def saturated_density(y: Array, scale: float, power: float) -> tuple[Array, Array, Array]:
    """The log density at μ = y, and two derivatives in log φ.

    The density is a sum over j, the number of gamma jumps, of terms z^j / (j! Γ(jα)). Those terms form a
    smooth bell, so where it is wide a stride of up to 0.75 of its standard deviation loses no accuracy.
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
    stride = np.maximum(np.floor(0.75 * np.sqrt(peak * (power - 1))), 1)
    first = np.maximum(np.rint(peak) - _REACH * stride, 1)
    jumps = first[:, None] + stride[:, None] * np.arange(2 * _REACH + 6)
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


def _log_denominators(jumps: Array, alpha: float) -> Array:
    most = jumps.max(initial=1)
    if not most < _TABLE:
        return gammaln(jumps + 1) + gammaln(jumps * alpha)
    every = np.arange(most + 1)
    return (gammaln(every + 1) + gammaln(every * alpha)).take(jumps.astype(np.intp))
