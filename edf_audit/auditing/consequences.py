"""What changes between the model as fitted and a larger one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edf_audit.diagnosing.rows import RowIndex
from edf_audit.fitting import Fit
from edf_audit.model.frame import Array, Factor, Frame, numeric, take_rows, values
from edf_audit.model.results import Coefficient, Curve
from edf_audit.model.shift import Shift
from edf_audit.model.spec import SmoothSpec

_LINE_POINTS, _SURFACE_POINTS = 321, 28
_SHIFT_ROWS, _RUG_ROWS = 400, 2000


def coefficients(fitted: Fit, limit: Fit | None) -> tuple[Coefficient, ...]:
    later = {name: (estimate, se) for name, estimate, se in limit.parametric()} if limit else {}
    return tuple(Coefficient(name, *own, *later.get(name, ())) for name, *own in effects(fitted))


def effects(fit: Fit) -> list[tuple[str, float, float]]:
    """The parametric coefficients that mean something one at a time, as those of ns() and bs() do not."""
    return [row for row in fit.parametric() if row[0] not in fit.design.incidental]


def shift(index: int, fitted: Fit, revised: Fit, rows: RowIndex) -> Shift:
    frame = shift_rows(fitted.spec.smooths[index], rows)
    return shift_between(fitted.smooth_values(index, frame), revised.smooth_values(index, frame), frame)


def shift_rows(smooth: SmoothSpec, rows: RowIndex) -> Frame:
    """A move is measured at observed covariate values, which for a matrix are those of its cells."""
    sample = rows.sample(np.flatnonzero(rows.of(smooth)), _SHIFT_ROWS)
    frame = take_rows({name: rows.frame[name] for name in smooth.variables}, sample)
    width = max(values(column).size // len(sample) for column in frame.values())
    cells = (np.arange(len(sample)), np.arange(len(sample)) % width)
    return {name: x if isinstance(x, Factor) or x.ndim == 1 else x[cells] for name, x in frame.items()}


def shift_between(first: tuple[Array, Array], second: tuple[Array, Array], frame: Frame) -> Shift:
    """From a smooth's values and standard errors in two fits.

    A centred smooth's standard error falls to nearly zero where the curve crosses zero, and everywhere if
    it is shrunk away. So the unit is the larger of the two fits' errors, and at least their mean.
    """
    (before, before_se), (after, after_se) = first, second
    unit = np.maximum(before_se, after_se)
    moves = np.abs(after - before) / np.maximum(unit, max(unit.mean(), 1e-300))
    row = int(moves.argmax())
    share = float(np.abs(after - before).max() / max(np.ptp(after), np.ptp(before), 1e-300))
    at = {name: float(x[row]) for name, x in frame.items() if not isinstance(x, Factor)}
    return Shift(float(moves[row]), share, at)


@dataclass(frozen=True, eq=False)
class Grid:
    """Where a smooth is drawn: along its first two covariates, with any others at their medians."""

    names: tuple[str, ...]
    axes: tuple[Array, ...]
    frame: Frame

    def values(self, fit: Fit, index: int) -> tuple[Array, Array]:
        shape = tuple(map(len, self.axes))
        estimate, se = fit.smooth_values(index, self.frame)
        return estimate.reshape(shape), se.reshape(shape)


def grid(smooth: SmoothSpec, rows: RowIndex) -> Grid | None:
    """None for a smooth of a factor or a matrix."""
    if rows.numeric(smooth.variables) != smooth.variables:
        return None
    columns = {name: numeric(rows.frame, name)[rows.of(smooth)] for name in smooth.variables}
    names = smooth.variables[:2]
    count = _LINE_POINTS if len(names) == 1 else _SURFACE_POINTS
    axes = tuple(np.linspace(columns[name].min(), columns[name].max(), count) for name in names)
    mesh = [part.ravel() for part in np.meshgrid(*axes, indexing="ij")]
    held = {name: np.full(len(mesh[0]), np.median(x)) for name, x in columns.items()}
    return Grid(names, axes, {**held, **dict(zip(names, mesh, strict=True))})


def curve(index: int, fitted: Fit, revised: Fit, residuals: Array, rows: RowIndex) -> Curve | None:
    """``residuals`` are the working residuals with a large k."""
    smooth = fitted.spec.smooths[index]
    if (where := grid(smooth, rows)) is None:
        return None
    sample = rows.sample(np.flatnonzero(rows.of(smooth)), _RUG_ROWS)
    block = revised.design.smooths[index].block.take(sample)
    partial = block.times(revised.solution.coefficients[revised.spans[index]]) + residuals[sample]
    if smooth.by is not None and smooth.level is None:
        partial = partial / numeric(rows.frame, smooth.by)[sample]
    points = tuple(numeric(rows.frame, name)[sample] for name in where.names)
    before, after = where.values(fitted, index), where.values(revised, index)
    return Curve(where.names, where.axes, *before, *after, revised.sizes[index], points, partial)
