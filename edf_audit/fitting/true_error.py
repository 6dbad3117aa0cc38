"""How far a smooth's fits at two sizes are likely to be from the true curve.

Mallows's Cp estimates the difference without bias, but it counts the noise in every direction that the larger
fit adds. Shrinking that noise away first makes the estimate much steadier where the two fits are close.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from edf_audit.engine.shrinkage import posterior
from edf_audit.fitting.working_model import SmoothAtK, WorkingFit, WorkingModel
from edf_audit.model.frame import Array

_IDENTIFIED = 1e-9  # the least share of a component's precision that must come from the data
_COMPONENTS = 64  # at least; doubled until they are three times the edf

_truths: WeakKeyDictionary[SmoothAtK, tuple[Array, float]] = WeakKeyDictionary()


def squared_errors(
    working: WorkingModel, fit: WorkingFit, index: int, small: SmoothAtK, large: SmoothAtK
) -> tuple[float, float]:
    """E ‖fit - truth‖² = ‖fit - posterior mean‖² + posterior variance, in units of the noise variance."""
    if large not in _truths:
        _truths[large] = _posterior(large)
    mean, variance = _truths[large]
    truth = working.predictor(large.term, mean)
    gaps = (working.predictor(each.term, each.coefficients) - truth for each in (small, large))
    before, after = (working.net_square(fit, index, gap) / large.noise + variance for gap in gaps)
    return before, after


def _posterior(large: SmoothAtK) -> tuple[Array, float]:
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
    curves = spectrum.basis[:, known] / np.sqrt(spectrum.information[known])
    mean, variance = posterior(squares.score @ curves / unit)
    fitted = large.coefficients @ np.asarray(squares.gram) @ curves
    return large.coefficients + curves @ (mean * unit - fitted), variance + free
