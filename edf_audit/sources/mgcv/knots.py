"""The knots that a user gave, from the knots that mgcv placed.

The call's ``knots=`` may name a variable that is not in the file. So the stored knots are compared with
those that mgcv places by default, then with those that it places between two given end points.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.model.frame import Array
from edf_audit.sources.containers.r.objects import RObject, damaged

_PADDING = 0.001  # of the range, which "ps" and "bs" add at each end
_MAX_KNOTS = 2000  # a thin plate spline takes a sample of more distinct points than this
_TOLERANCE = 1e-9  # of the range


def user_knots(margin: RObject, basis: str, covariates: Sequence[Array]) -> list[tuple[float, ...]]:
    """One tuple a covariate, or nothing if the knots are the default ones."""
    if basis in ("tp", "ts"):
        return _thin_plate(margin, np.column_stack(covariates))
    stored = (margin["xp"] if basis in ("cr", "cs", "cc") else margin["knots"]).numbers()
    outer = {"ps": margin["m"].number(2) + 1, "bs": margin["m"].number(3)}.get(basis, 0)
    if not (0 <= outer < (len(stored) - 1) / 2 and np.isfinite(stored).all()):
        raise damaged("a smooth lacks its knots")
    x = np.unique(covariates[0])
    knots = (
        _at_quantiles(stored, x, basis)
        if basis in ("cr", "cs", "cc")
        else _even(stored, x, int(outer), basis)
    )
    return [tuple(knots.tolist())] if knots.size else []


def _at_quantiles(stored: Array, x: Array, basis: str) -> Array:
    shares, ends = np.linspace(0, 1, len(stored)), stored[[0, -1]]
    if _same(stored, np.quantile(x, shares)):
        return np.empty(0)
    return ends if basis == "cc" and _same(stored, np.quantile(np.union1d(x, ends), shares)) else stored


def _even(stored: Array, x: Array, outer: int, basis: str) -> Array:
    """Either two end points or a full set gives evenly spaced knots. Users type the rounder numbers."""
    ends = inner = stored[[outer, -1 - outer]]
    if basis != "cp":
        ends = ends + np.array([1, -1]) * np.ptp(ends) * _PADDING / (1 + 2 * _PADDING)
    if not _same(stored, np.linspace(stored[0], stored[-1], len(stored))):
        return stored
    if _same(ends, x[[0, -1]]):
        return np.empty(0)
    ends = _tidy(ends)
    rounder = len(str(ends.tolist())) <= len(str(_tidy(inner).tolist()))
    return ends if rounder and ends[0] <= x[0] and x[-1] <= ends[1] else stored


def _thin_plate(margin: RObject, points: Array) -> list[tuple[float, ...]]:
    """``Xu`` holds the knots less ``shift``."""
    stored, shift = margin["Xu"].array(), margin["shift"].numbers()
    if (
        stored.shape[1:] != shift.shape
        or shift.shape != points.shape[1:]
        or not np.isfinite(stored + shift).all()
    ):
        raise damaged("a smooth lacks its knots")
    distinct = np.unique(points, axis=0)
    sampled = len(stored) == margin["xt"]["max.knots"].number(_MAX_KNOTS) < len(distinct)
    if sampled or (len(stored) == len(distinct) and _same(np.sort(stored + shift, 0), np.sort(distinct, 0))):
        return []
    return [tuple(_tidy(column).tolist()) for column in (stored + shift).T]


def _same(a: Array, b: Array) -> bool:
    return bool(np.abs(a - b).max() <= _TOLERANCE * np.ptp(a))


def _tidy(values: Array) -> Array:
    """Without the rounding error of undoing mgcv's arithmetic, so that 0 is printed as 0."""
    size = np.abs(values).max(initial=0)
    return np.round(values, 13 - int(np.ceil(np.log10(size)))) + 0.0 if 1e-100 < size < 1e100 else values
