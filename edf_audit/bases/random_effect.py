"""Random effects: the interaction of some factors and slopes, with a ridge penalty."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from edf_audit.bases.basis import Basis, Margin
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
    def smallest(self) -> int:
        return 1

    def build(self, k: int) -> Basis:
        return Basis(self.rows, None, (np.eye(self.size),), free_constant=False)
