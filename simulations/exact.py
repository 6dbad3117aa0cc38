"""Quantities that follow from the design and the known truth, with no search by the engine."""

from __future__ import annotations

from functools import cache

import numpy as np

from edf_audit.api.internals import Array
from simulations.batched import Smoother

_POINTS = 4001


def true_edf(full: Smoother, truth: Array, noise: float) -> float:
    """The edf at the λ with the least expected squared error.

    A component with signal a, of which a share h is kept, adds (1 - h)²a² + h²σ² to that error.
    """
    information = full.spectrum.information
    signal = ((truth - truth.mean()) @ full.curves) ** 2 / information

    def best(log_t: Array) -> Array:
        kept = information / full.spectrum.diagonal(log_t)
        return log_t[np.argmin((1 - kept) ** 2 @ signal + noise**2 * (kept**2).sum(axis=1))]

    step = full.grid[1] - full.grid[0]
    return float(full.spectrum.edf(best(best(full.grid) + np.linspace(-step, step, 101))))


@cache
def penalty_scale(smoother: Smoother) -> float:
    """What turns λ into the multiplier of ∫f''², for x in [0, 1]: mgcv rescales the penalty at every k.

    It is measured on the smoothest penalised curve. A P-spline's penalty only approximates that integral.
    """
    x, direction = np.linspace(0, 1, _POINTS), smoother.spectrum.basis()[:, smoother.spectrum.null_dim]
    curve = smoother.design.smooth_block(0, {"x": x}).times(direction)
    roughness = np.sum(np.diff(curve, 2) ** 2) * (_POINTS - 1) ** 3
    return float(smoother.term.penalties[:, 0] @ direction**2 / roughness)


def influence_trace(smoother: Smoother, sp: float) -> float:
    """The trace of the model's influence matrix, from a QR of the rows stacked on the penalty's root."""
    columns = np.column_stack([np.ones(smoother.n), smoother.term.block.dense()])
    root = np.diag(np.sqrt(sp * np.append(0, smoother.term.penalties)))
    return float(np.sum(np.linalg.qr(np.vstack([columns, root]))[0][: smoother.n] ** 2))


def polynomial_aic(x: Array, responses: Array, degree: int) -> Array:
    """The AIC of a least squares polynomial for each response, counting the scale as a parameter."""
    q = np.linalg.qr(np.vander(x, degree + 1))[0]
    deviance = np.sum((responses - responses @ q @ q.T) ** 2, axis=1)
    return len(x) * (np.log(2 * np.pi * deviance / len(x)) + 1) + 2 * (degree + 2)
