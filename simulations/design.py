"""What is simulated. The paper does not name its functions, so these are standard ones, fixed in advance.

"arch", "exponential" and "two peaks" are the Gu and Wahba test functions of mgcv's gamSim. The others are
common kinds of test curve, from a line to a true edf above 30.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from edf_audit.api.internals import Array, Method

ROWS = (200, 500, 1000)
SIZES = (10, 20, 40, 80)  # each is a k that an analyst might have chosen, and the start of a ladder
METHODS: tuple[Method, ...] = ("REML", "GCV")
NOISES = (0.25, 1.0, 4.0)  # standard deviations, about a curve of unit variance: R² of 94%, 50% and 6%
PROXY_NOISE = 0.05  # of a rival's covariate, which measures x on [0, 1] with error
NULL = "zero"


def _doppler(x: Array, j: int) -> Array:
    shift = 2 ** ((9 - 4 * j) / 5)
    return np.sqrt(x * (1 - x)) * np.sin(2 * np.pi * (1 + shift) / (x + shift))


FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "line": lambda x: x,
    "exponential": lambda x: np.exp(2 * x),
    "arch": lambda x: np.sin(np.pi * x),
    "logit": lambda x: 1 / (1 + np.exp(-20 * (x - 0.5))),
    "two peaks": lambda x: 0.2 * x**11 * (10 * (1 - x)) ** 6 + 10 * (10 * x) ** 3 * (1 - x) ** 10,
    "slow doppler": lambda x: _doppler(x, 3),
    "3 cycles": lambda x: np.sin(6 * np.pi * x),
    "bump": lambda x: x + 2 * np.exp(-((16 * (x - 0.5)) ** 2)),
    "6 cycles": lambda x: np.sin(12 * np.pi * x),
    "fast doppler": lambda x: _doppler(x, 6),
}


def curve(name: str, x: Array) -> Array:
    """With mean 0 and variance 1 over [0, 1]."""
    if name == NULL:
        return np.zeros_like(x)
    grid = FUNCTIONS[name](np.linspace(0, 1, 2001))
    return (FUNCTIONS[name](x) - grid.mean()) / grid.std()


def generator(seed: int, *names: object) -> Generator:
    """A stream that depends on what it is for, and not on what else is run."""
    return np.random.default_rng([seed, zlib.crc32(repr(names).encode())])


def batches(replicates: int, size: int) -> list[range]:
    return [range(start, min(start + size, replicates)) for start in range(0, replicates, size)]
