"""Simulated tables. Each design takes a random generator and the number of rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from edf_audit.model.frame import Array

Table = dict[str, Any]

# Each covariate lies in [0, 1] and has its own true curve: skewed, tied, uniform and bell-shaped.
_COVARIATES: list[tuple[Callable[[Generator, int], Array], Callable[[Array], Array]]] = [
    (lambda rng, n: rng.beta(1.2, 4, n), lambda x: np.sin(40 * np.sqrt(x + 0.05))),
    (lambda rng, n: rng.integers(0, 366, n) / 365, lambda x: x + 0.8 * np.cos(24 * np.pi * x)),
    (lambda rng, n: rng.uniform(size=n), lambda x: 2.5 * np.exp(-(((x - 0.6) / 0.04) ** 2)) - x),
    (lambda rng, n: rng.beta(4, 4, n), lambda x: np.tanh(8 * (x - 0.45))),
]

_RESPONSES: dict[str, Callable[[Generator, Array], Array]] = {
    "gaussian": lambda rng, signal: rng.normal(signal),
    "poisson": lambda rng, signal: rng.poisson(np.exp(1 + signal / 2)),
    "binomial": lambda rng, signal: rng.logistic(signal) > 0,
    "nb": lambda rng, signal: rng.poisson(np.exp(1 + signal / 2) * rng.gamma(4, 1 / 4, len(signal))),
    "tw": lambda rng, signal: rng.gamma(rng.poisson(2 * np.exp(signal / 4)), np.exp(signal / 4) / 2),
}


def curves(rng: Generator, rows: int, count: int, family: str = "gaussian") -> Table:
    """After the first four covariates the true curves are gentle, and every third one is flat."""
    table: Table = {}
    signal = np.zeros(rows)
    for j in range(count):
        draw, curve = _COVARIATES[j % len(_COVARIATES)]
        table[f"x{j}"] = x = draw(rng, rows)
        signal += curve(x) if j < len(_COVARIATES) else j % 3 * 0.3 * np.sin((2 + j % 5) * x + j)
    table["y"] = _RESPONSES[family](rng, signal).astype(float)
    return table


def groups(rng: Generator, rows: int, each: int, each_item: int = 0) -> Table:
    """Two curves, an intercept for every ``each`` rows, and perhaps crossed ones for every ``each_item``."""
    table = curves(rng, rows, 2)
    for name, size in (("site", each), ("item", each_item)):
        if size:
            table[name] = rng.permutation(rows) // size
            table["y"] += rng.normal(0, 0.5, rows // size + 1)[table[name]]
    return table


def panel(rng: Generator, rows: int, each: int, rho: float = 0.0) -> Table:
    """A series of ``each`` rows for every site, with a curve of its own. One in ten has a fast cycle too."""
    shape = (rows // each, each)
    x = np.sort(rng.uniform(size=shape), axis=1)
    level, slope, wave, phase = rng.normal(0, 0.5, (4, len(x), 1))
    site = np.arange(len(x))[:, None] + np.zeros(each, dtype=int)
    signal = (
        np.sin(5 * x) + level + slope * x + wave * np.sin(8 * x + phase) + (site % 10 == 1) * np.sin(35 * x)
    )
    y = signal + lfilter([0.7 * np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=shape))
    table = {"x0": x.ravel(), "site": site.ravel(), "y": y.ravel()}
    return table | ({"first": 1.0 * (np.arange(x.size) % each == 0)} if rho else {})


def survey(rng: Generator, rows: int) -> Table:
    """Every row has a place of its own, in degrees, and one of 30 years."""
    u, v = rng.uniform(size=(2, rows))
    t = rng.integers(0, 30, rows) / 29
    signal = np.sin(9 * u + 2 * t) * np.cos(7 * v) + 0.5 * np.sin(5 * t)
    return {"u": 60 * u, "v": 90 * v, "t": t, "y": rng.normal(signal)}
