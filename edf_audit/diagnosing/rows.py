"""Ways of arranging a model's rows that depend on what the rows hold, not on their order."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from functools import cached_property

import numpy as np

from edf_audit.bases.covariates import Covariates
from edf_audit.model.checks import RowName
from edf_audit.model.frame import Array, Factor, Frame, row_count, values
from edf_audit.model.spec import SmoothSpec

ROW_ORDER, SERIES = "(row)", "(series)"
_MIX = np.uint64(0x9E3779B97F4A7C15)


class RowIndex(Covariates):
    """``frame`` has the model's columns, the table's ``others``, and the order of the rows."""

    def __init__(
        self,
        frame: Frame,
        seed: int,
        others: Frame | None = None,
        names: Array | None = None,
        starts: str | None = None,
        dates: frozenset[str] = frozenset(),
    ) -> None:
        """``starts`` is a column that is non-zero where a new series starts."""
        position = {ROW_ORDER: np.arange(float(row_count(frame)))}
        position |= {SERIES: np.cumsum(values(frame[starts]) != 0, dtype=float)} if starts else {}
        super().__init__({**(others or {}), **frame, **position})
        self.own, self.others = tuple(frame), tuple(name for name in others or () if name not in frame)
        self.n, self._seed, self._names = row_count(frame), seed, names
        self.dates = tuple(name for name in self.others if name in dates)
        self._orders: dict[str, Array] = {}

    @cached_property
    def row_hash(self) -> Array:
        """A seeded random number for each row, which is a hash of the row's contents."""
        return self.hash_of(self.own)

    def with_column(self, name: str, column: Array) -> RowIndex:
        changed = copy(self)
        Covariates.__init__(changed, {**self.frame, name: column})
        changed._orders = {}
        return changed

    def hash_of(self, names: Iterable[str]) -> Array:
        state = np.full(self.n, self._seed % 2**64, dtype=np.uint64)
        for name in sorted(names):
            for column in values(self.frame[name]).reshape(self.n, -1).T:
                state = (state ^ (column + 0.0).view(np.uint64)) * _MIX
                state ^= state >> np.uint64(29)
        return state * _MIX

    def names(self, mask: Array) -> tuple[RowName, ...]:
        return tuple((np.arange(1, self.n + 1) if self._names is None else self._names)[mask].tolist())

    def sample(self, rows: Array, most: int) -> Array:
        """At most ``most`` of the given rows, in random order."""
        if len(rows) > most:
            rows = rows[np.argpartition(self._priority[rows], most)[:most]]
        return rows[np.argsort(self._priority[rows])]

    def order(self, name: str) -> Array:
        """The rows sorted by a column, with ties in random order."""
        if name not in self._orders:
            column = values(self.frame[name])
            if self.count((name,)) == self.n:
                self._orders[name] = np.argsort(column)
            else:
                self._orders[name] = self._shuffled[np.argsort(column[self._shuffled], kind="stable")]
        return self._orders[name]

    def in_series(self, time: str, series: tuple[str, ...]) -> tuple[Array, Array]:
        """The rows in order of time within each series, and their series."""
        order = self.order(time)
        codes = self.groups(series).index if series else np.zeros(self.n, dtype=int)
        order = order[np.argsort(codes[order], kind="stable")]
        return order, codes[order]

    def regular(self, name: str) -> bool:
        """Whether most of a column's values are evenly spaced."""
        gaps = np.diff(self.distinct(name))
        return len(gaps) > 0 and bool(np.mean(gaps <= 1.2 * gaps.min()) >= 0.7)

    def of(self, smooth: SmoothSpec) -> Array:
        """A mask of the rows that a smooth applies to."""
        if smooth.by is None:
            return np.ones(self.n, dtype=bool)
        by = self.frame[smooth.by]
        if isinstance(by, Factor):
            return by.codes == by.levels.index(smooth.level or "")
        return (by != 0).reshape(self.n, -1).any(axis=1)

    def numeric(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Those of the columns that hold one number a row."""
        columns = ((name, self.frame[name]) for name in names)
        return tuple(name for name, column in columns if not isinstance(column, Factor) and column.ndim == 1)

    @cached_property
    def _priority(self) -> Array:
        """The hashes, with copies of a row parted, or they would pass for correlated neighbours."""
        order = np.argsort(self.row_hash)
        hashes, priority = self.row_hash[order], np.empty_like(self.row_hash)
        copy_number = (np.arange(self.n) - np.searchsorted(hashes, hashes)).astype(np.uint64)
        priority[order] = hashes + copy_number * (hashes * _MIX | np.uint64(1))
        return priority

    @cached_property
    def _shuffled(self) -> Array:
        return np.argsort(self._priority)
