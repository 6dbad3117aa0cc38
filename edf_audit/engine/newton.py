"""The outer problem: one Newton loop for every criterion."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edf_audit.engine.criteria import Evaluation
from edf_audit.errors import FitError
from edf_audit.frame import Array

_MAX_ITERATIONS = 100
_MAX_STEP = 5.0
_MAX_HALVINGS = 12
_NOISE = 1e-5  # a rise in the criterion that the inner fit's own tolerance can cause

Objective = Callable[[Array], Evaluation]


@dataclass(frozen=True, eq=False)
class Optimum:
    parameters: Array
    evaluation: Evaluation
    converged: bool


def minimise(objective: Objective, start: Array, low: Array, high: Array, tolerance: float = 5e-4) -> Optimum:
    """Stops when the next step would move no edf, and not the criterion, by more than ``tolerance``."""
    point = np.clip(start, low, high)
    current = objective(point)
    for _ in range(_MAX_ITERATIONS):
        step = _direction(current, point, low, high)
        if _settled(current, step, tolerance):
            return Optimum(point, current, True)
        found = _search(objective, current, point, _hasten(current, step), step, low, high)
        if found is None:
            return Optimum(point, current, _settled(current, np.clip(step, -0.4, 0.4), 40 * tolerance))
        point, current = found
    return Optimum(point, current, False)


def _direction(current: Evaluation, point: Array, low: Array, high: Array) -> Array:
    """Newton's step with the Hessian made positive definite. Parameters at a bound or at rest stay put."""
    gradient = current.gradient
    curvature = np.abs(current.hessian.diagonal())
    free = np.where(gradient > 0, point > low, point < high) & (np.abs(gradient) + curvature > 1e-9)
    step = np.zeros_like(point)
    if free.any():
        values, vectors = np.linalg.eigh(current.hessian[free][:, free])
        step[free] = -vectors @ (gradient[free] @ vectors / np.maximum(np.abs(values), 1e-10))
    return step / max(np.abs(step).max(initial=0) / _MAX_STEP, 1)


def _settled(current: Evaluation, step: Array, tolerance: float) -> bool:
    """On the plateau at λ = ∞ nothing moves, so a long step away from it, downhill, must still be taken."""
    if np.abs(current.edf_slopes @ step).max(initial=0) > tolerance or -current.gradient @ step > tolerance:
        return False
    concave = current.hessian.diagonal() < -1e-7
    return not (concave & (np.abs(step) > 0.5) & (np.abs(current.gradient) > 1e-7)).any()


def _hasten(current: Evaluation, step: Array) -> Array:
    """Near a plateau the criterion is exponential in ρ, and Newton's steps are all of length one."""
    count = len(current.edf_slopes)
    flat = np.zeros(len(step), dtype=bool)
    flat[:count] = current.edf_slopes.diagonal() < 0.2
    ratio = np.abs(current.gradient) / np.maximum(np.abs(current.hessian.diagonal()), 1e-300)
    flat &= (np.abs(step) > 0.7) & (np.abs(step) < 1.4) & (ratio > 0.7)
    return np.where(flat, step * np.where(current.hessian.diagonal() > 0, 4.0, 2.0), step)


def _search(
    objective: Objective, current: Evaluation, point: Array, bold: Array, step: Array, low: Array, high: Array
) -> tuple[Array, Evaluation] | None:
    trials = [bold] if (bold != step).any() else []
    for trial_step in (*trials, *(step / 2**halvings for halvings in range(_MAX_HALVINGS))):
        trial = np.clip(point + trial_step, low, high)
        try:
            evaluation = objective(trial)
        except FitError:
            continue
        rise = evaluation.value - current.value
        flatter = np.abs(evaluation.gradient).max() < np.abs(current.gradient).max()
        if (rise < 0 or (rise < _NOISE and flatter)) and np.isfinite(evaluation.hessian).all():
            return trial, evaluation
    return None
