"""The true curves. The audit's constants are chosen on TUNING; the reported scores come from SCORING."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edf_audit.api.internals import Array

Shape = Callable[[Array, float], Array]  # of x in [0, 1] and a complexity from 0 (gentle) to 1 (rough)


def bell(x: Array, centre: float, width: float) -> Array:
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


def between(gentle: float, rough: float, complexity: float) -> float:
    return gentle * (rough / gentle) ** complexity


_TUNING: dict[str, Shape] = {
    "sine": lambda x, c: np.sin(2 * np.pi * between(0.5, 12, c) * x),
    "bump": lambda x, c: bell(x, 0.4, between(0.3, 0.02, c)),
    "step": lambda x, c: np.tanh((x - 0.55) * between(2, 120, c)),
    "chirp": lambda x, c: np.sin(2 * np.pi * between(0.6, 9, c) * x * x),
    "ripple": lambda x, c: 2 * x + 0.6 * c * np.sin(2 * np.pi * between(1, 20, c) * x),
    "polynomial": lambda x, c: (
        0.2 * x**11 * (10 * (1 - x)) ** 6 + 10 * (10 * x) ** 3 * (1 - x) ** between(4, 30, c)
    ),
    "kink": lambda x, c: np.abs(x - 0.3) ** between(2.5, 0.3, c),
    "beats": lambda x, c: (
        np.sin(2 * np.pi * between(0.3, 5, c) * x + 1) + 0.6 * np.sin(2 * np.pi * between(0.5, 9, c) * x)
    ),
    "decay": lambda x, c: np.exp(-x * between(1, 60, c)),
    "plateau": lambda x, c: np.tanh((x - 0.25) * (s := between(2, 80, c))) - 0.8 * np.tanh((x - 0.7) * s),
    "power law": lambda x, c: np.sum(
        [np.cos(np.pi * j * x + j * j) / j ** between(3.5, 0.9, c) for j in range(1, 40)], axis=0
    ),
    "spike": lambda x, c: np.sin(3 * x) + 1.5 * c * bell(x, 0.65, between(0.2, 0.015, c)),
}
_SCORING: dict[str, Shape] = {
    "damped wave": lambda x, c: np.exp(-2 * x) * np.cos(2 * np.pi * between(0.4, 11, c) * x),
    "three peaks": lambda x, c: (
        bell(x, 0.2, width := between(0.3, 0.025, c)) - 0.7 * bell(x, 0.5, width) + 0.8 * bell(x, 0.85, width)
    ),
    "runge": lambda x, c: 1 / (1 + ((x - 0.6) * between(2, 60, c)) ** 2),
    "doppler": lambda x, c: (
        np.sqrt(x * (1 - x) + 0.02) * np.sin(2 * np.pi * (1 + (e := between(1.2, 0.11, c))) / (x + e))
    ),
    "seasons": lambda x, c: (
        x * x + c * (np.cos(t := 2 * np.pi * between(0.7, 14, c) * x) + 0.3 * np.sin(2 * t))
    ),
    "sinc": lambda x, c: np.sinc((x - 0.35) * between(1.5, 30, c)),
}


@dataclass(frozen=True)
class Curves:
    shapes: dict[str, Shape]
    cycle: Callable[[Array], Array]  # of an angle
    spike: Callable[[Array], Array]  # of the distance from its peak, in widths
    step: Callable[[Array], Array]  # of the distance from it, as a share of the range

    def pick(self, rng: Generator) -> tuple[str, Shape]:
        name = str(rng.choice(list(self.shapes)))
        return name, self.shapes[name]


TUNING = Curves(_TUNING, np.sin, lambda d: bell(d, 0, 1), lambda d: 1.0 * (d >= 0))
SCORING = Curves(
    _SCORING,
    lambda angle: np.cos(angle) + 0.2 * np.sin(2 * angle),
    lambda d: np.exp(-np.abs(d) * np.where(d < 0, 1.5, 0.5)),
    lambda d: (d >= 0) * (1 - d),
)
