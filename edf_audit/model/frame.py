"""The model frame: named, complete columns of equal length.

It is a plain mapping rather than a DataFrame because importing pandas takes longer than most audits.
As in R, a transformed variable is a column of its own, named by its expression: ``log(x)``.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edf_audit.model.errors import DataError

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Factor:
    """A categorical column; ``codes`` index ``levels``."""

    codes: Array
    levels: tuple[str, ...]
    ordered: bool = False
    contrasts: Mapping[str, Array] | None = None  # if not R's default: by name, a value for each level

    def __len__(self) -> int:
        return len(self.codes)


# A numeric column is float64. It has two dimensions for a matrix such as cbind(a, b).
Column: TypeAlias = Array | Factor
Frame: TypeAlias = Mapping[str, Column]


def same_column(first: Column, second: Column) -> bool:
    kinds = [(each.levels, each.ordered) if isinstance(each, Factor) else None for each in (first, second)]
    return first is second or (kinds[0] == kinds[1] and np.array_equal(values(first), values(second)))


def row_count(frame: Frame) -> int:
    return len(next(iter(frame.values())))


def take_rows(frame: Frame, rows: Array) -> dict[str, Column]:
    """The given rows. Factors keep all their levels, so that codes mean the same in every subset."""
    return {
        name: replace(column, codes=column.codes[rows]) if isinstance(column, Factor) else column[rows]
        for name, column in frame.items()
    }


def numeric(frame: Frame, name: str) -> Array:
    column = frame[name]
    if isinstance(column, Factor):
        raise DataError(f"'{name}' is categorical, but the model needs numbers there")
    return column


def values(column: Column) -> Array:
    """Numbers that sort and compare as the column does."""
    return np.asarray(column.codes if isinstance(column, Factor) else column)
