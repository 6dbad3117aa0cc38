"""Placing knots."""

from __future__ import annotations

import numpy as np

from edf_audit.model.frame import Array
from edf_audit.model.spec import MarginSpec


def user_knots(spec: MarginSpec) -> Array:
    """The sorted knots given for a basis of one covariate; empty if there are none."""
    return np.sort(np.array(spec.knots[0] if spec.knots else (), dtype=float))


def spread(values: Array, count: int) -> Array:
    """Evenly spaced quantiles of sorted values: the ends are kept, and so is the pattern of spacing."""
    at = np.linspace(0, len(values) - 1, count)
    below = at.astype(np.intp)
    above = np.minimum(below + 1, len(values) - 1)
    return values[below] + (at - below) * (values[above] - values[below])


def clamped(knots: Array) -> Array:
    """The whole sequence for cubic B-splines with these break points."""
    return np.concatenate([knots[[0, 0, 0]], knots, knots[[-1, -1, -1]]])


def continued(knots: Array, degree: int) -> Array:
    """The whole sequence for B-splines with these break points, carried on at their mean spacing."""
    steps = np.arange(1, degree + 1) * (knots[-1] - knots[0]) / (len(knots) - 1)
    return np.concatenate([knots[0] - steps[::-1], knots, knots[-1] + steps])


def periodic(knots: Array, degree: int) -> Array:
    """The whole sequence for B-splines with these break points, the last of which is the first again."""
    turns, at = np.divmod(np.arange(-degree, len(knots) + degree), len(knots) - 1)
    sequence = knots[at] + turns * (knots[-1] - knots[0])
    sequence[degree : degree + len(knots)] = knots
    return sequence
