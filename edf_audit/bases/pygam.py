"""pyGAM's splines: evenly spaced B-splines between two edge knots, with unscaled difference penalties.

A ``MarginSpec`` gives the edge knots as ``knots``, ``spline_order`` as ``order``, and the names of the
penalties as ``options["penalties"]``. λ is pyGAM's ``lam``.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edf_audit.bases.basis import Basis, Margin
from edf_audit.bases.bspline import bspline_band, folding
from edf_audit.engine.columns import Band
from edf_audit.model.frame import Array, Frame, numeric

_END = 1 + 1e-9  # of the unit interval: the upper edge knot belongs to the last spline, not the first


@dataclass(frozen=True)
class PygamRows:
    """B-splines of one column. A cyclic basis has ``degree`` more of them than it has coefficients."""

    variable: str
    edges: tuple[float, ...]
    k: int
    degree: int
    cyclic: bool

    def __call__(self, frame: Frame) -> Band:
        return self.at(numeric(frame, self.variable))

    def at(self, x: Array) -> Band:
        """Splines continue as straight lines beyond the edge knots, but steps are zero there."""
        low, high = self.edges
        unit = (x - low) / (high - low or 1.0)
        if self.cyclic:
            unit = unit % _END
        intervals = self.k if self.cyclic else self.k - self.degree
        knots = np.arange(-self.degree, intervals + self.degree + 1) * (1 / intervals)
        band = bspline_band(unit, knots, self.degree)
        if not self.degree:
            band.values[(unit < 0) | (unit >= _END)] = 0
        return band

    @property
    def transform(self) -> Array | None:
        return folding(self.k, self.degree) if self.cyclic else None


def penalty_root(name: str, k: int) -> Array:
    """Independent rows R such that pyGAM's penalty of this name is ``R.T @ R``."""
    if name == "l2":
        return np.eye(k)
    if name == "none" or k < 3:
        return np.zeros((0, k))
    differences = np.diff(np.eye(k), 2, axis=0)
    return differences if name == "derivative" else _periodic_root(differences)


def _periodic_root(differences: Array) -> Array:
    """pyGAM's periodic penalty is not the circulant one.

    The parts of a second difference that would wrap round the ends are added to the outermost ordinary
    differences. Those rows then sum to zero, which leaves three dimensions unpenalised, and the constant is
    not among them.
    """
    k = differences.shape[1]
    rows = differences.copy()
    rows[-1, :2] += (-2, 1)
    rows[-2:-1, 0] += 1
    rows[:, k - k // 2 :] = rows[::-1, : k // 2][:, ::-1]
    _, sizes, directions = np.linalg.svd(rows, full_matrices=False)
    return (sizes[:, None] * directions)[sizes > 1e-10]


class PygamSpline(Margin):
    @property
    def smallest(self) -> int:
        return int(self.spec.order[0]) + 1

    def build(self, k: int) -> Basis:
        spec = self.spec
        rows = PygamRows(spec.variables[0], spec.knots[0], k, int(spec.order[0]), spec.basis == "pygam_cp")
        penalties = spec.options["penalties"]
        roots = tuple(penalty_root(name, k) for name in penalties)
        transform = np.eye(k) if rows.transform is None and not roots else rows.transform
        return Basis(rows, transform, roots, free_constant=leaves_constant_free(penalties))


def leaves_constant_free(penalties: tuple[str, ...]) -> bool:
    return all(name in ("derivative", "none") for name in penalties)
