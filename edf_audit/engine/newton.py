"""The outer problem: one Newton loop for every criterion."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from edf_audit.engine.criteria import Evaluation
from edf_audit.engine.linalg import Cholesky
from edf_audit.model.errors import FitError
from edf_audit.model.frame import Array

TOLERANCE = 5e-4  # in edf and in the criterion
_MAX_ITERATIONS = 100
_PATIENCE = 15  # iterations after which a slow search pays for exact Hessians
_STEEPEST_ITERATIONS = 40
_CRAWL = 0.03
_MAX_STEP = 5.0
_MAX_HALVINGS = 12
_MAX_RETREATS = 4
_DWINDLED, _MOST_BLOCKED = 1e-3, 2  # the length of a step that gets nowhere, and how many such are taken
_MISJUDGED = 0.8
_OVERSHOT = 4.0  # times the step to a parabola's lowest point
_STRIDE = 2.0
_STILL = 0.01  # in edf for each unit of log λ
_FIRST_SHIFTS = (0, 3, 8, 16)
_DIFFERENCE = 0.02
_REMEASURED = 0.1  # the move in a parameter after which a slow search differences its Hessian again
_SHORT = 0.6  # a step along which the Hessian changes about linearly
_NEGLIGIBLE = 1e-4  # a step along which the change in the gradient is mostly noise
_LEVEL = 2e-3  # a gradient at which a search that can go no further has reached a valley's floor
_FLAT = 1e-10  # the least curvature
_MANY = 30  # parameters
_NOISE = 1e-5  # a rise in the criterion that the inner fit's own tolerance can cause

Objective = Callable[[Array], Evaluation]
_Landing = tuple[Array, Evaluation]  # a point, and the criterion there


@dataclass(frozen=True, eq=False)
class Optimum:
    parameters: Array
    evaluation: Evaluation
    converged: bool
    objective: Objective

    def exact_hessian(self) -> Array:
        return _exact_hessian(self.objective, self.parameters, self.evaluation)


def minimise(
    objective: Objective,
    start: Array,
    low: Array,
    high: Array,
    tolerance: float = TOLERANCE,
    *,
    steepest_if_nonconvex: bool = False,
    exact: bool = False,
    abandon: Callable[[Array, Evaluation], bool] | None = None,
) -> Optimum:
    """Stops when the next step would move no edf, and not the criterion, by more than ``tolerance``.

    Going ``steepest_if_nonconvex`` is the route which ?magic describes for Gaussian GCV, and where there are
    several minima the route decides which is found.
    For the same reason, GCV for other families needs ``exact`` Hessians from the first step.
    The search ends unconverged at any point that the caller would ``abandon``.
    """
    point, current = _first(objective, start, low, high)
    hessians, blocked = _Hessians(objective), 0
    for iteration in range(_MAX_ITERATIONS):
        if abandon and abandon(point, current):
            return Optimum(point, current, False, objective)
        slow = iteration >= _PATIENCE
        short = 0 if iteration == _PATIENCE else _REMEASURED if slow else _SHORT
        current = replace(current, hessian=hessians.at(point, current, exact or slow, short))
        step = _direction(current, point, low, high)
        if _settled(current, step, tolerance):
            return Optimum(point, current, True, objective)
        if (
            steepest_if_nonconvex
            and iteration < _STEEPEST_ITERATIONS
            and (descent := _steepest(current, point, low, high)).any()
        ):
            step = _within_reach(current, descent)
        bold = _leave_plateaus(current, _hasten(current, step))
        found = _search(objective, current, point, bold, step, low, high)
        if found is None:
            break
        if (blocked := blocked + _blocked(point, current, found)) > _MOST_BLOCKED:
            return Optimum(*found, False, objective)
        if not steepest_if_nonconvex and (bold == step).all():
            found = _retreat(objective, current, point, found, low, high)
        point, current = found
    stalled = np.abs(current.gradient[_free(current, point, low, high)]).max(initial=0) < _LEVEL
    converged = stalled or _settled(current, np.clip(step, -0.4, 0.4), 40 * tolerance)
    return Optimum(point, current, bool(converged), objective)


def deeper_neighbour(optimum: Optimum, along: Callable[[int, Array], list[float]]) -> Array | None:
    """The lowest point that is one stride from a minimum along one axis, if it is lower still.

    ``along`` gives the criterion at some distances from the minimum on an axis.
    """
    point, here = optimum.parameters, optimum.evaluation
    best, lowest = None, here.value - _LEVEL
    strides = np.array([-_STRIDE, _STRIDE])
    for axis in np.flatnonzero(here.edf_slopes.diagonal() > _STILL).tolist():
        with suppress(FitError):
            for stride, value in zip(strides, along(axis, strides), strict=True):
                if value < lowest:
                    best, lowest = point + stride * (np.arange(len(point)) == axis), value
    return best


def _first(objective: Objective, start: Array, low: Array, high: Array) -> _Landing:
    """A start can be too rough for a fit or its criterion to exist, so it is smoothed until they do."""
    for shift in _FIRST_SHIFTS:
        point = np.clip(start + shift, low, high)
        try:
            return point, _checked(objective, point)
        except FitError as error:
            failure = error
    raise failure


def _checked(objective: Objective, point: Array) -> Evaluation:
    evaluation = objective(point)
    if not np.isfinite(evaluation.value + evaluation.gradient.sum() + evaluation.hessian.sum()):
        raise FitError("the smoothness criterion is not finite; the model may have too few rows")
    return evaluation


def _exact_hessian(objective: Objective, point: Array, current: Evaluation) -> Array:
    """With differences of the exact gradient in the columns where moving weights matter."""
    hessian = current.hessian.copy()
    for index in current.inexact:
        beside = point + _DIFFERENCE * (np.arange(len(point)) == index)
        with suppress(FitError):
            change = _checked(objective, beside).gradient - current.gradient
            hessian[index] = hessian[:, index] = change / _DIFFERENCE
    return hessian


@dataclass(eq=False)
class _Hessians:
    """What a Hessian leaves out is learnt from the gradients along short steps, by Powell's (1970) update.

    After a long step it is forgotten or, if the Hessian is to be ``exact``, measured afresh.
    """

    objective: Objective
    _last: _Landing | None = None
    _addition: Array | float = 0.0

    def at(self, point: Array, current: Evaluation, exact: bool, short: float) -> Array:
        last, self._last = self._last, (point, current)
        if not len(current.inexact):
            return current.hessian
        own = np.bincount(current.inexact, minlength=len(point)) > 0
        new = last is None or (exact and not np.isin(current.inexact, last[1].inexact).all())
        if last is None or new or np.abs(point - last[0])[own].max() >= short:
            hessian = _exact_hessian(self.objective, point, current) if exact else current.hessian
            self._addition = hessian - current.hessian
            return hessian
        step, before, addition = point - last[0], last[1], np.outer(own, own) * self._addition
        missed = current.gradient - before.gradient - (current.hessian + before.hessian) @ step / 2
        if np.abs(step := step * own).max() > _NEGLIGIBLE:
            missed, along = missed * own - addition @ step, step / (step @ step)
            change = np.outer(missed - along * (missed @ step) / 2, along)
            addition += change + change.T
        self._addition = addition
        return current.hessian + addition


def _free(current: Evaluation, point: Array, low: Array, high: Array) -> Array:
    """Parameters at a bound or at rest stay put."""
    gradient, curvature = current.gradient, np.abs(current.hessian.diagonal())
    return np.where(gradient > 0, point > low, point < high) & (np.abs(gradient) + curvature > 1e-9)


def _direction(current: Evaluation, point: Array, low: Array, high: Array) -> Array:
    """Newton's step with the Hessian made positive definite."""
    gradient, free = current.gradient, _free(current, point, low, high)
    step = np.zeros_like(point)
    if free.any():
        step[free] = -_definite_solve(current.hessian[free][:, free], gradient[free])
    return step / max(np.abs(step).max(initial=0) / _MAX_STEP, 1)


def _definite_solve(hessian: Array, gradient: Array) -> Array:
    """With each eigenvalue at its absolute size. Among many, it pays to see first whether any needs that."""
    if len(hessian) >= _MANY:
        with suppress(FitError):
            Cholesky(hessian, -_FLAT)
            return Cholesky(hessian).solve(gradient)
    values, vectors = np.linalg.eigh(hessian)
    return vectors @ (gradient @ vectors / np.maximum(np.abs(values), _FLAT))


def _steepest(current: Evaluation, point: Array, low: Array, high: Array) -> Array:
    """A step of largest component one; none where the criterion is convex, or so level as to crawl."""
    free = _free(current, point, low, high)
    steepness = np.abs(current.gradient[free]).max(initial=0)
    if steepness < _CRAWL or np.linalg.eigvalsh(current.hessian[free][:, free])[0] >= 0:
        return np.zeros_like(point)
    return -current.gradient * free / steepness


def _within_reach(current: Evaluation, step: Array) -> Array:
    """Without the halvings that cannot succeed, as they go far up the other side of a narrow valley."""
    while step @ current.hessian @ step > -_OVERSHOT * current.gradient @ step > 0:
        step = step / 2
    return step


def _settled(current: Evaluation, step: Array, tolerance: float) -> bool:
    """On the plateau at λ = ∞ nothing moves, so a long step away from it, downhill, must still be taken."""
    if np.abs(current.edf_slopes @ step).max(initial=0) > tolerance or -current.gradient @ step > tolerance:
        return False
    concave = current.hessian.diagonal() < -1e-7
    return not (concave & (np.abs(step) > 0.5) & (np.abs(current.gradient) > 1e-7)).any()


def _blocked(point: Array, current: Evaluation, found: _Landing) -> bool:
    """Where the coefficients jump between two minima the criterion has a cliff, along which steps dwindle."""
    steep = np.abs(found[1].gradient).max() > max(np.abs(current.gradient).max() / 2, 1)
    return bool(steep and np.abs(found[0] - point).max() < _DWINDLED)


def _retreat(
    objective: Objective, current: Evaluation, point: Array, found: _Landing, low: Array, high: Array
) -> _Landing:
    """A step whose fall is far from the quadratic model's may have jumped a valley, so it is shortened."""
    for _ in range(_MAX_RETREATS):
        step = found[0] - point
        if _foreseen(current, step, found[1]):
            break
        shorter = _search(objective, current, point, step / 2, step / 2, low, high)
        if shorter is None:
            break
        found = shorter
    return found


def _foreseen(current: Evaluation, step: Array, found: Evaluation) -> bool:
    expected = float(current.gradient @ step + step @ current.hessian @ step / 2)
    actual = found.value - current.value
    return abs(expected - actual) < _MISJUDGED * max(abs(expected), abs(actual)) + 1e-3


def _hasten(current: Evaluation, step: Array) -> Array:
    """Near a plateau the criterion is exponential in ρ, and Newton's steps are all of length one.

    There its slope is no more than a few times the edf's. Penalties that overlap approach theirs together.
    """
    count, curvature, steepness = (
        len(current.edf_slopes),
        current.hessian.diagonal(),
        np.abs(current.gradient),
    )
    if not ((curvature > 0) | (steepness < _LEVEL)).all():
        return step
    flat, moving = np.zeros(len(step), dtype=bool), np.abs(current.edf_slopes.diagonal())
    flat[:count] = (moving < 0.2) & (steepness[:count] < 3 * moving + _CRAWL)
    flat &= (np.abs(step) > 0.7) & (np.abs(step) < 1.4) & (curvature > 0)
    flat &= (steepness > 0.7 * curvature) | (steepness < _CRAWL)
    return np.where(flat, 4 * step, step)


def _leave_plateaus(current: Evaluation, step: Array) -> Array:
    """Downhill from a plateau, those steps can be taken all at once for as long as no edf moves."""
    count, curvature = len(current.edf_slopes), current.hessian.diagonal()
    strides = np.zeros(len(step))
    strides[:count] = np.log(_STILL / np.clip(np.abs(current.edf_slopes.diagonal()), 1e-12, _STILL))
    exponential = (np.abs(np.abs(current.gradient) + curvature) < -0.2 * curvature) & (np.abs(step) > 0.7)
    return np.where(exponential & (strides > np.abs(step)), -np.sign(current.gradient) * strides, step)


def _search(
    objective: Objective, current: Evaluation, point: Array, bold: Array, step: Array, low: Array, high: Array
) -> _Landing | None:
    """The ``bold`` step, and then halvings of the plain one: not all of it, if boldness was not at fault."""
    trials = [bold] * bool((bold != step).any()) + [step / 2**halvings for halvings in range(_MAX_HALVINGS)]
    while trials:
        trial = np.clip(point + (taken := trials.pop(0)), low, high)
        try:
            evaluation = _checked(objective, trial)
        except FitError:
            continue
        rise = evaluation.value - current.value
        flatter = np.abs(evaluation.gradient).max() < np.abs(current.gradient).max()
        if rise < 0 or (rise < _NOISE + 1e-12 * abs(current.value) and flatter):
            return trial, evaluation
        if taken is bold and rise > (np.abs(current.gradient) + np.abs(evaluation.gradient)) @ abs(
            bold - step
        ):
            trials.pop(0)
    return None
