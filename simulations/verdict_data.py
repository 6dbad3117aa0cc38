"""Data sets on which to score the verdicts: a true curve, a response distribution and perhaps a fault."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edf_audit.bases.design import Designer
from edf_audit.model.options import ReadOptions
from edf_audit.sources.mgcv.from_formula import load_formula

Array = NDArray[Any]
Shape = Callable[[Array, float], Array]  # of x in [0, 1] and a complexity from 0 (gentle) to 1 (rough)


def _bell(x: Array, centre: float, width: float) -> Array:
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


def _between(gentle: float, rough: float, complexity: float) -> float:
    return gentle * (rough / gentle) ** complexity


# The thresholds were chosen on these shapes,
TUNING: dict[str, Shape] = {
    "sine": lambda x, c: np.sin(2 * np.pi * _between(0.5, 12, c) * x),
    "bump": lambda x, c: _bell(x, 0.4, _between(0.3, 0.02, c)),
    "step": lambda x, c: np.tanh((x - 0.55) * _between(2, 120, c)),
    "chirp": lambda x, c: np.sin(2 * np.pi * _between(0.6, 9, c) * x * x),
    "ripple": lambda x, c: 2 * x + 0.6 * c * np.sin(2 * np.pi * _between(1, 20, c) * x),
    "polynomial": lambda x, c: (
        0.2 * x**11 * (10 * (1 - x)) ** 6 + 10 * (10 * x) ** 3 * (1 - x) ** _between(4, 30, c)
    ),
    "kink": lambda x, c: np.abs(x - 0.3) ** _between(2.5, 0.3, c),
    "beats": lambda x, c: (
        np.sin(2 * np.pi * _between(0.3, 5, c) * x + 1) + 0.6 * np.sin(2 * np.pi * _between(0.5, 9, c) * x)
    ),
    "decay": lambda x, c: np.exp(-x * _between(1, 60, c)),
    "plateau": lambda x, c: np.tanh((x - 0.25) * (s := _between(2, 80, c))) - 0.8 * np.tanh((x - 0.7) * s),
    "power law": lambda x, c: np.sum(
        [np.cos(np.pi * j * x + j * j) / j ** _between(3.5, 0.9, c) for j in range(1, 40)], axis=0
    ),
    "spike": lambda x, c: np.sin(3 * x) + 1.5 * c * _bell(x, 0.65, _between(0.2, 0.015, c)),
}
# and the reported scores come from these.
SCORING: dict[str, Shape] = {
    "damped wave": lambda x, c: np.exp(-2 * x) * np.cos(2 * np.pi * _between(0.4, 11, c) * x),
    "three peaks": lambda x, c: (
        _bell(x, 0.2, width := _between(0.3, 0.025, c))
        - 0.7 * _bell(x, 0.5, width)
        + 0.8 * _bell(x, 0.85, width)
    ),
    "runge": lambda x, c: 1 / (1 + ((x - 0.6) * _between(2, 60, c)) ** 2),
    "doppler": lambda x, c: (
        np.sqrt(x * (1 - x) + 0.02) * np.sin(2 * np.pi * (1 + (e := _between(1.2, 0.11, c))) / (x + e))
    ),
    "seasons": lambda x, c: (
        x * x + c * (np.cos(t := 2 * np.pi * _between(0.7, 14, c) * x) + 0.3 * np.sin(2 * t))
    ),
    "sinc": lambda x, c: np.sinc((x - 0.35) * _between(1.5, 30, c)),
}

FAULTS = ("AR(1)", "AR(2)", "overdispersed", "clustered", "unequal variance")
_GRID = np.linspace(0, 1, 500)
_CLEARLY_MISSED = 0.25  # of a curve's variance


@dataclass(frozen=True, eq=False)
class Sample:
    columns: dict[str, Array]  # y, then x1, x2, ...
    family: str
    truth: Array  # the first smooth, on the link scale
    shape: str

    @property
    def formula(self) -> str:
        response = "cbind(y, rest)" if "rest" in self.columns else "y"
        return f"{response} ~ " + " + ".join(f"s({name})" for name in self.columns if name.startswith("x"))


def draw(rng: Generator, shapes: dict[str, Shape], fault: str | None, rough: bool | None) -> Sample:
    """The first smooth is the one that is scored. ``rough`` None lets it be anything from gentle to rough."""
    smooths = int(rng.integers(1, 5))
    n = round(100 * 50 ** rng.uniform())
    family = _family(rng, fault)
    x, groups = _covariate(rng, n, fault)
    noise = _between(0.15, 1.0, rng.uniform())  # relative to a curve of unit variance
    if rough:
        noise = min(noise, np.sqrt(n) / 40)  # a curve lost in the noise needs no larger k
    name, complexity = _curve(rng, shapes, rough, noise**2 / n)
    size = {"gaussian": 1.0, "poisson": 0.5, "binomial": 0.9}[family]
    truth = size * _standard(shapes[name], x, complexity)
    columns, eta = {"x1": x}, truth.copy()
    for index in range(2, smooths + 1):
        columns[f"x{index}"] = other = rng.uniform(size=n)
        other_name, complexity = _curve(rng, shapes, None if rough is None else False, noise**2 / n)
        eta += 0.5 * size * _standard(shapes[other_name], other, complexity)
    errors = _errors(rng, x, groups, fault)
    return Sample({**_respond(rng, family, eta, errors, noise * size, fault), **columns}, family, truth, name)


def _curve(
    rng: Generator, shapes: dict[str, Shape], rough: bool | None, resolution: float
) -> tuple[str, float]:
    """A curve for which k = 10 is fine, is clearly small, or may be anything.

    It is fine if what the basis misses is less than one degree of freedom's worth of noise, ``resolution``.
    """
    while True:
        name, complexity = str(rng.choice(list(shapes))), rng.uniform()
        curve = _standard(shapes[name], _GRID, complexity)
        missed = 1 - np.mean((_default_basis() @ (curve @ _default_basis())) ** 2)
        if rough is None or (missed > _CLEARLY_MISSED if rough else missed < resolution):
            return name, complexity


@cache
def _default_basis() -> Array:
    """Orthonormal columns that span s(x) on the grid."""
    loaded = load_formula("y ~ s(x)", ReadOptions(data={"x": _GRID, "y": _GRID}))
    assert loaded.spec is not None and loaded.frame is not None
    return np.linalg.qr(Designer(loaded.spec, loaded.frame).design([(10,)]).smooths[0].block.dense())[0]


def _standard(shape: Shape, x: Array, complexity: float) -> Array:
    grid = shape(_GRID, complexity)
    return (shape(x, complexity) - grid.mean()) / grid.std()


def _family(rng: Generator, fault: str | None) -> str:
    if fault == "unequal variance":
        return "gaussian"
    return str(rng.choice(["poisson", "binomial"] + ["gaussian"] * (fault != "overdispersed")))


def _covariate(rng: Generator, n: int, fault: str | None) -> tuple[Array, Array]:
    rows = np.arange(n)
    if fault == "clustered":
        groups = rows % max(n // int(rng.integers(3, 11)), 30)
        return rng.uniform(size=groups.max() + 1)[groups], groups
    if fault in ("AR(1)", "AR(2)"):
        return np.linspace(0, 1, n), rows
    return (np.linspace(0, 1, n), rng.uniform(size=n), rng.beta(1.5, 2.5, size=n))[rng.integers(3)], rows


def _errors(rng: Generator, x: Array, groups: Array, fault: str | None) -> Array:
    """With unit variance."""
    errors = rng.normal(size=len(x))
    if fault in ("AR(1)", "AR(2)"):
        second = 0.0 if fault == "AR(1)" else rng.choice([-1, 1]) * rng.uniform(0.2, 0.5)
        first = rng.uniform(0.3, 0.9) * (1 - second)
        series = rng.normal(size=len(x) + 300)
        for t in range(2, len(series)):
            series[t] += first * series[t - 1] + second * series[t - 2]
        return series[300:] * np.sqrt((1 - (first / (1 - second)) ** 2) * (1 - second**2))
    if fault == "clustered":
        share = rng.uniform(0.2, 0.8)
        return np.sqrt(share) * rng.normal(size=groups.max() + 1)[groups] + np.sqrt(1 - share) * errors
    if fault == "unequal variance":
        pattern = (x, _bell(x, 0.5, 0.15), x > 0.7)[rng.integers(3)]
        spread = rng.uniform(3, 10) ** pattern
        return errors * spread / np.sqrt(np.mean(spread**2))
    return errors


def _respond(
    rng: Generator, family: str, eta: Array, errors: Array, noise: float, fault: str | None
) -> dict[str, Array]:
    """Counts are made large enough for their noise on the link scale to be about ``noise``.

    A fault reaches them as a latent error on that scale, which makes them overdispersed as well.
    """
    if family == "gaussian":
        return {"y": eta + noise * errors}
    if fault:
        eta, noise = eta + 0.8 * noise * errors, 0.6 * noise
    if family == "poisson":
        return {"y": rng.poisson(np.exp(eta) / noise**2).astype(float)}
    trials = 1 if not fault and rng.uniform() < 0.4 else round(4.5 / noise**2)
    hits = rng.binomial(trials, 1 / (1 + np.exp(-eta))).astype(float)
    return {"y": hits} if trials == 1 else {"y": hits, "rest": trials - hits}
