"""The knots that a user gave, from the knots that mgcv placed, and those to give it at another k.

The call's ``knots=`` may name a variable that is not in the file. So the stored knots are compared with
those that mgcv places by default, then with those that it places between two given end points.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.bases.registry import BASES, MAX_KNOTS, spline_basis
from edf_audit.model.frame import Array, Frame, numeric
from edf_audit.model.spec import MarginSpec
from edf_audit.sources.containers.r.objects import RObject, damaged

_PADDING = 0.001  # of the range, which "ps" and "bs" add at each end
_TOLERANCE = 1e-9  # of the range


def user_knots(margin: RObject, basis: str, covariates: Sequence[Array]) -> list[tuple[float, ...]]:
    """One tuple a covariate, or nothing if the knots are the default ones."""
    placing = BASES[basis].knots
    if placing == "points":
        return _points(margin, np.column_stack([column.ravel() for column in covariates]))
    stored = margin["xp" if placing == "quantiles" else "knots"].numbers()
    outer = {"ps": margin["m"].number(2) + 1, "bs": margin["m"].number(3)}.get(basis, 0)
    if not (0 <= outer < (len(stored) - 1) / 2 and np.isfinite(stored).all()):
        raise damaged("a smooth lacks its knots")
    x = np.unique(covariates[0])
    knots = _at_quantiles(stored, x, basis) if placing == "quantiles" else _even(stored, x, int(outer), basis)
    return [tuple(knots.tolist())] if knots.size else []


def knots_at(margin: MarginSpec, k: int, frame: Frame) -> dict[str, Sequence[float]]:
    """End points serve at any k. mgcv needs a full set of knots to match k, so it gets the engine's."""
    from edf_audit.bases.basis import margin_for
    from edf_audit.bases.bspline import SplineRows
    from edf_audit.bases.covariates import Covariates

    basis = spline_basis(margin)
    kind = BASES[basis]
    given: dict[str, Sequence[float]] = {
        n: at for n, at in zip(margin.variables, margin.knots, strict=False) if at
    }
    if kind.knots == "points":
        return given if all(len(knots) >= k for knots in given.values()) else {}
    for name, knots in given.items():
        if len(knots) > 2 or (kind.knots == "quantiles" and not kind.cyclic):
            side = MarginSpec((name,), basis, () if margin.basis == "ad" else margin.order, (tuple(knots),))
            rows = margin_for(side, Covariates({name: numeric(frame, name).ravel()})).build(k).rows
            assert isinstance(rows, SplineRows)
            outer = 0 if kind.knots == "even" and not kind.cyclic else rows.degree
            given[name] = rows.knots[outer : len(rows.knots) - outer].tolist()
    return given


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


def stored_points(margin: RObject, dimension: int) -> Array:
    """A kernel's knots, one a row. ``Xu`` or ``knt`` holds them, less ``shift`` if there is one."""
    stored = (margin["Xu"] or margin["knt"]).numbers()
    shift = margin["shift"].numbers() if margin["shift"] else np.zeros(dimension)
    if (
        not stored.size
        or stored.size % dimension
        or shift.size != dimension
        or not np.isfinite(stored.sum() + shift.sum())
    ):
        raise damaged("a smooth lacks its knots")
    return stored.reshape(-1, dimension, order="F") + shift


def _points(margin: RObject, points: Array) -> list[tuple[float, ...]]:
    stored = stored_points(margin, points.shape[1])
    distinct = np.unique(points, axis=0)
    sampled = len(stored) == margin["xt"]["max.knots"].number(MAX_KNOTS) < len(distinct)
    if sampled or (len(stored) == len(distinct) and _same(np.sort(stored, 0), np.sort(distinct, 0))):
        return []
    return [tuple(_tidy(column).tolist()) for column in stored.T]


def _same(a: Array, b: Array) -> bool:
    return bool(np.abs(a - b).max() <= _TOLERANCE * np.ptp(a))


def _tidy(values: Array) -> Array:
    """Without the rounding error of undoing mgcv's arithmetic, so that 0 is printed as 0."""
    size = np.abs(values).max(initial=0)
    return np.round(values, 13 - int(np.ceil(np.log10(size)))) + 0.0 if 1e-100 < size < 1e100 else values
