"""The distinct values of a frame's columns, each sorted once however many bases ask."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edf_audit.frame import Array, Frame, values


@dataclass(frozen=True, eq=False)
class Groups:
    """The distinct combinations of some columns' values, in increasing order with the first column slowest."""

    index: Array  # the combination of each row
    count: int

    @cached_property
    def examples(self) -> Array:
        """One row for each combination."""
        rows = np.empty(self.count, dtype=np.intp)
        rows[self.index] = np.arange(len(self.index))
        return rows


class Covariates:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self._distinct: dict[str, Array] = {}
        self._groups: dict[tuple[str, ...], Groups] = {}

    def distinct(self, name: str) -> Array:
        """The sorted distinct values of one column."""
        if name not in self._distinct:
            self._distinct[name] = np.unique(values(self.frame[name]))
        return self._distinct[name]

    def count(self, names: tuple[str, ...]) -> int:
        """How many distinct combinations the columns have."""
        return len(self.distinct(names[0])) if len(names) == 1 else self.groups(names).count

    def groups(self, names: tuple[str, ...]) -> Groups:
        if names not in self._groups:
            if len(names) == 1:
                key, distinct = values(self.frame[names[0]]), self.distinct(names[0])
                index = np.searchsorted(distinct, key)
            else:
                head, last = self.groups(names[:-1]), self.groups(names[-1:])
                distinct, index = np.unique(head.index * last.count + last.index, return_inverse=True)
            self._groups[names] = Groups(index, len(distinct))
        return self._groups[names]
