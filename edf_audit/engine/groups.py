"""A model matrix whose columns mostly belong to single levels of one factor: ``re``, ``fs`` and ``by``.

A row has entries only in the columns of its own level, so all those columns fit in one narrow band, and the
cost of X'WX does not depend on the number of levels.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import ref

import numpy as np

from edf_audit.engine.bordered import BlocksPlusLowRank, Bordered, Gram, Inverse, Layout, flattened
from edf_audit.engine.cells import runs
from edf_audit.engine.columns import Band, Block, Subset, row_chunks, spans_of
from edf_audit.engine.matrix import ModelMatrix, check_size
from edf_audit.engine.products import Weights, diagonal_of
from edf_audit.model.frame import Array

_OVERHEAD = 1.5e7  # of handling blocks at all, in multiply-adds: that of a dense matrix of order 250
_WORTH_A_PASS = 100_000  # entries for each block, from which the blocks' own compact forms are cheaper
_WORTH_A_CALL = 64  # entries of a group's own columns, from which BLAS beats a sparse product


@dataclass(frozen=True, eq=False)
class _Partition:
    codes: Array  # each row's group
    count: int


@dataclass(frozen=True, eq=False)
class _Plan:
    """Blocks with their columns in the model: those that span all groups, those in one, and the rest."""

    partition: _Partition
    bands: list[tuple[Block, Array]]
    singles: list[tuple[Block, Array, int]]
    border: list[tuple[Block, Array]]

    @cached_property
    def _widths(self) -> tuple[int, Array]:
        """The columns that every group has, and the further ones of each."""
        own = np.zeros(self.partition.count, dtype=int)
        for _, columns, group in self.singles:
            own[group] += len(columns)
        return sum(len(columns) for _, columns in self.bands) // len(own), own

    @cached_property
    def best(self) -> tuple[float, int]:
        """The least cost of a factorisation, and its width of block. Wider groups spill into the border."""
        base, own = self._widths
        extra, copies = np.unique(own, return_counts=True)
        kept = (extra * copies).cumsum()
        width = np.maximum(base + extra, 1.0)
        border = sum(len(columns) for _, columns in self.border) + kept[-1] - kept * 1.0
        count = np.minimum(len(own), 1.3 * (base * len(own) + kept) / width)
        costs = count * width * (4 * width**2 + 3 * border**2 + 100 * (width + border)) + 2 * border**3
        return float(costs.min()) + _OVERHEAD, int(width[costs.argmin()])

    def packed(self) -> tuple[Array, Array]:
        """Each group's block, and its first place there. Narrow groups share one, in place of padding it."""
        (base, own), width = self._widths, self.best[1]
        if not self.singles:
            return np.arange(len(own)), np.zeros(len(own), dtype=int)
        sizes, (blocks, places) = np.minimum(base + own, width), np.zeros((2, len(own)), dtype=int)
        block = filled = 0
        for group in np.argsort(sizes, kind="stable"):
            if filled + sizes[group] > width:
                block, filled = block + 1, 0
            blocks[group], places[group] = block, filled
            filled += sizes[group]
        return blocks, places


def model_matrix(blocks: Sequence[Block]) -> ModelMatrix:
    """Grouped by the factor that saves most, if any does."""
    spans = spans_of([block.columns for block in blocks])
    dense = float(spans[-1].stop) ** 3
    if dense > _OVERHEAD:
        plans = [_plan(blocks, spans, partition) for partition in _partitions(blocks)]
        if plans and (plan := min(plans, key=lambda each: each.best)).best[0] < dense:
            return GroupedMatrix(blocks, plan)
    return ModelMatrix(blocks)


class GroupedMatrix(ModelMatrix):
    def __init__(self, blocks: Sequence[Block], plan: _Plan) -> None:
        super().__init__(blocks)
        (places, filled), groups, width = plan.packed(), plan.partition.codes, plan.best[1]
        self._codes, count = places[groups], int(places.max()) + 1
        local, values = np.full((count, width), -1), np.zeros((self.rows, width))
        border = list(plan.border)
        for block, columns in plan.bands:
            at, band = _inner(block)
            assert isinstance(band.rows, Band)
            slots, rows = filled[:, None] + np.arange(band.rows.width), np.arange(self.rows)[at]
            local[places[:, None], slots] = columns.reshape(slots.shape)
            values[rows[:, None], slots[groups[rows]]] = band.rows.values
            filled += band.rows.width
        for block, columns, group in plan.singles:
            own = slice(filled[group], filled[group] + len(columns))
            if own.stop > width:
                border.append((block, columns))
            else:
                at, inner = _inner(block)
                local[places[group], own], values[at, own], filled[group] = columns, inner.dense(), own.stop
        border.sort(key=lambda each: each[1][:1].tolist())
        self.layout = Layout(local, np.concatenate([np.empty(0, dtype=int), *(each for _, each in border)]))
        self._values, self._band = values, Band(self._codes * width, values, count * width)
        self._local = Block(self._band)
        self._few_and_wide = not plan.bands and values.size > _WORTH_A_PASS * len(blocks)
        self._groups: dict[int, Block] = {}
        self._latest: tuple[ref[Weights], Array | None] | None = None
        self._border = ModelMatrix([block for block, _ in border] or [Block(values[:, :0])])

    def release(self) -> None:
        super().release()
        self._latest = None

    def times(self, coefficients: Array) -> Array:
        if self._few_and_wide:
            return super().times(coefficients)
        local = self._local.times(flattened(self.layout.grouped(coefficients)))
        return local + self._border.times(coefficients[self.layout.border])

    def transposed_times(self, vector: Array) -> Array:
        if self._few_and_wide:
            return super().transposed_times(vector)
        return self._joined(self._local.transposed_times(vector), self._border.transposed_times(vector))

    def gram(self, weights: Weights) -> Gram:
        """Bordered, unless the weights tie rows of different groups together."""
        if (weighted := self._weighted(weights)) is None:
            return super().gram(weights)
        check_size(self._border.columns, self.layout.local.size, self._values.shape[1])
        blocks = self._by_group(weighted, ModelMatrix([Block(self._values)]))
        edge = self._by_group(weighted, self._border)
        return Bordered(self.layout, blocks, edge, np.asarray(self._border.gram(weights)))

    def cross(self, other: ModelMatrix, weights: Weights) -> Array:
        if (weighted := self._weighted(weights)) is None:
            return super().cross(other, weights)
        return self.layout.joined(self._by_group(weighted, other), self._border.cross(other, weights))

    def group_of(self, block: Block) -> int | None:
        """The group that holds all rows of ``block`` that are not zero, if it is known that one does."""
        return _only_group(self._codes, block.rows.at) if isinstance(block.rows, Subset) else None

    def around_group(self, group: int) -> tuple[Array, ModelMatrix]:
        """The indices and the matrix of the columns that reach a group's rows: its own, then the border."""
        own = self.layout.local[group][self.layout.filled[group]]
        if group not in self._groups:
            at = self._band.order[slice(*self._bounds[group : group + 2])]
            self._groups[group] = Block(Subset(at, self._values[at, : len(own)], self.rows, self.layout))
        blocks = [self._groups[group], *(each for each, _ in self._border.parts)]
        return np.append(own, self.layout.border), ModelMatrix(blocks, as_given=True)

    def quadratic(self, middle: Inverse) -> Array:
        """Only the entries of M that lie in the blocks or the border are needed."""
        layout = self.layout
        if isinstance(middle, BlocksPlusLowRank):
            blocks = middle.on_blocks(layout)
        else:
            blocks = middle[layout.local[:, :, None], layout.local[:, None, :]]
        columns = middle[np.ix_(np.arange(self.columns), layout.border)]
        edge = flattened(layout.grouped(columns))
        total = self._border.quadratic(columns[layout.border])
        total += diagonal_of(self._local, flattened(blocks), Block(self._values))
        for block, span in self._border.parts:
            total += 2 * diagonal_of(self._local, edge[:, span], block)
        return total

    def _joined(self, local: Array, border: Array) -> Array:
        return self.layout.joined(local.reshape(*self.layout.local.shape, *border.shape[1:]), border)

    def _weighted(self, weights: Weights) -> Array | None:
        """W times the groups' own columns, unless it ties groups together. Under dependence that is dear."""
        if weights.diagonal:
            return weights.times_each(self._values)
        if self._latest is None or self._latest[0]() is not weights:
            self._latest = None  # so that two are never held at once
            self._latest = ref(weights), weights.times_each(self._values) if self._separate(weights) else None
        return self._latest[1]

    def _separate(self, weights: Weights) -> bool:
        """W is block diagonal by groups if and only if it commutes with a random scaling of each group."""
        generator = np.random.default_rng(0)
        scaling = generator.uniform(size=len(self.layout.local))[self._codes]
        probe = generator.normal(size=self.rows)
        product = weights.times(probe)
        return bool(
            np.abs(weights.times(scaling * probe) - scaling * product).max() <= 1e-11 * np.abs(product).max()
        )

    @cached_property
    def _bounds(self) -> Array:
        return np.searchsorted(self._codes[self._band.order], np.arange(len(self.layout.local) + 1))

    def _by_group(self, left: Array, right: ModelMatrix) -> Array:
        """For each group, ``left' right`` over its rows."""
        count, width = self.layout.local.shape
        if width < 4 or left.size < _WORTH_A_CALL * count:
            band, unit = Block(Band(self._codes * width, left, count * width)), Weights(np.ones(self.rows))
            sums = np.empty((count * width, right.columns))
            for block, span in right.parts:
                sums[:, span] = unit.cross(block, band).T
            return sums.reshape(count, width, right.columns)
        sums = np.zeros((count, width, right.columns))
        for at, cells in runs(self._band, right.columns // 4):
            first, second = left[at], right.dense(at)
            for start, rows in cells:
                sums[start // width] += first[rows].T @ second[rows]
        return sums


def level_count(block: Block) -> int:
    """The levels of a term that has the same columns for each, as ``re`` and ``fs`` have; otherwise 0."""
    band = _inner(block)[1].rows
    if block.transform is not None or not isinstance(band, Band) or band.size % band.width:
        return 0
    return 0 if (band.start % band.width).any() else band.size // band.width


def _inner(block: Block) -> tuple[Array | slice, Block]:
    if isinstance(block.rows, Subset):
        return block.rows.at, Block(block.rows.rows, block.transform)
    return slice(None), block


def _levels(block: Block) -> tuple[Array | slice, Array]:
    at, inner = _inner(block)
    assert isinstance(inner.rows, Band)
    return at, inner.rows.start // inner.rows.width


def _only_group(codes: Array, at: Array) -> int | None:
    found = codes[at]
    return int(found[0]) if len(found) and (found == found[0]).all() else None


def _partitions(blocks: Sequence[Block]) -> list[_Partition]:
    """The factors that the blocks reveal. One block may show the levels of only some rows."""
    rows = len(blocks[0])
    by_bands: list[_Partition] = []
    by_subsets: dict[Hashable, dict[int, Array]] = {}
    for block in blocks:
        if (count := level_count(block)) > 1:
            at, levels = _levels(block)
            agree = (
                p for p in by_bands if p.count == count and (p.codes[at] == levels)[p.codes[at] >= 0].all()
            )
            if (partition := next(agree, None)) is None:
                by_bands.append(partition := _Partition(np.full(rows, -1), count))
            partition.codes[at] = levels
        elif isinstance(block.rows, Subset) and len(block.rows.at):
            by_subsets.setdefault(block.rows.factor, {})[int(block.rows.at[0])] = block.rows.at
    partitions = [_Partition(np.maximum(each.codes, 0), each.count) for each in by_bands]
    for subsets in by_subsets.values():
        codes = np.full(rows, len(subsets))  # an ordered factor's first level has no smooth
        for group, at in enumerate(subsets.values()):
            codes[at] = group
        partitions.append(_Partition(codes, int(codes.max()) + 1))
    return partitions


def _plan(blocks: Sequence[Block], spans: Sequence[slice], partition: _Partition) -> _Plan:
    plan = _Plan(partition, [], [], [])
    for position, (whole, span) in enumerate(zip(blocks, spans, strict=True)):
        for block, columns in [(whole, np.arange(whole.columns))] if position else _split(whole, partition):
            placed, rows = (block, columns + span.start), block.rows
            if level_count(block) == partition.count and np.array_equal(
                partition.codes[_levels(block)[0]], _levels(block)[1]
            ):
                plan.bands.append(placed)
            elif isinstance(rows, Subset) and (group := _only_group(partition.codes, rows.at)) is not None:
                plan.singles.append((*placed, group))
            else:
                plan.border.append(placed)
    return plan


def _split(block: Block, partition: _Partition) -> list[tuple[Block, Array]]:
    """The parametric block, with each column that lies in one group, such as its indicator, on its own."""
    smooth = block.transform is not None or isinstance(block.rows, Subset) or level_count(block)
    if smooth or block.columns < max(partition.count / 2, 8):
        return [(block, np.arange(block.columns))]
    known, key = block.splits, partition.codes.tobytes()
    if key not in known:
        chunks = row_chunks(len(block), block.columns)
        found = [np.flatnonzero(block.take(at).dense() != 0) + at.start * block.columns for at in chunks]
        rows, columns = np.divmod(np.concatenate(found), block.columns)
        order = np.argsort(columns, kind="stable")
        pieces, common = [], []
        for j, at in enumerate(
            np.split(rows[order], np.bincount(columns, minlength=block.columns).cumsum()[:-1])
        ):
            if _only_group(partition.codes, at) is None:
                common.append(j)
            else:
                values = block.take(at).dense()[:, [j]]
                pieces.append((Block(Subset(at, values, len(block), j)), np.array([j])))
        rest = Block(block.times(np.eye(block.columns)[:, common]))
        known[key] = [(rest, np.array(common, dtype=int)), *pieces]
    return known[key]
