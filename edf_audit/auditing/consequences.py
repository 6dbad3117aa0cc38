"""What changes between the model as fitted and a larger one."""

from __future__ import annotations

import numpy as np

from edf_audit.auditing.rows import RowIndex
from edf_audit.fitting import Fit
from edf_audit.model.frame import Array, Frame, numeric, take_rows
from edf_audit.model.results import Coefficient, Curve, Shift

_LINE_POINTS, _SURFACE_POINTS = 321, 28
_SHIFT_ROWS, _RUG_ROWS = 400, 2000


def coefficients(fitted: Fit, limit: Fit | None) -> tuple[Coefficient, ...]:
    later = {name: (estimate, se) for name, estimate, se in limit.parametric()} if limit else {}
    return tuple(Coefficient(name, *own, *later.get(name, ())) for name, *own in fitted.parametric())


def shift(index: int, fitted: Fit, limit: Fit, rows: RowIndex) -> Shift:
    """Measured at observed covariate values.

    A centred smooth's standard error falls to nearly zero where the curve crosses zero, and everywhere if
    it is shrunk away. So the unit is the larger of the two fits' errors, and at least their mean.
    """
    smooth = fitted.spec.smooths[index]
    sample = rows.sample(np.flatnonzero(rows.of(smooth)), _SHIFT_ROWS)
    frame = take_rows({name: rows.frame[name] for name in smooth.variables}, sample)
    (before, before_se), (after, after_se) = (fit.smooth_values(index, frame) for fit in (fitted, limit))
    unit = np.maximum(before_se, after_se)
    moves = np.abs(after - before) / np.maximum(unit, max(unit.mean(), 1e-300))
    row = int(moves.argmax())
    share = float(np.abs(after - before).max() / max(np.ptp(after), np.ptp(before), 1e-300))
    at = {name: float(numeric(frame, name)[row]) for name in rows.numeric(smooth.variables)}
    return Shift(float(moves[row]), share, at)


def curve(index: int, fitted: Fit, revised: Fit, residuals: Array, rows: RowIndex) -> Curve | None:
    """``residuals`` are the working residuals at the limit."""
    smooth = fitted.spec.smooths[index]
    if rows.numeric(smooth.variables) != smooth.variables:
        return None
    own = np.flatnonzero(rows.of(smooth))
    names, sample = smooth.variables[:2], rows.sample(own, _RUG_ROWS)
    columns = {name: numeric(rows.frame, name)[own] for name in smooth.variables}
    count = _LINE_POINTS if len(names) == 1 else _SURFACE_POINTS
    axes = tuple(np.linspace(columns[name].min(), columns[name].max(), count) for name in names)
    grid = _grid(dict(zip(names, axes, strict=True)), columns)
    shape = tuple(map(len, axes))
    before, after = (
        [part.reshape(shape) for part in fit.smooth_values(index, grid)] for fit in (fitted, revised)
    )
    part = revised.design.smooths[index].block.times(revised.solution.coefficients[revised.spans[index]])
    partial = (part + residuals)[sample]
    if smooth.by is not None and smooth.level is None:
        partial = partial / numeric(rows.frame, smooth.by)[sample]
    points = tuple(numeric(rows.frame, name)[sample] for name in names)
    return Curve(names, axes, before[0], before[1], after[0], after[1], revised.sizes[index], points, partial)


def _grid(axes: dict[str, Array], columns: dict[str, Array]) -> Frame:
    mesh = [part.ravel() for part in np.meshgrid(*axes.values(), indexing="ij")]
    held = {name: np.full(len(mesh[0]), np.median(x)) for name, x in columns.items() if name not in axes}
    return {**held, **dict(zip(axes, mesh, strict=True))}
