"""Random effects: the interaction of some factors and slopes, with a ridge penalty."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from edf_audit.bases.basis import Basis, Margin
from edf_audit.bases.covariates import Covariates
from edf_audit.bases.expansion import Expansion, rescaled
from edf_audit.bases.penalties import Diagonal
from edf_audit.engine.columns import Band
from edf_audit.model.frame import Factor, Frame, row_count


@dataclass(frozen=True, eq=False)
class InteractionRows:
    """One column for each combination of levels, the first factor fastest, times the numeric variables."""

    variables: tuple[str, ...]

    def __call__(self, frame: Frame) -> Band:
        rows = row_count(frame)
        start, slope, size = np.zeros(rows, dtype=np.intp), np.ones(rows), 1
        for name in self.variables:
            column = frame[name]
            if isinstance(column, Factor):
                start += size * column.codes.astype(np.intp)
                size *= len(column.levels)
            else:
                slope *= column
        return Band(start, slope[:, None], size)


class RandomEffect(Margin):
    """mgcv's "re". Its size is set by the levels, whatever k is asked for."""

    regridded = False

    @cached_property
    def rows(self) -> InteractionRows:
        return InteractionRows(self.spec.variables)

    @property
    def size(self) -> int:
        columns = (self.data.frame[name] for name in self.spec.variables)
        return prod(len(column.levels) for column in columns if isinstance(column, Factor))

    @property
    def covariates(self) -> tuple[str, ...]:
        return ()

    def ceiling(self, own: Covariates) -> int:
        return self.size

    def expansion(self, k: int) -> Expansion:
        """With no square matrix, since there may be thousands of levels."""
        ridge = Diagonal(None, np.ones((self.size, 1)))
        return Expansion(
            self.rows, None, rescaled(self.rows, None, ridge, [1.0], self.spec.variables, self.data), False
        )

    def build(self, k: int) -> Basis:
        return Basis(self.rows, None, (np.eye(self.size),), free_constant=False)
