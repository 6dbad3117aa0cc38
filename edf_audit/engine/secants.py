"""Newton steps from an outdated Hessian, corrected by the gradients since (Nocedal 1980)."""

from __future__ import annotations

from edf_audit.engine.factorisation import Factor
from edf_audit.model.frame import Array

_KEPT = 12


class Secants:
    """The latest moves, each with the fall in the downhill slope along it and the product of the two."""

    def __init__(self) -> None:
        self._last: tuple[Array, Array] | None = None
        self._pairs: list[tuple[Array, Array, float]] = []

    def step(self, factor: Factor, point: Array, slope: Array) -> Array:
        """The first is ``factor``'s own. A move along which the function is concave teaches nothing."""
        if self._last:
            move, fall = point - self._last[0], self._last[1] - slope
            if (curvature := float(move @ fall)) > 0:
                self._pairs = [*self._pairs, (move, fall, curvature)][-_KEPT:]
        self._last, shares = (point, slope), []
        for move, fall, curvature in reversed(self._pairs):
            shares.append(move @ slope / curvature)
            slope = slope - shares[-1] * fall
        step = factor.solve(slope)
        for move, fall, curvature in self._pairs:
            step = step + (shares.pop() - fall @ step / curvature) * move
        return step
