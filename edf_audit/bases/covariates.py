"""A frame, with the work that bases share: each column is sorted, and each basis evaluated, only once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from edf_audit.engine.columns import Band, Block, Product
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array, Factor, Frame, numeric, row_count, take_rows, values

Rows: TypeAlias = Callable[[Frame], Array | Band | Product]  # functions of some columns, on any frame

_FEW = 256  # up to this many distinct values, indicators are cheaper than any band of splines
_TABULATED = 2000  # and up to this many, cheaper than dense columns
_ROUNDING = 1e-14  # of a value
_INHERITED = 1e-9  # of the range: time %% 1 keeps the rounding of the far larger time


@dataclass(frozen=True, eq=False)
class Groups:
    """The distinct combinations of some columns' values, sorted with the first column slowest."""

    index: Array  # the combination of each row
    count: int

    @cached_property
    def examples(self) -> Array:
        """One row for each combination."""
        rows = np.empty(self.count, dtype=np.intp)
        rows[self.index] = np.arange(len(self.index))
        return rows

    @cached_property
    def indicators(self) -> Band:
        return Band(self.index, np.ones((len(self.index), 1)), self.count)


class CompactRows(ABC):
    """Rows that know how best to be held for a whole frame."""

    @abstractmethod
    def on(self, data: Covariates) -> Block: ...


@dataclass(frozen=True, eq=False)
class MarginRows:
    variables: tuple[str, ...]
    rows: Rows
    transform: Array | None


@dataclass(frozen=True, eq=False)
class ProductRows(CompactRows):
    """A tensor product, kept as its margins."""

    margins: tuple[MarginRows, ...]

    def __call__(self, frame: Frame) -> Product:
        return self._product(Covariates(frame))

    def on(self, data: Covariates) -> Block:
        return Block(self._product(data))

    def _product(self, data: Covariates) -> Product:
        return Product(tuple(transformed(data.block(m.rows, m.variables), m.transform) for m in self.margins))


def chain(first: Array | None, second: Array | None) -> Array | None:
    """The product of two transforms, where None is the identity."""
    if first is None:
        return second
    return first if second is None else first @ second


def transformed(block: Block, transform: Array | None) -> Block:
    return Block(block.rows, chain(block.transform, transform))


class Covariates:
    def __init__(self, frame: Frame, related: Covariates | None = None) -> None:
        """A kernel is not decomposed again on the knots of a ``related`` frame, such as a reordered one."""
        self.frame = frame
        self.decompositions: WeakValueDictionary[Hashable, Any] = (
            related.decompositions if related else WeakValueDictionary()
        )
        self._distinct: dict[str, Array] = {}
        self._groups: dict[tuple[str, ...], Groups] = {}
        self._blocks: dict[Rows, Block] = {}
        self._means: dict[Rows, Array] = {}
        self._levels: dict[str, dict[str, Array]] = {}

    def distinct(self, name: str) -> Array:
        """The sorted distinct values of one column."""
        if name not in self._distinct:
            self._distinct[name] = np.unique(values(self.frame[name]))
        return self._distinct[name]

    def count(self, names: tuple[str, ...]) -> int:
        """How many distinct combinations the columns have."""
        return len(self.distinct(names[0])) if len(names) == 1 else self.groups(names).count

    def resolved(self, names: tuple[str, ...]) -> int:
        """The same count, except that a single column's values are one where only rounding parts them."""
        if len(names) > 1:
            return self.count(names)
        distinct = self.distinct(names[0])
        gaps = np.diff(distinct)
        rounding = np.maximum(_ROUNDING * np.abs(distinct[1:]), _INHERITED * gaps.sum())
        return len(distinct) - int((gaps <= rounding).sum())

    def groups(self, names: tuple[str, ...]) -> Groups:
        if names not in self._groups:
            if len(names) == 1:
                key, distinct = values(self.frame[names[0]]), self.distinct(names[0])
                few = len(distinct) <= _TABULATED  # among more, each search would miss the cache
                index = np.searchsorted(distinct, key) if few else np.unique(key, return_inverse=True)[1]
            else:
                head, last = self.groups(names[:-1]), self.groups(names[-1:])
                distinct, index = np.unique(head.index * last.count + last.index, return_inverse=True)
            self._groups[names] = Groups(index, len(distinct))
        return self._groups[names]

    def examples(self, names: tuple[str, ...]) -> Frame:
        """The distinct combinations themselves, in the order of ``groups``."""
        return take_rows({name: self.frame[name] for name in names}, self.groups(names).examples)

    def points(self, names: tuple[str, ...]) -> Array:
        """The same, as the rows of a matrix."""
        if len(names) == 1:
            return self.distinct(names[0])[:, None]
        examples = self.examples(names)
        return np.column_stack([numeric(examples, name) for name in names])

    def level_rows(self, name: str, level: str) -> Array:
        """The rows at which a factor has this level."""
        if name not in self._levels and isinstance(column := self.frame[name], Factor):
            ends = np.cumsum(np.bincount(column.codes, minlength=len(column.levels)))
            rows = np.split(np.argsort(column.codes, kind="stable"), ends[:-1])
            self._levels[name] = dict(zip(column.levels, rows, strict=True))
        if level not in self._levels.get(name, ()):
            raise DataError(f"'{name}' has no level '{level}'")
        return self._levels[name][level]

    def block(self, rows: Rows, names: tuple[str, ...]) -> Block:
        """``rows``, a function of the named columns, on the whole frame.

        Where values repeat it is a table with one row for each, which indicators pick from.
        """
        if rows not in self._blocks:
            if isinstance(rows, CompactRows):
                self._blocks[rows] = rows.on(self)
            else:
                self._blocks[rows] = self._tabulated(rows, names) or Block(rows(self.frame))
        return self._blocks[rows]

    def means(self, rows: Rows, names: tuple[str, ...]) -> Array:
        if rows not in self._means:
            block = self.block(rows, names)
            self._means[rows] = block.transposed_times(np.full(len(block), 1 / len(block)))
        return self._means[rows]

    def _tabulated(self, rows: Rows, names: tuple[str, ...]) -> Block | None:
        limit = min(row_count(self.frame) // 2, _TABULATED)
        if any(len(self.distinct(name)) > limit for name in names) or self.count(names) > limit:
            return None
        table = rows(self.examples(names))
        if isinstance(table, Band) and (table.width == 1 or max(len(table), table.size) > _FEW):
            return None
        return Block(self.groups(names).indicators, Block(table).dense())
