"""The residual-differencing check of Wood (2017, section 5.9), which mgcv's k.check reports.

The k-index is the variance estimated from differences between neighbouring residuals, over their mean
square. Its p-value is for shuffled residuals; it comes from the exact mean and variance of that permutation
distribution (those of Geary's C), so it has no simulation error.
"""

from __future__ import annotations

from math import erfc, sqrt

import numpy as np

from edf_audit.diagnosing.rows import RowIndex
from edf_audit.model.frame import Array, numeric
from edf_audit.model.spec import SmoothSpec

_NEIGHBOURS = 3  # with more than one covariate
_MOST_POINTS = 5000


def k_check(smooth: SmoothSpec, residuals: Array, rows: RowIndex) -> tuple[float, float] | None:
    """The k-index and its p-value, from the smooth's own rows. None if a covariate is a factor."""
    names, mask = smooth.variables, rows.of(smooth)
    if smooth.random or rows.numeric(names) != names or mask.sum() < 2 * _NEIGHBOURS + 2:
        return None
    if len(names) == 1:
        order = rows.order(names[0])
        order = order[mask[order]]
        own = residuals[order]
        estimate, links = _along(numeric(rows.frame, names[0])[order], own), _chain(len(own))
    else:
        sample = rows.sample(np.flatnonzero(mask), _MOST_POINTS)
        own, points = (
            residuals[sample],
            np.column_stack([numeric(rows.frame, name)[sample] for name in names]),
        )
        if smooth.kind != "s":
            points = points / np.maximum(points.std(axis=0), 1e-300)
        estimate, links = _among_neighbours(points, own)
    if not own.var() > 0:
        return None
    z = (estimate / own.var(ddof=1) - 1) / sqrt(_geary_variance(own, *links))
    return estimate / float(np.mean(own**2)), erfc(-z / sqrt(2)) / 2


def _along(x: Array, residuals: Array) -> float:
    """Half the mean squared successive difference, averaged over every order of tied rows."""
    starts = np.flatnonzero(np.diff(x, prepend=-np.inf))
    sizes = np.diff(starts, append=len(x))
    means = np.add.reduceat(residuals, starts) / sizes
    spreads = np.add.reduceat(residuals**2, starts) / sizes - means**2
    total = 2 * spreads @ sizes + np.sum(spreads[1:] + spreads[:-1] + np.diff(means) ** 2)
    return float(total) / (2 * (len(x) - 1))


def _chain(n: int) -> tuple[float, float, float]:
    """Cliff and Ord's S0, S1 and S2 when each row is linked to the next."""
    return n - 1, n - 1, 4 * n - 6


def _among_neighbours(points: Array, residuals: Array) -> tuple[float, tuple[float, float, float]]:
    from scipy.spatial import cKDTree

    n = len(points)
    # Rows are in random order, so this tiny slope breaks ties between coincident points at random.
    points = points + np.outer(np.arange(n), 1e-9 / n * points.std(axis=0))
    others = cKDTree(points).query(points, _NEIGHBOURS + 1)[1][:, 1:]
    mutual = int((others[others] == np.arange(n)[:, None, None]).sum())
    degrees = _NEIGHBOURS + np.bincount(others.ravel(), minlength=n)
    estimate = float(np.mean((residuals[:, None] - residuals[others]) ** 2)) / 2
    return estimate, (others.size, others.size + mutual, float(degrees @ degrees))


def _geary_variance(residuals: Array, s0: float, s1: float, s2: float) -> float:
    n = float(len(residuals))
    squares = (residuals - residuals.mean()) ** 2
    kurtosis = float(n * (squares @ squares) / squares.sum() ** 2)
    total = (
        (n - 1) * s1 * (n * n - 3 * n + 3 - (n - 1) * kurtosis)
        - (n - 1) * s2 * (n * n + 3 * n - 6 - (n * n - n + 2) * kurtosis) / 4
        + s0**2 * (n * n - 3 - (n - 1) ** 2 * kurtosis)
    )
    return max(total / (n * (n - 2) * (n - 3) * s0**2), 1e-12)
