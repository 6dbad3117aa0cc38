"""statsmodels' ``BSplines`` and ``CyclicCubicSplines``, at any ``df``.

statsmodels adds 2·alpha·``cov_der2`` to the deviance, so every root carries a factor √2 and λ is its alpha.
``options["constraint"]`` is "first" (the first B-spline is left out), "center" or None. Beside an intercept
they all give the same fit, and the reader asks for None, which the design then centres.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edf_audit.bases.basis import Basis, Margin
from edf_audit.bases.bspline import SplineRows, derivative_band
from edf_audit.bases.covariates import chain
from edf_audit.bases.cubic import CyclicCubic
from edf_audit.bases.knots import spread
from edf_audit.bases.penalties import complement
from edf_audit.engine.columns import Block
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array, numeric, row_count
from edf_audit.model.spec import MarginSpec


def quantile_knots(x: Array, df: int, degree: int) -> Array:
    return _clamped(np.quantile(x, np.linspace(0, 1, df - degree + 1)), degree)


def equal_knots(x: Array, df: int, degree: int) -> Array:
    return x.min() + np.arange(-degree, df + 1) * (np.ptp(x) / (df - degree))


def same_knots(first: Array, second: Array) -> bool:
    return len(first) == len(second) and bool(np.abs(first - second).max() <= 1e-9 * np.ptp(first))


def knots_at(spec: MarginSpec, x: Array, df: int) -> Array:
    """The whole knot sequence, by the rule that gave the model's own.

    Knots that the user placed keep their pattern of spacing. Where ties would make quantiles coincide, and
    the basis fall apart, the quantiles are those of the distinct values.
    """
    own, degree = np.array(spec.knots[0]), int(spec.order[0])
    own_df = len(own) - degree - 1
    if df == own_df:
        return own
    if same_knots(own, equal_knots(x, own_df, degree)):
        return equal_knots(x, df, degree)
    if not same_knots(own, _bounded(quantile_knots(x, own_df, degree), own, degree)):
        return _clamped(spread(np.unique(own[degree : own_df + 1]), df - degree + 1), degree)
    knots = quantile_knots(x, df, degree)
    if (np.diff(knots[degree : df + 1]) == 0).any():
        knots = quantile_knots(np.unique(x), df, degree)
    return _bounded(knots, own, degree)


def _bounded(knots: Array, own: Array, degree: int) -> Array:
    """With the ends of the model's own knots, which the user may have set beyond the data."""
    return _clamped(np.concatenate([own[:1], knots[degree + 1 : -degree - 1], own[-1:]]), degree)


def _clamped(breaks: Array, degree: int) -> Array:
    return np.pad(breaks, degree, mode="edge")


class StatsmodelsBSpline(Margin):
    @property
    def smallest(self) -> int:
        return int(self.spec.order[0]) + 1

    def build(self, k: int) -> Basis:
        name, degree = self.spec.variables[0], int(self.spec.order[0])
        knots = knots_at(self.spec, numeric(self.data.frame, name), k)
        if knots[k - 1] == knots[k]:
            raise UnsupportedError(f"the knots of {name} coincide at their upper end")
        empty = int((knots[degree + 1 :] == knots[0]).sum())  # B-splines that ties left with no support
        knots = knots[empty:]
        basis = Basis(SplineRows(name, knots, degree), None, (_curvature_root(knots, degree),))
        return basis if empty and self.spec.options["constraint"] == "first" else _constrained(basis, self)


class StatsmodelsCyclic(CyclicCubic):
    """mgcv's "cc", but ``df`` counts the coefficients and not the knots, of which there is one more."""

    @property
    def smallest(self) -> int:
        return 3

    @property
    def largest(self) -> None:
        return None

    def reserve(self, sizes: Sequence[int]) -> None:
        super().reserve([size + 1 for size in sizes])

    def build(self, k: int) -> Basis:
        basis = super().build(k + 1)
        return _constrained(replace(basis, roots=(np.sqrt(2) * basis.roots[0],)), self)


def _curvature_root(knots: Array, degree: int) -> Array:
    """Simpson's rule, on four steps between knots, for the squared second derivative over all the knots."""
    breaks = np.unique(knots)
    steps = np.diff(breaks)[:, None] / 4
    points = np.append(breaks[:-1, None] + steps * np.arange(4), breaks[-1])
    weights = np.append(steps * np.array([1, 4, 2, 4]) / 3, 0.0)
    weights[4::4] += steps[:, 0] / 3
    root = np.sqrt(2 * weights)[:, None] * Block(derivative_band(points, knots, degree, 2)).dense()
    repeats = np.unique(knots[degree + 1 : -degree - 1], return_counts=True)[1]
    broken = np.clip(repeats - (degree - 1), 0, 2).sum()  # a repeated knot frees the slope, then the value
    _, sizes, directions = np.linalg.svd(np.asarray_chkfinite(root), full_matrices=False)
    return (sizes[:, None] * directions)[: root.shape[1] - 2 - broken]


def _constrained(basis: Basis, margin: Margin) -> Basis:
    constraint, frame = margin.spec.options["constraint"], margin.data.frame
    if constraint is None:
        return basis
    if constraint == "center":
        kept = complement(basis.block(frame).transposed_times(np.ones(row_count(frame)))[None])
    else:
        kept = np.eye(basis.roots[0].shape[1])[:, 1:]
    return Basis(basis.rows, chain(basis.transform, kept), (basis.roots[0] @ kept,), free_constant=False)
