"""The kinds of smooth that are scored, and a true function for each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from edf_audit.api.internals import Array, Model, Size
from simulations.scoring.curves import Shape

KINDS = ("1-D", "by", "fs", "cyclic", "2-D", "tensor")
SURFACES = ("2-D", "tensor")
_TERMS = {
    "1-D": ("s(x)", "s(x)", "s(x, bs='cr')", "s(x, bs='ps')"),
    "by": ("g + s(x, by=g)", "g + s(x, by=g, bs='cr')"),
    "fs": ("s(x, g, bs='fs')", "s(x, g, bs='fs', k=6)"),
    "cyclic": ("s(x, bs='cc')",),
    "2-D": ("s(x, z)",),
    "tensor": ("te(x, z)",),
}
_LARGE_K = {"1-D": 80, "by": 40, "fs": 40, "cyclic": 80, "2-D": 150, "tensor": 144}
_TALLEST = 5  # standard deviations, so that a narrow peak leaves counts and odds within reason


@dataclass(frozen=True)
class Smooth:
    """The scored part of a model. Its covariates are x and z, in [0, 1], and the factor g."""

    kind: str
    formula: str
    levels: int

    @staticmethod
    def draw(rng: Generator, kind: str) -> Smooth:
        levels = {"by": rng.integers(2, 5), "fs": rng.integers(4, 9)}.get(kind, 1)
        return Smooth(kind, str(rng.choice(_TERMS[kind])), int(levels))

    @property
    def terms(self) -> int:
        """How many of the model's first smooths it makes up."""
        return self.levels if self.kind == "by" else 1

    @property
    def keywords(self) -> dict[str, Any]:
        return {"knots": {"x": [0, 1]}} if self.kind == "cyclic" else {}

    def large(self, model: Model, most: int) -> list[Size]:
        """Sizes at which k no longer binds, with no more than ``most`` columns in all."""
        margins = len(model.spec.sizes[0])
        k = int(min(_LARGE_K[self.kind], most / self.levels) ** (1 / margins))
        return [
            tuple(max(own, min(k, top)) for own, top in zip(size, model.ceiling(index), strict=True))
            for index, size in enumerate(model.spec.sizes[: self.terms])
        ]

    def truth(self, rng: Generator, table: pd.DataFrame, shape: Shape, complexity: float) -> Array:
        """At the table's rows, with mean zero and a variance of at most one."""
        x = table.x.to_numpy()
        if self.kind in SURFACES:
            return standard(_surface(rng, x, table.z.to_numpy(), shape, 0.65 * complexity))
        if self.kind == "cyclic":
            return standard(shape(np.sin(np.pi * (x + rng.uniform())) ** 2, 0.7 * complexity))
        curve = standard(shape(x, complexity))
        if self.levels == 1:
            return curve
        level = pd.factorize(table.g)[0]
        height, slope, shift = rng.normal([1, 0, 0], [0.4, 0.7, 0.4], (self.levels, 3))[level].T
        return standard(height * curve + slope * (x - 0.5) + shift)


def span(model: Model, sizes: list[Size]) -> Array:
    """Orthonormal columns that span the model's at these sizes."""
    design = model.designer.design(sizes)
    columns = np.hstack([term.block.dense() for term in (design.parametric, *design.smooths)])
    columns /= np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    values, vectors = np.linalg.eigh(columns.T @ columns)
    kept = values > 1e-9 * values[-1]
    return columns @ (vectors[:, kept] / np.sqrt(values[kept]))


def standard(values: Array) -> Array:
    centred = values - values.mean()
    return centred / max(centred.std(), np.abs(centred).max() / _TALLEST, 1e-300)


def _surface(rng: Generator, x: Array, z: Array, shape: Shape, complexity: float) -> Array:
    """A ridge at any angle, a product of two curves, or rings."""
    share, form = rng.uniform(), rng.integers(3)
    if form == 0:
        return standard(shape(share * x + (1 - share) * z, complexity)) + x * z
    if form == 1:
        return standard(shape(x, complexity)) * (0.5 + standard(shape(z, share * complexity)))
    return shape(((x - share) ** 2 + (z - 0.4) ** 2) / 1.36, complexity)
