"""How far a smooth's fits at two sizes are likely to be from the true curve.

Mallows's Cp estimates the difference without bias, but it counts the noise in every direction that the larger
fit adds. Shrinking that noise away first makes the estimate much steadier where the two fits are close.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from edf_audit.engine.columns import Subset
from edf_audit.engine.shrinkage import posterior
from edf_audit.fitting.working_model import SmoothAtK, WorkingFit, WorkingModel
from edf_audit.model.frame import Array, Factor
from edf_audit.model.spec import Size

_IDENTIFIED = 1e-9  # the least share of a component's precision that must come from the data
_COMPONENTS = 64  # at least; doubled until they are three times the edf
_DEGREES, _POINTS = np.arange(2, 32), 500

# For a large fit: the posterior mean and variance, and the errors against it that are known, by size.
_truths: WeakKeyDictionary[SmoothAtK, tuple[Array, float, dict[Size, float]]] = WeakKeyDictionary()


def squared_errors(
    working: WorkingModel, fit: WorkingFit, index: int, small: SmoothAtK, large: SmoothAtK
) -> tuple[float, float]:
    """E ‖fit - truth‖² = ‖fit - posterior mean‖² + posterior variance, in units of the noise variance."""
    if large not in _truths:
        mean, variance = _posterior(working, index, large)
        assert large.scan is not None
        gap = large.coefficients - mean
        own = float(gap @ (large.scan.squares.gram @ gap)) / large.noise + variance
        _truths[large] = mean, variance, {large.size: own}
    mean, variance, errors = _truths[large]
    if small.size not in errors:
        gap = working.predictor(small.term, small.coefficients) - working.predictor(large.term, mean)
        errors[small.size] = working.net_square(fit, index, gap) / large.noise + variance
    return errors[small.size], errors[large.size]


def _posterior(working: WorkingModel, index: int, large: SmoothAtK) -> tuple[Array, float]:
    """The true curve's coefficients. The free components and the very rough ones are left as fitted."""
    assert large.scan is not None
    spectrum, squares = large.scan.at_optimum(), large.scan.squares
    known = np.flatnonzero(spectrum.information > _IDENTIFIED)
    free, count = int((known < spectrum.null_dim).sum()), _COMPONENTS
    while count < 3 * large.edf:
        count *= 2
    known, unit = known[free:count], np.sqrt(large.noise)
    if not len(known):
        return large.coefficients, free
    curves = spectrum.basis(known) / np.sqrt(spectrum.information[known])
    mean, variance = posterior(squares.score @ curves / unit, _by_degree(working, index, large, curves))
    fitted = large.coefficients @ np.asarray(squares.gram) @ curves
    return large.coefficients + curves @ (mean * unit - fitted), variance + free


def _by_degree(working: WorkingModel, index: int, large: SmoothAtK, curves: Array) -> list[Array]:
    """For a smooth of one covariate, the components rotated into polynomials of rising degree.

    A natural spline's components are straight at the ends, so a curve that bends there needs many of them.
    """
    name, *others = working.model.spec.smooths[index].variables
    x = working.model.frame[name]
    if others or isinstance(x, Factor) or x.ndim > 1:
        return []
    own = large.term.block.rows
    rows = own.at if isinstance(own, Subset) and len(own) == len(x) else np.arange(len(x))
    rows = rows[np.argsort(x[rows])[:: max(len(rows) // _POINTS, 1)]]
    stacked = rows + working.model.spec.smooths[index].predictor * len(x)
    weights = working.weights.values[stacked, None]
    angles = np.arccos(np.clip(2 * (x[rows] - x.min()) / np.ptp(x) - 1, -1, 1))
    columns = large.term.block.take(stacked).times(curves) * weights
    polynomials = np.cos(angles[:, None] * _DEGREES)
    return [np.linalg.qr(columns.T @ polynomials, mode="complete")[0]]
