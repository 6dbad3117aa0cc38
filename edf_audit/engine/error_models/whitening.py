"""Transformations of rows that turn correlated errors into independent ones of unit variance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edf_audit.model.frame import Array


@dataclass(frozen=True, eq=False)
class FirstOrder:
    """AR(1) errors in row order, for series that begin where ``starts`` is true."""

    rho: float
    starts: Array

    @property
    def log_determinant(self) -> float:
        """Of the errors' correlation matrix."""
        return float((~self.starts).sum() * np.log1p(-(self.rho**2)))

    def __call__(self, rows: Array) -> Array:
        white = (rows - self.rho * np.roll(rows, 1, axis=0)) / np.sqrt(1 - self.rho**2)
        white[self.starts] = rows[self.starts]
        return white
